"""Chapter 6: operators and schemas."""

import numpy as np
import pytest

from minicaffe.errors import OperatorError
from minicaffe.operators.softmax import softmax
from minicaffe.schema import Arguments, OpSchema, TensorInfo, same_as_input
from minicaffe.typemeta import FLOAT64
from spec_tests.course.chapters.expecting import expect, floats, numbers, raises, stale, step
from spec_tests.course.chapters.operating import op, run, run_on
from spec_tests.course.chapters.portable import run_on_pretend_gpu


def arguments_of(text):
    return Arguments(op(text), {})


def schema_with(**rules):
    return OpSchema("Op", [], [], **rules)


@pytest.mark.spec("NUM-7")
class TestOpRelu:
    def test_negative_numbers_become_0(self):
        y = run("Relu", floats([[-2, 0.5, 3], [7, 0, -0.1]]))
        expect(y, [[0, 0.5, 3], [7, 0, 0]], "nan is what the output held before the run.")

    def test_it_works_in_place(self):
        blobs = run_on({"x": floats([-2, 3])}, op("Relu(x) -> x"))
        expect(blobs["x"], [0, 3])

    def test_a_tensor_may_have_no_axes(self):
        expect(run("Relu", floats(2.5)), floats(2.5), "y[...] = works for any number of axes.")


@pytest.mark.spec("OP-3")
class TestOpSameShape:
    def test_the_output_has_the_inputs_dims_and_type(self):
        inputs = [TensorInfo((2, 3), FLOAT64, "a"), TensorInfo((2, 3), FLOAT64, "b")]
        outputs = same_as_input(arguments_of("Op(a, b) -> y"), inputs)
        expect([(info.dims, info.meta.name) for info in outputs], [((2, 3), "float64")])

    def test_each_output_is_described(self):
        outputs = same_as_input(arguments_of("Op(a) -> y, z"), [TensorInfo((5,))])
        expect([info.dims for info in outputs], [(5,), (5,)])

    @pytest.mark.parametrize(("b", "c"), [((3, 2), (2, 3)), ((2, 3), (2, 4))])
    def test_an_input_with_other_dims_is_refused_by_name(self, b, c):
        inputs = [TensorInfo((2, 3), name="a"), TensorInfo(b, name="b"), TensorInfo(c, name="c")]
        with raises(OperatorError, '"a"', '"b"' if b != (2, 3) else '"c"'):
            same_as_input(arguments_of("Op(a, b, c) -> y"), inputs)


@pytest.mark.spec("OP-3")
class TestOpInPlace:
    @step("no blob is an output twice")
    def test_separate_blobs_are_fine_and_an_input_may_be_repeated(self):
        schema_with().check_in_place(op("Op(a, a, b) -> y, z"))

    def test_two_outputs_may_not_be_one_blob(self):
        with raises(OperatorError, "twin"):
            schema_with().check_in_place(op("Op(a) -> twin, z, twin"))

    @step("overwriting an input")
    def test_an_output_may_not_be_an_input(self):
        with raises(OperatorError, "bias"):
            schema_with().check_in_place(op("Op(a, bias) -> bias"))

    def test_unless_that_very_pair_is_allowed(self):
        schema = schema_with(in_place={(1, 0)})
        schema.check_in_place(op("Op(a, b) -> b, z"))
        schema.check_in_place(op("Op(a, b) -> y, z"))
        with raises(OperatorError):
            schema.check_in_place(op("Op(a, b) -> y, a"))

    def test_every_reading_of_an_overwritten_blob_must_be_allowed(self):
        with raises(OperatorError):
            schema_with(in_place={(0, 0)}).check_in_place(op("Op(a, a) -> a"))

    @step("updates")
    def test_an_update_must_be_in_place(self):
        schema = schema_with(updates={(0, 1)})
        schema.check_in_place(op("Op(count, b) -> y, count"))
        with raises(OperatorError, "count"):
            schema.check_in_place(op("Op(count, b) -> y, z"))

    def test_an_update_whose_output_is_left_out_is_fine(self):
        schema_with(updates={(0, 1)}).check_in_place(op("Op(count, b) -> y"))


@pytest.mark.spec("NUM-3")
class TestOpFc:
    @step("the formula on matrices")
    def test_each_output_is_a_row_of_x_dotted_with_a_row_of_w_plus_a_bias(self):
        x, w, b = floats([[1, 2, 3]]), floats([[1, 0, 0], [0, 1, 10]]), floats([100, 200])
        expect(run("FC", x, w, b), [[101, 232]])

    def test_a_batch(self, rng):
        x, w, b = numbers(rng, 2, 3), numbers(rng, 4, 3), numbers(rng, 4)
        expect(run("FC", x, w, b), x @ w.T + b)

    @step("only the math functions")
    def test_it_uses_only_the_math_functions_and_so_runs_on_any_device(self):
        x, w, b = floats([[1, 2]]), floats([[1, 10]]), floats([100])
        expect(run_on_pretend_gpu("FC", x, w, b)[0], [[121]])

    @step("an X with more than two axes")
    def test_a_whole_image_is_one_row(self, rng):
        x, w, b = numbers(rng, 2, 1, 2, 3), numbers(rng, 4, 6), numbers(rng, 4)
        expect(run("FC", x, w, b), x.reshape(2, 6) @ w.T + b)

    def test_with_axis_2_two_axes_make_up_the_rows(self, rng):
        x, w, b = numbers(rng, 2, 3, 2), numbers(rng, 4, 2), numbers(rng, 4)
        expect(run("FC", x, w, b, axis=2), x @ w.T + b)


@pytest.mark.spec("NUM-8")
class TestOpSoftmax:
    @step("the formula")
    def test_each_row_becomes_probabilities(self):
        x, y = np.log(floats([[1, 3, 4], [6, 2, 2]])), stale(2, 3)
        softmax(x, y)
        expect(y, [[0.125, 0.375, 0.5], [0.6, 0.2, 0.2]])
        expect(np.exp(x), [[1, 3, 4], [6, 2, 2]], "x may only be read.")

    def test_the_classes_are_axis_1_of_any_number_of_axes(self):
        x, y = np.log(floats([[[1, 1, 4], [3, 1, 1]]])), stale(1, 2, 3)
        softmax(x, y)
        expect(y, [[[0.25, 0.5, 0.8], [0.75, 0.5, 0.2]]])

    @step("large scores")
    def test_large_scores_do_not_overflow(self):
        y = stale(2, 2)
        softmax(floats([[1000, 1000], [-1000, -1000]]), y)
        expect(y, [[0.5, 0.5], [0.5, 0.5]], "Subtract each row's own largest score before exp.")

    @step("the logarithm")
    def test_the_logarithm_is_returned(self):
        log_y = softmax(np.log(floats([[1, 3, 4], [6, 2, 2]])), stale(2, 3))
        expect(log_y, np.log([[0.125, 0.375, 0.5], [0.6, 0.2, 0.2]]))

    def test_the_logarithm_stays_finite_where_the_probability_rounds_to_0(self):
        expect(softmax(floats([[0, -500]]), stale(1, 2)), [[0, -500]])
