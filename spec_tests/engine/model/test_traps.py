"""Ways of using a model that look right. Each gives the right result, or is refused."""

import numpy as np
import pytest

from minicaffe import brew, core, mobile_exporter, optimizer, workspace
from minicaffe.errors import FileError, MinicaffeWarning, NetError, OperatorError
from minicaffe.model_helper import ModelHelper
from minicaffe.proto.caffe2_pb2 import TensorProtos
from minicaffe.utils import NumpyArrayToCaffe2Tensor
from spec_tests.engine.model.test_two_models import once, sliding, start
from spec_tests.harness.running import assert_close, normal, refused


def run(model):
    workspace.RunNetOnce(model.param_init_net)
    workspace.CreateNet(model.net)
    workspace.RunNet(model.net)


@pytest.mark.spec("MODEL-7")
@pytest.mark.parametrize("last", [lambda h: h, lambda h: "active"])
def test_the_end_of_a_tower_that_a_second_has_overwritten_is_refused(model, last):
    def tower(x):
        h = brew.fc(model, x, "fc", 3, 5)
        return brew.relu(model, h, last(h))

    left, right = tower("left"), tower("right")
    with refused("overwritten", "share=", error=NetError):
        left - right


@pytest.mark.spec("MODEL-7")
def test_a_reference_stays_good_through_what_is_written_to_it_on_purpose():
    net = core.Net("n")
    y = net.ConstantFill([], "y", shape=[2], value=1.0)
    net.Copy(net.ConstantFill([], "three", shape=[2], value=3.0), y)
    net.Scale("y", "y", scale=2.0)
    result = y + 1
    workspace.RunNetOnce(net)
    assert workspace.FetchBlob(result).tolist() == [7, 7]


@pytest.mark.spec("MODEL-5")
def test_two_models_that_read_one_database_each_see_all_of_it(tmp_path):
    transaction = core.C.create_db("minidb", tmp_path / "db", core.C.Mode.new).new_transaction()
    for n in range(6):
        record = TensorProtos(protos=[NumpyArrayToCaffe2Tensor(np.int32(n))])
        transaction.put(str(n), record.SerializeToString())
    transaction.commit()
    models, seen = [ModelHelper("a"), ModelHelper("b")], []
    for model in models:
        brew.db_input(model, ["n"], 2, str(tmp_path / "db"), "minidb")
        workspace.RunNetOnce(model.param_init_net)
    for model in models * 2:
        workspace.RunNetOnce(model.net)
        seen.append(workspace.FetchBlob("n").tolist())
    assert seen == [[0, 1], [0, 1], [2, 3], [2, 3]]


@pytest.mark.spec("MODEL-6")
def test_an_exported_net_returns_its_prediction_first(model, rng):
    with core.NameScope("s"):
        h, *_ = brew.layer_norm(model, "x", "normal", 4)
        h, _ = model.Reshape(brew.dropout(model, h, "d", is_test=True), 2, shape=[-1, 2])
        brew.fc(model, h, "y", 2, 3)
    workspace.FeedBlob("s/x", x := normal(rng, 5, 4))
    run(model)
    pair = mobile_exporter.Export(workspace, model.net, model.params)
    assert "s/_d_mask" not in pair[1].external_output
    assert_close(workspace.Predictor(*pair).run([x])[0], workspace.FetchBlob("s/y"))


@pytest.mark.spec("MODEL-6")
@pytest.mark.parametrize("layer", ["Dropout", "SpatialBN"])
def test_a_layer_that_trains_is_not_exported(model, layer):
    if layer == "Dropout":
        brew.dropout(model, "x", "y", is_test=False)
    else:
        brew.spatial_bn(model, "x", "y", 3)
    workspace.RunNetOnce(model.param_init_net)
    with refused(layer, "is_test", error=NetError):
        mobile_exporter.Export(workspace, model.net, model.params)


@pytest.mark.spec("MODEL-6")
def test_a_list_has_exactly_a_predictors_inputs(model, rng):
    brew.fc(model, model.Mul(["factor", "x"], "scaled"), "y", 2, 3)
    workspace.blobs.update(factor=np.float32([2]), x=(x := normal(rng, 4, 2)))
    run(model)
    predictor = workspace.Predictor(*mobile_exporter.Export(workspace, model.net, model.params))
    for arrays in ([x], [x, x, x]):
        with refused('"factor", "x"', "dict", error=NetError):
            predictor.run(arrays)
    assert_close(predictor.run({"x": x})[0], workspace.FetchBlob("y"))


