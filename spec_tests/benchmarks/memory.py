"""Measure what the passes save: `python -m spec_tests.benchmarks.memory`. It needs about 3 GB.

A figure is the memory that a net's tensors hold after it has run, without the weights and their
gradients. The working space of the tuned operators, a few megabytes a thread, is left out.
"""

import tempfile

import numpy as np

import minicaffe
from minicaffe import brew, caffe, passes
from minicaffe.model_helper import ModelHelper
from minicaffe.workspace import Workspace
from spec_tests.benchmarks import nets
from spec_tests.benchmarks.timing import least_seconds

DEPTH = 50


def megabytes(store, ops, names=()):
    """Add up the tensors that some operators write, and some others."""
    tensors = [store.GetBlob(n).value for n in {*names, *(n for op in ops for n in op.output)}]
    return sum(tensor.capacity() * tensor.meta().itemsize for tensor in tensors) / 1e6


def predictor_row():
    with tempfile.NamedTemporaryFile("w", suffix=".prototxt") as file:
        print(nets.resnet50(), file=file, flush=True)
        net = caffe.Net(file.name, caffe.TEST)
    for name, blobs in net.params.items():
        if name.startswith("batchnorm"):
            blobs[1].data[...], blobs[2].data[...] = 1.5, 1
    images = np.random.default_rng(0).random((32, 3, 224, 224), np.float32)
    predictor = net.predictor()
    predictor.run([images])
    ours = megabytes(predictor._lean, predictor._net.definition.op, ["data"])
    net.blobs["data"].reshape(*images.shape)
    net.forward(data=images)
    whole = megabytes(net.runner.store, net.runner.plan.forward_net().op, ["data"])
    return "ResNet-50's activations at batch 32, with the predictor", whole, ours, "MB", 0.2


def recomputation_rows():
    model, store, x = ModelHelper("deep"), Workspace(), "data"
    for n in range(DEPTH):
        x = brew.relu(model, brew.conv(model, x, f"h{n}", 32, 32, kernel=3, pad=1), f"h{n}")
    model.AveragedLoss(x, "loss")
    forward = list(model.Proto().op)
    gradients = model.AddGradientOperators(["loss"])
    outputs = ["loss", *(str(gradients[param]) for param in model.params)]
    lean = passes.share_memory(passes.recompute(model.net, outputs), outputs)
    stores, runs = [store, Workspace()], []
    for each, net in zip(stores, [model.net, lean]):
        each.FeedBlob("data", np.random.default_rng(0).random((8, 32, 32, 32), np.float32))
        minicaffe.seed(0)
        each.RunNetOnce(model.param_init_net)
        runs.append(each.CreateNet(net).Run)
    before, after = least_seconds(*runs)
    held = megabytes(stores[1], lean.op) - megabytes(stores[1], [], outputs)
    title = f"Activations of {DEPTH} convolutions in training, with recomputation"
    yield title, megabytes(store, forward), held, "MB", 0.33
    yield "The time of that training step", before * 1e3, after * 1e3, "ms", 1.4


def report():
    """Yield the lines of a table."""
    minicaffe.set_num_threads(1)
    yield "| Work | Before | After | Ratio | Target |\n|---|--:|--:|--:|--:|"
    for title, before, after, unit, target in [predictor_row(), *recomputation_rows()]:
        missed = ", missed" * (round(after / before, 2) > target)
        figures = f"{before:.0f} {unit} | {after:.0f} {unit} | {after / before:.2f}"
        yield f"| {title} | {figures} | {target}{missed} |"


if __name__ == "__main__":
    print("\n".join(report()))
