"""NUM-1 and NUM-2: constant and random fills."""

import numpy as np
import pytest

import minicaffe
from minicaffe import core, workspace
from minicaffe.errors import OperatorError
from minicaffe.proto.caffe2_pb2 import TensorProto
from spec_tests.engine.helpers import once
from spec_tests.harness.running import assert_same, feed, floats, refused


@pytest.mark.spec("NUM-1", "OP-4")
@pytest.mark.usefixtures("on_both_paths")
@pytest.mark.parametrize(
    ("type", "inputs", "args", "expected"),
    [
        ("ConstantFill", [floats(1, 2)], {"extra_shape": [3]}, np.zeros((2, 3), np.float32)),
        ("ConstantFill", [np.ones(2)], {"value": 0.5, "shape": []}, np.full(2, 0.5)),
        ("ConstantFill", [np.ones(2, int)], {}, floats(0, 0)),
        ("ConstantFill", [], {"value": 3, "dtype": 1}, np.array(3, np.float32)),
        ("ConstantFill", [], {"shape": [1], "dtype": 4}, np.array([b""], object)),
        ("ConstantFill", [], {"shape": [1], "dtype": 4, "value": "a"}, np.array([b"a"], object)),
        ("GivenTensorFill", [], {"shape": [2], "values": [1, 2]}, floats(1, 2)),
        ("GivenTensorFill", [], {"shape": [1], "values": [2], "dtype": 2}, np.int32([2])),
        ("GivenTensorDoubleFill", [], {"shape": [1], "values": [0.5]}, np.array([0.5])),
        ("GivenTensorInt16Fill", [], {"shape": [1], "values": [-3]}, np.int16([-3])),
        ("GivenTensorBoolFill", [], {"shape": [2], "values": [1, 0]}, np.array([True, False])),
        ("GivenTensorStringFill", [], {"shape": [1], "values": ["a"]}, np.array([b"a"], object)),
    ],
)
def test_fills(impl, type, inputs, args, expected):
    feed(impl, **dict(zip("x", inputs, strict=False)))
    assert_same(once(type, ["x"] * len(inputs), ["y"], **args)[0], expected)


@pytest.mark.spec("NUM-2", "CTX-3")
@pytest.mark.usefixtures("on_both_paths")
@pytest.mark.parametrize("type", ["UniformFill", "GaussianFill", "XavierFill", "MSRAFill"])
def test_a_random_fill_in_place_keeps_float64_and_follows_the_global_seed(run, type):
    def fill():
        minicaffe.seed(4)
        return run(type, [np.zeros((2, 3))], ["in0"])

    assert_same(fill(), fill())
    assert fill().dtype == np.float64
    assert len(set(fill().ravel())) == 6


@pytest.mark.spec("NUM-1", "OP-3")
@pytest.mark.cpu
@pytest.mark.filterwarnings("error")
def test_a_given_fill_s_shape_type_and_values(run):
    assert_same(run("GivenTensorFill", shape=[1, 2], values=[0.5, 2]), floats([0.5, 2]))
    assert_same(run("GivenTensorFill", [floats([0], [0])], values=[3, 4]), floats([3], [4]))
    assert_same(run("GivenTensorIntFill", shape=[1], values=[7]), np.array([7], np.int32))
    wide = run("GivenTensorFill", shape=[1], values=[7], dtype=TensorProto.DOUBLE)
    assert_same(wide, np.array([7.0]))
    with refused("3 values", '"out0"', "(2,)", error=OperatorError):
        run("GivenTensorFill", shape=[2], values=[1, 2, 3])
    with refused('"values"', "integers"):
        run("GivenTensorIntFill", shape=[1], values=[0.5])
    with refused("input_as_shape=1"):
        run("GivenTensorFill", [floats(1)], values=[1], input_as_shape=1)


@pytest.mark.spec("NUM-1", "GRAD-2", "OP-3")
@pytest.mark.cpu
def test_a_given_fill_passes_no_gradient_to_the_input_that_shapes_it():
    net = core.Net("shaped")
    net.GivenTensorFill("like", "y", values=[1.0])
    assert list(net.AddGradientOperators(["y"])) == ["y"]


@pytest.mark.spec("NUM-2", "OP-3")
@pytest.mark.cpu
@pytest.mark.parametrize(("type", "shape"), [("XavierFill", (1,)), ("MSRAFill", (1, 1))])
def test_a_weight_fill_s_fewest_axes(run, type, shape):
    assert run(type, [np.zeros(shape, np.float32)]).shape == shape
    with refused(f"{len(shape)} or more axes", "none of them 0"):
        run(type, shape=shape[1:])
    assert workspace.FetchBlob("out0").shape == shape
