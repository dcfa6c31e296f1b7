"""MATH-1 to MATH-6: Caffe's math functions, against numpy's mathematics."""

import numpy as np
import pytest

from minicaffe import math_functions as m
from minicaffe.errors import MathError
from minicaffe.math_functions import caffe_cpu_gemm
from spec_tests.harness.running import assert_close, assert_same, floats, refused

both_floats = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@pytest.mark.spec("MATH-1")
@both_floats
@pytest.mark.parametrize("trans_a", [m.CblasNoTrans, m.CblasTrans], ids=["A", "At"])
@pytest.mark.parametrize("trans_b", [m.CblasNoTrans, m.CblasTrans], ids=["B", "Bt"])
def test_gemm(rng, dtype, trans_a, trans_b):
    a, b, c = (rng.standard_normal(shape).astype(dtype) for shape in [(2, 4), (4, 3), (2, 3)])
    stored_a, stored_b = (a.T if trans_a else a).flatten(), (b.T if trans_b else b).flatten()
    for alpha, beta in [(1, 0), (1, 1), (2, 0), (-0.5, 3)]:
        result = c.copy()
        m.caffe_cpu_gemm(trans_a, trans_b, 2, 3, 4, alpha, stored_a, stored_b, beta, result)
        assert_close(result, alpha * a @ b + beta * c)


@pytest.mark.spec("MATH-1")
def test_the_transpose_flags_mean_what_they_say():
    for flag, expected in [(m.CblasNoTrans, [1, 3]), (m.CblasTrans, [1, 2])]:
        y = floats(0, 0)
        m.caffe_cpu_gemv(flag, 2, 2, 1, floats(1, 2, 3, 4), floats(1, 0), 0, y)
        assert y.tolist() == expected


@pytest.mark.spec("MATH-1")
@both_floats
@pytest.mark.parametrize("trans", [m.CblasNoTrans, m.CblasTrans], ids=["A", "At"])
def test_gemv(rng, dtype, trans):
    a = rng.standard_normal((2, 3)).astype(dtype)
    matrix = a.T if trans else a
    y, x = (rng.standard_normal(size).astype(dtype) for size in matrix.shape)
    expected = 2 * matrix @ x - 0.5 * y
    m.caffe_cpu_gemv(trans, 2, 3, 2, a, x, -0.5, y)
    assert_close(y, expected)


@pytest.mark.spec("MATH-2")
@pytest.mark.parametrize(
    "call",
    [
        lambda x, y: m.caffe_cpu_axpby(1, 6, x, 0, y),
        lambda x, y: m.caffe_cpu_scale(1, 6, x, y),
        lambda x, y: m.caffe_cpu_gemm(False, False, 1, 1, 1, 1, x, floats(6), 0, y),
        lambda x, y: m.caffe_cpu_gemm(False, False, 1, 1, 1, 2, x, floats(3), 0, y),
        lambda x, y: m.caffe_cpu_gemv(False, 1, 1, 2, x, floats(3), 0, y),
    ],
    ids=["axpby", "scale", "gemm", "scaled-gemm", "gemv"],
)
def test_with_beta_zero_a_nan_in_the_output_does_not_survive(call):
    y = floats(np.nan)
    call(floats(2), y)
    assert y == 12


def blas(name, call, formula):
    return pytest.param(call, formula, marks=pytest.mark.spec("MATH-2", "MATH-6"), id=name)


def each(name, call, formula):
    return pytest.param(call, formula, marks=pytest.mark.spec("MATH-4", "MATH-6"), id=name)


def unary(name, formula):
    return each(name, lambda n, a, b, y: getattr(m, name)(n, a, y), formula)


def binary(name, formula):
    return each(name, getattr(m, name), formula)


# Each is a call on (N, A, B, Y), and what it leaves in Y. B is positive.
VECTOR_FUNCTIONS = [
    blas("axpy", lambda n, a, b, y: m.caffe_axpy(n, 3, a, y), lambda a, b, y: 3 * a + y),
    blas("axpy-1", lambda n, a, b, y: m.caffe_axpy(n, 1, a, y), lambda a, b, y: a + y),
    blas("axpby", lambda n, a, b, y: m.caffe_axpby(n, 3, a, -2, y), lambda a, b, y: 3 * a - 2 * y),
    blas("axpby-1", lambda n, a, b, y: m.caffe_cpu_axpby(n, 3, a, 1, y), lambda a, b, y: 3 * a + y),
    blas("scal", lambda n, a, b, y: m.caffe_scal(n, 3, y), lambda a, b, y: 3 * y),
    blas("scale", lambda n, a, b, y: m.caffe_cpu_scale(n, 3, a, y), lambda a, b, y: 3 * a),
    blas("add_scalar", lambda n, a, b, y: m.caffe_add_scalar(n, 3, y), lambda a, b, y: y + 3),
    binary("caffe_add", lambda a, b, y: a + b),
    binary("caffe_sub", lambda a, b, y: a - b),
    binary("caffe_mul", lambda a, b, y: a * b),
    binary("caffe_div", lambda a, b, y: a / b),
    binary("caffe_maximum", lambda a, b, y: np.where(a > b, a, b)),
    unary("caffe_exp", lambda a, b, y: np.e**a),
    unary("caffe_abs", lambda a, b, y: abs(a)),
    unary("caffe_sqr", lambda a, b, y: a * a),
    unary("caffe_cpu_sign", lambda a, b, y: (a > 0) * 1 - (a < 0)),
    each("caffe_log", lambda n, a, b, y: m.caffe_log(n, b, y), lambda a, b, y: np.log(b)),
    each("caffe_sqrt", lambda n, a, b, y: m.caffe_sqrt(n, b, y), lambda a, b, y: b**0.5),
    each("caffe_powx", lambda n, a, b, y: m.caffe_powx(n, b, 1.5, y), lambda a, b, y: b**1.5),
]


