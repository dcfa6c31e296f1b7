"""Pictures of gradients and of training."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from sitegen.palette import BLUE, GREY, LINE, ORANGE

from minicaffe import core, model_helper, optimizer, workspace
from minicaffe.data import fashion_mnist
from minicaffe.gradient_checker import GradientChecker
from minicaffe.typemeta import Array


def step_sizes() -> Figure:
    """How far finite differences are from Tanh's gradient, for each size of nudge."""
    op, steps = core.CreateOperator("Tanh", "x", "y"), range(-11, 0)
    figure, axes = plt.subplots()
    for kind, style in [(np.float32, "s--"), (np.float64, "o-")]:
        x, errors = np.array([0.3, -0.8, 1.1], kind), []
        for power in steps:
            _, gradient, estimate = GradientChecker(10.0**power, 0).CheckSimple(op, [x], 0, [0])
            errors.append(np.abs(gradient - estimate).max())
        axes.loglog([10.0**power for power in steps], errors, style, label=kind.__name__)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:.0e}")
    axes.set(xlabel="size of the nudge", ylabel="error of the estimate")
    axes.minorticks_off()
    axes.legend()
    return figure


def edges() -> Figure:
    """A picture of clothing under two filters that were chosen by hand."""
    across = np.array([[-1, 0, 1]] * 3, np.float32) / 3
    workspace.FeedBlob("image", fashion_mnist("test")[0][:1])
    workspace.FeedBlob("filters", np.stack([across, across.T])[:, None])
    workspace.RunOperatorOnce(core.CreateOperator("Conv", ["image", "filters"], "out", kernel=3))
    images = [workspace.FetchBlob("image")[0, 0], *workspace.FetchBlob("out")[0]]
    figure, row = plt.subplots(1, 3, figsize=(5.4, 2))
    titles = ["the image", "right minus left", "below minus above"]
    for axes, image, title, least in zip(row, images, titles, [0, -1, -1], strict=True):
        axes.imshow(image, cmap="gray", vmin=least, vmax=1)
        axes.set_title(title)
        axes.set_axis_off()
    return figure


def valley() -> Figure:
    """Two optimizers on a loss that is 36 times as curved across as along."""
    figure, axes = plt.subplots(figsize=(5.6, 2.6))
    along, across = np.meshgrid(np.linspace(-10.5, 2.5, 60), np.linspace(-1.6, 1.6, 40))
    axes.contour(along, across, np.hypot(along, 6 * across), 10, colors=LINE, linewidths=1)
    for momentum, colour, style in [(0.0, ORANGE, "s--"), (0.6, BLUE, "o-")]:
        model = model_helper.ModelHelper("valley")
        p = model.create_param("p", [1, 2], ("GivenTensorFill", {"values": [-10.0, 1.0]}))
        model.param_init_net.GivenTensorFill([], "slopes", shape=[1, 2], values=[1.0, 6.0])
        model.param_init_net.ConstantFill([], "zero", shape=[1, 2])
        loss = model.SquaredL2Distance([model.Mul([p, "slopes"], "q"), "zero"], "loss")
        model.AddGradientOperators([loss])
        optimizer.build_sgd(model, 0.053, momentum=momentum, nesterov=False)
        workspace.RunNetOnce(model.param_init_net)
        path = [workspace.FetchBlob(p)[0]]
        for _ in range(20):
            workspace.RunNetOnce(model.net)
            path.append(workspace.FetchBlob(p)[0])
        axes.plot(*np.transpose(path), style, color=colour, ms=3, label=f"momentum {momentum:g}")
    axes.plot(0, 0, "+", color=GREY, ms=14)
    axes.set(xlabel="one parameter", ylabel="the other", xticks=[], yticks=[])
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def loss_curve(losses: Sequence[float]) -> Figure:
    """The loss of each batch, and its mean over twenty steps."""
    figure, axes = plt.subplots()
    axes.plot(losses, color=ORANGE, linewidth=0.8, label="each batch")
    mean = np.convolve(losses, np.ones(20) / 20, "valid")
    axes.plot(
        np.arange(len(mean)) + 10, mean, color=BLUE, linewidth=2.2, label="mean of 20 batches"
    )
    axes.set(xlabel="step", ylabel="loss", ylim=(0, None))
    axes.legend()
    return figure


def filters(before: Array, after: Array) -> Figure:
    """A convolution's filters before and after training, each scaled to its largest weight."""
    figure, rows = plt.subplots(2, 1, figsize=(5.6, 1.8))
    for axes, weights, title in zip(rows, (before, after), ("before", "after"), strict=True):
        scaled = weights[:, 0] / np.abs(weights).max(axis=(2, 3), keepdims=True)[:, 0]
        spaced = np.pad(scaled, [(0, 0), (0, 0), (0, 1)], constant_values=np.nan)
        axes.imshow(np.hstack(list(spaced)), cmap="gray", vmin=-1, vmax=1, interpolation="nearest")
        axes.set_title(f"{title} training", loc="left")
        axes.set_axis_off()
    return figure
