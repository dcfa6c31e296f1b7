"""Stage 4: a net, and the operators that fill its parameters."""

import numpy as np
import pytest

from spec_tests.part_one.driving import (
    check_operator,
    create,
    describe,
    expect_blobs,
    feed,
    listing,
    make_net,
)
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
        expect_equal(type(outputs), tuple, "their type")


def test_running_a_net_runs_its_operators_in_order(fw):
    inputs = {**numbers(x=(2, 3), w=(4, 3), b=4), "labels": ints(3, 1)}
    with trying(f"{listing(MODEL)}\nRunNetOnce(net)", inputs):
        net = make_net(fw, MODEL)
        feed(fw, inputs)
        fw.RunNetOnce(net)
        expect_blobs(fw, evaluate(MODEL, inputs))


def test_a_net_may_have_the_same_operator_twice(fw):
    steps = [step("Scale", "x", "x", scale=2.0)] * 2
    with trying(f"{listing(steps)}\nRunNetOnce(net)", {"x": floats(1)}):
        fw.FeedBlob("x", floats(1))
        fw.RunNetOnce(make_net(fw, steps))
        expect_blobs(fw, {"x": floats(4)}, blame="Net")


def test_a_created_net_runs_by_name_as_often_as_asked(fw):
    steps = [step("Scale", "x", "h", scale=2.0), step("Relu", "h", "x")]
    net, calls = make_net(fw, steps), f"{listing(steps)}\nCreateNet(net)"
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
    with trying(f"{calls}\nCreateNet(another net)\nRunNet(the first name)", {"x": floats(40)}):
        other = fw.Net("another")
        other.Scale("x", "x", scale=-1.0)
        fw.CreateNet(other)
        fw.RunNet(net.Proto().name)
        expect_blobs(fw, {"x": floats(80)}, blame="RunNet")


def test_creating_a_net_checks_its_inputs(fw):
    feed(fw, {"s": floats([1, 2]), "labels": ints(0)})
    good = [MODEL[-1], step("Relu", "p", "h"), step("Relu", "loss", "y")]
    with trying(f"{listing(good)}\nCreateNet(net), when only s and labels exist"):
        fw.CreateNet(make_net(fw, good))
    never_written = [step("Relu", "x", "h"), step("Sum", "h unicorn x", "y")]
    written_too_late = [step("Relu", "unicorn", "y"), step("Relu", "x", "unicorn")]
    for steps in (never_written, written_too_late, [step("Relu", "unicorn", "unicorn")]):
        fw.ResetWorkspace()
        fw.FeedBlob("x", floats(1))
        with trying(f"{listing(steps)}\nCreateNet(net), when only x exists"):
            net = make_net(fw, steps)
            expect_error(fw.CreateNet, net, naming="unicorn")
        with trying(f"{listing(steps)}\nCreateNet(net) is refused. Feed unicorn, and RunNet(name)"):
            fw.FeedBlob("unicorn", floats(1))
            expect_error(fw.RunNet, net.Proto().name, naming=net.Proto().name, blame="CreateNet")


def test_a_net_belongs_to_its_workspace(fw):
    with trying('RunNet("unicorn"), which was never created'):
        expect_error(fw.RunNet, "unicorn", naming="unicorn")
    net = make_net(fw, [step("Relu", "x", "y")])
    with trying("RunNetOnce(net), then RunNet(name) without CreateNet"):
        fw.FeedBlob("x", floats(1))
        fw.RunNetOnce(net)
        expect_error(fw.RunNet, net.Proto().name, naming=net.Proto().name, blame="RunNetOnce")
    with trying("CreateNet(net), then ResetWorkspace(), then feed its input and RunNet(name)"):
        fw.CreateNet(net)
        fw.ResetWorkspace()
        fw.FeedBlob("x", floats(1))
        expect_error(fw.RunNet, net.Proto().name, naming=net.Proto().name, blame="ResetWorkspace")


def test_each_workspace_has_its_own_nets(fw):
    net, note = make_net(fw, [step("Relu", "x", "y")]), "Each workspace keeps its own nets."
    name, calls = net.Proto().name, 'CreateNet(net) in "default"\nSwitchWorkspace("other", True)'
    with trying(f"{calls}\nfeed its input, and RunNet(name)"):
        fw.FeedBlob("x", floats(1))
        fw.CreateNet(net)
        fw.SwitchWorkspace("other", True)
        fw.FeedBlob("x", floats(2))
        expect_error(fw.RunNet, name, naming=name, blame="CreateNet", note=note)
    calls += '\nResetWorkspace()\nSwitchWorkspace("default")\nRunNet(name)'
    with trying(calls, advice=f"{note} A reset forgets those of the current one alone."):
        fw.ResetWorkspace()
        fw.SwitchWorkspace("default")
        fw.RunNet(name)
        expect_blobs(fw, {"y": floats(1)})


def test_constant_fill(fw):
    check_operator(fw, step("ConstantFill", "", "y", shape=[2, 3], value=1.5), {})
    check_operator(fw, step("ConstantFill", "", "y", shape=[4]), {})
    check_operator(fw, step("ConstantFill", "x", "y", value=1.0), numbers(x=(3, 2)))
    note = "A fill takes only the shape from its input, and always gives float32."
    check_operator(fw, step("ConstantFill", "x", "y", value=0.5), {"x": ints(4, 7)}, note)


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
    one = step("XavierFill", "", "w", shape=[2, 3])
    with trying(f"{one}, twice"):
        fw.RunOperatorOnce(create(fw, one))
        w = fw.FetchBlob("w")
        fw.RunOperatorOnce(create(fw, one))
        if np.array_equal(w, fw.FetchBlob("w")):
            note = "Make the random generator once, and not at each fill."
            raise Mismatch(w, expected="two different arrays", got="the same twice", note=note)
