"""MODEL-2 to MODEL-4: a keyword of the graph-building functions takes effect, or is refused."""

import numpy as np
import pytest

from minicaffe import brew, core, optimizer, workspace
from minicaffe.errors import MinicaffeWarning, NetError
from minicaffe.gradient_checker import GradientChecker
from minicaffe.model_helper import ModelHelper
from spec_tests.harness.running import arguments, refused

pytestmark = [pytest.mark.spec("MODEL-4"), pytest.mark.filterwarnings("error")]


def test_batch_norm_is_refused_only_where_a_test_model_would_train():
    with refused('"y"', "is_test=True", error=NetError):
        brew.spatial_bn(ModelHelper(init_params=False), "x", "y", 2)
    brew.spatial_bn(ModelHelper(), "x", "y", 2)
    brew.spatial_bn(ModelHelper(init_params=False), "x", "y", 2, is_test=False)
    brew.spatial_bn(ModelHelper(init_params=False, arg_scope={"is_test": True}), "x", "y", 2)


@pytest.mark.spec("MODEL-2")
def test_the_arg_scope_reaches_a_helper_s_own_parameters_and_yields_to_the_call():
    scope = {"weight_init": ("MSRAFill", {}), "no_bias": True, "stride": 2, "epsilon": 0.5}
    model = ModelHelper(arg_scope=scope)
    brew.conv(model, "x", "a", 2, 4, 3, strides=[1, 3])
    brew.conv(model, "x", "b", 2, 4, 3, ("GaussianFill", {}), no_bias=False)
    brew.conv_transpose(model, "x", "c", 2, 4, 3)
    brew.layer_norm(model, "x", "d", 4)
    other = ModelHelper(arg_scope={"strides": [1, 3]})
    brew.max_pool(other, "x", "e", kernel=2, stride=2)
    assert "strides" not in arguments(other.Proto().op[0])
    first, second, _, norm = map(arguments, model.Proto().op)
    assert ("stride" in first, second["stride"], norm["epsilon"]) == (False, 2, 0.5)
    assert model.params == ["a_w", "b_w", "b_b", "c_w", "d_scale", "d_bias"]
    assert [op.type for op in model.InitProto().op[:2]] == ["MSRAFill", "GaussianFill"]


def test_settings_that_can_do_nothing_are_refused(model):
    with refused('"weight"', '"wieght"', error=NetError):
        model.create_param("w", [1], ("XavierFill", {}), "wieght")
    model.AddParameter("w")
    model.AddGradientOperators([model.Relu("w", "y")])
    with refused('"w"', "model.weights", "weight_decay=", error=NetError):
        optimizer.add_weight_decay(model, 0.1)
    with refused("momentum", "-0.9", error=NetError):
        optimizer.build_sgd(model, 0.1, momentum=-0.9)
    with refused('"y"', "kernel=(height, width)", "kernel_h", error=NetError):
        brew.conv(model, "x", "y", 1, 2, 3, kernel_h=3)
    with pytest.warns(MinicaffeWarning, match="--caffe2_keep_on_shrink") as caught:
        core.GlobalInit(["caffe2", "--caffe2_log_level=0", "--caffe2_keep_on_shrink=0"])
    assert [warning.filename for warning in caught] == [__file__]


def test_an_arg_scope_may_hold_only_what_some_layer_takes():
    brew.relu(ModelHelper(arg_scope={"use_cudnn": 1, "pad": 1, "bias_init": "MSRAFill"}), "x", "y")
    with refused("arg_scope", '"padding"', error=NetError):
        brew.conv(ModelHelper(arg_scope={"padding": 1}), "x", "y", 2, 4, 3)


def test_a_schedule_s_settings_need_their_policy(model):
    model.AddGradientOperators([brew.fc(model, "x", "y", 2, 3)])
    optimizer.build_sgd(model, 0.1, stepsize=4)
    workspace.FeedBlob("x", np.ones((1, 2), np.float32))
    workspace.RunNetOnce(model.param_init_net)
    with refused('"fixed"', "stepsize", "policy=", "step, sigmoid"):
        workspace.CreateNet(model.net)


@pytest.mark.spec("MODEL-2")
def test_an_initializer_is_a_fill_with_or_without_arguments(model):
    brew.fc(model, "x", "y", 2, 3, weight_init="MSRAFill", bias_init=["UniformFill", {"max": 2.0}])
    assert [op.type for op in model.InitProto().op] == ["MSRAFill", "UniformFill"]
    for wrong in (np.zeros, ("MSRAFill",), ("MSRAFill", 0.1)):
        with refused('"z_w"', '"XavierFill"', error=NetError):
            brew.fc(model, "x", "z", 2, 3, weight_init=wrong)


def test_an_optimizer_in_a_name_scope_counts_each_step_once(model):
    with core.NameScope("tower"):
        model.AddGradientOperators([brew.fc(model, "x", "y", 2, 3)])
        optimizer.build_sgd(model, 0.1)
    workspace.FeedBlob("tower/x", np.ones((1, 2), np.float32))
    workspace.RunNetOnce(model.param_init_net)
    workspace.RunNetOnce(model.net)
    assert workspace.FetchBlob("optimizer_iteration") == 1


def test_the_gradient_checker_uses_the_seed_that_it_is_given():
    op, x = core.CreateOperator("Dropout", "x", ["y", "mask"], is_test=0), np.ones((4, 9))
    checkers = [GradientChecker(1e-4, 1e-4, core.DeviceOption(0, random_seed=n)) for n in (1, 2)]
    (right, one, _), (also_right, other, _) = (c.CheckSimple(op, [x], 0, [0]) for c in checkers)
    assert right and also_right and (one != other).any()


@pytest.mark.spec("MODEL-2")
def test_a_model_draws_itself_as_its_net_does(model):
    brew.fc(model, "x", "y", 2, 3)
    assert "FC" in model._repr_svg_()
