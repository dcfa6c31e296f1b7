"""The kinds of model that are exported, their names and sizes, and the command."""

import importlib
import warnings

import numpy as np
import pytest

from minicaffe import brew, caffe, core, export, mobile_exporter, optimizer, workspace
from minicaffe.cli import main
from minicaffe.errors import FileError, NetError
from minicaffe.export.graph import TABLE
from minicaffe.model_helper import ModelHelper
from minicaffe.op import Operator, operator, same_as_input
from spec_tests.caffe.nets import assert_close, make_net
from spec_tests.engine.conftest import own_operators  # noqa: F401
from spec_tests.export.runtimes import in_onnxruntime, sizes
from spec_tests.harness.running import normal

with_onnx = pytest.mark.needs("onnx")
CONVOLUTIONAL = """
input: "data" input_shape { dim: [1, 3, 9, 12] }
layer { name: "first" type: "ReLU" bottom: "data" top: "data" }
layer { name: "conv/1" type: "Convolution" bottom: "data" top: "conv"
        convolution_param { num_output: 4 kernel_size: 1 weight_filler { type: "gaussian" } } }
layer { name: "bend" type: "TanH" bottom: "conv" top: "conv" }
"""
DENSE = """
layer { name: "fc" type: "InnerProduct" bottom: "conv" top: "fc"
        inner_product_param { num_output: 5 weight_filler { type: "gaussian" } } }
"""


def ends(model):
    return {end.name: sizes(end) for end in (*model.graph.input, *model.graph.output)}


@with_onnx
@pytest.mark.spec("EXPORT-1")
def test_names_are_kept_and_sizes_are_free_where_the_net_allows(rng):
    net = make_net(CONVOLUTIONAL)
    model = export.to_onnx(net)
    assert ends(model) == {
        "data": ["batch", 3, "height", "width"],
        "conv": ["batch", 4, None, None],
    }
    x, w = normal(rng, 2, 3, 5, 4), net.params["conv/1"][0].data[:, :, 0, 0]
    expected = np.tanh(np.einsum("mc,nchw->nmhw", w, np.maximum(x, 0)))
    assert_close(in_onnxruntime(model, {"data": x}), {"conv": expected})
    whole = make_net(CONVOLUTIONAL + DENSE)
    assert ends(export.to_onnx(whole)) == {"data": ["batch", 3, 9, 12], "fc": ["batch", 5]}
    assert list(ends(export.to_onnx(whole, outputs=["data", "fc"]))) == ["data", "data_1", "fc"]


def classifier(model, is_test):
    h = brew.relu(model, brew.fc(model, "data", "h", 6, 4), "h")
    h = brew.dropout(model, h, "dropped", is_test=is_test)
    return brew.fc(model, h, "scores", 4, 3)


def scores_of(x):
    hidden = np.maximum(x @ workspace.blobs["h_w"].T + workspace.blobs["h_b"], 0)
    return {"scores": hidden @ workspace.blobs["scores_w"].T + workspace.blobs["scores_b"]}


@pytest.fixture
def deploy():
    model = ModelHelper("deploy")
    classifier(model, is_test=True)
    workspace.RunNetOnce(model.param_init_net)
    return model


@with_onnx
@pytest.mark.spec("EXPORT-1")
def test_a_model_that_trains_is_exported_up_to_a_named_output(deploy, rng):
    x, before = normal(rng, 5, 6), workspace.FetchBlob("h_w")
    _, loss = deploy.net.SoftmaxWithLoss(["scores", "label"], ["p", "loss"])
    deploy.AddGradientOperators([loss])
    optimizer.build_sgd(deploy, 0.1)
    workspace.blobs.update(data=x, label=np.zeros(5, np.int32))
    with pytest.raises(NetError, match=r"(?s)SoftmaxWithLoss\(scores, label\).*name outputs"):
        export.to_onnx(deploy)
    model = export.to_onnx(deploy, outputs=["scores"])
    assert ends(model) == {"data": ["batch", 6], "scores": ["batch", 3]}
    assert_close(in_onnxruntime(model, {"data": x}), scores_of(x))
    assert (workspace.FetchBlob("h_w") == before).all() and not workspace.HasBlob("scores")


