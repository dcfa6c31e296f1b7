"""A solver's arithmetic, as operators: what one step does once the gradients are known."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from minicaffe._support.arguments import make_op
from minicaffe.caffe.compile.layer import Parameter
from minicaffe.caffe.compile.translate import Translation
from minicaffe.errors import NetError, quote, suggest
from minicaffe.operators.schedule import POLICIES
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.proto.caffe_pb2 import SolverParameter

__all__: list[str] = []


class Blobs(NamedTuple):
    """The names of what one parameter's update reads and writes."""

    weights: str
    gradient: str
    history: list[str]
    rate: str
    iteration: str


def sgd(solver: SolverParameter, b: Blobs) -> OperatorDef:
    """Plain momentum, or Nesterov's."""
    inputs = [b.gradient, *b.history, b.rate, b.weights]
    outputs = [b.gradient, *b.history, b.weights]
    nesterov = solver.type == "Nesterov"
    return make_op(
        "MomentumSGDUpdate", inputs, outputs, momentum=solver.momentum, nesterov=nesterov
    )


def adagrad(solver: SolverParameter, b: Blobs) -> OperatorDef:
    """Divide by the root of the sum of all squared gradients so far."""
    state = [b.weights, *b.history]
    return make_op("Adagrad", [*state, b.gradient, b.rate], state, epsilon=solver.delta)


def rmsprop(solver: SolverParameter, b: Blobs) -> OperatorDef:
    """Divide by the root of a moving average of squared gradients."""
    state, arguments = [b.weights, *b.history], {"decay": solver.rms_decay, "epsilon": solver.delta}
    return make_op("RMSPropUpdate", [*state, b.gradient, b.rate], state, **arguments)


def adadelta(solver: SolverParameter, b: Blobs) -> OperatorDef:
    """Like RMSProp, and multiply by the typical size of recent steps."""
    state, arguments = [b.weights, *b.history], {"decay": solver.momentum, "epsilon": solver.delta}
    return make_op("AdaDeltaUpdate", [*state, b.gradient, b.rate], state, **arguments)


def adam(solver: SolverParameter, b: Blobs) -> OperatorDef:
    """Moving averages of both the gradient and its square."""
    state = [b.weights, *b.history]
    arguments = {"beta1": solver.momentum, "beta2": solver.momentum2, "epsilon": solver.delta}
    return make_op("Adam", [*state, b.gradient, b.rate, b.iteration], state, **arguments)


@dataclass(frozen=True)
class Rule:
    """A type of solver. Some of the operators add their step, and so need a negative rate."""

    update: Callable[[SolverParameter, Blobs], OperatorDef]
    histories: int = 1
    rate_sign: float = 1.0


RULES = {
    "SGD": Rule(sgd),
    "Nesterov": Rule(sgd),
    "AdaGrad": Rule(adagrad, rate_sign=-1.0),
    "RMSProp": Rule(rmsprop, rate_sign=-1.0),
    "AdaDelta": Rule(adadelta, histories=2, rate_sign=-1.0),
    "Adam": Rule(adam, histories=2, rate_sign=-1.0),
}


def check_settings(solver: SolverParameter) -> None:
    """Refuse a solver whose update cannot be built, before any net is."""
    choices = {"type": RULES, "lr_policy": POLICIES, "regularization_type": ("L1", "L2")}
    for name, known in choices.items():
        if (value := getattr(solver, name)) not in known:
            raise NetError(
                f"A solver's {name} is one of {', '.join(known)}, and not {quote(value)}."
                f"{suggest(value, known)}"
            )
    if solver.type in ("AdaGrad", "RMSProp") and solver.momentum != 0:
        raise NetError(f"{solver.type} has no momentum: remove that setting.")
    if solver.type == "RMSProp" and not 0 <= solver.rms_decay < 1:
        raise NetError("rms_decay must be at least 0 and below 1.")
    divisor = {"step": ["stepsize"], "poly": ["max_iter"]}.get(solver.lr_policy, [])
    for name in ["iter_size", "average_loss", *divisor]:
        if getattr(solver, name) < 1:
            raise NetError(f"This solver's {name} must be at least 1.")


