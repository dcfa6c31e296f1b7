"""Convolution that unrolls each image sideways only, for batches and a stride of 1.

im2col copies a pixel kh·kw times. But one row of the image, copied kw times, serves all kh rows of
the kernel. Stack the kernel's rows into S, of shape (kh·M, C·kw), and let L be the unrolled row, of
shape (C·kw, images·OW). Then S·L is what that row adds to each of the kh output rows that see it.

The multiply-adds are the same, less those on the padding above and below. There is kh times less
to copy, and gemm gets squarer matrices, on which it runs faster.
"""

from collections.abc import Iterator

import numpy as np

from minicaffe.fast.views import Scratch, copy_rows, framed, strided
from minicaffe.im2col import Window
from minicaffe.threads import blocks, for_each, split
from minicaffe.typemeta import Array

# The most columns that each gemm should have. Batches that give under half of it gain nothing.
COLUMNS = 512
# With fewer rows in L than this, im2col has little to copy and is the faster.
LEAST_DEPTH = 48
# The most elements that one thread may unroll at a time.
LIMIT = 1 << 21


def suits(window: Window, w: tuple[int, ...], y: tuple[int, ...], group: int) -> bool:
    """Say whether a convolution can be done this way, and has the channels and batch to gain."""
    (filters, channels, kh, kw), (images, _, height, width) = w, y
    fits = group == 1 and window.stride == window.dilation == (1, 1) and min(window.pads) >= 0
    one_image = max(channels * kw, filters) * (height + kh) * (width + kw)
    gains = kh > 1 and channels * kw >= LEAST_DEPTH and 2 * images * width >= COLUMNS and images > 1
    return fits and gains and one_image * max(COLUMNS // (8 * width), 1) <= LIMIT


class Rows:
    """The three products of a convolution, planned for one set of shapes."""

    def __init__(
        self, window: Window, w: tuple[int, ...], y: tuple[int, ...], threads: int, scratch: Scratch
    ) -> None:
        self.window, self.scratch = window, scratch
        self.M, self.C, self.kh, self.kw = w
        images, _, self.height, self.width = y
        one_image = max(self.C * self.kw, self.M) * (self.height + self.kh) * self.width
        self.threads = threads
        self.runs = blocks(images, min(COLUMNS // self.width, LIMIT // one_image), self.threads)

    def convolve(self, x: Array, w: Array, bias: Array | None, y: Array) -> None:
        """Add S·L to the output rows, for each row of the images."""
        stacked = self.stacked(w)

        def compute(images: slice) -> None:
            unrolled = self.unrolled(x[images])
            out = self.scratch("out", (self.height * self.M, unrolled.shape[2]), y.dtype)
            out.reshape(self.height, self.M, -1)[...] = 0 if bias is None else bias.reshape(-1, 1)
            product = self.scratch("product", (len(stacked), out.shape[1]), y.dtype)
            for row, kernel_rows, output_rows in self.overlaps(len(unrolled)):
                out[output_rows] += np.matmul(
                    stacked[kernel_rows], unrolled[row], out=product[kernel_rows]
                )
            copy_rows(self.as_images(out), y[images])

        for_each(compute, self.runs, self.threads)

    def weight_gradient(self, x: Array, dy: Array, dw: Array) -> None:
        """dS is the sum of dY·Lᵀ."""

        def total(some: slice) -> Array:
            result = np.zeros((self.kh * self.M, self.C * self.kw), dw.dtype)
            for images in self.runs[some]:
                unrolled, out = self.unrolled(x[images]), self.by_rows(dy[images])
                for row, kernel_rows, output_rows in self.overlaps(len(unrolled)):
                    result[kernel_rows] += out[output_rows] @ unrolled[row].T
            return result

        stacked = np.sum(for_each(total, split(len(self.runs), self.threads), self.threads), axis=0)
        dw[...] = stacked.reshape(self.kh, self.M, self.C, self.kw)[::-1].transpose(1, 2, 0, 3)

    def input_gradient(self, w: Array, dy: Array, dx: Array) -> None:
        """dL = Sᵀ·dY, and each pixel gets the sum over its kw copies in L."""
        stacked, (height, width), left = self.stacked(w), dx.shape[2:], self.window.pads[1]

        def compute(images: slice) -> None:
            out = self.by_rows(dy[images])
            count, padded_width = images.stop - images.start, self.width + self.kw - 1
            unrolled = self.scratch("col", (self.C * self.kw, out.shape[1]), dx.dtype)
            # Copy j of a row goes back j pixels to the right. The margins stay 0 throughout.
            shifted = self.scratch("padded", (self.kw, self.C, count, padded_width), dx.dtype)
            shifted.fill(0)
            shape, channel = (self.C, self.kw, count, self.width), count * padded_width
            places = strided(shifted, shape, (channel, self.C * channel + 1, padded_width, 1))
            summed = self.scratch("product", (height, *shifted.shape[1:]), dx.dtype)
            for row, kernel_rows, output_rows in self.overlaps(height):
                np.matmul(stacked[kernel_rows].T, out[output_rows], out=unrolled)
                copy_rows(unrolled.reshape(shape), places)
                np.add.reduce(shifted, axis=0, out=summed[row])
            copy_rows(summed[..., left : left + width].transpose(2, 1, 0, 3), dx[images])

        for_each(compute, self.runs, self.threads)

    def stacked(self, w: Array) -> Array:
        """Return S. The kernel's last row comes first, since it feeds the highest output row."""
        return np.ascontiguousarray(w.transpose(2, 0, 1, 3)[::-1]).reshape(self.kh * self.M, -1)

    def overlaps(self, height: int) -> Iterator[tuple[int, slice, slice]]:
        """For each row of an image, yield the rows of S that see it and the outputs they feed."""
        for row in range(height):
            highest = row + self.window.pads[0] - (self.kh - 1)
            start, stop = max(highest, 0), min(highest + self.kh, self.height)
            kernel_rows = slice((start - highest) * self.M, (stop - highest) * self.M)
            yield row, kernel_rows, slice(start * self.M, stop * self.M)

    def unrolled(self, images: Array) -> Array:
        """Return L for every row of some images: (H, C·kw, images·OW)."""
        (count, _, height, _), width = images.shape, self.width + self.kw - 1
        if width > images.shape[3]:
            frame = self.scratch("padded", (count, self.C, height, width), images.dtype)
            images = framed(images, (0, self.window.pads[1]), 0, frame)
        unrolled = self.scratch("col", (height, self.C, self.kw, count, self.width), images.dtype)
        steps = (width, height * width, 1, self.C * height * width, 1)
        copy_rows(strided(images, unrolled.shape, steps), unrolled)
        return unrolled.reshape(height, self.C * self.kw, count * self.width)

    def by_rows(self, dy: Array) -> Array:
        """Copy some images of dY into the order that S·L has: (OH·M, images·OW)."""
        out = self.scratch("out", (self.height * self.M, len(dy) * self.width), dy.dtype)
        copy_rows(dy, self.as_images(out))
        return out

    def as_images(self, out: Array) -> Array:
        """View a matrix in that order as (images, M, OH, OW)."""
        return out.reshape(self.height, self.M, -1, self.width).transpose(2, 1, 0, 3)
