"""The nets that the CPU benchmark times, as prototxt: the published architectures, unweighted."""

MSRA = 'weight_filler { type: "msra" }'


class Writer:
    """Collects layers. Each method returns the name of its top."""

    def __init__(self, **inputs):
        self.lines = []
        for name, shape in inputs.items():
            dims = " ".join(f"dim: {size}" for size in shape)
            self.layer("Input", [], f"input_param {{ shape {{ {dims} }} }}", top=name)

    def layer(self, kind, bottoms, settings="", top=None):
        name = f"{kind.lower()}{len(self.lines)}"
        wires = "".join(f' bottom: "{bottom}"' for bottom in bottoms) + f' top: "{top or name}"'
        self.lines.append(f'layer {{ name: "{name}" type: "{kind}"{wires} {settings} }}')
        return top or name

    def conv(self, x, outputs, kernel, stride=1, pad=0, group=1, bias=True):
        window = f"kernel_size: {kernel} stride: {stride} pad: {pad} group: {group}"
        settings = f"num_output: {outputs} {window} bias_term: {str(bias).lower()} {MSRA}"
        return self.layer("Convolution", [x], f"convolution_param {{ {settings} }}")

    def pool(self, x, method, kernel=None, stride=2):
        window = f"kernel_size: {kernel} stride: {stride}" if kernel else "global_pooling: true"
        return self.layer("Pooling", [x], f"pooling_param {{ pool: {method} {window} }}")

    def fc(self, x, outputs):
        settings = f'num_output: {outputs} weight_filler {{ type: "xavier" }}'
        return self.layer("InnerProduct", [x], f"inner_product_param {{ {settings} }}")

    def relu(self, x):
        return self.layer("ReLU", [x], top=x)

    def normalize(self, x):
        self.layer("BatchNorm", [x], top=x)
        return self.layer("Scale", [x], "scale_param { bias_term: true }", top=x)

    def end(self, kind, *bottoms):
        self.layer(kind, bottoms, top="result")
        return "\n".join(self.lines)


def lenet():
    net = Writer(data=(64, 1, 28, 28), label=(64,))
    x = net.pool(net.conv("data", 20, 5), "MAX", 2)
    x = net.pool(net.conv(x, 50, 5), "MAX", 2)
    return net.end("SoftmaxWithLoss", net.fc(net.relu(net.fc(x, 500)), 10), "label")


def cifar10_quick():
    net = Writer(data=(100, 3, 32, 32), label=(100,))
    x = net.relu(net.pool(net.conv("data", 32, 5, pad=2), "MAX", 3))
    x = net.pool(net.relu(net.conv(x, 32, 5, pad=2)), "AVE", 3)
    x = net.pool(net.relu(net.conv(x, 64, 5, pad=2)), "AVE", 3)
    return net.end("SoftmaxWithLoss", net.fc(net.fc(x, 64), 10), "label")


def squeezenet():
    net = Writer(data=(1, 3, 227, 227))
    x = net.relu(net.conv("data", 64, 3, stride=2))
    for stage in ((16, 16), (32, 32), (48, 48, 64, 64)):
        x = net.pool(x, "MAX", 3)
        for width in stage:
            x = net.relu(net.conv(x, width, 1))
            branches = [net.relu(net.conv(x, 4 * width, k, pad=k // 2)) for k in (1, 3)]
            x = net.layer("Concat", branches)
    x = net.relu(net.conv(net.layer("Dropout", [x], top=x), 1000, 1))
    return net.end("Softmax", net.pool(x, "AVE"))


def mobilenet():
    net = Writer(data=(1, 3, 224, 224))

    def unit(x, outputs, kernel, stride=1, group=1):
        return net.relu(
            net.normalize(net.conv(x, outputs, kernel, stride, kernel // 2, group, False))
        )

    x, channels = unit("data", 32, 3, stride=2), 32
    for width in (64, 128, 128, 256, 256, 512, 512, 512, 512, 512, 512, 1024, 1024):
        x = unit(x, channels, 3, stride=2 if width > channels > 32 else 1, group=channels)
        x, channels = unit(x, width, 1), width
    return net.end("Softmax", net.conv(net.pool(x, "AVE"), 1000, 1))


def resnet50():
    net = Writer(data=(1, 3, 224, 224))

    def unit(x, outputs, kernel, stride=1, bias=False):
        return net.normalize(net.conv(x, outputs, kernel, stride, kernel // 2, bias=bias))

    x = net.pool(net.relu(unit("data", 64, 7, stride=2, bias=True)), "MAX", 3)
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            shortcut = unit(x, 4 * width, 1, stride) if block == 0 else x
            x = net.relu(unit(net.relu(unit(x, width, 1, stride)), width, 3))
            x = net.relu(net.layer("Eltwise", [shortcut, unit(x, 4 * width, 1)]))
    return net.end("Softmax", net.fc(net.pool(x, "AVE"), 1000))
