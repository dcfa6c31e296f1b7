"""Weights that a file lacks are never run as if they had been trained."""

import numpy as np
import pytest

from minicaffe import caffe, export
from minicaffe.cli import main
from minicaffe.errors import FileError, NetError
from spec_tests.caffe.nets import dense, make_net, make_solver
from spec_tests.recorded.caffe_cases import layer

pytestmark = [pytest.mark.spec("CAFFE-12"), pytest.mark.filterwarnings("ignore:.*no weights for")]
DATA = "dummy_data_param { shape { dim: 2 dim: 3 dim: 1 dim: 1 } data_filler { value: 1 } }"
OLD = layer("DummyData", "", "x", DATA) + dense("x", "h", 4, "loss_weight: 1")
NEW = OLD + dense("h", "y", 1, "loss_weight: 1", filler="value: 2")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_net(OLD).save("old")
    (tmp_path / "new.prototxt").write_text(NEW)


def test_a_test_net_runs_only_as_far_as_its_weights_go():
    net = make_net(NEW, weights="old")
    assert net.params["y"][0].data.shape == (1, 4)  # Reading is not writing.
    net.params["y"][1].data[...] = 1  # Nor is a bias enough.
    for run in (net.forward, lambda: net.forward(start="y"), lambda: net.score(1), net.predictor):
        with pytest.raises(NetError, match='No weights were given for layer "y"'):
            run()
    assert net.forward(end="h")["h"].any()
    assert make_net(NEW, caffe.TRAIN, weights="old").forward() and make_net(NEW).forward()


@pytest.mark.parametrize(
    "write",
    [
        lambda net: net.params["y"][0].data.__setitem__(..., 2),  # what the filler left there
        lambda net: np.copyto(net.params["y"][0].data, 3),
        lambda net: net.params["y"][0].data[0].fill(3),
        lambda net: net.share_with(make_net(NEW)),
        lambda net: (make_net(NEW).save("new"), net.copy_from("new"), net.copy_from("old")),
    ],
)
@pytest.mark.parametrize("on_gpu", [False, pytest.param(True, marks=pytest.mark.gpu)])
def test_weights_count_once_they_are_written(write, on_gpu):
    if on_gpu:
        caffe.set_mode_gpu()
    net = make_net(NEW, weights="old")
    write(net)
    y = net.forward()["y"]
    np.testing.assert_allclose(y, net.blobs["h"].data @ net.params["y"][0].data.T, 1e-5, 1e-5)


def test_a_train_net_is_not_published_with_layers_that_it_has_not_begun_to_train(tmp_path):
    net = make_net(NEW, caffe.TRAIN, weights="old")
    net.forward()
    net.save("start")
    for publish in (net.predictor, lambda: export.save(net, "out.npz")):
        with pytest.raises(NetError, match='No weights were given for layer "y"'):
            publish()
    assert not (tmp_path / "out.npz").exists()
    net.backward()
    export.save(net, "out.npz")
    assert np.load("out.npz")["y.0"].tolist() == [[2, 2, 2, 2]]


def test_a_test_net_may_follow_a_train_net_from_its_start():
    net = make_net(NEW)
    net.share_with(make_net(NEW, caffe.TRAIN, weights="old"))
    assert net.forward()["y"].shape == (2, 1)


def test_sharing_does_not_hide_that_weights_are_missing():
    net = make_net(NEW)
    net.share_with(make_net(NEW, weights="old"))
    with pytest.raises(NetError, match='layer "y"'):
        net.forward()


def test_a_prototxt_may_state_weights_in_full():
    bilinear = 'num_output: 3 kernel_size: 4 bias_term: false weight_filler { type: "bilinear" }'
    up = layer(
        "Deconvolution", "x", "u", f"param {{ lr_mult: 0 }} convolution_param {{{bilinear}}}"
    )
    stated = layer("Bias", "x", "b", "blobs { shape { dim: 3 } data: [1, 2, 3] }")
    assert make_net(OLD + up + stated, weights="old").forward()["b"].sum() == 18
    with pytest.raises(NetError, match="No weights"):
        make_net(OLD + up.replace("lr_mult: 0", ""), weights="old").forward()


def test_fine_tuning_tests_its_new_layers_but_refuses_a_file_that_matches_none():
    make_solver(NEW, 'weights: "old" test_iter: 1 test_interval: 1').step(1)
    solver = make_solver(NEW, "test_iter: 1 test_interval: 1")
    solver.net.copy_from("old")
    solver.step(1)
    with pytest.raises(FileError, match='"old" has no weights for any of layers "g", "y"'):
        make_solver(NEW.replace('name: "h"', 'name: "g"'), 'weights: "old"')


def test_a_solver_does_not_score_a_layer_that_it_never_trains():
    net = OLD + dense("h", "extra", settings="include { phase: TEST }")
    with pytest.raises(NetError, match='layer "extra"'):
        make_solver(net, "test_iter: 1 test_interval: 9 test_initialization: false").step(1)


def test_a_resume_needs_every_layer():
    state = make_solver(NEW, 'snapshot_prefix: "s"').snapshot()
    solver = make_solver(NEW.replace('name: "y"', 'name: "z"'))
    before = solver.net.params["h"][0].data.copy()
    with pytest.raises(FileError, match='no weights for layer "z"'):
        solver.restore(state)
    np.testing.assert_array_equal(solver.net.params["h"][0].data, before)


def test_the_test_command_refuses(capsys):
    assert main(["test", "--model", "new.prototxt", "--weights", "old"]) == 1
    printed = capsys.readouterr()
    assert 'No weights were given for layer "y"' in printed.err and not printed.out
