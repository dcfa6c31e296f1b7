"""The backward pass is more operators, with the original's types, wiring and names."""

import re

import numpy as np
import pytest

from spec_tests.harness.running import (
    arguments,
    assert_close,
    feed,
    floats,
    normal,
    refused,
    wiring,
)

X = floats(1, -2, 3, 4)


@pytest.fixture
def net(impl):
    return impl.core.Net("net")


@pytest.fixture
def gradient_of_x(impl, net):
    """Differentiate the sum of the losses' elements, run the net on X, and give X's gradient."""

    def gradient_of_x(*losses):
        gradients = net.AddGradientOperators(list(losses))
        feed(impl, x=X)
        impl.workspace.RunNetOnce(net)
        return impl.workspace.FetchBlob(gradients["x"])

    return gradient_of_x


# Type, inputs, outputs, arguments, and the gradient operators. dX is short for X_grad.
RULES = [
    ("FC", "X W b", "Y", {}, ["FCGradient(X, W, dY) -> dW, db, dX"]),
    ("Conv", "X W b", "Y", {}, ["ConvGradient(X, W, dY) -> dW, db, dX"]),
    ("Conv", "X W", "Y", {}, ["ConvGradient(X, W, dY) -> dW, dX"]),
    ("Conv", "X W b", "Y", {"no_gradient_to_input": 1}, ["ConvGradient(X, W, dY) -> dW, db"]),
    ("ConvTranspose", "X W b", "Y", {}, ["ConvTransposeGradient(X, W, dY) -> dW, db, dX"]),
    ("MaxPool", "X", "Y", {}, ["MaxPoolGradient(X, Y, dY) -> dX"]),
    ("AveragePool", "X", "Y", {}, ["AveragePoolGradient(X, Y, dY) -> dX"]),
    ("LRN", "X", "Y", {}, ["LRNGradient(X, Y, dY) -> dX"]),
    ("Relu", "X", "Y", {}, ["ReluGradient(Y, dY) -> dX"]),
    ("LeakyRelu", "X", "Y", {}, ["LeakyReluGradient(Y, dY) -> dX"]),
    ("PRelu", "X W", "Y", {}, ["PReluGradient(Y, dY, X, W) -> dX, dW"]),
    ("Sigmoid", "X", "Y", {}, ["SigmoidGradient(Y, dY) -> dX"]),
    ("Tanh", "X", "Y", {}, ["TanhGradient(Y, dY) -> dX"]),
    ("Softmax", "X", "Y", {}, ["SoftmaxGradient(Y, dY) -> dX"]),
    ("SoftmaxWithLoss", "X L", "P Y", {}, ["SoftmaxWithLossGradient(X, L, P, dY) -> dX"]),
    ("LabelCrossEntropy", "X L", "Y", {}, ["LabelCrossEntropyGradient(X, L, dY) -> dX"]),
    ("AveragedLoss", "X", "Y", {}, ["AveragedLossGradient(X, dY) -> dX"]),
    ("SquaredL2Distance", "A B", "Y", {}, ["SquaredL2DistanceGradient(A, B, dY) -> dA, dB"]),
    ("Dropout", "X", "Y M", {"is_test": 0}, ["DropoutGrad(dY, M) -> dX"]),
    ("Dropout", "X", "Y", {"is_test": 1}, ["DropoutGrad(dY) -> dX"]),
    (
        "SpatialBN", "X s b m v", "Y m v M V", {"is_test": 0},
        ["SpatialBNGradient(X, s, dY, M, V) -> dX, ds, db"],
    ),
    ("Concat", "A B", "Y I", {}, ["Split(dY, I) -> dA, dB"]),
    ("Add", "A B", "Y", {}, ["AddGradient(dY, A, B) -> dA, dB"]),
    ("Sub", "A B", "Y", {}, ["SubGradient(dY, A, B) -> dA, dB"]),
    ("Mul", "A B", "Y", {}, ["MulGradient(dY, A, B) -> dA, dB"]),
    ("Div", "A B", "Y", {}, ["DivGradient(dY, A, B, Y) -> dA, dB"]),
    ("MatMul", "A B", "Y", {}, ["MatMul(dY, B, A) -> dA", "MatMul(A, dY, B) -> dB"]),
    ("Scale", "X", "Y", {}, ["Scale(dY) -> dX"]),
    ("Transpose", "X", "Y", {}, ["Transpose(dY) -> dX"]),
    ("Reshape", "X", "Y S", {}, ["Reshape(dY, S) -> dX, _X_grad_dims"]),
    ("Flatten", "X", "Y", {}, ["ResizeLike(dY, X) -> dX"]),
    ("Copy", "X", "Y", {}, ["CopyOnDeviceLike(dY, X) -> dX"]),
    ("WeightedSum", "A a B b", "Y", {}, ["WeightedSumGradient(dY, A, a, B, b) -> dA, dB"]),
    ("Sum", "A B", "Y", {}, []),
]  # fmt: skip


