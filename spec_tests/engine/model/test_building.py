"""MODEL-1 to MODEL-4: ModelHelper, brew and the optimizers, beyond what the original does."""

import numpy as np
import pytest

from minicaffe import brew, core, optimizer, workspace
from minicaffe.errors import NetError
from minicaffe.model_helper import ModelHelper
from minicaffe.proto import caffe2_pb2
from spec_tests.harness.running import assert_close, feed, floats, normal, refused, wiring
from spec_tests.shared import formulas


def run_model(model):
    workspace.RunNetOnce(model.param_init_net)
    workspace.RunNetOnce(model.net)


@pytest.mark.spec("MODEL-4")
def test_two_models_of_one_name_each_run_their_own_net():
    for value in (1.0, 2.0):
        model = ModelHelper(name="twin")
        model.ConstantFill([], "x", value=value)
        workspace.CreateNet(model.net)
        workspace.RunNet(model.name)
        assert workspace.FetchBlob("x") == value


@pytest.mark.spec("MODEL-4")
@pytest.mark.parametrize("name", ["build_sgd", "build_adagrad", "build_adam", "add_weight_decay"])
def test_an_optimizer_that_finds_no_parameters_says_so(model, name):
    weights = model.param_init_net.XavierFill([], "w", shape=[2, 2])
    model.AddGradientOperators([model.MatMul(["x", weights], "y")])
    with refused("no parameters", "brew", "AddParameter", error=NetError):
        getattr(optimizer, name)(model, 0.1)


@pytest.mark.spec("MODEL-2")
def test_one_name_cannot_have_two_shapes(model):
    brew.fc(model, "x", "y", 5, 3)
    with refused('"y_w"', "[3, 5]", "[3, 4]", "another name", error=NetError):
        brew.fc(model, "x", "y", 4, 3)


@pytest.mark.spec("MODEL-2")
def test_parameters_are_listed_by_role(model):
    brew.spatial_bn(model, brew.fc(model, "x", "f", 5, 3), "n", 3, init_scale=2, init_bias=-1)
    assert (model.weights, model.biases) == (["f_w", "n_s"], ["f_b", "n_b"])
    assert model.GetAllParams() == [*model.GetParams(), "n_rm", "n_riv"]
    workspace.RunNetOnce(model.param_init_net)
    assert_close(workspace.FetchBlobs(["n_s", "n_b"]), [[2] * 3, [-1] * 3])


@pytest.mark.spec("MODEL-2")
def test_more_layers(impl, model, rng):
    h = brew.conv(model, "x", "c", 2, 3, kernel=(1, 2), bias_init=("ConstantFill", {"value": 1.0}))
    h = brew.conv_transpose(model, brew.tanh(model, h, "t"), "up", 3, 4, kernel=2, stride=2)
    brew.sum(model, [h, h], "y")
    feed(impl, x=normal(rng, 1, 2, 3, 5))
    run_model(model)
    x, w, up_w, y = workspace.FetchBlobs(["x", "c_w", "up_w", "y"])
    assert (w.shape, up_w.shape) == ((3, 2, 1, 2), (3, 4, 2, 2))
    assert_close(
        y, 2 * formulas.conv_transpose(np.tanh(formulas.conv(x, w) + 1), up_w, stride=(2, 2))
    )


@pytest.mark.spec("MODEL-2")
@pytest.mark.filterwarnings("error")
def test_is_test_in_the_arg_scope_reaches_the_layers_that_take_it(impl, rng):
    model = ModelHelper(arg_scope={"is_test": True, "use_cudnn": True})
    brew.dropout(model, brew.spatial_bn(model, brew.fc(model, "x", "f", 5, 3), "n", 3), "y")
    feed(impl, x=normal(rng, 2, 5))
    run_model(model)
    assert_close(*workspace.FetchBlobs(["y", "f"]))


@pytest.mark.spec("MODEL-2")
def test_dropout_must_be_told_whether_it_is_testing(model):
    with refused('"y"', "is_test", error=NetError):
        brew.dropout(model, "x", "y")


@pytest.mark.spec("MODEL-2", "NET-2")
def test_a_hidden_output_is_scoped_as_its_layer_s_output_is(model):
    with core.NameScope("s"):
        brew.lrn(model, "x", "y", size=1)
        brew.lrn(model, "x", core.BlobReference("z"), size=1)
    assert wiring(model.Proto().op) == ["LRN(s/x) -> s/y, s/_y_scale", "LRN(s/x) -> z, _z_scale"]


def two_parameters_summed(model):
    """Parameters of 1 and 2, whose gradients are one blob, holding 3."""
    for name, value in [("a", 1.0), ("b", 2.0)]:
        model.create_param(name, [1], ("ConstantFill", {"value": value}))
    model.AddGradientOperators([model.Sum(["a", "b"], "sum").Scale([], "y", scale=3)])


