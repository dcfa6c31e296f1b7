"""Stage 8: the gradient builder, for a blob that is written more than once."""

import pytest

from spec_tests.part_one.driving import check_builder, check_in_place
from spec_tests.part_one.formulas import ints, numbers, step

pytestmark = pytest.mark.spec("CORE-8")


def test_one_name_for_two_values(fw):
    steps = [
        step("Scale", "x", "h", scale=2.0),
        step("Scale", "h", "h", scale=3.0),
        step("Scale", "h", "y", scale=5.0),
    ]
    check_builder(fw, steps, numbers(x=2))


def test_an_activation_in_place(fw):
    inputs = {**numbers(3, x=(3, 2), w1=(4, 2), b1=4, w2=(3, 4), b2=3), "labels": ints(2, 0, 1)}
    for activation in ("Relu", "Sigmoid"):
        steps = [
            step("FC", "x w1 b1", "h"),
            step(activation, "h", "h"),
            step("FC", "h w2 b2", "s"),
            step("SoftmaxWithLoss", "s labels", "p loss"),
        ]
        check_builder(fw, steps, inputs, ["loss"])


def test_an_overwritten_input_gets_the_gradient_of_the_value_that_was_fed(fw):
    steps = [step("Sigmoid", "x", "x"), step("Scale", "x", "y", scale=3.0)]
    check_builder(fw, steps, numbers(x=2))


def test_each_value_has_its_own_readers(fw):
    steps = [
        step("Scale", "x", "h", scale=2.0),
        step("Scale", "h", "a", scale=3.0),
        step("Scale", "z", "h", scale=5.0),
        step("Scale", "h", "b", scale=7.0),
        step("Sum", "a b h", "y"),
    ]
    check_builder(fw, steps, numbers(x=2, z=2))


def test_a_running_total(fw):
    steps = [
        step("Scale", "x", "y", scale=2.0),
        step("Sigmoid", "x", "a"),
        step("Sum", "y a", "y"),
        step("Sum", "y z", "y"),
    ]
    check_builder(fw, steps, numbers(x=2, z=2))


@pytest.mark.ours  # Caffe2 refuses this net.
def test_a_value_that_nobody_reads_passes_no_gradient_on(fw):
    steps = [
        step("Scale", "x", "h", scale=2.0),
        step("Scale", "x", "h", scale=3.0),
        step("Sigmoid", "h", "y"),
    ]
    check_builder(fw, steps, numbers(x=2))


def test_a_lost_output_never_gives_a_wrong_gradient(fw):
    steps = [step("Sigmoid", "x", "hidden"), step("Scale", "hidden", "hidden", scale=3.0)]
    steps.append(step("Scale", "hidden", "y", scale=2.0))
    check_builder(fw, steps, numbers(x=2), may_refuse=["hidden"])


def test_a_lost_input_never_gives_a_wrong_gradient(fw):
    steps = [step("Scale", "x", "hidden", scale=2.0), step("Mul", "hidden z", "y")]
    steps.append(step("Sigmoid", "hidden", "hidden"))  # no loss depends on this one
    check_builder(fw, steps, numbers(x=2, z=2), may_refuse=["hidden"])


@pytest.mark.ours  # Caffe2 accepts this net, and its gradient of z is wrong.
def test_an_operator_that_overwrites_what_its_own_gradient_needs(fw):
    steps = [step("Scale", "x", "hidden", scale=2.0), step("Mul", "hidden z", "hidden")]
    steps.append(step("Scale", "hidden", "y", scale=3.0))
    check_builder(fw, steps, numbers(x=2, z=2), may_refuse=["hidden"])


@pytest.mark.ours  # Caffe2 accepts this net too.
def test_an_operator_that_overwrites_its_second_input(fw):
    steps = [step("Scale", "x", "hidden", scale=2.0), step("Mul", "z hidden", "hidden")]
    check_builder(fw, steps, numbers(x=2, z=2), ["hidden"], may_refuse=["hidden"])


def test_fc_in_place_never_gives_a_wrong_gradient(fw):
    check_in_place(fw, step("FC", "hidden w b", "hidden"), numbers(x=(2, 3), w=(3, 3), b=3))
