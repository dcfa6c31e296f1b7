"""OP-8: mistakes that Caffe2's users reported. Each works, or says the cause and the remedy."""

import numpy as np
import pytest

from minicaffe import brew, core, mobile_exporter, model_helper, workspace
from minicaffe.proto.caffe2_pb2 import NetDef
from spec_tests.harness.running import assert_close, feed, floats, normal, refused

pytestmark = pytest.mark.spec("OP-8")


@pytest.fixture(autouse=True)
def still_usable_afterwards(fresh_workspace):
    workspace.FeedBlob("bystander", floats(-1, 2))
    yield
    workspace.RunOperatorOnce(core.CreateOperator("Relu", "bystander", "bystander"))
    assert workspace.FetchBlob("bystander").tolist() == [0, 2]


@pytest.fixture
def model():
    return model_helper.ModelHelper(name="mistaken")


def run_model(model):
    workspace.RunNetOnce(model.param_init_net)
    workspace.RunNetOnce(model.net)


def test_creating_a_net_before_running_its_init_net(impl, model, rng):
    feed(impl, data=normal(rng, 2, 5))
    brew.fc(model, "data", "fc", 5, 3)
    with refused('"fc_w"', "does not exist", "param_init_net"):
        workspace.CreateNet(model.net)
    workspace.RunNetOnce(model.param_init_net)
    assert workspace.CreateNet(model.net)


@pytest.mark.spec("MODEL-6")
def test_a_predictor_needs_neither_its_input_in_advance_nor_names_for_its_nets():
    predict = NetDef(external_input=["data"], external_output=["y"])
    predict.op.add(type="Relu", input=["data"], output=["y"])
    predictor = workspace.Predictor(NetDef().SerializeToString(), predict.SerializeToString())
    assert_close(predictor.run([floats(-1, 2)]), [[0, 2]])


@pytest.mark.spec("NET-5")
def test_a_blob_in_the_workspace_need_not_be_listed_as_an_external_input(impl, model):
    model.net.Relu("x", "h")
    model.net.Proto().op.append(core.CreateOperator("Add", ["h", "unlisted"], "y"))
    feed(impl, x=floats(1), unlisted=floats(2))
    run_model(model)
    assert workspace.FetchBlob("y") == 3


@pytest.mark.spec("OP-7")
def test_float_labels(run):
    with refused('"in1"', "float32", "int32", "astype"):
        run("LabelCrossEntropy", [floats([0.5, 0.5]), floats(1)])


@pytest.mark.spec("OP-7")
def test_float16_data(run):
    with refused('"in0"', "float16", "astype(np.float32)"):
        run("Relu", [np.zeros(2, np.float16)])


@pytest.mark.spec("GRAD-4")
def test_relu_and_dropout_both_in_place(model):
    brew.dropout(model, brew.relu(model, brew.fc(model, "x", "h", 2, 2), "h"), "h", is_test=0)
    with refused("Relu(h) -> h", "Dropout(h) -> h", '"h"', "own name"):
        model.AddGradientOperators([model.net.AveragedLoss("h", "loss")])


def test_iter_without_its_output(model):
    model.Iter("steps")
    run_model(model)
    assert workspace.FetchBlob("steps") == 1
    model.net.Iter("steps")
    with refused('"steps"', "in place", "brew.iter"):
        run_model(model)


@pytest.mark.spec("WS-5")
def test_run_net_without_create_net(model):
    workspace.CreateNet(NetDef(name="the other net"))
    with refused(model.name, "CreateNet", "the other net"):
        workspace.RunNet(model.net)


def test_an_fc_that_no_longer_fits_its_input(impl, model, rng):
    feed(impl, data=normal(rng, 2, 3, 4, 5))
    brew.fc(model, "data", "fc", dim_in=48, dim_out=7)
    with refused('"data"', "(2, 3, 4, 5)", '"fc_w"', "48", "dim_in=60"):
        run_model(model)


