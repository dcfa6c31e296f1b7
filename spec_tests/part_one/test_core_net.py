"""Stage 4: a net, and the operators that fill its parameters."""

import numpy as np
import pytest

from spec_tests.part_one.driving import create, describe, expect_blobs, feed, listing, make_net
from spec_tests.part_one.expecting import (
    Mismatch,
    expect_equal,
    expect_error,
    expect_float32,
    trying,
)
from spec_tests.part_one.formulas import evaluate, floats, ints, numbers, step

pytestmark = pytest.mark.spec("CORE-4")
MODEL = [
    step("FC", "x w b", "a"),
    step("Relu", "a", "h"),
    step("Scale", "h", "s", scale=0.5),
    step("SoftmaxWithLoss", "s labels", "p loss"),
]


def test_a_net_records_operators_and_computes_nothing(fw):
    with trying('net = Net("first"); net.Relu(["x"], ["h"]); net.Scale("h", "out", scale=2.0)'):
        fw.ResetWorkspace()
        net = fw.Net("first")
        net.Relu(["x"], ["h"])
        net.Scale("h", "out", scale=2.0)
        recorded = describe(net.Proto().op).splitlines()
        expect_equal(recorded, ["Relu(x) -> h", "Scale(h) -> out"], "net.Proto().op")
        expect_equal(net.Proto().name, "first", "net.Proto().name")
        expect_equal(list(fw.Blobs()), [], "Blobs()", blame="Net")
    with trying('Net("second"), made after another net'):
        expect_equal(list(fw.Net("second").Proto().op), [], "its Proto().op")


def test_adding_an_operator_returns_its_outputs(fw):
    net = fw.Net("example")
    with trying('hidden = net.Relu("x", "hidden")'):
        hidden = net.Relu("x", "hidden")
        expect_equal(str(hidden), "hidden", "str(hidden)")
    with trying('p, loss = net.SoftmaxWithLoss([hidden, "labels"], ["p", "loss"])'):
        outputs = net.SoftmaxWithLoss([hidden, "labels"], ["p", "loss"])
        expect_equal([str(name) for name in outputs], ["p", "loss"], "the two names")


def test_running_a_net_runs_its_operators_in_order(fw):
    inputs = {**numbers(x=(2, 3), w=(4, 3), b=4), "labels": ints(3, 1)}
    with trying(f"{listing(MODEL)}\nRunNetOnce(net)", inputs):
        net = make_net(fw, MODEL)
        feed(fw, inputs)
        fw.RunNetOnce(net)
        expect_blobs(fw, evaluate(MODEL, inputs))


def test_a_created_net_runs_by_name_as_often_as_asked(fw):
    net = make_net(fw, [step("Scale", "x", "x", scale=2.0)])
    calls = "Scale(x, scale=2.0) -> x\nCreateNet(net)"
    fw.FeedBlob("x", floats(1, 3))
    with trying(calls, {"x": floats(1, 3)}):
        fw.CreateNet(net)
        expect_blobs(fw, {"x": floats(1, 3)}, "Creating a net does not run it.", "CreateNet")
    with trying(f"{calls}\nRunNet(name)", {"x": floats(1, 3)}):
        fw.RunNet(net.Proto().name)
        expect_blobs(fw, {"x": floats(2, 6)}, blame="RunNet")
    with trying(f"{calls}\nRunNet(name, 3)", {"x": floats(5)}):
        fw.FeedBlob("x", floats(5))
        fw.RunNet(net.Proto().name, 3)
        expect_blobs(fw, {"x": floats(40)}, blame="RunNet")


def test_creating_a_net_checks_its_inputs(fw):
    fw.FeedBlob("x", floats(1))
    good = [step("Relu", "x", "h"), step("Relu", "h", "y")]
    with trying(f"{listing(good)}\nCreateNet(net), when only x exists"):
        fw.CreateNet(make_net(fw, good))
    never_written = [step("Relu", "x", "h"), step("Sum", "h unicorn", "y")]
    written_too_late = [step("Relu", "unicorn", "y"), step("Relu", "x", "unicorn")]
    for steps in (never_written, written_too_late, [step("Relu", "unicorn", "unicorn")]):
        fw.ResetWorkspace()
        fw.FeedBlob("x", floats(1))
        with trying(f"{listing(steps)}\nCreateNet(net), when only x exists"):
            expect_error(fw.CreateNet, make_net(fw, steps), naming="unicorn")


def test_a_net_belongs_to_its_workspace(fw):
    with trying('RunNet("unicorn"), which was never created'):
        expect_error(fw.RunNet, "unicorn", naming="unicorn")
    with trying("CreateNet(net), then ResetWorkspace(), then feed its input and RunNet(name)"):
        net = make_net(fw, [step("Relu", "x", "y")])
        fw.FeedBlob("x", floats(1))
        fw.CreateNet(net)
        fw.ResetWorkspace()
        fw.FeedBlob("x", floats(1))
        expect_error(fw.RunNet, net.Proto().name, naming=net.Proto().name, blame="ResetWorkspace")


def test_constant_fill(fw):
    x = numbers(x=(3, 2))["x"]
    feed(fw, {"x": x})
    for one, y in [
        (step("ConstantFill", "", "y", shape=[2, 3], value=1.5), np.full((2, 3), 1.5)),
        (step("ConstantFill", "", "y", shape=[4]), np.zeros(4)),
        (step("ConstantFill", "x", "y", value=1.0), np.ones((3, 2))),
    ]:
        with trying(str(one), {"x": x} if one.inputs else {}):
            fw.RunOperatorOnce(create(fw, one))
            expect_blobs(fw, {"y": y})
            expect_float32(fw.FetchBlob("y"), "y")


def test_xavier_fill_is_uniform_within_its_limit(fw):
    for shape, fan_in in [([40, 300], 300), ([200, 3, 4, 4], 48)]:
        one, limit = step("XavierFill", "", "w", shape=shape), (3 / fan_in) ** 0.5
        with trying(str(one)):
            fw.RunOperatorOnce(create(fw, one))
            w = fw.FetchBlob("w")
            expect_equal(list(w.shape), shape, "the shape")
            wanted, got = (-limit, limit, limit / 3**0.5), (w.min(), w.max(), w.std())
            if not np.allclose(got, wanted, rtol=0.04):
                spread = "numbers from {:.3f} to {:.3f}, with a standard deviation of {:.3f}".format
                note = f"The fan-in is {fan_in} here."
                raise Mismatch(w, expected=spread(*wanted), got=spread(*got), note=note)
            expect_float32(w, "w")


def test_each_fill_draws_new_numbers(fw):
    steps = [step("XavierFill", "", name, shape=[2, 3]) for name in ("w1", "w2")]
    with trying(listing(steps)):
        for one in steps:
            fw.RunOperatorOnce(create(fw, one))
        w = fw.FetchBlob("w1")
        if np.array_equal(w, fw.FetchBlob("w2")):
            note = "Make the random generator once, and not at each fill."
            raise Mismatch(w, expected="two different arrays", got="the same twice", note=note)
