"""Convolution by im2col, without the plain version's extra passes.

Each image keeps its own matrix of patches. W times that matrix is then the image's output just as
NCHW stores it, so gemm writes straight into Y. The patches are one strided copy; for a 1×1 kernel
they are the image itself. Groups are one more axis for `matmul` to stack over, so a depthwise
convolution's hundreds of tiny products take a few calls.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from minicaffe.fast.views import Scratch, copy_rows, unbuffered, windows
from minicaffe.im2col import Piece, Window, pieces
from minicaffe.threads import blocks, for_each, split
from minicaffe.typemeta import Array

# How many elements of patches a thread makes at a time, so that gemm finds them still in the cache.
CACHED = 500_000
# gemm rearranges all of W on each call, which pays only for about this many columns or more.
LEAST_COLUMNS = 400


class Task(NamedTuple):
    """What a thread takes at a time: some window positions, for some groups."""

    piece: Piece
    groups: slice

    @property
    def images(self) -> slice:
        return slice(self.piece.images.start, self.piece.images.stop)

    @property
    def shape(self) -> tuple[int, int, int]:
        """How many images, groups, and positions in each image."""
        images, rows, columns = self.piece.shape
        return images, self.groups.stop - self.groups.start, rows * columns


class Columns:
    """The three products of a convolution, planned for one set of shapes."""

    def __init__(
        self,
        window: Window,
        w: tuple[int, ...],
        y: tuple[int, ...],
        group: int,
        threads: int,
        scratch: Scratch,
    ) -> None:
        self.window, self.group, self.scratch = window, group, scratch
        self.M, self.C, self.K = w[0] // group, w[1], w[1] * w[2] * w[3]
        images, _, height, width = y
        self.threads = threads
        runs = blocks(group, CACHED // (self.K * height * width), self.threads)
        limit = max(CACHED // (self.K * runs[-1].stop // len(runs)), min(LEAST_COLUMNS, 4 * self.M))
        # For one small image, the threads share W. A share of the pixels would need all of it.
        self.share_filters = images == group == 1 and height * width <= min(limit, self.M)
        apart = 1 if self.share_filters or len(runs) > 1 else self.threads
        cut = even_pieces(images, height, width, limit, apart)
        self.tasks = [Task(piece, groups) for groups in runs for piece in cut]

    def convolve(self, x: Array, w: Array, bias: Array | None, y: Array) -> None:
        """Y = W·im2col(X) + bias."""
        filters = w.reshape(self.group, self.M, self.K)

        def compute(job: tuple[Task, slice]) -> None:
            task, some = job
            out = self.matrices(y, task)[:, :, some]
            np.matmul(filters[task.groups, some], self.patches(x, task), out=out)
            if bias is not None:
                with unbuffered(out.shape[3]):
                    out += bias.reshape(self.group, self.M, 1)[task.groups, some]

        shares = split(self.M, self.threads if self.share_filters else 1)
        for_each(compute, list(product(self.tasks, shares)), self.threads)

    def weight_gradient(self, x: Array, dy: Array, dw: Array) -> None:
        """dWᵀ = im2col(X)·dYᵀ, which gemm does faster than dW. Each thread sums some tasks."""

        def total(run: slice) -> Array:
            result = np.zeros((self.group, self.K, self.M), dw.dtype)
            for task in self.tasks[run]:
                each = self.patches(x, task) @ self.matrices(dy, task).swapaxes(2, 3)
                result[task.groups] += each[0] if len(each) == 1 else each.sum(axis=0)
            return result

        totals = for_each(total, split(len(self.tasks), self.threads), self.threads)
        dw.reshape(self.group, self.M, self.K)[...] = sum(totals[1:], totals[0]).swapaxes(1, 2)

    def input_gradient(self, w: Array, dy: Array, dx: Array) -> None:
        """dX = col2im(Wᵀ·dY). Tasks on the same planes overlap in dX, so one thread takes them."""
        transposed = w.reshape(self.group, self.M, self.K).swapaxes(1, 2)
        _, _, height, width = dx.shape
        by_planes: dict[tuple[range, int], list[Task]] = {}
        for task in self.tasks:
            by_planes.setdefault((task.piece.images, task.groups.start), []).append(task)

        def compute(tasks: list[Task]) -> None:
            target = dx[tasks[0].images, self.channels(tasks[0])]
            target.fill(0)
            for task in tasks:
                (images, groups, positions), (_, rows, columns) = task.shape, task.piece
                col = self.scratch("col", (images, groups, self.K, positions), dx.dtype)
                np.matmul(transposed[task.groups], self.matrices(dy, task), out=col)
                cells = col.reshape(*target.shape[:2], *self.window.kernel, len(rows), len(columns))
                for i, j, outputs, pixels in self.window.taps(height, width, rows, columns):
                    target[:, :, *pixels] += cells[:, :, i, j, *outputs]

        for_each(compute, list(by_planes.values()), self.threads)

    def channels(self, task: Task) -> slice:
        """Return the channels of X that a task reads."""
        return slice(task.groups.start * self.C, task.groups.stop * self.C)

    def matrices(self, y: Array, task: Task) -> Array:
        """View a task's part of Y as (images, groups, M, positions): whole rows, or part of one."""
        first = task.piece.rows.start * y.shape[3] + task.piece.columns.start
        flat = y.reshape(len(y), self.group, self.M, -1)
        return flat[task.images, task.groups, :, first : first + task.shape[2]]

    def patches(self, x: Array, task: Task) -> Array:
        """Return a task's patches as (images, groups, K, positions)."""
        images, _, positions = task.shape
        seen = windows(x[..., None], self.channels(task), self.window, task.piece, self.scratch)
        col = seen[..., 0].transpose(0, 1, 4, 5, 2, 3)
        if self.window.kernel != (1, 1) or self.window.stride != (1, 1):
            view, col = col, self.scratch("col", col.shape, x.dtype)
            copy_rows(view, col)
        return col.reshape(images, -1, self.K, positions)


def even_pieces(images: int, height: int, width: int, limit: int, threads: int) -> list[Piece]:
    """Like `pieces`, but in a number that the threads share evenly."""
    rows, columns = range(height), range(width)
    if limit >= height * width and images >= threads:
        runs = blocks(images, limit // (height * width), threads)
        return [Piece(range(images)[run], rows, columns) for run in runs]
    if limit >= width:
        bands = blocks(height, limit // width, 1 if images % threads == 0 else threads)
        return [
            Piece(range(n, n + 1), rows[band], columns) for n in range(images) for band in bands
        ]
    return pieces(images, height, width, limit)
