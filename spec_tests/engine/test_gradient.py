"""The gradient builder: one step, and each case in which a gradient could be silently wrong."""

import pytest

from minicaffe import core, workspace
from minicaffe.errors import GradientError
from minicaffe.gradient import (
    GetGradientForOp,
    GradientWrapper,
    backward_pass,
    gradient_of,
    stops_gradient,
)
from minicaffe.op import Operator, make_op, operator
from spec_tests.harness.running import arguments, floats, refused, wiring


@pytest.fixture
def net():
    return core.Net("net")


def differentiate(net, losses, **inputs):
    """Run the backward pass, and return the gradient of each input that has one."""
    gradients = net.AddGradientOperators(losses)
    for name, values in inputs.items():
        workspace.FeedBlob(name, floats(*values))
    workspace.RunNetOnce(net)
    return {n: workspace.FetchBlob(gradients[n]).tolist() for n in inputs if n in gradients}


@pytest.mark.spec("GRAD-1")
@pytest.mark.parametrize("given", [GradientWrapper("dy"), "dy"], ids=["wrapper", "name"])
def test_a_step_is_operators_and_a_wrapper_for_each_input(given):
    meta = GetGradientForOp(make_op("LabelCrossEntropy", ["p", "label"], ["y"]), [given])
    assert wiring(meta.ops) == ["LabelCrossEntropyGradient(p, label, dy) -> p_grad"]
    assert [(g.dense, g.IsEmpty()) for g in meta.g_input] == [("p_grad", False), ("", True)]
    assert GradientWrapper().IsEmpty()
    assert meta.ops[0].is_gradient_op
    assert not meta.ops[0].HasField("device_option")
    assert not meta.ops[0].HasField("engine")


@pytest.mark.spec("GRAD-1")
def test_a_step_needs_a_gradient_or_a_gap_for_each_output():
    with refused("Split(x) -> a, b", "2 output", error=GradientError):
        GetGradientForOp(make_op("Split", ["x"], ["a", "b"]), ["da"])


@pytest.mark.spec("GRAD-1", "OP-6")
def test_only_a_gradient_operator_of_its_own_kind_inherits_what_it_does_not_set(own_operators):
    operator("MyOp", inputs=["X", "W"], outputs=["Y"], args={"a": 0, "b": 0})(Operator)

    @gradient_of("MyOp")
    def maker(op):
        assert (op.num_inputs, op.num_outputs, op.input_grad(0)) == (2, 1, op.input_grad(0))
        return [
            make_op("MyOpGradient", [op.output_grad(0)], ["t"], b=op.args.get_int("b") + 10),
            make_op("Scale", ["t"], [op.input_grad(0)]),
        ]

    ops = GetGradientForOp(make_op("MyOp", "xw", "y", a=1, b=2), ["dy"]).ops
    assert [[(arg.name, arg.i) for arg in op.arg] for op in ops] == [[("b", 12), ("a", 1)], []]


@pytest.mark.spec("GRAD-3", "OP-6")
def test_an_operator_can_be_declared_to_stop_the_gradient(own_operators):
    operator("MyOp", inputs=["X"], outputs=["Y"])(Operator)
    stops_gradient("MyOp")
    ops, gradients = backward_pass([make_op("MyOp", "x", "y")], {"y": "dy"})
    assert (ops, gradients) == ([], {"y": "dy"})


@pytest.mark.spec("GRAD-2", "CTX-2")
def test_the_seed_and_the_sums_are_on_the_device_of_the_operators_beside_them():
    ops = [make_op("Mul", "xx", "y"), make_op("Relu", "y", "y")]
    ops[0].device_option.device_id, ops[1].device_option.device_id = 5, 7
    backward, _ = backward_pass(ops, {"y": None})
    assert [(op.type, op.device_option.device_id) for op in backward] == [
        ("ConstantFill", 7),
        ("ReluGradient", 7),
        ("MulGradient", 5),
        ("Sum", 5),
    ]


@pytest.mark.spec("GRAD-2")
def test_a_loss_may_be_an_input():
    ops, gradients = backward_pass([make_op("Relu", "x", "y")], {"x": None})
    assert wiring(ops) == ["ConstantFill(x) -> x_autogen_grad"]
    assert (arguments(ops[0]), gradients) == ({"value": 1}, {"x": "x_autogen_grad"})
    assert not ops[0].HasField("device_option")


@pytest.mark.spec("GRAD-3")
def test_a_gradient_that_two_blobs_share_is_not_added_into(net):
    """Sum hands a and b one gradient blob. Adding a's other part to it would change b's too."""
    b, a = net.Scale("z", "b", scale=2.0), net.Scale("x", "a", scale=3.0)
    extra = a.Scale([], "extra", scale=10.0)
    y = net.Sum([a, b], "sum").Scale([], "y", scale=5.0)
    assert differentiate(net, [y, extra], x=[1], z=[1]) == {"x": [45], "z": [10]}


@pytest.mark.spec("GRAD-3")
def test_a_chain_of_in_place_operators(net):
    net.Scale("x", "h", scale=2.0).Scale([], "h", scale=3.0).Sum("z", "h").Add("z", "h")
    assert differentiate(net, ["h"], x=[1], z=[1]) == {"x": [6], "z": [2]}


@pytest.mark.spec("GRAD-3")
def test_a_name_may_be_used_again_when_no_gradient_needs_its_old_value(net):
    net.Scale("x", "h", scale=2.0).Scale([], "a", scale=3.0)
    net.Scale("z", "h", scale=5.0).Scale([], "b", scale=7.0)
    assert differentiate(net, ["a", "b"], x=[1], z=[1]) == {"x": [6], "z": [35]}


@pytest.mark.spec("GRAD-3")
def test_an_input_that_is_overwritten_in_place_gets_its_first_value_s_gradient(net):
    net.Scale("x", "x", scale=2.0).Scale([], "y", scale=3.0)
    assert differentiate(net, ["y"], x=[1]) == {"x": [6]}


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


@pytest.mark.spec("GRAD-1", "GRAD-4")
def test_a_step_may_be_offered_a_side_output_s_gradient_but_not_that_alone():
    op = make_op("SoftmaxWithLoss", ["x", "label"], ["p", "loss"])
    assert GetGradientForOp(op, ["dp", "dloss"]) == GetGradientForOp(op, [None, "dloss"])
    with refused('"p"', error=GradientError):
        GetGradientForOp(op, ["dp", None])
