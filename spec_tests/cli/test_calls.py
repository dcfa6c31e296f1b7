"""What all the commands share: flags, exit statuses, errors, and names that stay text."""

import io
import os
import re
import subprocess
import sys

import pytest

import minicaffe

pytestmark = pytest.mark.spec("CLI-1")

WEIGHTS = "run_iter_2.caffemodel"


def test_the_package_runs_as_a_program():
    done = subprocess.run([sys.executable, "-m", "minicaffe", "-version"], capture_output=True)
    assert (done.returncode, done.stdout.split()) == (
        0,
        [b"minicaffe", minicaffe.__version__.encode()],
    )


@pytest.mark.parametrize("command", ["demo", "train", "test", "time", "show", "draw", "convert"])
def test_each_command_is_listed_and_has_help(run, command):
    assert re.search(rf"^ +{command} ", run("").out, re.MULTILINE)
    assert f"usage: minicaffe {command}" in run(f"{command} -help").out


@pytest.mark.parametrize(
    "flags", ["-model {} -iterations=3", "--model={} --iterations 3 -level -1"]
)
def test_a_flag_takes_one_dash_or_two(run, flags):
    assert "Mean of 3 passes" in run("time " + flags.format("net.prototxt")).out


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit", "invalid choice"),
        ("train", "--solver"),
        ("train --solver solver.prototxt --weights a --snapshot b", "not allowed with"),
        ("train --solver solver.prototxt --plot curves.txt", ".png, .svg or .pdf"),
        ("train --solver solver.prototxt --gpu all", "one GPU"),
        ("test --model net.prototxt", "--weights"),
        ("time --model net.prototxt --iterations 0", "above 0"),
        ("draw net.prototxt net.jpg", ".dot, .svg or .png"),
        ("convert", "KIND"),
        ("convert images list.txt out --resize_width 3", "both"),
        ("convert images list.txt out --encoded --gray", "as they are"),
    ],
)
def test_a_wrong_call_exits_with_2(run, line, cause):
    assert cause in run(line, status=2).err


@pytest.mark.spec("FILE-2")
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"test --model {WEIGHTS} --weights net.prototxt", "is a weights file.*--weights"),
        (f"train --solver solver.prototxt --snapshot {WEIGHTS}", "not a solver state.*--weights"),
        ("train --solver solver.prototxt --weights run_iter_2.solverstate", "--snapshot"),
        ("train --solver solver.prototxt --snapshot run_iter_2.solverstate", "another net"),
        ("train --solver small.prototxt", "is a net definition"),
        ("train --solver solver.prototxt --plot absent/curves.png", "folder does not exist"),
        (f"test --model small.prototxt --weights {WEIGHTS}", "conv"),
        ("time --model solver.prototxt", "is a solver definition"),
        ("show absent.prototxt", "No such file"),
        ("show images/0.png", "is an image"),
        ("show images", "not an LMDB"),
        (f"draw {WEIGHTS} net.dot", "is a weights file"),
        ("draw net.prototxt absent/net.dot", "Cannot write"),
    ],
)
def test_a_bad_file_exits_with_1_and_writes_nothing(run, line, cause):
    before = sorted(os.listdir())
    result = run(line, status=1)
    assert re.match(f"minicaffe: error: .*{cause}", result.err, re.DOTALL)
    assert sorted(os.listdir()) == before


@pytest.mark.spec("FILE-2", "FILE-3")
@pytest.mark.parametrize("line", ["show small.prototxt", "train --solver solver.prototxt"])
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("kernel_size: 3", "kernel_size: 3 stride: 0", '"conv".*stride'),
        ("num_output: 6", "num_output: 2000000000", '"fc".*too large'),
        ('"ReLU"', '"Relu"', 'Did you mean "ReLU"'),
    ],
)
def test_an_impossible_layer_is_named(run, edit, line, old, new, cause):
    edit("small.prototxt", old, new)
    assert re.search(f"small.prototxt.*{cause}", run(line, status=1).err, re.DOTALL)


@pytest.mark.spec("GPU-4")
@pytest.mark.parametrize(
    "line",
    [
        "train --solver solver.prototxt",
        f"test --model net.prototxt --weights {WEIGHTS}",
        "time --model net.prototxt",
    ],
)
def test_a_gpu_that_is_not_there_is_an_error(run, line):
    assert re.search("GPU|CUDA|cuda", run(f"{line} --gpu 99", status=1).err)


def test_a_missing_extra_is_one_line(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "lmdb", None)
    (line,) = run("convert idx images.idx labels.idx out", status=1).err.splitlines()
    assert '"data" extra' in line


@pytest.mark.spec("CLI-7")
def test_escapes_and_markup_in_names_are_printed_as_text(run, edit, folder):
    name = r"[bold]$\\frac{$<b>\033[2J\n"
    for old in ("small", "conv", "accuracy"):
        edit("small.prototxt", f'"{old}"', f'"{old}{name}"')
    for line in [
        "train --solver solver.prototxt --plot curves.svg",
        "test --model small.prototxt --weights small_iter_20.caffemodel",
        "time --model small.prototxt --iterations 1",
        "show small.prototxt --operators",
        "show small_iter_20.caffemodel",
    ]:
        printed = run(line).out
        assert r"[bold]$\frac{$<b>\x1b[2J\n" in printed and "\x1b" not in printed
    assert "<b>" not in re.sub("<!--.*?-->", "", (folder / "curves.svg").read_text())


@pytest.mark.spec("CLI-7")
def test_a_name_that_the_output_cannot_encode_is_spelt_out(run, edit, monkeypatch):
    edit("small.prototxt", '"relu"', '"激活"')
    pipe = io.TextIOWrapper(io.BytesIO(), encoding="cp1252")
    monkeypatch.setattr(sys, "stdout", pipe)
    run("show small.prototxt")
    assert rb"\u6fc0\u6d3b" in pipe.buffer.getvalue()


def test_a_file_name_that_the_locale_cannot_spell_gets_a_message(folder):
    (folder / "cats.txt").write_text("猫.png 0\n", encoding="utf-8")
    ascii_only = {**os.environ, "LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    command = [sys.executable, "-m", "minicaffe", "convert", "images", "cats.txt", "cats"]
    done = subprocess.run(command, env=ascii_only, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("minicaffe: error:") and ".png" in done.stderr
