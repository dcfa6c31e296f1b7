"""Stage 8: the gradient builder, for a blob that is written more than once."""

import contextlib

import numpy as np
import pytest

from spec_tests.part_one.driving import LOST, check_builder, check_in_place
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


def test_a_value_that_was_fed_can_be_lost_too(fw):
    steps = [step("FC", "x weights b", "y"), step("Scale", "weights", "weights", scale=2.0)]
    check_builder(fw, steps, numbers(x=(2, 3), weights=(2, 3), b=2), may_refuse=["weights"])


def test_a_lost_value_that_no_formula_needs_does_no_harm(fw):
    steps = [step("FC", "x w b", "y"), step("Scale", "b", "b", scale=2.0)]
    check_builder(fw, steps, numbers(x=(2, 3), w=(2, 3), b=2))


def test_each_output_of_an_operator_counts(fw):
    loss = step("SoftmaxWithLoss", "s labels", "chances loss")
    inputs = {**numbers(s=(2, 3)), "labels": ints(2, 0)}
    steps = [loss, step("Scale", "chances", "chances", scale=3.0)]
    check_builder(fw, steps, inputs, ["loss"], may_refuse=["chances"])
    steps = [
        step("Sigmoid", "s", "hidden"),
        step("Scale", "hidden", "y", scale=3.0),
        step("SoftmaxWithLoss", "s labels", "p hidden"),
    ]
    check_builder(fw, steps, inputs, may_refuse=["hidden"])


def test_lost_labels_never_give_a_wrong_gradient(fw):
    note = f"Labels have no gradient, but the backward step reads them. {LOST}"
    steps = [step("SoftmaxWithLoss", "s labels", "p loss"), step("Sum", "next", "labels")]
    inputs = {**numbers(s=(2, 3)), "labels": ints(2, 0), "next": ints(1, 2)}
    # Labels that were copied as floats raise this, and give no gradient. Stage 15 tries that.
    with contextlib.suppress(IndexError):
        check_builder(fw, steps, inputs, ["loss"], note, may_refuse=["labels"])


def test_one_blob_can_lose_several_values(fw):
    steps = [step("Sigmoid", "x", "hidden"), *[step("Sigmoid", "hidden", "hidden")] * 4]
    steps.append(step("Scale", "hidden", "y", scale=1000.0))
    note = f"{LOST} If you keep values, each version needs a copy of its own."
    check_builder(fw, steps, numbers(x=2), note=note, may_refuse=["hidden"])


@pytest.mark.ours  # Caffe2 overwrites the blob.
def test_the_backward_pass_overwrites_no_blob_of_the_net(fw):
    note = "The net already uses the name that you gave to a gradient. Choose another, or refuse."
    steps = [step("Mul", "x y_grad", "y")]
    check_builder(fw, steps, numbers(x=2, y_grad=2), note=note, may_refuse=["y_grad"])
    steps = [step("Sigmoid", "x", "y"), step("Relu", "x", "x_grad")]
    check_builder(fw, steps, numbers(x=2), note=note, may_refuse=["x_grad"])


def random_steps(random, count):
    """Return some steps that read x and z, and write to three names over and over."""
    steps, known = [], ["x", "z"]
    for _ in range(count):
        op_type = str(random.choice(["Sum", "Sum", "Scale", "Mul", "Sigmoid", "Relu"]))
        reads = [known[-1], *random.choice(known, {"Sum": 2, "Mul": 1}.get(op_type, 0))]
        output = str(random.choice(["apple", "lemon", "mango"]))
        if output in reads:  # Caffe2's Sum can overwrite only its first input
            reads = [output, *(name if name != output else "z" for name in reads[1:])]
        arguments = {"scale": 1.7} if op_type == "Scale" else {}
        steps.append(step(op_type, " ".join(reads), output, **arguments))
        known.append(output)
    return steps


def needed_and_lost(steps, losses):
    """Return the blobs of which the formulas of stage 5 need a value that is overwritten."""
    wanted, written, lost = set(losses), set(), set()
    for one in reversed(steps):
        (output,) = one.outputs
        if output in wanted:
            wanted = (wanted - {output}) | set(one.inputs)
            if one.type in ("Relu", "Sigmoid"):
                lost |= {output} & written
            elif one.type == "Mul":
                lost |= set(one.inputs) & (written | {output})
        written.add(output)
    return lost


@pytest.mark.ours  # Some of these nets show Caffe2's differences.
def test_random_nets(fw):
    random = np.random.default_rng(8)
    for count in (3, 4, 5, 6, 8):  # the shortest net that fails is the one shown
        wanted = [False, True] * 4  # half of the nets lose a value, and half must be accepted
        while wanted:
            steps = random_steps(random, count)
            losses = sorted({one.outputs[0] for one in steps[-random.integers(1, 3) :]})
            lost = needed_and_lost(steps, losses)
            if bool(lost) in wanted:
                wanted.remove(bool(lost))
                check_builder(fw, steps, numbers(count, x=2, z=2), losses, may_refuse=lost)
