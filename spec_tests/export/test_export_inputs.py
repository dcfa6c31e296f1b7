"""An export's inputs, their types and their free axes are declared, or asked for."""

import importlib

import numpy as np
import pytest

from minicaffe import brew, core, export, workspace
from minicaffe.cli import main
from minicaffe.errors import NetError
from minicaffe.model_helper import ModelHelper
from spec_tests.caffe.nets import assert_close, make_net
from spec_tests.export.runtimes import in_onnxruntime, in_opencv, sizes
from spec_tests.harness.running import normal

pytestmark = [pytest.mark.spec("EXPORT-1"), pytest.mark.needs("onnx")]

TABLE = np.arange(12, dtype=np.float32).reshape(4, 3) ** 2


def inputs_of(model):
    return {end.name: sizes(end) for end in model.graph.input}


@pytest.fixture
def embedding():
    init, net = core.Net("init"), core.Net("predict")
    init.GivenTensorFill([], "table", shape=TABLE.shape, values=TABLE)
    init.GivenTensorFill([], "ids", shape=[1, 1], values=[0.0])
    net.Gather(["table", "ids"], "y")
    return init.Proto(), net.Proto()


def test_a_plain_net_does_not_say_which_blob_is_the_weight(embedding):
    workspace.blobs.update(table=TABLE, ids=np.array([[1, 2]]))
    with pytest.raises(NetError, match="declares no input"):
        export.to_onnx(embedding[1])
    model, ids = export.to_onnx(embedding[1], {"ids": (1, 2)}), np.array([[3, 0], [1, 1]])
    assert_close(in_onnxruntime(model, {"ids": ids}), {"y": TABLE[ids]})


def test_an_images_size_is_not_guessed():
    model = ModelHelper("wide")
    brew.fc(model, brew.conv(model, "data", "c", 3, 2, 3, pad=1), "f", 2 * 16 * 64, 2)
    workspace.RunNetOnce(model.param_init_net)
    with pytest.raises(NetError, match='"data" has no shape'):
        export.to_onnx(model)


@pytest.mark.parametrize("shape", [[1], [1, 1], [2, 3]])
def test_a_blob_of_zeros_in_an_init_net_is_asked_about(shape, rng):
    init, net = core.Net("init"), core.Net("predict")
    for name in ("left", "right"):
        init.ConstantFill([], name, shape=shape)
    init.ConstantFill([], "b", shape=[1])  # It holds a zero too, but FC reads it as its bias.
    init.ConstantFill([], "w", shape=[1, 3], value=2.0)
    net.FC([net.Sub(["left", "right"], "d"), "w", "b"], "y")
    with pytest.raises(NetError, match=r'"right" with zeros.*--input right=.*--constant right'):
        export.to_onnx((init, net), {"left": (2, 3)})
    fed = {"left": normal(rng, 2, 3), "right": normal(rng, 2, 3)}
    for right, difference in [((2, 3), fed["left"] - fed["right"]), (None, fed["left"])]:
        model = export.to_onnx((init, net), {"left": (2, 3), "right": right})
        assert_close(in_onnxruntime(model, fed), {"y": 2 * difference.sum(1, keepdims=True)})


def test_indices_are_int32_unless_a_type_is_given(embedding):
    for types, kind in [({}, np.int32), ({"ids": "int64"}, np.int64)]:
        model, ids = export.to_onnx(embedding, {"ids": (1, 2)}, types=types), kind([[3, 1]])
        assert_close(in_onnxruntime(model, {"ids": ids}), {"y": TABLE[ids]})


