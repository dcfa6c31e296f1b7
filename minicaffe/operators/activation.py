"""Activations: element-wise functions, without which a deep net would be one linear map.

Where it can be, a gradient is written in terms of the output Y and not the input X. The operator
may then overwrite its input, and the net needs one tensor where it would have needed two.
"""

import numpy as np

from minicaffe.errors import OperatorError
from minicaffe.gradient import ForwardOp, gradient_of
from minicaffe.op import Arguments, Operator, make_op, operator, same_as_input
from minicaffe.operators.backward import backward_of
from minicaffe.operators.elementwise import leaky, one_if_positive
from minicaffe.operators.shapes import NCHW, Infos, around, axis_of
from minicaffe.proto.caffe2_pb2 import OperatorDef


@operator("Relu", inputs=["X"], outputs=["Y"], in_place={(0, 0)}, shape=same_as_input)
class Relu(Operator):
    """Y = max(X, 0)."""

    # A tuned stand-in runs instead of this class, unless `minicaffe.use_fast_paths(False)`.
    def run(self) -> None:
        np.maximum(self.input(0), 0, out=self.output(0))


@gradient_of("Relu")
def relu_gradient(op: ForwardOp) -> list[OperatorDef]:
    """ReluGradient(Y, dY) -> dX."""
    return [make_op("ReluGradient", [op.output(0), op.output_grad(0)], [op.input_grad(0)])]


@operator(
    "ReluGradient", inputs=["Y", "dY"], outputs=["dX"], in_place={(1, 0)}, shape=same_as_input
)
class ReluGradient(Operator):
    """dX = dY where Y > 0, and 0 elsewhere."""

    def run(self) -> None:
        y, dy = self.inputs()
        np.multiply(dy, y > 0, out=self.output(0))


@operator("Sigmoid", inputs=["X"], outputs=["Y"], in_place={(0, 0)}, shape=same_as_input)
class Sigmoid(Operator):
    """Y = 1 / (1 + exp(-X))."""

    def run(self) -> None:
        # Where exp overflows to infinity the quotient is 0, which is right.
        np.divide(1, 1 + np.exp(-self.input(0)), out=self.output(0))


@backward_of("Sigmoid", "Y dY -> dX", same_as_input, in_place={(1, 0)})
class SigmoidGradient(Operator):
    """dX = dY·Y·(1 - Y)."""

    def run(self) -> None:
        y, dy = self.inputs()
        np.multiply(dy, y * (1 - y), out=self.output(0))


@operator("Tanh", inputs=["X"], outputs=["Y"], in_place={(0, 0)}, shape=same_as_input)
class Tanh(Operator):
    """Y = tanh(X)."""

    def run(self) -> None:
        np.tanh(self.input(0), out=self.output(0))


@backward_of("Tanh", "Y dY -> dX", same_as_input, in_place={(1, 0)})
class TanhGradient(Operator):
    """dX = dY·(1 - Y²)."""

    def run(self) -> None:
        y, dy = self.inputs()
        np.multiply(dy, 1 - y * y, out=self.output(0))


def prelu_shape(args: Arguments, inputs: Infos) -> Infos:
    x, slope = inputs
    channels = x.dims[axis_of(x, 1)]
    if slope.size not in (1, channels):
        raise OperatorError(f"{slope} must have 1 element, or one for each channel of {x}.")
    return [x]


@operator(
    "PRelu", inputs=["X", "slope"], outputs=["Y"], fixed=NCHW, in_place={(0, 0)}, shape=prelu_shape
)
class PRelu(Operator):
    """A LeakyRelu whose slope is learned: one for each channel, or one for all."""

    # A tuned stand-in runs instead of this class, unless `minicaffe.use_fast_paths(False)`.
    def run(self) -> None:
        x = self.input(0).reshape(around(self.input(0).shape, 1))
        leaky(x, self.input(1).reshape(-1, 1), out=self.output(0).reshape(x.shape))


@backward_of("PRelu", "Y dY X slope -> dX dslope")
class PReluGradient(Operator):
    """dX = dY where X > 0, and slope·dY elsewhere; dslope sums dY·X where X < 0."""

    def run(self) -> None:
        shape = around(self.input(2).shape, 1)
        dy, x, slope = self.input(1).reshape(shape), self.input(2).reshape(shape), self.input(3)
        dx, dslope = self.outputs()
        np.multiply(dy, one_if_positive(x, slope.reshape(-1, 1)), out=dx.reshape(shape))
        by_channel = (dy * x.clip(-np.inf, 0)).sum(axis=(0, 2))
        dslope.ravel()[...] = by_channel.sum() if slope.size == 1 else by_channel
