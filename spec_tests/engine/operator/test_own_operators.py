"""OP-6: how a user adds an operator."""

import functools

import numpy as np
import pytest

from minicaffe import core, workspace
from minicaffe.errors import OperatorError
from minicaffe.gradient import gradient_of
from minicaffe.op import (
    OPERATORS,
    Operator,
    PortableOperator,
    create_operator,
    make_op,
    operator,
    same_as_input,
)
from spec_tests.harness.running import arguments, assert_same, feed, floats, refused


@pytest.mark.spec("OP-6")
@pytest.mark.usefixtures("on_both_paths")
def test_a_python_operator_in_place_and_with_only_some_gradients(impl):
    def scale(inputs, outputs):
        outputs[0].data[...] = inputs[0].data * 2

    def pick(inputs, outputs):
        outputs[0].feed([0])
        outputs[1].feed(inputs[1].data)

    def pick_gradient(inputs, outputs):
        assert (len(inputs), len(outputs)) == (5, 1)
        outputs[0].feed(inputs[4].data * 3)

    net = core.Net("python")
    net.Python(scale)("x", "x")
    net.Python(pick, pick_gradient, grad_output_indices=[1], grad_input_indices=[1])(
        ["x", "z"], ["a", "b"]
    )
    assert set(net.AddGradientOperators(["b"])) == {"b", "z"}
    feed(impl, x=np.array([1, 2]), z=floats(5))
    workspace.RunNetOnce(net)
    assert_same(workspace.FetchBlob("x"), np.array([2, 4]))
    assert workspace.FetchBlob("z_grad") == 3


@pytest.mark.spec("OP-6")
@pytest.mark.usefixtures("own_operators")
def test_a_user_s_portable_operator_and_gradient_train_on_any_device(device_option):
    @operator("MyExp", inputs=["X"], outputs=["Y"], shape=same_as_input)
    class MyExp(PortableOperator):
        def run(self):
            self.math.exp(self.input(0).size, *self.inputs(), self.output(0))

    @gradient_of("MyExp")
    def my_exp_gradient(op):
        return [make_op("Mul", [op.output(0), op.output_grad(0)], [op.input_grad(0)])]

    net = core.Net("user")
    with core.DeviceScope(device_option):
        net.AddGradientOperators([net.MyExp("x", "y").Scale([], "z", scale=2.0)])
    workspace.FeedBlob("x", floats(0, 1), device_option)
    workspace.RunNetOnce(net)
    assert workspace.FetchBlob("x_grad") == pytest.approx([2, 2 * np.e])
    assert OPERATORS["CUDA"].Get("MyExp") is MyExp


@pytest.mark.spec("OP-6")
@pytest.mark.cpu
def test_a_python_operator_s_token_starts_with_its_function_s_name():
    def widen(inputs, outputs):
        outputs[0].reshape([2])
        outputs[0].data[...] = 1

    net = core.Net("named")
    net.Python(widen)([], "y")
    net.Python(functools.partial(widen))([], "y")
    tokens = [arguments(op)["token"] for op in net.Proto().op]
    assert [token.split(b":")[0] for token in tokens] == [b"widen", b"function"]
    workspace.RunNetOnce(net)
    assert_same(workspace.FetchBlob("y"), floats(1, 1))


@pytest.mark.spec("OP-6", "OP-8")
def test_any_error_in_setup_becomes_an_operator_error(own_operators, store):
    @operator("MyOp", inputs=["X"], outputs=["Y"])
    class Broken(Operator):
        def setup(self):
            raise KeyError("alpha")

        def run(self):
            raise NotImplementedError

    with refused("MyOp(x) -> y", "KeyError", "alpha", error=OperatorError):
        create_operator(make_op("MyOp", "x", "y"), store)
