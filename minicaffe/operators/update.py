"""Parameter updates, and the two things that are done to gradients first: decay and clipping.

Each is a few math functions, and so runs on any device. Not even the gradients' norm leaves the
device, so a training step on a GPU never has to wait.
"""

import math

import numpy as np

from minicaffe.context import Buffer
from minicaffe.op import Arg, Arguments, Port, PortableOperator, operator, same_as_input
from minicaffe.operators.shapes import Infos, expect_size

RATE = Port("rate", "factor")
EPSILON = "Added to the divisor, so that nothing is divided by 0."
KEEPS = "The share of the squares so far that each step keeps."


def momentum_shape(args: Arguments, inputs: Infos) -> Infos:
    gradient, velocity, rate, param = inputs
    expect_size(rate, 1, ", as it is the learning rate")
    for info in (gradient, velocity):
        expect_size(info, param.size, f", to go with {param}")
    return [gradient, velocity, param]


@operator(
    "MomentumSGDUpdate",
    inputs=["gradient", "velocity", RATE, "param"],
    outputs=["step", "velocity", "param"],
    args={
        "momentum": Arg(0.0, "The share of the velocity that each step keeps."),
        "nesterov": Arg(False, "Whether the step looks ahead."),
    },
    in_place={(0, 0), (1, 1), (3, 2)},
    shape=momentum_shape,
)
class MomentumSGDUpdate(PortableOperator):
    """velocity = momentum·velocity + rate·gradient, and param -= step.

    The step is the new velocity. With `nesterov` it looks ahead: momentum·velocity + rate·gradient
    once more.
    """

    # On a GPU a tuned stand-in runs instead, unless `minicaffe.use_fast_paths(False)`.
    def run(self) -> None:
        gradient, old_velocity, rate, old_param = self.inputs()
        step, velocity, param = self.outputs()
        n, momentum = param.size, self.args.get_float("momentum")
        self.math.scale(n, rate, gradient, step)
        self.math.scale(n, momentum, old_velocity, velocity)
        self.math.add(n, velocity, step, velocity)
        if self.args.get_bool("nesterov"):
            self.math.axpy(n, momentum, velocity, step)
        else:
            self.math.copy(n, velocity, step)
        self.math.sub(n, old_param, step, param)


class Adaptive(PortableOperator):
    """An update that gives each element a step size of its own."""

    def descend(self, rate: Buffer, direction: Buffer, squares: Buffer, factor: float = 1) -> None:
        """param += rate·factor·direction / (√squares + epsilon). The rate is negative."""
        n, param = direction.size, self.output(0)
        step = self.scratch("step", direction.shape, direction.dtype)
        self.math.sqrt(n, squares, step)
        self.math.add_scalar(n, self.args.get_float("epsilon"), step)
        self.math.div(n, direction, step, step)
        if factor != 1:
            self.math.scal(n, factor, step)
        self.math.copy(n, self.input(0), param)
        self.math.axpy(n, rate, step, param)

    def blend(self, index: int, keep: float, term: Buffer, weight: float) -> Buffer:
        """Write output `index` = keep·(input `index`) + weight·term, and return it."""
        old, new = self.input(index), self.output(index)
        self.math.copy(old.size, old, new)
        self.math.axpby(new.size, weight, term, keep, new)
        return new

    def squared(self, gradient: Buffer) -> Buffer:
        """Return gradient², in the working space that `descend` uses next."""
        squares = self.scratch("step", gradient.shape, gradient.dtype)
        self.math.sqr(gradient.size, gradient, squares)
        return squares


def update_shape(args: Arguments, inputs: Infos) -> Infos:
    *tensors, rate = inputs
    expect_size(rate, 1, ", as it is the learning rate")
    return same_as_input(args, tensors)


@operator(
    "Adagrad",
    inputs=["param", "squares", "gradient", RATE],
    outputs=["param", "squares"],
    args={"epsilon": Arg(1e-5, EPSILON), "decay": Arg(1.0, KEEPS)},
    fixed={"weight_decay": 0},
    in_place={(0, 0), (1, 1)},
    shape=update_shape,
)
class Adagrad(Adaptive):
    """squares = decay·squares + gradient², and param += rate·gradient / (√squares + epsilon)."""

    def run(self) -> None:
        _, _, gradient, rate = self.inputs()
        squares = self.blend(1, self.args.get_float("decay"), self.squared(gradient), 1)
        self.descend(rate, gradient, squares)


def adam_shape(args: Arguments, inputs: Infos) -> Infos:
    expect_size(inputs[5], 1, ", as it is the counter")
    return update_shape(args, inputs[:5])