@pytest.mark.spec("GRAD-1")
@pytest.mark.parametrize(
    ("type", "inputs", "outputs", "args", "expected"), RULES, ids=[rule[0] for rule in RULES]
)
def test_the_gradient_operators_of(impl, type, inputs, outputs, args, expected):
    op = impl.core.CreateOperator(type, inputs.split(), outputs.split(), **args)
    given = ["Y_grad" if name == "Y" else None for name in op.output]
    ops, _ = impl.core.GradientRegistry.GetGradientForOp(op, given)
    assert [re.sub(r"\b(\w)_grad\b", r"d\1", line) for line in wiring(ops)] == expected


@pytest.mark.spec("GRAD-1")
def test_each_input_is_told_its_gradient_and_a_label_has_none(impl):
    op = impl.core.CreateOperator("LabelCrossEntropy", ["p", "label"], "y")
    assert list(impl.core.GradientRegistry.GetGradientForOp(op, ["y_grad"])[1]) == ["p_grad", None]


@pytest.mark.spec("GRAD-1")
def test_a_gradient_operator_inherits_arguments_device_and_engine(impl):
    gpu = impl.core.DeviceOption(impl.caffe2_pb2.CUDA, 1)
    op = impl.core.CreateOperator("MaxPool", "x", "y", device_option=gpu, engine="E", kernel=3)
    (gradient,), _ = impl.core.GradientRegistry.GetGradientForOp(op, ["y_grad"])
    assert (arguments(gradient), gradient.device_option, gradient.engine) == (
        {"kernel": 3},
        gpu,
        "E",
    )


@pytest.mark.spec("GRAD-2")
def test_the_backward_pass_is_a_seed_of_one_and_then_the_operators_in_reverse(net):
    net.FC(["x", "w", "b"], "h").Relu([], "y").AveragedLoss([], "loss")
    net.AddGradientOperators(["loss"])
    backward = net.Proto().op[3:]
    assert wiring(backward) == [
        "ConstantFill(loss) -> loss_autogen_grad",
        "AveragedLossGradient(y, loss_autogen_grad) -> y_grad",
        "ReluGradient(y, y_grad) -> h_grad",
        "FCGradient(x, w, h_grad) -> w_grad, b_grad, x_grad",
    ]
    assert arguments(backward[0]) == {"value": 1.0}
    assert [op.is_gradient_op for op in net.Proto().op] == [False] * 4 + [True] * 3


@pytest.mark.spec("GRAD-2")
def test_the_map_from_blob_to_gradient(impl, net):
    _, loss = net.Relu("x", "h").SoftmaxWithLoss("label", ["p", "loss"])
    gradients = net.AddGradientOperators([loss])
    assert gradients == {"loss": "loss_autogen_grad", "h": "h_grad", "x": "x_grad"}
    assert all(
        isinstance(blob, impl.core.BlobReference) for blob in [*gradients, *gradients.values()]
    )


@pytest.mark.spec("GRAD-2")
def test_a_given_gradient_takes_the_place_of_the_seed(net):
    net.Tanh("x", "y")
    net.Relu("z", "other")
    net.AddGradientOperators({"y": "upstream", "other": None})
    assert wiring(net.Proto().op[2:]) == [
        "ConstantFill(other) -> other_autogen_grad",
        "ReluGradient(other, other_autogen_grad) -> z_grad",
        "TanhGradient(y, upstream) -> x_grad",
    ]


