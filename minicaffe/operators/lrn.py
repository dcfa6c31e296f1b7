"""Local response normalisation: AlexNet's way of letting neighbouring channels compete."""

import numpy as np

from minicaffe.errors import OperatorError
from minicaffe.gradient import ForwardOp, gradient_of
from minicaffe.op import Arguments, Operator, Port, make_op, operator, same_as_input
from minicaffe.operators.shapes import NCHW, Infos, expect_images
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.typemeta import Array

ARGS = {"size": int, "alpha": 0.0, "beta": 0.0, "bias": 1.0}


def lrn_shape(args: Arguments, inputs: Infos) -> Infos:
    expect_images(inputs[0])
    size = args.get_int("size")
    if size < 1 or size % 2 == 0:
        raise OperatorError(f"size must be odd and positive, to have a centre, not {size}.")
    return same_as_input(args, inputs)


def sum_neighbours(x: Array, size: int) -> Array:
    """Sum, for each channel, the `size` channels around it. Those past either end count as 0."""
    total = x.copy()
    for distance in range(1, min(size // 2 + 1, x.shape[1])):
        total[:, distance:] += x[:, :-distance]
        total[:, :-distance] += x[:, distance:]
    return total


@operator(
    "LRN",
    inputs=["X"],
    outputs=["Y", Port("scale", optional=True)],
    args=ARGS,
    fixed=NCHW,
    shape=lrn_shape,
)
class LRN(Operator):
    """Y = X / scale^beta, where scale = bias + alpha·(the mean of X² over `size` channels)."""

    def setup(self) -> None:
        self.size, self.beta = self.args.get_int("size"), self.args.get_float("beta")

    def scale(self, x: Array) -> Array:
        scale = sum_neighbours(x * x, self.size)
        scale *= self.args.get_float("alpha") / self.size
        scale += self.args.get_float("bias")
        return scale

    def run(self) -> None:
        x = self.input(0)
        scale = self.scale(x)
        np.multiply(x, scale**-self.beta, out=self.output(0))
        if len(self.output_blobs) > 1:
            self.output(1)[...] = scale


@gradient_of("LRN")
def lrn_gradient(op: ForwardOp) -> list[OperatorDef]:
    """LRNGradient(X, Y, dY) -> dX."""
    inputs = [op.input(0), op.output(0), op.output_grad(0)]
    return [make_op("LRNGradient", inputs, [op.input_grad(0)])]


@operator(
    "LRNGradient", inputs=["X", "Y", "dY"], outputs=["dX"], args=ARGS, fixed=NCHW, shape=lrn_shape
)
class LRNGradient(LRN):
    """X reaches the loss through its own Y, and through the scale of each of its neighbours."""

    def run(self) -> None:
        x, y, dy = self.inputs()
        scale = self.scale(x)
        through_scale = x * sum_neighbours(dy * y / scale, self.size)
        through_scale *= 2 * self.args.get_float("alpha") * self.beta / self.size
        np.subtract(dy * scale**-self.beta, through_scale, out=self.output(0))
