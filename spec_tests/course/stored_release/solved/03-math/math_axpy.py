"""Add a multiple of one vector to another

Change the first N elements of Y. In chapter 12, this is how a network's weights get their updates.

    _target(N, Y)            a flat view of Y's first N elements: writing to it writes to Y
    _source(N, X, like=y)    a flat view of X's, checked to have the dtype of the view y
    _number(alpha)           alpha as a float, whether it is a number or a one-element buffer

Check:  python -m exercises check math-axpy
Stuck:  python -m exercises hint math-axpy
"""

from minicaffe.math_functions import Scalar, _number, _source, _target
from minicaffe.typemeta import Array


def caffe_axpy(N: int, alpha: Scalar, X: Array, Y: Array) -> None:
    """Y = alpha·X + Y."""
    y = _target(N, Y)
    x, factor = _source(N, X, like=y), _number(alpha)
    y += x if factor == 1 else factor * x
