"""GRAD-1 to GRAD-3: one backward step, the whole pass, and gradients that add up."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minicaffe import workspace
from minicaffe.errors import GradientError
from minicaffe.gradient import (
    GetGradientForOp,
    GradientWrapper,
    backward_pass,
    gradient_of,
    stops_gradient,
)
from minicaffe.op import Operator, make_op, operator
from spec_tests.engine.gradient.helpers import differentiate
from spec_tests.engine.random_graphs import build, fresh_inputs, graphs, quick
from spec_tests.harness.running import arguments, assert_close, refused, wiring
from spec_tests.shared import formulas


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


@pytest.mark.spec("GRAD-1", "GRAD-4")
def test_a_step_may_be_offered_a_side_output_s_gradient_but_not_that_alone():
    op = make_op("SoftmaxWithLoss", ["x", "label"], ["p", "loss"])
    assert GetGradientForOp(op, ["dp", "dloss"]) == GetGradientForOp(op, [None, "dloss"])
    with refused('"p"', error=GradientError):
        GetGradientForOp(op, ["dp", None])


@pytest.mark.spec("GRAD-2")
def test_a_bare_loss_is_refused_with_the_list_to_write(net):
    with refused("list", "['y']", error=TypeError):
        net.AddGradientOperators("y")


@pytest.mark.spec("GRAD-2")
def test_a_blob_has_no_gradient_if_its_earliest_version_has_none():
    ops = [make_op("StopGradient", ["x"], ["x"]), make_op("Tanh", ["x"], ["loss"])]
    assert list(backward_pass(ops, {"loss": None})[1]) == ["loss"]


def evaluate(steps, values):
    """The graph's blobs, by numpy alone."""
    functions = {"Tanh": np.tanh, "Add": np.add, "Sub": np.subtract, "Mul": np.multiply}
    functions |= {"Sigmoid": lambda x: 1 / (1 + np.exp(-x)), "Scale": lambda x: -1.5 * x}
    functions |= {"FC": formulas.fc, "Sum": lambda *xs: sum(xs)}
    values = dict(values)
    for type, inputs, output in steps:
        values[output] = functions[type](*(values[name] for name in inputs))
    return values


@pytest.mark.spec("GRAD-3", "GRAD-4", "GRAD-5")
@pytest.mark.parametrize("overwriting", [False, True], ids=["new-names", "overwriting"])
@settings(quick, max_examples=120)
@given(data=st.data())
def test_a_random_graph_s_gradient_is_right_or_refused(impl, overwriting, data):
    steps = data.draw(graphs(overwriting))
    losses = sorted({steps[-1][2], data.draw(st.sampled_from(steps))[2]})
    net, values = build(steps), fresh_inputs(impl)
    try:
        gradients = net.AddGradientOperators(losses)
    except GradientError:
        assert len({output for _, _, output in steps}) < len(steps), "nothing was overwritten"
        return
    workspace.RunNetOnce(net)
    for name, x in values.items():

        def loss(x, name=name):
            blobs = evaluate(steps, {**values, name: x})
            return sum(blobs[loss].sum() for loss in losses)

        actual = workspace.FetchBlob(gradients[name]) if name in gradients else np.zeros(x.shape)
        assert_close(actual, formulas.numeric_gradient(loss, x), rtol=1e-5, atol=1e-6)


@pytest.mark.spec("GRAD-1")
@pytest.mark.parametrize(
    ("type", "differentiable", "inherited"),
    [
        ("MyOpGradient", False, {"alpha", "axis", "scale"}),
        ("MyOpBackward", False, {"alpha"}),
        ("MyOpBackward", True, {"alpha"}),
        ("MyOtherGrad", True, {"alpha"}),
        ("MyDerivative", False, {"alpha"}),
        ("MyOrdinary", True, set()),
        ("LeakyReluGradient", None, {"alpha"}),
        ("Scale", None, set()),
        ("Unregistered", None, set()),
    ],
)
def test_which_arguments_a_gradient_operator_inherits(
    own_operators, type, differentiable, inherited
):
    class Body(Operator):
        def run(self):
            raise NotImplementedError

    args = {"alpha": 1.0, "axis": 0, "scale": 1.0, "own": 0}
    operator("MyOp", inputs=["X"], outputs=["Y"], args=args)(Body)
    gradient_of("MyOp")(lambda op: [make_op(type, [op.output_grad(0)], [op.input_grad(0)], own=1)])
    if differentiable is not None:
        operator(type, inputs=["dY"], outputs=["dX"], args={"alpha": 1.0, "own": 0})(Body)
    if differentiable:
        stops_gradient(type)
    forward = make_op("MyOp", "x", "y", alpha=0.5, axis=2, scale=3.0, own=9)
    [backward] = GetGradientForOp(forward, ["dy"]).ops
    given = {"alpha": 0.5, "axis": 2, "scale": 3.0}
    assert arguments(backward) == {"own": 1, **{name: given[name] for name in inherited}}
