"""Operators that make a few passes over a tensor, by the numpy calls that are quickest at it."""

import math

import numpy as np

from minicaffe.fast.views import LONG_ROW, unbuffered
from minicaffe.op import FAST_OPERATORS, OPERATORS, Operator
from minicaffe.operators.activation import Relu
from minicaffe.operators.elementwise import BLOCK
from minicaffe.operators.softmax import Softmax
from minicaffe.operators.update import Adam


class ByChannel(Operator):
    """Mixed into an operator that may combine images with one number for each channel."""

    def reshape(self) -> None:
        super().reshape()
        self.pixels = math.prod(self.input(0).shape[2:])

    def run(self) -> None:
        if self.pixels < LONG_ROW:
            return super().run()  # type: ignore[safe-super]
        with unbuffered(self.pixels):
            return super().run()  # type: ignore[safe-super]


for _name in ("Add", "Sub", "Mul", "Div", "PRelu", "BatchNorm", "SpatialBN", "SpatialBNGradient"):
    _plain = OPERATORS["CPU"].Get(_name)
    FAST_OPERATORS["CPU"].Register(_name, type(_name, (ByChannel, _plain), {}))


@FAST_OPERATORS["CPU"].entry("Relu")
class FastRelu(Relu):
    """numpy's `maximum` uses vector instructions only for two arrays, so it gets a row of zeros."""

    def reshape(self) -> None:
        x = self.input(0)
        self.zeros = np.zeros(math.gcd(x.size, 4096), x.dtype)

    def run(self) -> None:
        x, y, length = self.input(0), self.output(0), len(self.zeros)
        if length < LONG_ROW or x.size < BLOCK:
            x.clip(0, np.inf, out=y)  # the next quickest
            return
        with unbuffered(length):
            np.maximum(x.reshape(-1, length), self.zeros, out=y.reshape(-1, length))


@FAST_OPERATORS["CPU"].entry("Softmax")
class FastSoftmax(Softmax):
    """Finding each row's largest score is the slowest pass, and moderate scores do not need it."""

    def run(self) -> None:
        scores, results = self.input(0).reshape(self.layout), self.output(0).reshape(self.layout)
        rows, shift = max(4 * BLOCK // max(scores[:1].size, 1), 1), False
        for start in range(0, len(scores) if scores.size else 0, rows):
            x, y = scores[start : start + rows], results[start : start + rows]
            if not shift:
                total = np.einsum("oci->oi", np.exp(x, out=y))
                shift = not 1e-5 < total.min() <= total.max() < 1e30
            if shift:
                np.subtract(x, x.max(axis=1, keepdims=True), out=y)
                total = np.einsum("oci->oi", np.exp(y, out=y))
            y /= total[:, np.newaxis]


@FAST_OPERATORS["CPU"].entry("Adam")
class FastAdam(Adam):
    """For a small parameter, the checks in each math function take longer than its arithmetic."""

    def run(self) -> None:
        param, mean, squares, gradient, rate, count = map(np.asarray, self.inputs())
        if param.size > BLOCK:  # the temporaries below would not stay in the cache
            super().run()
            return
        beta1, beta2, epsilon = map(self.args.get_float, ("beta1", "beta2", "epsilon"))
        new_param, new_mean, new_squares = map(np.asarray, self.outputs())
        np.add(mean * beta1, gradient * (1 - beta1), out=new_mean)
        np.add(squares * beta2, gradient * gradient * (1 - beta2), out=new_squares)
        t = count.item() + 1
        factor = rate.item() * math.sqrt(1 - beta2**t) / (1 - beta1**t)
        np.add(param, new_mean / (np.sqrt(new_squares) + epsilon) * factor, out=new_param)