def buffers(dtype):
    rows = [[3, -1.5, 0, 0.5, 9, 9], [2, 0.25, 4, 7, 9, 9], [5, -6, 1.25, 8, 11, 12]]
    return np.array(rows, dtype)


@both_floats
@pytest.mark.parametrize(("call", "formula"), VECTOR_FUNCTIONS)
def test_only_the_first_n_elements_of_the_destination_change(dtype, call, formula):
    a, b, y = actual = buffers(dtype)
    expected = buffers(dtype)
    expected[2, :4] = formula(*expected[:, :4])
    assert call(4, a, b.reshape(3, 2), y.reshape(2, 3)) is None
    assert_close(actual, expected, rtol=np.finfo(dtype).eps * 8, atol=0)


@pytest.mark.parametrize(("call", "formula"), VECTOR_FUNCTIONS)
def test_the_destination_may_be_a_source(call, formula):
    a, b, _ = buffers(np.float32)
    expected = formula(a, b, a)
    call(6, a, b, a)
    assert_close(a, expected)


@pytest.mark.parametrize(("call", "formula"), VECTOR_FUNCTIONS)
def test_a_destination_that_would_swallow_the_result_is_refused(call, formula):
    a, b, y = buffers(np.float32)
    with refused("contiguous", error=MathError):
        call(3, a, b, y[::2])
    with refused("6", "5", error=MathError):
        call(6, a, b, y[:5])
    with refused("int32", error=MathError):
        call(6, *buffers(np.int32))
    y.flags.writeable = False
    with refused("read-only", error=MathError):
        call(6, a, b, y)


@pytest.mark.spec("MATH-6")
@pytest.mark.parametrize(
    "call",
    [
        lambda x, y: m.caffe_axpy(4, 2, x, y),
        lambda x, y: m.caffe_cpu_axpby(4, 2, x, 3, y),
        lambda x, y: m.caffe_add(4, y, x, y),
        lambda x, y: m.caffe_powx(4, x, 2, y),
        lambda x, y: m.caffe_copy(4, x, y),
        lambda x, y: m.caffe_cpu_dot(4, y, x),
        lambda x, y: m.caffe_cpu_gemm(False, False, 2, 2, 2, 1, x, floats(1, 2, 3, 4), 0, y),
        lambda x, y: m.caffe_cpu_gemm(False, False, 2, 2, 2, 1, floats(1, 2, 3, 4), x, 0, y),
        lambda x, y: m.caffe_add_bias(1, 4, 1, x, y),
        lambda x, y: m.caffe_sum_channels(1, 4, 1, x, y),
    ],
    ids=["axpy", "axpby", "add", "powx", "copy", "dot", "gemm-a", "gemm-b", "bias", "channels"],
)
def test_a_bad_source_is_refused_before_anything_is_written(call):
    y = floats(1, 2, 3, 4)
    sources = [
        (np.ones(4), ["mixed", "float64", "float32"]),
        (floats(1, 2, 3), ["4 elements", "of 3"]),
        (np.ones(8, np.float32)[::2], ["contiguous"]),
        ([1.0] * 4, ["numpy array", "list"]),
    ]
    for source, facts in sources:
        with refused(*facts, error=MathError):
            call(source, y)
    assert y.tolist() == [1, 2, 3, 4]


@pytest.mark.spec("MATH-6")
def test_a_length_of_zero_does_nothing_and_a_negative_one_is_refused():
    y = floats(1, 2)
    m.caffe_scal(0, 5, y)
    with refused("-1", error=MathError):
        m.caffe_scal(-1, 5, y)
    assert y.tolist() == [1, 2]


@pytest.mark.spec("MATH-2")
def test_a_factor_may_be_a_buffer_of_one_element():
    y = floats(1, 2)
    m.caffe_axpy(2, floats(10), floats(3, 4), y)
    m.caffe_scal(2, np.array(2, np.float32), y)
    assert y.tolist() == [62, 84]


@pytest.mark.spec("MATH-2")
@both_floats
def test_dot_and_asum_return_numbers(dtype):
    a, b, _ = buffers(dtype)
    results = m.caffe_cpu_dot(4, a, b), m.caffe_cpu_asum(4, a)
    assert results == (6 - 0.375 + 3.5, 5)
    assert {type(result) for result in results} == {float}


