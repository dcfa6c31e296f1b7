"""show: shapes and costs with or without the data, and summaries of the other files."""

import json
import re
import shutil
import tracemalloc

import numpy as np
import pytest

from minicaffe import core, workspace
from minicaffe.caffe.files.prototxt import read_net

pytestmark = pytest.mark.spec("CLI-4")


def table(printed):
    """Return the rows below the heading, by their first cell."""
    rows = [re.split(r"  +", line) for line in printed.split("\n\n")[1].splitlines()[1:]]
    return {row[0]: row[1:] for row in rows}


def test_a_net_with_its_data(run):
    printed = run("show small.prototxt").out
    conv, fc = 5 * 4 * 5 * 7 * (3 * 3 * 3), 5 * 6 * (4 * 5 * 7)
    assert table(printed) == {
        "data": ["Data", "5 x 3 x 7 x 9, 5"],
        "conv": ["Convolution", "5 x 4 x 5 x 7", "112", f"{conv:,}"],
        "relu": ["ReLU", "5 x 4 x 5 x 7"],
        "fc": ["InnerProduct", "5 x 6", "846", f"{fc:,}"],
        "loss": ["SoftmaxWithLoss", "scalar"],
    }
    assert f"958 parameters; {conv + fc:,} multiply-adds" in printed
    assert table(run("show small.prototxt --phase TEST").out)["accuracy"] == ["Accuracy", "scalar"]
    assert "    Relu(conv) -> conv\n" in run("show small.prototxt --operators").out


def test_what_only_absent_data_could_tell_is_unknown(run, edit, folder):
    shutil.rmtree("raw_lmdb")
    assert table(run("show small.prototxt").out)["data"] == ["Data", "5 x 3 x 7 x 9, 5"]

    (folder / "mean.binaryproto").unlink()
    printed = run("show small.prototxt").out
    assert table(printed)["conv"] == ["Convolution", "?", "?", "?"]
    assert "--input data=SHAPE" in printed
    assert '"raw_lmdb": No such file' in printed

    edit("small.prototxt", "scale: 0.01", "crop_size: 6")
    assert table(run("show small.prototxt").out)["data"] == ["Data", "?", "?", "?"]
    assert "502 parameters" in run("show small.prototxt --input data=5,3,6,6 --input label=5").out

    edit("small.prototxt", 'mean_file: "mean.binaryproto"', "mean_value: [1, 2, 3]")
    assert "502 parameters" in run("show small.prototxt").out


@pytest.mark.spec("FILE-3")
def test_a_net_past_the_limit_on_layers_is_refused_before_it_is_parsed(run, folder):
    (folder / "long.prototxt").write_text('layer { type: "TanH" }\n' * 20_001 + "not parsed")
    assert "20,001 layers, and the limit is 20,000" in run("show long.prototxt", status=1).err


def test_a_mistake_is_reported_also_without_the_data(run, edit):
    shutil.rmtree("raw_lmdb")
    edit("small.prototxt", "kernel_size: 3", "kernel_size: 3 stride: 0")
    assert re.search('(?s)"conv".*stride', run("show small.prototxt", status=1).err)


def test_groups_deconvolution_and_sharing_are_counted_and_nothing_is_allocated(run, folder):
    big = """param { name: "w" }
            inner_product_param { num_output: 9000000 bias_term: false transpose: true }"""
    (folder / "big.prototxt").write_text(f"""input: "x" input_dim: [2, 6, 3, 5]
    layer {{ name: "up" type: "Deconvolution" bottom: "x" top: "up"
            convolution_param {{ num_output: 2 kernel_size: 2 stride: 2 group: 2 }} }}
    layer {{ name: "a" type: "InnerProduct" bottom: "up" top: "a" {big} }}
    layer {{ name: "b" type: "InnerProduct" bottom: "up" top: "b" {big} }}""")
    run("show --help")
    tracemalloc.start()
    try:
        printed = run("show big.prototxt").out
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()
    assert table(printed)["up"][1:] == ["2 x 2 x 6 x 10", "26", str(2 * 3 * 5 * 6 * 4)]
    assert table(printed)["b"][2:] == ["1,080,000,000", "2,160,000,000"]
    assert "1,080,000,026 parameters" in printed


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("run_iter_2.caffemodel", r"conv +Convolution +3 x 2 x 2 x 3, 3 +39 .*123 parameters"),
        ("run_iter_2.caffemodel.h5", r"fc +3 x 27, 3 +84 .*123 parameters"),
        ("run_iter_2.solverstate", 'iteration 2.*"run_iter_2.caffemodel".*4 blobs and 123 values'),
        ("run_iter_2.solverstate.h5", "iteration 2"),
        ("solver.prototxt", '"SGD", for 20 iterations.*base_lr: 0.05\n'),
        ("mean.binaryproto", "3 x 7 x 9"),
        ("idx_lmdb", "6 records.*1 x 3 x 5, with label 3"),
    ],
)
def test_other_files_are_summarised(run, file, expected):
    assert re.search(expected, run("show", file).out, re.DOTALL)


def test_caffe2s_files_are_summarised(run, folder):
    net = core.Net("tiny")
    net.GivenTensorFill([], "w", shape=[2, 3], values=np.ones(6)).Relu([], "y")
    (folder / "net.pb").write_bytes(net.Proto().SerializeToString())
    (folder / "net.pbtxt").write_text(str(net.Proto()))
    for name in ("net.pb", "net.pbtxt"):
        assert "GivenTensorFill() -> w  2 x 3\nRelu(w) -> y\n" in run("show", name).out

    net.Save(["w"], [], db=str(folder / "saved"), db_type="minidb", absolute_path=True)
    workspace.RunNetOnce(net)
    assert re.search("w +float32 +2 x 3", run("show saved").out)


@pytest.mark.spec("FILE-3")
@pytest.mark.parametrize("depth", [40, 5000])
def test_a_caffe2_net_that_is_nested_too_deeply_is_refused(run, folder, depth):
    (folder / "deep.pbtxt").write_text("op { arg { n { " * depth + "} } } " * depth)
    assert "100 levels" in run("show deep.pbtxt", status=1).err


@pytest.mark.zoo
def test_every_published_file_is_shown_or_refused_for_a_known_reason(run, zoo):
    suffixes = {".prototxt", ".caffemodel", ".solverstate", ".binaryproto", ".pb", ".pbtxt"}
    paths = [path for path in sorted(zoo.rglob("*")) if path.suffix in suffixes]
    assert paths
    for path in paths:
        result = run("show", path, status=None)
        known = "WindowData|never imports code|fork of Caffe, whose"
        assert result.status == 0 or re.search(known, result.err), result.err


@pytest.mark.zoo
def test_published_nets_are_shown_with_caffes_shapes(run, zoo):
    for model in ("resnet50/ResNet-50-deploy", "fcn8s/deploy", "vgg16_v1/vgg-16"):
        path = zoo / f"{model}.prototxt"
        shapes = json.loads((path.parent / "shapes.json").read_text())["blobs"]
        rows = table(run("show", path).out)
        for layer in read_net(path).layer:
            assert rows[layer.name][1] == " x ".join(map(str, shapes[layer.top[0]]))
