"""The operators that a function declares when its module is imported, and not a decorator alone.

This file is quick to import, since tools/mutate.py starts it afresh for each such mutant.
"""

import numpy as np
import pytest

from minicaffe import core, workspace
from minicaffe.errors import OperatorError
from minicaffe.proto.caffe2_pb2 import TensorProto
from minicaffe.schema import SCHEMAS
from spec_tests.harness.running import assert_same, floats, refused

pytestmark = [pytest.mark.spec("OP-3"), pytest.mark.cpu]


def names(ports):
    return " ".join(port.name + "?" * port.optional for port in ports)


@pytest.mark.parametrize(
    ("type", "inputs", "outputs", "in_place"),
    [
        *[(type, "A B", "Y", {(0, 0), (1, 0)}) for type in ("Add", "Sub", "Mul")],
        ("Div", "A B", "Y", {(0, 0)}),
        ("MulGradient", "dY A B", "dA dB", {(0, 0), (0, 1)}),
        ("DivGradient", "dY A B Y", "dA dB", {(0, 0), (0, 1)}),
        (
            "SpatialBN",
            "X scale bias mean variance",
            "Y mean? variance? saved_mean? saved_inv_std?",
            {(0, 0)},
        ),
        ("GivenTensorFill", "like?", "Y", set()),
    ],
)
def test_ports_and_the_pairs_that_may_be_one_blob(type, inputs, outputs, in_place):
    schema = SCHEMAS.Get(type)
    assert (names(schema.inputs), names(schema.outputs)) == (inputs, outputs)
    assert set(schema.in_place) == in_place


@pytest.mark.spec("NUM-14")
@pytest.mark.filterwarnings("error")
def test_arithmetic_takes_integers_and_lines_up_an_axis_in_both_passes(run):
    assert SCHEMAS.Get("Mul").outputs[0].kind == "number"
    assert run("Mul", [np.array([2, 3]), np.array([4, 5])]).tolist() == [8, 15]
    a, b = floats([1, 2, 3], [4, 5, 6]), floats(10, 100)
    assert_same(run("Mul", [a, b], broadcast=1, axis=0), floats([10, 20, 30], [400, 500, 600]))
    da, db = run("MulGradient", [np.ones_like(a), a, b], 2, broadcast=1, axis=0)
    assert (da.tolist(), db.tolist()) == ([[10] * 3, [100] * 3], [6, 15])


@pytest.mark.spec("OP-4")
@pytest.mark.parametrize(("type", "inputs", "outputs"), [("Add", 2, 1), ("AddGradient", 3, 2)])
def test_arithmetic_refuses_a_named_axis(run, type, inputs, outputs):
    with refused("axis_str=b'C' is not supported"):
        run(type, [floats(1)] * inputs, outputs, axis_str="C")


@pytest.mark.spec("NUM-1")
@pytest.mark.filterwarnings("error")
def test_a_given_fill_s_shape_type_and_values(run):
    assert_same(run("GivenTensorFill", shape=[1, 2], values=[0.5, 2]), floats([0.5, 2]))
    assert_same(run("GivenTensorFill", [floats([0], [0])], values=[3, 4]), floats([3], [4]))
    assert_same(run("GivenTensorIntFill", shape=[1], values=[7]), np.array([7], np.int32))
    wide = run("GivenTensorFill", shape=[1], values=[7], dtype=TensorProto.DOUBLE)
    assert_same(wide, np.array([7.0]))
    with refused('3 values do not fill "out0" of shape (2,).', error=OperatorError):
        run("GivenTensorFill", shape=[2], values=[1, 2, 3])
    with refused('"values" must be a list of integers'):
        run("GivenTensorIntFill", shape=[1], values=[0.5])
    with refused("input_as_shape=1"):
        run("GivenTensorFill", [floats(1)], values=[1], input_as_shape=1)


@pytest.mark.spec("NUM-1", "GRAD-2")
def test_a_given_fill_passes_no_gradient_to_the_input_that_shapes_it():
    net = core.Net("shaped")
    net.GivenTensorFill("like", "y", values=[1.0])
    assert list(net.AddGradientOperators(["y"])) == ["y"]


@pytest.mark.spec("NUM-2")
@pytest.mark.parametrize(("type", "shape"), [("XavierFill", (1,)), ("MSRAFill", (1, 1))])
def test_a_weight_fill_s_fewest_axes(run, type, shape):
    assert run(type, [np.zeros(shape, np.float32)]).shape == shape
    with refused(f"needs {len(shape)} or more axes, none of them 0."):
        run(type, shape=shape[1:])
    assert workspace.FetchBlob("out0").shape == shape
