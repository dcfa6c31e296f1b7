"""ResNet-50's memory under the passes. It is worked out from shapes, so nothing has to run."""

import matplotlib.pyplot as plt
from matplotlib.figure import Figure
from sitegen.palette import BLUE, GREEN, ORANGE

from minicaffe import brew, passes
from minicaffe.blob import BlobName
from minicaffe.model_helper import ModelHelper
from minicaffe.net import infer_shapes
from minicaffe.proto.caffe2_pb2 import NetDef
from minicaffe.schema import TensorInfo
from minicaffe.typemeta import INT32

BATCH = 32


def resnet50() -> ModelHelper:
    """Build the net as it is after `fold_batch_norm`: convolutions, Relus and sums."""
    model = ModelHelper("resnet50")

    def conv(x: BlobName, sizes: tuple[int, int], kernel: int, stride: int = 1) -> BlobName:
        name = f"conv{len(model.params) // 2}"
        return brew.conv(model, x, name, *sizes, kernel=kernel, stride=stride, pad=kernel // 2)

    def relu(x: BlobName) -> BlobName:
        return brew.relu(model, x, x)

    x = relu(conv("data", (3, 64), 7, 2))
    x = brew.max_pool(model, x, "pool", kernel=3, stride=2, pad=1)
    channels = 64
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            shortcut = conv(x, (channels, 4 * width), 1, stride) if block == 0 else x
            x = relu(conv(relu(conv(x, (channels, width), 1, stride)), (width, width), 3))
            x = model.net.Sum([conv(x, (width, 4 * width), 1), shortcut], f"sum{width}_{block}")
            x, channels = relu(x), 4 * width
    x = brew.average_pool(model, x, "features", global_pooling=True)
    model.net.SoftmaxWithLoss([brew.fc(model, x, "scores", 2048, 1000), "label"], ["p", "loss"])
    return model


def held(net: NetDef, model: ModelHelper) -> list[float]:
    """Return the gigabytes that a net's blobs hold after each operator of its first run."""
    known = infer_shapes(model.param_init_net.Proto(), {})
    known |= {"data": TensorInfo((BATCH, 3, 224, 224)), "label": TensorInfo((BATCH,), INT32)}
    sizes, totals = {"data": known["data"].size}, []
    for op in net.op:
        known = infer_shapes(NetDef(op=[op]), known)
        sizes |= {name: max(sizes.get(name, 0), known[name].size) for name in op.output}
        totals.append(sum(sizes.values()) * 4 / 1e9)
    return totals


def memory(training: bool) -> Figure:
    """Plot those for the forward pass, or for a step of training."""
    model, outputs = resnet50(), ["loss"]
    if training:
        gradients = model.AddGradientOperators(["loss"])
        outputs += [str(gradients[param]) for param in model.params]
    nets = {"as written": model.Proto(), "shared": passes.share_memory(model.net, outputs)}
    if training:
        again = passes.recompute(model.net, outputs)
        nets["recomputed and shared"] = passes.share_memory(again, outputs)
    figure, axes = plt.subplots(figsize=(5.6, 2.8))
    for (name, net), colour in zip(nets.items(), (BLUE, ORANGE, GREEN), strict=False):
        totals = held(net, model)
        axes.plot(totals, color=colour, label=f"{name}: {totals[-1]:.2f} GB")
    axes.set(xlabel="operators that have run", ylabel="gigabytes", xlim=0)
    axes.set_ylim(0, 1.3 * axes.get_ylim()[1])  # room for the legend
    axes.legend(loc="upper left")
    return figure
