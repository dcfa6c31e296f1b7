"""Layers that normalise, and the Scale and Bias that learn to undo it."""

from minicaffe.caffe.compile.layer import LayerBuilder, LayerError, layer_type
from minicaffe.caffe.layers.shaping import reshaped
from minicaffe.caffe.layers.windows import channels_of_image
from minicaffe.proto.caffe_pb2 import BiasParameter, FillerParameter, ScaleParameter


@layer_type("LRN")
def lrn(layer: LayerBuilder) -> None:
    """Divide each value by a power of the mean square of its neighbours."""
    settings = layer.proto.lrn_param
    size, alpha, beta = settings.local_size, settings.alpha, settings.beta
    channels_of_image(layer)
    if size % 2 == 0:
        raise LayerError(f"Its local_size must be odd, not {size}.")
    if settings.norm_region == settings.ACROSS_CHANNELS:
        outputs, k = [*layer.tops, layer.temporary("scale")], settings.k
        layer.emit("LRN", layer.bottoms, outputs, size=size, alpha=alpha, beta=beta, bias=k)
        return
    # Within a channel Caffe uses 1 for k, whatever the file says, and weights were trained so.
    squares = layer.compute("Power", *layer.bottoms, power=2.0)
    means = layer.compute("AveragePool", squares, kernel=size, pad=size // 2, convention="caffe")
    factors = layer.compute("Power", means, power=-beta, scale=alpha, shift=1.0)
    layer.emit("Mul", [*layer.bottoms, factors], layer.tops)


@layer_type("BatchNorm")
def batch_norm(layer: LayerBuilder) -> None:
    """Its parameters are not learned: they are running sums of means, of variances, and of 1."""
    settings = layer.proto.batch_norm_param
    channels = layer.bottom_shapes[0][layer.axis(1)]
    sums = [
        layer.parameter([size], FillerParameter(), role, learned=False)
        for role, size in [("mean", channels), ("variance", channels), ("count", 1)]
    ]
    is_said = settings.HasField("use_global_stats")
    stored = settings.use_global_stats if is_said else not layer.training
    updated = [] if stored else [*sums, layer.temporary("inv_std")]
    arguments = {"epsilon": settings.eps, "momentum": settings.moving_average_fraction}
    layer.emit("BatchNorm", layer.bottoms + sums, layer.tops + updated, is_test=stored, **arguments)
    layer.repeatable = stored


@layer_type("MVN")
def mvn(layer: LayerBuilder) -> None:
    """Give each channel of each image mean 0 and variance 1. The top always has four axes."""
    settings, (x,), rank = layer.proto.mvn_param, layer.bottoms, len(layer.bottom_shapes[0])
    if rank > 4:
        raise LayerError(f"Its bottom may have at most 4 axes, but has {rank}.")
    if rank < 4:
        x = reshaped(layer, x, [0] * rank + [1] * (4 - rank))
    axes = [1, 2, 3] if settings.across_channels else [2, 3]
    centred = layer.temporary("centred") if settings.normalize_variance else layer.tops[0]
    layer.emit("Sub", [x, layer.compute("ReduceMean", x, axes=axes)], [centred])
    if settings.normalize_variance:
        eps, squares = settings.eps, layer.compute("Power", centred, power=2.0)
        variance = layer.compute("ReduceMean", squares, axes=axes)
        # The divisor is √variance + eps, written as √(variance + rest). Caffe's gradient treats
        # the rest as a constant, which keeps it finite for a channel whose values are all equal.
        rest = layer.compute("Power", layer.compute("Sqrt", variance), scale=2 * eps, shift=eps**2)
        total = layer.compute("Sum", variance, layer.compute("StopGradient", rest))
        layer.emit("Div", [centred, layer.compute("Sqrt", total)], layer.tops)


@layer_type("Scale", bottoms=(1, 2))
def scale(layer: LayerBuilder) -> None:
    """Multiply by a second bottom or by a parameter, and add a bias if `bias_term` is set."""
    settings = layer.proto.scale_param
    filler = settings.filler if settings.HasField("filler") else FillerParameter(value=1)
    factor, axis = operand(layer, settings, filler, "w")
    scaled = layer.temporary("scaled") if settings.bias_term else layer.tops[0]
    layer.emit("Mul", [layer.bottoms[0], factor], [scaled], broadcast=True, axis=axis)
    if settings.bias_term:
        offset = layer.parameter(layer.shape(factor), settings.bias_filler, "b")
        layer.emit("Add", [scaled, offset], layer.tops, broadcast=True, axis=axis)


@layer_type("Bias", bottoms=(1, 2))
def bias(layer: LayerBuilder) -> None:
    """Add a second bottom or a parameter."""
    settings = layer.proto.bias_param
    offset, axis = operand(layer, settings, settings.filler, "b")
    layer.emit("Add", [layer.bottoms[0], offset], layer.tops, broadcast=True, axis=axis)


def operand(
    layer: LayerBuilder,
    settings: ScaleParameter | BiasParameter,
    filler: FillerParameter,
    role: str,
) -> tuple[str, int]:
    """Return the blob to scale or shift by, and the axis of the bottom where its shape starts."""
    shape, *second = layer.bottom_shapes
    if second:
        axis = layer.axis(settings.axis) if second[0] else 0
        if shape[axis : axis + len(second[0])] != second[0]:
            raise LayerError(f"The shape {second[0]} is not found in {shape} at axis {axis}.")
        return layer.bottoms[1], axis
    axis = layer.axis(settings.axis)
    if not -1 <= settings.num_axes <= len(shape) - axis:
        raise LayerError(
            f"The shape {shape} has no num_axes: {settings.num_axes} from axis {axis}."
        )
    stop = None if settings.num_axes == -1 else axis + settings.num_axes
    return layer.parameter(shape[axis:stop], filler, role), axis
