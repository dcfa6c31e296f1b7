"""Stage 13: max pooling."""

import pytest

from spec_tests.part_one.counting import check_work
from spec_tests.part_one.driving import (
    check_builder,
    check_in_place,
    check_maker,
    check_operator,
    create,
    feed,
)
from spec_tests.part_one.expecting import expect, show, trying
from spec_tests.part_one.formulas import floats, ints, numbers, step

pytestmark = pytest.mark.spec("CORE-13")
APART = step("MaxPool", "x", "y", kernel=2, stride=2)
OVERLAPPING = step("MaxPool", "x", "y", kernel=2)
WIDE = step("MaxPool", "x", "y", kernel=3, stride=2)


def test_the_largest_value_of_each_window(fw):
    check_operator(fw, APART, numbers(x=(1, 1, 2, 4)))
    check_operator(fw, APART, {"x": -abs(numbers(x=(1, 1, 2, 4))["x"])})
    check_operator(fw, APART, numbers(x=(2, 3, 2, 4)))


def test_windows_that_overlap_or_do_not_fit(fw):
    check_operator(fw, OVERLAPPING, numbers(x=(1, 1, 3, 4)), "The default stride is 1.")
    check_operator(fw, APART, numbers(x=(1, 1, 3, 5)), "A window that does not fit is left out.")
    check_operator(fw, WIDE, numbers(x=(1, 2, 5, 6)))


def test_the_gradient_goes_to_the_largest_value(fw):
    check_maker(fw, APART, numbers(x=(1, 1, 2, 4)))
    check_maker(fw, APART, numbers(x=(2, 3, 3, 5)))
    check_maker(fw, APART, {"x": -abs(numbers(x=(1, 1, 2, 4))["x"])})
    note = "Compare each pixel with the largest of its own window alone."
    check_maker(fw, APART, {"x": floats([[[1, 4, 4, 7], [2, 3, 5, 6]]])}, note)


def test_a_tie_does_not_lose_the_gradient(fw):
    x = floats([[[1, 4], [4, 3]]])
    with trying(f"{APART} and its backward step, for dy = 1", {"x": x}):
        feed(fw, {"x": x, "y_grad": floats([[[1]]])})
        op = create(fw, APART)
        backward, (name,) = fw.GetGradientForOp(op, ["y_grad"])
        for one in [op, *backward]:
            fw.RunOperatorOnce(one)
        dx = fw.FetchBlob(name)
        is_passed_on = not dx[x != 4].any() and dx.sum() in (1, 2)
        expect(is_passed_on, "a gradient of 1 at one of the fours, or at both", show(dx))


def test_a_pixel_that_wins_several_windows_gets_the_sum(fw):
    check_maker(fw, OVERLAPPING, numbers(x=(1, 1, 3, 4)))
    check_maker(fw, WIDE, numbers(x=(1, 2, 5, 6)))


def test_the_builder_differentiates_a_convolutional_net(fw):
    steps = [
        step("Conv", "x w1 b1", "c", kernel=2),
        step("MaxPool", "c", "h", kernel=2, stride=2),
        step("FC", "h w2 b2", "s"),
        step("SoftmaxWithLoss", "s labels", "p loss"),
    ]
    inputs = numbers(x=(2, 1, 3, 5), w1=(2, 1, 2, 2), b1=2, w2=(3, 4), b2=3)
    check_builder(fw, steps, {**inputs, "labels": ints(2, 0)}, ["loss"])


def test_pooling_in_place_never_gives_a_wrong_gradient(fw):
    one = step("MaxPool", "hidden", "hidden", kernel=2, stride=2)
    check_in_place(fw, one, numbers(x=(1, 1, 4, 6)))


def test_pooling_has_no_long_python_loop(fw):
    small, large = {"x": (1, 1, 3, 3)}, {"x": (32, 8, 24, 24)}
    for one in (APART, WIDE):
        with trying(f"{one} and its backward step, for x of shape {large['x']}"):
            check_work(fw, create(fw, one), small, large)
