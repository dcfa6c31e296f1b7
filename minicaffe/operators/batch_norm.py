"""Batch normalisation: give each channel a mean of 0 and a variance of 1.

Training uses the statistics of the batch, and keeps a running record of them for use in testing.
Caffe2's SpatialBN also has a learned scale and bias; Caffe's BatchNorm leaves those to the next
layer, and keeps its record differently.
"""

import numpy as np

from minicaffe.errors import OperatorError
from minicaffe.gradient import ForwardOp, gradient_of
from minicaffe.op import Arg, Arguments, Operator, Port, make_op, operator
from minicaffe.operators.backward import backward_of
from minicaffe.operators.shapes import NCHW, Infos, around, axis_of, expect_dims, expect_size
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.typemeta import Array


def by_channel(array: Array) -> Array:
    """View a batch as (N, C, everything else), so that a (C, 1) column broadcasts over it."""
    return array.reshape(around(array.shape, 1))


def column(array: Array) -> Array:
    """View one value for each channel as (C, 1)."""
    return array.reshape(array.size, 1)


def channel_mean(x: Array) -> Array:
    """Return the mean of each channel of an (N, C, ...) view, as a column."""
    return column(x.sum(axis=(0, 2))) / max(x.shape[0] * x.shape[2], 1)


def channel_dot(a: Array, b: Array) -> Array:
    """Return each channel's sum of a·b, as a column, without making the products' array."""
    return column(np.einsum("ncp,ncp->nc", a, b).sum(axis=0))


def batch_statistics(x: Array) -> tuple[Array, Array, float]:
    """Return each channel's mean and variance, and the factor that would unbias the variance."""
    mean, count = channel_mean(x), x.shape[0] * x.shape[2]
    return mean, channel_mean(np.square(x - mean)), count / max(count - 1, 1)


def through_statistics(normalized: Array, gradient: Array) -> Array:
    """Remove the parts of a gradient that shift or stretch the batch: normalising undoes both."""
    count = max(gradient.shape[0] * gradient.shape[2], 1)
    rest: Array = normalized * (channel_dot(gradient, normalized) / -count)
    rest += gradient
    rest -= channel_mean(gradient)
    return rest


def check_channels(batch: Infos, per_channel: Infos) -> None:
    x = batch[0]
    for info in batch:
        expect_dims(info, x.dims)
    for info in per_channel:
        expect_size(info, x.dims[axis_of(x, 1)], f", one for each channel of {x}")


def check_outputs(args: Arguments, training_outputs: str) -> None:
    if not args.get_bool("is_test") and len(args.definition.output) != 5:
        raise OperatorError(f"In training there are 5 outputs: Y, {training_outputs}.")
    if args.get_bool("is_test") and len(args.definition.output) != 1:
        raise OperatorError("With is_test there is one output, Y.")


def optional(*names: str) -> list[Port]:
    return [Port(name, optional=True) for name in names]


ARGS = {
    "is_test": Arg(bool, "Required: whether to use the stored statistics and leave them alone."),
    "epsilon": Arg(1e-5, "Added to the variance, so that nothing is divided by 0."),
}
MOMENTUM = "The share of the stored statistics that a training step keeps."


def spatial_bn_shape(args: Arguments, inputs: Infos) -> Infos:
    x, scale, _, mean, variance = inputs
    check_channels([x], inputs[1:])
    check_outputs(args, "the running mean and variance in place, and two to save for the gradient")
    return [x, mean, variance, scale, scale]


@operator(
    "SpatialBN",
    inputs=["X", "scale", "bias", "mean", "variance"],
    outputs=["Y", *optional("mean", "variance", "saved_mean", "saved_inv_std")],
    args={**ARGS, "momentum": Arg(0.9, MOMENTUM)},
    fixed={**NCHW, "num_batches": 1},
    in_place={(0, 0)},
    updates={(3, 1), (4, 2)},
    shape=spatial_bn_shape,
)
class SpatialBN(Operator):
    """Y = scale·(X - mean) / √(variance + epsilon) + bias, for each channel.

    Training uses the batch's statistics, and moves the running ones 1 - `momentum` of the way
    towards them. `is_test` uses the running ones.
    """

    # A tuned stand-in runs instead of this class, unless `minicaffe.use_fast_paths(False)`.
    def run(self) -> None:
        x = by_channel(self.input(0))
        scale, bias, mean, variance = map(column, self.inputs()[1:])
        training, momentum = not self.args.get_bool("is_test"), self.args.get_float("momentum")
        if training:
            running_mean, running_variance = mean, variance
            mean, variance, unbias = batch_statistics(x)
            running_mean += (1 - momentum) * (mean - running_mean)
            running_variance += (1 - momentum) * (unbias * variance - running_variance)
        inv_std = 1 / np.sqrt(variance + self.args.get_float("epsilon"))
        y = np.subtract(x, mean, out=by_channel(self.output(0)))
        y *= scale * inv_std
        y += bias
        if training:
            column(self.output(3))[...], column(self.output(4))[...] = mean, inv_std


@gradient_of("SpatialBN")
def spatial_bn_gradient(op: ForwardOp) -> list[OperatorDef]:
    """SpatialBNGradient(X, scale, dY, mean, inv_std or variance) -> dX, dscale, dbias."""
    check_outputs(op.args, "the running mean and variance in place, and two to save")
    statistic = op.input if op.args.get_bool("is_test") else op.output
    inputs = [op.input(0), op.input(1), op.output_grad(0), statistic(3), statistic(4)]
    return [make_op("SpatialBNGradient", inputs, [op.input_grad(index) for index in range(3)])]


