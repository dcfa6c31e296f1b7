"""Stage 11: convolution, however it is computed."""

import pytest

from spec_tests.part_one.driving import check_builder, check_in_place, check_maker, check_operator
from spec_tests.part_one.formulas import numbers, step

pytestmark = pytest.mark.spec("CORE-11")


def case(x, filters, kernel, **window):
    one = step("Conv", "x w b", "y", kernel=kernel, **window)
    return one, numbers(x=x, w=(filters, x[1], kernel, kernel), b=filters)


PLAIN = [case((1, 1, 3, 4), 1, 2)]
MANY = [case((1, 2, 2, 3), 1, 2), case((1, 1, 2, 3), 3, 2), case((2, 3, 3, 4), 4, 2)]
STRIDED = [case((1, 1, 4, 7), 1, 2, stride=2), case((1, 2, 4, 5), 1, 1, stride=3)]
PADDED = [case((1, 1, 2, 3), 1, 2, pad=1), case((2, 2, 4, 5), 3, 3, stride=2, pad=2)]


def test_one_filter_on_one_channel(fw):
    check_operator(fw, *PLAIN[0])


def test_several_channels_filters_and_images(fw):
    for one, inputs in MANY:
        check_operator(fw, one, inputs)


def test_stride_and_padding(fw):
    for one, inputs in STRIDED + PADDED:
        check_operator(fw, one, inputs)


def test_the_gradient_of_one_filter_on_one_channel(fw):
    check_maker(fw, *PLAIN[0], "A pixel that is in several windows gets the sum of their parts.")


def test_the_gradient_with_several_channels_filters_and_images(fw):
    for one, inputs in MANY:
        check_maker(fw, one, inputs)


def test_the_gradient_with_stride_and_padding(fw):
    for one, inputs in STRIDED + PADDED:
        check_maker(fw, one, inputs, "Does the maker pass stride and pad on to the backward step?")


def test_conv_in_place_never_gives_a_wrong_gradient(fw):
    one = step("Conv", "hidden w b", "hidden", kernel=3, pad=1)
    check_in_place(fw, one, numbers(x=(1, 1, 2, 3), w=(1, 1, 3, 3), b=1))


def test_lost_filters_never_give_a_wrong_gradient(fw):
    steps = [step("Conv", "x filters b", "y", kernel=2), step("Relu", "filters", "filters")]
    inputs = numbers(x=(1, 1, 2, 3), filters=(1, 1, 2, 2), b=1)
    check_builder(fw, steps, inputs, may_refuse=["filters"])
