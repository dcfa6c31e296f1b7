"""Stage 28: a group of element-wise operators becomes one generated function."""

import re

import numpy as np
import pytest

from spec_tests.modern import memory
from spec_tests.modern.formulas import normal, numbers, positive, step
from spec_tests.modern.graphs import check_on_gpt, check_pass, ops_of, returned, tangled
from spec_tests.part_one.driving import create, expect_results, expect_untouched, feed
from spec_tests.part_one.expecting import expect, expect_close, expect_equal, trying

pytestmark = pytest.mark.spec("MODERN-28")
FUSABLE = ("Add", "Sub", "Mul", "Div", "Sum", "Scale", "Exp", "Log", "Tanh", "Sqrt", "Relu")
FUSABLE += ("Sigmoid", "Fused")
WORD = r"v\d+|exp|log|tanh|sqrt|fmax|\d[\d.]*(e[-+]?\d+)?|\*(?!\*)|[-+/(), ]"


def check_fused(fw, formulas, inputs, expected):
    """Run one Fused, and return the most memory that it used."""
    one = step("Fused", " ".join(inputs), "y", formulas=formulas)
    with trying(str(one), inputs):
        feed(fw, inputs)
        _, peak = memory.peak_of(fw.RunOperatorOnce, create(fw, one))
        expect_results(fw, {"y": expected})
        expect_untouched(fw, inputs)
    return peak


def test_fused_works_out_its_formulas(fw, compiler):
    inputs = positive(a=(2, 3), b=(2, 3))
    a, b = inputs.values()
    check_fused(fw, ["v0 * v1", "tanh(v2)", "v3 - v0"], inputs, np.tanh(a * b) - a)
    expected = np.sqrt(np.exp(a)) / b + np.maximum(np.log(b), 0)
    check_fused(fw, ["sqrt(exp(v0)) / v1", "v2 + fmax(log(v1), 0.0)"], inputs, expected)


def test_fused_broadcasts(fw, compiler):
    for shapes in [((2, 1), (3,), ()), ((), (), ()), ((130,), (3, 70, 1), (70, 130))]:
        inputs = normal(**dict(zip("abc", shapes, strict=True)))
        inputs = {name: np.asarray(x, np.float32) for name, x in inputs.items()}
        check_fused(fw, ["v0 - v1", "v3 * v2"], inputs, (inputs["a"] - inputs["b"]) * inputs["c"])


def test_integers_that_are_divided_give_floats(fw, compiler):
    inputs = {"a": np.array([1, 3], np.int32), "b": np.array([2, 2], np.int32)}
    one = step("Fused", "a b", "y", formulas=["v0 + v1", "v2 / v1"])
    with trying(str(one), inputs):
        feed(fw, inputs)
        fw.RunOperatorOnce(create(fw, one))
        note = "The output needs the dtype that the formulas give, which may not be the inputs'."
        expect_close(fw.FetchBlob("y"), [1.5, 2.5], "y", note)


def test_float32_and_float64_give_float64(fw, compiler):
    inputs = {"a": np.array([1, 2], np.float32), "b": np.array([3, 4], np.float64)}
    one = step("Fused", "a b", "y", formulas=["v0 + v1"])
    with trying(f"{one}, where a is float32 and b is float64", inputs):
        feed(fw, inputs)
        fw.RunOperatorOnce(create(fw, one))
        note = "y has the dtype that numpy gives the last formula, which may not be a's."
        expect_equal(str(fw.FetchBlob("y").dtype), "float64", "y's dtype", note, "fuse")


def test_fused_never_holds_a_whole_intermediate_value(fw, compiler):
    inputs = normal(x=(501, 499), w=(499,))
    x = inputs["x"]
    formulas = [f"v0 * {n}.0 + v1" for n in range(1, 7)] + ["v2 - v3 + v4 - v5 + v6 - v7"]
    peak = check_fused(fw, formulas, inputs, -3 * x)
    with trying(f"Fused(x, w, formulas={formulas}), where x has {x.nbytes:,} bytes"):
        note = "Work on a block of a few thousand elements at a time."
        memory.expect_at_most(peak, 3.5 * x.nbytes, "bytes in use at once", note, "fuse")


