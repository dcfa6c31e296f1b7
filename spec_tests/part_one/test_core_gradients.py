"""Stage 5: gradient makers, and a gradient check."""

import numpy as np
import pytest

from spec_tests.part_one.driving import check_maker, create
from spec_tests.part_one.expecting import expect_close, expect_equal, trying
from spec_tests.part_one.formulas import evaluate, floats, ints, numbers, slopes, step

pytestmark = pytest.mark.spec("CORE-5")
CHECKER = "GradientChecker.CheckSimple"
ESTIMATE = "The estimate is (L(x + h) - L(x - h)) / (2h), where L is half the sum of y squared."
AGREEMENT = "Each element may differ by threshold * max(|estimate|, 1), with its own estimate."
SOFTMAX = step("SoftmaxWithLoss", "scores labels", "p loss")


def test_the_gradient_of_relu(fw):
    check_maker(fw, step("Relu", "x", "y"), numbers(x=(2, 3)))


def test_the_gradient_of_sigmoid(fw):
    check_maker(fw, step("Sigmoid", "x", "y"), numbers(x=(2, 3)))


def test_the_gradient_of_scale(fw):
    note = "Does the backward step get the forward operator's argument?"
    check_maker(fw, step("Scale", "x", "y", scale=-2.5), numbers(x=3), note)
    check_maker(fw, step("Scale", "x", "y"), numbers(x=3), "The default scale is 1.")


def test_the_gradient_of_sum(fw):
    check_maker(fw, step("Sum", "a b c", "y"), numbers(a=2, b=2, c=2))
    check_maker(fw, step("Sum", "a", "y"), numbers(a=2))


def test_the_gradient_of_mul(fw):
    check_maker(fw, step("Mul", "a b", "y"), numbers(a=3, b=3))
    check_maker(fw, step("Mul", "a b", "y"), {"a": floats(0, 2), "b": floats(3, 0)})


def test_the_gradient_of_fc(fw):
    check_maker(fw, step("FC", "x w b", "y"), numbers(x=(2, 3), w=(4, 3), b=4))
    check_maker(fw, step("FC", "x w b", "y"), numbers(x=(2, 1, 2, 3), w=(3, 6), b=3))
    check_maker(fw, step("FC", "x w b", "y"), numbers(x=(1, 3), w=(1, 3), b=1))


def test_the_gradient_of_softmax_with_loss(fw):
    note = "The gradient of the loss, here called incoming, is not always 1."
    check_maker(fw, SOFTMAX, {**numbers(scores=(2, 3)), "labels": ints(2, 0)}, note)
    check_maker(fw, SOFTMAX, {**numbers(scores=(2, 3)), "labels": ints(1, 1)}, note)


def check_the_checker(fw, one, inputs, index, stepsize, threshold, agree):
    def loss(values):
        return np.sum(evaluate([one], values)[one.outputs[-1]] ** 2) / 2

    name, outputs = one.inputs[index], [len(one.outputs) - 1]
    call = f"CheckSimple({one}, [{', '.join(one.inputs)}], {index}, {outputs})"
    with trying(f"GradientChecker({stepsize}, {threshold}).{call}", inputs):
        arrays = [inputs[key].copy() for key in one.inputs]
        checker = fw.GradientChecker(stepsize, threshold)
        verdict, gradient, estimate = checker.CheckSimple(create(fw, one), arrays, index, outputs)
        measured = slopes(loss, inputs, name, stepsize)
        expect_close(estimate, measured, "the estimate", ESTIMATE, CHECKER, 5e-3)
        expect_close(gradient, slopes(loss, inputs, name), "the gradient", "", CHECKER, 5e-3)
        expect_equal(bool(verdict), agree, "whether they agree", AGREEMENT, CHECKER)


def test_the_checker_passes_a_right_gradient(fw):
    check_the_checker(fw, step("Sigmoid", "x", "y"), numbers(x=3), 0, 0.05, 0.01, True)
    inputs = numbers(x=(2, 3), w=(4, 3), b=4)
    check_the_checker(fw, step("FC", "x w b", "y"), inputs, 1, 0.05, 0.01, True)
    inputs = {**numbers(scores=(2, 3)), "labels": ints(2, 0)}
    check_the_checker(fw, SOFTMAX, inputs, 0, 0.05, 0.01, True)


def test_the_checker_notices_a_disagreement(fw):
    # With a step this long, the measured slope is far from the true one near Relu's corner.
    inputs = {"x": np.array([3.0, 0.5, -0.25], np.float32)}
    check_the_checker(fw, step("Relu", "x", "y"), inputs, 0, 1.0, 0.01, False)
    # The estimate may be too small as well: here it is 0.0625, and the gradient is 0.125.
    check_the_checker(fw, step("Sigmoid", "x", "y"), {"x": floats(0)}, 0, 4.0, 0.01, False)


def test_the_difference_that_is_allowed_grows_with_the_gradient(fw):
    relu = step("Relu", "x", "y")
    # The gradient at 90 is 90, and the estimate is 90.25.
    check_the_checker(fw, relu, {"x": floats(90, 120)}, 0, 100.0, 0.01, True)
    # The gradient at -0.05 is 0, and the estimate is 0.00625.
    check_the_checker(fw, relu, {"x": floats(-0.05, 0.5)}, 0, 0.1, 0.01, True)
    # A large element does not excuse a small one: at 0.5 the estimate is 0.5625.
    check_the_checker(fw, relu, {"x": floats(30, 0.5)}, 0, 1.0, 0.01, False)
    # The gradient at 10 is 10, and the estimate is 13.33. It is the estimate's size that counts.
    check_the_checker(fw, relu, {"x": floats(10)}, 0, 30.0, 0.3, True)
    # The gradients are -6 and 6, and the estimates are -6.4 and 6.4.
    inputs = {"scores": floats([0, 6]), "labels": ints(0)}
    check_the_checker(fw, SOFTMAX, inputs, 0, 10.0, 0.1, True)
