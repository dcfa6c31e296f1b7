"""GRAD-4: each case in which a gradient could be silently wrong."""

import numpy as np
import pytest

from minicaffe import core, workspace
from minicaffe.errors import GradientError, OperatorError
from minicaffe.gradient import GetGradientForOp, backward_pass
from minicaffe.net import infer_shapes
from minicaffe.op import TensorInfo, make_op
from minicaffe.typemeta import TypeMeta
from spec_tests.engine.catalogue import DIFFERENTIABLE, run_backward
from spec_tests.engine.gradient.helpers import differentiate
from spec_tests.engine.helpers import assert_readable
from spec_tests.harness.running import refused


@pytest.mark.spec("GRAD-4")
def test_mul_in_place_is_refused(net):
    net.Mul(["x", "z"], "x")
    with refused("Mul(x, z) -> x", '"x"', "overwrites", "own name", error=GradientError):
        net.AddGradientOperators(["x"])


@pytest.mark.spec("GRAD-4")
def test_an_unused_output_of_split_has_a_gradient_of_zeros(net):
    net.Split("x", ["a", "b", "c"], axis=0, split=[1, 2, 1])
    assert differentiate(net, ["b"], x=[1, 2, 3, 4]) == {"x": [0, 1, 1, 0]}


@pytest.mark.spec("GRAD-4")
def test_a_given_gradient_adds_to_that_from_a_loss_and_is_left_as_it_was(net):
    net.Scale("x", "h", scale=3.0).Scale([], "y", scale=2.0)
    assert differentiate(net, {"h": "given", "y": None}, x=[1], given=[10]) == {"x": [36]}
    assert workspace.FetchBlob("given") == 10


@pytest.mark.spec("GRAD-4")
def test_a_given_gradient_with_the_usual_name_is_not_overwritten(net):
    net.Scale("x", "h", scale=3.0).Scale([], "h", scale=2.0)
    assert differentiate(net, {"h": "h_grad"}, x=[1], h_grad=[10]) == {"x": [60]}
    assert workspace.FetchBlob("h_grad") == 10


@pytest.mark.spec("GRAD-4")
@pytest.mark.parametrize("losses", [["loss", "p"], ["p"]], ids=["as-well", "alone"])
def test_a_gradient_into_the_probabilities_of_softmax_with_loss_is_refused(net, losses):
    net.SoftmaxWithLoss(["x", "label"], ["p", "loss"])
    with refused("SoftmaxWithLoss", '"p"', "StopGradient", error=GradientError):
        net.AddGradientOperators(losses)


@pytest.mark.spec("GRAD-4")
def test_an_unknown_loss_is_refused_and_the_net_is_left_as_it_was(net):
    net.Relu("x", "loss")
    with refused('"los"', '"loss"', error=GradientError):
        net.AddGradientOperators(["loss", "los"])
    assert len(net.Proto().op) == 1


@pytest.mark.spec("GRAD-4")
def test_a_gradient_may_have_a_two_letter_name(net):
    net.Scale("x", "y", scale=2.0)
    assert differentiate(net, {"y": "dy"}, x=[1], dy=[5]) == {"x": [10]}


@pytest.mark.spec("GRAD-4")
def test_a_user_s_blob_called_x_grad_is_not_overwritten(net):
    net.Mul(["x", "x_grad"], "y")
    assert differentiate(net, ["y"], x=[2], x_grad=[5]) == {"x": [5], "x_grad": [2]}
    assert workspace.FetchBlob("x_grad") == 5


@pytest.mark.spec("GRAD-4")
def test_a_lost_value_is_explained_with_both_operators(net):
    net.Scale("x", "h").Tanh([], "h").Scale([], "h").Sigmoid([], "y")
    with refused("Tanh(h) -> h needs", '"h"', "Scale(h) -> h overwrites", error=GradientError):
        net.AddGradientOperators(["y"])


