"""Images rearranged so that a strided window reads one contiguous run of memory.

With a stride of 2, a cell of the kernel sees every other pixel of every other row: short, scattered
runs, which is what numpy is slowest at. So deal the pixels out into four smaller images, the
*phases*, by whether their row and column are even or odd. A cell then sees all of one phase, at
most shifted a little. Flattened, that is a single run over every window of every plane.

A shift makes the last windows of a row run on into the next row. So the grid of windows is a little
larger than the output, and what is computed at its edges is thrown away.
"""

from collections.abc import Iterator
from itertools import product

from minicaffe.fast.views import Scratch, copy_rows
from minicaffe.im2col import Window, ceil_divide
from minicaffe.typemeta import Array


class Phases:
    """Moves planes, shaped (planes, height, width), to and from the flat form."""

    def __init__(
        self, window: Window, size: tuple[int, int], output: tuple[int, int], scratch: Scratch
    ) -> None:
        self.window, self.size, self.output, self.scratch = window, size, output, scratch
        self.down, self.across = window.stride
        self.rows, self.columns = (
            max(
                output[axis] + (window.kernel[axis] - 1) // window.stride[axis],
                ceil_divide(window.pads[axis] + size[axis], window.stride[axis]),
            )
            for axis in (0, 1)
        )
        self.padded_size = (self.rows * self.down, self.columns * self.across)
        top, left = window.pads[:2]
        self.image = (slice(None), slice(top, top + size[0]), slice(left, left + size[1]))
        self.largest_shift = self.shift(window.kernel[0] - 1, window.kernel[1] - 1)

    def shift(self, i: int, j: int) -> int:
        """Return how far along its phase the kernel's cell (i, j) is."""
        return i // self.down * self.columns + j // self.across

    def cells(self, phases: Array) -> Iterator[Array]:
        """Yield, for each cell of the kernel in row order, its pixel under every window."""
        for i, j in product(*map(range, self.window.kernel)):
            yield self.windows(phases[i % self.down, j % self.across], self.shift(i, j))

    def windows(self, flat: Array, shift: int = 0) -> Array:
        """Take a flat grid less its very last windows, which would run off the end."""
        return flat[shift : len(flat) - self.largest_shift + shift]

    def empty_phases(self, name: str, planes: Array) -> Array:
        """Return room for the phases of some planes: (down, across, planes·rows·columns)."""
        shape = (self.down, self.across, len(planes) * self.rows * self.columns)
        return self.scratch(name, shape, planes.dtype)

    def deal(self, planes: Array, padding: float) -> Array:
        """Pad some input planes, and return their phases."""
        if self.padded_size != self.size:
            padded = self.scratch("padded", (len(planes), *self.padded_size), planes.dtype)
            padded.fill(padding)
            copy_rows(planes, padded[self.image])
            planes = padded
        # Columns first, in one long strided pass for each; then rows, which move whole.
        by_column, phases = self.empty_phases("by column", planes), self.empty_phases("col", planes)
        by_column.reshape(self.across, -1)[...] = planes.reshape(-1, self.across).T
        copy_rows(self.rows_of(by_column), phases.reshape(self.down, self.across, -1, self.columns))
        return phases

    def gather(self, phases: Array, planes: Array) -> None:
        """Undo `deal`, into `planes`."""
        by_column, padded = self.empty_phases("by column", planes), planes
        if self.padded_size != self.size:
            padded = self.scratch("padded", (len(planes), *self.padded_size), planes.dtype)
        copy_rows(phases.reshape(self.down, self.across, -1, self.columns), self.rows_of(by_column))
        for column, pixels in enumerate(by_column.reshape(self.across, -1)):
            padded.reshape(-1, self.across)[:, column] = pixels
        if padded is not planes:
            copy_rows(padded[self.image], planes)

    def rows_of(self, by_column: Array) -> Array:
        """View pixels that have been dealt by column only as the rows of each phase."""
        return by_column.reshape(self.across, -1, self.down, self.columns).transpose(2, 0, 1, 3)

    def grid(self, name: str, outputs: Array) -> Array:
        """Return room for some output planes on the grid: themselves, if it is no larger."""
        if (self.rows, self.columns) == self.output:
            return outputs
        return self.scratch(name, (len(outputs), self.rows, self.columns), outputs.dtype)

    def onto_grid(self, name: str, outputs: Array) -> Array:
        """Return some output planes as a flat run of windows, with 0 for those at the edges."""
        grid = self.grid(name, outputs)
        if grid is not outputs:
            grid.fill(0)
            copy_rows(outputs, grid[:, : self.output[0], : self.output[1]])
        return self.windows(grid.ravel())

    def off_grid(self, grid: Array, outputs: Array) -> None:
        """Keep the real windows of a grid."""
        if grid is not outputs:
            copy_rows(grid[:, : self.output[0], : self.output[1]], outputs)
