"""Matrix products on our own threads, without the math functions' checks of their buffers."""

from dataclasses import replace
from typing import Any

import numpy as np

from minicaffe.context import CPUContext
from minicaffe.op import FAST_OPERATORS, OPERATORS
from minicaffe.threads import SMALL_PRODUCT, for_each, split, thread_count
from minicaffe.typemeta import Array


def matmul(a: Array, b: Array, c: Array) -> None:
    """c = a·b, for matrices or stacks of them. The threads share c's longer side."""
    work, (rows, columns) = c.size * a.shape[-1], c.shape[-2:]

    def block(part: slice) -> None:
        if rows >= columns:
            np.matmul(a[..., part, :], b, out=c[..., part, :])
        else:
            np.matmul(a, b[..., part], out=c[..., part])

    threads = thread_count(work)
    for_each(block, split(max(rows, columns), threads), threads)


def gemm(TransA: bool, TransB: bool, M: int, N: int, K: int, *rest: Any) -> None:
    """`caffe_cpu_gemm` for buffers that a schema has checked."""
    alpha, A, B, beta, C = rest
    if alpha != 1 or beta != 0:
        CPUContext.math.gemm(TransA, TransB, M, N, K, *rest)
        return
    a = A.reshape(K, M).T if TransA else A.reshape(M, K)
    b = B.reshape(N, K).T if TransB else B.reshape(K, N)
    (np.matmul if M * N * K < SMALL_PRODUCT else matmul)(a, b, C.reshape(M, N))


def add_bias(outer: int, channels: int, inner: int, b: Array, Y: Array) -> None:
    """`caffe_add_bias` for a matrix that a schema has checked, so `inner` is 1."""
    y = Y.reshape(outer, channels)
    y += b.ravel()


def sum_channels(outer: int, channels: int, inner: int, X: Array, y: Array) -> None:
    """`caffe_sum_channels`, likewise."""
    np.add.reduce(X.reshape(outer, channels), out=y.ravel())


class TunedMath:
    """Mixed into an operator, this hands it the functions above and changes nothing else."""

    def setup(self) -> None:
        self.math = _MATH


_MATH = replace(CPUContext.math, gemm=gemm, add_bias=add_bias, sum_channels=sum_channels)

for _name in ("FC", "FCGradient", "FCTransposed", "FCTransposedGradient", "MatMul"):
    _plain = OPERATORS["CPU"].Get(_name)
    FAST_OPERATORS["CPU"].Register(_name, type(_name, (TunedMath, _plain), {}))