@pytest.mark.spec("GRAD-2")
def test_skip_leaves_out_the_first_operators(net):
    net.Tanh("x", "h").Relu([], "y")
    assert set(net.AddGradientOperators(["y"], skip=1)) == {"h", "y"}


@pytest.mark.spec("GRAD-3")
def test_fan_out_is_split_into_parts_and_summed_once(net):
    net.Sum([net.Relu("x", "a"), net.Tanh("x", "b"), net.Sigmoid("x", "c")], "y")
    net.AddGradientOperators({"y": "upstream"})
    assert wiring(net.Proto().op[4:]) == [
        "SigmoidGradient(c, upstream) -> x_grad",
        "TanhGradient(b, upstream) -> _x_grad_autosplit_0",
        "ReluGradient(a, upstream) -> _x_grad_autosplit_1",
        "Sum(x_grad, _x_grad_autosplit_0, _x_grad_autosplit_1) -> x_grad",
    ]


@pytest.mark.spec("GRAD-3")
def test_gradients_add_up_over_fan_out(net, gradient_of_x):
    y = net.Add([net.Scale("x", "a", scale=2.0), net.Scale("x", "b", scale=5.0)], "y")
    assert_close(gradient_of_x(y), np.full(4, 7))


@pytest.mark.spec("GRAD-3")
@pytest.mark.parametrize(("type", "slope"), [("Mul", 2 * X), ("Add", 2), ("Sub", 0), ("Sum", 2)])
def test_gradients_add_up_over_a_repeated_input(net, gradient_of_x, type, slope):
    y = getattr(net, type)(["x", "x"], "h").Scale([], "y", scale=3.0)
    assert_close(gradient_of_x(y), 3 * slope * np.ones(4))


@pytest.mark.spec("GRAD-3")
def test_a_residual_connection(net, gradient_of_x):
    y = net.Sum(["x", net.Mul(["x", "x"], "square")], "h").Scale([], "y", scale=3.0)
    assert_close(gradient_of_x(y), 3 * (1 + 2 * X))


@pytest.mark.spec("GRAD-3")
def test_gradients_add_up_over_shared_weights(impl, net, rng):
    x, w, b = normal(rng, 2, 3), normal(rng, 3, 3), normal(rng, 3)
    feed(impl, x=x, w=w, b=b)
    net.AddGradientOperators([net.FC(["x", "w", "b"], "h").FC(["w", "b"], "y")])
    impl.workspace.RunNetOnce(net)
    y_grad = np.ones((2, 3))
    h, h_grad = x @ w.T + b, y_grad @ w
    assert_close(impl.workspace.FetchBlob("w_grad"), y_grad.T @ h + h_grad.T @ x)
    assert_close(impl.workspace.FetchBlob("b_grad"), (y_grad + h_grad).sum(axis=0))


@pytest.mark.spec("GRAD-3")
def test_gradients_add_up_over_losses_even_when_one_feeds_another(net, gradient_of_x):
    first = net.Scale("x", "first", scale=2.0)
    assert_close(gradient_of_x(first, first.Scale([], "second", scale=5.0)), np.full(4, 12))


@pytest.mark.spec("GRAD-3")
def test_a_loss_named_twice_counts_once(net, gradient_of_x):
    y = net.Scale("x", "y", scale=2.0)
    assert_close(gradient_of_x(y, y), np.full(4, 2))


@pytest.mark.spec("GRAD-3")
def test_an_in_place_operator_has_an_in_place_gradient(net, gradient_of_x):
    y = net.Scale("x", "h", scale=2.0).Relu([], "h").Scale([], "y", scale=3.0)
    assert_close(gradient_of_x(y), 6 * (X > 0))
    assert "ReluGradient(h, h_grad) -> h_grad" in wiring(net.Proto().op)


@pytest.mark.spec("GRAD-3")
def test_split_gathers_the_gradients_of_its_parts(net, gradient_of_x):
    a, b = net.Split("x", ["a", "b"], axis=0, split=[1, 3])
    losses = a.Scale([], "first", scale=2.0), b.Scale([], "second", scale=5.0)
    assert_close(gradient_of_x(*losses), [2, 5, 5, 5])


