"""Scores into probabilities

x has a row for each sample (an image, say), with a score for each class. Along axis 1, the classes,

    y = exp(x) / sum(exp(x))

x and y are numpy arrays of one shape, with two or more axes. Fill y, and leave x as it is.

exp(1000) overflows. So work with a = x - (that sample's largest score), which gives the same y.

Return log(y) as a new array: training needs it. A probability can round to 0, whose logarithm is
-inf, so do not take the log of y. Use log(exp(a) / s) = a - log(s).

x.max and x.sum take axis=1 and keepdims=True, which leaves a shape that broadcasts against x.

Check:  python -m exercises check op-softmax
Stuck:  python -m exercises hint op-softmax
"""

import numpy as np
from minicaffe.typemeta import Array


def softmax(x: Array, y: Array) -> Array:
    """Write the softmax over axis 1 of x to y, and return its logarithm.

    Subtracting the largest score changes nothing in the result, and keeps exp from overflowing.
    """
    shifted: Array = x - x.max(axis=1, keepdims=True)
    np.exp(shifted, out=y)
    total = y.sum(axis=1, keepdims=True)
    y /= total
    shifted -= np.log(total)
    return shifted
