"""Pictures of the GPU. The first is drawn from a kernel's run on the emulator."""

from pathlib import Path

import numpy as np
from sitegen.palette import PALE_BLUE, PALE_GREEN, PALE_GREY, PALE_ORANGE, PALE_PURPLE

from drawings.canvas import Canvas
from minicaffe.cuda import Kernel, to_device


def grid_stride(count: int = 16) -> str:
    """Which thread of which block takes each element, on a grid of 3 blocks of 4 threads."""
    blocks, threads = to_device(np.zeros(count, np.int32)), to_device(np.zeros(count, np.int32))
    owners = Kernel(Path("lesson.cu").resolve(), "owners")
    owners.launch((3, 1), (4, 1, 1), count, blocks, threads)
    fills = [[PALE_BLUE, PALE_GREEN, PALE_ORANGE][block] for block in blocks.get()]
    canvas = Canvas(30 * count + 105, 135)
    for y, title, values, fill in [
        (30, "element i", list(range(count)), PALE_GREY),
        (68, "blockIdx.x", blocks.get().tolist(), fills),
        (96, "threadIdx.x", threads.get().tolist(), fills),
    ]:
        canvas.note(92, y + 14, f"`{title}`", "end")
        canvas.row(100, y, values, fill)
    for first, last, title in [(0, 12, "first time round the loop"), (12, count, "second time")]:
        canvas.line((104 + 30 * first, 24), (96 + 30 * last, 24))
        canvas.note(100 + 15 * (first + last), 10, title)
    return canvas.svg()


def address_spaces() -> str:
    """Three memories, with addresses of their own and with unified ones."""
    canvas = Canvas(580, 132)
    canvas.note(88, 30, "separate", "end")
    canvas.note(88, 105, "unified", "end")
    for index, (name, fill) in enumerate(
        [("host", PALE_GREEN), ("GPU 0", PALE_BLUE), ("GPU 1", PALE_PURPLE)]
    ):
        canvas.box(100 + 165 * index, 8, 145, 44, f"{name}\n`0 to 999`", fill)
        span = f"`{1000 * index} to {1000 * index + 999}`"
        canvas.box(100 + 158.3 * index, 83, 158.3, 44, f"{name}\n{span}", fill)
    return canvas.svg()
