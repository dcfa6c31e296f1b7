"""Parameter updates. Each is a few math functions, and so runs on any device."""

import math

import numpy as np

from minicaffe.context import Buffer
from minicaffe.errors import OperatorError
from minicaffe.op import Arguments, Port, PortableOperator, operator, same_as_input
from minicaffe.operators.shapes import Infos, expect_size

RATE = Port("rate", "factor")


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
    args={"momentum": 0.0, "nesterov": False},
    in_place={(0, 0), (1, 1), (3, 2)},
    shape=momentum_shape,
)
class MomentumSGDUpdate(PortableOperator):
    """velocity = momentum·velocity + rate·gradient, and param -= step.

    The step is the new velocity. With `nesterov` it looks ahead: momentum·velocity + rate·gradient
    once more.
    """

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
        squares = self.scratch("step", gradient.shape, gradient.dtype)
        self.math.sqr(gradient.size, gradient, squares)
        return squares


def adagrad_shape(args: Arguments, inputs: Infos) -> Infos:
    expect_size(inputs[3], 1, ", as it is the learning rate")
    return same_as_input(args, inputs[:3])


@operator(
    "Adagrad",
    inputs=["param", "squares", "gradient", RATE],
    outputs=["param", "squares"],
    args={"epsilon": 1e-5, "decay": 1.0},
    fixed={"weight_decay": 0},
    in_place={(0, 0), (1, 1)},
    shape=adagrad_shape,
)
class Adagrad(Adaptive):
    """squares = decay·squares + gradient², and param += rate·gradient / (√squares + epsilon)."""

    def run(self) -> None:
        _, _, gradient, rate = self.inputs()
        squares = self.blend(1, self.args.get_float("decay"), self.squared(gradient), 1)
        self.descend(rate, gradient, squares)


def adam_shape(args: Arguments, inputs: Infos) -> Infos:
    expect_size(inputs[4], 1, ", as it is the learning rate")
    expect_size(inputs[5], 1, ", as it is the counter")
    return same_as_input(args, inputs[:4])


@operator(
    "Adam",
    inputs=["param", "mean", "squares", "gradient", RATE, Port("iter", "counter")],
    outputs=["param", "mean", "squares"],
    args={"beta1": 0.9, "beta2": 0.999, "epsilon": 1e-5},
    in_place={(0, 0), (1, 1), (2, 2)},
    shape=adam_shape,
)
class Adam(Adaptive):
    """param += rate·correction·mean / (√squares + epsilon).

    `mean` and `squares` are moving averages of the gradient and of its square, which keep beta1 and
    beta2 of their old values. They start at 0, and correction = √(1 - beta2^t) / (1 - beta1^t)
    makes up for that, where t = iter + 1.
    """

    def setup(self) -> None:
        for name in ("beta1", "beta2"):
            if not 0 <= (beta := self.args.get_float(name)) < 1:
                raise OperatorError(f"{name} must be at least 0 and below 1, not {beta:g}.")

    def run(self) -> None:
        gradient, rate, t = self.input(3), self.input(4), np.asarray(self.input(5)).item() + 1
        beta1, beta2 = self.args.get_float("beta1"), self.args.get_float("beta2")
        mean = self.blend(1, beta1, gradient, 1 - beta1)
        squares = self.blend(2, beta2, self.squared(gradient), 1 - beta2)
        self.descend(rate, mean, squares, math.sqrt(1 - beta2**t) / (1 - beta1**t))
