"""The GPU twins of Caffe's math functions. `minicaffe.math_functions` says what each computes.

They take `DeviceArray`s. Each checks its buffers, queues one kernel or one call to cuBLAS, and
returns before the work is done; only those that hand a result to the host wait for the GPU.
`caffe_cpu_gemm`'s twin is `caffe_gpu_gemm`, `caffe_add`'s is `caffe_gpu_add`, and so on.
"""

from collections.abc import Callable
from typing import TypeAlias, cast

import numpy as np

from minicaffe import math_functions as cpu
from minicaffe.context import Buffer
from minicaffe.cuda.array import DeviceArray
from minicaffe.cuda.cublas import Gemm, Matrix
from minicaffe.cuda.kernel import THREADS, blocks_for, kernel
from minicaffe.errors import MathError
from minicaffe.im2col import Piece, Window, ceil_divide

Scalar: TypeAlias = float | DeviceArray
Range: TypeAlias = tuple[int, DeviceArray]  # so many elements, from the start of a buffer

TILE = 16  # kernels/gemm.cu has the same number
_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


def _check(*needs: Range, floats_only: bool = True) -> None:
    """Refuse buffers that are too short, or differ in type or device. A GPU would not notice."""
    first = needs[0][1]
    for count, buffer in needs:
        if not isinstance(buffer, DeviceArray):
            raise MathError(f"A buffer must be a DeviceArray, not {type(buffer).__name__}.")
        if not 0 <= count <= buffer.size:
            raise MathError(f"Cannot take {count} elements from a buffer of {buffer.size}.")
        if buffer.dtype != first.dtype:
            raise MathError(f"Buffers of mixed type: {first.dtype} and {buffer.dtype}.")
        if buffer.device is not first.device:
            raise MathError("Buffers on different GPUs.")
    if floats_only and first.dtype not in _FLOATS:
        raise MathError(f"A buffer must be float32 or float64, not {first.dtype}.")


def _check_apart(written: Range, *read: Range, in_place: bool = False) -> None:
    """Refuse to write where other threads may still be reading. The result would be undefined."""
    count, target = written
    for length, source in read:
        gap = (target.address - source.address) // target.dtype.itemsize
        if -count < gap < length and count and length and not (in_place and gap == 0):
            raise MathError("On a GPU, the result cannot overlap an input. Use another buffer.")


def _check_product(M: int, N: int, K: int, A: DeviceArray, B: DeviceArray, C: DeviceArray) -> None:
    if min(M, N, K) < 0:
        raise MathError(f"The sizes of a product cannot be negative: {M}, {N} and {K}.")
    _check((M * K, A), (K * N, B), (M * N, C))
    _check_apart((M * N, C), (M * K, A), (K * N, B))


def _check_each(N: int, *buffers: DeviceArray) -> None:
    """Check an element-wise function's buffers. The last is for the result, and may be an input."""
    needs = [(N, buffer) for buffer in buffers]
    _check(*needs)
    _check_apart(needs[-1], *needs[:-1], in_place=True)


def caffe_gpu_gemm(
    TransA: bool,
    TransB: bool,
    M: int,
    N: int,
    K: int,
    alpha: float,
    A: DeviceArray,
    B: DeviceArray,
    beta: float,
    C: DeviceArray,
) -> None:
    """C = alpha·op(A)·op(B) + beta·C, by cuBLAS if it is there."""
    _check_product(M, N, K, A, B, C)
    batched_gemm(1, (TransA, TransB), (M, N, K), alpha, A, B, beta, C)


