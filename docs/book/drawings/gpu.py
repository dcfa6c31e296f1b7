"""Pictures of the GPU. The first is drawn from a kernel's run on the emulator."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from sitegen.palette import BLUE, GREY, PALE_BLUE, PALE_GREEN, PALE_GREY, PALE_ORANGE, PALE_PURPLE

from drawings.canvas import Canvas
from minicaffe.cuda import Kernel, to_device


def grid_stride(count: int = 16) -> str:
    """Which thread of which block takes each element, on a grid of 3 blocks of 4 threads."""
    blocks, threads = to_device(np.zeros(count, np.int32)), to_device(np.zeros(count, np.int32))
    owners = Kernel(Path("lesson.cu").resolve(), "owners")
    owners.launch((3, 1), (4, 1, 1), count, blocks, threads)
    fills = [[PALE_BLUE, PALE_GREEN, PALE_ORANGE][block] for block in blocks.get()]
    canvas = Canvas(24 * count + 96, 135)
    for y, title, values, fill in [
        (30, "element i", list(range(count)), PALE_GREY),
        (68, "blockIdx.x", blocks.get().tolist(), fills),
        (96, "threadIdx.x", threads.get().tolist(), fills),
    ]:
        canvas.note(86, y + 14, f"`{title}`", "end")
        canvas.row(92, y, values, fill, 24)
    for first, last, title in [(0, 12, "first time round the loop"), (12, count, "second time")]:
        canvas.line((96 + 24 * first, 24), (88 + 24 * last, 24))
        canvas.note(92 + 12 * (first + last), 10, title)
    return canvas.svg()


def address_spaces() -> str:
    """Three memories, with addresses of their own and with unified ones."""
    canvas = Canvas(480, 132)
    canvas.note(62, 30, "separate", "end")
    canvas.note(62, 105, "unified", "end")
    for index, (name, fill) in enumerate(
        [("host", PALE_GREEN), ("GPU 0", PALE_BLUE), ("GPU 1", PALE_PURPLE)]
    ):
        canvas.box(72 + 142 * index, 8, 120, 44, f"{name}\n`0 to 999`", fill)
        span = f"`{1000 * index} to {1000 * index + 999}`"
        canvas.box(72 + 135 * index, 83, 135, 44, f"{name}\n{span}", fill)
    return canvas.svg()


def roofline(intensities: dict[str, float]) -> Figure:
    """The most that each kernel could do, on a card of 20,000 GFLOP/s and 1,000 GB/s."""
    peak, bandwidth = 20_000, 1_000
    figure, axes = plt.subplots(figsize=(5.6, 3))
    corners = np.array([0.1, peak / bandwidth, 200])
    axes.loglog(corners, np.minimum(peak, bandwidth * corners), color=GREY)
    for name, intensity in intensities.items():
        place = (intensity, min(peak, bandwidth * intensity))
        axes.plot(*place, "o", color=BLUE)
        axes.annotate(name, place, xytext=(8, -9), textcoords="offset points")
    axes.text(0.12, 3_000, "limited by\nmemory", color=GREY)
    axes.text(25, 5_000, "limited by\narithmetic", color=GREY)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:,g}")
    axes.set(xlabel="operations for each byte moved", ylabel="billions of operations a second")
    return figure
