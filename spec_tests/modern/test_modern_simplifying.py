"""Stage 25: dead code, repeats and constants."""

import numpy as np
import pytest

from spec_tests.modern.formulas import numbers, step
from spec_tests.modern.graphs import (
    check_on_gpt,
    check_pass,
    check_results,
    ops_of,
    returned,
    rewrite,
    tangled,
)
from spec_tests.part_one.driving import listing, make_net
from spec_tests.part_one.expecting import expect, expect_equal, trying
from spec_tests.part_one.formulas import ints

pytestmark = pytest.mark.spec("MODERN-25")
PEER = "minicaffe"
PASSES = ("remove_unused", "merge_repeats", "fold_constants")


def fill(name, value):
    return step("ConstantFill", "", name, shape=[2], value=value)


def test_a_dead_branch_goes_whole(fw, compiler):
    steps = [
        step("Tanh", "x", "a"),
        step("Exp", "a", "b"),
        step("Scale", "x", "c", scale=2.0),
        step("Mul", "b c", "d"),
        step("Add", "a c", "y"),
        step("Exp", "y", "e"),
    ]
    check_pass(fw, compiler, "remove_unused", steps, numbers(x=2), most=3)
    check_pass(fw, compiler, "remove_unused", steps, numbers(x=2), ["b", "c"], most=3)


def test_an_operator_stays_if_any_of_its_outputs_is_needed(fw, compiler):
    steps = [step("SoftmaxWithLoss", "x labels", "p loss"), step("Exp", "p", "e")]
    inputs = {**numbers(x=(2, 3)), "labels": ints(0, 1)}
    check_pass(fw, compiler, "remove_unused", steps, inputs, ["loss"], most=1)


def test_one_merge_leads_to_the_next(fw, compiler):
    steps = [step("Tanh", "x", "a"), step("Exp", "a", "b"), step("Tanh", "x", "c")]
    steps += [step("Exp", "c", "d"), step("Add", "b d", "y")]
    check_pass(fw, compiler, "merge_repeats", steps, numbers(x=2), most=3)
    steps = [fill("a", 2.0), step("Mul", "x a", "b"), fill("c", 2.0), step("Add", "b c", "y")]
    check_pass(fw, compiler, "merge_repeats", steps, numbers(x=2), most=3)


def test_a_repeat_may_come_after_an_operator_that_only_looks_alike(fw, compiler):
    steps = [step("Scale", "x", name, scale=n) for name, n in [("a", 2.0), ("b", 3.0), ("c", 2.0)]]
    steps += [step("Sum", "a b c", "y")]
    note = "c repeats a. Compare with every earlier operator of the same type and inputs."
    check_pass(fw, compiler, "merge_repeats", steps, numbers(x=2), most=3, note=note)


def test_operators_that_only_look_alike_are_not_merged(fw, compiler):
    for first, second in [
        (step("Scale", "x", "a", scale=2.0), step("Scale", "x", "b", scale=3.0)),
        (step("Scale", "x", "a"), step("Scale", "x", "b", scale=3.0)),
        (step("Scale", "x", "a", scale=3.0), step("Scale", "x", "b")),
        (step("Sub", "x z", "a"), step("Sub", "z x", "b")),
        (step("Exp", "x", "a"), step("Tanh", "x", "b")),
    ]:
        steps = [first, second, step("Sub", "a b", "y")]
        check_pass(fw, compiler, "merge_repeats", steps, numbers(x=2, z=2))


def test_arguments_that_are_only_close_are_not_equal(fw, compiler):
    steps = [step("Scale", "x", "a", scale=1e-9), step("Scale", "x", "b", scale=2e-9)]
    steps += [step("Div", "b a", "y")]
    note = "np.allclose takes any two tiny numbers for equal. Use np.array_equal."
    check_pass(fw, compiler, "merge_repeats", steps, numbers(x=2), note=note)


@pytest.mark.ours
def test_an_argument_may_be_an_array(fw, compiler):
    fw.RegisterOperator("Shift", lambda x, by: [x + by.sum()])
    ones, x = np.zeros((2, 2000), np.float32), numbers(x=2)
    ones[1, 1000] = 1
    with trying("Shift(x, by=...) twice, with long arrays that differ only in the middle"):
        steps = [step("Shift", "x", name, by=by) for name, by in zip("ab", ones, strict=True)]
        net = make_net(fw, [*steps, step("Sub", "b a", "y")])
        note = "The text of a long array leaves out its middle. Use np.array_equal."
        result = rewrite(compiler, "merge_repeats", net, ["y"])
        check_results(fw, result, x, {"y": [1, 1]}, "merge_repeats", note)


def test_a_repeat_that_is_an_output_keeps_its_name(fw, compiler):
    steps = [step("Exp", "x", "a"), step("Exp", "x", "b"), step("Add", "a b", "y")]
    for outputs in (["b", "y"], ["a", "b"]):
        check_pass(fw, compiler, "merge_repeats", steps, numbers(x=2), outputs)
    steps = [step("SoftmaxWithLoss", "x labels", names) for names in ("p first", "q second")]
    inputs = {**numbers(x=(2, 3)), "labels": ints(0, 1)}
    note = "Look at each of an operator's outputs, and not only at the first."
    check_pass(fw, compiler, "merge_repeats", steps, inputs, ["second"], note=note)


