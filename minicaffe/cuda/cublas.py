"""The few calls that we make to cuBLAS, NVIDIA's matrix library, through ctypes.

Like every BLAS since Fortran's, it stores a matrix column by column. math_functions.py shows how
to use it on row-major matrices without moving any data.
"""

import ctypes
import importlib
import shutil
import sys
from collections.abc import Callable, Iterator
from ctypes import POINTER, c_char_p, c_double, c_float, c_int, c_longlong, c_void_p
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from minicaffe.errors import DeviceError, warn

DType: TypeAlias = np.dtype[Any]


class Matrix(NamedTuple):
    """A column-major matrix in device memory, which may be the first of a batch."""

    address: int
    leading: int  # how many elements lie between the starts of two columns
    stride: int = 0  # and between the starts of two matrices; 0 uses this one every time
    transposed: bool = False


class Gemm(NamedTuple):
    """c = alpha·op(a)·op(b) + beta·c, for each of a batch of matrices. No size may be 0."""

    dtype: DType
    batch: int
    sizes: tuple[int, int, int]  # (m, n, k): c is m x n, and op(a) is m x k
    alpha: float
    a: Matrix
    b: Matrix
    beta: float
    c: Matrix


Blas: TypeAlias = Callable[[Gemm], None]  # queues the products on a GPU


def _gemm_parameters(scalar: Any, *stride: Any) -> list[Any]:
    # handle, transa, transb, m, n, k, alpha, A, lda, B, ldb, beta, C, ldc
    factor, matrix = POINTER(scalar), [c_void_p, c_int, *stride]
    return [c_void_p, *[c_int] * 5, factor, *matrix, *matrix, factor, *matrix]


PARAMETERS = {
    "cublasCreate_v2": [POINTER(c_void_p)],
    "cublasSetStream_v2": [c_void_p, c_void_p],
    "cublasSetMathMode": [c_void_p, c_int],
    "cublasGetStatusName": [c_int],
    "cublasSgemm_v2": _gemm_parameters(c_float),
    "cublasDgemm_v2": _gemm_parameters(c_double),
    # These take a stride after each matrix, and the size of the batch last.
    "cublasSgemmStridedBatched": [*_gemm_parameters(c_float, c_longlong), c_int],
    "cublasDgemmStridedBatched": [*_gemm_parameters(c_double, c_longlong), c_int],
}
# In this mode float32 products keep all their bits: they are not rounded to TF32 for speed.
CUBLAS_DEFAULT_MATH = 0


class Cublas:
    """The real `Blas`. False and True are the values of CUBLAS_OP_N and CUBLAS_OP_T."""

    def __init__(self, path: str, cuda_stream: int) -> None:
        self._library = ctypes.CDLL(path)
        for name, parameters in PARAMETERS.items():
            getattr(self._library, name).argtypes = parameters
        self._library.cublasGetStatusName.restype = c_char_p
        self._handle = c_void_p()
        self._call("cublasCreate_v2")  # ctypes passes the handle's address where one is declared
        self._call("cublasSetStream_v2", cuda_stream)
        self._call("cublasSetMathMode", CUBLAS_DEFAULT_MATH)

    def _call(self, name: str, *args: object) -> None:
        if status := getattr(self._library, name)(self._handle, *args):
            reason = self._library.cublasGetStatusName(status).decode()
            raise DeviceError(f"{name} failed: {reason}.")

    def __call__(self, gemm: Gemm) -> None:
        letter, scalar = ("S", c_float) if gemm.dtype == np.float32 else ("D", c_double)
        start = (gemm.a.transposed, gemm.b.transposed, *gemm.sizes, scalar(gemm.alpha))
        a, b, c, beta = gemm.a[:3], gemm.b[:3], gemm.c[:3], scalar(gemm.beta)
        if gemm.batch == 1:  # without the strides
            self._call(f"cublas{letter}gemm_v2", *start, *a[:2], *b[:2], beta, *c[:2])
        else:
            self._call(f"cublas{letter}gemmStridedBatched", *start, *a, *b, beta, *c, gemm.batch)


def _candidates(newest: int) -> Iterator[str]:
    """Yield the libraries to try. A driver runs the cuBLAS of its own CUDA version, or older."""
    toolkit = Path(shutil.which("nvcc") or "nvcc").resolve().parent.parent
    folders = [toolkit / "lib64", toolkit / "bin", *(Path(entry, "nvidia") for entry in sys.path)]
    for major in range(newest, 10, -1):
        name = f"cublas64_{major}.dll" if sys.platform == "win32" else f"libcublas.so.{major}"
        yield name  # the system looks for it
        yield from (str(path) for folder in folders for path in folder.rglob(name))
    # NVIDIA's own search knows more places, but it takes the newest version that it sees.
    yield importlib.import_module("cuda.pathfinder").load_nvidia_dynamic_lib("cublas").abs_path


def load_cublas(cuda_stream: int, driver_major: int) -> Cublas | None:
    """Start the first cuBLAS that works. If none does, warn with each reason and return None."""
    reasons = []
    try:
        for path in _candidates(driver_major):
            try:
                return Cublas(path, cuda_stream)
            except (OSError, AttributeError, DeviceError) as error:
                reasons.append(f"{path}: {error}")
    except (ImportError, OSError, RuntimeError) as error:
        reasons.append(f"cuda.pathfinder: {error}")
    warn(
        "cuBLAS was not found or did not start, so a much slower kernel multiplies the matrices. "
        f"This driver needs cuBLAS {driver_major} or older. Tried:\n  " + "\n  ".join(reasons)
    )
    return None
