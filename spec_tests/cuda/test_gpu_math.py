"""The caffe_gpu_* twins, against formulas worked out by numpy in float64."""

import dataclasses
import inspect

import numpy as np
import pytest

from minicaffe.context import CPUContext, MathFunctions
from minicaffe.cuda import CUDAContext, DeviceArray, to_device
from minicaffe.cuda import math_functions as gpu
from minicaffe.errors import DeviceError, MathError
from minicaffe.im2col import Piece, Window, col2im, im2col

pytestmark = [pytest.mark.gpu, pytest.mark.spec("GPU-1")]

floats = pytest.mark.parametrize("dtype", [np.float32, np.float64])
flags = [(False, False), (False, True), (True, False), (True, True)]


def assert_close(actual, expected, dtype):
    tolerance = 2e-5 if dtype == np.float32 else 1e-12
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.spec("CTX-1")
def test_each_twin_has_the_parameters_of_its_cpu_function():
    for field in dataclasses.fields(MathFunctions):
        cpu, twin = (getattr(context.math, field.name) for context in (CPUContext, CUDAContext))
        assert list(inspect.signature(twin).parameters) == list(inspect.signature(cpu).parameters)


# The call, on (n, a, b, y), and the y that it must leave. a is positive.
ELEMENTWISE = {
    "axpy": (lambda n, a, b, y: gpu.caffe_gpu_axpy(n, 0.3, b, y), lambda a, b, y: 0.3 * b + y),
    "axpby": (
        lambda n, a, b, y: gpu.caffe_gpu_axpby(n, 0.3, b, -2, y),
        lambda a, b, y: 0.3 * b - 2 * y,
    ),
    "scal": (lambda n, a, b, y: gpu.caffe_gpu_scal(n, 0.3, y), lambda a, b, y: 0.3 * y),
    "scale": (lambda n, a, b, y: gpu.caffe_gpu_scale(n, 0.3, b, y), lambda a, b, y: 0.3 * b),
    "add_scalar": (lambda n, a, b, y: gpu.caffe_gpu_add_scalar(n, 0.3, y), lambda a, b, y: y + 0.3),
    "set": (lambda n, a, b, y: gpu.caffe_gpu_set(n, 0.3, y), lambda a, b, y: 0 * y + 0.3),
    "add": (gpu.caffe_gpu_add, lambda a, b, y: a + b),
    "sub": (gpu.caffe_gpu_sub, lambda a, b, y: a - b),
    "mul": (gpu.caffe_gpu_mul, lambda a, b, y: a * b),
    "mul_in_place": (lambda n, a, b, y: gpu.caffe_gpu_mul(n, y, y, y), lambda a, b, y: y * y),
    "div": (lambda n, a, b, y: gpu.caffe_gpu_div(n, b, a, y), lambda a, b, y: b / a),
    "maximum": (gpu.caffe_gpu_maximum, lambda a, b, y: np.maximum(a, b)),
    "exp": (lambda n, a, b, y: gpu.caffe_gpu_exp(n, b, y), lambda a, b, y: np.exp(b)),
    "log": (lambda n, a, b, y: gpu.caffe_gpu_log(n, a, y), lambda a, b, y: np.log(a)),
    "abs": (lambda n, a, b, y: gpu.caffe_gpu_abs(n, b, y), lambda a, b, y: abs(b)),
    "sqr": (lambda n, a, b, y: gpu.caffe_gpu_sqr(n, b, y), lambda a, b, y: b * b),
    "sqrt": (lambda n, a, b, y: gpu.caffe_gpu_sqrt(n, a, y), lambda a, b, y: a**0.5),
    "sign": (lambda n, a, b, y: gpu.caffe_gpu_sign(n, b, y), lambda a, b, y: np.sign(b)),
    "powx": (lambda n, a, b, y: gpu.caffe_gpu_powx(n, a, -0.75, y), lambda a, b, y: a**-0.75),
}