@pytest.mark.spec("MODEL-7")
def test_two_optimizers_of_one_parameter_keep_their_own_state(tmp_path):
    """With a gradient of 1 and a rate of 1, each velocity is 1 and then 1.5."""

    def build():
        models = [sliding("a", "w", "u"), sliding("b", "w", "v")]
        built = [optimizer.build_sgd(one, 1.0, momentum=0.5, nesterov=False) for one in models]
        for one in models:
            workspace.RunNetOnce(one.param_init_net)
        return models, [one.get_auxiliary_parameters() for one in built]

    models, states = build()
    for model in models * 2:
        workspace.RunNetOnce(model.net)
    assert workspace.FetchBlob("w") == -5
    assert workspace.FetchBlobs(state.shared[0] for state in states) == [2, 2]

    # Version 0.1 kept one state for both, and its checkpoint gives that to each.
    once("Save", ["w", "u", "v", "w_momentum", "optimizer_iteration"], [], db=str(tmp_path / "old"))
    workspace.ResetWorkspace()
    _, states = build()
    once("Load", [], [], db=str(tmp_path / "old"), load_all=True)
    assert workspace.FetchBlobs(state.local[0] for state in states) == [1.5, 1.5]


@pytest.mark.spec("MODEL-7")
@pytest.mark.parametrize("reset", [False, True])
def test_two_models_that_were_taken_for_one_cannot_take_turns(reset):
    first, second = sliding("m", "trunk", "a"), sliding("n" if reset else "m", "trunk", "b")
    optimizer.build_sgd(first, 1.0)
    if reset:
        workspace.ResetWorkspace()
    start(second)
    run(first)
    workspace.RunNet(second.net)  # So far, it may be the same model built again.
    with refused("take turns", "different names", error=OperatorError):
        workspace.RunNet(first.net)
    assert workspace.FetchBlob("a") == -1


@pytest.mark.spec("MODEL-7")
def test_deleting_from_the_map_of_gradients_freezes_too(model):
    params = [model.create_param(name, [1], "ConstantFill") for name in ("frozen", "free")]
    del model.AddGradientOperators([model.Sum(params, "loss")])["frozen"]
    optimizer.build_sgd(model, 1.0)
    run(model)
    assert workspace.FetchBlobs(params) == [0, -1]


@pytest.mark.spec("MODEL-4")
def test_a_parameter_of_ones_own_is_named_as_any_other_blob(model):
    with core.NameScope("s"):
        w = model.param_init_net.ConstantFill([], "w", shape=[1])
        model.AddParameter("w")
    model.AddGradientOperators([model.AveragedLoss(w)])
    model.AddParameter("v")
    with refused('"v"', error=NetError):
        optimizer.build_sgd(model, 1.0)
    model.params.remove("v")
    optimizer.build_sgd(model, 1.0)
    run(model)
    assert workspace.FetchBlob("s/w") == -1


@pytest.mark.spec("MODEL-4")
@pytest.mark.parametrize("build", [optimizer.build_sgd, optimizer.build_adam])
def test_a_negative_rate_and_a_second_decay_are_refused(build):
    model = sliding("m")
    optimizer.add_weight_decay(model, 0.1)
    with refused("already", error=NetError):
        optimizer.add_weight_decay(model, 0.1)
    with refused("-0.1", "0 or more", error=NetError):
        build(model, -0.1)


@pytest.mark.spec("MODEL-5")
def test_saving_nothing_and_loading_nothing_are_refused(path):
    workspace.FeedBlob("w", np.float32([3]))
    once("Save", ["w"], [], db=str(path))
    saved = path.read_bytes()
    with refused("1 or more input", error=OperatorError):
        once("Save", [], [], db=str(path))
    with refused("load_all", error=OperatorError):
        once("Load", [], [], db=str(path))
    assert path.read_bytes() == saved


@pytest.mark.spec("MODEL-5")
def test_a_checkpoint_keeps_another_runs_file_and_puts_no_nan_in_its_place(tmp_path):
    def save(value, name="at_%d"):
        workspace.blobs.update(step=np.array([20]), w=np.float32([value]))
        once("Checkpoint", ["step", "w"], [], db=str(tmp_path / name))

    def stored(name):
        once("Load", [], ["w"], db=str(tmp_path / name))
        return workspace.FetchBlob("w")

    save(1)
    for number in (1, 2):
        with pytest.warns(MinicaffeWarning, match=f"at_20.earlier_{number}"):
            save(1 + number)
    assert [stored(f"at_20{end}") for end in (".earlier_1", ".earlier_2", "")] == [1, 2, 3]
    save(4, "latest")
    save(5, "latest")
    with refused('"w"', "NaN", error=FileError):
        save(np.nan, "latest")
    assert stored("latest") == 5


@pytest.mark.spec("MODEL-7")
def test_two_models_with_the_very_same_parameters_are_one_optimizer():
    first, second = sliding("a", "w"), sliding("b", "w")
    assert set(start(first, second)) == {"optimizer_iteration"}
    for model in (first, second, first):
        workspace.RunNet(model.net)
    assert workspace.FetchBlob("w") == -7 / 8
