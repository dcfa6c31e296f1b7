"""How many launches and products an operator or a net asks for. Each costs Python some time."""

import collections

import numpy as np
import pytest

from minicaffe import caffe, core, workspace
from minicaffe.caffe import mode
from minicaffe.cuda import Kernel
from minicaffe.cuda.device import Device, get_device
from spec_tests.cuda.classic_nets import prototxt, resnet50

pytestmark = [pytest.mark.gpu, pytest.mark.spec("GPU-3b")]

CUDA = core.DeviceOption(1)


@pytest.fixture
def calls(monkeypatch):
    """Counts each kernel's launches under its name, and cuBLAS's calls under "gemm"."""
    counts, launch, blas = collections.Counter(), Kernel.launch, get_device().blas

    def counted_launch(kernel, *args):
        counts[kernel.name] += 1
        launch(kernel, *args)

    monkeypatch.setattr(Kernel, "launch", counted_launch)
    monkeypatch.setattr(get_device(), "blas", lambda gemm: (counts.update(["gemm"]), blas(gemm)))
    monkeypatch.setattr(mode, "_use_gpu", None)
    return counts


def run(kind, shapes, outputs=("y",), **args):
    names = [f"in{index}" for index in range(len(shapes))]
    for name, shape in zip(names, shapes, strict=True):
        workspace.FeedBlob(name, np.ones(shape, np.float32), CUDA)
    workspace.RunOperatorOnce(core.CreateOperator(kind, names, outputs, device_option=CUDA, **args))


@pytest.mark.parametrize("images", [1, 3])
def test_a_depthwise_convolution_is_one_gemm_and_its_gradient_two(images, calls):
    x, w = (images, 12, 4, 5), (12, 1, 3, 3)
    run("Conv", [x, w], kernel=3, pad=1, group=12)
    assert calls["gemm"] == 1
    run("ConvGradient", [x, w, x], ["dw", "dx"], kernel=3, pad=1, group=12, no_bias=1)
    assert calls["gemm"] == 3


@pytest.mark.parametrize(("kernel", "launches"), [(1, {}), (3, {"im2col": 1})])
def test_a_convolution_writes_straight_to_its_output(kernel, launches, calls):
    run("Conv", [(3, 2, 4, 5), (6, 2, kernel, kernel)], kernel=kernel)
    assert calls == {"gemm": 1, **launches}


def test_a_stack_of_products_is_one_gemm(calls):
    run("BatchMatMul", [(2, 3, 4, 5), (2, 3, 5, 6)])
    assert calls == {"gemm": 1}


def test_stored_statistics_take_one_launch_and_a_change_to_them_takes_effect(calls, rng, tmp_path):
    (tmp_path / "net.prototxt").write_text(prototxt(resnet50))
    on_cpu = caffe.Net(tmp_path / "net.prototxt", caffe.TEST)
    caffe.set_mode_gpu()
    on_gpu = caffe.Net(tmp_path / "net.prototxt", caffe.TEST)
    for _ in range(2):
        for name, blobs in [*on_cpu.params.items(), (None, [on_cpu.blobs["data"]])]:
            for blob, twin in zip(
                blobs, on_gpu.params.get(name, [on_gpu.blobs["data"]]), strict=True
            ):
                blob.data[...] = twin.data[...] = rng.uniform(0.1, 0.5, blob.shape)
        calls.clear()
        on_cpu.forward(), on_gpu.forward()
        for name, blob in on_cpu.blobs.items():
            np.testing.assert_allclose(on_gpu.blobs[name].data, blob.data, 1e-4, 1e-4, err_msg=name)
    assert calls["normalize_stored"] == prototxt(resnet50).count("BatchNorm")
    assert calls["inverse_deviation"] == calls["col2im"] == 0


@pytest.fixture
def pushes(monkeypatch):
    """Has an entry for each time that the GPU's context is pushed."""
    seen, context = [], get_device()._context
    push = context.push
    monkeypatch.setattr(context, "push", lambda: (seen.append(1), push()))
    return seen


def caffe_net(tmp_path, *layers):
    shape = "input_param { shape { dim: 2 dim: 3 } }"
    layers = [f'type: "Input" top: "data" {shape}', *layers]
    text = "".join(f'layer {{ name: "{i}" {layer} }}' for i, layer in enumerate(layers))
    (tmp_path / "net.prototxt").write_text(text)
    caffe.set_mode_gpu()
    return caffe.Net(tmp_path / "net.prototxt", caffe.TEST)


RELU, IN_PLACE = 'type: "ReLU" bottom: "data" top: "y"', 'type: "ReLU" bottom: "data" top: "data"'


def test_a_run_pushes_the_context_once(calls, pushes, tmp_path):
    net = core.Net("three")
    net.Relu(net.Scale(net.ConstantFill([], "x", shape=[3]), "y"), "z")
    net.RunAllOnGPU()
    workspace.CreateNet(net)
    runner = caffe_net(tmp_path, RELU, 'type: "TanH" bottom: "y" top: "z"').runner
    for work in (lambda: workspace.RunNet(net), lambda: runner.forward(runner.everything)):
        work()
        pushes.clear()
        work()
        assert len(pushes) == 1


def test_an_input_is_written_and_read_without_a_download(calls, tmp_path, monkeypatch, rng):
    net = caffe_net(tmp_path, RELU)
    for shape in [(2, 3), (2, 3), (1, 3), (4, 3), (0, 3)]:
        x = rng.standard_normal(shape).astype(np.float32)
        with monkeypatch.context() as patch:
            patch.setattr(Device, "wait", lambda device: pytest.fail("It was downloaded."))
            net.blobs["data"].reshape(*shape)
            net.blobs["data"].data[...] = x
        np.testing.assert_array_equal(net.forward()["y"], np.maximum(x, 0))
        np.testing.assert_array_equal(net.blobs["data"].data, x)


def test_a_slice_of_an_input_that_the_caller_keeps_still_reaches_the_gpu(calls, tmp_path):
    net = caffe_net(tmp_path, RELU)
    row = net.blobs["data"].data[1]
    for value in (2, 5):
        row[...] = value
        assert net.forward()["y"].tolist() == [[0] * 3, [value] * 3]


def test_an_input_that_a_layer_overwrites_shows_what_the_layer_wrote(calls, tmp_path):
    net = caffe_net(tmp_path, IN_PLACE)
    net.blobs["data"].data[...] = [-1, 0, 2]
    net.forward()
    assert net.blobs["data"].data.tolist() == [[0, 0, 2]] * 2
