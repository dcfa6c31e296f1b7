"""Whole nets on the GPU, by each way in, against the same nets on the CPU."""

import contextlib
import gc
import re
import shutil

import numpy as np
import pytest
from google.protobuf import text_format

import minicaffe
from minicaffe import brew, caffe, core, optimizer, workspace
from minicaffe.caffe import mode
from minicaffe.cli import demo, main
from minicaffe.context import create_context
from minicaffe.cuda import DeviceArray
from minicaffe.cuda.device import Device, get_device
from minicaffe.errors import DeviceError
from minicaffe.model_helper import ModelHelper
from minicaffe.proto import caffe2_pb2, caffe_pb2
from minicaffe.tensor import Tensor
from spec_tests.benchmarks import gpu as benchmark
from spec_tests.caffe.recorded_files import FILES
from spec_tests.cli.conftest import NET, SOLVER
from spec_tests.cuda.classic_nets import NETS, SHAPE, Brew, lenet, prototxt, resnet50, squeezenet

pytestmark = [pytest.mark.gpu, pytest.mark.spec("GPU-3")]

CPU, CUDA = core.DeviceOption(caffe2_pb2.CPU), core.DeviceOption(caffe2_pb2.CUDA)
OPTIMIZERS = {
    "sgd": lambda model: optimizer.build_sgd(model, 0.05, policy="step", stepsize=2, gamma=0.5),
    "momentum": lambda model: optimizer.build_sgd(model, 0.02, momentum=0.9),
    "adagrad": lambda model: optimizer.build_adagrad(model, 0.01),
    "adam": lambda model: optimizer.build_adam(model, 0.005, epsilon=1e-4),
}
SOLVERS = {
    "SGD": "momentum: 0.9 clip_gradients: 0.5 iter_size: 2",
    "Nesterov": 'momentum: 0.9 regularization_type: "L1"',
    "AdaGrad": "delta: 0.01",
    "RMSProp": "delta: 0.01",
    "AdaDelta": "momentum: 0.9 delta: 0.01",
    "Adam": "momentum: 0.9 delta: 0.01",
}


@pytest.fixture(autouse=True)
def unchosen_mode(monkeypatch):
    monkeypatch.setattr(mode, "_use_gpu", None)
    monkeypatch.setattr(mode, "_gpu_number", 0)


def batch(shape=SHAPE):
    rng = np.random.default_rng(5)
    return rng.random(shape, np.float32) - 0.3, rng.integers(10, size=shape[0], dtype=np.int32)


def brew_model(architecture, update="momentum"):
    model = ModelHelper("model")
    scores = architecture(Brew(model), "data")
    brew.accuracy(model, [scores, "label"], "accuracy")
    model.AddGradientOperators([model.SoftmaxWithLoss([scores, "label"], ["p", "loss"])[1]])
    optimizer.add_weight_decay(model, 0.01)
    OPTIMIZERS[update](model)
    return model


def start(model, device, shape=SHAPE):
    """Create a model's net, with weights that do not depend on the device's generator."""
    workspace.ResetWorkspace()
    workspace.RunNetOnce(model.param_init_net)
    rng = np.random.default_rng(6)
    for weight in model.weights:
        old = workspace.FetchBlob(weight)
        new = rng.standard_normal(old.shape, np.float32) * old[0].size ** -0.5
        workspace.FeedBlob(weight, new, device)
    for name, array in zip(["data", "label"], batch(shape), strict=True):
        workspace.FeedBlob(name, array, device)
    workspace.CreateNet(model.net)


def train(model, device, shape=SHAPE):
    """Return the losses of a few steps, followed by the parameters that they lead to."""
    start(model, device, shape)
    losses = [workspace.RunNet(model.net) and workspace.FetchBlob("loss") for _ in range(4)]
    assert losses[-1] < losses[0]
    return [np.array(losses), *workspace.FetchBlobs(model.params)]


def assert_all_close(actual, expected):
    for found, wanted in zip(actual, expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("architecture", "update"),
    [(net, "momentum") for net in NETS] + [(lenet, name) for name in ("sgd", "adagrad", "adam")],
)
def test_a_brew_model_follows_the_cpus_loss_curve(architecture, update):
    expected = train(brew_model(architecture, update), CPU)
    with core.DeviceScope(CUDA):
        model = brew_model(architecture, update)
    assert_all_close(train(model, CUDA), expected)


