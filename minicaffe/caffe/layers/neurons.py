"""Activations: layers whose top has the shape of their bottom."""

import math

from minicaffe.caffe.compile.layer import LayerBuilder, LayerError, layer_type
from minicaffe.proto.caffe_pb2 import FillerParameter


@layer_type("ReLU")
def relu(layer: LayerBuilder) -> None:
    """max(x, 0), and a slope below 0 if there is one."""
    if slope := layer.proto.relu_param.negative_slope:
        layer.emit("LeakyRelu", layer.bottoms, layer.tops, alpha=slope)
    else:
        layer.emit("Relu", layer.bottoms, layer.tops)


@layer_type("PReLU")
def prelu(layer: LayerBuilder) -> None:
    """A ReLU that learns its slope below 0: one for each channel, or one for all."""
    settings = layer.proto.prelu_param
    channels = layer.bottom_shapes[0][layer.axis(1)]
    filler = settings.filler if settings.HasField("filler") else FillerParameter(value=0.25)
    slopes = layer.parameter([] if settings.channel_shared else [channels], filler, "slope")
    layer.emit("PRelu", [*layer.bottoms, slopes], layer.tops)


@layer_type("ELU")
def elu(layer: LayerBuilder) -> None:
    """x above 0, and alpha·(exp(x) - 1) below."""
    alpha, (x,) = layer.proto.elu_param.alpha, layer.bottoms
    if alpha >= 0:
        layer.emit("Elu", [x], layer.tops, alpha=alpha)
    else:  # Elu has no gradient for a negative alpha, so mix a plain Elu with a Relu.
        curved = layer.compute("Scale", layer.compute("Elu", x), scale=alpha)
        straight = layer.compute("Scale", layer.compute("Relu", x), scale=1 - alpha)
        layer.emit("Sum", [curved, straight], layer.tops)


@layer_type("BNLL")
def bnll(layer: LayerBuilder) -> None:
    """log(1 + exp(x)), which is also called softplus."""
    layer.emit("Softplus", layer.bottoms, layer.tops)


@layer_type("AbsVal")
def abs_val(layer: LayerBuilder) -> None:
    """The absolute value."""
    layer.emit("Abs", layer.bottoms, layer.tops)


@layer_type("Threshold", differentiable=False)
def threshold(layer: LayerBuilder) -> None:
    """1 above the threshold, and 0 elsewhere. No gradient passes through it."""
    step = layer.proto.threshold_param.threshold
    layer.emit("Threshold", layer.bottoms, layer.tops, threshold=step)


def log_of(base: float) -> float:
    """Return the natural logarithm of a layer's `base`, where -1 stands for e."""
    if base != -1 and (base == 1 or not 0 < base < math.inf):
        raise LayerError(f"Its base must be above 0 and not 1, or be -1 for e, but is {base:g}.")
    return 1 if base == -1 else math.log(base)


@layer_type("Exp")
def exp(layer: LayerBuilder) -> None:
    """base to the power (shift + scale·x)."""
    settings = layer.proto.exp_param
    scale, shift = (log_of(settings.base) * factor for factor in (settings.scale, settings.shift))
    exponent = layer.compute("Power", layer.bottoms[0], scale=scale, shift=shift)
    layer.emit("Exp", [exponent], layer.tops)


@layer_type("Log")
def log(layer: LayerBuilder) -> None:
    """The logarithm of (shift + scale·x)."""
    settings = layer.proto.log_param
    inner = layer.compute("Power", layer.bottoms[0], scale=settings.scale, shift=settings.shift)
    layer.emit("Scale", [layer.compute("Log", inner)], layer.tops, scale=1 / log_of(settings.base))


@layer_type("Sigmoid")
def sigmoid(layer: LayerBuilder) -> None:
    """1 / (1 + exp(-x))."""
    layer.emit("Sigmoid", layer.bottoms, layer.tops)


@layer_type("TanH")
def tanh(layer: LayerBuilder) -> None:
    """The hyperbolic tangent."""
    layer.emit("Tanh", layer.bottoms, layer.tops)


@layer_type("Power")
def power(layer: LayerBuilder) -> None:
    """(shift + scale·x) to a power."""
    settings = layer.proto.power_param
    arguments = {"power": settings.power, "scale": settings.scale, "shift": settings.shift}
    layer.emit("Power", layer.bottoms, layer.tops, **arguments)


@layer_type("Softmax")
def softmax(layer: LayerBuilder) -> None:
    """Probabilities along one axis, at each position of the others."""
    axis = layer.axis(layer.proto.softmax_param.axis)
    layer.emit("Softmax", layer.bottoms, layer.tops, axis=axis, convention="caffe")


@layer_type("Dropout")
def dropout(layer: LayerBuilder) -> None:
    """In training, drop values at random and scale up the rest. In testing, do nothing."""
    ratio = layer.proto.dropout_param.dropout_ratio if layer.training else 0.0
    if not 0 <= ratio < 1:
        raise LayerError(f"Its dropout_ratio must be at least 0 and below 1, not {ratio:g}.")
    mask = [layer.temporary("mask")] if layer.training else []
    layer.emit("Dropout", layer.bottoms, layer.tops + mask, ratio=ratio, is_test=not layer.training)
    layer.repeatable = not layer.training