@pytest.mark.spec("MATH-3")
@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.float64])
def test_set_and_copy(dtype):
    x, y = np.arange(4, dtype=dtype), np.full(4, 9, dtype)
    m.caffe_set(2, -7, x)
    m.caffe_copy(3, x, y)
    assert_same(x, np.array([-7, -7, 2, 3], dtype))
    assert_same(y, np.array([-7, -7, 2, 9], dtype))


@pytest.mark.spec("MATH-3")
def test_copy_onto_itself_does_nothing_at_all():
    x = floats(1, 2)
    x.flags.writeable = False
    m.caffe_copy(2, x, x)
    with refused("read-only", error=MathError):
        m.caffe_copy(2, floats(3, 4), x)


@pytest.mark.spec("MATH-4")
def test_add_bias_and_sum_channels_work_along_the_middle_axis(rng):
    x, bias, sums = rng.standard_normal((2, 3, 4)), rng.standard_normal(3), np.full(3, np.nan)
    y = x.flatten()
    m.caffe_add_bias(2, 3, 4, bias, y)
    m.caffe_sum_channels(2, 3, 4, x, sums)
    assert_close(y.reshape(x.shape), x + bias[:, None])
    assert_close(sums, x.sum(axis=(0, 2)))


def sample(function, *parameters, dtype=np.float32, seed=1):
    buffer = np.full(20_001, 9, dtype)
    function(20_000, *parameters, buffer, np.random.default_rng(seed))
    assert buffer[-1] == np.array(9, dtype)
    return buffer[:-1]


@pytest.mark.spec("MATH-5")
@both_floats
def test_uniform(dtype):
    quantiles = np.quantile(sample(m.caffe_rng_uniform, -2, 6, dtype=dtype), [0, 0.25, 0.5, 1])
    assert quantiles == pytest.approx([-2, 0, 2, 6], abs=0.1)
    assert -2 <= quantiles[0] <= quantiles[-1] <= 6


@pytest.mark.spec("MATH-5")
@both_floats
def test_gaussian(dtype):
    values = sample(m.caffe_rng_gaussian, 5, 2, dtype=dtype)
    assert np.quantile(values, [0.0228, 0.1587, 0.5, 0.8413]) == pytest.approx(
        [1, 3, 5, 7], abs=0.1
    )


@pytest.mark.spec("MATH-5")
@pytest.mark.parametrize("dtype", [np.int32, np.float32, bool])
def test_bernoulli(dtype):
    values = sample(m.caffe_rng_bernoulli, 0.2, dtype=dtype)
    assert set(values.tolist()) == {0, 1}
    assert values.mean() == pytest.approx(0.2, abs=0.01)


@pytest.mark.spec("MATH-5")
@pytest.mark.parametrize(
    "call",
    [(m.caffe_rng_uniform, 0, 1), (m.caffe_rng_gaussian, 0, 1), (m.caffe_rng_bernoulli, 0.5)],
    ids=["uniform", "gaussian", "bernoulli"],
)
def test_draws_come_from_the_generator_that_is_handed_in(call):
    assert_same(sample(*call, seed=1), sample(*call, seed=1))
    assert not np.array_equal(sample(*call, seed=1), sample(*call, seed=2))


@pytest.mark.spec("MATH-5")
def test_a_distribution_may_be_a_single_point():
    assert set(sample(m.caffe_rng_uniform, 3, 3)) == set(sample(m.caffe_rng_gaussian, 3, 0)) == {3}
    assert [set(sample(m.caffe_rng_bernoulli, p)) for p in (0, 1)] == [{0}, {1}]


@pytest.mark.spec("MATH-5")
@pytest.mark.parametrize(
    "call",
    [
        (m.caffe_rng_uniform, 2, 1.5),
        (m.caffe_rng_gaussian, 0, -0.5),
        (m.caffe_rng_gaussian, 0, np.nan),
        (m.caffe_rng_bernoulli, -0.5),
        (m.caffe_rng_bernoulli, 1.5),
    ],
    ids=["range", "sigma", "nan", "below", "above"],
)
def test_an_impossible_distribution_is_refused(call):
    with refused(str(call[-1]), error=MathError):
        sample(*call)


@pytest.mark.spec("MATH-6")
def test_negative_sizes_are_refused_though_their_products_are_positive():
    with pytest.raises(MathError, match="-2, -2 and -2"):
        m.caffe_cpu_gemm(False, False, -2, -2, -2, 1, np.ones(4), np.ones(4), 0, np.ones(4))


@pytest.mark.spec("MATH-1", "MATH-6")
@pytest.mark.parametrize("sizes", [(-1, 0, 0), (0, -1, 0), (0, 0, -1)])
def test_gemm_refuses_a_negative_size_that_a_0_would_hide(sizes):
    with refused("negative"):
        caffe_cpu_gemm(False, False, *sizes, 1, floats(1), floats(1), 0, floats(1))


@pytest.mark.spec("MATH-1")
def test_a_sum_of_no_products_is_0():
    c = floats(7)
    caffe_cpu_gemm(False, False, 1, 1, 0, 1, floats(), floats(), 0, c)
    assert c.tolist() == [0]
