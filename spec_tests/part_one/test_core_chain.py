"""Stage 6: the gradient builder, for nets in which each blob is read once and written once."""

import pytest

from spec_tests.part_one.driving import BUILDER, check_builder, listing, make_net
from spec_tests.part_one.expecting import expect, expect_close, expect_equal, trying
from spec_tests.part_one.formulas import floats, ints, numbers, step

pytestmark = pytest.mark.spec("CORE-6")


def test_the_builder_appends_operators_and_computes_nothing(fw):
    with trying('Relu(x) -> y\nAddGradientOperators(["y"]), in an empty workspace'):
        fw.ResetWorkspace()
        net = make_net(fw, [step("Relu", "x", "y")])
        net.AddGradientOperators(["y"])
        types = [op.type for op in net.Proto().op]
        grown = len(types) > 1 and types[0] == "Relu"
        expect(grown, "Relu and then more, in net.Proto().op", repr(types), blame=BUILDER)
        expect_equal(list(fw.Blobs()), [], "Blobs()", blame=BUILDER)


def test_one_operator(fw):
    check_builder(fw, [step("Scale", "x", "y", scale=3.0)], numbers(x=2))


def test_a_chain(fw):
    steps = [step("Scale", "x", "a", scale=3.0), step("Relu", "a", "h"), step("Sigmoid", "h", "y")]
    check_builder(fw, steps, numbers(x=3))


def test_two_chains_that_meet(fw):
    steps = [step("Sigmoid", "a", "p"), step("Sum", "b c", "q"), step("Mul", "p q", "y")]
    check_builder(fw, steps, numbers(a=2, b=2, c=2))


def test_the_classifier_of_the_first_stage(fw):
    steps = [
        step("FC", "x w1 b1", "a"),
        step("Relu", "a", "h"),
        step("FC", "h w2 b2", "s"),
        step("SoftmaxWithLoss", "s labels", "p loss"),
    ]
    inputs = {**numbers(3, x=(3, 2), w1=(4, 2), b1=4, w2=(3, 4), b2=3), "labels": ints(2, 0, 1)}
    gradient_of = check_builder(fw, steps, inputs, ["loss"])
    with trying(listing(steps)):
        expect("labels" not in gradient_of, "no entry for labels", repr(gradient_of), "", BUILDER)


def test_operators_that_the_loss_does_not_depend_on_are_passed_over(fw):
    steps = [step("Relu", "z", "before"), step("Sigmoid", "x", "y"), step("Sigmoid", "y", "next")]
    gradient_of = check_builder(fw, steps, numbers(x=2, z=2))
    with trying(f'{listing(steps)}\nAddGradientOperators(["y"])'):
        expect("z" not in gradient_of, "no entry for z", repr(gradient_of), blame=BUILDER)


def test_the_walk_stops_at_a_fill(fw):
    steps = [step("ConstantFill", "", "c", shape=[2], value=4.0), step("Mul", "x c", "y")]
    check_builder(fw, steps, numbers(x=2))


def test_a_fill_passes_no_gradient_to_its_input(fw):
    fill = step("ConstantFill", "z", "c", value=4.0)
    steps = [step("Sigmoid", "x", "h"), fill, step("Mul", "h c", "y")]
    gradient_of = check_builder(fw, steps, numbers(x=2, z=2))
    with trying(f'{listing(steps)}\nAddGradientOperators(["y"])'):
        note = "A fill depends on no blob's values."
        expect("z" not in gradient_of, "no entry for z", repr(gradient_of), note, BUILDER)


def test_a_net_may_have_a_random_fill(fw):
    steps = [step("XavierFill", "", "w", shape=[1, 2]), step("Mul", "x w", "y")]
    with trying(f'{listing(steps)}\nAddGradientOperators(["y"])', advice="A fill needs a maker."):
        net = make_net(fw, steps)
        gradient_of = net.AddGradientOperators(["y"])
        fw.FeedBlob("x", floats([1, 2]))
        fw.RunNetOnce(net)
        got = fw.FetchBlob(gradient_of["x"])
        expect_close(got, fw.FetchBlob("w"), "the gradient of x", blame=BUILDER)


def test_the_builder_starts_afresh_for_each_net(fw):
    check_builder(fw, [step("Sigmoid", "x", "y")], numbers(x=2))
    note = "This is not the first net. Does the builder keep anything from an earlier one?"
    check_builder(fw, [step("Scale", "x", "y", scale=2.0)], numbers(x=2), note=note)
    check_builder(fw, [step("Scale", "a", "b", scale=3.0)], numbers(a=2), ["b"], note)
