"""Stage 7: the gradient builder, for a blob that is read more than once."""

import numpy as np
import pytest

from spec_tests.part_one.driving import check_builder
from spec_tests.part_one.formulas import ints, numbers, step

pytestmark = pytest.mark.spec("CORE-7")


def test_a_blob_with_two_readers(fw):
    steps = [
        step("Scale", "x", "a", scale=2.0),
        step("Scale", "x", "b", scale=5.0),
        step("Sum", "a b", "y"),
    ]
    check_builder(fw, steps, numbers(x=2))


def test_a_blob_with_three_readers(fw):
    steps = [step("Scale", "x", name, scale=s) for name, s in zip("abc", (1.0, 10.0, 100.0))]
    check_builder(fw, [*steps, step("Sum", "a b c", "y")], numbers(x=2))


def test_one_operator_that_reads_a_blob_twice(fw):
    check_builder(fw, [step("Mul", "x x", "y")], numbers(x=2))
    check_builder(fw, [step("Sum", "x x x x x x", "y")], numbers(x=2))
    steps = [step("FC", "x x b", "h"), step("Mul", "h x", "y")]
    check_builder(fw, steps, numbers(x=(2, 2), b=2))


def test_the_parts_are_added_before_the_gradient_is_used(fw):
    steps = [
        step("Scale", "x", "h", scale=3.0),
        step("Sigmoid", "h", "a"),
        step("Mul", "h a", "y"),
    ]
    check_builder(fw, steps, numbers(x=2))


def test_a_reader_that_the_loss_does_not_depend_on_gives_no_part(fw):
    steps = [step("Sigmoid", "x", "h"), step("Relu", "h", "unused"), step("Mul", "h h", "y")]
    check_builder(fw, steps, numbers(x=2))


def test_a_shortcut(fw):
    steps = [
        step("Sigmoid", "z", "b"),
        step("Scale", "x", "a", scale=3.0),
        step("Sum", "x a b", "y"),
    ]
    note = "If two blobs share one gradient blob, adding to it changes both."
    check_builder(fw, steps, numbers(x=2, z=2), note=note)


def test_two_layers_that_share_their_weights(fw):
    steps = [
        step("FC", "x w b", "h"),
        step("FC", "h w b", "s"),
        step("SoftmaxWithLoss", "s labels", "p loss"),
    ]
    check_builder(fw, steps, {**numbers(x=(2, 3), w=(3, 3), b=3), "labels": ints(2, 0)}, ["loss"])


def test_two_losses_add_up(fw):
    apart = [step("Sigmoid", "x", "y1"), step("Scale", "x", "y2", scale=3.0)]
    check_builder(fw, apart, numbers(x=2), ["y1", "y2"])
    in_a_row = [step("Sigmoid", "x", "y1"), step("Scale", "y1", "y2", scale=3.0)]
    check_builder(fw, in_a_row, numbers(x=2), ["y1", "y2"])
    check_builder(fw, in_a_row, numbers(x=2), ["y2", "y1"], "The losses may come in any order.")


def test_tangled_nets(fw):
    random = np.random.default_rng(7)
    for size in [3, 4, 5, 6] * 4:
        names, steps = ["x", "z"], []
        for output in [*"abcde"[: size - 1], "y"]:
            op_type = str(random.choice(["Sum", "Mul", "Sigmoid"]))
            others = [] if op_type == "Sigmoid" else [str(random.choice(names))]
            steps.append(step(op_type, " ".join([*others, names[-1]]), output))
            names.append(output)
        used = {name for one in steps for name in one.inputs}
        check_builder(fw, steps, numbers(size, **{name: 2 for name in "xz" if name in used}))
