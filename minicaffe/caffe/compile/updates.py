"""A solver's arithmetic, as operators: what one step does once the gradients are known."""

from collections.abc import Iterator, Sequence, Set

from minicaffe.caffe.compile.layer import Parameter
from minicaffe.caffe.compile.plan import Plan
from minicaffe.errors import NetError, quote, suggest, warn
from minicaffe.op import make_op
from minicaffe.operators.schedule import POLICIES, POLICY_NEEDS
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.proto.caffe_pb2 import SolverParameter

# Each type of solver: its operator, the setting that gives each of that one's arguments, and how
# many blobs of history it keeps for each parameter.
RULES = {
    "SGD": ("MomentumSGDUpdate", {"momentum": "momentum"}, 1),
    "Nesterov": ("MomentumSGDUpdate", {"momentum": "momentum"}, 1),
    "AdaGrad": ("Adagrad", {"epsilon": "delta"}, 1),
    "RMSProp": ("RMSPropUpdate", {"decay": "rms_decay", "epsilon": "delta"}, 1),
    "AdaDelta": ("AdaDeltaUpdate", {"decay": "momentum", "epsilon": "delta"}, 2),
    "Adam": ("Adam", {"beta1": "momentum", "beta2": "momentum2", "epsilon": "delta"}, 2),
}
# The settings that show that another policy or type was meant. Files often have harmless others.
MISPLACED = {
    "fixed": ["stepsize", "stepvalue"],
    "step": ["stepvalue"],
    "SGD": ["rms_decay", "momentum2"],
}
DIVISORS = {"step": ["stepsize"], "poly": ["max_iter"]}


def check_settings(solver: SolverParameter) -> None:
    """Refuse a solver that cannot learn as its author meant, before any net is built."""
    choices = {"type": RULES, "lr_policy": POLICIES, "regularization_type": ("L1", "L2")}
    for name, known in choices.items():
        if (value := getattr(solver, name)) not in known:
            raise NetError(
                f"A solver's {name} is one of {', '.join(known)}, and not {quote(value)}."
                f"{suggest(value, known)}"
            )
    given = {field.name for field, _ in solver.ListFields()}
    for name in ["base_lr", *POLICY_NEEDS[solver.lr_policy]]:
        if (name := name.replace("stepvalues", "stepvalue")) not in given:
            raise NetError(f"A solver whose lr_policy is {quote(solver.lr_policy)} needs a {name}.")
    for choice in (solver.lr_policy, solver.type):
        for name in sorted(given.intersection(MISPLACED.get(choice, []))):
            raise NetError(f"{quote(choice)} has no use for {name}. Change one of the two.")
    if min(solver.momentum, solver.weight_decay) < 0:
        raise NetError("momentum and weight_decay must be 0 or more.")
    if solver.lr_policy in ("step", "multistep", "exp") and not solver.gamma > 0:
        raise NetError("gamma multiplies the rate, so it must be above 0.")
    if list(solver.stepvalue) != sorted(solver.stepvalue):
        raise NetError("Put each stepvalue in order, from the first to the last.")
    if solver.type == "AdaDelta" and "momentum" not in given:
        raise NetError("AdaDelta needs a momentum, such as 0.95, for its moving averages.")
    if not solver.base_lr >= 0 or solver.clip_gradients == 0:
        raise NetError("Nothing is learned with a negative base_lr, or with clip_gradients: 0.")
    if solver.type in ("AdaGrad", "RMSProp") and solver.momentum != 0:
        raise NetError(f"{solver.type} has no momentum: remove that setting.")
    if solver.type == "RMSProp" and not 0 <= solver.rms_decay < 1:
        raise NetError("rms_decay must be at least 0 and below 1.")
    for name in ["iter_size", "average_loss", *DIVISORS.get(solver.lr_policy, [])]:
        if getattr(solver, name) < 1:
            raise NetError(f"This solver's {name} must be at least 1.")
    for name in ("debug_info", "test_compute_loss"):
        if getattr(solver, name):
            warn(f"A solver's {name} has no effect. minicaffe.observers can look inside a run.")


