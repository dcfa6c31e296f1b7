"""train, test and time, also when a run is interrupted, killed or out of disk."""

import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest

from minicaffe.caffe.files.weights import read_state, read_weights
from spec_tests.caffe.recorded_files import ANSWERS

TRAIN = "train --solver solver.prototxt"


def losses(output):
    return {int(i): float(x) for i, x in re.findall(r"Iteration (\d+): loss ([^, ]+)", output)}


def values(path):
    return [blob.values for layer in read_weights(path) for blob in layer.blobs]


@pytest.mark.spec("CLI-2")
def test_training_in_a_pipe_prints_plain_lines(run):
    printed = run(TRAIN).out
    assert list(losses(printed)) == [0, 5, 10, 15, 20]
    assert losses(printed)[20] < losses(printed)[0] / 10
    assert "rate 0.05" in printed and "Iteration 20: test accuracy 1, loss" in printed
    assert '"small_iter_10.solverstate"' in printed
    assert "\x1b" not in printed and "\r" not in printed


@pytest.mark.spec("CLI-2")
def test_training_on_a_terminal_shows_a_bar(run, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "100")
    printed = re.sub(r"\x1b\[[0-9;?]*\w", "", run(TRAIN).out)
    assert re.search(r"training .* \d+/20 loss \d\.\d+ +rate 0.05 .* left", printed)
    assert "test accuracy" in printed and not losses(printed)


@pytest.mark.spec("CLI-2", "SOLVER-2")
def test_a_snapshot_resumes_and_weights_start_afresh(run):
    run(TRAIN)
    unbroken = values("small_iter_20.caffemodel")
    os.remove("small_iter_20.caffemodel")
    resumed = losses(run(TRAIN, "--snapshot", "small_iter_10.solverstate").out)
    assert min(resumed) == 10
    np.testing.assert_equal(values("small_iter_20.caffemodel"), unbroken)
    os.rename("small_iter_10.caffemodel", "start")
    assert losses(run(TRAIN, "--weights", "start").out)[0] == resumed[10]


@pytest.mark.spec("CLI-2")
def test_plot_draws_the_loss_and_each_score(run, folder):
    run(TRAIN, "--plot", "curves.svg")
    picture = (folder / "curves.svg").read_text()
    assert all(f"<!-- {text} -->" in picture for text in ("loss", "accuracy", "training", "test"))


@pytest.mark.spec("CLI-1", "CLI-2")
def test_level_and_stage_reach_the_training_net(run, edit):
    edit(
        "small.prototxt", "{ phase: TRAIN }", '{ phase: TRAIN stage: "a" stage: "b" min_level: 2 }'
    )
    run(TRAIN, "--stage", "a,b", status=1)
    run(TRAIN, "--stage", "a,b", "--level", 2)


@pytest.mark.spec("CLI-3")
def test_test_prints_the_mean_of_the_batches(run, folder):
    # The net's data is all 1s, so each output of "conv" is its filter's sum plus its bias.
    conv = ANSWERS["weights/conv/0"].sum(axis=(1, 2, 3)) + ANSWERS["weights/conv/1"]
    fc = ANSWERS["weights/fc/0"] @ conv.repeat(9) + ANSWERS["weights/fc/1"]
    printed = run("test --model net.prototxt --weights run_iter_2.caffemodel.h5").out
    assert float(printed.split()[-1]) == pytest.approx(((fc - 1) ** 2).sum() / 2, rel=1e-4)

    (folder / "labels.prototxt").write_text(
        """layer { type: "HDF5Data" top: "label"
        hdf5_data_param { source: "hdf5.txt" batch_size: 3 } }"""
        + (folder / "net.prototxt").read_text()
    )
    printed = run("test --model labels.prototxt --weights run_iter_2.caffemodel -iterations 4").out
    expected = np.mean([ANSWERS[f"hdf5/{step}/label"] for step in range(4)], axis=0)
    assert [float(x) for x in re.search("label (.*)", printed)[1].split()] == expected.tolist()


@pytest.mark.spec("CLI-3")
def test_a_net_without_data_cannot_be_scored(run, edit):
    edit("net.prototxt", 'type: "DummyData"', 'type: "Input"')
    edit("net.prototxt", "dummy_data_param", "input_param")
    edit("net.prototxt", "data_filler { value: 1 }", "")
    assert "no data" in run("test -model net.prototxt -weights run_iter_2.caffemodel", status=1).err


@pytest.mark.spec("CLI-3")
@pytest.mark.parametrize(("flags", "extra"), [("", []), ("--phase test", ["accuracy"])])
def test_time_has_a_row_for_each_layer_and_their_sum(run, flags, extra):
    lines = run(f"time --model small.prototxt --iterations 2 {flags}").out.splitlines()[3:]
    names = [line.split()[0] for line in lines]
    assert names == ["data", "conv", "relu", "fc", *extra, "loss", "total"]
    times = np.array([line.split()[1:3] for line in lines], float)
    assert (times[1] > 0).all()
    np.testing.assert_allclose(times[:-1].sum(axis=0), times[-1], atol=0.004)


