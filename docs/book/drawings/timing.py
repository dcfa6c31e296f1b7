"""Pictures of where time goes. Times are the CPU's, on one thread of the machine that builds."""

import dataclasses
import time
from collections.abc import Callable
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from sitegen.palette import BLUE, GREEN, GREY, ORANGE
from threadpoolctl import threadpool_limits

import minicaffe
from minicaffe import brew, core, optimizer, workspace
from minicaffe import math_functions as cpu
from minicaffe.data import fashion_mnist
from minicaffe.model_helper import ModelHelper
from minicaffe.typemeta import Array
from minicaffe.workspace import Workspace

KINDS = ["convolution", "fully connected", "pooling", "all the rest"]
PARTS = {"gemm": BLUE, "arranging data for gemm": GREEN, "other work": GREY}


def seconds(work: Callable[[], object], calls: int = 1) -> float:
    """Return the time of one call, from the fastest of five rounds."""
    rounds = []
    with threadpool_limits(1):
        for _ in range(5):
            start = time.thread_time()
            for _ in range(calls):
                work()
            rounds.append(time.thread_time() - start)
    return min(rounds) / calls


def three_levels(n: int = 768) -> Figure:
    """The speed of numpy's BLAS on the same two matrices, at each of its three levels."""
    a, b = np.random.default_rng(0).random((2, n, n), np.float32)
    c = np.empty_like(a)
    levels: dict[str, tuple[Callable[[], object], int, int]] = {
        "dot (level 1)": (partial(cpu.caffe_cpu_dot, n * n, a, b), n**2, 10),
        "gemv (level 2)": (partial(cpu.caffe_cpu_gemv, False, n, n, 1, a, b, 0, c), n**2, 10),
        "gemm (level 3)": (
            partial(cpu.caffe_cpu_gemm, False, False, n, n, n, 1, a, b, 0, c),
            n**3,
            1,
        ),
    }
    rates = [count / seconds(work, calls) / 1e9 for work, count, calls in levels.values()]
    figure, axes = plt.subplots(figsize=(5.6, 1.7))
    axes.bar_label(axes.barh(list(levels), rates), fmt="%.1f", padding=3)
    axes.set(xlabel="billions of multiply-adds a second", xlim=(0, 1.12 * max(rates)))
    axes.invert_yaxis()
    return figure


def _lenet(widening: int) -> ModelHelper:
    """Build a training step of LeNet, with some multiple of its 20 and 50 filters."""
    model, first, second = ModelHelper("lenet"), 20 * widening, 50 * widening
    x = brew.conv(model, "data", "conv1", 1, first, kernel=5, no_gradient_to_input=True)
    x = brew.max_pool(model, x, "pool1", kernel=2, stride=2)
    x = brew.conv(model, x, "conv2", first, second, kernel=5)
    x = brew.max_pool(model, x, "pool2", kernel=2, stride=2)
    x = brew.relu(model, brew.fc(model, x, "ip1", second * 4 * 4, 500), "ip1")
    model.SoftmaxWithLoss([brew.fc(model, x, "ip2", 500, 10), "label"], ["softmax", "loss"])
    model.AddGradientOperators(["loss"])
    optimizer.build_sgd(model, 0.01)
    return model


def _time_step(widening: int, steps: int) -> Array:
    """Return the share of a step's time that each of KINDS spends on each of PARTS."""
    minicaffe.use_fast_paths(False)
    model, store, (images, labels) = _lenet(widening), Workspace(), fashion_mnist("test")
    store.FeedBlob("data", images[:64])
    store.FeedBlob("label", labels[:64])
    store.RunNetOnce(model.param_init_net)
    net, spent = store.CreateNet(model.net), np.zeros((len(KINDS), len(PARTS)))

    def timed(row: int, part: int, function: Callable[..., object]) -> Callable[..., None]:
        def call(*args: object) -> None:
            start = time.thread_time()
            function(*args)
            spent[row, part] += time.thread_time() - start

        return call

    runs = []
    for op in net.operators:
        row = {"Conv": 0, "FC": 1, "MaxPool": 2}.get(op.definition.type.removesuffix("Gradient"), 3)
        op.math = dataclasses.replace(
            op.math,
            gemm=timed(row, 0, op.math.gemm),
            im2col=timed(row, 1, op.math.im2col),
            col2im=timed(row, 1, op.math.col2im),
        )
        runs.append(timed(row, 2, op.Run))
    with threadpool_limits(1):
        net.Run()
        spent[...] = 0
        for run in runs * steps:
            run()
    spent[:, 2] -= spent[:, 0] + spent[:, 1]  # the time of a run included those two
    shares: Array = 100 * spent / spent.sum()
    return shares


def _stacked(rows: list[str], shares: Array) -> Figure:
    figure, axes = plt.subplots(figsize=(5.6, 1 + 0.33 * len(rows)))
    lefts = shares.cumsum(axis=1) - shares
    for index, (label, colour) in enumerate(PARTS.items()):
        axes.barh(rows, shares[:, index], left=lefts[:, index], color=colour, label=label)
    axes.set_xlabel("percent of one step's time")
    axes.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=len(PARTS))
    return figure


def lenet_step() -> Figure:
    """A training step of LeNet by type of layer, with the time inside gemm marked."""
    return _stacked(KINDS, _time_step(1, steps=4))


def wider_nets() -> Figure:
    """The share of gemm in a step, as LeNet gets more filters."""
    shares = [
        _time_step(widening, steps).sum(axis=0) for widening, steps in [(1, 3), (3, 1), (8, 1)]
    ]
    return _stacked(["LeNet", "3 × as wide", "8 × as wide"], np.array(shares))


def _bare_fc(x: Array, w: Array, b: Array, y: Array) -> None:
    np.matmul(x, w.T, out=y)
    y += b


def overhead() -> Figure:
    """The time of a net with one FC, beside that of the same arithmetic in bare numpy."""
    minicaffe.use_fast_paths(False)
    net = core.Net("timed")
    net.FC(["x", "w", "b"], "y")
    workspace.CreateNet(net, input_blobs=["x", "w", "b"])
    sizes, whole, bare = [2**power for power in range(1, 10)], [], []
    for n in sizes:
        x, w, y = np.ones((3, n, n), np.float32)
        for name, value in [("x", x), ("w", w), ("b", w[0])]:
            workspace.FeedBlob(name, value)
        calls = max(1, 200 // n)
        whole.append(1e6 * seconds(partial(workspace.RunNet, net), calls))
        bare.append(1e6 * seconds(partial(_bare_fc, x, w, w[0], y), calls))
    figure, axes = plt.subplots()
    axes.loglog(sizes, whole, "o-", color=BLUE, label="RunNet")
    axes.loglog(sizes, bare, "s--", color=ORANGE, label="the arithmetic alone")
    axes.set_xticks(sizes, map(str, sizes))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.minorticks_off()
    axes.set(xlabel="n, where x and w are n × n", ylabel="microseconds")
    axes.legend()
    return figure
