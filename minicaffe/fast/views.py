"""Two tricks with strides, which do in one numpy call what would take many."""

from collections.abc import Callable, Sequence

import numpy as np

from minicaffe.typemeta import Array

# An operator's `scratch` method.
Scratch = Callable[[str, Sequence[int], np.dtype], Array]


def strided(base: Array, shape: tuple[int, ...], strides: tuple[int, ...], start: int = 0) -> Array:
    """View a contiguous array's memory with any strides, so that windows on it may overlap.

    Strides and `start` are in bytes. numpy checks that the view stays inside the memory.
    """
    return np.ndarray(shape, base.dtype, base, start, strides)


def copy_rows(source: Array, target: Array) -> None:
    """Copy between views of one shape, faster than `target[...] = source` if the rows are short.

    numpy sets up a loop for each row, which costs more than moving a dozen numbers. Viewed as one
    opaque element, a row needs no loop.
    """
    if source.size and source.strides[-1] == target.strides[-1] == source.itemsize:
        row = np.dtype((np.void, source.shape[-1] * source.itemsize))
        source, target = source.view(row), target.view(row)
    target[...] = source