@pytest.mark.spec("GRAD-3")
def test_stop_gradient_stops_its_own_branch(net, gradient_of_x):
    assert_close(gradient_of_x(net.Mul(["x", net.StopGradient("x", "constant")], "y")), X)


@pytest.mark.spec("GRAD-3")
def test_stop_gradient_in_place_stops_everything_before_it(net):
    net.Tanh("x", "h").StopGradient([], "h").Relu([], "y")
    assert "x" not in net.AddGradientOperators(["y"])


@pytest.mark.spec("GRAD-3")
def test_what_does_not_lead_to_a_loss_gets_no_gradient(net):
    net.Relu("x", "y")
    net.Tanh("x", "aside").Accuracy("label", "accuracy")
    assert set(net.AddGradientOperators(["y"])) == {"x", "y"}
    assert len(net.Proto().op) == 5


@pytest.mark.spec("GRAD-3")
def test_a_fill_ends_the_backward_pass_quietly(net):
    net.ConstantFill("x", "ones", value=1.0).Relu([], "y")
    assert "x" not in net.AddGradientOperators(["y"])


@pytest.mark.spec("GRAD-4")
def test_overwriting_a_blob_that_a_gradient_needs_is_refused(net):
    net.Sigmoid("x", "hidden").Relu([], "hidden").AveragedLoss([], "loss")
    with refused("hidden"):
        net.AddGradientOperators(["loss"])


@pytest.mark.spec("GRAD-4")
def test_overwriting_it_off_the_path_to_the_loss_is_refused_too(net):
    net.Sigmoid("x", "hidden").Scale([], "y")
    net.Relu("z", "hidden")
    with refused("hidden"):
        net.AddGradientOperators(["y"])


@pytest.mark.spec("GRAD-4")
def test_an_operator_without_a_gradient_on_the_path_is_refused(net):
    net.Accuracy(["x", "label"], "accuracy")
    with refused("Accuracy", error=Exception):
        net.AddGradientOperators(["accuracy"])


@pytest.mark.spec("GRAD-5")
@pytest.mark.parametrize(("factor", "verdict"), [(2, True), (2.2, False)], ids=["right", "wrong"])
def test_the_gradient_checker_tells_right_from_wrong(impl, net, rng, factor, verdict):
    def square(inputs, outputs):
        outputs[0].feed(inputs[0].data ** 2)

    def gradient(inputs, outputs):
        outputs[0].feed(factor * inputs[0].data * inputs[2].data)

    net.Python(square, gradient)(["x"], ["y"])
    checker = impl.gradient_checker.GradientChecker(stepsize=1e-2, threshold=1e-2)
    x = 1 + normal(rng, 2, 3) / 4
    passed, analytic, numeric = checker.CheckSimple(net.Proto().op[0], [x], 0, [0])
    assert passed == verdict
    assert_close(analytic, factor * x**3)  # the loss is half the sum of the outputs' squares
    assert_close(numeric, 2 * x**3, rtol=1e-2)


@pytest.mark.spec("GRAD-5")
def test_the_gradient_checker_takes_a_whole_net(impl, net, rng):
    def check(gradient_factor):
        def gradient(inputs, outputs):
            outputs[0].feed(gradient_factor * inputs[2].data)

        def identity(inputs, outputs):
            outputs[0].feed(inputs[0].data)

        net = impl.core.Net("checked")
        loss = net.Python(identity, gradient)([net.Tanh("x", "h")], ["y"]).AveragedLoss([], "loss")
        values = {"x": normal(rng, 2, 3)}
        impl.gradient_checker.NetGradientChecker.Check(net, [loss], values, "x", step_size=1e-2)

    check(1)
    with pytest.raises((AssertionError, RuntimeError)):
        check(3)


@pytest.mark.spec("GRAD-4")
def test_a_stop_gradient_whose_output_nothing_reads_is_refused(net):
    net.StopGradient("x", "stopped")
    net.Relu("x", "y")
    with refused("StopGradient", "stopped", error=ValueError):
        net.AddGradientOperators(["y"])