def batched_gemm(
    batch: int,
    transposed: tuple[bool, bool],
    sizes: tuple[int, int, int],
    alpha: float,
    A: DeviceArray,
    B: DeviceArray,
    beta: float,
    C: DeviceArray,
    one_a: bool = False,
) -> None:
    """Many gemms in one call. Each buffer holds `batch` matrices, or with `one_a` A holds one."""
    (TransA, TransB), (M, N, K) = map(bool, transposed), map(int, sizes)
    step_a, step_b, step_c = 0 if one_a else M * K, K * N, M * N
    _check((batch * step_a, A), (batch * step_b, B), (batch * step_c, C))
    if C.device.blas is None or 0 in (batch, M, N, K):
        A, B, C = (buffer.reshape((buffer.size,)) for buffer in (A, B, C))
        for i in range(batch):
            A_i, B_i, C_i = A[i * step_a :], B[i * step_b :], C[i * step_c :]
            tiled_gemm(TransA, TransB, M, N, K, alpha, A_i, B_i, beta, C_i)
        return
    # cuBLAS reads column by column, so it sees the transpose of each of our matrices. That does no
    # harm: C = A·B is the same fact as Cᵀ = Bᵀ·Aᵀ. We only have to hand it B first.
    a = Matrix(A.address, M if TransA else K, step_a, TransA)
    b = Matrix(B.address, K if TransB else N, step_b, TransB)
    c = Matrix(C.address, N, step_c)
    C.device.call(C.device.blas, Gemm(C.dtype, batch, (N, M, K), alpha, b, a, beta, c))


def tiled_gemm(
    TransA: bool,
    TransB: bool,
    M: int,
    N: int,
    K: int,
    alpha: float,
    A: DeviceArray,
    B: DeviceArray,
    beta: float,
    C: DeviceArray,
) -> None:
    """`caffe_gpu_gemm` by our own kernel, which is in kernels/gemm.cu."""
    _check_product(M, N, K, A, B, C)
    if tiles := int(ceil_divide(M, TILE) * ceil_divide(N, TILE)):
        arguments = (bool(TransA), bool(TransB), M, N, K, alpha, A, B, beta, C)
        kernel("gemm.cu", "gemm").launch((tiles, 1), (TILE, TILE, 1), *arguments)


def caffe_gpu_gemv(
    TransA: bool,
    M: int,
    N: int,
    alpha: float,
    A: DeviceArray,
    x: DeviceArray,
    beta: float,
    y: DeviceArray,
) -> None:
    """y = alpha·op(A)·x + beta·y, where A is stored M×N whether or not it is transposed."""
    rows, columns = (N, M) if TransA else (M, N)
    caffe_gpu_gemm(TransA, False, rows, 1, columns, alpha, A, x, beta, y)


def caffe_gpu_axpy(N: int, alpha: Scalar, X: DeviceArray, Y: DeviceArray) -> None:
    """Y = alpha·X + Y."""
    if isinstance(alpha, DeviceArray):
        caffe_gpu_axpby(N, alpha, X, 1, Y)
    else:
        _check_each(N, X, Y)
        kernel("math.cu", "axpy")(N, alpha, X, Y)


def caffe_gpu_axpby(N: int, alpha: Scalar, X: DeviceArray, beta: float, Y: DeviceArray) -> None:
    """Y = alpha·X + beta·Y. With beta 0, Y is not read."""
    _check_each(N, X, Y)
    if isinstance(alpha, DeviceArray):
        _check((1, alpha))
        kernel("math.cu", "axpby_indirect")(N, alpha, X, beta, Y)
    else:
        kernel("math.cu", "axpby")(N, alpha, X, beta, Y)


def caffe_gpu_scal(N: int, alpha: Scalar, X: DeviceArray) -> None:
    """X = alpha·X."""
    caffe_gpu_axpby(N, alpha, X, 0, X)


def caffe_gpu_scale(N: int, alpha: Scalar, X: DeviceArray, Y: DeviceArray) -> None:
    """Y = alpha·X."""
    caffe_gpu_axpby(N, alpha, X, 0, Y)


def caffe_gpu_add_scalar(N: int, alpha: float, Y: DeviceArray) -> None:
    """Y = Y + alpha."""
    _check((N, Y))
    kernel("math.cu", "add_scalar")(N, alpha, Y)


