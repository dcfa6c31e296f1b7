"""MODEL-6: exporting a model, and running it with a Predictor."""

import numpy as np
import pytest

from minicaffe import brew, core, mobile_exporter, workspace
from minicaffe.errors import BlobError, FileError, NetError
from minicaffe.model_helper import ModelHelper
from minicaffe.op import make_op
from minicaffe.proto.caffe2_pb2 import NetDef
from spec_tests.harness.running import assert_close, assert_same, feed, floats, normal, refused
from spec_tests.shared.scenarios import minidb

SUBTRACT = NetDef(op=[make_op("Sub", ["a", "b"], ["h"]), make_op("Dropout", "h", "ym", is_test=1)])


@pytest.mark.spec("MODEL-6")
@pytest.mark.parametrize("type", ["Save", "Load", "Checkpoint", "CreateDB", "Print", "Summarize"])
def test_a_predictor_refuses_operators_that_touch_files(path, type):
    touching = NetDef(op=[make_op(type, [], [], to_file=1, **minidb(path))])
    for pair in [(touching, SUBTRACT), (NetDef(), touching)]:
        with refused(type, "touches files", error=NetError):
            workspace.Predictor(*pair)
    assert not path.exists()


@pytest.mark.spec("MODEL-6")
def test_a_predictor_works_out_undeclared_inputs_and_outputs_on_blobs_of_its_own():
    assert workspace.Predictor(NetDef(), SUBTRACT).run([floats(5), floats(3)]) == [2]
    assert workspace.Blobs() == []


@pytest.mark.spec("MODEL-6")
@pytest.mark.parametrize(
    ("filled", "declared"),
    [("b", "ba"), ("ab", "ab"), ("ab", "abq")],
    ids=["weights-first", "placeholder", "unused-input"],
)
def test_a_list_s_first_array_is_the_data(filled, declared):
    init = NetDef(op=[make_op("ConstantFill", [], [name], value=3.0) for name in filled])
    predictor = workspace.Predictor(init, NetDef(op=SUBTRACT.op, external_input=list(declared)))
    assert predictor.run([floats(5)]) == [2]


@pytest.mark.spec("MODEL-6")
@pytest.mark.parametrize(
    ("inputs", "facts"),
    [
        (floats(1), ["list or a dict"]),
        ([floats(1)] * 3, ["3 inputs", '"a", "b"']),
        ({"A": floats(1)}, ['"A"', '"a"']),
        ({"a": floats(1)}, ['"b"', "never written"]),
    ],
    ids=["bare", "many", "misspelt", "missing"],
)
def test_a_predictor_explains_wrong_inputs(inputs, facts):
    with refused(*facts):
        workspace.Predictor(NetDef(), SUBTRACT).run(inputs)


@pytest.mark.spec("MODEL-6", "FILE-2")
def test_a_predictor_refuses_an_empty_or_truncated_file():
    with refused("no operators", error=NetError):
        workspace.Predictor(b"", b"")
    with refused("NetDef", error=FileError):
        workspace.Predictor(b"", SUBTRACT.SerializeToString()[:-1])


@pytest.mark.spec("MODEL-6")
def test_export_finds_outputs_and_running_statistics_and_drops_devices(impl, rng):
    model = ModelHelper()
    with core.DeviceScope(core.DeviceOption(0)):
        brew.dropout(model, brew.spatial_bn(model, "x", "n", 2, is_test=True), "y", is_test=True)
    workspace.RunNetOnce(model.param_init_net)
    feed(impl, n_rm=floats(1, 2))
    init, predict = mobile_exporter.Export(workspace, model.net, model.params)
    assert predict.external_input == ["x", "n_s", "n_b", "n_rm", "n_riv"]
    assert not any(op.HasField("device_option") for op in predict.op)
    assert model.Proto().op[0].HasField("device_option")
    x = normal(rng, 3, 2)
    assert_close(workspace.Predictor(init, predict).run([x]), [x - [1, 2]])


@pytest.mark.spec("MODEL-6")
@pytest.mark.parametrize("dtype", ["float32", "int16", "int32", "int64", "bool"])
def test_export_keeps_a_parameter_s_type(impl, dtype):
    feed(impl, w=np.array([[1, 0]], dtype))
    pair = mobile_exporter.Export(workspace, NetDef(op=[make_op("Copy", "w", "y")]), ["w"])
    assert_same(workspace.Predictor(*pair).run([])[0], np.array([[1, 0]], dtype))


@pytest.mark.spec("MODEL-6")
def test_export_refuses_what_it_would_round_and_a_net_that_trains(impl):
    feed(impl, w=np.ones(1))
    net = core.Net("exported")
    net.Relu("w", "y")
    with refused('"w"', "float64", error=BlobError):
        mobile_exporter.Export(workspace, net, ["w"])
    net.AddGradientOperators(["y"])
    with refused("backward pass", error=NetError):
        mobile_exporter.Export(workspace, net, [])


@pytest.mark.spec("MODEL-6")
def test_an_input_that_is_never_passed_is_read_from_the_workspace_at_each_run():
    workspace.blobs.update(a=floats(5, 7), b=floats(1, 2))
    predictor = workspace.Predictor(NetDef(), SUBTRACT)
    assert predictor.run([])[0].tolist() == [4, 5]
    assert predictor.run({"a": floats(10, 20)})[0].tolist() == [9, 18]
    workspace.FeedBlob("b", floats(3, 3))
    assert predictor.run({})[0].tolist() == [7, 17]
    assert (workspace.FetchBlob("a").tolist(), workspace.Blobs()) == ([5, 7], ["a", "b"])


@pytest.mark.spec("MODEL-6")
def test_a_short_list_is_for_the_inputs_that_the_workspace_lacks():
    workspace.FeedBlob("a", floats(5))
    assert workspace.Predictor(NetDef(), SUBTRACT).run([floats(3)]) == [2]
