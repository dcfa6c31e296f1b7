"""Sliding windows, and im2col: the rearrangement that turns a convolution into one gemm.

A convolution takes a dot product of each filter with each patch of an image. Copy every patch
into a column of its own, and all those dot products are one matrix product, which BLAS does far
faster than any loop of ours could. `col2im` goes the other way, for the backward pass.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from minicaffe.context import CPUContext
from minicaffe.typemeta import Array

__all__ = ["Window", "Piece", "im2col", "col2im"]

Slices = tuple[slice, slice]


class Piece(NamedTuple):
    """A block of window positions: some images, and some rows and columns of their output."""

    images: range
    rows: range
    columns: range

    @property
    def shape(self) -> tuple[int, int, int]:
        """How many images, rows and columns."""
        return len(self.images), len(self.rows), len(self.columns)

    @property
    def size(self) -> int:
        """How many window positions, and so how many columns im2col makes."""
        return len(self.images) * len(self.rows) * len(self.columns)


@dataclass(frozen=True)
class Window:
    """How a kernel slides over an image. Pairs are (down, across)."""

    kernel: tuple[int, int] = (1, 1)
    stride: tuple[int, int] = (1, 1)
    dilation: tuple[int, int] = (1, 1)
    pads: tuple[int, int, int, int] = (0, 0, 0, 0)  # top, left, bottom, right

    def span(self, axis: int) -> int:
        """How many pixels the kernel reaches over, counting the gaps that dilation leaves."""
        return self.dilation[axis] * (self.kernel[axis] - 1) + 1

    def room(self, axis: int, size: int) -> int:
        """How far the kernel can move along an axis of `size` pixels, once that is padded."""
        return self.pads[axis] + size + self.pads[axis + 2] - self.span(axis)

    def taps(
        self, height: int, width: int, rows: range, columns: range, idle: bool = True
    ) -> Iterator[tuple[int, int, Slices, Slices]]:
        """Yield (i, j, outputs, pixels) for each cell (i, j) of the kernel, in row order.

        As the window slides, one cell of it visits a regular grid of pixels: `pixels` slices that
        grid from an image, and `outputs` slices the window positions that go with it, counted
        from the start of `rows` and `columns`. Visits to the padding are left out of both.
        Without `idle`, so is a cell that visits nothing else, as most cells of a huge kernel do.
        """

        def cells(axis: int, size: int, positions: range) -> list[tuple[int, Slices]]:
            visits = enumerate(
                self._visits(axis, n, size, positions) for n in range(self.kernel[axis])
            )
            return [(n, pair) for n, pair in visits if idle or pair[0].start < pair[0].stop]

        across = cells(1, width, columns)
        for i, (output_rows, pixel_rows) in cells(0, height, rows):
            for j, (output_columns, pixel_columns) in across:
                yield i, j, (output_rows, output_columns), (pixel_rows, pixel_columns)

    def _visits(self, axis: int, cell: int, size: int, positions: range) -> Slices:
        """Along one axis, the window positions at which a cell is on the image, and its pixels."""
        stride = self.stride[axis]
        # At the n-th of these positions the cell is on pixel `offset + n * stride`.
        offset = positions.start * stride + cell * self.dilation[axis] - self.pads[axis]
        first = max(0, ceil_divide(-offset, stride))
        stop = max(first, min(len(positions), ceil_divide(size - offset, stride)))
        return slice(first, stop), slice(offset + first * stride, offset + stop * stride, stride)


def ceil_divide(numerator: int, denominator: int) -> int:
    """Divide, and round up."""
    return -(-numerator // denominator)


def pieces(images: int, height: int, width: int, limit: int) -> list[Piece]:
    """Cut all window positions into pieces of at most `limit`, so that a buffer stays bounded."""
    limit = max(limit, 1)
    steps = (limit // (height * width), limit // width, limit)
    cuts = [_cut(total, step) for total, step in zip((images, height, width), steps, strict=True)]
    return [Piece(*ranges) for ranges in product(*cuts)]


def _cut(total: int, step: int) -> list[range]:
    step = max(step, 1)
    return [range(start, min(start + step, total)) for start in range(0, total, step)]


def im2col(X: Array, window: Window, piece: Piece, col: Array) -> None:
    """Copy the patch under each window position of a piece into a column of `col`.

    X is (N, C, H, W). `col` has C·kh·kw rows, in that order, and `piece.size` columns, ordered by
    image, row and column. Where the window is over the padding, it gets 0.
    """
    _, channels, height, width = X.shape
    patches = col.reshape(channels, *window.kernel, *piece.shape)  # (C, kh, kw, n, rows, columns)
    images = X[piece.images.start : piece.images.stop].swapaxes(0, 1)  # (C, n, H, W)
    for i, j, outputs, pixels in window.taps(height, width, piece.rows, piece.columns):
        cell, visited = patches[:, i, j], images[:, :, *pixels]
        if visited.shape != cell.shape:
            cell.fill(0)
        cell[:, :, *outputs] = visited


def col2im(col: Array, window: Window, piece: Piece, X: Array) -> None:
    """Add each value of `col` to the pixel of X that `im2col` would have copied it from.

    Patches overlap, so a pixel gets the sum over all the patches that it is in. That makes this
    the adjoint of `im2col`, and so its gradient.
    """
    _, channels, height, width = X.shape
    patches = col.reshape(channels, *window.kernel, *piece.shape)
    images = X[piece.images.start : piece.images.stop].swapaxes(0, 1)
    for i, j, outputs, pixels in window.taps(height, width, piece.rows, piece.columns):
        images[:, :, *pixels] += patches[:, i, j, :, *outputs]


# An operator reaches these through its context's `math`, so that a GPU can supply its own.
CPUContext.math.im2col, CPUContext.math.col2im = im2col, col2im
