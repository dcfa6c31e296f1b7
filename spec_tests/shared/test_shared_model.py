"""ModelHelper, brew and the optimizers."""

import numpy as np
import pytest

from spec_tests.harness.running import (
    arguments,
    assert_close,
    assert_same,
    feed,
    normal,
    refused,
    wiring,
)
from spec_tests.shared import formulas
from spec_tests.shared.scenarios import first_net


@pytest.fixture
def model(impl):
    return impl.model_helper.ModelHelper(name="model under test")


def names(blobs):
    return [str(blob) for blob in blobs]


def run_model(impl, model, **inputs):
    feed(impl, **inputs)
    impl.workspace.RunNetOnce(model.param_init_net)
    impl.workspace.RunNetOnce(model.net)


@pytest.mark.spec("MODEL-1")
def test_a_model_is_two_nets_named_after_it(impl):
    model = impl.model_helper.ModelHelper(name="a name used once")
    assert model.name == model.net.Proto().name == "a name used once"
    assert model.param_init_net.Proto().name == "a name used once_init"
    assert model.Proto() is model.net.Proto()


@pytest.mark.spec("MODEL-1", "DOC-1")
def test_the_first_net_has_a_backward_pass_but_no_update(impl, rng):
    model = first_net(impl)
    feed(impl, data=normal(rng, 16, 100), label=rng.integers(10, size=16).astype(np.int32))
    impl.workspace.RunNetOnce(model.param_init_net)
    weights = impl.workspace.FetchBlob("fc_w")
    impl.workspace.CreateNet(model.net)
    impl.workspace.RunNet(model.net, 10)
    assert_same(impl.workspace.FetchBlob("fc_w"), weights)
    assert impl.workspace.FetchBlob("fc_w_grad").any()
    assert impl.workspace.FetchBlob("loss") == pytest.approx(np.log(10), abs=0.3)


@pytest.mark.spec("MODEL-1")
def test_a_model_takes_one_backward_pass(model):
    model.AddGradientOperators([model.net.Relu("x", "y")])
    with refused("AddGradientOperators"):
        model.AddGradientOperators(["y"])


@pytest.mark.spec("MODEL-2")
def test_an_operator_called_on_the_model_goes_to_its_net(model):
    model.Relu("x", "y")
    assert (wiring(model.net.Proto().op), len(model.param_init_net.Proto().op)) == (
        ["Relu(x) -> y"],
        0,
    )


@pytest.mark.spec("MODEL-2")
def test_fc_makes_xavier_weights_and_zero_biases(impl, model, rng):
    assert impl.brew.fc(model, "x", "y", dim_in=5, dim_out=3) == "y"
    assert wiring(model.param_init_net.Proto().op) == [
        "XavierFill() -> y_w",
        "ConstantFill() -> y_b",
    ]
    assert names(model.params) == ["y_w", "y_b"]
    x = normal(rng, 2, 5)
    run_model(impl, model, x=x)
    assert_same(impl.workspace.FetchBlob("y_b"), np.zeros(3, np.float32))
    assert_close(impl.workspace.FetchBlob("y"), x @ impl.workspace.FetchBlob("y_w").T)


@pytest.mark.spec("MODEL-2")
def test_a_parameter_s_fill_can_be_chosen(impl, model):
    weights, biases = ("GaussianFill", {"std": 0.5}), ("ConstantFill", {"value": 2.0})
    impl.brew.fc(model, "x", "y", 5, 3, weight_init=weights, bias_init=biases)
    assert [(op.type, arguments(op)) for op in model.param_init_net.Proto().op] == [
        ("GaussianFill", {"std": 0.5, "shape": [3, 5]}),
        ("ConstantFill", {"value": 2.0, "shape": [3]}),
    ]