@pytest.mark.spec("GRAD-4")
def test_an_input_that_is_overwritten_later_is_refused(net):
    net.Mul(["x", "w"], "y")
    net.ConstantFill([], "w", shape=[1])
    with refused("Mul(x, w) -> y", '"w"', "ConstantFill() -> w", error=GradientError):
        net.AddGradientOperators(["y"])


@pytest.mark.spec("GRAD-4")
def test_an_operator_without_a_gradient_is_named_with_the_way_out(net):
    net.Accuracy(["x", "label"], "y")
    with refused("Accuracy(x, label) -> y", "StopGradient", "gradient_of", error=GradientError):
        net.AddGradientOperators(["y"])


@pytest.mark.spec("GRAD-4", "OP-8")
def test_the_backward_pass_names_an_operator_that_lacks_a_blob(net):
    with refused("FC(h, w) -> y", "3 input(s) (X, W, b)"):
        net.AddGradientOperators([net.FC(["h", "w"], "y")])
    with refused("Concat(a, b) -> c", "2 output(s)"):
        net.AddGradientOperators([net.Concat(["a", "b"], "c")])


def one_case_of_each_type():
    return list({case.values[0].type: case for case in reversed(DIFFERENTIABLE)}.values())


@pytest.mark.spec("GRAD-4", "OP-4", "OP-8")
@pytest.mark.parametrize("case", one_case_of_each_type())
def test_a_given_gradient_of_the_wrong_shape_is_refused_or_keeps_its_shape(case, impl, rng):
    """No gradient operator may broadcast it, or read only a part of it."""
    inputs, net = case.arrays(rng, np.float32), case.net(impl)
    right = np.ones(np.shape(case.formula(*inputs)), np.float32)
    gradients = run_backward(impl, net, case.outputs[case.result], inputs, right)
    arrays = {f"in{i}": x for i, x in enumerate(inputs)} | {"upstream": np.stack([right] * 7)}
    given = {name: TensorInfo(x.shape, TypeMeta.Make(x.dtype)) for name, x in arrays.items()}
    try:
        inferred = infer_shapes(net.Proto(), given)
    except OperatorError as error:
        assert '"upstream"' in str(error)
    else:
        assert inferred[str(gradients["in0"])].size == 7 * inputs[0].size


@pytest.mark.spec("GRAD-4", "OP-4", "OP-8")
@pytest.mark.parametrize(
    ("add", "facts"),
    [
        (lambda net: net.Dropout("x", "y", is_test=0), ["mask", "second output"]),
        (lambda net: net.SpatialBN(list("xsbmv"), "y", is_test=0), ["5 outputs", "two to"]),
        (lambda net: net.BatchNorm(list("xmvn"), "y", is_test=0), ["5 outputs", "one to"]),
        (lambda net: net.Python(print)("x", "y"), ["net.Python(f, grad_f)"]),
    ],
    ids=["Dropout", "SpatialBN", "BatchNorm", "Python"],
)
def test_a_gradient_that_lacks_what_it_needs(add, facts):
    net = core.Net("lacking")
    add(net)
    with refused(*facts, error=(GradientError, OperatorError)) as caught:
        net.AddGradientOperators(["y"])
    assert_readable(caught.value)


@pytest.mark.spec("GRAD-4")
def test_a_stop_gradient_is_refused_only_if_nothing_reads_it():
    ops = [make_op("StopGradient", "x", "s"), make_op("Relu", "x", "y")]
    with refused("StopGradient(x) -> s", error=GradientError):
        backward_pass(ops, {"y": None})
    _, gradients = backward_pass([*ops, make_op("Tanh", "s", "t")], {"y": None})
    assert sorted(gradients) == ["x", "y"]


@pytest.mark.spec("GRAD-4")
def test_one_step_is_refused_if_it_uses_none_of_the_gradients_that_it_is_offered():
    op = make_op("LayerNorm", "x", "yms")
    with refused('"m"', error=GradientError):
        GetGradientForOp(op, [None, "dm", None])
    assert GetGradientForOp(op, ["dy", "dm", None]).g_input[0].dense == "x_grad"
