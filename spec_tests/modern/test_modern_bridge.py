"""Stage 16: the names through which other files read, rewrite and extend a net."""

import numpy as np
import pytest

from spec_tests.modern import memory
from spec_tests.modern.formulas import evaluate, numbers, slopes, step
from spec_tests.part_one.driving import (
    check_builder,
    check_operator,
    describe,
    expect_blobs,
    feed,
    listing,
    make_net,
)
from spec_tests.part_one.expecting import expect, expect_equal, expect_error, trying
from spec_tests.part_one.formulas import ints

pytestmark = pytest.mark.spec("MODERN-16")


def test_arguments_gives_an_operators_settings(fw):
    with trying('op = CreateOperator("MaxPool", "x", "y", kernel=3, stride=2)\nArguments(op)'):
        op = fw.CreateOperator("MaxPool", "x", "y", kernel=3, stride=2)
        expect_equal(fw.Arguments(op), {"kernel": 3, "stride": 2}, "the result", blame="Arguments")
        fw.Arguments(op)["kernel"] = 5
        note = "Changing the dict that it returned has changed the operator. Return a copy."
        expect_equal(fw.Arguments(op)["kernel"], 3, "kernel", note, "Arguments")


def test_a_net_from_another_nets_operators(fw):
    steps, inputs = [step("Scale", "x", "h", scale=3.0), step("Sigmoid", "h", "y")], numbers(x=3)
    with trying(f'{listing(steps)}\nnew = NetFromOps("copy", net.Proto().op)', inputs):
        net = make_net(fw, steps)
        ops = net.Proto().op
        new = fw.NetFromOps("copy", ops)
        expect_equal(new.Proto().name, "copy", "its name", blame="NetFromOps")
        new.Relu("y", "z")
        note = "Appending to the new net has changed the old list. Give it a list of its own."
        expect_equal(len(ops), 2, "the old list's length", note, "NetFromOps")
        feed(fw, inputs)
        fw.RunNetOnce(new)
        expect_blobs(fw, evaluate([*steps, step("Relu", "y", "z")], inputs), blame="NetFromOps")


def test_a_whole_training_net_can_be_copied_onto_other_blobs(fw):
    steps = [
        step("Conv", "x f c", "a", kernel=2, stride=2),
        step("Scale", "a", "h", scale=0.3),
        step("Sum", "h a", "s"),
        step("FC", "s w b", "scores"),
        step("SoftmaxWithLoss", "scores labels", "p loss"),
    ]
    inputs = {**numbers(x=(2, 1, 2, 4), f=(1, 1, 2, 2), c=1, w=(3, 2), b=3), "labels": ints(2, 0)}
    note = "Backward operators must survive this too, with every argument that they need."
    shown = "then each op again, with 'new/' before each name, by CreateOperator and Arguments"
    with trying(f"{listing(steps)}\nAddGradientOperators(['loss']),\n{shown}", inputs, note):
        net = make_net(fw, steps)
        gradient_of, ops = net.AddGradientOperators(["loss"]), []
        for op in net.Proto().op:
            names = ([f"new/{name}" for name in side] for side in (op.input, op.output))
            ops.append(fw.CreateOperator(op.type, *names, **fw.Arguments(op)))
        feed(fw, {f"new/{name}": x for name, x in inputs.items()})
        fw.RunNetOnce(fw.NetFromOps("renamed", ops))
        slope = slopes(lambda values: evaluate(steps, values)["loss"], inputs, "f")
        expect_blobs(
            fw, {f"new/{gradient_of['f']}": slope}, f"{note}\n{describe(ops)}", "Arguments"
        )


def test_blob_shape_copies_nothing(fw):
    for shape in [(2, 3), (), (500, 200)]:
        with trying(f'FeedBlob("x", np.zeros({shape}))\nBlobShape("x")'):
            fw.FeedBlob("x", np.zeros(shape))
            got, peak = memory.peak_of(fw.BlobShape, "x")
            expect_equal(got, shape, "the shape", blame="BlobShape")
            memory.expect_at_most(peak, 100_000, "bytes used", "FetchBlob copies.", "BlobShape")
    expect_error(fw.BlobShape, "absent", naming="absent", blame="BlobShape")


def test_delete_blob_gives_the_memory_back(fw):
    with trying('DeleteBlob("big"), twice, beside a blob called "small"'):
        fw.FeedBlob("small", np.zeros(2))
        with memory.counting() as in_use:
            fw.FeedBlob("big", np.zeros(100_000))
            fw.DeleteBlob("big")
            memory.expect_at_most(in_use(), 100_000, "bytes still in use", blame="DeleteBlob")
        fw.DeleteBlob("big")
        expect_equal(list(fw.Blobs()), ["small"], "the blobs", blame="DeleteBlob")


def test_free_deletes_its_inputs(fw):
    steps = [step("Relu", "x", "a"), step("Relu", "a", "y"), step("Free", "x a", "")]
    with trying(listing(steps)):
        feed(fw, numbers(x=2))
        fw.RunNetOnce(make_net(fw, steps))
        expect_equal(list(fw.Blobs()), ["y"], "the blobs")


def test_given_tensor_fill(fw):
    fill = step("GivenTensorFill", "", "c", shape=[2, 3], values=[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])
    check_operator(fw, fill, {})
    one = step("GivenTensorFill", "", "n", shape=[], values=[7], dtype="int32")
    with trying(str(one)):
        fw.RunNetOnce(make_net(fw, [one]))
        got = fw.FetchBlob("n")
        is_right = (got.shape, got.dtype, got.sum()) == ((), np.int32, 7)
        expect(is_right, "7, with the shape () and the dtype int32", f"{got!r} of {got.dtype}")
    note = "Like the other fills, it needs a maker whose backward step is empty."
    check_builder(fw, [fill, step("Mul", "x c", "y")], numbers(x=(2, 3)), note=note)


def test_a_registered_operator_runs(fw):
    one, inputs = step("Shift", "a b", "up down", by=2.0), numbers(a=2, b=3)
    with trying(f'RegisterOperator("Shift", lambda a, b, by: [a + by, b - by])\n{one}', inputs):
        fw.RegisterOperator("Shift", lambda a, b, by: [a + by, b - by])
        feed(fw, inputs)
        fw.RunNetOnce(make_net(fw, [one]))
        expected = {"up": inputs["a"] + 2, "down": inputs["b"] - 2}
        expect_blobs(fw, expected, blame="RegisterOperator")


def test_a_registered_operator_has_a_backward_step(fw):
    def forward(a, b, n=1):
        return [a**n * b]

    def backward(dy, a, b, n=1):
        return [dy * n * a ** (n - 1) * b, dy * a**n]

    steps, inputs = [step("Power", "a b", "h", n=3), step("Mul", "h a", "y")], numbers(a=2, b=2)
    shown = f"Power(a, b, n) is aⁿ × b, registered with a backward function\n{listing(steps)}"
    note = "`backward` gets dy first, then the inputs, then the forward operator's arguments."
    with trying(shown, inputs, note):
        fw.RegisterOperator("Power", forward, backward)
        net = make_net(fw, steps)
        gradient_of = net.AddGradientOperators(["y"])
        feed(fw, inputs)
        fw.RunNetOnce(net)
        a, b = inputs.values()
        expected = {gradient_of["a"]: 4 * a**3 * b, gradient_of["b"]: a**4}
        expect_blobs(fw, expected, note, "RegisterOperator")
