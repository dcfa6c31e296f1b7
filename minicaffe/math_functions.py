"""Caffe's math functions: the few routines that the rest of a framework is built from.

They follow BLAS. A buffer is a run of numbers whose shape does not matter; the length comes first
and the destination last; only the first N elements are touched; nothing is returned but a scalar.
So a caller decides where every result lives, and a training step needs no new tensors. Each
function has a twin on the GPU, and code that uses only these runs on either device.
"""

from typing import TypeAlias

import numpy as np

from minicaffe.errors import MathError
from minicaffe.threads import without_spinning
from minicaffe.typemeta import Array

__all__ = [
    "CblasNoTrans",
    "CblasTrans",
    "Scalar",
    "first_elements",
    "writable",
    "readable",
    "as_number",
    "caffe_cpu_gemm",
    "caffe_cpu_gemv",
    "caffe_axpy",
    "caffe_cpu_axpby",
    "caffe_axpby",
    "caffe_scal",
    "caffe_cpu_scale",
    "caffe_add_scalar",
    "caffe_cpu_dot",
    "caffe_cpu_asum",
    "caffe_set",
    "caffe_copy",
    "caffe_add",
    "caffe_sub",
    "caffe_mul",
    "caffe_div",
    "caffe_maximum",
    "caffe_exp",
    "caffe_log",
    "caffe_abs",
    "caffe_sqr",
    "caffe_sqrt",
    "caffe_cpu_sign",
    "caffe_powx",
    "caffe_add_bias",
    "caffe_sum_channels",
    "caffe_rng_uniform",
    "caffe_rng_gaussian",
    "caffe_rng_bernoulli",
]

CblasNoTrans = False
CblasTrans = True

# A factor may be a buffer of one element, so that a learning rate can stay on its device.
Scalar: TypeAlias = float | Array

_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


def first_elements(count: int, buffer: Array) -> Array:
    """Return a flat view of a buffer's first elements. A copy would swallow what is written."""
    if not isinstance(buffer, np.ndarray):
        raise MathError(f"A buffer must be a numpy array, not {type(buffer).__name__}.")
    if not buffer.flags.c_contiguous:
        raise MathError("A buffer is not contiguous. np.ascontiguousarray makes a copy that is.")
    if not 0 <= count <= buffer.size:
        raise MathError(f"Cannot take {count} elements from a buffer of {buffer.size}.")
    return buffer.ravel()[:count]


def writable(count: int, buffer: Array, floats_only: bool = True) -> Array:
    """Return a flat view of the elements that a function will write."""
    view = first_elements(count, buffer)
    if not view.flags.writeable:
        raise MathError("The destination is read-only.")
    return readable(count, view, like=view) if floats_only else view


def readable(count: int, buffer: Array, like: Array) -> Array:
    """Return a flat view of the elements that a function will read."""
    view = first_elements(count, buffer)
    if view.dtype != like.dtype:
        raise MathError(f"Buffers of mixed type: {view.dtype} and {like.dtype}.")
    if view.dtype not in _FLOATS:
        raise MathError(f"A buffer must be float32 or float64, not {view.dtype}.")
    return view


def as_number(scalar: Scalar) -> float:
    """Return a factor as a Python number."""
    return float(first_elements(1, scalar)[0] if isinstance(scalar, np.ndarray) else scalar)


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
    c = writable(M * N, C).reshape(M, N)
    a, b = readable(M * K, A, like=c), readable(K * N, B, like=c)
    # `.T` moves nothing: numpy hands BLAS the same memory and a flag.
    a = a.reshape(K, M).T if TransA else a.reshape(M, K)
    b = b.reshape(N, K).T if TransB else b.reshape(K, N)
    if alpha == 1 and beta == 0:
        np.matmul(a, b, out=c)
    else:
        caffe_cpu_axpby(M * N, alpha, a @ b, beta, c)


# The same function, except that BLAS uses several threads only if the product is huge.
caffe_cpu_gemm = without_spinning(caffe_cpu_gemm)


def caffe_cpu_gemv(
    TransA: bool, M: int, N: int, alpha: float, A: Array, x: Array, beta: float, y: Array
) -> None:
    """y = alpha·op(A)·x + beta·y, where A is stored M×N whether or not it is transposed."""
    rows, columns = (N, M) if TransA else (M, N)
    caffe_cpu_gemm(TransA, CblasNoTrans, rows, 1, columns, alpha, A, x, beta, y)


def caffe_axpy(N: int, alpha: Scalar, X: Array, Y: Array) -> None:
    """Y = alpha·X + Y."""
    y = writable(N, Y)
    x, factor = readable(N, X, like=y), as_number(alpha)
    y += x if factor == 1 else factor * x


def caffe_cpu_axpby(N: int, alpha: Scalar, X: Array, beta: float, Y: Array) -> None:
    """Y = alpha·X + beta·Y. With beta 0, Y is not read: 0 times a stale NaN would be NaN."""
    y = writable(N, Y)
    x, factor = readable(N, X, like=y), as_number(alpha)
    if beta == 0:
        np.multiply(x, factor, out=y)
        return
    scaled = factor * x  # before y changes, since x may be y
    y *= beta
    y += scaled


caffe_axpby = caffe_cpu_axpby


def caffe_scal(N: int, alpha: Scalar, X: Array) -> None:
    """X = alpha·X."""
    caffe_cpu_scale(N, alpha, X, X)


