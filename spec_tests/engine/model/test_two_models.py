"""MODEL-7: freezing, sharing, two optimizers, and a net that is changed after it was created."""

import numpy as np
import pytest

from minicaffe import brew, core, optimizer, workspace
from minicaffe.errors import GradientError, NetError
from minicaffe.model_helper import ModelHelper
from spec_tests.harness.running import assert_close, normal, refused

pytestmark = pytest.mark.spec("MODEL-7")


def sliding(name, *params):
    """A model whose loss is the sum of its parameters, so that each step subtracts the rate."""
    model = ModelHelper(name)
    blobs = [model.create_param(param, [1], "ConstantFill") for param in params or [f"{name}_w"]]
    model.AddGradientOperators([model.Sum(blobs, f"{name}_loss")])
    return model


def start(*models):
    """Give each model a rate of 1 that is halved at every step, and create it."""
    built = [optimizer.build_sgd(model, 1.0, policy="exp", gamma=0.5) for model in models]
    for model in models:
        workspace.RunNetOnce(model.param_init_net)
        workspace.CreateNet(model.net)
    return [one.get_auxiliary_parameters().shared[0] for one in built]


def once(op_type, inputs, outputs, **arguments):
    workspace.RunOperatorOnce(core.CreateOperator(op_type, inputs, outputs, **arguments))


def test_each_model_counts_its_own_steps():
    first, second = sliding("d"), sliding("g")
    assert start(first, second) == ["optimizer_iteration", "optimizer_iteration/g_w"]
    for model in (first, first, second, first, second):
        workspace.RunNet(model.net)
    assert workspace.FetchBlobs(["d_w", "g_w"]) == [-7 / 8, -3 / 4]


def test_models_that_share_only_some_parameters_count_apart():
    counters = start(sliding("a", "trunk", "z"), sliding("b", "trunk", "y"), sliding("c", "trunk"))
    assert [str(name).partition("/")[2] for name in counters] == ["", "y", "trunk"]


def test_a_model_that_is_built_again_keeps_its_counter():
    again = [sliding("d"), sliding("renamed", "d_w"), sliding("d", "d_w", "added")]
    assert set(start(*again)) == {"optimizer_iteration"}
    workspace.ResetWorkspace()
    assert start(sliding("g")) == ["optimizer_iteration"]


@pytest.mark.parametrize("load_all", [False, True])
def test_a_checkpoint_in_which_two_models_share_a_counter_resumes(tmp_path, load_all):
    path = str(tmp_path / "both.minidb")
    workspace.blobs.update(optimizer_iteration=np.array([2]), d_w=np.float32([5]))
    workspace.FeedBlob("g_w", np.float32([7]))
    once("Save", workspace.Blobs(), [], db=path)
    workspace.ResetWorkspace()
    first, second = sliding("d"), sliding("g")
    wanted = ["d_w", "g_w", *start(first, second)]
    once("Load", [], [] if load_all else wanted, db=path, load_all=load_all)
    workspace.RunNet(first.net)
    workspace.RunNet(second.net)
    assert workspace.FetchBlobs(["d_w", "g_w"]) == [5 - 1 / 8, 7 - 1 / 8]


@pytest.mark.parametrize("alone", [False, True])
def test_the_second_model_resumes_its_own_count_with_or_without_the_first(tmp_path, alone):
    path, first, second = str(tmp_path / "all.minidb"), sliding("d"), sliding("g")
    counters = start(first, second)
    workspace.RunNet(first.net, 5)
    workspace.RunNet(second.net, 1)
    once("Save", ["d_w", "g_w", *counters], [], db=path)
    workspace.ResetWorkspace()
    second = sliding("g")
    counters = start(*([] if alone else [sliding("d")]), second)
    once("Load", [], [], db=path, load_all=True)
    assert workspace.FetchBlobs(counters) == ([1] if alone else [5, 1])
    workspace.RunNet(second.net)
    assert workspace.FetchBlob("g_w") == -3 / 4


@pytest.mark.parametrize("order", ["dg", "gd"])
def test_models_that_were_trained_apart_each_keep_their_count(tmp_path, order):
    for name, steps in [("d", 5), ("g", 1)]:
        counters = start(model := sliding(name))
        workspace.RunNet(model.net, steps)
        once("Save", [f"{name}_w", *counters], [], db=str(tmp_path / name))
        workspace.ResetWorkspace()
    counters = start(sliding("d"), sliding("g"))
    for name in order:
        once("Load", [], [], db=str(tmp_path / name), load_all=True)
    assert workspace.FetchBlobs(counters) == [5, 1]


@pytest.mark.parametrize(
    "freeze",
    [
        lambda model: model.param_to_grad.__delitem__("frozen"),
        lambda model: setattr(model, "param_to_grad", {"free": model.param_to_grad["free"]}),
        lambda model: model.params.remove("frozen"),
    ],
)
def test_a_frozen_parameter_stays_as_it_is(freeze):
    model = sliding("m", "frozen", "free")
    freeze(model)
    optimizer.add_weight_decay(model, 0.5)
    optimizer.build_sgd(model, 1.0, max_gradient_norm=0.25)
    workspace.RunNetOnce(model.param_init_net)
    workspace.RunNetOnce(model.net)
    assert workspace.FetchBlobs(["frozen", "free"]) == [0, -0.25]


def test_it_is_too_late_to_freeze_once_the_optimizer_is_built():
    model = sliding("m", "early", "late")
    optimizer.add_weight_decay(model, 0.5)
    model.param_to_grad.pop("early")
    optimizer.build_adam(model, 0.1)
    for freeze in (model.param_to_grad.pop, model.param_to_grad.__delitem__):
        with refused("built already", "before", error=NetError):
            freeze("late")
    assert list(model.param_to_grad) == ["late"]


