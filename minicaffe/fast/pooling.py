"""Pooling over phases: the plain loops over the kernel's cells, on flat and contiguous runs."""

import math
from collections.abc import Callable

import numpy as np

from minicaffe.fast.phases import Phases
from minicaffe.fast.threads import PASS, blocks, for_each, thread_count
from minicaffe.op import FAST_OPERATORS
from minicaffe.operators.pooling import (
    AveragePool,
    AveragePoolGradient,
    MaxPool,
    MaxPoolGradient,
    Pooling,
)
from minicaffe.operators.shapes import follows_caffe
from minicaffe.typemeta import Array

# How many pixels a thread takes at a time. Fewer would fit the cache better, but the calls would be
# so short that the threads spent their time handing each other Python's lock.
BLOCK = 400_000


class FastPooling(Pooling):
    """Shares blocks of planes among the threads."""

    def reshape(self) -> None:
        super().reshape()
        self.phases = Phases(self.window, self.size, self.output_size, self.scratch)
        self.planes, area = math.prod(self.input(0).shape[:2]), math.prod(self.phases.padded_size)
        # Left to the plain code: one window, pads that crop, and a stride far beyond the image.
        wasteful = not area <= 4 * math.prod(self.size)
        self.plain = self.is_global or min(self.window.pads) < 0 or wasteful

    def in_blocks(self, job: Callable[..., None], *arrays: Array) -> None:
        """Call `job` on each block of planes of some (N, C, height, width) arrays."""
        planes = [array.reshape(self.planes, *array.shape[2:]) for array in arrays]
        area = math.prod(self.phases.padded_size)
        threads = thread_count(self.planes * area * PASS)
        parts = blocks(self.planes, BLOCK // area, threads)
        for_each(lambda part: job(*(each[part] for each in planes)), parts, threads)

    def combine(self, function: np.ufunc, padding: float, x: Array, y: Array) -> None:
        """Fold the cells of each window together."""
        total, *others = self.phases.cells(self.phases.deal(x, padding))
        grid = self.phases.grid("out", y)
        windows = self.phases.windows(grid.ravel())
        for cell in others or [np.full_like(total, padding)]:
            total = function(total, cell, out=windows)
        self.phases.off_grid(grid, y)


@FAST_OPERATORS["CPU"].entry("MaxPool")
class FastMaxPool(FastPooling, MaxPool):
    """MaxPool."""

    def run(self) -> None:
        if self.plain:
            super().run()
        else:
            self.in_blocks(self.block, self.input(0), self.output(0))

    def block(self, x: Array, y: Array) -> None:
        lowest = float(np.finfo(x.dtype).min)
        self.combine(np.maximum, lowest, x, y)
        y.clip(lowest, np.inf, out=y)  # as in the originals, even where all pixels are -inf


@FAST_OPERATORS["CPU"].entry("AveragePool")
class FastAveragePool(FastPooling, AveragePool):
    """AveragePool."""

    def run(self) -> None:
        if self.plain:
            super().run()
        else:
            self.in_blocks(self.block, self.input(0), self.output(0))

    def block(self, x: Array, y: Array) -> None:
        self.combine(np.add, 0, x, y)
        y /= self.areas


@FAST_OPERATORS["CPU"].entry("MaxPoolGradient")
class FastMaxPoolGradient(FastPooling, MaxPoolGradient):
    """MaxPoolGradient."""

    def run(self) -> None:
        if self.plain:
            super().run()
        else:
            self.in_blocks(self.block, *self.inputs(), self.output(0))

    def block(self, x: Array, y: Array, dy: Array, dx: Array) -> None:
        phases, first_only = self.phases, follows_caffe(self.args)
        pixels, gradients = phases.deal(x, np.nan), phases.empty_phases("product", x)
        best, gradient = phases.onto_grid("out", y), phases.onto_grid("gradient", dy)
        unclaimed = np.ones(best.shape, bool)
        # Where the windows tile the image, each pixel is written once and nothing need be added.
        tiled = self.window.kernel == self.window.stride
        if not tiled:
            gradients.fill(0)
        for cell, target in zip(phases.cells(pixels), phases.cells(gradients), strict=True):
            wins = cell == best
            if first_only:
                wins &= unclaimed
                unclaimed ^= wins
            if tiled:
                np.multiply(gradient, wins, out=target)
            else:
                target += gradient * wins
        phases.gather(gradients, dx)


@FAST_OPERATORS["CPU"].entry("AveragePoolGradient")
class FastAveragePoolGradient(FastPooling, AveragePoolGradient):
    """AveragePoolGradient."""

    def run(self) -> None:
        if self.plain or self.areas.min() <= 0:  # a window that is off the image divides by 0
            super().run()
        else:
            self.in_blocks(self.block, self.input(2), self.output(0))

    def block(self, dy: Array, dx: Array) -> None:
        share = self.phases.onto_grid("gradient", dy / self.areas)
        gradients = self.phases.empty_phases("product", dx)
        gradients.fill(0)
        for target in self.phases.cells(gradients):
            target += share
        self.phases.gather(gradients, dx)
