"""Local response normalisation: AlexNet's way of letting neighbouring channels compete."""

import numpy as np

from minicaffe.errors import OperatorError
from minicaffe.op import Arg, Arguments, Operator, Port, operator, same_as_input
from minicaffe.operators.backward import backward_of
from minicaffe.operators.shapes import NCHW, Infos, expect_images
from minicaffe.typemeta import Array

ARGS = {
    "size": Arg(int, "Required: how many neighbouring channels count. It must be odd.", least=1),
    "alpha": Arg(0.0, "The weight of their mean square in the scale."),
    "beta": Arg(0.0, "The power of the scale by which X is divided."),
    "bias": Arg(1.0, "The scale where all of them are 0."),
}


def lrn_shape(args: Arguments, inputs: Infos) -> Infos:
    expect_images(inputs[0])
    size = args.get_int("size")
    if size % 2 == 0:
        raise OperatorError(f"size must be odd, to have a centre, not {size}.")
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


@backward_of("LRN", "X Y dY -> dX", lrn_shape)
class LRNGradient(LRN):
    """X reaches the loss through its own Y, and through the scale of each of its neighbours."""

    def run(self) -> None:
        x, y, dy = self.inputs()
        scale = self.scale(x)
        through_scale = x * sum_neighbours(dy * y / scale, self.size)
        through_scale *= 2 * self.args.get_float("alpha") * self.beta / self.size
        np.subtract(dy * scale**-self.beta, through_scale, out=self.output(0))