@pytest.mark.spec("MODEL-2")
def test_conv_passes_its_window_on(impl, model, rng):
    impl.brew.conv(model, "x", "y", dim_in=4, dim_out=6, kernel=3, stride=2, pad=1, group=2)
    x = normal(rng, 2, 4, 6, 5)
    run_model(impl, model, x=x)
    w, b, y = impl.workspace.FetchBlobs(["y_w", "y_b", "y"])
    assert (w.shape, b.tolist()) == ((6, 2, 3, 3), [0] * 6)
    assert_close(y, formulas.conv(x, w, stride=(2, 2), pads=(1, 1, 1, 1), group=2))


@pytest.mark.spec("MODEL-2")
def test_conv_without_a_bias(impl, model):
    impl.brew.conv(model, "x", "y", 4, 6, 3, no_bias=True)
    assert (wiring(model.net.Proto().op), names(model.params)) == (["Conv(x, y_w) -> y"], ["y_w"])


@pytest.mark.spec("MODEL-2")
@pytest.mark.parametrize(
    ("helper", "args", "expected"),
    [
        ("max_pool", {"kernel": 2}, "MaxPool(x) -> y"),
        ("average_pool", {"kernel": 2}, "AveragePool(x) -> y"),
        ("relu", {}, "Relu(x) -> y"),
        ("softmax", {}, "Softmax(x) -> y"),
        ("dropout", {"is_test": 0, "ratio": 0.25}, "Dropout(x) -> y, _y_mask"),
        ("lrn", {"size": 3}, "LRN(x) -> y, _y_scale"),
    ],
)
def test_a_helper_without_parameters(impl, model, helper, args, expected):
    assert getattr(impl.brew, helper)(model, "x", "y", **args) == "y"
    assert (wiring(model.net.Proto().op), model.params) == ([expected], [])
    assert args.items() <= arguments(model.net.Proto().op[0]).items()


@pytest.mark.spec("MODEL-2")
def test_concat_and_accuracy(impl, model):
    assert impl.brew.concat(model, ["a", "b"], "y") == "y"
    impl.brew.accuracy(model, ["y", "label"], "accuracy")
    expected = ["Concat(a, b) -> y, _y_concat_dims", "Accuracy(y, label) -> accuracy"]
    assert wiring(model.net.Proto().op) == expected


@pytest.mark.spec("MODEL-2")
def test_spatial_bn_has_learnt_and_computed_parameters(impl, model):
    assert impl.brew.spatial_bn(model, "x", "y", 2, is_test=False) == "y"
    assert wiring(model.net.Proto().op) == [
        "SpatialBN(x, y_s, y_b, y_rm, y_riv) -> y, y_rm, y_riv, y_sm, y_siv"
    ]
    assert (names(model.params), names(model.GetComputedParams())) == (
        ["y_s", "y_b"],
        ["y_rm", "y_riv"],
    )
    impl.workspace.RunNetOnce(model.param_init_net)
    initial = impl.workspace.FetchBlobs(["y_s", "y_b", "y_rm", "y_riv"])
    assert_close(initial, [[1, 1], [0, 0], [0, 0], [1, 1]])


@pytest.mark.spec("MODEL-2")
def test_spatial_bn_at_test_time_has_one_output(impl, model):
    impl.brew.spatial_bn(model, "x", "y", 2, is_test=True)
    assert wiring(model.net.Proto().op) == ["SpatialBN(x, y_s, y_b, y_rm, y_riv) -> y"]


@pytest.mark.spec("MODEL-2")
def test_iter_counts_the_runs(impl, model):
    impl.brew.iter(model, "steps")
    run_model(impl, model)
    impl.workspace.RunNetOnce(model.net)
    assert_same(impl.workspace.FetchBlob("steps"), np.array([2], np.int64))


@pytest.mark.spec("MODEL-2")
def test_a_model_without_init_params_borrows_another_s(impl):
    model = impl.model_helper.ModelHelper(name="borrower", init_params=False)
    impl.brew.fc(model, "x", "y", 5, 3)
    assert (len(model.param_init_net.Proto().op), names(model.params)) == (0, ["y_w", "y_b"])


@pytest.mark.spec("MODEL-2")
def test_the_same_output_name_shares_the_parameters(impl, model):
    impl.brew.fc(model, "a", "y", 5, 3)
    impl.brew.fc(model, "b", "y", 5, 3)
    assert len(model.param_init_net.Proto().op) == 2


