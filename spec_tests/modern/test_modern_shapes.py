"""Stage 24: one name for each value, and the shape of each without running."""

import functools

import pytest

from spec_tests.modern import memory
from spec_tests.modern.formulas import numbers, step
from spec_tests.modern.graphs import check_pass, ops_of, returned, small_gpt
from spec_tests.part_one.driving import describe, listing, make_net
from spec_tests.part_one.expecting import expect, expect_equal, expect_error, trying

pytestmark = pytest.mark.spec("MODERN-24")
PEER = "minicaffe"
SINGLE = "single_assignment"


def writes_once(net):
    written = [y for op in ops_of(net) for y in op.output]
    expect(len(set(written)) == len(written), "each blob written once", returned(net), "", SINGLE)


def test_each_value_gets_a_name_of_its_own(fw, compiler):
    steps = [
        step("Scale", "x", "h", scale=2.0),
        step("Tanh", "h", "a"),
        step("Exp", "h", "h"),
        step("Mul", "h a", "h"),
        step("Sub", "h a", "y"),
    ]
    check_pass(fw, compiler, SINGLE, steps, numbers(x=2), ["y", "h"], 5, then=writes_once)


def test_a_new_name_is_one_that_the_net_does_not_have(fw, compiler):
    likely = ["h'", "h_0", "h_1", "h0", "h1", "h.0", "h.1", "h@0", "h@1", "h#0", "h#1", "h_v1"]
    steps = [
        step("Tanh", "x", "h"),
        step("Exp", "h", "h"),
        step("Sum", " ".join(likely) + " h", "y"),
    ]
    inputs = numbers(x=2, **dict.fromkeys(likely, 2))
    check_pass(fw, compiler, SINGLE, steps, inputs, then=writes_once)


@pytest.mark.ours
def test_a_net_that_overwrites_its_input_is_refused(fw, compiler):
    steps = [step("Scale", "weights", "h", scale=2.0), step("Relu", "h", "weights")]
    with trying(f"{listing(steps)}\nsingle_assignment(net, ['h'])"):
        rename = functools.partial(compiler.single_assignment, make_net(fw, steps), ["h"])
        expect_error(rename, naming="weights", blame=SINGLE)


def check_shapes(fw, compiler, steps, given, expected):
    with trying(f"{listing(steps)}\ninfer_shapes(net, {given})"):
        net, mine = make_net(fw, steps), dict(given)
        got, peak = memory.peak_of(compiler.infer_shapes, net, mine)
        expect_equal(got, given | expected, "the shapes", blame="infer_shapes")
        expect_equal(mine, given, "the dict that it was given", blame="infer_shapes")
        memory.expect_at_most(peak, 1_000_000, "bytes used", "Run nothing.", "infer_shapes")


