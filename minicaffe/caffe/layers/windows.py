"""Layers that slide a window over an image, and InnerProduct and Embed, which see it whole."""

import math
from collections.abc import Sequence

from minicaffe.caffe.compile.layer import LayerBuilder, LayerError, layer_type
from minicaffe.proto.caffe2_pb2 import TensorProto
from minicaffe.proto.caffe_pb2 import ConvolutionParameter, PoolingParameter

ROUND_UP = 3  # the legacy_pad that Caffe2 keeps for Caffe's pooling


def pair(
    settings: ConvolutionParameter | PoolingParameter, field: str, default: int, least: int = 1
) -> list[int]:
    """Read a height and a width: one number for both, two numbers, or the _h and _w fields."""
    given = {descriptor.name: value for descriptor, value in settings.ListFields()}
    stem = field.removesuffix("_size")
    sides = [f"{stem}_h", f"{stem}_w"]
    if any(side in given for side in sides):
        if field in given:
            raise LayerError(f"Give {field}, or {sides[0]} and {sides[1]}, but not both.")
        values = [given.get(side, 0) for side in sides]
    else:
        both = given.get(field, default)
        values = list(both) if isinstance(both, Sequence) else [both]
    if len(values) > 2:
        raise LayerError(f"It has {len(values)} of {field}: only 2-D windows are supported.")
    if min(values) < least:
        raise LayerError(f"It needs a {field} of at least {least} in both height and width.")
    return [values[0], values[-1]]


def channels_of_image(layer: LayerBuilder) -> int:
    """Return the number of channels of the bottom, which must be a batch of images."""
    shape = layer.bottom_shapes[0]
    if len(shape) != 4:
        limit = " minicaffe has only 2-D windows." if len(shape) > 4 else ""
        raise LayerError(f"It needs a bottom with 4 axes (N, C, H, W), not {shape}.{limit}")
    return shape[1]


