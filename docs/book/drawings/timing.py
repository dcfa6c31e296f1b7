"""Pictures of where time goes. Times are the CPU's, on one thread of the machine that builds."""

import dataclasses
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from sitegen.palette import BLUE, GREEN, GREY, ORANGE
from threadpoolctl import threadpool_limits

import minicaffe
from minicaffe import core, workspace
from minicaffe import math_functions as cpu
from minicaffe.cli import demo
from minicaffe.data import fashion_mnist
from minicaffe.typemeta import Array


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


def lenet_step() -> Figure:
    """A training step of LeNet by type of operator, with the time inside gemm marked."""
    minicaffe.use_fast_paths(False)
    model, (images, labels) = demo.training_model(100), fashion_mnist("test")
    workspace.FeedBlob("data", images[: demo.BATCH])
    workspace.FeedBlob("label", labels[: demo.BATCH])
    workspace.RunNetOnce(model.param_init_net)
    net = workspace.current().CreateNet(model.net)
    spent: dict[tuple[str, str], float] = defaultdict(float)

    def timed(key: tuple[str, str], function: Callable[..., object]) -> Callable[..., None]:
        def call(*args: object) -> None:
            start = time.thread_time()
            function(*args)
            spent[key] += time.thread_time() - start

        return call

    kinds = {"Conv": "convolution", "FC": "fully connected", "MaxPool": "pooling"}
    runs = []
    for op in net.operators:
        kind = kinds.get(op.definition.type.removesuffix("Gradient"), "all the rest")
        op.math = dataclasses.replace(
            op.math,
            gemm=timed((kind, "gemm"), op.math.gemm),
            im2col=timed((kind, "copying patches"), op.math.im2col),
            col2im=timed((kind, "copying patches"), op.math.col2im),
        )
        runs.append(timed((kind, "all"), op.Run))
    with threadpool_limits(1):
        net.Run()
        spent.clear()
        for run in runs * 4:
            run()

    rows = [*kinds.values(), "all the rest"]
    total, gemm, copying = (
        np.array([spent[kind, part] for kind in rows])
        for part in ("all", "gemm", "copying patches")
    )
    figure, axes = plt.subplots(figsize=(5.6, 2.2))
    left = np.zeros(len(rows))
    for label, part, colour in [
        ("gemm", gemm, BLUE),
        ("arranging data for gemm", copying, GREEN),
        ("other work", total - gemm - copying, GREY),
    ]:
        share = 100 * part / total.sum()
        axes.barh(rows, share, left=left, color=colour, label=f"{label}: {share.sum():.0f}%")
        left += share
    axes.set_xlabel("percent of one step's time")
    axes.invert_yaxis()
    axes.legend(loc="lower right")
    return figure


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
