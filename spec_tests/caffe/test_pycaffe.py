"""pycaffe's calls: their arguments, what they leave in the blobs, and being interrupted."""

import copy
import pickle
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

from minicaffe import caffe
from minicaffe.errors import DeviceError, FileError, MinicaffeWarning, NetError
from spec_tests.caffe.nets import dense, make_net, make_solver, write_database
from spec_tests.recorded import record_caffe_sequences
from spec_tests.recorded.record_caffe_sequences import layer

with np.load(record_caffe_sequences.RECORDING) as archive:
    SEQUENCES = dict(archive)

INPUT = layer("Input", "", "x", "input_param { shape { dim: 2 dim: 3 } }")
NET = f"force_backward: true {INPUT} {dense('x', 'y')}"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("net.prototxt").write_text(NET)


def weights(net):
    return [blob.data.copy() for blobs in net.params.values() for blob in blobs]


@pytest.mark.spec("PYCAFFE-1")
@pytest.mark.parametrize("seed", SEQUENCES)
def test_every_blob_follows_caffe_along_a_random_sequence(seed):
    rest = SEQUENCES[seed]
    for call, state in record_caffe_sequences.run(caffe, int(seed)):
        for name, found in sorted(state.items()):
            expected, rest = rest[: found.size], rest[found.size :]
            np.testing.assert_allclose(
                found.ravel(), expected, 1e-3, 1e-4, err_msg=f"{call}: {name}"
            )
    assert rest.size == 0


@pytest.mark.gpu
@pytest.mark.spec("PYCAFFE-1", "GPU-3")
@pytest.mark.parametrize("seed", list(SEQUENCES)[:12])
def test_so_does_every_blob_on_a_gpu(seed):
    caffe.set_mode_gpu()
    test_every_blob_follows_caffe_along_a_random_sequence(seed)


@pytest.mark.spec("PYCAFFE-1")
def test_a_loss_counts_though_a_layer_that_leads_to_no_loss_reads_it():
    net = make_net(INPUT + dense("x", "y", settings="loss_weight: 3") + layer("TanH", "y", "z"))
    net.forward()
    net.backward(z=np.ones((2, 2)))
    assert net.params["y"][1].diff.tolist() == [6, 6]


@pytest.mark.spec("PYCAFFE-1")
def test_a_sum_in_place_keeps_its_first_bottom():
    inputs = layer("Input", "", "a b", "input_param { shape { dim: 2 } }")
    net = make_net(inputs + layer("Eltwise", "a b", "a"))
    assert net.forward(a=[1, 2], b=[10, 20])["a"].tolist() == [11, 22]


@pytest.mark.spec("PYCAFFE-1")
def test_the_first_backward_of_a_test_net_changes_no_data():
    net = make_net(INPUT + dense("x", "h") + layer("TanH", "h", "h") + layer("ReLU", "h", "h"))
    net.forward(x=np.ones((2, 3)))
    net.blobs["h"].data[...] = 7
    net.backward()
    assert (net.blobs["h"].data == 7).all()


@pytest.mark.spec("PYCAFFE-1")
@pytest.mark.parametrize("phase", [caffe.TRAIN, caffe.TEST])
def test_backward_is_refused_through_a_layer_that_has_not_run(phase):
    net = make_net(NET + layer("Sigmoid", "y", "z"), phase)
    with pytest.raises(NetError, match="Run forward first"):
        net.backward()
    net.forward(end="y")
    with pytest.raises(NetError, match=r'"Sigmoid_z".*Run forward first'):
        net.backward()
    net.backward(start="y")
    net.forward()
    assert net.backward(z=np.ones((2, 2)))["x"].all()
    net.blobs["x"].reshape(5, 3)
    net.reshape()
    with pytest.raises(NetError, match="Run forward first"):
        net.backward()


@pytest.mark.spec("PYCAFFE-2")
@pytest.mark.parametrize(
    ("given", "named"),
    [
        (["w", caffe.TEST], {}),
        ([caffe.TEST, "w"], {}),
        ([caffe.TEST, Path("w")], {"level": 1}),
        (["w"], {"phase": caffe.TEST}),
        (["w", caffe.TEST], {"level": 1, "stages": []}),
        ([caffe.TEST, 0, None, "w"], {}),
        ([], {"phase": caffe.TEST, "weights": "w"}),
    ],
)
def test_the_weights_load_wherever_they_are_given(given, named):
    saved = make_net(NET)
    saved.save("w")
    np.testing.assert_equal(weights(caffe.Net("net.prototxt", *given, **named)), weights(saved))


@pytest.mark.spec("PYCAFFE-2")
def test_arguments_that_cannot_take_effect_are_named():
    with pytest.raises(NetError, match="weights once"):
        caffe.Net("net.prototxt", "a", caffe.TEST, weights="b")
    staged = NET + dense("y", "z", settings='include { stage: "deploy" }')
    with pytest.raises(NetError, match=r'stage "depoly".*mean "deploy"'):
        make_net(staged, stages="depoly")
    with pytest.raises(NetError, match='stage "depoly"'):
        make_net('state { stage: "depoly" }' + staged)
    with pytest.raises(NetError, match='stage "depoly"'):
        make_solver(staged, 'train_state { stage: "depoly" }')
    with pytest.raises(NetError, match="No layer would run"):
        make_net(NET).forward(start="y", end="Input_x")
    with pytest.raises(NetError, match="one length"):
        make_net(NET).forward_backward_all(x=np.ones((3, 3)), y=np.ones((4, 2)))
    with pytest.raises(DeviceError, match="one GPU"):
        caffe.set_device([0, 1])
    with pytest.warns(MinicaffeWarning, match="debug_info"):
        make_solver(NET, "debug_info: true")


