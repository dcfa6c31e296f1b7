"""A layer with weights

Ask for the weights and then the bias, and emit FC(bottom, weights, bias) -> top with the argument
`axis`. The settings are in layer.proto.inner_product_param:

    .num_output                      if it is 0, raise a LayerError that mentions num_output
    .axis                            the bottom's axes from this one on make one row of inputs
    .weight_filler, .bias_filler     how each parameter is first filled
    .transpose                       if set, the weights are (inputs, outputs): emit "FCTransposed"
    .bias_term                       if false, the layer has no bias parameter

    layer.bottoms, layer.tops, layer.emit    as in layer-relu
    layer.bottom_shapes[0]                   a tuple
    layer.axis(axis)                         checks an axis, and makes a negative one positive
    layer.parameter(shape, filler, role)     makes the next parameter, and returns its blob's name;
                                             the role, "w" or "b", goes into that name

FC always takes a bias. So without bias_term, give it a blob of zeros that is not a parameter:

    zeros = layer.temporary("zeros")         a new name
    layer.declare(zeros, shape)              says what shape it will have
    layer.emit_init("ConstantFill", [], [zeros], shape=shape, value=0.0)    runs once

Check:  python -m exercises check layer-inner-product
Stuck:  python -m exercises hint layer-inner-product
"""

import math
from minicaffe.caffe.layer import Layer, LayerError


def inner_product(layer: Layer) -> None:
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
