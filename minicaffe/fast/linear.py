"""Matrix products on our own threads, so that BLAS's never start spinning."""

from dataclasses import replace

import numpy as np

from minicaffe._support.blas import SMALL_PRODUCT
from minicaffe.context import CPUContext
from minicaffe.fast.threads import for_each, split, thread_count
from minicaffe.op import FAST_OPERATORS, OPERATORS
from minicaffe.typemeta import Array


def matmul(a: Array, b: Array, c: Array) -> None:
    """c = a·b, for matrices or stacks of them. The threads share c's longer side."""
    work, (rows, columns) = c.size * a.shape[-1], c.shape[-2:]
    if work < SMALL_PRODUCT:
        np.matmul(a, b, out=c)
        return

    def block(part: slice) -> None:
        if rows >= columns:
            np.matmul(a[..., part, :], b, out=c[..., part, :])
        else:
            np.matmul(a, b[..., part], out=c[..., part])

    threads = thread_count(work)
    for_each(block, split(max(rows, columns), threads), threads)


def gemm(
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
    """`caffe_cpu_gemm` for buffers that a schema has checked."""
    if (alpha, beta) != (1, 0):
        CPUContext.math.gemm(TransA, TransB, M, N, K, alpha, A, B, beta, C)
        return
    a = A.reshape(K, M).T if TransA else A.reshape(M, K)
    b = B.reshape(N, K).T if TransB else B.reshape(K, N)
    matmul(a, b, C.reshape(M, N))


class ThreadedGemm:
    """Mixed into an operator, this hands it the gemm above and changes nothing else."""

    def setup(self) -> None:
        self.math = _MATH


_MATH = replace(CPUContext.math, gemm=gemm)

for _name in ("FC", "FCGradient", "FCTransposed", "FCTransposedGradient", "MatMul"):
    _plain = OPERATORS["CPU"].Get(_name)
    FAST_OPERATORS["CPU"].Register(_name, type(_name, (ThreadedGemm, _plain), {}))
