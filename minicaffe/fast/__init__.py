"""Tuned stand-ins for the CPU operators that take the time.

Each extends a plain operator, computes the same thing within rounding, and is tested against it.
Read the plain ones first. `minicaffe.use_fast_paths(False)` leaves all of these out.
"""

from minicaffe import operators  # noqa: F401  (the plain ones must be registered first)
from minicaffe.fast import channels_last, convolution, elementwise, linear, pooling  # noqa: F401

__all__: list[str] = []