@floats
@pytest.mark.parametrize("name", ELEMENTWISE)
def test_elementwise_twins_write_their_first_n_elements_and_no_others(name, dtype, rng):
    call, formula = ELEMENTWISE[name]
    # A start of 1 leaves the buffers unaligned for wide loads.
    for start, n in [(0, 0), (0, 1), (0, 1003), (1, 1003), (0, 1010)]:
        a, b, y = rng.standard_normal((3, 1010)).astype(dtype)
        a, b[2] = abs(a) + 0.1, 0
        buffers = [to_device(array) for array in (a, b, y)]
        call(n, *[buffer[start:] for buffer in buffers])
        expected, part = y.astype(float), slice(start, start + n)
        expected[part] = formula(*[array[part].astype(float) for array in (a, b, y)])
        assert_close(buffers[2].get(), expected, dtype)


@pytest.mark.parametrize("start", [0, 1])
def test_axpy_covers_an_array_that_is_larger_than_its_grid(start, rng, monkeypatch):
    monkeypatch.setattr("minicaffe.cuda.kernel.MAX_BLOCKS", 2)
    x, y = rng.standard_normal((2, 5003))
    result = to_device(y)[start:]
    gpu.caffe_gpu_axpy(result.size, 2, to_device(x)[start:], result)
    assert_close(result.get(), (2 * x + y)[start:], np.float64)


@floats
@pytest.mark.parametrize("rate_type", [np.float32, np.float64])
def test_a_factor_may_be_a_buffer_on_the_device(dtype, rate_type, rng):
    x, y = rng.standard_normal((2, 301)).astype(dtype)
    half, X, Y = to_device(np.array(0.5, rate_type)), to_device(x), to_device(y)
    gpu.caffe_gpu_axpy(301, half, X, Y)
    gpu.caffe_gpu_axpby(301, half, X, 3, Y)
    gpu.caffe_gpu_scal(301, half, Y)
    assert_close(Y.get(), x + 1.5 * y, dtype)


def test_with_beta_0_a_nan_in_the_output_does_not_survive():
    ones = to_device(np.ones(9))
    for call in (
        lambda y: gpu.caffe_gpu_axpby(3, 3, ones, 0, y),
        lambda y: gpu.caffe_gpu_gemv(False, 3, 3, 1, ones, ones, 0, y),
        lambda y: gpu.caffe_gpu_gemm(False, False, 1, 3, 3, 1, ones, ones, 0, y),
        lambda y: gpu.tiled_gemm(False, False, 1, 3, 3, 1, ones, ones, 0, y),
    ):
        y = to_device(np.full(3, np.nan))
        call(y)
        assert y.get().tolist() == [3, 3, 3]


def test_maximum_and_sign_pass_a_nan_on():
    a, b, y = to_device([np.nan, 1.0]), to_device([1.0, np.nan]), to_device([0.0, 0.0])
    gpu.caffe_gpu_maximum(2, a, b, y)
    assert np.isnan(y.get()).all()
    gpu.caffe_gpu_sign(2, a, y)
    np.testing.assert_array_equal(y.get(), [np.nan, 1])


@pytest.mark.parametrize(
    ("dtype", "value"), [(np.int32, -7), (np.int64, 2**60 + 1), (np.uint8, 200), (np.bool_, True)]
)
def test_set_fills_any_type_of_number(dtype, value):
    y = to_device(np.zeros(40, dtype))
    gpu.caffe_gpu_set(37, value, y)
    assert y.get().tolist() == [value] * 37 + [0] * 3