@layer_type("Convolution", bottoms=(1, None), tops=(1, None))
def convolution(layer: LayerBuilder) -> None:
    """The weights are (outputs, channels / group, height, width)."""
    channels, outputs, group = convolution_sizes(layer)
    convolve(layer, "Conv", (outputs, channels // group), convention="caffe")


@layer_type("Deconvolution", bottoms=(1, None), tops=(1, None))
def deconvolution(layer: LayerBuilder) -> None:
    """A convolution run backwards: the weights are (channels, outputs / group, height, width)."""
    channels, outputs, group = convolution_sizes(layer)
    convolve(layer, "ConvTranspose", (channels, outputs // group))


def convolution_sizes(layer: LayerBuilder) -> tuple[int, int, int]:
    """Return the numbers of input channels, output channels and groups."""
    settings = layer.proto.convolution_param
    channels, outputs, group = channels_of_image(layer), settings.num_output, settings.group
    if layer.axis(settings.axis) != 1:
        raise LayerError(f"Only axis: 1 is supported, not {settings.axis}.")
    if outputs == 0:
        raise LayerError("It needs a num_output of at least 1.")
    if group == 0 or channels % group or outputs % group:
        raise LayerError(f"group: {group} must divide {channels} channels and {outputs} outputs.")
    return channels, outputs, group


def convolve(
    layer: LayerBuilder, op_type: str, planes: tuple[int, int], **arguments: object
) -> None:
    """Apply one set of weights to each bottom."""
    settings = layer.proto.convolution_param
    if len(layer.bottoms) != len(layer.tops):
        raise LayerError("It needs one top for each bottom.")
    kernel = pair(settings, "kernel_size", 0)
    arguments.update(
        kernels=kernel,
        strides=pair(settings, "stride", 1),
        pads=pair(settings, "pad", 0, least=0) * 2,
        dilations=pair(settings, "dilation", 1),
        group=settings.group,
    )
    weights = [layer.parameter([*planes, *kernel], settings.weight_filler)]
    if settings.bias_term:
        weights.append(layer.parameter([settings.num_output], settings.bias_filler, "b"))
    for bottom, top in zip(layer.bottoms, layer.tops, strict=True):
        layer.emit(op_type, [bottom, *weights], [top], **arguments)


@layer_type("InnerProduct")
def inner_product(layer: LayerBuilder) -> None:
    """Everything from `axis` on is one row. The weights are (outputs, inputs) unless transposed."""
    settings = layer.proto.inner_product_param
    if settings.num_output == 0:
        raise LayerError("It needs a num_output of at least 1.")
    axis = layer.axis(settings.axis)
    shape = (settings.num_output, math.prod(layer.bottom_shapes[0][axis:]))
    weights = [
        layer.parameter(shape[::-1] if settings.transpose else shape, settings.weight_filler)
    ]
    if settings.bias_term:
        weights.append(layer.parameter([settings.num_output], settings.bias_filler, "b"))
    else:  # FC always takes a bias, so it gets zeros that are neither learned nor saved.
        weights.append(layer.temporary("zeros"))
        layer.declare(weights[1], [settings.num_output])
        layer.emit_init("ConstantFill", [], weights[1:], shape=[settings.num_output], value=0.0)
    op_type = "FCTransposed" if settings.transpose else "FC"
    layer.emit(op_type, layer.bottoms + weights, layer.tops, axis=axis)


@layer_type("Embed")
def embed(layer: LayerBuilder) -> None:
    """Look each number up in a table of weights: an InnerProduct on one-hot rows, but cheaper."""
    settings = layer.proto.embed_param
    if 0 in (settings.input_dim, settings.num_output):
        raise LayerError("It needs an input_dim and a num_output of at least 1.")
    table = layer.parameter([settings.input_dim, settings.num_output], settings.weight_filler)
    indices = layer.compute("Cast", layer.bottoms[0], to=TensorProto.INT32)
    rows = layer.temporary("rows") if settings.bias_term else layer.tops[0]
    layer.emit("Gather", [table, indices], [rows], wrap_indices=False)
    if settings.bias_term:
        bias = layer.parameter([settings.num_output], settings.bias_filler, "b")
        layer.emit("Add", [rows, bias], layer.tops)


@layer_type("Pooling")
def pooling(layer: LayerBuilder) -> None:
    """Unlike a convolution, pooling rounds its output's size up.

    The pad must be smaller than the kernel. Global pooling takes no kernel, stride or pad.
    Caffe's second top, the mask of where each maximum was, is not supported.
    """
    settings = layer.proto.pooling_param
    channels_of_image(layer)
    if settings.pool == settings.STOCHASTIC:
        raise LayerError("STOCHASTIC pooling is not supported. Use MAX or AVE.")
    op_type = "MaxPool" if settings.pool == settings.MAX else "AveragePool"
    strides, pads = pair(settings, "stride", 1), pair(settings, "pad", 0, least=0)
    arguments: dict[str, object] = {"global_pooling": True}
    if not settings.global_pooling:
        kernel = pair(settings, "kernel_size", 0)
        if pads[0] >= kernel[0] or pads[1] >= kernel[1]:
            raise LayerError(f"Its pad, {pads}, must be smaller than its kernel, {kernel}.")
        if settings.HasField("ceil_mode") and settings.HasField("round_mode"):
            raise LayerError("Give round_mode or ceil_mode, but not both.")
        rounding = ROUND_UP if settings.round_mode == settings.CEIL and settings.ceil_mode else None
        arguments = {"kernels": kernel, "strides": strides, "pads": pads * 2}
        arguments["legacy_pad"] = rounding
    elif (strides, pads, pair(settings, "kernel_size", 0, least=0)) != ([1, 1], [0, 0], [0, 0]):
        raise LayerError("With global_pooling there can be no kernel, stride or pad.")
    layer.emit(op_type, layer.bottoms, layer.tops, convention="caffe", **arguments)
