"""MaxPool's gradient, on images rearranged so that a strided window reads one run of memory.

With a stride of 2, a cell of the kernel sees every other pixel of every other row: short, scattered
runs, which is what numpy is slowest at. So deal the pixels out into four smaller images, the
*phases*, by whether their row and column are even or odd. A cell then sees all of one phase, at
most shifted a little. Flattened, that is a single run over every window of every plane.

A shift makes the last windows of a row run on into the next row. So the grid of windows is a little
larger than the output, and the extra windows at its edges have a gradient of 0.
"""

from functools import cached_property
from itertools import product

import numpy as np

from minicaffe.fast.views import Scratch, copy_rows, framed, strided
from minicaffe.im2col import Window, ceil_divide
from minicaffe.typemeta import Array


class Phases:
    """Works on planes, which are shaped (planes, height, width)."""

    def __init__(
        self, window: Window, size: tuple[int, int], output: tuple[int, int], scratch: Scratch
    ) -> None:
        self.window, self.size, self.scratch = window, size, scratch
        self.down, self.across = window.stride
        reach = [(window.kernel[axis] - 1) // window.stride[axis] for axis in (0, 1)]
        self.rows, self.columns = (
            max(output[a] + reach[a], ceil_divide(window.pads[a] + size[a], window.stride[a]))
            for a in (0, 1)
        )
        self.largest_shift = reach[0] * self.columns + reach[1]
        self.padded_size = (self.rows * self.down, self.columns * self.across)
        self.ends = np.empty(0, int)  # where each window ends, in the flattened planes

    def max_gradient(self, first_only: bool, x: Array, y: Array, dy: Array, dx: Array) -> None:
        """Give each window's gradient to the pixels that equal its maximum, or to the first."""
        phases, best, kernel = self.deal(x), self.on_grid("out", y), self.window.kernel
        wins = self.scratch("wins", (*kernel, len(best)), np.dtype(bool))
        for i, j in product(range(self.down), range(self.across)):
            cells = wins[i :: self.down, j :: self.across]  # those that see this phase
            np.equal(strided(phases[i, j], cells.shape, (self.columns, 1, 1)), best, out=cells)
        if first_only or np.count_nonzero(wins) == y.size:  # With no ties, the rules agree.
            # Number the cells by how far they lie before the window's end, so that the first to win
            # has the highest number, and that number also says where its pixel is.
            first = (wins.view(np.uint8) * self.distances).max(axis=(0, 1))
            winners = strided(first, y.shape, (self.rows * self.columns, self.columns, 1))
            if winners.all():  # a window whose maximum is NaN has no winner
                return self.scatter(winners, dy, dx)
            wins &= (first == self.distances) | (not first_only)
        gradient = self.on_grid("out", dy)
        if kernel == self.window.stride:  # each pixel is in just one window
            np.multiply(wins.view(np.uint8), gradient, out=phases)
        else:
            phases.fill(0)
            for i, j in product(*map(range, kernel)):
                shift = i // self.down * self.columns + j // self.across
                pixels = phases[i % self.down, j % self.across, shift : shift + len(best)]
                pixels += gradient * wins[i, j]
        return self.gather(phases, dx)

    @cached_property
    def distances(self) -> Array:
        """How many pixels of a flattened plane lie from each cell to the window's end."""
        (kh, kw), width = self.window.kernel, self.size[1]
        distances = np.add.outer(np.arange(kh)[::-1] * width, np.arange(kw, 0, -1))
        return distances.astype(np.min_scalar_type(distances[0, 0])).reshape(kh, kw, 1)

    def scatter(self, winners: Array, dy: Array, dx: Array) -> None:
        """Give each window's gradient to the one pixel that lies so far before its end."""
        window, (height, width) = self.window, self.size
        if len(ends := self.ends) < len(dy):
            plane, row, column = np.ix_(*map(np.arange, dy.shape))
            top, left = row * self.down - window.pads[0], column * self.across - window.pads[1]
            ends = self.ends = (plane * height + top) * width + left + self.distances.item(0)
        places, pixels = (ends[: len(dy)] - winners).ravel(), dx.ravel()
        pixels.view(np.uint8).fill(0)  # as bytes, which is quicker
        if window.kernel[0] <= self.down and window.kernel[1] <= self.across:
            pixels[places] = dy.ravel()
        else:  # windows overlap, so a pixel can win several times
            np.add.at(pixels, places, dy.ravel())

    def on_grid(self, name: str, outputs: Array) -> Array:
        """Return some output planes as a flat run of windows, less the last, which see nothing."""
        shape = (len(outputs), self.rows, self.columns)
        if outputs.shape != shape:
            outputs = framed(outputs, (0, 0), 0, self.scratch(name, shape, outputs.dtype))
        return outputs.ravel()[: outputs.size - self.largest_shift]

    def by_row(self, planes: Array) -> tuple[Array, list[tuple[Array, Array]]]:
        """Return room for padded planes, dealt by row, and pair their pixels with their places."""
        shape = (self.down, len(planes), self.rows, self.padded_size[1])
        dealt, pairs = self.scratch("padded", shape, planes.dtype), []
        top, left = self.window.pads[:2]
        for first in range(self.down):
            pixels, (row, phase) = planes[:, first :: self.down], divmod(top + first, self.down)
            _, height, width = pixels.shape
            pairs.append((pixels, dealt[phase, :, row : row + height, left : left + width]))
        return dealt.reshape(self.down, -1, self.across), pairs

    def deal(self, planes: Array) -> Array:
        """Return the phases of some planes: (down, across, planes·rows·columns)."""
        dealt, pairs = self.by_row(planes)
        if self.padded_size != planes.shape[1:]:
            dealt.fill(np.nan)  # which equals no maximum
        for pixels, places in pairs:
            copy_rows(pixels, places)
        phases = self.scratch("col", (self.down, self.across, dealt.shape[1]), planes.dtype)
        phases[...] = dealt.swapaxes(1, 2)
        return phases

    def gather(self, phases: Array, planes: Array) -> None:
        """Undo `deal`, into `planes`."""
        dealt, pairs = self.by_row(planes)
        for column in range(self.across):
            dealt[..., column] = phases[:, column]
        for pixels, places in pairs:
            copy_rows(places, pixels)