@floats
@pytest.mark.parametrize("gemm", [gpu.caffe_gpu_gemm, gpu.tiled_gemm], ids=["cublas", "tiled"])
@pytest.mark.parametrize(("trans_a", "trans_b"), flags)
def test_gemm(gemm, trans_a, trans_b, dtype, rng):
    for m, n, k in [(19, 35, 21), (1, 1, 1), (3, 1, 40), (0, 4, 2), (4, 0, 2), (4, 3, 0)]:
        a, b, c = (rng.standard_normal(shape).astype(dtype) for shape in [(m, k), (k, n), (m, n)])
        A, B, C = to_device(a.T if trans_a else a), to_device(b.T if trans_b else b), to_device(c)
        gemm(trans_a, trans_b, m, n, k, 0.7, A, B, -0.3, C)
        assert_close(C.get(), 0.7 * (a.astype(float) @ b) - 0.3 * c.astype(float), dtype)


@floats
@pytest.mark.parametrize(("transposed", "without_cublas"), flags)
def test_gemv(transposed, without_cublas, dtype, rng, monkeypatch):
    if without_cublas:
        monkeypatch.setattr(to_device([0]).device, "blas", None)
    for shape in [(19, 35), (1, 4), (0, 3), (3, 0)]:
        a = rng.standard_normal(shape).astype(dtype)
        matrix = (a.T if transposed else a).astype(float)
        y, x = (rng.standard_normal(length).astype(dtype) for length in matrix.shape)
        Y = to_device(y)
        gpu.caffe_gpu_gemv(transposed, *shape, 0.7, to_device(a), to_device(x), -0.3, Y)
        assert_close(Y.get(), 0.7 * matrix @ x - 0.3 * y.astype(float), dtype)


@floats
@pytest.mark.parametrize("n", [0, 1, 255, 9001])
def test_dot_and_asum(n, dtype, rng):
    x, y = rng.uniform(-1, 2, (2, n + 3)).astype(dtype)
    X, Y = to_device(x), to_device(y)
    assert_close(gpu.caffe_gpu_dot(n, X, Y), x[:n].astype(float) @ y[:n], dtype)
    assert_close(gpu.caffe_gpu_asum(n, X), abs(x[:n]).sum(dtype=float), dtype)


@floats
@pytest.mark.parametrize("shape", [(3, 5, 7), (9, 3, 101), (300, 2, 1), (2, 300, 1), (0, 3, 4)])
def test_add_bias_and_sum_channels(shape, dtype, rng):
    x, bias = rng.random(shape).astype(dtype), rng.random(shape[1]).astype(dtype)
    X, b = to_device(x), to_device(bias)
    gpu.caffe_gpu_add_bias(*shape, b, X)
    gpu.caffe_gpu_sum_channels(*shape, X, b)
    expected = x.astype(float) + bias[:, None]
    assert_close(X.get(), expected, dtype)
    assert_close(b.get(), expected.sum(axis=(0, 2)), dtype)


@floats
@pytest.mark.parametrize(
    ("window", "piece"),
    [
        (Window((3, 2)), Piece(range(3), range(7), range(10))),
        (Window((3, 2), (2, 3), (2, 1), (1, 2, 0, 3)), Piece(range(3), range(3), range(5))),
        (
            Window((2, 3), (1, 2), (1, 2), (2, 1, 1, 0)),
            Piece(range(1, 3), range(2, 7), range(1, 4)),
        ),
        (Window((2, 2)), Piece(range(0), range(8), range(10))),
    ],
)
def test_im2col_and_col2im_agree_with_the_cpu(window, piece, dtype, rng):
    x = rng.standard_normal((3, 2, 9, 11)).astype(dtype)
    col = np.empty((2 * window.kernel[0] * window.kernel[1], piece.size), dtype)
    X, COL = to_device(x), DeviceArray.empty(col.shape, dtype)
    im2col(x, window, piece, col)
    gpu.im2col_gpu(X, window, piece, COL)
    np.testing.assert_array_equal(COL.get(), col)

    col = rng.standard_normal(col.shape).astype(dtype)
    col2im(col, window, piece, x)
    gpu.col2im_gpu(to_device(col), window, piece, X)
    assert_close(X.get(), x, dtype)


def draw(function, *parameters, dtype=np.float32, seed=1, n=40_001):
    out = DeviceArray.empty((n,), dtype)
    function(n, *parameters, out, np.random.default_rng(seed))
    return out.get()