@pytest.mark.gpu
@pytest.mark.spec("CLI-1", "GPU-3")
def test_the_gpu_follows_the_cpu(run):
    run(TRAIN)
    os.rename("small_iter_10.caffemodel", "start")
    on_cpu, on_gpu = (losses(run(f"{TRAIN} --weights start {x}").out) for x in ("", "--gpu 0"))
    assert on_gpu == pytest.approx(on_cpu, rel=1e-3)
    assert "accuracy 1" in run("test -model small.prototxt -weights start -gpu 0 -iterations 3").out
    assert "total" in run("time -model small.prototxt -gpu 0 -iterations 1").out


def press_ctrl_c(monkeypatch, iteration, times):
    def stepped(self, solver):
        for _ in range(times * (solver.iter == iteration)):
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr("minicaffe.cli.train.Display.stepped", stepped)


@pytest.mark.spec("FILE-4", "CLI-2")
def test_ctrl_c_writes_a_snapshot_and_stops(run, monkeypatch):
    handler = signal.getsignal(signal.SIGINT)
    press_ctrl_c(monkeypatch, 7, times=1)
    assert "Stopped after 7 steps" in run(TRAIN).out
    assert read_state("small_iter_7.solverstate").iteration == 7
    assert not os.path.exists("small_iter_10.caffemodel")
    assert signal.getsignal(signal.SIGINT) is handler
    assert "Took 13 steps" in run(TRAIN, "--snapshot", "small_iter_7.solverstate").out


@pytest.mark.spec("FILE-4", "CLI-1")
def test_a_second_ctrl_c_stops_at_once(run, monkeypatch):
    press_ctrl_c(monkeypatch, 7, times=2)
    assert "interrupted" in run(TRAIN, status=130).err
    assert not os.path.exists("small_iter_7.solverstate")


# A limit on a file's size stops a write half way: with an error, as a full disk does, or, if the
# signal that comes with it is left to do its work, by killing the process on the spot.
LIMITED = """
import resource, signal, sys
from minicaffe.cli import main
sys.dont_write_bytecode = True
signal.signal(signal.SIGXFSZ, signal.{})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))
sys.exit(main())
"""


def run_limited(line, killed, limit=2000):
    program = LIMITED.format("SIG_DFL" if killed else "SIG_IGN", limit=limit)
    return subprocess.run([sys.executable, "-c", program, *line.split()], capture_output=True)


@pytest.mark.posix
@pytest.mark.spec("FILE-4")
@pytest.mark.parametrize(("killed", "suffix"), [(True, ""), (False, ""), (False, ".h5")])
def test_a_kill_or_a_full_disk_leaves_the_snapshots_whole(run, edit, folder, killed, suffix):
    if suffix:
        edit("solver.prototxt", "snapshot: 10", "snapshot: 10 snapshot_format: HDF5")
    run(TRAIN)
    before = {path: path.read_bytes() for path in folder.glob("small_iter_*")}

    done = run_limited(TRAIN, killed)  # It sets out to overwrite the first snapshot.
    if killed:
        assert done.returncode == -signal.SIGXFSZ
        assert [path.stat().st_size for path in folder.glob(".*.partial/*")] == [2000]
    else:
        assert done.returncode == 1 and not list(folder.glob(".*.partial"))
        assert b'minicaffe: error: Cannot write "small_iter_20.caffemodel' in done.stderr
    assert {path: path.read_bytes() for path in folder.glob("small_iter_*")} == before
    assert "Took 10 steps" in run(TRAIN, "--snapshot", f"small_iter_10.solverstate{suffix}").out


@pytest.mark.posix
@pytest.mark.spec("FILE-4", "CLI-6")
def test_a_full_disk_leaves_no_half_made_database():
    before = sorted(os.listdir())
    done = run_limited("convert images list.txt out --root images", killed=False, limit=10000)
    assert done.returncode == 1 and done.stderr.startswith(b'minicaffe: error: Cannot write "out"')
    assert sorted(os.listdir()) == before


@pytest.mark.spec("CLI-2")
@pytest.mark.parametrize("phase", ["TRAIN", "TEST"])
def test_train_refuses_an_input_that_nothing_would_fill(run, edit, folder, phase):
    empty = f"input_param {{ shape {{ dim: 1 }} }} include {{ phase: {phase} }}"
    edit("small.prototxt", '"small"', f'"small" layer {{ type: "Input" top: "mine" {empty} }}')
    assert '"mine" is for a program' in run("train --solver solver.prototxt", status=1).err
    assert not list(folder.glob("small_iter*"))


@pytest.mark.spec("EXPORT-1")
def test_export_names_the_data_layer_of_a_training_net(run):
    run("train --solver solver.prototxt")
    line = "export --model small.prototxt --weights small_iter_20.caffemodel out.onnx"
    assert all(fact in run(line, status=1).err for fact in ('"data"', "deploy", "--input"))
