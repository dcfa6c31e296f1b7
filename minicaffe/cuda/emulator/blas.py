"""A stand-in for cuBLAS, whose source is not ours to compile.

numpy does the arithmetic, on the emulator's memory. What is emulated is the interface: matrices
are stored column by column, and must lie inside an allocation.
"""

import ctypes
from collections.abc import Callable

import numpy as np

from minicaffe.cuda.cublas import DType, Matrix
from minicaffe.cuda.emulator.runtime import LOCK, check_memory
from minicaffe.errors import DeviceError
from minicaffe.typemeta import Array

__all__: list[str] = []


def _view(dtype: DType, matrix: Matrix, rows: int, columns: int) -> Array:
    """Return op(matrix), which has this many rows and columns, as a view of device memory."""
    if matrix.transposed:
        return _view(dtype, matrix._replace(transposed=False), columns, rows).T
    if min(rows, columns) < 1 or matrix.leading < rows:
        raise DeviceError(f"cuBLAS was handed {rows} x {columns} values in {matrix}.")
    size = ((columns - 1) * matrix.leading + rows) * dtype.itemsize
    check_memory("cuBLAS", matrix.address, size)
    memory = (ctypes.c_char * size).from_address(matrix.address)
    strides = (dtype.itemsize, matrix.leading * dtype.itemsize)
    return np.ndarray((rows, columns), dtype, memoryview(memory), strides=strides)


class EmulatedBlas:
    """A `Blas` for the emulator."""

    def __init__(self, require_context: Callable[[str], None]) -> None:
        self._require_context = require_context

    def gemm(
        self,
        dtype: DType,
        sizes: tuple[int, int, int],
        alpha: float,
        a: Matrix,
        b: Matrix,
        beta: float,
        c: Matrix,
    ) -> None:
        self._require_context("cublasGemm")
        m, n, k = sizes
        with LOCK, np.errstate(all="ignore"):
            result = _view(dtype, c, m, n)
            product = alpha * (_view(dtype, a, m, k) @ _view(dtype, b, k, n))
            result[...] = product + beta * result if beta else product

    def gemv(
        self,
        dtype: DType,
        sizes: tuple[int, int],
        alpha: float,
        a: Matrix,
        x: int,
        beta: float,
        y: int,
    ) -> None:
        m, n = sizes[::-1] if a.transposed else sizes
        self.gemm(dtype, (m, 1, n), alpha, a, Matrix(x, n), beta, Matrix(y, m))