@floats
def test_random_twins_have_their_distributions(dtype):
    quantiles = [0.1, 0.25, 0.5, 0.75, 0.9]
    uniform = draw(gpu.caffe_gpu_rng_uniform, -1, 3, dtype=dtype)
    assert -1 <= uniform.min() < -0.99 and 2.99 < uniform.max() <= 3
    np.testing.assert_allclose(np.quantile(uniform, quantiles), [-0.6, 0, 1, 2, 2.6], atol=0.04)
    assert abs(np.corrcoef(uniform[1:], uniform[:-1])[0, 1]) < 0.02

    normal = (draw(gpu.caffe_gpu_rng_gaussian, 5, 2, dtype=dtype) - 5) / 2
    expected = [-1.2816, -0.6745, 0, 0.6745, 1.2816]
    np.testing.assert_allclose(np.quantile(normal, quantiles), expected, atol=0.04)


@pytest.mark.parametrize("dtype", [np.bool_, np.int32, np.float32])
def test_bernoulli(dtype):
    assert draw(gpu.caffe_gpu_rng_bernoulli, 0.3, dtype=dtype).mean() == pytest.approx(
        0.3, abs=0.01
    )
    assert draw(gpu.caffe_gpu_rng_bernoulli, 1, dtype=dtype, n=999).all()
    assert not draw(gpu.caffe_gpu_rng_bernoulli, 0, dtype=dtype, n=999).any()


@pytest.mark.spec("CTX-3")
def test_the_generator_decides_the_numbers():
    first, again, other = (draw(gpu.caffe_gpu_rng_uniform, 0, 1, seed=s, n=99) for s in (1, 1, 2))
    assert (first == again).all() and (first != other).all()


def test_philox_gives_its_published_answer_for_a_zero_counter_and_key(monkeypatch):
    # Random123's known-answer test for Philox 4x32-10 starts 6627e8d5 e169c58d.
    monkeypatch.setattr(gpu, "philox_key", lambda rng: 0)
    (value,) = draw(gpu.caffe_gpu_rng_uniform, 0, 1, dtype=np.float64, n=1)
    assert value == (0x6627E8D5_E169C58D >> 11) / 2**53


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: gpu.caffe_gpu_exp(7, x, x), "Cannot take 7 elements from a buffer of 6"),
        (lambda x: gpu.caffe_gpu_exp(-1, x, x), "Cannot take -1"),
        (lambda x: gpu.caffe_gpu_add(6, x, to_device(np.ones(6)), x), "float32 and float64"),
        (lambda x: gpu.caffe_gpu_axpy(6, 1, np.ones(6, "f"), x), "DeviceArray, not ndarray"),
        (lambda x: gpu.caffe_gpu_scal(2, 2, to_device([1, 2])), "float32 or float64, not int64"),
        (lambda x: gpu.caffe_gpu_gemm(0, 0, 2, 3, 3, 1, x, x, 0, x), "Cannot take 9"),
        (lambda x: gpu.caffe_gpu_gemm(0, 0, -1, -1, -1, 1, x, x, 0, x), "negative"),
        (lambda x: gpu.caffe_gpu_rng_uniform(6, 1, 0, x, None), "range"),
        (lambda x: gpu.caffe_gpu_rng_gaussian(6, 0, -1, x, None), "deviation"),
        (lambda x: gpu.caffe_gpu_rng_bernoulli(6, 1.5, x, None), "probability"),
        (lambda x: gpu.caffe_copy(7, x, np.ones(9, "f")), "Cannot take 7"),
        (lambda x: gpu.caffe_copy(6, np.ones(6), x), "float64 and float32"),
        (lambda x: gpu.caffe_copy(6, x, np.ones(12, "f")[::2]), "not contiguous"),
        (lambda x: gpu.caffe_copy(6, x, np.frombuffer(bytes(24), "f")), "read-only"),
        (lambda x: x.reshape((4, 2)), "Cannot reshape"),
        (lambda x: x[::2], "sliced only"),
    ],
)
def test_a_bad_buffer_is_refused_and_nothing_is_written(call, message):
    x = to_device(np.arange(6, dtype=np.float32))
    with pytest.raises(MathError, match=message):
        call(x)
    assert x.get().tolist() == [0, 1, 2, 3, 4, 5]