@with_onnx
@pytest.mark.spec("EXPORT-1")
def test_a_pair_needs_the_shape_of_its_input(deploy, rng):
    pair, x = mobile_exporter.Export(workspace, deploy.net, deploy.params), normal(rng, 2, 6)
    with pytest.raises(NetError, match=r'"data" has no shape.*--input data='):
        export.to_onnx(pair)
    pair[0].op.append(core.CreateOperator("ConstantFill", [], "data", shape=[1]))
    model = export.to_onnx(pair, {"data": (1, 6)})
    assert_close(in_onnxruntime(model, {"data": x}), scores_of(x))
    assert ends(export.to_onnx(pair, {"data": (4, 2, 3)}))["data"] == ["batch", 2, 3]
    with pytest.raises(NetError, match=r'no blob "date".*"data"'):
        export.to_onnx(pair, {"date": (1, 6)})


@with_onnx
@pytest.mark.spec("EXPORT-1")
def test_parameters_that_were_never_made_are_named():
    model = ModelHelper("fresh")
    classifier(model, is_test=True)
    with pytest.raises(NetError, match=r'"h_b".*param_init_net'):
        export.to_onnx(model)


@with_onnx
@pytest.mark.spec("EXPORT-2")
@pytest.mark.usefixtures("own_operators")
def test_an_operator_of_your_own_is_refused_until_it_has_a_row(tmp_path, rng):
    @operator("MySine", inputs=["X"], outputs=["Y"], shape=same_as_input)
    class Sine(Operator):
        def run(self):
            np.sin(self.input(0), out=self.output(0))

    net, x, path = core.Net("own"), normal(rng, 2, 3), tmp_path / "own.onnx"
    net.MySine("x", "y")
    with pytest.raises(NetError, match=r"MySine\(x\) -> y"):
        export.save(net, path, {"x": x.shape})
    assert list(tmp_path.iterdir()) == []
    export.exports("MySine")(lambda node: node.add("Sin", *node.inputs))
    export.save(net, path, {"x": x.shape})
    TABLE.discard("MySine")
    model = importlib.import_module("onnx").load(path)
    assert_close(in_onnxruntime(model, {"x": x}), {"y": np.sin(x)})


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.prototxt").write_text(CONVOLUTIONAL + DENSE)
    net = caffe.Net("net.prototxt", caffe.TEST)
    net.save("net.caffemodel")
    return net


@with_onnx
@pytest.mark.spec("EXPORT-3")
def test_the_command_lists_the_ends_and_checks_the_result(files, capsys):
    assert (
        main(["export", "--model", "net.prototxt", "--weights", "net.caffemodel", "net.onnx"]) == 0
    )
    out, err = capsys.readouterr()
    assert "batch x 3 x 9 x 12" in out and err == ""
    assert float(out.split("fc:")[1]) < 1e-5
    assert importlib.import_module("onnx").load("net.onnx").opset_import[0].version == 13


@with_onnx
@pytest.mark.spec("EXPORT-3")
def test_the_command_takes_a_caffe2_pair(deploy, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pair = mobile_exporter.Export(workspace, deploy.net, deploy.params)
    for name, net in zip(["init.pb", "predict.pb"], pair, strict=True):
        (tmp_path / name).write_bytes(net.SerializeToString())
    command = "export --model predict.pb --weights init.pb --input data=2,6 --output h out.onnx"
    assert main(command.split()) == 0
    assert "output  h     batch x 4" in capsys.readouterr().out


@pytest.mark.spec("EXPORT-3")
@pytest.mark.parametrize("model", [[], ["--model", "net.prototxt"]])
def test_weights_become_named_arrays_with_or_without_the_net(files, model):
    assert main(["export", *model, "--weights", "net.caffemodel", "weights.npz"]) == 0
    expected = {
        f"{n}.{i}": b.data for n, blobs in files.params.items() for i, b in enumerate(blobs)
    }
    with np.load("weights.npz") as stored:
        assert_close(dict(stored), expected, tolerance=0)
    assert "conv/1.0" in expected


@pytest.mark.spec("EXPORT-3")
def test_a_brew_models_weights_become_arrays_too(deploy, tmp_path):
    export.save(deploy, tmp_path / "weights.NPZ")
    with np.load(tmp_path / "weights.NPZ") as stored:
        assert_close(dict(stored), {str(p): workspace.FetchBlob(p) for p in deploy.params}, 0)
    with pytest.raises(FileError, match="must end in"):
        export.save(deploy, tmp_path / "weights.pt")


@pytest.mark.spec("EXPORT-3")
@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("--model net.prototxt out.onnx", 2, "needs --weights"),
        ("--weights net.caffemodel out.onnx", 2, "needs --model"),
        ("--weights net.caffemodel --output fc out.npz", 2, "for a .onnx"),
        ("--model net.prototxt --input 1,3 out.onnx", 2, "NAME=SHAPE"),
        ("--model net.prototxt --input data=99999x99999 out.onnx", 2, "too large"),
        ("--model net.prototxt --type data=long32 out.onnx", 2, "not a type"),
        ("--weights net.prototxt out.npz", 1, "net definition"),
        ("--weights net.caffemodel out.txt", 1, "must end in"),
    ],
)
def test_a_wrong_call_writes_nothing(files, tmp_path, capsys, words, status, cause):
    assert main(["export", *words.split()]) == status
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.glob("out.*"))