def test_the_full_size_lenet_follows_the_cpus_loss_curve():
    model, shape = demo.training_model(100), (8, 1, 28, 28)
    expected = train(model, CPU, shape)
    model.param_init_net.RunAllOnGPU()
    model.net.RunAllOnGPU()
    assert_all_close(train(model, CUDA, shape), expected)


@pytest.mark.spec("NET-4")
@pytest.mark.parametrize("architecture", [squeezenet, resnet50])
def test_the_dag_nets_threads_give_exactly_the_simple_nets_result(architecture):
    model = brew_model(architecture)
    model.RunAllOnGPU()
    expected = train(model, CUDA)
    model.Proto().type = "dag"
    np.testing.assert_equal(train(model, CUDA), expected)


def caffe_solver(architecture, kind="SGD"):
    text = f'net_param {{ {prototxt(architecture)} }} type: "{kind}" {SOLVERS[kind]} '
    text += 'base_lr: 0.01 weight_decay: 0.01 lr_policy: "inv" gamma: 0.1 power: 1 random_seed: 1'
    solver = caffe.get_solver(text_format.Parse(text, caffe_pb2.SolverParameter()))
    solver.net.blobs["data"].data[...], solver.net.blobs["label"].data[...] = batch()
    return solver


def parameters(solver):
    return [blob for blobs in solver.net.params.values() for blob in blobs]


def solve(solver):
    losses = [solver.step(1) or solver.loss for _ in range(3)]
    return [np.array(losses), *(blob.data for blob in parameters(solver))]


@pytest.mark.spec("CAFFE-8")
@pytest.mark.parametrize(
    ("architecture", "kind"),
    [(net, "SGD") for net in NETS] + [(lenet, kind) for kind in list(SOLVERS)[1:]],
)
def test_a_caffe_solver_follows_the_cpus_loss_curve(architecture, kind):
    on_cpu = caffe_solver(architecture, kind)
    caffe.set_mode_gpu()
    on_gpu = caffe_solver(architecture, kind)
    assert on_gpu.net.runner.context.device == "CUDA:0"
    for source, target in zip(parameters(on_cpu), parameters(on_gpu), strict=True):
        target.data[...] = source.data
    assert_all_close(solve(on_gpu), solve(on_cpu))


@contextlib.contextmanager
def staying_on_the_device(monkeypatch):
    """Expect no wait (every copy to the host is one), and no new array of more than a number."""
    sizes, allocate = [], Device.allocate
    with monkeypatch.context() as patch:
        patch.setattr(Device, "wait", lambda device: pytest.fail("The step waited."))
        patch.setattr(
            Device, "allocate", lambda gpu, size: sizes.append(size) or allocate(gpu, size)
        )
        yield
    assert max(sizes, default=0) <= 8


@pytest.mark.spec("GPU-3a")
@pytest.mark.parametrize("architecture", NETS)
def test_a_brew_step_neither_waits_nor_allocates(architecture, monkeypatch):
    model = brew_model(architecture, "adam")
    model.RunAllOnGPU()
    start(model, CUDA)
    workspace.RunNet(model.net)
    first = workspace.FetchBlob("loss")
    with staying_on_the_device(monkeypatch):
        workspace.FeedBlob("data", batch()[0], CUDA)
        workspace.RunNet(model.net)
    assert workspace.FetchBlob("loss") < first


@pytest.mark.spec("GPU-3a")
@pytest.mark.parametrize("kind", SOLVERS)
def test_a_solvers_step_neither_waits_nor_allocates(kind, monkeypatch):
    caffe.set_mode_gpu()
    solver = caffe_solver(resnet50, kind)
    solver.step(1)
    first = solver.loss
    with staying_on_the_device(monkeypatch):
        solver.step(1)
    assert solver.loss != first


@pytest.mark.spec("CTX-3")
def test_a_seed_repeats_the_gpus_draws_and_two_fills_differ():
    def draws(seed):
        minicaffe.seed(seed)
        net = core.Net("fills")
        names = [net.GaussianFill([], name, shape=[50]) for name in "ab"]
        net.RunAllOnGPU()
        workspace.RunNetOnce(net)
        return np.array(workspace.FetchBlobs(names))

    first = draws(1)
    assert (first == draws(1)).all() and (first != draws(2)).all() and (first[0] != first[1]).all()


