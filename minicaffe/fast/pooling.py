"""Pooling in a few long numpy calls, where the plain code makes one for each cell of the kernel.

A window's maximum or sum can be taken down the columns first, and then along the rows.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from minicaffe.fast.phases import Phases
from minicaffe.fast.views import Scratch, framed, strided, unbuffered
from minicaffe.op import FAST_OPERATORS
from minicaffe.operators.pooling import (
    AveragePool,
    AveragePoolGradient,
    Averaging,
    MaxPool,
    MaxPoolGradient,
    Pooling,
)
from minicaffe.operators.shapes import follows_caffe
from minicaffe.threads import PASS, blocks, for_each, thread_count
from minicaffe.typemeta import Array

# How many elements a thread takes at a time. Fewer would fit the cache better, but the calls would
# be so short that the threads spent their time handing each other Python's lock.
BLOCK = 800_000
# Averaging by matrix products takes more work for each pixel as the image grows. This is its limit.
LARGEST_SIDE = 128


def runs(function: np.ufunc, flat: Array, length: int, step: int) -> Array:
    """Fold each run of `length` elements that are `step` apart, in about log(length) passes."""
    if length == 1:
        return flat
    first = length - 1 if length % 2 else length // 2
    head = runs(function, flat, first, step)
    tail = (flat if length % 2 else head)[first * step :]
    folded: Array = function(head[: len(tail)], tail)
    return folded


class FastPooling(Pooling):
    """Shares blocks of planes among the threads."""

    def reshape(self) -> None:
        super().reshape()
        self.space = Scratch(self.store.scratch)
        self.phases = Phases(self.window, self.size, self.output_size, self.space)
        # Left to the plain code: one window, pads that crop, and far more padding than pixels.
        self.area = math.prod(self.phases.padded_size)
        wasteful = self.area > 4 * (math.prod(self.size) + math.prod(self.output_size))
        self.plain = self.is_global or min(self.window.pads) < 0 or wasteful or 0 in self.size

    def as_planes(self, images: Array) -> Array:
        return images.reshape(images.shape[0] * images.shape[1], *images.shape[2:])

    def in_blocks(self, job: Callable[..., None], room: int, *arrays: Array) -> None:
        """Call `job` on blocks of planes of some arrays. One plane needs `room` elements."""
        planes = [self.as_planes(array) for array in arrays]
        count, room = len(planes[0]), room * max(math.prod(planes[0].shape[3:]), 1)
        threads = thread_count(2 * len(arrays) * PASS * count * room)
        parts = blocks(count, BLOCK // room, threads)
        for_each(lambda part: job(*(each[part] for each in planes)), parts, threads)

    def fold(self, function: np.ufunc, padding: float, x: Array, y: Array) -> None:
        """Fold each window of some planes into one number. A fourth axis is of channels."""
        window, (planes, height, width), depth = self.window, x.shape[:3], math.prod(x.shape[3:])
        size = [(y.shape[1 + a] - 1) * window.stride[a] + window.kernel[a] for a in (0, 1)]
        if any(window.pads[:2]) or size[0] > height or size[1] > width:
            frame = self.space("padded", (planes, size[0], size[1] * depth), x.dtype)
            corner = (window.pads[0], window.pads[1] * depth)
            x = framed(x.reshape(planes, height, -1), corner, padding, frame)
            x = x.reshape(planes, *size, *y.shape[3:])
        columns = self.space("col", (*y.shape[:2], *x.shape[2:]), x.dtype)
        for axis, (source, target) in enumerate([(x, columns), (columns, y)]):
            _, height, width = source.shape[:3]
            steps = [height * width * depth, width * depth, depth, 1][: source.ndim]
            step, last = steps[1 + axis], window.kernel[axis] - 1
            steps[1 + axis] *= window.stride[axis]
            cell = partial(strided, source, target.shape, steps)
            if last == 2 and depth > 1:  # channels make each run long enough as it is
                others = function(cell(0), cell(step), out=target)
            elif last:  # All but the last cell are folded at every pixel, in contiguous passes.
                others = strided(runs(function, source.ravel(), last, step), target.shape, steps)
            function(others if last else padding, cell(last * step), out=target)


class FastAveraging(FastPooling, Averaging):
    """Sums the windows of small images as down·X·acrossᵀ, with two matrices of ones and zeros."""

    def reshape(self) -> None:
        super().reshape()
        self.small = not self.plain and max(*self.size, *self.output_size) <= LARGEST_SIDE
        if self.small:
            self.down, self.across = map(self.covered, (0, 1))

    def covered(self, axis: int) -> Array:
        """Return a matrix with a row for each window along an axis, and 1 where it has pixels."""
        starts = np.arange(self.output_size[axis]) * self.window.stride[axis]
        cells = np.arange(self.size[axis]) + self.window.pads[axis] - starts[:, None]
        ones: Array = (cells >= 0) & (cells < self.window.kernel[axis])
        return ones.astype(self.areas.dtype)

    def multiplied(self, left: Array, planes: Array, right: Array, out: Array) -> bool:
        """Write left·plane·right. Return False if a NaN or an infinity has spread, as 0·∞ does."""

        def job(some: Array, target: Array) -> None:
            rows = some.reshape(len(some) * some.shape[1], len(right)) @ right
            np.matmul(left, rows.reshape(*some.shape[:2], right.shape[1]), out=target)

        self.in_blocks(job, math.prod(self.size), planes, out)
        return bool(np.isfinite(min(out, planes, key=np.size)).all())


@FAST_OPERATORS["CPU"].entry("MaxPool")
class FastMaxPool(FastPooling, MaxPool):
    """MaxPool, by folding."""

    def run(self) -> None:
        if self.plain:
            return super().run()
        return self.in_blocks(self.block, self.area, self.input(0), self.output(0))

    def block(self, x: Array, y: Array) -> None:
        lowest = float(np.finfo(x.dtype).min)
        self.fold(np.maximum, lowest, x, y)
        y.clip(lowest, np.inf, out=y)  # as in the originals, even where all pixels are -inf


@FAST_OPERATORS["CPU"].entry("MaxPoolGradient")
class FastMaxPoolGradient(FastPooling, MaxPoolGradient):
    """MaxPoolGradient, over phases."""

    def run(self) -> None:
        if self.is_global:
            (x, y, dy), dx = self.inputs(), self.output(0)
            with unbuffered(pixels := math.prod(self.size)):
                wins = (x == y).reshape(y.size, pixels)
                if follows_caffe(self.args):
                    wins &= np.arange(pixels) == wins.argmax(axis=1, keepdims=True)
                dx[...] = wins.view(np.uint8).reshape(x.shape)
                dx *= dy
            return None
        # Comparing takes a byte for each cell of each window, where a pixel takes four.
        cells = self.phases.rows * self.phases.columns * math.prod(self.window.kernel)
        room = max(self.area, cells // 4)
        if self.plain or room > max(BLOCK, 4 * self.area):
            return super().run()
        job = partial(self.phases.max_gradient, follows_caffe(self.args))
        return self.in_blocks(job, room, *self.inputs(), self.output(0))


@FAST_OPERATORS["CPU"].entry("AveragePool")
class FastAveragePool(FastAveraging, AveragePool):
    """AveragePool, by matrix products or else by folding."""

    def run(self) -> None:
        x, y = self.input(0), self.output(0)
        if not (self.small and self.multiplied(self.down, x, self.across.T, y)):
            if self.plain:
                return super().run()
            self.in_blocks(partial(self.fold, np.add, 0), self.area, x, y)
        y /= self.areas
        return None


@FAST_OPERATORS["CPU"].entry("AveragePoolGradient")
class FastAveragePoolGradient(FastAveraging, AveragePoolGradient):
    """AveragePoolGradient, by the transposes of the same matrices."""

    def run(self) -> None:
        dy, dx = self.input(2), self.output(0)
        if not (self.small and self.multiplied(self.down.T, dy / self.areas, self.across, dx)):
            super().run()
