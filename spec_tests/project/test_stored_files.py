"""What users stored with an earlier release keeps opening."""

from pathlib import Path

import numpy as np
import pytest

from minicaffe import caffe, core, workspace

STORED = Path(__file__).with_name("stored")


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