def rate_drops(solver: SolverParameter, iteration: int = 0, dropped: int = 0) -> list[int]:
    """List the iterations at which "multistep" lowers the rate, if it has `dropped` by now.

    Caffe counts the drops, and makes at most one in an iteration.
    """
    drops = [0] * min(dropped, len(solver.stepvalue))
    for value in solver.stepvalue[dropped:]:
        drops.append(max(value, iteration))
        iteration = drops[-1] + 1
    return drops


class Updates:
    """The operators that update one net's parameters, and the names of the blobs that they keep."""

    def __init__(self, solver: SolverParameter, translation: Translation) -> None:
        self.solver, self.rule, self.scope = solver, RULES[solver.type], translation.scope
        self.parameters = translation.parameters
        self.iteration = self.scope.new_name("iteration")
        self.rate = self.scope.new_name("rate")
        # In the order of a .solverstate: every first moment, and then every second.
        self.history = [
            (self.scope.companion(parameter.blob, f"history_{index}"), parameter.shape)
            for index in range(self.rule.histories)
            for parameter in self.parameters
        ]

    def _diff(self, parameter: Parameter) -> str:
        return self.scope.companion(parameter.blob, "diff")

    def operators(self, with_gradient: set[str], drops: Sequence[int]) -> Iterator[OperatorDef]:
        """Give one step's operators. `with_gradient` has the blobs that get a gradient."""
        solver = self.solver
        schedule = {"gamma": solver.gamma, "power": solver.power, "stepsize": solver.stepsize}
        schedule.update(base_lr=solver.base_lr, max_iter=solver.max_iter)
        policy = solver.lr_policy
        yield make_op(
            "LearningRate",
            [self.iteration],
            [self.rate],
            policy=policy,
            stepvalues=drops,
            **schedule,
        )
        gradients = [self._diff(p) for p in self.parameters if p.blob in with_gradient]
        if solver.clip_gradients >= 0 and gradients:
            clip = self.scope.companion(self.rate, "clip")
            yield make_op("ClipFactor", gradients, [clip], threshold=solver.clip_gradients)
            yield from (make_op("WeightedSum", [diff, clip], [diff]) for diff in gradients)

        rates = {1.0: self.rate}
        for index, parameter in enumerate(self.parameters):
            if parameter.lr_mult == 0:
                continue
            factor = self.rule.rate_sign * parameter.lr_mult
            if factor not in rates:
                rates[factor] = self.scope.companion(self.rate, f"times_{factor:g}")
                yield make_op("Scale", [self.rate], [rates[factor]], scale=factor)
            history = [name for name, _ in self.history[index :: len(self.parameters)]]
            blobs = Blobs(
                parameter.blob, self._diff(parameter), history, rates[factor], self.iteration
            )
            yield from self._finish_gradient(parameter, parameter.blob in with_gradient)
            yield self.rule.update(solver, blobs)
        yield make_op("Iter", [self.iteration], [self.iteration])

    def _finish_gradient(self, parameter: Parameter, reached: bool) -> Iterator[OperatorDef]:
        """Average the gradient over the batches, and add the decay, which applies in any case."""
        solver, diff = self.solver, self._diff(parameter)
        if not reached:
            yield make_op("ConstantFill", [parameter.blob], [diff], value=0.0)
        elif solver.iter_size > 1:
            yield make_op("Scale", [diff], [diff], scale=1 / solver.iter_size)
        if decay := solver.weight_decay * parameter.decay_mult:
            norm = solver.regularization_type
            yield make_op("WeightDecay", [diff, parameter.blob], [diff], decay=decay, norm=norm)
