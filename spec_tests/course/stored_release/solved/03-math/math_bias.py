"""Add one number to each channel

Any tensor can be seen as three axes: all that comes before its channels (outer), the channels, and
all that comes after (inner). 64 colour pictures of 28 by 28 are (64, 3, 784). A matrix of 64 rows,
with a bias for each of its 10 columns, is (64, 10, 1). So one function serves for both.

b has `channels` elements. Use _target and _source as before.

Check:  python -m exercises check math-bias
Stuck:  python -m exercises hint math-bias
"""

from minicaffe.math_functions import _source, _target
from minicaffe.typemeta import Array


def caffe_add_bias(outer: int, channels: int, inner: int, b: Array, Y: Array) -> None:
    """Y[n, c, i] += b[c], where Y is outer × channels × inner."""
    y = _target(outer * channels * inner, Y).reshape(outer, channels, inner)
    y += _source(channels, b, like=y).reshape(channels, 1)
