"""Signals, closed pipes, and outputs that would replace something."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from minicaffe import core
from minicaffe.caffe.files.weights import read_state, read_weights

TRAIN = "train --solver solver.prototxt"


def saved():
    return sorted(int(path.stem.split("_")[-1]) for path in Path().glob("small_*.solverstate"))


def posix(*values):
    return pytest.param(*values, marks=pytest.mark.posix)


@pytest.mark.spec("CLI-8")
@pytest.mark.parametrize(
    ("name", "flags", "expected"),
    [
        ("SIGTERM", "", [7]),
        ("SIGINT", "--sigint_effect snapshot", [7, 10, 20]),
        ("SIGINT", "-sigint_effect=none", [10, 20]),
        posix("SIGHUP", "", [7, 10, 20]),
        posix("SIGHUP", "--sighup_effect stop", [7]),
        posix("SIGHUP", "--sighup_effect none", [10, 20]),
    ],
)
def test_what_each_signal_does(run, monkeypatch, name, flags, expected):
    def displayed(self, iteration, *_):
        if iteration == 6:
            signal.raise_signal(getattr(signal, name))

    Path("solver.prototxt").write_text(Path("solver.prototxt").read_text().replace("y: 5", "y: 1"))
    monkeypatch.setattr("minicaffe.cli.train.Display.displayed", displayed)
    run(f"{TRAIN} {flags}")
    assert saved() == expected


@pytest.mark.spec("CLI-8")
@pytest.mark.parametrize(("name", "status"), [(None, 1), posix("SIGINT", 0)])
def test_a_closed_pipe_loses_no_training(edit, name, status):
    edit("solver.prototxt", "max_iter: 20 display: 5", "max_iter: 99999999 display: 1")
    edit("solver.prototxt", "snapshot: 10", "")
    command = [sys.executable, "-m", "minicaffe", *TRAIN.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        next(line for line in process.stdout if b"Iteration 3:" in line)
        if name:
            process.send_signal(getattr(signal, name))
        process.stdout.close()
        assert process.wait(60) == status
        assert b"solverstate" in process.stderr.read()
    assert saved()[0] > 3


@pytest.mark.spec("CLI-8")
def test_sigterm_leaves_no_half_made_database(run, monkeypatch):
    before = sorted(os.listdir())
    end = lambda *_: signal.raise_signal(signal.SIGTERM)  # noqa: E731
    monkeypatch.setattr("minicaffe.cli.progress.Progress.update", end)
    run("convert idx images.idx labels.idx out", status=143)
    assert sorted(os.listdir()) == before


WRITERS = {
    "convert mean raw_lmdb out.png": ["raw_lmdb/data.mdb"],
    "draw small.prototxt out.png": ["small.prototxt"],
    f"{TRAIN} --plot out.png --weights start": [
        *["solver.prototxt", "small.prototxt", "start", "mean.binaryproto", "raw_lmdb/data.mdb"]
    ],
}


@pytest.mark.spec("FILE-8")
@pytest.mark.filterwarnings("ignore:.*no weights for")
@pytest.mark.parametrize("link", [os.link, posix(os.symlink)])
@pytest.mark.parametrize(("line", "source"), [(k, v) for k in WRITERS for v in WRITERS[k]])
def test_no_output_replaces_an_input(run, line, source, link):
    run(TRAIN)
    os.rename("small_iter_20.caffemodel", "start")
    link(source, "out.png")
    result = run(line, status=1)
    assert "also an input" in result.err and "Iteration" not in result.out


@pytest.mark.spec("FILE-8")
@pytest.mark.parametrize("name", ["small_iter_10.caffemodel", "small_iter_20.caffemodel"])
def test_training_does_not_start_if_a_snapshot_would_replace_its_weights(run, name):
    run(TRAIN)
    before = Path(name).read_bytes()
    result = run(TRAIN, "--weights", name, status=1)
    assert "snapshot_prefix" in result.err and "Iteration" not in result.out
    assert Path(name).read_bytes() == before


@pytest.mark.spec("FILE-8")
@pytest.mark.parametrize(
    ("line", "name"),
    [
        (f"{TRAIN} --plot out.svg", "out.svg"),
        ("convert mean raw_lmdb out", "out"),
        ("draw small.prototxt out.dot", "out.dot"),
    ],
)
def test_a_read_only_file_stays_and_another_keeps_its_mode(run, line, name):
    path = Path(name)
    path.write_text("mine")
    path.chmod(0o444)
    assert "read-only" in run(line, status=1).err and path.read_text() == "mine"
    path.chmod(0o640)
    mode = path.stat().st_mode
    run(line)
    assert path.read_bytes() != b"mine" and path.stat().st_mode == mode


@pytest.mark.spec("SOLVER-2")
def test_the_weights_beside_a_state_win(run):
    run(TRAIN)
    os.mkdir("moved")
    for ending in ("caffemodel", "solverstate"):
        shutil.copy(f"small_iter_10.{ending}", "moved")
        shutil.copy(f"small_iter_10.{ending}", f"best.{ending}")
    for stem in ("moved/small_iter_10", "best"):
        assert Path(read_state(f"{stem}.solverstate").weights) == Path(f"{stem}.caffemodel")


@pytest.mark.spec("SOLVER-3")
def test_training_that_turns_to_nan_says_so(run, edit):
    edit("solver.prototxt", "base_lr: 0.05", "base_lr: 1e30")
    edit("solver.prototxt", "display: 5", "")
    result = run(TRAIN, "--plot", "curves.svg", status=1)
    assert result.err.count("Lower base_lr") == 1 and "Training failed" in result.err
    assert Path("curves.svg").exists()
    for path in Path().glob("small_*.caffemodel"):
        assert all(np.isfinite(b.values).all() for one in read_weights(path) for b in one.blobs)


@pytest.mark.spec("CLI-7")
def test_a_usage_error_spells_out_escapes(run):
    assert "b\\x1b]0;" in run("show a", "b\x1b]0;title\x07", status=2).err


@pytest.mark.spec("CLI-3")
def test_time_profiles_a_caffe2_net(run):
    init, net = core.Net("init"), core.Net("predict")
    init.ConstantFill([], "w", shape=[4, 3])
    init.ConstantFill([], "b", shape=[4])
    net.Relu(net.FC(["x", "w", "b"], "h"), "y")
    Path("init.pb").write_bytes(init.Proto().SerializeToString())
    Path("net.pbtxt").write_text(str(net.Proto()))
    line = "time --model net.pbtxt --weights init.pb --iterations 3"
    assert "--input NAME=SHAPE" in run(line, status=1).err
    rows = [row.split() for row in run(line, "--input", "x=250000,3").out.splitlines()[1:3]]
    assert sorted((row[4][:2], row[2], row[3]) for row in rows) == [
        ("FC", "3", "4.000"),
        ("Re", "3", "4.000"),
    ]
    run(line, "--stage", "a", status=2)


@pytest.mark.spec("CLI-3")
def test_time_makes_up_integers_when_asked(run):
    net = core.Net("lookup")
    net.Gather(["table", "rows"], "y")
    Path("net.pbtxt").write_text(str(net.Proto()))
    line = "time --model net.pbtxt --iterations 1 --input table=7x3 --input"
    assert "Gather" in run(line, "rows=5:int32").out
    assert "float" in run(line, "rows=5", status=1).err
    assert "5:int8" in run(line, "rows=5:int8", status=2).err