def test_a_parameter_that_is_named_after_the_backward_pass_learns(model):
    w = model.param_init_net.ConstantFill([], "w", shape=[1])
    model.AddGradientOperators([model.AveragedLoss(w)])
    model.params.append(w)
    start(model)
    workspace.RunNet(model.net)
    assert workspace.FetchBlob("w") == -1 / 2


@pytest.mark.spec("MODEL-3")
@pytest.mark.parametrize(
    ("build", "options", "step"),
    [
        (optimizer.build_sgd, {}, 0.1 * -2),
        (optimizer.build_sgd, {"momentum": 0.5, "nesterov": False}, 0.1 * -2),
        (optimizer.build_adagrad, {"epsilon": 0.0}, -0.1),
        (optimizer.build_adam, {"epsilon": 0.0, "beta1": 0, "beta2": 0}, -0.1),
    ],
)
def test_every_optimizer_applies_weight_decay(build, options, step):
    """The gradient is 1, and with the decay 1 + 0.5·(-6) = -2. Adaptive steps keep its sign."""
    model = sliding("m")
    build(model, 0.1, weight_decay=0.5, **options)
    workspace.RunNetOnce(model.param_init_net)
    workspace.FeedBlob("m_w", np.float32([-6]))
    workspace.RunNetOnce(model.net)
    assert workspace.FetchBlob("m_w") == pytest.approx(-6 - step)


@pytest.mark.parametrize(
    ("layer", "sizes", "params"),
    [
        (brew.fc, (18, 4), ["one_w", "one_b"]),
        (brew.conv, (3, 4, 2), ["one_w", "one_b"]),
        (brew.conv_transpose, (3, 4, 2), ["one_w", "one_b"]),
        (brew.spatial_bn, (3,), ["one_s", "one_b"]),
        (
            lambda *args, **more: brew.layer_norm(*args, **more)[0],
            ([3, 2, 3],),
            ["one_scale", "one_bias"],
        ),
    ],
)
def test_layers_that_share_add_their_gradients(model, rng, layer, sizes, params):
    workspace.blobs.update(a=normal(rng, 5, 3, 2, 3), b=normal(rng, 5, 3, 2, 3))
    outputs = [layer(model, "a", "one", *sizes), layer(model, "b", "two", *sizes, share="one")]
    losses = [y * y for y in outputs]
    assert (outputs, model.params) == (["one", "two"], params)
    workspace.RunNetOnce(model.param_init_net)

    def gradient(losses):
        net = model.net.Clone("clone")
        gradients = net.AddGradientOperators(losses)
        workspace.RunNetOnce(net)
        return workspace.FetchBlob(gradients[params[0]])

    assert_close(gradient(losses), gradient(losses[:1]) + gradient(losses[1:]))


def test_a_layer_that_is_used_twice_under_one_name_is_told_how_to_share(model):
    first = brew.fc(model, "a", "fc", 2, 2)
    hidden = brew.relu(model, first, "hidden")
    second = brew.fc(model, hidden, "fc", 2, 2)
    with refused('"fc"', "share=", error=NetError):
        model.Sub([first, second])
    loss = model.Mul([second, second])
    brew.fc(model, "b", "fc", 2, 2)
    with refused("overwrites", "share=", error=GradientError):
        model.AddGradientOperators([loss])
    with refused('"cf"', "to share", error=NetError):
        brew.fc(model, "a", "other", 2, 2, share="cf")


@pytest.mark.parametrize(("weights", "shared"), [("w", True), ("other", False)])
def test_sharing_is_advised_only_where_weights_are_shared(net, weights, shared):
    loss = net.Mul([net.Mul(["a", "w"], "y"), "y"], "loss")
    net.Mul(["b", weights], "y")
    with refused("overwrites", error=GradientError) as caught:
        net.AddGradientOperators([loss])
    assert ("share=" in str(caught.value)) == shared


@pytest.mark.spec("WS-5")
@pytest.mark.parametrize(
    "run", [workspace.RunNet, lambda net: workspace.BenchmarkNet(net, 0, 1, 0)]
)
@pytest.mark.parametrize("change", ["add", "edit"])
def test_a_net_that_has_changed_is_not_run_as_it_was(net, run, change):
    workspace.FeedBlob("x", np.float32([1]))
    net.Scale("x", "y", scale=3.0)
    workspace.CreateNet(net)
    run(net)
    if change == "add":
        net.Scale("y", "y", scale=10.0)
    else:
        net.Proto().op[0].arg[0].f = 30
    with refused(net.Name(), "changed", "overwrite=True", error=NetError):
        run(net)
    workspace.CreateNet(net, overwrite=True)
    run(net)
    assert workspace.FetchBlob("y") == 30


@pytest.mark.spec("GRAD-4")
def test_a_second_derivative_is_right_or_names_the_limit(net):
    slope = net.AddGradientOperators([net.FC(["x", "w", "b"], "y")])["x"]
    with refused("FCGradient", "second derivative", error=GradientError) as caught:
        net.AddGradientOperators([slope * slope])
    assert "StopGradient" not in str(caught.value)
    net = core.Net("products")
    slope = net.AddGradientOperators([net.MatMul(["x", "x"], "y")])["x"]
    curvature = net.AddGradientOperators([slope])["x"]
    workspace.FeedBlob("x", np.float32([[3]]))
    workspace.RunNetOnce(net)
    assert workspace.FetchBlobs([slope, curvature]) == [6, 2]