@with_onnx
@pytest.mark.spec("EXPORT-1")
def test_a_net_with_no_outputs_returns_what_it_silences():
    net = make_net(CONVOLUTIONAL + 'layer { name: "end" type: "Silence" bottom: "conv" }')
    assert list(ends(export.to_onnx(net))) == ["data", "conv"]
    with pytest.raises(NetError, match="no outputs"):
        export.to_onnx(core.Net("empty"))


@pytest.mark.spec("EXPORT-2")
@pytest.mark.parametrize("out", ["out.npz", pytest.param("out.onnx", marks=with_onnx)])
def test_missing_weights_are_refused_until_they_are_written(files, tmp_path, capsys, out):
    (tmp_path / "new.prototxt").write_text(
        CONVOLUTIONAL + DENSE.replace('name: "fc"', 'name: "new"')
    )
    assert main(["export", "--model", "new.prototxt", "--weights", "net.caffemodel", out]) == 1
    assert '"new"' in capsys.readouterr().err
    with warnings.catch_warnings(action="ignore"):
        net = caffe.Net("new.prototxt", "net.caffemodel", caffe.TEST)
    with pytest.raises(NetError, match='"new"'):
        export.save(net, out)
    assert not (tmp_path / out).exists()
    if out == "out.onnx":
        assert list(ends(export.to_onnx(net, outputs=["conv"]))) == ["data", "conv"]
    for blob in net.params["new"]:
        blob.data[...] = 0.5
    export.save(net, out)
    assert (tmp_path / out).exists()


@pytest.mark.spec("EXPORT-3")
def test_weights_past_the_limit_are_refused_before_their_file_is_opened(files, tmp_path, capsys):
    (tmp_path / "big.prototxt").write_text(CONVOLUTIONAL + DENSE.replace("put: 5", "put: 1300000"))
    assert main(["export", "--model", "big.prototxt", "--weights", "absent", "out.onnx"]) == 1
    assert "2 GB" in capsys.readouterr().err


@with_onnx
@pytest.mark.spec("EXPORT-3")
def test_the_command_cuts_a_training_net_whose_data_is_absent(files, tmp_path, rng):
    reader = """layer { name: "in" type: "Data" top: "data" top: "label"
                        data_param { source: "absent" backend: LMDB batch_size: 4 } }"""
    loss = 'layer { name: "loss" type: "NoSuchLoss" bottom: "fc" bottom: "label" top: "loss" }'
    (tmp_path / "train.prototxt").write_text(
        reader + CONVOLUTIONAL.split("\n", 2)[2] + DENSE + loss
    )
    flags = "--model train.prototxt --weights net.caffemodel --input data=1,3,9,12 --output fc"
    assert main(["export", *flags.split(), "--fixed", "out.onnx"]) == 0
    model, x = importlib.import_module("onnx").load("out.onnx"), normal(rng, 1, 3, 9, 12)
    assert ends(model) == {"data": [1, 3, 9, 12], "fc": [1, 5]}
    assert_close(in_onnxruntime(model, {"data": x}), files.forward(data=x))
