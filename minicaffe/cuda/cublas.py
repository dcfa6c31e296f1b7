"""The few calls that we make to cuBLAS, NVIDIA's matrix library, through ctypes.

Like every BLAS since Fortran's, it stores a matrix column by column. math_functions.py shows how
to use it on row-major matrices without moving any data.
"""

import ctypes
import importlib
import warnings
from ctypes import POINTER, c_char_p, c_double, c_float, c_int, c_void_p
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from minicaffe.errors import DeviceError, MinicaffeWarning

__all__: list[str] = []

DType: TypeAlias = np.dtype[Any]


class Matrix(NamedTuple):
    """A column-major matrix in device memory, and whether to use its transpose."""

    address: int
    leading: int  # how many elements lie between the starts of two columns
    transposed: bool = False


class Blas(Protocol):
    """Column-major products. They are queued on a stream, and no size may be 0."""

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
        """c = alpha·op(a)·op(b) + beta·c, for sizes (m, n, k): c is m x n, op(a) is m x k."""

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
        """y = alpha·op(a)·x + beta·y, for sizes (m, n): a is m x n before it is transposed."""


def _gemm_parameters(scalar: Any) -> list[Any]:
    # handle, transa, transb, m, n, k, alpha, A, lda, B, ldb, beta, C, ldc
    factor, matrix = POINTER(scalar), [c_void_p, c_int]
    return [c_void_p, *[c_int] * 5, factor, *matrix, *matrix, factor, *matrix]


def _gemv_parameters(scalar: Any) -> list[Any]:
    # handle, trans, m, n, alpha, A, lda, x, incx, beta, y, incy
    factor, strided = POINTER(scalar), [c_void_p, c_int]
    return [c_void_p, *[c_int] * 3, factor, *strided, *strided, factor, *strided]


PARAMETERS = {
    "cublasCreate_v2": [POINTER(c_void_p)],
    "cublasSetStream_v2": [c_void_p, c_void_p],
    "cublasSetMathMode": [c_void_p, c_int],
    "cublasGetStatusName": [c_int],
    "cublasSgemm_v2": _gemm_parameters(c_float),
    "cublasDgemm_v2": _gemm_parameters(c_double),
    "cublasSgemv_v2": _gemv_parameters(c_float),
    "cublasDgemv_v2": _gemv_parameters(c_double),
}
# In this mode float32 products keep all their bits: they are not rounded to TF32 for speed.
CUBLAS_DEFAULT_MATH = 0
# The letter in a function's name, and the type of its alpha and beta, by the size of an element.
_PRECISIONS: dict[int, tuple[str, Any]] = {4: ("S", c_float), 8: ("D", c_double)}


class Cublas:
    """The real `Blas`. False and True are the values of CUBLAS_OP_N and CUBLAS_OP_T."""

    def __init__(self, path: str, stream: int) -> None:
        self._library = ctypes.CDLL(path)
        for name, parameters in PARAMETERS.items():
            getattr(self._library, name).argtypes = parameters
        self._library.cublasGetStatusName.restype = c_char_p
        self._handle = c_void_p()
        self._call("cublasCreate_v2")  # ctypes passes the handle's address where one is declared
        self._call("cublasSetStream_v2", stream)
        self._call("cublasSetMathMode", CUBLAS_DEFAULT_MATH)

    def _call(self, name: str, *args: object) -> None:
        if status := getattr(self._library, name)(self._handle, *args):
            raise DeviceError(
                f"{name} failed: {self._library.cublasGetStatusName(status).decode()}."
            )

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
        letter, scalar = _PRECISIONS[dtype.itemsize]
        self._call(
            f"cublas{letter}gemm_v2",
            *(a.transposed, b.transposed, *sizes),
            *(scalar(alpha), a.address, a.leading, b.address, b.leading),
            *(scalar(beta), c.address, c.leading),
        )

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
        letter, scalar = _PRECISIONS[dtype.itemsize]
        self._call(
            f"cublas{letter}gemv_v2",
            *(a.transposed, *sizes),
            *(scalar(alpha), a.address, a.leading, x, 1),
            *(scalar(beta), y, 1),
        )


def load_cublas(stream: int) -> Cublas | None:
    """Start cuBLAS on a stream of the current context, or warn and return None if it is absent."""
    try:
        path = importlib.import_module("cuda.pathfinder").load_nvidia_dynamic_lib("cublas").abs_path
    except (ImportError, RuntimeError):
        message = "cuBLAS was not found, so matrices are multiplied by a much slower kernel."
        warnings.warn(message, MinicaffeWarning, stacklevel=2)
        return None
    return Cublas(path, stream)
