"""Published models get Caffe's shapes and outputs, and its snapshots of 2014 resume."""

import json

import numpy as np
import pytest

from minicaffe import caffe
from minicaffe.caffe.compile.translate import translate
from minicaffe.caffe.files.prototxt import read_net, read_solver
from minicaffe.caffe.files.weights import read_state
from minicaffe.proto.caffe_pb2 import SolverParameter
from spec_tests.caffe.nets import assert_close, write_database

pytestmark = pytest.mark.zoo


def folders_with(zoo, name):
    folders = sorted(path.parent for path in zoo.glob(f"*/{name}"))
    assert folders, f"No model in {zoo} has a {name}."
    return [(folder, json.loads((folder / "shapes.json").read_text())) for folder in folders]


@pytest.mark.spec("CAFFE-6a")
def test_each_net_has_caffes_shapes(zoo):
    for folder, expected in folders_with(zoo, "shapes.json"):
        net = translate(read_net(folder / expected["model"]))
        shapes = {name: info.dims for name, info in net.tensors.items()}
        assert {name: list(shapes[name]) for name in net.blobs} == expected["blobs"], folder
        params = {one.name: list(map(list, one.parameter_shapes)) for one in net.layers}
        assert {k: v for k, v in params.items() if v} == expected["params"], folder
        assert [*net.inputs] == expected["inputs"] and [*net.outputs] == expected["outputs"], folder


@pytest.mark.spec("CAFFE-6a", "CAFFE-5")
def test_each_net_with_weights_gives_caffes_outputs(zoo):
    for folder, described in folders_with(zoo, "forward.npz"):
        (weights,) = folder.glob("*.caffemodel")
        net = caffe.Net(folder / described["model"], weights, caffe.TEST)
        with np.load(folder / "forward.npz") as stored:
            for name in net.inputs:
                net.blobs[name].reshape(*stored[name].shape)
            found = net.forward(**{name: stored[name] for name in net.inputs})
            assert_close(found, {name: stored[name] for name in described["outputs"]})


@pytest.mark.spec("SOLVER-2", "CAFFE-5")
def test_lenets_snapshot_of_2014_resumes_with_its_momentum(zoo, tmp_path, monkeypatch, rng):
    folder, examples = zoo / "lenet_2014_v1", tmp_path / "examples" / "mnist"
    examples.mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    for name in ("train", "test"):
        images = rng.integers(256, size=(64, 28, 28), dtype=np.uint8)
        write_database(examples / f"mnist_{name}_lmdb", images, rng.integers(10, size=64))
    settings = read_solver(folder / "lenet_solver.prototxt")
    settings.net, settings.solver_mode = str(folder / "lenet_train_test.prototxt"), settings.CPU
    settings.base_lr, settings.test_iter[0] = 0, 1  # Only the stored momentum moves the weights.
    solver, state = caffe.get_solver(settings), folder / "lenet_iter_10000.solverstate"
    solver.restore(state)
    assert_only_momentum_moves(solver, state, 10_000)


@pytest.mark.spec("SOLVER-2", "CAFFE-5")
@pytest.mark.filterwarnings("ignore:There is no")  # It was renamed after it was written.
def test_cifars_snapshot_of_2014_resumes_with_its_momentum(zoo):
    folder = zoo / "cifar10_quick_2014_v1"
    state = folder / "cifar10_quick_iter_5000.solverstate"
    net = read_net(folder / "cifar10_quick.prototxt")
    net.layer[-1].loss_weight.append(1)  # It is a deploy net, and a solver needs a loss.
    settings = SolverParameter(net_param=net, base_lr=0, lr_policy="fixed", momentum=0.9)
    solver = caffe.get_solver(settings)
    solver.restore(state)
    assert_only_momentum_moves(solver, state, 5000)


def assert_only_momentum_moves(solver, state, iteration):
    weights = [blob.data for blobs in solver.net.params.values() for blob in blobs]
    before = [array.copy() for array in weights]
    solver.step(1)
    assert solver.iter == iteration + 1
    for old, new, history in zip(before, weights, read_state(state).history, strict=True):
        assert old.any() and history.values.any()
        np.testing.assert_allclose(new, old - 0.9 * history.values.reshape(old.shape), atol=1e-7)
