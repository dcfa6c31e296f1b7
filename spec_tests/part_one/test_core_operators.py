"""Stage 3: operators as data, and a registry."""

import numpy as np
import pytest

from spec_tests.part_one.driving import check_operator, expect_blobs
from spec_tests.part_one.expecting import expect_equal, expect_error, trying
from spec_tests.part_one.formulas import floats, ints, numbers, step

pytestmark = pytest.mark.spec("CORE-3")


def test_creating_an_operator_describes_it_and_computes_nothing(fw):
    with trying('op = CreateOperator("FC", ["x", "w", "b"], ["y"])'):
        fw.ResetWorkspace()
        op = fw.CreateOperator("FC", ["x", "w", "b"], ["y"])
        for field, value in [("type", "FC"), ("input", ["x", "w", "b"]), ("output", ["y"])]:
            got = getattr(op, field, "no such attribute")
            expect_equal(got if isinstance(got, str) else list(got), value, f"op.{field}")
        expect_equal(list(fw.Blobs()), [], "Blobs()", blame="CreateOperator")


def test_a_single_name_needs_no_list(fw):
    with trying('op = CreateOperator("Relu", "data", "result")'):
        op = fw.CreateOperator("Relu", "data", "result")
        expect_equal(
            op.input if isinstance(op.input, str) else list(op.input), ["data"], "op.input"
        )
        expect_equal(list(op.output), ["result"], "op.output")


def test_relu(fw):
    check_operator(fw, step("Relu", "x", "y"), numbers(x=(2, 3)))
    check_operator(fw, step("Relu", "x", "y"), {"x": floats(-300, 0, 300)})


def test_an_operator_reads_its_inputs_each_time_it_runs(fw):
    op = fw.CreateOperator("Relu", ["x"], ["y"])
    for x, y in [(floats(-1, 2), floats(0, 2)), (floats(3, -4, 5), floats(3, 0, 5))]:
        with trying("one Relu(x) -> y, run again after each new x is fed", {"x": x}):
            fw.FeedBlob("x", x)
            fw.RunOperatorOnce(op)
            expect_blobs(fw, {"y": y})


def test_an_operator_runs_in_the_workspace_that_is_current_then(fw):
    with trying('create Relu(x) -> y, SwitchWorkspace("other", True), feed x = [-1, 2], and run'):
        fw.FeedBlob("x", floats(5, 6))
        op = fw.CreateOperator("Relu", ["x"], ["y"])
        fw.SwitchWorkspace("other", True)
        fw.FeedBlob("x", floats(-1, 2))
        fw.RunOperatorOnce(op)
        expect_blobs(fw, {"y": floats(0, 2)}, blame="RunOperatorOnce")


def test_sigmoid(fw):
    check_operator(fw, step("Sigmoid", "x", "y"), numbers(x=(2, 3)))
    with np.errstate(all="ignore"):
        check_operator(fw, step("Sigmoid", "x", "y"), {"x": floats(-200, 200)})


def test_scale_reads_its_argument(fw):
    check_operator(fw, step("Scale", "x", "y", scale=-2.5), numbers(x=3))
    check_operator(fw, step("Scale", "x", "y"), numbers(x=3), "The default scale is 1.")
    check_operator(fw, step("Scale", "x", "y", scale=0.0), numbers(x=3))


def test_each_operator_keeps_its_own_arguments(fw):
    with trying("create Scale(x, scale=2.0) -> x and Scale(x, scale=5.0) -> x, and run each twice"):
        ops = [fw.CreateOperator("Scale", ["x"], ["x"], scale=scale) for scale in (2.0, 5.0)]
        fw.FeedBlob("x", floats(1))
        for op in ops * 2:
            fw.RunOperatorOnce(op)
        expect_blobs(fw, {"x": floats(100)}, "x was 1 at the start.", "CreateOperator")


def test_sum_takes_any_number_of_inputs(fw):
    check_operator(fw, step("Sum", "a b", "y"), numbers(a=3, b=3))
    check_operator(fw, step("Sum", "a b c", "y"), numbers(a=(2, 3), b=(2, 3), c=(2, 3)))
    check_operator(fw, step("Sum", "a", "y"), numbers(a=3))
    check_operator(fw, step("Sum", "a b a", "y"), numbers(a=3, b=3))


def test_mul(fw):
    check_operator(fw, step("Mul", "a b", "y"), numbers(a=(2, 3), b=(2, 3)))


def test_an_output_may_have_the_name_of_an_input(fw):
    check_operator(fw, step("Relu", "x", "x"), numbers(x=3))
    check_operator(fw, step("Sum", "a b", "a"), numbers(a=3, b=3))


def test_an_output_replaces_any_blob_of_its_name(fw):
    fw.FeedBlob("y", ints(7, 8, 9))
    check_operator(fw, step("Relu", "x", "y"), numbers(x=3), "y held three integers before.")


def test_fc(fw):
    check_operator(fw, step("FC", "x w b", "y"), numbers(x=(2, 3), w=(4, 3), b=4))
    check_operator(fw, step("FC", "x w b", "y"), numbers(x=(1, 3), w=(3, 3), b=3))


def test_fc_flattens_each_example(fw):
    check_operator(fw, step("FC", "x w b", "y"), numbers(x=(2, 1, 2, 3), w=(3, 6), b=3))
    check_operator(fw, step("FC", "x w b", "y"), numbers(x=(2, 3, 2), w=(1, 6), b=1))


def test_softmax_with_loss(fw):
    one = step("SoftmaxWithLoss", "scores labels", "p loss")
    check_operator(fw, one, {**numbers(scores=(2, 3)), "labels": ints(2, 0)})
    huge = {"scores": floats([1000, 0, 999], [-500, -502, -501]), "labels": ints(1, 0)}
    with np.errstate(all="ignore"):
        check_operator(fw, one, huge, 'See "Keeping exp in range" in stage 1.')


def test_an_unknown_type_is_an_error_that_names_it(fw):
    create, run = fw.CreateOperator, fw.RunOperatorOnce
    fw.FeedBlob("x", floats(1))
    with trying("create and run Rulu(x) -> y"):
        expect_error(lambda: run(create("Rulu", ["x"], ["y"])), naming="Rulu")


def test_a_missing_input_is_an_error_that_names_it(fw):
    op = fw.CreateOperator("Relu", ["unicorn"], ["y"])
    with trying("run Relu(unicorn) -> y, with no such blob"):
        expect_error(fw.RunOperatorOnce, op, naming="unicorn")
