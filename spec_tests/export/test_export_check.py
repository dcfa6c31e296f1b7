"""An export that onnxruntime cannot run, or gets wrong, is refused and replaces nothing."""

import numpy as np
import pytest

from minicaffe import core, export, workspace
from minicaffe.cli import main
from minicaffe.errors import NetError
from minicaffe.export.graph import TABLE
from spec_tests.caffe.nets import assert_close, make_net
from spec_tests.export.runtimes import in_onnxruntime

pytestmark = [pytest.mark.spec("EXPORT-5"), pytest.mark.needs("onnx")]

NET = """input: "x" input_shape { dim: [2, 3, 4, 5] }
layer { name: "y" type: "AbsVal" bottom: "x" top: "y" }"""


def cut_off_at(axis):
    """Make a row that is right only until one axis grows."""
    return lambda node: node.add(
        "Slice", node.add("Abs", *node.inputs), [0], [node.shapes[0][axis]], [axis]
    )


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (lambda node: node.inputs[0], r"\(2, 3, 4, 5\):\n.*\"y\" does not agree"),
        (lambda node: node.add("Sqrt", node.add("Neg", *node.inputs)), "does not agree"),
        (lambda node: node.add("Abs", *node.inputs * 2), "onnxruntime cannot run"),
        (cut_off_at(0), r"\(3, 3, 4, 5\):\n.*--fixed"),
        (cut_off_at(2), r"\(2, 3, 9, 5\):\n.*--fixed"),
        (cut_off_at(3), r"\(2, 3, 4, 10\):\n.*--fixed"),
    ],
)
def test_a_wrong_row_leaves_the_earlier_file(row, cause, tmp_path, monkeypatch):
    monkeypatch.setitem(TABLE._entries, "Abs", row)
    (model := tmp_path / "net.prototxt").write_text(NET)
    (path := tmp_path / "net.onnx").write_text("earlier")
    with pytest.raises(NetError, match=cause):
        export.save(make_net(NET), path)
    command = ["export", "--model", str(model), str(path)]
    assert main(command) == 1
    assert path.read_text() == "earlier" and len(list(tmp_path.iterdir())) == 2
    assert main([*command, "--fixed"]) == (0 if "--fixed" in cause else 1)


@pytest.mark.parametrize(
    ("op_type", "inputs", "dtype", "args"),
    [
        ("Conv", ["x", "w"], np.float64, {}),
        ("ConvTranspose", ["x", "w"], np.float32, {"adj": 1}),
        ("LRN", ["x"], np.float32, {"size": 3, "alpha": 0.0, "beta": 0.75}),
    ],
)
def test_what_onnxruntime_cannot_run_is_refused(op_type, inputs, dtype, args):
    net = core.Net("odd")
    getattr(net, op_type)(inputs, "y", **args)
    workspace.FeedBlob("w", np.ones((2, 2, 3, 3), dtype))
    with pytest.raises(NetError, match="onnxruntime cannot run"):
        export.to_onnx(net, {"x": (1, 2, 5, 4)}, types={"x": dtype})


def test_a_decision_that_rounding_flips_is_no_fault_but_a_wrong_one_is(monkeypatch):
    net = core.Net("ties")
    net.ArgMax(net.Tanh(net.Scale("x", "large", scale=300.0), "near_one"), "y")
    # This Tanh is right to 1e-5, and has no ties where ours has many.
    almost = lambda node: node.add(  # noqa: E731
        "Add", node.add("Tanh", *node.inputs), node.add("Mul", *node.inputs, 3e-8)
    )
    monkeypatch.setitem(TABLE._entries, "Tanh", almost)
    assert [end.name for end in export.to_onnx(net, {"x": (6, 40)}).graph.output] == ["y"]
    monkeypatch.setitem(TABLE._entries, "ArgMax", lambda n: n.add("ArgMin", *n.inputs, axis=1))
    with pytest.raises(NetError, match='"y" does not agree'):
        export.to_onnx(net, {"x": (6, 40)})


def test_a_net_for_large_inputs_is_checked_on_those_and_one_that_gives_no_number_is_refused():
    net, x = core.Net("log"), np.float32([[60, 200, 90]])
    net.Log(net.Sub(["x", "least"], "rest"), "y")
    workspace.FeedBlob("least", np.float32([50]))
    model = export.to_onnx(net, {"x": x.shape})
    assert_close(in_onnxruntime(model, {"x": x}), {"y": np.log(x - 50)})
    workspace.FeedBlob("least", np.float32([np.nan]))
    with pytest.raises(NetError, match="cannot be checked"):
        export.to_onnx(net, {"x": x.shape})
