"""Measure a gradient by nudging

Return an array of x's shape. For each element, call loss with that one element `step` higher, and
again with it `step` lower, and divide the difference by the distance between the two. Leave the
caller's x as it was.

    loss(array)            returns a number, for an array of x's shape
    np.ndindex(x.shape)    yields every index of an array, whatever its number of axes
    x.copy(), np.zeros_like(x)

Check:  python -m exercises check grad-finite-differences
Stuck:  python -m exercises hint grad-finite-differences
"""

import numpy as np
from collections.abc import Callable
from minicaffe.typemeta import Array


def finite_differences(loss: Callable[[Array], float], x: Array, step: float) -> Array:
    """Estimate the gradient of `loss` at `x`, by central differences on each element in turn."""
    nudged, gradient = x.copy(), np.zeros_like(x)
    for index in np.ndindex(x.shape):
        nudged[index] = x[index] + step
        above = loss(nudged)
        nudged[index] = x[index] - step
        below = loss(nudged)
        nudged[index] = x[index]
        gradient[index] = (above - below) / (2 * step)
    return gradient