def test_constants_are_folded(fw, compiler):
    steps = [
        fill("a", 2.0),
        step("GivenTensorFill", "", "b", shape=[2], values=[1.0, 3.0]),
        step("Mul", "a b", "c"),
        step("Mul", "x c", "h"),
        step("Sqrt", "c", "d"),
        step("Tanh", "d", "e"),
        step("Add", "h e", "y"),
    ]
    note = "A blob from outside is never a constant. Fills that nothing reads any more should go."
    check_pass(fw, compiler, "fold_constants", steps, numbers(x=2), most=4, note=note)
    check_pass(fw, compiler, "fold_constants", steps, numbers(x=2), ["y", "d"], 5, note)


@pytest.mark.ours
def test_a_folded_constant_keeps_its_dtype_and_the_workspace_is_left_alone(fw, compiler):
    steps = [
        step("GivenTensorFill", "", "a", shape=[2, 1], values=[2, 0], dtype="int32"),
        step("Reshape", "a", "rows old", shape=[2]),
        step("Gather", "x rows", "y"),
    ]
    check_pass(fw, compiler, "fold_constants", steps, numbers(x=(3, 2)), most=2)
    check_pass(fw, compiler, "fold_constants", steps, numbers(x=(3, 2)), ["y", "old"], most=3)
    shown = "fold_constants(net, ['y']), in a workspace that is called 'mine' and has x alone"
    with trying(f"{listing(steps)}\n{shown}"):
        fw.SwitchWorkspace("mine", True)
        fw.FeedBlob("x", numbers(x=(3, 2))["x"])
        compiler.fold_constants(make_net(fw, steps), ["y"])
        got = fw.CurrentWorkspace(), list(fw.Blobs())
        note = "Ask CurrentWorkspace where you are before you switch, and go back there."
        expect_equal(got, ("mine", ["x"]), "the workspace and its blobs", note, "fold_constants")


def test_random_numbers_are_neither_merged_nor_folded(fw, compiler):
    steps = [step("XavierFill", "", name, shape=[2, 3]) for name in "ab"] + [
        step("Sub", "a b", "y")
    ]
    for name in PASSES:
        with trying(f"{listing(steps)}\n{name}(net, ['y']), run twice"):
            net, results = rewrite(compiler, name, make_net(fw, steps), ["y"]), []
            for _ in range(2):
                fw.RunNetOnce(net)
                results.append(fw.FetchBlob("y"))
            is_random = (results[0] != results[1]).any()
            expect(is_random, "another y each time", f"the same.\n{returned(net)}", blame=name)


@pytest.mark.ours
def test_an_operator_with_no_outputs_is_run_for_its_effect(fw, compiler):
    seen = []
    fw.RegisterOperator("Print", lambda x: seen.append(x[0]) or [])
    steps = [fill("a", 2.0), step("Print", "a", ""), step("Print", "a", ""), step("Exp", "a", "y")]
    for name in PASSES:
        with trying(f"{listing(steps)}\n{name}(net, ['y']), run once"):
            seen.clear()
            net = rewrite(compiler, name, make_net(fw, steps), ["y"])
            expect_equal(len(seen), 0, "the times that the pass itself ran Print", blame=name)
            fw.RunNetOnce(net)
            expect_equal(len(seen), 2, "the times that Print ran", returned(net), name)


@pytest.mark.ours
def test_what_is_read_only_for_an_effect_is_not_dead(fw, compiler):
    fw.RegisterOperator("Print", lambda x: [])
    steps, x = [step("Tanh", "x", "a"), step("Print", "a", ""), step("Exp", "x", "y")], numbers(x=2)
    for name in PASSES:
        with trying(f"{listing(steps)}\n{name}(net, ['y'])", x):
            result = rewrite(compiler, name, make_net(fw, steps), ["y"])
            note = "An operator with no outputs stays, so its inputs are needed."
            check_results(fw, result, x, {"y": np.exp(x["x"])}, name, note)


def test_tangled_nets(fw, compiler):
    for seed in range(8):
        steps, outputs = tangled(seed, 9, sources=("x", "c"))
        steps = [fill("c", 0.5), *steps]
        for name in PASSES:

            def nothing_is_left_to_do(net, name=name, outputs=outputs):
                ops = ops_of(net)
                read = {x for op in ops for x in op.input} | set(outputs)
                fills = {op.output[0] for op in ops if not op.input}
                plain = [op for op in ops if op.input and op.type != "Scale"]
                keys = [(op.type, *op.input) for op in plain if op.output[0] not in outputs]
                left = {
                    "remove_unused": any(op.output[0] not in read for op in ops),
                    "merge_repeats": len(set(keys)) < len(keys),
                    "fold_constants": any(op.input and fills >= set(op.input) for op in ops),
                }
                expect(not left[name], "nothing left for the pass to do", returned(net), "", name)

            check_pass(fw, compiler, name, steps, numbers(x=2), outputs, then=nothing_is_left_to_do)


@pytest.mark.ours
def test_your_gpt_trains_the_same(fw, mytorch, compiler):
    for name in PASSES:
        check_on_gpt(fw, mytorch, compiler, name)