def caffe_cpu_scale(N: int, alpha: Scalar, X: Array, Y: Array) -> None:
    """Y = alpha·X."""
    caffe_cpu_axpby(N, alpha, X, 0, Y)


def caffe_add_scalar(N: int, alpha: float, Y: Array) -> None:
    """Y = Y + alpha."""
    y = writable(N, Y)
    y += alpha


def caffe_cpu_dot(N: int, X: Array, Y: Array) -> float:
    """Return the sum of X[i]·Y[i]."""
    x = first_elements(N, X)
    return float(x @ readable(N, Y, like=x))


def caffe_cpu_asum(N: int, X: Array) -> float:
    """Return the sum of |X[i]|."""
    return float(np.abs(readable(N, X, like=X)).sum())


def caffe_set(N: int, alpha: float, Y: Array) -> None:
    """Y = alpha, in a buffer of any numeric type."""
    writable(N, Y, floats_only=False).fill(alpha)


def caffe_copy(N: int, X: Array, Y: Array) -> None:
    """Y = X, in buffers of any one type. Nothing is done when X is Y."""
    if X is Y:
        return
    x, y = first_elements(N, X), writable(N, Y, floats_only=False)
    if x.dtype != y.dtype:
        raise MathError(f"Buffers of mixed type: {x.dtype} and {y.dtype}.")
    y[...] = x


def _each(function: np.ufunc, count: int, *sources: Array, into: Array) -> None:
    """Apply a function element by element. The destination may be one of the sources."""
    y = writable(count, into)
    function(*[readable(count, source, like=y) for source in sources], out=y)


def caffe_add(N: int, A: Array, B: Array, Y: Array) -> None:
    """Y = A + B."""
    _each(np.add, N, A, B, into=Y)


def caffe_sub(N: int, A: Array, B: Array, Y: Array) -> None:
    """Y = A - B."""
    _each(np.subtract, N, A, B, into=Y)


def caffe_mul(N: int, A: Array, B: Array, Y: Array) -> None:
    """Y = A·B, element by element."""
    _each(np.multiply, N, A, B, into=Y)


def caffe_div(N: int, A: Array, B: Array, Y: Array) -> None:
    """Y = A / B."""
    _each(np.divide, N, A, B, into=Y)


def caffe_maximum(N: int, A: Array, B: Array, Y: Array) -> None:
    """Y = max(A, B)."""
    _each(np.maximum, N, A, B, into=Y)


def caffe_exp(N: int, A: Array, Y: Array) -> None:
    """Y = e to the power A."""
    _each(np.exp, N, A, into=Y)


def caffe_log(N: int, A: Array, Y: Array) -> None:
    """Y = the natural logarithm of A."""
    _each(np.log, N, A, into=Y)


def caffe_abs(N: int, A: Array, Y: Array) -> None:
    """Y = |A|."""
    _each(np.abs, N, A, into=Y)


def caffe_sqr(N: int, A: Array, Y: Array) -> None:
    """Y = A²."""
    _each(np.square, N, A, into=Y)


def caffe_sqrt(N: int, A: Array, Y: Array) -> None:
    """Y = √A."""
    _each(np.sqrt, N, A, into=Y)


def caffe_cpu_sign(N: int, A: Array, Y: Array) -> None:
    """Y = -1, 0 or 1, as A is negative, zero or positive."""
    _each(np.sign, N, A, into=Y)


def caffe_powx(N: int, A: Array, b: float, Y: Array) -> None:
    """Y = A to the power b."""
    y = writable(N, Y)
    np.power(readable(N, A, like=y), b, out=y)


def caffe_add_bias(outer: int, channels: int, inner: int, b: Array, Y: Array) -> None:
    """Y[n, c, i] += b[c], where Y is outer × channels × inner."""
    y = writable(outer * channels * inner, Y).reshape(outer, channels, inner)
    y += readable(channels, b, like=y).reshape(channels, 1)


def caffe_sum_channels(outer: int, channels: int, inner: int, X: Array, y: Array) -> None:
    """y[c] = the sum of X[n, c, i] over n and i: the gradient of `caffe_add_bias`."""
    sums = writable(channels, y)
    x = readable(outer * channels * inner, X, like=sums).reshape(outer, channels, inner)
    np.einsum("nci->c", x, out=sums)  # x.sum(axis=(0, 2)), but faster on images


def caffe_rng_uniform(N: int, a: float, b: float, R: Array, rng: np.random.Generator) -> None:
    """Fill R with draws that are spread evenly from a to b."""
    if not a <= b:
        raise MathError(f"A uniform range cannot go from {a} down to {b}.")
    r = writable(N, R)
    rng.random(dtype=r.dtype, out=r)
    r *= b - a
    r += a


def caffe_rng_gaussian(N: int, mu: float, sigma: float, R: Array, rng: np.random.Generator) -> None:
    """Fill R with normal draws of mean mu and standard deviation sigma."""
    if not sigma >= 0:
        raise MathError(f"A standard deviation cannot be {sigma}.")
    r = writable(N, R)
    rng.standard_normal(dtype=r.dtype, out=r)
    r *= sigma
    r += mu


def caffe_rng_bernoulli(N: int, p: float, R: Array, rng: np.random.Generator) -> None:
    """Fill R, of any numeric type or bool, with 1 at probability p and otherwise 0."""
    if not 0 <= p <= 1:
        raise MathError(f"A probability must be from 0 to 1, not {p}.")
    writable(N, R, floats_only=False)[...] = rng.random(N, dtype=np.float32) < p
