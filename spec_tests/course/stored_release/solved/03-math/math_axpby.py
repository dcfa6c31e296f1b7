"""Blend two vectors

Two cases need care, and the package uses both. beta may be 0, and then Y must not be read. And X
may be the very same buffer as Y.

_target, _source and _number are as in math-axpy; beta is a plain number.

Check:  python -m exercises check math-axpby
Stuck:  python -m exercises hint math-axpby
"""

import numpy as np
from minicaffe.math_functions import Scalar, _number, _source, _target
from minicaffe.typemeta import Array


def caffe_cpu_axpby(N: int, alpha: Scalar, X: Array, beta: float, Y: Array) -> None:
    """Y = alpha·X + beta·Y. With beta 0, Y is not read: 0 times a stale NaN would be NaN."""
    y = _target(N, Y)
    x, factor = _source(N, X, like=y), _number(alpha)
    if beta == 0:
        np.multiply(x, factor, out=y)
        return
    scaled = factor * x  # before y changes, since x may be y
    y *= beta
    y += scaled