@pytest.mark.spec("MODEL-2", "NET-2")
def test_parameters_are_named_within_the_name_scope(impl, model):
    with impl.core.NameScope("block"):
        impl.brew.fc(model, "x", "y", 5, 3)
    assert wiring(model.net.Proto().op) == ["FC(block/x, block/y_w, block/y_b) -> block/y"]
    assert names(model.params) == ["block/y_w", "block/y_b"]


@pytest.mark.spec("MODEL-2")
def test_param_to_grad_lists_the_parameters_that_the_loss_depends_on(impl, model):
    impl.brew.fc(model, "x", "aside", 5, 3)
    model.AddGradientOperators([impl.brew.fc(model, "x", "y", 5, 3)])
    assert model.param_to_grad == {"y_w": "y_w_grad", "y_b": "y_b_grad"}


@pytest.mark.spec("MODEL-3", "OP-5")
def test_sgd_is_operators_that_step_against_the_gradient(impl, model, rng):
    model.AddGradientOperators([impl.brew.fc(model, "x", "y", 5, 3)])
    impl.optimizer.build_sgd(model, base_learning_rate=0.1, policy="step", stepsize=1, gamma=0.9)
    assert [op.type for op in model.net.Proto().op][-3:] == ["LearningRate", *["WeightedSum"] * 2]
    run_model(impl, model, x=normal(rng, 2, 5))
    assert impl.workspace.FetchBlob("optimizer_iteration").tolist() == [1]
    assert_close(impl.workspace.FetchBlob("y_b"), np.full(3, -0.09 * 2))


@pytest.mark.spec("MODEL-3")
@pytest.mark.parametrize(
    ("builder", "args", "suffixes"),
    [
        ("build_sgd", {"momentum": 0.9}, ["_momentum"]),
        ("build_adagrad", {}, ["_squared_sum"]),
        ("build_adam", {}, ["_first_moment", "_second_moment"]),
    ],
)
def test_an_optimizer_s_state_is_blobs_that_start_at_zero(impl, model, builder, args, suffixes):
    model.AddGradientOperators([impl.brew.fc(model, "x", "y", 5, 3)])
    getattr(impl.optimizer, builder)(model, 0.1, **args)
    impl.workspace.RunNetOnce(model.param_init_net)
    for suffix in suffixes:
        assert_same(impl.workspace.FetchBlob("y_w" + suffix), np.zeros((3, 5), np.float32))


@pytest.mark.spec("MODEL-3")
def test_an_optimizer_needs_the_backward_pass_first(impl, model):
    impl.brew.fc(model, "x", "y", 5, 3)
    with refused("AddGradientOperators"):
        impl.optimizer.build_sgd(model, 0.1)


@pytest.mark.spec("MODEL-3")
def test_a_model_lists_the_parameters_that_an_optimizer_would_move(impl):
    model = impl.model_helper.ModelHelper(name="listed")
    impl.brew.fc(model, "x", "unused", 4, 3)
    loss = model.net.AveragedLoss(impl.brew.fc(model, "x", "y", 4, 3), "loss")
    model.AddGradientOperators([loss])
    listed = [(str(info.blob), str(info.grad)) for info in model.GetOptimizationParamInfo()]
    assert sorted(listed) == [("y_b", "y_b_grad"), ("y_w", "y_w_grad")]


@pytest.mark.spec("DOC-1")
def test_global_init_and_a_backward_pass_that_no_net_gets(impl):
    impl.core.GlobalInit(["caffe2", "--caffe2_log_level=2"])
    net = impl.core.Net("forward")
    net.Relu("x", "y")
    ops, gradients = impl.core.GradientRegistry.GetBackwardPass(net.Proto().op, ["y"])
    assert [op.type for op in (*net.Proto().op, *ops)] == ["Relu", "ConstantFill", "ReluGradient"]
    assert {str(x): str(dx) for x, dx in gradients.items()} == {
        "x": "x_grad",
        "y": "y_autogen_grad",
    }
