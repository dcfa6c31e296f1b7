"""MODEL-2 to MODEL-4: a keyword of the graph-building functions takes effect, or gets a warning."""

import numpy as np
import pytest

from minicaffe import brew, core, optimizer, workspace
from minicaffe.errors import MinicaffeWarning, NetError
from minicaffe.gradient_checker import GradientChecker
from minicaffe.model_helper import ModelHelper
from spec_tests.harness.running import arguments, refused

pytestmark = [pytest.mark.spec("MODEL-4"), pytest.mark.filterwarnings("error")]


def test_batch_norm_warns_only_where_a_test_model_would_train():
    with pytest.warns(MinicaffeWarning, match='"y" has no is_test') as caught:
        brew.spatial_bn(ModelHelper(init_params=False), "x", "y", 2)
    assert caught[0].filename == __file__
    brew.spatial_bn(ModelHelper(), "x", "y", 2)
    brew.spatial_bn(ModelHelper(init_params=False), "x", "y", 2, is_test=False)
    brew.spatial_bn(ModelHelper(init_params=False, arg_scope={"is_test": True}), "x", "y", 2)


def test_adding_two_blobs_warns_that_it_adds_no_values(net):
    a, b = net.AddExternalInput("a", "b")
    assert (a + "_w", "_" + b) == ("a_w", "_b")
    with pytest.warns(MinicaffeWarning, match=r"net\.Add"):
        assert a + b == "ab"


@pytest.mark.spec("MODEL-2")
def test_the_arg_scope_reaches_a_helper_s_own_parameters_and_yields_to_the_call():
    scope = {"weight_init": ("MSRAFill", {}), "no_bias": True, "stride": 2, "epsilon": 0.5}
    model = ModelHelper(arg_scope=scope)
    brew.conv(model, "x", "a", 2, 4, 3, strides=[1, 3])
    brew.conv(model, "x", "b", 2, 4, 3, ("GaussianFill", {}), no_bias=False)
    brew.conv_transpose(model, "x", "c", 2, 4, 3)
    brew.layer_norm(model, "x", "d", 4)
    first, second, _, norm = map(arguments, model.Proto().op)
    assert ("stride" in first, second["stride"], norm["epsilon"]) == (False, 2, 0.5)
    assert model.params == ["a_w", "b_w", "b_b", "c_w", "d_scale", "d_bias"]
    assert [op.type for op in model.InitProto().op[:2]] == ["MSRAFill", "GaussianFill"]


def test_settings_that_can_do_nothing_are_told(model):
    with refused('"weight"', '"wieght"', error=NetError):
        model.create_param("w", [1], ("XavierFill", {}), "wieght")
    model.AddParameter("w")
    model.AddGradientOperators([model.Relu("w", "y")])
    with pytest.warns(MinicaffeWarning, match=r"model\.weights is empty"):
        optimizer.add_weight_decay(model, 0.1)
    with pytest.warns(MinicaffeWarning, match=r"momentum=-0\.9"):
        optimizer.build_sgd(model, 0.1, momentum=-0.9)
    with pytest.warns(MinicaffeWarning, match="without a grad_f"):
        model.net.Python(print, grad_input_indices=[0])
    with pytest.warns(MinicaffeWarning, match="--caffe2_keep_on_shrink"):
        core.GlobalInit(["caffe2", "--caffe2_log_level=0", "--caffe2_keep_on_shrink=0"])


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