def test_the_command_takes_a_type_and_names_for_the_axes(embedding, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, net in zip(["init.pb", "predict.pb"], embedding, strict=True):
        (tmp_path / name).write_bytes(net.SerializeToString())
    files = "export --model predict.pb --weights init.pb out.onnx --input ids=1,2"
    assert main(f"{files} --type ids=int64 --free ids=batch,length".split()) == 0
    model, ids = importlib.import_module("onnx").load("out.onnx"), np.int64([[3, 1, 0], [2, 2, 1]])
    assert inputs_of(model) == {"ids": ["batch", "length"]}
    assert sizes(model.graph.output[0]) == ["batch", "length", 3]
    assert_close(in_onnxruntime(model, {"ids": ids}), {"y": TABLE[ids]})


ROWS = """
input: "a" input_shape { dim: [2, 3, 4, 5] } input: "b" input_shape { dim: [2, 3, 4, 5] }
layer { name: "sum" type: "Eltwise" bottom: "a" bottom: "b" top: "sum" }
layer { name: "fc" type: "InnerProduct" bottom: "sum" top: "fc"
        inner_product_param { num_output: 2 axis: 3 weight_filler { type: "gaussian" } } }
"""


@pytest.mark.parametrize(
    ("free", "a", "b"),
    [
        (None, ["batch", 3, "height", 5], ["b_batch", 3, "b_height", 5]),
        ({}, [2, 3, 4, 5], [2, 3, 4, 5]),
        ({"a": [None, "c"], "b": [None, "c"]}, [2, "c", 4, 5], [2, "c", 4, 5]),
    ],
)
def test_free_axes_are_found_or_named_or_none(free, a, b):
    assert inputs_of(export.to_onnx(make_net(ROWS), free=free)) == {"a": a, "b": b}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"free": {"a": ["n"]}}, '"n" cannot be free'),
        ({"free": {"a": ["n", "n"]}}, "same size"),
        ({"free": {"a": list("nchwx")}}, "a name or None for each axis"),
        ({"free": {"a": "nchw"}}, "a name or None for each axis"),
        ({"free": {"a": {0: "n"}}}, "a name or None for each axis"),
        ({"free": {"sum": ["n"]}}, 'no input "sum"'),
        ({"types": {"c": "int32"}}, 'no input "c"'),
    ],
)
def test_axes_and_types_that_do_not_fit_are_refused(options, cause):
    with pytest.raises(NetError, match=cause):
        export.to_onnx(make_net(ROWS), **options)


CHAIN = """
input: "x" input_shape { dim: [2, 3] }
layer { name: "h" type: "TanH" bottom: "x" top: "h" }
layer { name: "twice" type: "Power" bottom: "h" top: "h" power_param { scale: 2 } }
layer { name: "a" type: "AbsVal" bottom: "h" top: "a" }
layer { name: "z" type: "Exp" bottom: "h" top: "z" }
layer { name: "m" type: "Power" bottom: "h" top: "m" power_param { shift: 1 } }
"""


def test_what_works_in_place_on_a_cut_stays(rng):
    net, h = core.Net("chain"), normal(rng, 2, 3)
    net.Abs(net.Scale(net.Tanh("x", "h"), "h", scale=2.0), "a")
    for model in (net, make_net(CHAIN)):
        found = in_onnxruntime(export.to_onnx(model, {"h": (2, 3)}, ["a"]), {"h": h})
        assert_close(found, {"a": np.abs(2 * h)})


def test_the_last_layers_output_comes_first(rng):
    model, x = export.to_onnx(make_net(CHAIN)), normal(rng, 2, 3)
    assert [end.name for end in model.graph.output] == ["m", "a", "z"]
    assert_close({"m": in_opencv(model, {"x": x})["m"]}, {"m": 2 * np.tanh(x) + 1})


def test_a_weight_that_the_net_overwrites_is_left_as_it_was(rng):
    net, w, x = core.Net("in_place"), normal(rng, 9, 8), normal(rng, 9, 8)
    net.Add(["x", net.Scale("w", "w", scale=3.0)], "y")
    workspace.FeedBlob("w", w)
    assert_close(in_onnxruntime(export.to_onnx(net, {"x": (9, 8)}), {"x": x}), {"y": x + 3 * w})
    assert (workspace.FetchBlob("w") == w).all()
