"""Your first layer

Caffe's ReLU can "leak": below 0 it gives slope·x, and not 0. The engine has a second operator for
that. So emit "Relu" if the slope is 0, and otherwise "LeakyRelu" with the slope as its argument
`alpha`. Return nothing.

    layer.proto.relu_param.negative_slope             0.0 unless the file gives one
    layer.bottoms, layer.tops                         lists of blob names, one in each
    layer.emit(type, inputs, outputs, **arguments)    appends an operator

Check:  python -m exercises check layer-relu
Stuck:  python -m exercises hint layer-relu
"""

from minicaffe.caffe.layer import Layer


def relu(layer: Layer) -> None:
    """max(x, 0), and a slope below 0 if there is one."""
    if slope := layer.proto.relu_param.negative_slope:
        layer.emit("LeakyRelu", layer.bottoms, layer.tops, alpha=slope)
    else:
        layer.emit("Relu", layer.bottoms, layer.tops)
