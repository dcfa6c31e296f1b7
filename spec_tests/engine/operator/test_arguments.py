"""OP-1 and OP-4: the protobuf that describes an operator, and how its arguments are read."""

import numpy as np
import pytest

from minicaffe import core, utils, workspace
from minicaffe.errors import OperatorError
from minicaffe.op import Arguments, make_op
from minicaffe.proto import caffe2_pb2
from minicaffe.schema import Arg, OpSchema
from spec_tests.engine.operator.helpers import X, Y, verify
from spec_tests.harness.running import arguments, feed, floats, refused


@pytest.mark.spec("OP-4")
def test_text_that_is_not_utf8_can_still_be_read():
    assert Arguments(make_op("Op", [], [], text=b"a\xff"), {}).get_str("text") == "a\ufffd"


@pytest.mark.spec("OP-1")
def test_numpy_values_and_mixed_numbers_are_arguments():
    values = {"i": np.int32(3), "f": np.float32(0.5), "b": np.True_, "ints": np.eye(2, dtype=int)}
    op = make_op("Op", [], [], mixed=[1, 2.5], flags=[np.True_, False], **values)
    expected = {
        "mixed": [1.0, 2.5],
        "flags": [1, 0],
        "i": 3,
        "f": 0.5,
        "b": 1,
        "ints": [1, 0, 0, 1],
    }
    assert repr(arguments(op)) == repr(expected)


@pytest.mark.spec("OP-1")
@pytest.mark.parametrize("value", [[[1], [2]], [1, "a"], {"a": 1}, 1j], ids=str)
def test_what_no_field_can_hold_is_refused(value):
    with refused('"odd"', repr(value), error=ValueError):
        make_op("Op", [], [], odd=value)


@pytest.mark.spec("OP-4")
@pytest.mark.parametrize(("name", "told"), [("strid", 'mean "stride"'), ("p", "has: stride, pad.")])
def test_an_unknown_argument_is_refused(name, told):
    with refused("Op", f'"{name}"', told, error=OperatorError):
        verify(OpSchema("Op", [X], [Y], args={"stride": 1, "pad": 0}), **{name: 2})
    with refused("has: none", error=OperatorError):
        verify(OpSchema("Op", [X], [Y]), **{name: 2})


@pytest.mark.spec("OP-4")
def test_an_argument_may_be_repeated_but_not_with_another_value():
    schema, op = OpSchema("Op", [X], [Y], args={"k": 1}), make_op("Op", "x", "y", k=2)
    op.arg.append(utils.MakeArgument("k", 2))
    assert schema.verify(op).get("k") == 2
    op.arg.append(utils.MakeArgument("k", 3))
    with refused('"k"', "two values", error=OperatorError):
        schema.verify(op)


@pytest.mark.spec("OP-4")
def test_a_gradient_operator_may_inherit_what_it_does_not_need():
    op = make_op("Op", ["x"], ["y"], strid=2)
    op.is_gradient_op = True
    assert OpSchema("Op", [X], [Y]).verify(op).has("strid")


@pytest.mark.spec("OP-4")
def test_an_argument_with_one_supported_value_refuses_the_others():
    schema = OpSchema("Op", [X], [Y], fixed={"order": "NCHW", "add_axis": 0, "never": None})
    verify(schema, order="NCHW", add_axis=0)
    with refused("order='NHWC'", "Only 'NCHW'", error=OperatorError):
        verify(schema, order="NHWC")
    with refused("add_axis=1", "Only 0", error=OperatorError):
        verify(schema, add_axis=1)
    with refused("never=0", "Leave it out", error=OperatorError):
        verify(schema, never=0)


@pytest.mark.spec("OP-1")
def test_a_seed_control_inputs_and_ready_made_arguments_go_to_their_fields():
    ready = [utils.MakeArgument("k", 2)]
    op = core.CreateOperator("Any", "x", "y", control_input="c", random_seed=0, arg=ready)
    assert (op.control_input, arguments(op)) == (["c"], {"k": 2})
    assert op.device_option == caffe2_pb2.DeviceOption(random_seed=0)
    assert core.DeviceOption(1, 2, 3) == caffe2_pb2.DeviceOption(
        device_type=1, device_id=2, random_seed=3
    )


@pytest.mark.spec("OP-4")
def test_a_net_with_an_unknown_argument_is_neither_created_nor_differentiated(impl, net):
    feed(impl, x=floats(3))
    y = net.LeakyRelu("x", "y", alhpa=0.5)
    for attempt in (lambda: workspace.CreateNet(net), lambda: net.AddGradientOperators([y])):
        with refused("LeakyRelu(x) -> y", '"alhpa"', '"alpha"'):
            attempt()


@pytest.mark.spec("OP-4")
def test_an_int_will_do_for_a_float(run):
    assert run("Scale", [floats(3)], scale=2) == 6


@pytest.mark.spec("OP-4", "OP-3")
@pytest.mark.cpu
@pytest.mark.parametrize(("type", "inputs", "outputs"), [("Add", 2, 1), ("AddGradient", 3, 2)])
def test_arithmetic_refuses_a_named_axis(run, type, inputs, outputs):
    with refused("axis_str", "C", "not supported"):
        run(type, [floats(1)] * inputs, outputs, axis_str="C")


@pytest.mark.spec("OP-4", "NUM-25")
@pytest.mark.parametrize(
    ("limits", "good", "bad", "told"),
    [
        ({"least": 2}, 2, 1, "be 2 or more, not 1"),
        ({"below": 7}, 6, 7, "be below 7, not 7"),
        ({"least": 2, "below": 7}, 3, 8, "be 2 or more and below 7, not 8"),
        ({"choices": (1, 3, 5, 9)}, 3, 4, "be 1, 3, 5 or 9, not 4"),
    ],
)
def test_a_value_past_an_argument_s_limits_is_told_what_is_allowed(limits, good, bad, told):
    schema = OpSchema("Op", [], [], {"size": Arg(3, **limits)})
    assert schema.read_arguments(make_op("Op", [], [], size=good)).get_int("size") == good
    with refused("size", told):
        schema.read_arguments(make_op("Op", [], [], size=bad))