@pytest.mark.spec("TENSOR-3", "CTX-1")
def test_a_tensor_copies_between_devices_and_shares_within_one(rng):
    values, context = rng.random((3, 5)), create_context(CUDA)
    there, shared, back = Tensor(context=context), Tensor((15,), context=context), Tensor()
    there.CopyFrom(Tensor((3, 5), values))
    shared.ShareData(there)
    context.math.scal(15, 2, shared.data())
    context.FinishDeviceComputation()
    back.CopyFrom(there)
    np.testing.assert_array_equal(back.data(), 2 * values)


@pytest.mark.spec("GPU-4")
def test_running_out_of_memory_names_the_blob_and_its_size():
    def fill(name):
        args = {"shape": [1000, 2_000_000], "dtype": core.DataType.DOUBLE, "value": 0.0}
        op = core.CreateOperator("ConstantFill", [], [name], device_option=CUDA, **args)
        workspace.RunOperatorOnce(op)

    message = r'"huge\d+" of shape \(1000, 2000000\).* out of memory.* 16,000,000,000 bytes'
    with pytest.raises(DeviceError, match=message):
        for index in range(100):
            fill(f"huge{index}")
    workspace.ResetWorkspace()
    workspace.FeedBlob("x", np.ones(2), CUDA)
    assert workspace.FetchBlob("x").tolist() == [1, 1]


@pytest.mark.spec("WS-4")
@pytest.mark.parametrize("architecture", [lenet, resnet50])
def test_resetting_the_workspace_gives_device_memory_back(architecture, request):
    model, device = brew_model(architecture), get_device()
    model.RunAllOnGPU()
    gc.collect()
    gc.disable()  # the memory must not have to wait for a collection
    request.addfinalizer(gc.enable)
    workspace.ResetWorkspace()
    before = device.pool.active_bytes
    start(model, CUDA)
    workspace.RunNet(model.net)
    assert device.pool.active_bytes > before + 20_000
    workspace.ResetWorkspace()
    assert device.pool.active_bytes < before + 100  # each alarm keeps 4 bytes


@pytest.mark.spec("GPU-4")
def test_a_gpu_that_is_not_there_is_named():
    with pytest.raises(DeviceError, match="There is no GPU 99: this machine has"):
        create_context(core.DeviceOption(caffe2_pb2.CUDA, 99))


def test_the_commands_run_on_the_gpu(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(FILES, tmp_path / "work"))
    (tmp_path / "work/small.prototxt").write_text(NET)
    (tmp_path / "work/solver.prototxt").write_text(SOLVER)
    waits, wait = [], Device.wait
    monkeypatch.setattr(Device, "wait", lambda device: (waits.append(1), wait(device)))

    def run(line):
        waits.clear()
        assert main(line.split()) == 0
        assert bool(waits) == ("--gpu" in line)
        return capsys.readouterr().out

    run("train --solver solver.prototxt --gpu 0")
    test = "test --model small.prototxt --weights small_iter_20.caffemodel --iterations 3"
    on_gpu, on_cpu = (re.findall(r"\d+\.\d+", run(test + flag)) for flag in (" --gpu 0", ""))
    assert on_cpu
    np.testing.assert_allclose(np.array(on_gpu, float), np.array(on_cpu, float), rtol=1e-3)
    assert "conv" in run("time --model small.prototxt --iterations 1 --gpu 0")


def test_the_demo_runs_on_the_gpu(monkeypatch, capsys, tmp_path):
    images, labels = demo.fashion_mnist("test")
    monkeypatch.setattr(demo, "fashion_mnist", lambda part: (images[:70], labels[:70]))
    assert main(["demo", "--gpu", "0", "--iterations", "1", "--save", str(tmp_path / "w")]) == 0
    assert "test accuracy" in capsys.readouterr().out
    assert isinstance(workspace.current().GetBlob("conv1_w").Get(Tensor).data(), DeviceArray)


@pytest.mark.spec("GPU-6")
def test_the_benchmark_runs(capsys):
    benchmark.main(["--tiny", "--rounds", "1"])
    table = capsys.readouterr().out
    assert all(f"| {work}" in table for work in ("gemm", "caffe_gpu_axpy", "LeNet"))
