"""Layer normalisation: each sample gets mean 0 and deviation 1, whatever else is in the batch."""

import numpy as np

from minicaffe.errors import OperatorError
from minicaffe.op import Arg, Arguments, Operator, Port, operator
from minicaffe.operators.backward import backward_of
from minicaffe.operators.shapes import Infos, as_matrix, axis_of, expect_dims, expect_size

ARGS = {
    "axis": Arg(1, "The axes from this one on are normalised together, as one row."),
    "epsilon": Arg(1e-5, "Added to the variance, so that nothing is divided by 0.", least=0),
    "elementwise_affine": Arg(False, "Must be set exactly when gamma and beta are given."),
}


def layer_norm_shape(args: Arguments, inputs: Infos) -> Infos:
    x, *learned = inputs
    axis = axis_of(x, args.get_int("axis"))
    if len(learned) != 2 * args.get_bool("elementwise_affine"):
        raise OperatorError("Give gamma, beta and elementwise_affine=1 together, or none of them.")
    for info in learned:
        expect_size(info, as_matrix(x.dims, axis)[1], f", to go with {x} from axis {axis} on")
    return [x, *[x.like([*x.dims[:axis], 1])] * 2]


@operator(
    "LayerNorm",
    inputs=["X", Port("gamma", optional=True), Port("beta", optional=True)],
    outputs=["Y", "mean", "std"],
    args=ARGS,
    shape=layer_norm_shape,
)
class LayerNorm(Operator):
    """Y = (X - mean) / std·gamma + beta, with each row's mean and std = √(variance + epsilon)."""

    def run(self) -> None:
        x, *learned = self.inputs()
        rows, length = as_matrix(x.shape, self.args.get_int("axis"))
        x, y = x.reshape(rows, length), self.output(0).reshape(rows, length)
        mean, std = self.output(1).ravel(), self.output(2).ravel()
        mean[...] = np.einsum("ij->i", x) / length  # einsum sums short rows faster than `sum`
        np.subtract(x, mean[:, np.newaxis], out=y)
        std[...] = np.sqrt(np.einsum("ij,ij->i", y, y) / length + self.args.get_float("epsilon"))
        y /= std[:, np.newaxis]
        if learned:
            y *= learned[0].ravel()
            y += learned[1].ravel()


def gradient_shape(args: Arguments, inputs: Infos) -> Infos:
    dy, _, mean, std, x, *gamma = inputs
    forward = [x, *gamma, *gamma]
    for info, expected in zip((dy, mean, std), layer_norm_shape(args, forward), strict=True):
        expect_dims(info, expected.dims)
    if len(args.definition.output) != len(forward):
        raise OperatorError("The outputs are dX, dgamma and dbeta with gamma, and dX without.")
    return forward


@backward_of("LayerNorm", "dY Y mean std X [gamma] -> dX [dgamma] [dbeta]", gradient_shape)
class LayerNormGradient(Operator):
    """dX = (G - mean(G) - N·mean(G·N)) / std, where N is the normalised X and G = dY·gamma."""

    def run(self) -> None:
        dy, _, mean, std, x, *gamma = self.inputs()
        rows, length = shape = as_matrix(x.shape, self.args.get_int("axis"))
        dy, dx, std = dy.reshape(shape), self.output(0).reshape(shape), std.reshape(rows, 1)
        normalized = self.scratch("normalized", shape, x.dtype)
        np.subtract(x.reshape(shape), mean.reshape(rows, 1), out=normalized)
        normalized /= std
        if gamma:
            np.einsum("ij,ij->j", dy, normalized, out=self.output(1).ravel())
            np.einsum("ij->j", dy, out=self.output(2).ravel())
            dy = np.multiply(dy, gamma[0].ravel(), out=dx)
        normalized *= np.einsum("ij,ij->i", dy, normalized)[:, np.newaxis] / length
        np.subtract(dy, np.einsum("ij->i", dy)[:, np.newaxis] / length, out=dx)
        dx -= normalized
        dx /= std