def check_fuse(fw, compiler, steps, inputs, outputs=("y",), most=None, note=""):
    def is_finished(net):
        ops = ops_of(net)
        for op in ops:
            readers = [other for other in ops if op.output[0] in other.input]
            is_private = len(readers) == 1 and op.output[0] not in outputs
            if is_private and {op.type, readers[0].type} <= set(FUSABLE):
                expected = f"{op.output[0]} to be fused into its only reader"
                expect(False, expected, returned(net), note, "fuse")
            for formula in fw.Arguments(op)["formulas"] if op.type == "Fused" else []:
                expected = "a formula with only the signs and functions that the text lists"
                expect(re.fullmatch(f"({WORD})+", formula), expected, formula, blame="fuse")

    check_pass(fw, compiler, "fuse", steps, inputs, outputs, most, note, is_finished)


def test_a_chain_of_every_type_becomes_one_operator(fw, compiler):
    steps = [
        step("Sub", "x z", "a"),
        step("Relu", "a", "b"),
        step("Scale", "b", "c", scale=-0.123456),
        step("Exp", "c", "d"),
        step("Sum", "d d d", "e"),
        step("Log", "e", "f"),
        step("Div", "x f", "g"),
        step("Sigmoid", "g", "h"),
        step("Sqrt", "h", "i"),
        step("Scale", "i", "j"),
        step("Tanh", "j", "k"),
        step("Add", "k z", "l"),
        step("Mul", "l x", "y"),
    ]
    check_fuse(fw, compiler, steps, numbers(x=(2, 3), z=3), most=1)
    steps = [step("Scale", "x", "a", scale=1 / 3), step("Scale", "a", "y", scale=7)]
    check_fuse(fw, compiler, steps, numbers(x=2), most=1, note="Keep every digit of a factor.")


def test_a_tiny_factor_is_not_rounded_to_zero(fw, compiler):
    steps = [step("Scale", "x", "a", scale=1e-8), step("Scale", "a", "y", scale=1e8)]
    note = "The format :f keeps only six decimals. str and repr keep every digit."
    check_fuse(fw, compiler, steps, numbers(x=2), most=1, note=note)


def test_the_sigmoid_of_a_large_number(fw, compiler):
    steps = [step("Add", "x x", "a"), step("Sigmoid", "a", "y")]
    note = "exp(100) is inf in float32, and inf / inf is nan. Choose a formula that avoids that."
    check_fuse(fw, compiler, steps, {"x": np.array([50, -1], np.float32)}, most=1, note=note)


def test_branches_that_meet_again_are_one_group(fw, compiler):
    steps = [step("Tanh", "x", "a"), step("Exp", "a", "b"), step("Mul", "a a", "c")]
    note = "All the readers of a are in one group, so a belongs in it too."
    check_fuse(fw, compiler, [*steps, step("Sub", "b c", "y")], numbers(x=2), most=1, note=note)


def test_an_output_is_not_fused_away(fw, compiler):
    steps = [step("Tanh", "x", "a"), step("Exp", "a", "b"), step("Mul", "b x", "c")]
    check_fuse(fw, compiler, [*steps, step("Relu", "c", "y")], numbers(x=2), ["b", "y"], most=2)


def test_other_operators_keep_their_inputs_and_their_turn(fw, compiler):
    steps = [
        step("Scale", "x", "a", scale=0.5),
        step("Exp", "a", "e"),
        step("Tanh", "x", "t"),
        step("ReduceSum", "e", "total", axes=[1]),
        step("Div", "e total", "p"),
        step("Mul", "p t", "y"),
    ]
    check_fuse(fw, compiler, steps, numbers(x=(2, 3)), most=3)


def test_tangled_nets(fw, compiler):
    for seed in range(12):
        steps, outputs = tangled(seed, 10, types=("Add", "Sub", "Mul", "Tanh", "Scale", "Softmax"))
        check_fuse(fw, compiler, steps, numbers(x=(2, 2), z=(2, 2)), outputs)


def test_your_gpt_trains_the_same(fw, mytorch, compiler):
    check_on_gpt(fw, mytorch, compiler, "fuse")