def _reduce(name: str, N: int, *sources: DeviceArray) -> float:
    """Have each block sum its share. Blocks cannot wait for each other, so the host finishes."""
    _check(*[(N, source) for source in sources])
    blocks = blocks_for(N // 16 + 1)  # a block's sum is costly, so each thread takes 16 values
    sums = DeviceArray.empty((blocks,), sources[0].dtype, sources[0].device)
    kernel("reduce.cu", name).launch((blocks, 1), (THREADS, 1, 1), N, *sources, sums)
    return float(sums.get().sum())


def caffe_gpu_dot(N: int, X: DeviceArray, Y: DeviceArray) -> float:
    """Wait for the GPU, and return the sum of X[i]·Y[i]."""
    return _reduce("dot", N, X, Y)


def caffe_gpu_asum(N: int, X: DeviceArray) -> float:
    """Wait for the GPU, and return the sum of |X[i]|."""
    return _reduce("asum", N, X)


def caffe_gpu_set(N: int, alpha: float, Y: DeviceArray) -> None:
    """Y = alpha, in a buffer of any numeric type."""
    _check((N, Y), floats_only=False)
    kernel("copy.cu", "set")(N, Y.dtype.type(alpha).item(), Y)


def caffe_gpu_copy(N: int, X: Buffer, Y: Buffer) -> None:
    """Y = X, where each is a numpy array or a `DeviceArray`. Nothing is done when X is Y.

    The driver is not told the direction. Every byte of the host and of each GPU has an address of
    its own, so the two addresses show it.
    """
    on_gpu = [buffer for buffer in (X, Y) if isinstance(buffer, DeviceArray)]
    if not on_gpu:
        cpu.caffe_copy(N, X, Y)  # type: ignore[arg-type]  # it checks them
        return
    source, target = _address(N, X), _address(N, Y)
    if X.dtype != Y.dtype:
        raise MathError(f"Buffers of mixed type: {X.dtype} and {Y.dtype}.")
    if isinstance(Y, np.ndarray):
        cpu.writable(N, Y, floats_only=False)
    _check_apart((N, on_gpu[-1]), (N, on_gpu[0]), in_place=True)
    device, other = on_gpu[0].device, on_gpu[-1].device
    if other is not device:
        other.wait()  # its stream may still be using Y
    if source != target:
        device.copy(target, source, int(N) * X.dtype.itemsize)
    if other is not device or isinstance(Y, np.ndarray):
        device.wait()  # Y's next reader is not on this stream


caffe_copy = caffe_gpu_copy


def _address(count: int, buffer: Buffer) -> int:
    if isinstance(buffer, np.ndarray):
        return cpu.first_elements(count, buffer).ctypes.data
    _check((count, array := cast(DeviceArray, buffer)), floats_only=False)
    return array.address


def _of_one(name: str) -> Callable[[int, DeviceArray, DeviceArray], None]:
    """Make an element-wise function of one buffer, from its kernel in kernels/math.cu."""

    def twin(N: int, A: DeviceArray, Y: DeviceArray) -> None:
        _check_each(N, A, Y)
        kernel("math.cu", name)(N, A, Y)

    return twin


def _of_two(name: str) -> Callable[[int, DeviceArray, DeviceArray, DeviceArray], None]:
    """The same, for a function of two buffers."""

    def twin(N: int, A: DeviceArray, B: DeviceArray, Y: DeviceArray) -> None:
        _check_each(N, A, B, Y)
        kernel("math.cu", name)(N, A, B, Y)

    return twin


caffe_gpu_add = _of_two("add")
caffe_gpu_sub = _of_two("subtract")
caffe_gpu_mul = _of_two("multiply")
caffe_gpu_div = _of_two("divide")
caffe_gpu_maximum = _of_two("maximum")
caffe_gpu_exp = _of_one("exponential")
caffe_gpu_log = _of_one("logarithm")
caffe_gpu_abs = _of_one("absolute")
caffe_gpu_sqr = _of_one("square")
caffe_gpu_sqrt = _of_one("square_root")
caffe_gpu_sign = _of_one("sign")


def caffe_gpu_powx(N: int, A: DeviceArray, b: float, Y: DeviceArray) -> None:
    """Y = A to the power b."""
    _check_each(N, A, Y)
    kernel("math.cu", "power")(N, A, b, Y)


def caffe_gpu_add_bias(
    outer: int, channels: int, inner: int, b: DeviceArray, Y: DeviceArray
) -> None:
    """Y[n, c, i] += b[c], where Y is outer × channels × inner."""
    count = outer * channels * inner
    _check((count, Y), (channels, b))
    kernel("math.cu", "add_bias")(count, channels, inner, b, Y)


def caffe_gpu_sum_channels(
    outer: int, channels: int, inner: int, X: DeviceArray, y: DeviceArray
) -> None:
    """y[c] = the sum of X[n, c, i] over n and i."""
    _check((outer * channels * inner, X), (channels, y))
    if outer * inner <= THREADS:
        kernel("reduce.cu", "sum_short_channels")(channels, outer, inner, X, y)
    else:
        kernel("reduce.cu", "sum_channels").one_block_each(channels, outer, inner, X, y)


def philox_key(rng: np.random.Generator) -> int:
    """Draw the key for one launch, so that the host's seed decides the GPU's numbers."""
    return int(rng.integers(2**64, dtype=np.uint64))


def caffe_gpu_rng_uniform(
    N: int, a: float, b: float, R: DeviceArray, rng: np.random.Generator
) -> None:
    """Fill R with draws that are spread evenly from a to b."""
    if not a <= b:
        raise MathError(f"A uniform range cannot go from {a} down to {b}.")
    _check((N, R))
    kernel("random.cu", "uniform")(N, a, b, R, philox_key(rng))


def caffe_gpu_rng_gaussian(
    N: int, mu: float, sigma: float, R: DeviceArray, rng: np.random.Generator
) -> None:
    """Fill R with normal draws of mean mu and standard deviation sigma."""
    if not sigma >= 0:
        raise MathError(f"A standard deviation cannot be {sigma}.")
    _check((N, R))
    kernel("random.cu", "gaussian")(N, mu, sigma, R, philox_key(rng))


def caffe_gpu_rng_bernoulli(N: int, p: float, R: DeviceArray, rng: np.random.Generator) -> None:
    """Fill R, of any numeric type or bool, with 1 at probability p and otherwise 0."""
    if not 0 <= p <= 1:
        raise MathError(f"A probability must be from 0 to 1, not {p}.")
    _check((N, R), floats_only=False)
    kernel("random.cu", "bernoulli")(N, p, R, philox_key(rng))


def window_struct(window: Window, image_shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return the fields of `struct Window` in kernels/common.cuh, for images (N, C, H, W)."""
    return (*image_shape[2:], *window.kernel, *window.stride, *window.dilation, *window.pads)


def _patch_arguments(
    X: DeviceArray, window: Window, piece: Piece, col: DeviceArray
) -> tuple[DeviceArray, tuple[int, ...], tuple[int, ...]]:
    """Check both buffers. Return the piece's images, and the two structs of kernels/im2col.cu."""
    images = X[piece.images.start : piece.images.stop]
    patch = X.shape[1] * window.kernel[0] * window.kernel[1]
    _check((len(piece.images) * X[:1].size, images), (patch * piece.size, col))
    fields = (*piece.shape, piece.rows.start, piece.columns.start)
    return images, window_struct(window, X.shape), fields


def im2col_gpu(X: DeviceArray, window: Window, piece: Piece, col: DeviceArray) -> None:
    """Copy the patch under each window position of a piece into a column of `col`."""
    images, *structs = _patch_arguments(X, window, piece, col)
    kernel("im2col.cu", "im2col")(X.shape[1] * piece.size, X.shape[1], *structs, images, col)


def col2im_gpu(col: DeviceArray, window: Window, piece: Piece, X: DeviceArray) -> None:
    """Add each value of `col` to the pixel of X that `im2col_gpu` would have copied it from."""
    images, *structs = _patch_arguments(X, window, piece, col)
    kernel("im2col.cu", "col2im")(images.size, X.shape[1], *structs, col, images)
