"""Counting steps, and a learning rate that follows the count."""

import math

import numpy as np

from minicaffe.errors import OperatorError, quote, suggest
from minicaffe.formats.serialization import Mutex
from minicaffe.gradient import stops_gradient
from minicaffe.op import Arg, Arguments, Port, PortableOperator, TensorInfo, operator
from minicaffe.operators.shapes import Infos, expect_size

COUNTER = Port("iter", "counter")


def counter_shape(args: Arguments, inputs: Infos) -> Infos:
    expect_size(inputs[-1], 1)
    return inputs[-1:]


@operator("Iter", inputs=[COUNTER], outputs=[COUNTER], in_place={(0, 0)}, shape=counter_shape)
class Iter(PortableOperator):
    """Add 1 to a counter, in place."""

    def setup(self) -> None:
        if self.input_blobs[-1] is not self.output_blobs[0]:
            name = quote(self.definition.input[-1])
            raise OperatorError(
                f"A counter is updated in place, so the output must be {name} too. "
                f"brew.iter(model, {name}) makes a counter and the operator that advances it."
            )

    def run(self) -> None:
        np.asarray(self.output(0))[...] += 1


@operator("CreateMutex", inputs=[], outputs=[Port("mutex", "object")])
class CreateMutex(PortableOperator):
    """Make a lock, for AtomicIter."""

    def run(self) -> None:
        self.output_blobs[0].Reset(Mutex())


@operator(
    "AtomicIter",
    inputs=[Port("mutex", "object"), COUNTER],
    outputs=[COUNTER],
    in_place={(1, 0)},
    shape=counter_shape,
)
class AtomicIter(Iter):
    """Iter under a lock, so that nets on several threads can share one counter."""

    def run(self) -> None:
        mutex, model = self.input_blobs[0].Get(Mutex), self.definition.debug_info
        with mutex.lock:
            users = mutex.users[self.definition.input[1]]  # An optimizer says which model it is in.
            if model and model in users[:-1]:
                raise OperatorError(
                    "Two models take turns, but were given one step counter. Give them different "
                    "names, and build both in one workspace."
                )
            users += [model] if model and model not in users else []
            super().run()


POLICY_NEEDS: dict[str, list[str]] = {
    "fixed": [],
    "step": ["gamma", "stepsize"],
    "multistep": ["gamma", "stepvalues"],
    "exp": ["gamma"],
    "inv": ["gamma", "power"],
    "poly": ["max_iter", "power"],
    "sigmoid": ["gamma", "stepsize"],
}
POLICIES = tuple(POLICY_NEEDS)


def rate_factor(args: Arguments, step: int) -> float:
    """Return what a policy multiplies the base rate by, after `step` steps."""
    number = args.get_float
    match policy := args.get_str("policy"):
        case "fixed":
            return 1
        case "step":
            return math.pow(number("gamma"), step // positive(args, "stepsize"))
        case "multistep":
            passed = sum(step >= value for value in args.get_ints("stepvalues"))
            return math.pow(number("gamma"), passed)
        case "exp":
            return math.pow(number("gamma"), step)
        case "inv":
            return math.pow(1 + number("gamma") * step, -number("power"))
        case "poly":
            return math.pow(max(1 - step / positive(args, "max_iter"), 0), number("power"))
        case "sigmoid":
            return (1 + math.tanh(number("gamma") * (step - args.get_int("stepsize")) / 2)) / 2
    known = suggest(policy, POLICIES) or f" There are: {', '.join(POLICIES)}."
    raise OperatorError(f"There is no policy {quote(policy)}.{known}")


def positive(args: Arguments, name: str) -> int:
    if args.get_int(name) < 1:
        raise OperatorError(f"{name} must be 1 or more, not {args.get_int(name)}.")
    return args.get_int(name)


def rate_shape(args: Arguments, inputs: Infos) -> Infos:
    expect_size(inputs[0], 1)
    return [TensorInfo(())]


@operator(
    "LearningRate",
    inputs=[COUNTER],
    outputs=["rate"],
    args={
        "base_lr": Arg(float, "Required: the rate that the policy's factor multiplies."),
        "policy": Arg(str, "Required. It needs the arguments in its formula.", POLICIES),
        "gamma": Arg(float, "How fast the rate changes."),
        "power": Arg(float, "The exponent, for inv and poly."),
        "stepsize": Arg(int, "The steps between drops (at least 1), or the sigmoid's middle."),
        "stepvalues": Arg(list[int], "The steps at which multistep drops."),
        "max_iter": Arg(int, "The step at which poly reaches 0. It is at least 1."),
    },
    shape=rate_shape,
)
class LearningRate(PortableOperator):
    """`base_lr` times a factor that depends on the counter i, by `policy`:

    | policy | factor |
    |---|---|
    | fixed | 1 |
    | step | gamma^(i // stepsize) |
    | multistep | gamma^(how many of `stepvalues` i has reached) |
    | exp | gamma^i |
    | inv | (1 + gamma·i)^-power |
    | poly | (1 - i / max_iter)^power |
    | sigmoid | 1 / (1 + exp(-gamma·(i - stepsize))) |
    """

    def setup(self) -> None:
        self.base_rate = self.args.get_float("base_lr")
        rate_factor(self.args, 0)  # so that a bad policy is reported before the net runs
        policy = self.args.get_str("policy")
        for name in filter(self.args.has, self.schema.args):
            if name not in ("base_lr", "policy", *POLICY_NEEDS[policy]):
                users = ", ".join(other for other in POLICIES if name in POLICY_NEEDS[other])
                raise OperatorError(
                    f"The policy {quote(policy)} has no use for {name}. Leave it out, or set "
                    f"policy= to one that has: {users}."
                )

    def run(self) -> None:
        step = np.asarray(self.input(0)).item()
        self.math.set(1, self.base_rate * rate_factor(self.args, step), self.output(0))


stops_gradient("Iter", "AtomicIter", "LearningRate")
