"""Chapter 9: the gradients of operators."""

import numpy as np
import pytest

from minicaffe.gradient_checker import finite_differences
from spec_tests.course.chapters import solved_tests
from spec_tests.course.chapters.expecting import expect, floats, numbers, step
from spec_tests.course.chapters.operating import op, run, run_on, slopes
from spec_tests.course.chapters.portable import run_on_pretend_gpu


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def loss_and_gradient(x, labels, *weights, dloss=1.0, **arguments):
    """Return SoftmaxWithLoss as a function of x, and the gradient operator's answer."""
    others = [np.array(labels, np.int32), *(np.array(one, np.float64) for one in weights)]
    p, _ = run("SoftmaxWithLoss", x, *others, outputs=2, **arguments)
    dx = run("SoftmaxWithLossGradient", x, *others, p, np.array(dloss), **arguments)
    return lambda x: run("SoftmaxWithLoss", x, *others, outputs=2, **arguments)[1], dx


@pytest.mark.spec("GRAD-5")
class TestGradFiniteDifferences:
    def test_the_slope_of_a_sum_of_squares(self):
        x = np.array([1.0, -2.0, 3.0])
        expect(finite_differences(lambda x: (x * x).sum(), x, 0.5), [2, -4, 6])
        expect(x, [1, -2, 3], "The caller's x must be as it was.")

    def test_one_element_moves_at_a_time(self):
        x = np.array([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
        expect(finite_differences(np.prod, x, 0.25), [[720, 360, 240], [180, 144, 120]])

    def test_the_step_is_the_one_given(self):
        expect(finite_differences(lambda x: x[0] ** 3, np.array([2.0]), 0.5), [12.25])


@pytest.mark.spec("NUM-7")
class TestGradRelu:
    def test_the_gradient_passes_where_the_output_is_positive(self):
        y, dy = floats([[2, 0, 0.5], [0, 3, 0]]), floats([[10, 20, -30], [-40, 50, 60]])
        expect(run("ReluGradient", y, dy), [[10, 0, -30], [0, 50, 0]])

    def test_dx_may_overwrite_dy(self):
        blobs = run_on({"y": floats([2, 0]), "d": floats([10, 20])}, op("ReluGradient(y, d) -> d"))
        expect(blobs["d"], [10, 0])


@pytest.mark.spec("NUM-7")
class TestGradSigmoid:
    def test_it_agrees_with_finite_differences(self):
        x, dy = np.array([-2.0, 0.0, 1.0]), np.array([3.0, -1.0, 2.0])
        dx = run("SigmoidGradient", sigmoid(x), dy)
        expect(dx, slopes(lambda x: (sigmoid(x) * dy).sum(), x))


@pytest.mark.spec("NUM-7")
class TestGradTest:
    def test_tanh_gradient_agrees_with_finite_differences(self):
        solved_tests.test_tanh_gradient()


@pytest.mark.spec("NUM-3")
class TestGradFc:
    @step("dW")
    def test_dw_agrees_with_finite_differences(self, rng):
        x, w, dy = numbers(rng, 2, 3), numbers(rng, 4, 3), numbers(rng, 2, 4)
        dw, _, _ = run("FCGradient", x, w, dy, outputs=3)
        expect(dw, slopes(lambda w: (x @ w.T * dy).sum(), w))

    @step("db")
    def test_db_agrees_with_finite_differences(self, rng):
        x, w, dy = numbers(rng, 2, 3), numbers(rng, 4, 3), numbers(rng, 2, 4)
        _, db, _ = run("FCGradient", x, w, dy, outputs=3)
        expect(db, slopes(lambda b: ((x @ w.T + b) * dy).sum(), np.zeros(4)))

    @step("dX, if it is wanted")
    def test_dx_agrees_with_finite_differences(self, rng):
        x, w, dy = numbers(rng, 2, 3), numbers(rng, 4, 3), numbers(rng, 2, 4)
        _, _, dx = run("FCGradient", x, w, dy, outputs=3)
        expect(dx, slopes(lambda x: (x @ w.T * dy).sum(), x))

    def test_dx_may_be_left_out(self):
        x, w, dy = floats([[1, 2]]), floats([[3, 4]]), floats([[10]])
        dw, db = run("FCGradient", x, w, dy, outputs=2)
        expect((dw.tolist(), db.tolist()), ([[10, 20]], [10]))

    @step("only the math functions")
    def test_it_uses_only_the_math_functions_and_so_runs_on_any_device(self):
        x, w, dy = floats([[1, 2]]), floats([[3, 4]]), floats([[10]])
        outputs = run_on_pretend_gpu("FCGradient", x, w, dy, outputs=3)
        expect([one.tolist() for one in outputs], [[[10, 20]], [10], [[30, 40]]])

    def test_x_may_be_images(self, rng):
        x, w, dy = numbers(rng, 2, 1, 2, 3), numbers(rng, 4, 6), numbers(rng, 2, 4)
        dw, _ = run("FCGradient", x, w, dy, outputs=2)
        expect(dw, slopes(lambda w: (x.reshape(2, 6) @ w.T * dy).sum(), w))


@pytest.mark.spec("NUM-12")
class TestGradLoss:
    @step("the formula for a plain batch")
    def test_it_is_the_probabilities_less_1_at_each_label_over_the_batch_size(self):
        p, labels = floats([[0.2, 0.2, 0.6], [0.4, 0.4, 0.2]]), np.array([2, 0], np.int32)
        dx = run("SoftmaxWithLossGradient", np.log(p), labels, p, floats(1))
        expect(dx, [[0.1, 0.1, -0.2], [-0.3, 0.2, 0.1]])

    def test_that_agrees_with_finite_differences(self):
        x = np.array([[1.0, -1.0], [0.0, 2.0], [0.5, 0.25]])
        loss, dx = loss_and_gradient(x, labels=[1, 1, 0])
        expect(dx, slopes(loss, x))

    @step("dloss")
    def test_it_is_scaled_by_dloss(self):
        x = np.array([[1.0, -1.0, 0.5], [0.0, 2.0, 1.0]])
        loss, dx = loss_and_gradient(x, labels=[1, 1], dloss=-3.0)
        expect(dx, -3 * slopes(loss, x))

    @step("samples with weights")
    def test_samples_may_have_weights(self):
        x = np.array([[1.0, -1.0, 0.5], [0.0, 2.0, 1.0]])
        loss, dx = loss_and_gradient(x, [2, 0], [0.5, 3.0])
        expect(dx, slopes(loss, x))

    @step("a label for each pixel")
    def test_each_pixel_may_have_a_label_and_some_may_be_ignored(self, rng):
        x = numbers(rng, 1, 3, 4, dtype=np.float64) / 4
        loss, dx = loss_and_gradient(x, [[2, 0, 9, 1]], convention="caffe", ignore_label=9)
        expect(dx, slopes(loss, x))
