"""Find the bug in gemv

A vector is a matrix with one column, so gemv can hand its work to gemm. This version is right
only some of the time. Run the check to see it fail, and then mend it.

    caffe_cpu_gemm(TransA, TransB, M, N, K, alpha, A, B, beta, C)    where op(A) is M×K
    CblasNoTrans                                                     BLAS's name for False

Check:  python -m exercises check math-gemv
Stuck:  python -m exercises hint math-gemv
"""

from minicaffe.math_functions import CblasNoTrans, caffe_cpu_gemm
from minicaffe.typemeta import Array


def caffe_cpu_gemv(
    TransA: bool, M: int, N: int, alpha: float, A: Array, x: Array, beta: float, y: Array
) -> None:
    """y = alpha·op(A)·x + beta·y, where A is stored M×N whether or not it is transposed."""
    rows, columns = (N, M) if TransA else (M, N)
    caffe_cpu_gemm(TransA, CblasNoTrans, rows, 1, columns, alpha, A, x, beta, y)