@pytest.mark.spec("MODEL-3")
def test_parameters_that_share_a_gradient_each_get_all_of_it(model):
    two_parameters_summed(model)
    optimizer.add_weight_decay(model, 1)
    optimizer.build_sgd(model, 0.5, momentum=0.5, nesterov=False)
    run_model(model)
    assert workspace.FetchBlobs(["a", "b"]) == [1 - 0.5 * (3 + 1), 2 - 0.5 * (3 + 2)]


@pytest.mark.spec("MODEL-3")
def test_adagrad_s_own_weight_decay(model):
    two_parameters_summed(model)
    optimizer.build_adagrad(model, 0.5, weight_decay=2)
    run_model(model)
    assert workspace.FetchBlobs(["a_squared_sum", "b_squared_sum"]) == [5**2, 7**2]


@pytest.mark.spec("MODEL-3")
def test_a_blob_of_your_own_can_be_a_parameter(impl, model):
    feed(impl, w=floats(5))
    model.AddParameter("w")
    model.AddGradientOperators([model.Scale("w", "y", scale=3)])
    optimizer.build_sgd(model, 1)
    run_model(model)
    assert workspace.FetchBlob("w") == 2


@pytest.mark.spec("MODEL-3", "OP-7")
@pytest.mark.parametrize(
    ("build", "settings", "step"),
    [
        (optimizer.build_sgd, {}, 0.5 * 3),
        (optimizer.build_sgd, {"momentum": 0.5, "nesterov": False}, 0.5 * 3),
        (optimizer.build_adagrad, {"epsilon": 1}, 0.5 * 3 / (3 + 1)),
        (optimizer.build_adam, {"beta1": 0, "beta2": 0, "epsilon": 0}, 0.5),
    ],
)
def test_float64_parameters_train_in_float64(impl, model, build, settings, step):
    start = 1 + 1e-12  # float32 cannot tell it from 1
    feed(impl, w=np.array([start]))
    model.AddParameter("w")
    model.AddGradientOperators([model.Scale("w", "y", scale=3)])
    build(model, 0.5, **settings)
    run_model(model)
    assert_close(workspace.FetchBlob("w"), [start - step], rtol=0, atol=1e-14)


@pytest.mark.spec("MODEL-3")
def test_an_optimizer_lists_its_state(model):
    two_parameters_summed(model)
    state = optimizer.build_sgd(model, 0.5, momentum=0.5).get_auxiliary_parameters()
    assert (state.local, state.shared) == (["a_momentum", "b_momentum"], ["optimizer_iteration"])


@pytest.mark.spec("MODEL-3", "CTX-2")
def test_updates_follow_their_parameters_to_the_gpu_and_the_counter_stays_on_the_host(model):
    with core.DeviceScope(core.DeviceOption(caffe2_pb2.CUDA)):
        two_parameters_summed(model)
    optimizer.build_sgd(model, 0.5)
    assert [op.type for op in model.Proto().op if not op.device_option.device_type] == [
        "AtomicIter"
    ]


@pytest.mark.spec("MODEL-3", "OP-4")
def test_an_optimizer_option_that_is_not_implemented_is_not_silently_dropped(model):
    two_parameters_summed(model)
    with refused("lars", error=NetError):
        optimizer.build_sgd(model, 0.5, lars=1.0)
    with refused("max_gradient_norm", "above 0", error=NetError):
        optimizer.build_sgd(model, 0.5, max_gradient_norm=-1.0)
    optimizer.build_sgd(model, 0.5, dampening=0.1)
    with refused("dampening"):
        run_model(model)


@pytest.mark.spec("MODEL-4")
@pytest.mark.parametrize("second", [optimizer.add_weight_decay, optimizer.build_adam])
def test_nothing_is_added_after_the_update(second):
    model = ModelHelper()
    model.AddGradientOperators([brew.fc(model, "x", "y", 3, 2)])
    optimizer.build_sgd(model, 0.1)
    count = len(model.Proto().op)
    with pytest.raises(NetError, match=r'updates "y_b" already.*weight decay before'):
        second(model, 0.1)
    assert len(model.Proto().op) == count


@pytest.mark.spec("MODEL-2")
def test_groups_must_divide_the_channels(model):
    with refused('"y"', "dim_in=3", "group=2", error=NetError):
        brew.conv(model, "x", "y", 3, 4, kernel=1, group=2)


@pytest.mark.spec("MODEL-3", "OP-8")
@pytest.mark.parametrize("setting", [{"beta1": 1}, {"beta2": -0.5}])
def test_adam_s_averages_must_forget(model, setting):
    two_parameters_summed(model)
    optimizer.build_adam(model, 0.1, **setting)
    with refused(*setting, "below 1"):
        run_model(model)