def rate_drops(solver: SolverParameter, iteration: int = 0, dropped: int = 0) -> list[int]:
    """List the iterations at which the "multistep" policy lowers the rate.

    A resumed run is at `iteration`, and has lowered it `dropped` times already. As in Caffe, the
    rate falls at most once in an iteration.
    """
    drops = [0] * min(dropped, len(solver.stepvalue))
    for value in solver.stepvalue[dropped:]:
        drops.append(max(value, iteration))
        iteration = drops[-1] + 1
    return drops


class Updates:
    """The operators that update one net's parameters, and the names of the blobs that they keep."""

    def __init__(self, solver: SolverParameter, plan: Plan) -> None:
        self.solver, self.parameters, self._name_for = solver, plan.parameters, plan.name_for
        self.op_type, self.fields, histories = RULES[solver.type]
        self.iteration = plan.name_for("solver", "iteration")
        self.rate = plan.name_for("solver", "rate")
        # In the order of a .solverstate: every first moment, and then every second.
        self.history = [
            (plan.name_for(parameter.blob, f"history{index}"), parameter.shape)
            for index in range(histories)
            for parameter in self.parameters
        ]

    def _diff(self, parameter: Parameter) -> str:
        return self._name_for(parameter.blob, "diff")

    def operators(self, with_gradient: Set[str], drops: Sequence[int]) -> Iterator[OperatorDef]:
        """Give one step's operators. `with_gradient` has the blobs that get a gradient."""
        solver, policy = self.solver, self.solver.lr_policy
        needed = ["base_lr", *POLICY_NEEDS[policy]]
        schedule = {x: drops if x == "stepvalues" else getattr(solver, x) for x in needed}
        yield make_op("LearningRate", [self.iteration], [self.rate], policy=policy, **schedule)
        gradients = [self._diff(p) for p in self.parameters if p.blob in with_gradient]
        if solver.clip_gradients >= 0 and gradients:
            clip = self._name_for(self.rate, "clip")
            yield make_op("ClipFactor", gradients, [clip], threshold=solver.clip_gradients)
            yield from (make_op("WeightedSum", [diff, clip], [diff]) for diff in gradients)

        rates = {1.0: self.rate}
        for index, parameter in enumerate(self.parameters):
            if parameter.spec.lr_mult == 0:
                continue
            if (factor := parameter.spec.lr_mult) not in rates:
                rates[factor] = self._name_for(self.rate, f"scaled{len(rates)}")
                yield make_op("Scale", [self.rate], [rates[factor]], scale=factor)
            history = [name for name, _ in self.history[index :: len(self.parameters)]]
            yield from self._finish_gradient(parameter, parameter.blob in with_gradient)
            yield from self._update(parameter, history, rates[factor])
        yield make_op("Iter", [self.iteration], [self.iteration])

    def _finish_gradient(self, parameter: Parameter, reached: bool) -> Iterator[OperatorDef]:
        """Average the gradient over the batches, and add the decay, which applies in any case."""
        solver, diff = self.solver, self._diff(parameter)
        if not reached:
            yield make_op("ConstantFill", [parameter.blob], [diff], value=0.0)
        elif solver.iter_size > 1:
            yield make_op("Scale", [diff], [diff], scale=1 / solver.iter_size)
        if decay := solver.weight_decay * parameter.spec.decay_mult:
            norm = solver.regularization_type
            yield make_op("WeightDecay", [diff, parameter.blob], [diff], decay=decay, norm=norm)

    def _update(self, parameter: Parameter, history: list[str], rate: str) -> Iterator[OperatorDef]:
        """Change a parameter and its history. As in Caffe, its diff is left holding the step."""
        op_type, weights, diff = self.op_type, parameter.blob, self._diff(parameter)
        arguments = {name: getattr(self.solver, field) for name, field in self.fields.items()}
        if op_type == "MomentumSGDUpdate":
            inputs, outputs = [diff, *history, rate, weights], [diff, *history, weights]
            nesterov = self.solver.type == "Nesterov"
            yield make_op(op_type, inputs, outputs, nesterov=nesterov, **arguments)
            return
        # The other operators add the step to their first input, so zeros there become the step.
        step = self._name_for(self.rate, "step")
        counter = [self.iteration] if op_type == "Adam" else []
        inputs = [step, *history, diff, rate, *counter]
        yield make_op("ConstantFill", [weights], [step], value=0.0)
        yield make_op(op_type, inputs, [step, *history], **arguments)
        yield make_op("Copy", [step], [diff])
        yield make_op("Sub", [weights, diff], [weights])