@pytest.mark.spec("NUM-3")
def test_four_dimensional_fc_weights(run, rng):
    x, w = normal(rng, 2, 6), normal(rng, 3, 6)
    assert_close(run("FC", [x, w.reshape(3, 6, 1, 1), floats(0, 0, 0)]), x @ w.T)


def test_fc_weights_in_caffes_old_four_axes(run, rng):
    x, w, b = normal(rng, 2, 6), normal(rng, 1, 1, 3, 6), floats(0, 0, 0)
    with refused('"in1"', "(1, 1, 3, 6)", "axis_w=3"):
        run("FC", [x, w, b])
    assert_close(run("FC", [x, w, b], axis_w=3), x @ w[0, 0].T)


@pytest.mark.spec("NUM-11")
def test_spatial_bn_after_fc(impl, model, rng):
    feed(impl, x=normal(rng, 6, 5))
    brew.spatial_bn(model, brew.fc(model, "x", "h", 5, 3), "y", 3, is_test=False)
    run_model(model)
    assert_close(workspace.FetchBlob("y").std(axis=0), [1, 1, 1], atol=1e-2)


@pytest.mark.spec("NUM-11", "OP-3")
def test_spatial_bn_whose_running_statistics_are_not_in_place(run):
    with refused("SpatialBN", '"in3"', "in place", "output 1"):
        run("SpatialBN", [floats([1], [2]), *[floats(1)] * 4], 5, is_test=0)


@pytest.mark.spec("NUM-11")
def test_running_statistics_that_were_never_loaded(impl):
    model = model_helper.ModelHelper(name="deployed", init_params=False)
    brew.spatial_bn(model, "x", "y", 1, is_test=True)
    feed(impl, x=floats([1]), y_s=floats(1), y_b=floats(0))
    workspace.CreateNet(model.net, input_blobs=["y_rm", "y_riv"])
    with refused('"y_rm"', "never written", "load it"):
        workspace.RunNet(model.net)


@pytest.mark.spec("MODEL-6")
def test_exporting_all_parameters_includes_the_running_statistics(model):
    model.net.AddExternalOutput(brew.spatial_bn(model, "x", "y", 1, is_test=True))
    workspace.RunNetOnce(model.param_init_net)
    init_net, _ = mobile_exporter.Export(workspace, model.net, model.GetAllParams())
    assert {"y_rm", "y_riv"} <= {op.output[0] for op in init_net.op}


@pytest.mark.spec("NUM-16")
def test_a_cast_on_the_way_to_the_loss(impl, model):
    feed(impl, x=floats(1, 2))
    wide = model.net.Cast("x", "wide", to=core.DataType.DOUBLE)
    model.AddGradientOperators([wide.Mul(wide, "square").AveragedLoss([], "loss")])
    run_model(model)
    gradient = workspace.FetchBlob("x_grad")
    assert (gradient.dtype, gradient.tolist()) == (np.float32, [1, 2])


@pytest.mark.spec("NUM-16")
def test_pixels_cast_from_bytes_need_no_stop_gradient(impl, model):
    feed(impl, pixels=np.array([[1, 2]], np.uint8))
    data = model.net.Cast("pixels", "data", to=core.DataType.FLOAT)
    model.AddGradientOperators([brew.fc(model, data, "y", 2, 1)])
    run_model(model)
    assert workspace.FetchBlob("y_w_grad").tolist() == [[1, 2]]


@pytest.mark.spec("OP-7")
@pytest.mark.parametrize(
    ("type", "outputs"), [("SoftmaxWithLoss", 2), ("LabelCrossEntropy", 1), ("Accuracy", 1)]
)
def test_one_hot_labels(run, rng, type, outputs):
    with refused('"in1"', "(2, 3)", "argmax"):
        run(type, [normal(rng, 2, 3), np.eye(2, 3, dtype=np.int32)], outputs)
