"""Working space, and ways to have numpy do in one quick call what would take many slow ones."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from minicaffe.typemeta import Array

# Vector instructions are quickest on memory that starts at a multiple of this many bytes.
ALIGNMENT = 64
# From this length on, a loop for each row costs numpy less than copying rows end to end.
LONG_ROW = 192


class Scratch:
    """Like an operator's `scratch` method, but quicker, since it makes no tensor."""

    def __init__(self, space: threading.local) -> None:
        self.space = space

    def __call__(self, name: str, shape: Sequence[int], dtype: np.dtype) -> Array:
        """Return an array of this thread's, whose memory the next call with that name reuses."""
        size, kept = math.prod(shape) * dtype.itemsize, vars(self.space)
        if name not in kept or len(kept[name]) < size:
            memory = np.empty(size + ALIGNMENT, np.uint8)
            kept[name] = memory[-memory.ctypes.data % ALIGNMENT :]
        return np.ndarray(shape, dtype, kept[name])


def strided(base: Array, shape: Sequence[int], steps: Sequence[int], start: int = 0) -> Array:
    """View a contiguous array's memory with any steps, so that windows on it may overlap.

    `steps` and `start` count elements. numpy checks that the view stays inside the memory.
    """
    size = base.itemsize
    return np.ndarray(shape, base.dtype, base, start * size, [step * size for step in steps])


def copy_rows(source: Array, target: Array) -> None:
    """Copy between views of one shape, faster than `target[...] = source` if the rows are short.

    numpy sets up a loop for each row, which costs more than moving a dozen numbers. Viewed as one
    opaque element, a row needs no loop.
    """
    if source.size and source.strides[-1] == target.strides[-1] == source.itemsize:
        row = np.dtype((np.void, source.shape[-1] * source.itemsize))
        source, target = source.view(row), target.view(row)
    target[...] = source


def framed(images: Array, corner: Sequence[int], fill: float, frame: Array) -> Array:
    """Fill a frame, copy images into it from (top, left) on, and return it.

    The corner may lie outside the frame. Whatever does not fit is left out.
    """
    top, left = corner
    target = frame[..., max(top, 0) :, max(left, 0) :]
    source = images[..., max(-top, 0) :, max(-left, 0) :][
        ..., : target.shape[-2], : target.shape[-1]
    ]
    frame.fill(fill)
    copy_rows(source, target[..., : source.shape[-2], : source.shape[-1]])
    return frame


@contextmanager
def unbuffered(row_length: int) -> Iterator[None]:
    """Speed up arithmetic that broadcasts over rows of that length.

    numpy copies such rows end to end into a buffer, if several fit. For long rows that takes more
    time than the arithmetic, so the buffer is made too small.
    """
    before = np.setbufsize(LONG_ROW if row_length >= LONG_ROW else np.getbufsize())
    try:
        yield
    finally:
        np.setbufsize(before)
