"""Multiply matrices

Most of the time spent in training is spent here. Use numpy's @ or np.matmul for the product itself:
your part is to see flat buffers as the right matrices.

op(A) is BLAS's way to write "A, transposed if TransA is true". M, N and K describe the product,
after any transposing. So A's memory holds an M×K matrix, row by row, if TransA is false; and a K×M
one, which you must transpose, if it is true. B is K×N or N×K.

    _target(count, C), _source(count, A, like=c)    flat views, as before
    view.reshape(rows, columns), matrix.T           views again: nothing is copied
    caffe_cpu_axpby(count, alpha, X, beta, Y)       the last exercise; it knows about beta = 0
    MathError                                       for a negative size, if you care to check

Check:  python -m exercises check math-gemm
Stuck:  python -m exercises hint math-gemm
"""

import numpy as np
from minicaffe.errors import MathError
from minicaffe.math_functions import _source, _target, caffe_cpu_axpby
from minicaffe.typemeta import Array


def caffe_cpu_gemm(
    TransA: bool,
    TransB: bool,
    M: int,
    N: int,
    K: int,
    alpha: float,
    A: Array,
    B: Array,
    beta: float,
    C: Array,
) -> None:
    """C = alpha·op(A)·op(B) + beta·C, where op(A) is M×K, op(B) is K×N and C is M×N.

    op transposes if its flag is set, so a transposed A is stored K×M. With beta 0, C is not read.
    """
    if min(M, N, K) < 0:
        raise MathError(f"The sizes of a product cannot be negative: {M}, {N} and {K}.")
    c = _target(M * N, C).reshape(M, N)
    a, b = _source(M * K, A, like=c), _source(K * N, B, like=c)
    # `.T` moves nothing: numpy hands BLAS the same memory and a flag.
    a = a.reshape(K, M).T if TransA else a.reshape(M, K)
    b = b.reshape(N, K).T if TransB else b.reshape(K, N)
    if alpha == 1 and beta == 0:
        np.matmul(a, b, out=c)
    else:
        caffe_cpu_axpby(M * N, alpha, a @ b, beta, c)