@operator(
    "Adam",
    inputs=["param", "mean", "squares", "gradient", RATE, Port("iter", "counter")],
    outputs=["param", "mean", "squares"],
    args={
        "beta1": Arg(0.9, "The share of `mean` that each step keeps.", least=0, below=1),
        "beta2": Arg(0.999, KEEPS, least=0, below=1),
        "epsilon": Arg(1e-5, EPSILON),
    },
    in_place={(0, 0), (1, 1), (2, 2)},
    shape=adam_shape,
)
class Adam(Adaptive):
    """param += rate·correction·mean / (√squares + epsilon).

    `mean` and `squares` are moving averages of the gradient and of its square, which keep beta1 and
    beta2 of their old values. They start at 0, and correction = √(1 - beta2^t) / (1 - beta1^t)
    makes up for that, where t = iter + 1.
    """

    # A tuned stand-in runs instead of this class, unless `minicaffe.use_fast_paths(False)`.
    def run(self) -> None:
        gradient, rate, t = self.input(3), self.input(4), np.asarray(self.input(5)).item() + 1
        beta1, beta2 = self.args.get_float("beta1"), self.args.get_float("beta2")
        mean = self.blend(1, beta1, gradient, 1 - beta1)
        squares = self.blend(2, beta2, self.squared(gradient), 1 - beta2)
        self.descend(rate, mean, squares, math.sqrt(1 - beta2**t) / (1 - beta1**t))


@operator(
    "RMSPropUpdate",
    inputs=["param", "mean_square", "grad", "lr"],
    outputs=["param", "mean_square"],
    args={"decay": Arg(0.99, KEEPS), "epsilon": Arg(1e-8, EPSILON)},
    updates=[(0, 0), (1, 1)],
    shape=update_shape,
)
class RMSPropUpdate(Adaptive):
    """param += lr·grad / (√mean_square + epsilon), once grad² is in the mean. lr is negative."""

    def run(self) -> None:
        grad, lr, decay = self.input(2), self.input(3), self.args.get_float("decay")
        mean_square = self.blend(1, decay, self.squared(grad), 1 - decay)
        self.descend(lr, grad, mean_square)


@operator(
    "AdaDeltaUpdate",
    inputs=["param", "grad_square", "step_square", "grad", "lr"],
    outputs=["param", "grad_square", "step_square"],
    args={"decay": Arg(0.95, KEEPS), "epsilon": Arg(1e-8, EPSILON)},
    updates=[(0, 0), (1, 1), (2, 2)],
    shape=update_shape,
)
class AdaDeltaUpdate(Adaptive):
    """param += lr·step, where step = grad·√((step_square + ε) / (grad_square + ε)).

    The two are moving averages: of grad² up to this step, and of step² up to the last one. lr is
    negative.
    """

    def run(self) -> None:
        param, grad_square, step_square, grad, lr = self.inputs()
        math, count, decay = self.math, param.size, self.args.get_float("decay")
        math.axpby(count, 1 - decay, self.squared(grad), decay, grad_square)
        step = self.plus_epsilon(step_square, "update")
        math.div(count, step, self.plus_epsilon(grad_square, "step"), step)
        math.sqrt(count, step, step)
        math.mul(count, grad, step, step)
        math.axpby(count, 1 - decay, self.squared(step), decay, step_square)
        math.axpy(count, lr, step, param)

    def plus_epsilon(self, x: Buffer, name: str) -> Buffer:
        """Return x + ε, in the working space of that name."""
        result = self.scratch(name, x.shape, x.dtype)
        self.math.copy(x.size, x, result)
        self.math.add_scalar(x.size, self.args.get_float("epsilon"), result)
        return result


@operator(
    "WeightDecay",
    inputs=["grad", "param"],
    outputs=["grad"],
    args={
        "decay": Arg(float, "Required: the weight of the penalty."),
        "norm": Arg("L2", "Whether squares or absolute values are penalised.", ("L1", "L2")),
    },
    updates=[(0, 0)],
    shape=same_as_input,
)
class WeightDecay(PortableOperator):
    """grad += decay·param, or with `norm="L1"` decay·sign(param): the gradient of a penalty."""

    def run(self) -> None:
        grad, penalty = self.inputs()
        if self.args.get_str("norm") == "L1":
            param, penalty = penalty, self.scratch("update", grad.shape, grad.dtype)
            self.math.sign(grad.size, param, penalty)
        self.math.axpy(grad.size, self.args.get_float("decay"), penalty, grad)


@operator(
    "ClipFactor",
    inputs=[Port("grad", repeated=True)],
    outputs=["factor"],
    args={"threshold": Arg(float, "Required: the largest norm that is left as it is.", least=0)},
    shape=lambda _, grads: [grads[0].like([1])],
)
class ClipFactor(PortableOperator):
    """factor = min(1, threshold / norm), where norm is the L2 norm of all the inputs together."""

    def run(self) -> None:
        math, factor = self.math, self.output(0)
        norm = self.scratch("norm", (1,), factor.dtype)
        math.set(1, 1e-30, norm)  # not 0, which might then be divided by 0
        for grad in self.inputs():
            math.gemv(False, 1, grad.size, 1, grad, grad, 1, norm)  # `dot` would wait
        math.sqrt(1, norm, norm)
        math.set(1, self.args.get_float("threshold"), factor)
        math.maximum(1, norm, factor, norm)
        math.div(1, factor, norm, factor)