@pytest.mark.spec("PYCAFFE-2")
def test_a_level_of_zero_overrides_the_files():
    text = "state { level: 1 }" + INPUT + dense("x", "y", settings="include { min_level: 1 }")
    assert "y" in make_net(text).blobs and "y" not in make_net(text, level=0).blobs


@pytest.mark.spec("PYCAFFE-3")
@pytest.mark.parametrize("count", [0, 1, 5])
def test_any_number_of_examples_runs_forwards_and_backwards(count):
    net, numbers = make_net(NET), np.random.default_rng(0)
    x, dy, (w, b) = numbers.random((count, 3)), numbers.random((count, 2)), weights(net)
    np.testing.assert_allclose(net.forward_all(x=list(x))["y"], x @ w.T + b, atol=1e-5)
    values, diffs = net.forward_backward_all(x=x, y=dy)
    np.testing.assert_allclose(values["y"], x @ w.T + b, atol=1e-5)
    np.testing.assert_allclose(diffs["x"], dy @ w, atol=1e-5)
    np.testing.assert_allclose(net.params["y"][0].diff, dy.T @ x, atol=1e-5)


@pytest.mark.spec("PYCAFFE-3")
def test_hdf5_under_any_name_and_a_name_that_promises_another_format():
    net, other = make_net(NET), make_net(NET)
    net.save_hdf5("plain")
    assert Path("plain").read_bytes().startswith(b"\x89HDF")
    other.load_hdf5("plain")
    np.testing.assert_equal(weights(other), weights(net))
    for name in ("a.onnx", "a.NPZ", "a.pth"):
        for save in (net.save, net.save_hdf5):
            with pytest.raises(FileError, match="minicaffe export"):
                save(name)
        assert not Path(name).exists()
    assert "InnerProduct" in net._repr_svg_()


@pytest.mark.spec("FILE-8")
def test_a_net_is_not_saved_over_its_definition():
    net = caffe.Net("net.prototxt", caffe.TEST)
    for save in (net.save, net.save_hdf5):
        with pytest.raises(FileError, match="also an input"):
            save("./net.prototxt")
    assert Path("net.prototxt").read_text() == NET


@pytest.mark.spec("FILE-8")
def test_a_snapshot_that_would_replace_the_first_weights_is_refused_or_moves_them():
    make_net(NET).save("s_iter_1.caffemodel")
    before = Path("s_iter_1.caffemodel").read_bytes()
    solver = make_solver(NET, 'snapshot_prefix: "s" max_iter: 1 weight_decay: 1')
    solver.net.copy_from("s_iter_1.caffemodel")
    with pytest.raises(FileError, match=r"also an input.*snapshot_prefix"):
        solver.solve()
    solver.step(1)
    with pytest.warns(MinicaffeWarning, match="s_earlier_1"):
        solver.restore(solver.snapshot())
    assert Path("s_earlier_1/s_iter_1.caffemodel").read_bytes() == before and solver.iter == 1


def interrupt(call, at):
    """Press Ctrl-C at the start of a call's `at`-th function, and say whether it got so far."""
    count = 0

    def press(frame, event, argument):
        nonlocal count
        count += event == "call"
        if event == "call" and count == at:
            sys.setprofile(None)
            signal.raise_signal(signal.SIGINT)

    try:
        sys.setprofile(press)
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    return False


@pytest.mark.spec("PYCAFFE-4")
def test_training_that_is_interrupted_again_and_again_ends_with_the_same_weights():
    numbers = np.random.default_rng(0)
    write_database("db", numbers.integers(0, 255, (7, 3, 2), np.uint8), numbers.integers(0, 2, 7))
    net = layer("Data", "", "x y", 'data_param { source: "db" batch_size: 3 backend: LMDB }')
    net += dense("x", "h") + layer("BatchNorm", "h", "n") + layer("SoftmaxWithLoss", "n y", "loss")
    settings = 'type: "Adam" momentum: 0.9 iter_size: 2 random_seed: 1'
    calm, pressed = make_solver(net, settings), make_solver(net, settings)
    presses = [interrupt(lambda: pressed.step(1), at) for at in range(1, 900, 13)]
    calm.step(pressed.iter)
    assert sum(presses) > 40 and pressed.iter > 40
    np.testing.assert_equal(weights(pressed.net), weights(calm.net))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.spec("PYCAFFE-4")
def test_weights_are_loaded_whole_or_not_at_all():
    text = NET + dense("y", "z")
    new, net = make_net(text), make_net(text)
    new.save("new")
    net.save("old")
    old, outcomes = weights(net), set()
    for at in range(1, 10000, 3):
        pressed = interrupt(lambda: net.copy_from("new"), at)
        is_new = bool((weights(net)[0] != old[0]).any())
        np.testing.assert_equal(weights(net), weights(new) if is_new else old)
        if not pressed:
            break
        outcomes.add(is_new)
        net.copy_from("old")
    assert outcomes == {False, True}


@pytest.mark.spec("PYCAFFE-4")
@pytest.mark.parametrize("duplicate", [copy.deepcopy, pickle.dumps])
def test_a_net_cannot_be_copied(duplicate):
    with pytest.raises(TypeError, match="cannot pickle"):
        duplicate(make_net(NET))


@pytest.mark.spec("PYCAFFE-4")
def test_ctrl_c_in_the_last_step_does_not_lose_the_last_snapshot():
    solver = make_solver(NET, 'max_iter: 1 snapshot: 1 snapshot_prefix: "s"')
    assert interrupt(lambda: solver.step(1), 100) and solver.iter == 1
    solver.solve()
    assert Path("s_iter_1.solverstate").exists()
