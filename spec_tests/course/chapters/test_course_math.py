"""Chapter 3: math functions."""

import numpy as np
import pytest

from minicaffe.errors import MathError
from minicaffe.math_functions import (
    caffe_add_bias,
    caffe_axpy,
    caffe_cpu_axpby,
    caffe_cpu_gemm,
    caffe_cpu_gemv,
    caffe_sum_channels,
)
from spec_tests.course.chapters.expecting import (
    expect,
    expect_no_more_steps,
    floats,
    numbers,
    python_steps,
    raises,
    stale,
    step,
)


def stored(matrix, transposed):
    """A matrix as a flat buffer. It is read-only, so that the checker shows it."""
    buffer = (matrix.T if transposed else matrix).flatten()
    buffer.flags.writeable = False
    return buffer


@pytest.mark.spec("MATH-2")
class TestMathAxpy:
    def test_the_result_is_added_into_y(self):
        x, y = floats([1, 2, 3]), floats([10, 20, 30])
        caffe_axpy(3, -2, x, y)
        expect(y, [8, 16, 24], "Write into y's memory: `y = ...` only makes a new array.")
        expect(x, [1, 2, 3])

    def test_only_the_first_n_elements_count_whatever_the_shapes(self):
        x, y = floats([1, 2, 3, 4, 5]), floats([[10, 20], [30, 40]])
        caffe_axpy(3, 1, x, y)
        expect(y, [[11, 22], [33, 40]])

    def test_alpha_may_be_a_buffer(self):
        y = floats([10, 20])
        caffe_axpy(2, floats([[2]]), floats([3, 4]), y)
        expect(y, [16, 28])

    def test_mixed_types_are_refused(self):
        with raises(MathError):
            caffe_axpy(2, 1, np.ones(2, np.float64), floats([1, 2]))


@pytest.mark.spec("MATH-2")
class TestMathAxpby:
    @step("the formula")
    def test_both_are_scaled_and_added(self):
        x, y = floats([1, 2, 3]), floats([10, 20, 30])
        caffe_cpu_axpby(2, 3, x, 0.5, y)
        expect(y, [8, 16, 30])
        expect(x, [1, 2, 3])

    def test_alpha_may_be_a_buffer(self):
        y = floats([[10, 20]])
        caffe_cpu_axpby(2, floats([[0.5]]), floats([2, 4]), 1, y)
        expect(y, [[11, 22]])

    @step("beta is 0")
    def test_with_beta_0_y_is_not_read(self):
        y = floats([np.nan, np.inf])
        caffe_cpu_axpby(2, 3, floats([1, 2]), 0, y)
        expect(y, [3, 6], "0 times NaN is NaN, and so is 0 times infinity.")

    @step("X and Y are one buffer")
    @pytest.mark.parametrize("beta", [3, 0])
    def test_x_may_be_y(self, beta):
        y = floats([1, 10])
        caffe_cpu_axpby(2, 2, y, beta, y)
        expect(y, [2 + beta, 20 + 10 * beta], "Was x read after y had changed?")


@pytest.mark.spec("MATH-1")
class TestMathGemm:
    @step("a plain product")
    def test_a_plain_product_of_flat_buffers(self):
        A, B, C = floats([1, 2, 3, 4, 5, 6]), floats([1, 0, -1]), floats([0, 0])
        caffe_cpu_gemm(False, False, 2, 1, 3, 1, A, B, 0, C)
        expect(C, [-2, -2])

    def test_buffers_may_be_longer_than_their_matrices(self):
        C = floats([0, 7])
        caffe_cpu_gemm(False, False, 1, 1, 2, 1, floats([1, 2, 9]), floats([3, 4, 9]), 0, C)
        expect(C, [11, 7])

    @step("transposed factors")
    @pytest.mark.parametrize("TransA", [False, True])
    @pytest.mark.parametrize("TransB", [False, True])
    def test_either_factor_may_be_stored_transposed(self, rng, TransA, TransB):
        a, b, C = numbers(rng, 2, 3), numbers(rng, 3, 4), np.zeros((2, 4), np.float32)
        A, B = stored(a, transposed=TransA), stored(b, transposed=TransB)
        caffe_cpu_gemm(TransA, TransB, 2, 4, 3, 1, A, B, 0, C)
        expect(C, a @ b)

    @step("alpha and beta")
    @pytest.mark.parametrize(("alpha", "beta"), [(1, 1), (2, 0), (-2, 0.5)])
    def test_alpha_and_beta_scale_the_product_and_the_old_c(self, rng, alpha, beta):
        a, b, old = numbers(rng, 2, 3), numbers(rng, 3, 4), numbers(rng, 2, 4)
        C = old.copy()
        caffe_cpu_gemm(False, False, 2, 4, 3, alpha, a, b, beta, C)
        expect(C, alpha * (a @ b) + beta * old)

    @pytest.mark.parametrize("alpha", [1, 2])
    def test_with_beta_0_c_is_not_read(self, alpha):
        C = floats([np.nan])
        caffe_cpu_gemm(False, False, 1, 1, 2, alpha, floats([1, 2]), floats([3, 4]), 0, C)
        expect(C, [11 * alpha])


@pytest.mark.spec("MATH-1")
class TestMathGemv:
    def test_a_matrix_times_a_vector(self):
        A, y = floats([[1, 2, 3], [4, 5, 6]]), floats([10, 20])
        caffe_cpu_gemv(False, 2, 3, 2, A, floats([1, 0, -2]), 0.5, y)
        expect(y, [-5, -6])

    def test_its_transpose_times_a_vector(self):
        A, y = floats([[1, 2, 3], [4, 5, 6]]), floats([0, 0, 0])
        caffe_cpu_gemv(True, 2, 3, 1, A, floats([1, 10]), 0, y)
        expect(y, [41, 52, 63])

    def test_the_transpose_of_a_tall_matrix(self):
        A, y = floats([[1, 2], [3, 4], [5, 6]]), floats([1, 1])
        caffe_cpu_gemv(True, 3, 2, 2, A, floats([1, 10, 100]), 3, y)
        expect(y, [1065, 1287])


@pytest.mark.spec("MATH-7")
class TestMathBias:
    def test_each_row_of_a_matrix_gets_the_bias(self):
        Y = floats([[1, 2, 3], [4, 5, 6]])
        caffe_add_bias(2, 3, 1, floats([10, 20, 30]), Y)
        expect(Y, [[11, 22, 33], [14, 25, 36]])

    def test_each_pixel_of_a_channel_gets_that_channels_bias(self):
        Y = floats([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 0])
        caffe_add_bias(2, 2, 3, floats([100, 200]), Y)
        expect(Y, [101, 102, 103, 204, 205, 206, 107, 108, 109, 210, 211, 212, 0])


@pytest.mark.spec("MATH-7")
class TestMathSumChannels:
    def test_each_channel_is_summed_over_the_other_two_axes(self, rng):
        X, y = numbers(rng, 2, 3, 4), stale(3)
        caffe_sum_channels(2, 3, 4, X.ravel(), y)
        expect(y, [X[:, 0].sum(), X[:, 1].sum(), X[:, 2].sum()])

    def test_the_steps_of_python_do_not_grow_with_the_data(self):
        X, y = np.ones(20 * 30 * 40, np.float32), stale(30)
        small = python_steps(caffe_sum_channels, 2, 3, 4, X, y)
        large = python_steps(caffe_sum_channels, 20, 30, 40, X, y)
        expect_no_more_steps(large, small)
