"""Working space, and ways to have numpy do in one quick call what would take many slow ones."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from minicaffe.im2col import Piece, Window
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
    top, left = max(corner[0], 0), max(corner[1], 0)
    rows, columns = max(frame.shape[-2] - top, 0), max(frame.shape[-1] - left, 0)
    source = images[..., top - corner[0] :, left - corner[1] :][..., :rows, :columns]
    bottom, right = top + source.shape[-2], left + source.shape[-1]
    if columns < 8 * LONG_ROW:
        frame.fill(fill)
    else:  # With rows as long as these, it is quicker to fill only the margins.
        frame[..., :top, :] = frame[..., bottom:, :] = frame[..., :left] = frame[..., right:] = fill
    copy_rows(source, frame[..., top:bottom, left:right])
    return frame


def windows(x: Array, planes: slice, window: Window, piece: Piece, scratch: Scratch) -> Array:
    """View what a piece's windows see, as (images, planes, rows, columns, kh, kw, C).

    X is (N, planes, H, W, C), so an image's channels may be planes, or lie side by side as C.
    """
    (images, rows, columns), (_, P, H, W, C) = piece.shape, x.shape
    (down, across), (gap_down, gap_across) = window.stride, window.dilation
    shape = (images, planes.stop - planes.start, rows, columns, *window.kernel, C)
    # The region that the windows cover. If it reaches off the images, it is copied and padded.
    top = piece.rows.start * down - window.pads[0]
    left = piece.columns.start * across - window.pads[1]
    height, width = (rows - 1) * down + window.span(0), (columns - 1) * across + window.span(1)
    start = ((piece.images.start * P + planes.start) * H + top) * W + left
    if not (0 <= top <= H - height and 0 <= left <= W - width):
        some = x[piece.images.start : piece.images.stop, planes].reshape(*shape[:2], H, W * C)
        frame = scratch("padded", (*shape[:2], height, width * C), x.dtype)
        x, start, P, H, W = framed(some, (-top, -left * C), 0, frame), 0, shape[1], height, width
    steps = (P * H * W, H * W, down * W, across, gap_down * W, gap_across)
    return strided(x, shape, [*(step * C for step in steps), 1], start * C)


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
