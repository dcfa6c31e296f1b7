"""The two promises: programs keep working, and stored files keep opening."""

import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import minicaffe
from minicaffe import caffe, core, workspace
from minicaffe._support import settings
from spec_tests.project import public

STORED = Path(__file__).with_name("stored")


@pytest.fixture(scope="module")
def surface():
    """Listed in a new process, where no test has registered operators of its own."""
    program = "from spec_tests.project.public import surface; print(*surface(), sep='\\n')"
    command = [sys.executable, "-c", program]
    return set(subprocess.check_output(command, cwd=STORED.parents[2], text=True).splitlines())


@pytest.mark.spec("PKG-3")
def test_nothing_public_has_gone_or_changed(surface):
    assert "minicaffe.workspace.FeedBlob(1: arr)" in public.recorded()
    assert sorted(set(public.recorded()) - surface) == []


@pytest.mark.spec("PKG-3")
def test_nothing_became_public_by_accident(surface):
    new = sorted(surface - set(public.recorded()))
    assert new == [], "If these are meant to stay for ever: python -m spec_tests.project.public"


@pytest.mark.spec("PKG-3")
def test_every_module_of_the_first_release_still_imports():
    names = (STORED / "modules.txt").read_text(encoding="utf-8").split()
    assert {"minicaffe.arguments", "minicaffe.caffe.translate"} < set(names)
    for name in names:
        importlib.import_module(name)
    assert importlib.import_module("minicaffe.settings") is minicaffe.settings is settings


@pytest.mark.spec("PKG-4")
def test_the_stored_checkpoint_opens():
    load = core.CreateOperator("Load", [], [], db=str(STORED / "checkpoint.minidb"), load_all=True)
    workspace.RunOperatorOnce(load)
    assert len(workspace.Blobs()) == 6
    for name, expected in {
        "weights": np.arange(15, dtype=np.float32).reshape(3, 5) / 4,  # stored in four segments
        "halves": np.array([0.5, -2], np.float16),
        "optimizer_iteration": np.array([2**40], np.int64),
        "名字": np.array([b"one", b""], object),
    }.items():
        np.testing.assert_array_equal(workspace.FetchBlob(name), expected, strict=True)
    assert workspace.FetchBlob("note") == b"text"
    counter = ["iteration_mutex", "optimizer_iteration"]
    workspace.RunOperatorOnce(core.CreateOperator("AtomicIter", counter, counter[1]))
    assert workspace.FetchBlob("optimizer_iteration") == [2**40 + 1]


@pytest.mark.spec("PKG-4")
@pytest.mark.parametrize("ending", ["", ".h5"])
def test_the_stored_snapshot_resumes(monkeypatch, ending):
    """The loss is the sum of w·x with x = 2, so every gradient is 2; the rate is 1/8, momentum 1/2.

    The steps are then 1/4, 3/8 and 7/16, and the snapshot was taken after the second.
    """
    monkeypatch.chdir(STORED)
    solver = caffe.get_solver("solver.prototxt")
    solver.restore(f"snapshot_iter_2.solverstate{ending}")
    weights, start = solver.net.params["fc"][0].data, np.arange(6).reshape(2, 3)
    assert solver.iter == 2
    np.testing.assert_array_equal(weights, start - 1 / 4 - 3 / 8)
    solver.step(1)
    np.testing.assert_array_equal(weights, start - 1 / 4 - 3 / 8 - 7 / 16)