def spatial_bn_gradient_shape(args: Arguments, inputs: Infos) -> Infos:
    x, scale, dy, *statistics = inputs
    check_channels([x, dy], [scale, *statistics])
    return [x, scale, scale]


@backward_of("SpatialBN", "X scale dY mean inv_std -> dX dscale dbias", spatial_bn_gradient_shape)
class SpatialBNGradient(Operator):
    """The gradients of SpatialBN. With `is_test`, the last input is the running variance."""

    # A tuned stand-in runs instead of this class, unless `minicaffe.use_fast_paths(False)`.
    def run(self) -> None:
        x, dy = by_channel(self.input(0)), by_channel(self.input(2))
        scale, mean, inv_std = (column(self.input(index)) for index in (1, 3, 4))
        is_test = self.args.get_bool("is_test")
        if is_test:
            inv_std = 1 / np.sqrt(inv_std + self.args.get_float("epsilon"))
        dx, dscale, dbias = self.outputs()
        normalized = np.subtract(x, mean, out=by_channel(dx))  # dX is free until the last line
        normalized *= inv_std
        column(dscale)[...] = channel_dot(dy, normalized)
        dbias.ravel()[...] = dy.sum(axis=(0, 2))
        passed = dy if is_test else through_statistics(normalized, dy)
        np.multiply(passed, scale * inv_std, out=by_channel(dx))


def stored_statistics(mean_sum: Array, variance_sum: Array, count: Array) -> tuple[Array, Array]:
    """Turn Caffe's sums into a mean and a variance. With a count of 0, both are 0."""
    if not count.item() and variance_sum.any():
        raise OperatorError(
            "Its count is 0, though it has variances. If the statistics are a mean and a variance, "
            "and not sums, set the count (the layer's third blob) to 1."
        )
    factor = 1 / count.item() if count.item() else 0
    return column(mean_sum) * factor, column(variance_sum) * factor


def batch_norm_shape(args: Arguments, inputs: Infos) -> Infos:
    x, mean_sum, variance_sum, count = inputs
    check_channels([x], [mean_sum, variance_sum])
    expect_size(count, 1)
    check_outputs(args, "the three sums in place, and one to save for the gradient")
    return [*inputs, mean_sum]


@operator(
    "BatchNorm",
    inputs=["X", "mean_sum", "variance_sum", "count"],
    outputs=["Y", *optional("mean_sum", "variance_sum", "count", "saved_inv_std")],
    args={**ARGS, "momentum": Arg(0.999, MOMENTUM)},
    in_place={(0, 0)},
    updates={(1, 1), (2, 2), (3, 3)},
    shape=batch_norm_shape,
)
class BatchNorm(Operator):
    """Y = (X - mean) / √(variance + epsilon), with Caffe's record of the statistics.

    Training multiplies three sums by `momentum`, then adds the batch's mean, its variance and 1.
    `is_test` divides the first two sums by the third.
    """

    # A tuned stand-in runs instead of this class, unless `minicaffe.use_fast_paths(False)`.
    def run(self) -> None:
        x, sums = by_channel(self.input(0)), self.inputs()[1:]
        training = not self.args.get_bool("is_test")
        if training:
            mean, variance, unbias = batch_statistics(x)
            for total, term in zip(map(column, sums), (mean, unbias * variance, 1), strict=True):
                total *= self.args.get_float("momentum")
                total += term
        else:
            mean, variance = stored_statistics(*sums)
        inv_std = 1 / np.sqrt(variance + self.args.get_float("epsilon"))
        y = np.subtract(x, mean, out=by_channel(self.output(0)))
        y *= inv_std
        if training:
            column(self.output(4))[...] = inv_std


@gradient_of("BatchNorm")
def batch_norm_gradient(op: ForwardOp) -> list[OperatorDef]:
    """BatchNormGradient(dY, Y, inv_std) -> dX; with `is_test`, (dY, variance_sum, count)."""
    check_outputs(op.args, "the three sums in place, and one to save")
    is_test = op.args.get_bool("is_test")
    saved = [op.input(2), op.input(3)] if is_test else [op.output(0), op.output(4)]
    return [make_op("BatchNormGradient", [op.output_grad(0), *saved], [op.input_grad(0)])]


def batch_norm_gradient_shape(args: Arguments, inputs: Infos) -> Infos:
    if args.get_bool("is_test"):
        check_channels(inputs[:1], inputs[1:2])
        expect_size(inputs[2], 1)
    else:
        check_channels([inputs[1], inputs[0]], inputs[2:])
    return inputs[:1]


@backward_of("BatchNorm", "dY Y inv_std -> dX", batch_norm_gradient_shape, in_place={(0, 0)})
class BatchNormGradient(Operator):
    """The gradient of BatchNorm. With `is_test` it only scales, by variance_sum and count."""

    def run(self) -> None:
        dy, dx = by_channel(self.input(0)), by_channel(self.output(0))
        if self.args.get_bool("is_test"):
            _, variance = stored_statistics(self.input(1), self.input(1), self.input(2))
            np.divide(dy, np.sqrt(variance + self.args.get_float("epsilon")), out=dx)
        else:
            passed = through_statistics(by_channel(self.input(1)), dy)
            np.multiply(passed, column(self.input(2)), out=dx)
