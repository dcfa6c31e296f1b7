"""NET-7 and NET-4: an interrupt at any moment, and a fork."""

import gc
import itertools
import multiprocessing
import signal
import sys

import numpy as np
import pytest

import minicaffe
from minicaffe import core, workspace
from spec_tests.harness.running import assert_close, floats, normal


class Interrupter:
    """Presses Ctrl-C at the n-th call or return, which is where Python looks for a signal."""

    def __init__(self, moment):
        self.left = moment

    def __call__(self, frame, event, argument):
        self.left -= event in ("call", "c_return")
        if self.left == 0:
            sys.setprofile(None)
            signal.getsignal(signal.SIGINT)(signal.SIGINT, frame)


@pytest.fixture
def no_collection():
    """The garbage collector calls other libraries' code, where Python drops an exception."""
    gc.disable()
    with np.errstate():  # an interrupt in numpy's own `errstate` must not reach later tests
        yield
    gc.enable()


@pytest.mark.spec("NET-7")
@pytest.mark.usefixtures("no_collection")
@pytest.mark.parametrize("type", ["simple", "dag"])
def test_an_interrupt_while_shapes_change_arrives_and_the_next_run_is_right(rng, type):
    net = core.Net("interrupted")
    net.Proto().type = type
    net.Relu(net.FC(["x", "w", "b"], "h"), "y")
    small, large, w, b = normal(rng, 2, 3), normal(rng, 7, 3), normal(rng, 4, 3), normal(rng, 4)
    for moment in itertools.count(1):
        before, after = (small, large) if moment % 2 else (large, small)
        workspace.ResetWorkspace()
        workspace.blobs.update(x=before, w=w, b=b)
        workspace.CreateNet(net)
        workspace.RunNet(net)
        workspace.FeedBlob("x", after)
        interrupter, arrived = Interrupter(moment), False
        try:
            sys.setprofile(interrupter)
            workspace.RunNet(net)
            sys.setprofile(None)
        except KeyboardInterrupt:
            arrived = True
        workspace.RunNet(net)
        assert_close(workspace.FetchBlob("y"), np.maximum(after @ w.T + b, 0))
        if interrupter.left > 0:  # the run was over before that moment came
            break
        assert arrived
    assert moment > 5


def in_a_fork(function):
    fork = multiprocessing.get_context("fork")
    results = fork.Queue()
    fork.Process(target=lambda: results.put(function()), daemon=True).start()
    return results.get(timeout=30)


@pytest.mark.posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.spec("NET-4", "CTX-3")
def test_a_forked_process_runs_a_dag_and_draws_numbers_of_its_own():
    minicaffe.seed(None)
    net = core.Net("forked")
    net.Proto().type = "dag"
    net.Add(["x", net.GaussianFill("x", "noise")], "y")
    workspace.FeedBlob("x", floats(1, 2, 3))
    workspace.CreateNet(net)

    def draw():
        workspace.RunNet(net)
        return tuple(workspace.FetchBlob("y"))

    assert len({draw(), in_a_fork(draw), in_a_fork(draw), draw()}) == 4
