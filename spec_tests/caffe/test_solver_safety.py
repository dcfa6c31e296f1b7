"""Training never destroys a result, and never pretends to learn."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from minicaffe import caffe
from minicaffe.caffe.files.weights import read_state, read_weights
from minicaffe.errors import FileError, MinicaffeWarning, NetError
from minicaffe.proto.caffe_pb2 import SolverParameter
from spec_tests.caffe.nets import dense, make_solver, parse
from spec_tests.recorded.caffe_cases import inputs, layer

# The loss is w·x + b, so in each step the bias falls by the rate.
SLOPE = inputs(x=[1, 1]) + dense("x", "y", 1, "loss_weight: 1", filler="value: 0")
SAVES = 'snapshot_prefix: "s" max_iter: 4 snapshot: 2'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stored(state):
    """Return the bias that a state leads to, and the last step that the state remembers."""
    found = read_state(state)
    return read_weights(found.weights)[0].blobs[1].values.item(), found.history[1].values.item()


@pytest.mark.spec("SOLVER-2")
@pytest.mark.parametrize(("kind", "suffix"), [("BINARYPROTO", ""), ("HDF5", ".h5")])
def test_each_earlier_run_is_moved_aside_and_still_resumes(kind, suffix):
    make_solver(SLOPE, f"{SAVES} snapshot_format: {kind} base_lr: 1").solve()
    for rate in (2, 3):
        with pytest.warns(MinicaffeWarning, match=f'"s_earlier_{rate - 1}"'):
            make_solver(SLOPE, f"{SAVES} snapshot_format: {kind} base_lr: {rate}").solve()
    for rate, place in enumerate(["s_earlier_1", "s_earlier_2", "."], 1):
        for step in (2, 4):
            assert stored(f"{place}/s_iter_{step}.solverstate{suffix}") == (-rate * step, rate)


@pytest.mark.spec("SOLVER-2")
@pytest.mark.filterwarnings("ignore:An earlier")
def test_runs_that_save_at_once_each_keep_a_matching_pair():
    solvers = [make_solver(SLOPE, f'snapshot_prefix: "s" base_lr: {rate}') for rate in range(1, 9)]
    for solver in solvers:
        solver.step(1)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(caffe.Solver.snapshot, solvers))
    found = sorted(map(stored, Path().rglob("*.solverstate")))
    assert found == [(-rate, rate) for rate in range(8, 0, -1)]


@pytest.mark.spec("SOLVER-2", "FILE-4")
def test_a_failed_save_changes_no_file_and_ends_training_only_if_it_is_the_last(monkeypatch):
    def write_state(*arguments):
        if solver.iter in full:
            raise OSError(28, "No space left on device")
        real(*arguments)

    make_solver(SLOPE, f"{SAVES} max_iter: 2 base_lr: 1").solve()
    real, full, solver = caffe.solver.write_state, [2, 6], make_solver(SLOPE, f"{SAVES} base_lr: 3")
    monkeypatch.setattr(caffe.solver, "write_state", write_state)
    with pytest.warns(MinicaffeWarning, match="No space left on device. Training goes on"):
        solver.solve()
    assert (stored("s_iter_2.solverstate"), stored("s_iter_4.solverstate")) == ((-2, 1), (-12, 3))
    solver.param.max_iter, solver.param.snapshot_after_train = 6, False
    with pytest.raises(FileError, match="s_iter_6"), pytest.warns(MinicaffeWarning):
        solver.solve()
    assert len(os.listdir()) == 4


@pytest.mark.spec("SOLVER-2")
def test_a_name_that_cannot_be_written_is_found_before_the_work():
    solver = make_solver(SLOPE, f'max_iter: 5 snapshot_prefix: "{"s" * 250}"')
    with pytest.raises(FileError, match="Cannot write"):
        solver.solve()
    assert solver.iter == 0


@pytest.mark.spec("SOLVER-3")
def test_a_loss_of_nan_ends_training_and_the_steps_before_it_are_saved():
    def stepped(solver):
        solver.net.blobs["x"].data[...] = np.nan if solver.iter == 3 else 0

    solver = make_solver(SLOPE, 'snapshot_prefix: "s" max_iter: 9 base_lr: 1')
    solver.reporter.stepped = stepped
    with pytest.raises(NetError, match="iteration 3, with NaN or infinity in the loss"):
        solver.solve()
    assert stored("s_iter_3.solverstate") == (-3, 1)
    solver.net.params["y"][0].data[...] = np.inf
    with pytest.raises(NetError, match='in layer "y"'):
        solver.snapshot()


@pytest.mark.spec("SOLVER-3")
@pytest.mark.parametrize(
    "layers",
    [
        dense("x", "y"),
        dense("x", "y", settings="loss_weight: 0"),
        dense("x", "y", settings="loss_weight: 1 param { lr_mult: 0 } param { lr_mult: 0 }"),
        dense("x", "y") + layer("Threshold", "y", "z", "loss_weight: 1"),
        dense("x", "y") + layer("TanH", "y", "z", "loss_weight: 1 propagate_down: false"),
        dense("x", "y") + layer("TanH", "x", "z", "loss_weight: 1"),
    ],
)
def test_a_net_that_cannot_learn_is_refused(layers):
    with pytest.raises(NetError, match="No gradient reaches any parameter"):
        make_solver(inputs(x=[1, 1]) + layers)


@pytest.mark.spec("SOLVER-3")
def test_a_solver_needs_a_base_lr_and_solve_a_max_iter():
    with pytest.raises(NetError, match="base_lr"):
        caffe.get_solver(SolverParameter(net_param=parse(SLOPE), lr_policy="fixed"))
    with pytest.raises(NetError, match="max_iter"):
        make_solver(SLOPE).solve()