def test_numpy_integers_may_be_counts():
    x, n = to_device(np.ones(4)), np.int64(2)
    gpu.caffe_gpu_scal(n, np.float32(3), x)
    gpu.caffe_copy(n, x, x[2:])
    for gemm in (gpu.caffe_gpu_gemm, gpu.tiled_gemm):
        y = to_device(np.ones(4))
        gemm(np.True_, np.False_, n, n, n, 1, x, x, 0, y)
        assert gpu.caffe_gpu_asum(n, y) == 36


@pytest.mark.spec("GPU-2")
@pytest.mark.parametrize(("from_device", "to_the_device"), flags)
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int64, np.bool_])
def test_caffe_copy_goes_in_any_direction(from_device, to_the_device, dtype, rng):
    x, y = rng.integers(0, 3, (2, 50)).astype(dtype)
    expected = [*x[:33], *y[33:]]
    X, Y = to_device(x) if from_device else x, to_device(y) if to_the_device else y
    gpu.caffe_copy(33, X, Y)
    gpu.caffe_copy(33, Y, Y)
    assert (Y.get() if to_the_device else Y).tolist() == expected


@pytest.mark.spec("GPU-2")
def test_a_device_array_never_becomes_a_numpy_array_unasked():
    with pytest.raises(DeviceError, match=r"get\(\)"):
        np.asarray(to_device([1.0]))


@pytest.mark.spec("GPU-2")
def test_a_view_keeps_its_memory_alive(rng):
    x = rng.random((5, 4, 3))
    view = to_device(x)[1:-1].reshape((-1, 3))[2:]
    np.testing.assert_array_equal(view.get(), x[1:-1].reshape(-1, 3)[2:])


@pytest.mark.spec("GPU-1")
@pytest.mark.parametrize(
    ("call", "apart"),
    [
        (lambda x, y: gpu.caffe_gpu_gemm(False, False, 2, 3, 2, 1, x, x[10:], 0, y), 4),
        (lambda x, y: gpu.tiled_gemm(False, False, 2, 2, 3, 1, x[10:], x, 0, y), 6),
        (lambda x, y: gpu.caffe_gpu_gemv(False, 2, 3, 1, x[10:], x, 0, y), 3),
        (lambda x, y: gpu.caffe_gpu_copy(5, x, y), 5),
        (lambda x, y: gpu.caffe_gpu_copy(5, y, x), 5),
        (lambda x, y: gpu.caffe_gpu_axpy(3, 2, x, y), 3),
        (lambda x, y: gpu.caffe_gpu_scale(3, 2, y, x), 3),
        (lambda x, y: gpu.caffe_gpu_add(4, x[10:], x, y), 4),
        (lambda x, y: gpu.caffe_gpu_powx(4, x, 2, y), 4),
    ],
)
def test_a_result_may_begin_where_an_input_ends_and_no_sooner(call, apart, rng):
    values = rng.random(16)
    x = to_device(values)
    with pytest.raises(MathError, match="cannot overlap an input"):
        call(x, x[apart - 1 :])
    assert np.array_equal(x.get(), values)
    call(x, x[apart:])
    assert not np.array_equal(x.get(), values)


@pytest.mark.spec("GPU-1")
def test_a_product_cannot_work_in_place():
    x = to_device(np.arange(4.0))
    with pytest.raises(MathError, match="cannot overlap an input"):
        gpu.caffe_gpu_gemm(False, False, 2, 2, 2, 1, x, x, 0, x)
