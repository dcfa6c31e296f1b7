"""Pictures of a transformer."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from sitegen.palette import BLUE, GREY, ORANGE, PALE_BLUE, PALE_GREEN, PALE_GREY, PALE_ORANGE

from drawings.canvas import Canvas
from minicaffe.typemeta import Array


def attention() -> str:
    """One token's query against every key, with small numbers that can be checked by hand."""
    tokens, query = ["the", "red", "rays", "bend"], np.array([2, 0])
    keys = np.array([[0, 1], [2, 0], [1, 1], [1, 0]])
    values = np.array([[0, 0], [10, 0], [0, 10], [5, 5]])
    match = keys[:3] @ query / np.sqrt(2)
    weights = np.exp(match) / np.exp(match).sum()

    def pair(vector: Array) -> str:
        return "({:.2g}, {:.2g})".format(*vector)

    canvas, left, width = Canvas(450, 312), 150, 74
    rows = [
        ("keys", [pair(key) for key in keys], PALE_GREEN),
        ("query · key / √2", [*(f"{m:.2f}" for m in match), "masked"], "none"),
        ("after softmax", [*(f"{w:.2f}" for w in weights), "0"], PALE_ORANGE),
        ("values", [pair(value) for value in values], PALE_GREEN),
    ]
    for column, token in enumerate(tokens):
        canvas.text(left + (column + 0.5) * width, 10, f"`{token}`")
    canvas.note(left - 10, 38, "the query of “rays”", "end")
    canvas.box(left + 2 * width, 24, width, 28, pair(query), PALE_BLUE)
    for number, (name, cells, fill) in enumerate(rows):
        y = 76 + 42 * number
        canvas.note(left - 10, y + 14, name, "end")
        canvas.row(left, y, cells, [fill, fill, fill, PALE_GREY], width)
    for column in range(3):
        x, middle = left + (column + 0.5) * width, left + 2.5 * width
        canvas.arrow((middle - 16 * (2 - column), 52), (x, 74))
        canvas.arrow((x, 230), (middle - 22 * (2 - column), 274))
    canvas.note(left - 10, 290, "the weighted mean", "end")
    canvas.box(left + 2 * width, 276, width, 28, pair(weights @ values[:3]), PALE_BLUE)
    return canvas.svg()


def losses(each: list[float], held_out: float, trigram: float) -> Figure:
    """The loss while training, and the two models' losses on the held-out text."""
    figure, axes = plt.subplots(figsize=(4.9, 2.6))
    mean = np.convolve(each, np.ones(20) / 20, "valid")
    axes.plot(np.arange(len(mean)) + 10, mean, color=BLUE, label="transformer, while training")
    axes.plot(len(each), held_out, "o", color=ORANGE, label="transformer, held out")
    axes.axhline(trigram, color=GREY, linestyle="--", label="trigram model, held out")
    axes.set(xlabel="step", ylabel="loss", ylim=(1, 3.5))
    axes.legend()
    return figure


def heads(text: str, weights: Array) -> Figure:
    """The attention weights of each of four heads, for one text."""
    figure, grid = plt.subplots(2, 2, figsize=(4.8, 4.9))
    for number, (axes, matrix) in enumerate(zip(grid.flat, weights, strict=True)):
        axes.imshow(matrix, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
        axes.set_xticks(range(len(text)), list(text), fontsize=9)
        axes.set_yticks(range(len(text)), list(text), fontsize=9)
        axes.tick_params(length=0)
        axes.grid(False)
        axes.set_title(f"head {number}", fontsize=10)
    return figure
