"""Make a sum fast

This gives the right answer, about a hundred times too slowly: Python takes a step for every number.
Rewrite it with no loop. The checker uses no clock. It counts the steps that Python takes, which
must not grow with the data. (What it has to do with gradients comes in chapter 9.)

Check:  python -m exercises check math-sum-channels
Stuck:  python -m exercises hint math-sum-channels
"""

import numpy as np
from minicaffe.math_functions import _source, _target
from minicaffe.typemeta import Array


def caffe_sum_channels(outer: int, channels: int, inner: int, X: Array, y: Array) -> None:
    """y[c] = the sum of X[n, c, i] over n and i: the gradient of `caffe_add_bias`."""
    sums = _target(channels, y)
    x = _source(outer * channels * inner, X, like=sums).reshape(outer, channels, inner)
    np.einsum("nci->c", x, out=sums)  # x.sum(axis=(0, 2)), but faster on images
