"""Every published net, exported, gives what real Caffe gives, also at another size."""

import codecs
import json
import subprocess

import numpy as np
import pytest

from minicaffe import caffe, export, workspace
from minicaffe.cli.summaries import read_caffe2_net
from spec_tests.caffe.nets import RECORDED, assert_close
from spec_tests.export.runtimes import RUNTIMES, sizes
from spec_tests.export.ssd import with_random_weights
from spec_tests.shared import scenarios

pytestmark = [pytest.mark.zoo, pytest.mark.spec("EXPORT-2")]

IN_CAFFE = """
import sys, caffe, numpy as np
net = caffe.Net(sys.argv[1], caffe.TEST, weights=sys.argv[2])
for path in sys.argv[3:]:
    inputs = dict(np.load(path))
    for name, array in inputs.items():
        net.blobs[name].reshape(*array.shape)
    np.savez(path, **net.forward(**inputs))
"""
FREE_SIZE = {"squeezenet_v1.1", "mobilenet_v1", "fcn8s", "mtcnn_det1", "waifu2x_upconv7"}


def pytest_generate_tests(metafunc):
    """The net that each shapes.json describes, and one that Caffe itself cannot open."""
    if "published" in metafunc.fixturenames:
        zoo, found = metafunc.config.getoption("zoo"), [None]
        if zoo:
            described = sorted(zoo.resolve().rglob("shapes.json"))
            found = [path.parent / json.loads(path.read_text())["model"] for path in described]
            found += zoo.resolve().glob("*_bom/*.prototxt")
        metafunc.parametrize("published", found, ids=lambda path: path and path.parent.name)


@pytest.mark.needs("onnx", "caffe")
def test_a_published_net_gives_caffes_outputs_after_export(published, tmp_path, rng):
    folder, prototxt = published.parent, tmp_path / "net.prototxt"
    prototxt.write_bytes(published.read_bytes().removeprefix(codecs.BOM_UTF8))
    weights = next(folder.glob("*.caffemodel"), None)
    net = caffe.Net(prototxt, weights, caffe.TEST) if weights else with_random_weights(prototxt)
    if not weights:
        net.save(weights := tmp_path / "weights.caffemodel")
    [name] = net.inputs
    _, channels, height, width = net.blobs[name].shape
    height, width = (60, 44) if folder.name == "fcn8s" else (height, width)  # 500 takes long
    model = export.to_onnx(net, {name: (1, channels, height, width)})
    del net

    declared = sizes(model.graph.input[0])
    assert declared[0] == "batch"
    assert declared[2:] == ["height", "width"] or folder.name not in FREE_SIZE
    other = (height + 13, width + 6) if declared[2] == "height" else (height, width)
    shapes = [(1, channels, height, width), (2, channels, *other)]
    inputs = [{name: rng.standard_normal(shape, np.float32)} for shape in shapes]
    paths = [tmp_path / f"{index}.npz" for index in range(2)]
    for path, arrays in zip(paths, inputs, strict=True):
        np.savez(path, **arrays)
    command = ["caffe-python", "-c", IN_CAFFE, prototxt, weights, *paths]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-500:]
    (tmp_path / "weights.caffemodel").unlink(missing_ok=True)
    expected = [dict(np.load(path)) for path in paths]
    assert all(np.ptp(array) > 1e-3 for outputs in expected for array in outputs.values())
    for runtime in RUNTIMES:
        for found, wanted in zip(runtime(model, *inputs), expected, strict=True):
            assert_close(found, wanted)


@pytest.mark.needs("onnx")
@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("graph", scenarios.ZOO_GRAPHS)
def test_a_published_caffe2_graph_gives_caffe2s_output_after_export(impl, zoo, graph, runtime):
    scenarios.zoo_answers(
        impl, zoo / graph
    )  # It leaves the weights and the input in the workspace.
    net = read_caffe2_net(str(zoo / graph))
    name = net.op[0].input[0]
    model = export.to_onnx(net, {name: workspace.blobs[name].shape})
    [found] = runtime(model, workspace.blobs).values()
    with np.load(RECORDED.parent / "caffe2" / "zoo.npz") as recorded:
        assert_close({"softmax": found}, {"softmax": recorded[f"{graph}/softmax"]})