@pytest.mark.ours
def test_the_shapes_of_each_operator(fw, compiler):
    x = (300, 40, 200)
    cases = [(step(name, "a", "y"), [x], x) for name in ("Exp", "Log", "Tanh", "Sqrt", "Relu")]
    cases += [(step(name, "a b", "y"), [(300, 1, 200), (40, 1)], x) for name in ("Add", "Sub")]
    cases += [(step(name, "a b", "y"), [(), x], x) for name in ("Mul", "Div")]
    cases += [
        (step("Sigmoid", "a", "y"), [x], x),
        (step("Scale", "a", "y", scale=2.0), [x], x),
        (step("Sum", "a b", "y"), [x, x], x),
        (step("Softmax", "a", "y", axis=2), [x], x),
        (step("ReduceSum", "a", "y", axes=[-1]), [x], (300, 40, 1)),
        (step("ReduceSum", "a", "y", axes=[0, 2], keepdims=0), [x], (40,)),
        (step("Transpose", "a", "y", axes=[1, 2, 0]), [x], (40, 200, 300)),
        (step("BatchMatMul", "a b", "y"), [x, (300, 200, 7)], (300, 40, 7)),
        (step("BatchMatMul", "a b", "y", trans_b=1), [x, (300, 7, 200)], (300, 40, 7)),
        (step("FC", "a b c", "y"), [x, (7, 8000), (7,)], (300, 7)),
        (step("Gather", "a b", "y"), [(50, 900), (3000,)], (3000, 900)),
        (step("Gather", "a b", "y"), [(50, 900), (30, 70)], (30, 70, 900)),
        (step("ConstantFill", "", "y", shape=[3000, 900]), [], (3000, 900)),
        (step("ConstantFill", "a", "y", value=1.0), [x], x),
        (step("GivenTensorFill", "", "y", shape=[2, 1], values=[1.0, 2.0]), [], (2, 1)),
        (step("Reshape", "a", "y old", shape=[-1, 100]), [x], (24000, 100), (3,)),
        (step("SoftmaxWithLoss", "a b", "p loss"), [(3000, 900), (3000,)], (3000, 900), ()),
    ]
    for one, inputs, *outputs in cases:
        given = dict(zip(one.inputs, inputs, strict=True))
        check_shapes(fw, compiler, [one], given, dict(zip(one.outputs, outputs, strict=True)))


@pytest.mark.ours
def test_what_cannot_be_known_is_left_out(fw, compiler):
    fw.RegisterOperator("Mystery", lambda x: [x[:1]])
    steps = [step("Mystery", "x", "a"), step("Add", "a x", "b"), step("Exp", "x", "c")]
    steps += [step("Exp", "z", "d"), step("Mul", "c x", "e")]
    check_shapes(fw, compiler, steps, {"x": (2, 3)}, {"c": (2, 3), "e": (2, 3)})


@pytest.mark.ours
def test_shapes_that_do_not_fit_are_an_error_that_names_the_output(fw, compiler):
    cases = [
        (step("Add", "a b", "misfit"), {"a": (2, 3), "b": (2,)}),
        (step("Sum", "a b c", "misfit"), {"a": (2,), "b": (2,), "c": (3,)}),
        (step("BatchMatMul", "a b", "misfit"), {"a": (5, 2, 3), "b": (5, 2, 3)}),
        (step("BatchMatMul", "a b", "misfit"), {"a": (5, 2, 3), "b": (4, 3, 2)}),
        (step("FC", "a b c", "misfit"), {"a": (2, 3), "b": (3, 4), "c": (3,)}),
        (step("FC", "a b c", "misfit"), {"a": (2, 3), "b": (4, 3), "c": (7,)}),
        (step("ReduceSum", "a", "misfit", axes=[5]), {"a": (2, 3)}),
        (step("Reshape", "a", "misfit old", shape=[4, -1]), {"a": (2, 3)}),
    ]
    for one, given in cases:
        with trying(f"{one}\ninfer_shapes(net, {given})"):
            net = make_net(fw, [one])
            expect_error(compiler.infer_shapes, net, given, naming="misfit", blame="infer_shapes")


@pytest.mark.ours
def test_every_shape_in_your_gpt(fw, mytorch, compiler):
    graph, inputs = small_gpt(fw, mytorch, compiler)
    fw.RunNetOnce(graph.net)
    ops = ops_of(graph.net)
    # Each operator goes alone first, so that the failure shows the rule that is wrong.
    for part in [*([op] for op in ops), ops]:
        given = {x: fw.BlobShape(x) for x in (inputs if part is ops else part[0].input)}
        shown = (
            "the whole trace" if part is ops else f"{describe(part)}, with {given}, in the trace"
        )
        with trying(f"infer_shapes on {shown} of your GPT's loss"):
            got = compiler.infer_shapes(fw.NetFromOps("part", part), given)
            for op in part:
                name, note = op.output[0], f"Is there a rule for {op.type}, and is it right?"
                expect_equal(got.get(name), fw.BlobShape(name), "the shape", note, "infer_shapes")
