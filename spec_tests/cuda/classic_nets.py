"""The nets of GPU-3 with few channels and small images, as brew models and as Caffe nets.

Each has every kind of layer that its original has, joined in the same way. Dropout keeps
everything, since the CPU and the GPU draw different numbers.
"""

import math

from minicaffe import brew, workspace


def first_net(net, x):
    return net.sigmoid(net.fc(x, 10))


def lenet(net, x):
    x = net.pool(net.conv(x, 3, 5), "MAX", 2)
    x = net.pool(net.conv(x, 4, 5), "MAX", 2)
    return net.fc(net.relu(net.fc(x, 11)), 10)


def cifar10_full(net, x):
    x = net.lrn(net.relu(net.pool(net.conv(x, 3, 5, pad=2), "MAX", 3)), "WITHIN_CHANNEL")
    x = net.lrn(net.pool(net.relu(net.conv(x, 3, 5, pad=2)), "AVE", 3), "WITHIN_CHANNEL")
    return net.fc(net.pool(net.relu(net.conv(x, 4, 5, pad=2)), "AVE", 3), 10)


def alexnet(net, x):
    x = net.pool(net.lrn(net.relu(net.conv(x, 4, 5, stride=2)), "ACROSS_CHANNELS"), "MAX", 3)
    x = net.pool(net.relu(net.conv(x, 6, 3, pad=1, group=2)), "MAX", 3)
    return net.fc(net.dropout(net.relu(net.fc(x, 11))), 10)


def squeezenet(net, x):
    x = net.relu(net.conv(net.pool(net.relu(net.conv(x, 4, 3, stride=2)), "MAX", 3), 3, 1))
    x = net.concat([net.relu(net.conv(x, 3, k, pad=k // 2)) for k in (1, 3)])
    return net.pool(net.relu(net.conv(net.dropout(x), 10, 1)), "AVE")


def resnet50(net, x):
    def unit(x, outputs, kernel, stride=1):
        return net.normalize(net.conv(x, outputs, kernel, stride, kernel // 2, bias=False))

    x = net.pool(net.relu(unit(x, 3, 7, stride=2)), "MAX", 3)
    for projected in (True, False):
        branch = unit(net.relu(unit(net.relu(unit(x, 2, 1)), 2, 3)), 4, 1)
        x = net.relu(net.add(unit(x, 4, 1) if projected else x, branch))
    return net.fc(net.pool(x, "AVE"), 10)


NETS = [first_net, lenet, cifar10_full, alexnet, squeezenet, resnet50]
SHAPE = (3, 2, 20, 24)


class Brew:
    """Adds layers to a ModelHelper."""

    def __init__(self, model):
        self.model = model

    def infer(self, x):
        nets = [self.model.param_init_net, self.model.net]
        return workspace.InferShapesAndTypes(nets, {"data": SHAPE})[0][str(x)]

    def add_layer(self, helper, x, *sizes, **args):
        return helper(self.model, x, f"layer{len(self.model.Proto().op)}", *sizes, **args)

    def conv(self, x, outputs, kernel, stride=1, pad=0, group=1, bias=True):
        args = {"stride": stride, "pad": pad, "group": group, "no_bias": not bias}
        return self.add_layer(brew.conv, x, self.infer(x)[1], outputs, kernel, **args)

    def pool(self, x, method, kernel=None):
        args = {"kernel": kernel, "stride": 2} if kernel else {"global_pooling": True}
        return self.add_layer(brew.max_pool if method == "MAX" else brew.average_pool, x, **args)

    def fc(self, x, outputs):
        return self.add_layer(brew.fc, x, math.prod(self.infer(x)[1:]), outputs)

    def relu(self, x):
        return self.add_layer(brew.relu, x)

    def sigmoid(self, x):
        return self.model.net.Sigmoid(x, x)

    def lrn(self, x, region):
        return self.add_layer(brew.lrn, x, size=3, alpha=0.1, beta=0.75)

    def dropout(self, x):
        return self.add_layer(brew.dropout, x, ratio=0.0, is_test=False)

    def normalize(self, x):
        return self.add_layer(brew.spatial_bn, x, self.infer(x)[1])

    def concat(self, parts):
        return self.add_layer(brew.concat, parts)

    def add(self, a, b):
        return self.add_layer(brew.sum, [a, b])


class Prototxt:
    """Writes layers as Caffe's text."""

    def __init__(self):
        dims = " ".join(f"dim: {size}" for size in SHAPE)
        shapes = f"input_param {{ shape {{ {dims} }} shape {{ dim: {SHAPE[0]} }} }}"
        self.lines = [f'layer {{ name: "in" type: "Input" top: "data" top: "label" {shapes} }}']

    def layer(self, kind, bottoms, settings="", top=None):
        name = f"layer{len(self.lines)}"
        wires = "".join(f'bottom: "{bottom}" ' for bottom in bottoms) + f'top: "{top or name}"'
        self.lines.append(f'layer {{ name: "{name}" type: "{kind}" {wires} {settings} }}')
        return top or name

    def conv(self, x, outputs, kernel, stride=1, pad=0, group=1, bias=True):
        settings = f"num_output: {outputs} kernel_size: {kernel} stride: {stride} pad: {pad} "
        settings += f'group: {group} bias_term: {int(bias)} weight_filler {{ type: "msra" }}'
        return self.layer("Convolution", [x], f"convolution_param {{ {settings} }}")

    def pool(self, x, method, kernel=None):
        window = f"kernel_size: {kernel} stride: 2" if kernel else "global_pooling: true"
        return self.layer("Pooling", [x], f"pooling_param {{ pool: {method} {window} }}")

    def fc(self, x, outputs):
        settings = f'num_output: {outputs} weight_filler {{ type: "xavier" }}'
        rates = "param { lr_mult: 1 } param { lr_mult: 2 decay_mult: 0 }"
        return self.layer("InnerProduct", [x], f"{rates} inner_product_param {{ {settings} }}")

    def relu(self, x):
        return self.layer("ReLU", [x], top=x)

    def sigmoid(self, x):
        return self.layer("Sigmoid", [x], top=x)

    def lrn(self, x, region):
        return self.layer("LRN", [x], f"lrn_param {{ local_size: 3 norm_region: {region} }}")

    def dropout(self, x):
        return self.layer("Dropout", [x], "dropout_param { dropout_ratio: 0 }", top=x)

    def normalize(self, x):
        self.layer("BatchNorm", [x], top=x)
        return self.layer("Scale", [x], "scale_param { bias_term: true }", top=x)

    def concat(self, parts):
        return self.layer("Concat", parts)

    def add(self, a, b):
        return self.layer("Eltwise", [a, b])


def prototxt(architecture):
    net = Prototxt()
    scores = architecture(net, "data")
    net.layer("Accuracy", [scores, "label"], top="accuracy")
    net.layer("SoftmaxWithLoss", [scores, "label"], top="loss")
    return "\n".join(net.lines)
