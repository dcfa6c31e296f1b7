"""The limit on threads, interrupts, forks, and a machine with no core to spare."""

import itertools
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl

import minicaffe
from minicaffe import core, threads
from minicaffe.workspace import Workspace

pytestmark = pytest.mark.spec("SPEED-3")


class FakeBlas:
    """A library as threadpoolctl shows it. MKL keeps a count for each calling thread."""

    def __init__(self, internal_api):
        self.internal_api, self.counts = internal_api, {}

    def owner(self):
        return threading.current_thread() if self.internal_api == "mkl" else None

    def get_num_threads(self):
        return self.counts.get(self.owner(), 4)

    def set_num_threads(self, count):
        self.counts[self.owner()] = count


@pytest.fixture(params=["openblas", "mkl"])
def library(request, monkeypatch):
    fake = FakeBlas(request.param)
    monkeypatch.setattr(threads, "_libraries", lambda: [fake])
    return fake


def blas_threads():
    pools = threadpoolctl.threadpool_info()
    return {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"}


def one_count_for_all_threads():
    """True of the OpenBLAS in numpy's wheels, and not of the MKL that Anaconda's numpy has."""
    return all(map(threads._is_shared, threads._libraries()))


def large_net(net_type="simple"):
    """Return a function that runs a net with work for several threads, and gives its gradients."""
    rng, workspace, net = np.random.default_rng(5), Workspace(), core.Net("large")
    net.Proto().type = net_type
    shapes = {"x": (40, 20, 32, 13), "w": (30, 20, 5, 4), "v": (70, 30 * 27 * 9), "b": (70,)}
    for name, shape in shapes.items():
        workspace.FeedBlob(name, rng.standard_normal(shape, np.float32))
    pooled = net.MaxPool(net.Conv(["x", "w"], "y"), "pooled", kernel=2)
    gradients = net.AddGradientOperators([net.FC([pooled, "v", "b"], "out")])
    workspace.CreateNet(net)

    def run():
        workspace.RunNet(str(net))
        return [workspace.FetchBlob(gradients[name]) for name in shapes]

    return run


def assert_identical(first, second):
    for one, other in zip(first, second, strict=True):
        np.testing.assert_array_equal(one, other)


@pytest.fixture
def helpers_asked(monkeypatch):
    """A list of how many helpers each shared job asked for."""
    minicaffe.use_fast_paths(True)
    asked, ask = [], threads._helpers.ask
    monkeypatch.setattr(threads._helpers, "ask", lambda jobs: asked.append(len(jobs)) or ask(jobs))
    return asked


@pytest.mark.parametrize("net_type", ["simple", "dag"])
def test_a_new_count_holds_for_a_net_that_exists(helpers_asked, net_type):
    minicaffe.set_num_threads(3)
    run, before = large_net(net_type), blas_threads()
    assert_identical(run(), run())
    assert max(helpers_asked) == 2 or (net_type == "dag" and not one_count_for_all_threads())
    assert blas_threads() == before <= {3}
    minicaffe.set_num_threads(1)
    helpers_asked.clear()
    assert_identical(run(), large_net()())
    assert helpers_asked == []
    assert blas_threads() <= {1}


def test_the_users_own_limit_holds_and_is_given_back(helpers_asked):
    minicaffe.set_num_threads(3)
    large_net("dag")()
    run, before = large_net("dag" if one_count_for_all_threads() else "simple"), blas_threads()
    run()
    helpers_asked.clear()
    with threadpoolctl.threadpool_limits(1):
        run()
        assert blas_threads() <= {1}
    assert blas_threads() == before
    assert helpers_asked == [] or not before  # it has no say over Accelerate


def test_any_thread_may_set_the_count():
    minicaffe.set_num_threads(3)
    with ThreadPoolExecutor(1) as other:
        other.submit(minicaffe.set_num_threads, 2).result()
        assert threads.num_threads() == 2
        assert blas_threads() <= {2} or not one_count_for_all_threads()
        minicaffe.set_num_threads(1)
        assert other.submit(threads.num_threads).result() == 1


@pytest.mark.parametrize("count", [1, 3])
def test_that_many_threads_work_at_once_with_blas_on_one(library, count):
    minicaffe.set_num_threads(count)
    all_there = threading.Barrier(count, timeout=30)

    def job(item):
        all_there.wait()
        return threading.get_ident(), item, library.get_num_threads()

    who, items, counts = zip(
        *threads.for_each(job, range(6), threads.thread_count(10**12)), strict=True
    )
    assert (len(set(who)), items, set(counts)) == (count, tuple(range(6)), {1})
    assert library.get_num_threads() == count
    minicaffe.set_num_threads(None)
    assert library.get_num_threads() == 4


def test_operators_that_overlap_give_the_count_back(library):
    entered, leave = threading.Event(), threading.Event()

    def second():
        with threads.one_blas_thread():
            entered.set()
            assert leave.wait(30)
            return library.get_num_threads(), threads.num_threads()

    with ThreadPoolExecutor(1) as other:
        with threads.one_blas_thread():
            inside = other.submit(second)
            assert entered.wait(30)
        leave.set()
        assert inside.result() == (1, 4)
        assert library.get_num_threads() == other.submit(library.get_num_threads).result() == 4


@pytest.mark.parametrize(("value", "count"), [("3", 3), ("2,1", 2), ("", 7), ("0", 7), ("x", 7)])
def test_with_no_blas_to_ask_the_environment_decides(monkeypatch, value, count):
    monkeypatch.setattr(threads, "_libraries", list)
    monkeypatch.setattr("os.cpu_count", lambda: 7)
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert threads.num_threads() == count
    minicaffe.set_num_threads(5)
    assert threads.num_threads() == 5


def test_a_bad_count_is_refused():
    with pytest.raises(ValueError, match="at least 1, not 0"):
        minicaffe.set_num_threads(0)


@pytest.mark.parametrize("on_helper", [False, True])
def test_an_error_on_either_thread_reaches_the_caller(on_helper):
    both_there, caller = threading.Barrier(2, timeout=30), threading.current_thread()

    def job(_):
        both_there.wait()
        return 1 / ((threading.current_thread() is caller) == on_helper)

    with pytest.raises(ZeroDivisionError):
        threads.for_each(job, [0, 1], 2)
    assert threads.for_each(abs, [-1, -2, -3], 2) == [1, 2, 3]


def test_ctrl_c_at_any_call_leaves_no_thread_working_and_blas_as_it_was(library):
    """Python handles a signal as a function starts or returns. Try each such moment."""
    working = set()

    def job(item):
        if threading.current_thread() is not threading.main_thread():
            working.add(item)
            time.sleep(0.002)
            working.discard(item)
        time.sleep(0.0005)

    def interrupt(frame, event, _):
        if event in ("call", "c_return") and next(countdown) == 0:
            signal.getsignal(signal.SIGINT)(signal.SIGINT, frame)

    threads.for_each(abs, [0, 1], 2)
    for moment in itertools.count():
        countdown = itertools.count(moment, -1)
        try:
            sys.setprofile(interrupt)
            threads.for_each(job, range(3), 2)
            sys.setprofile(None)
            break
        except KeyboardInterrupt:
            assert not working
            assert library.get_num_threads() == 4
    assert moment > 30


@pytest.mark.posix
def test_a_forked_child_has_threads_and_blas_of_its_own():
    program = """
import os, threading, threadpoolctl, minicaffe
from minicaffe import threads
minicaffe.set_num_threads(2)
before, three, two = threadpoolctl.threadpool_info(), threading.Barrier(3), threading.Barrier(2)
job = lambda _: (three.wait(30), three.wait(30))
threading.Thread(target=threads.for_each, args=(job, [0, 1], 2)).start()
three.wait(30)  # the fork comes in the middle of another thread's operator
if os.fork() == 0:
    together = sorted(threads.for_each(two.wait, [30, 30], 2))
    print(together, threadpoolctl.threadpool_info() == before, flush=True)
    os._exit(0)
three.wait(30)
os.wait()
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[0, 1] True\n"


@pytest.mark.spec("SPEED-6")
@pytest.mark.parametrize("trouble", ["cannot start", "never gets a core"])
def test_the_caller_does_the_work_of_a_helper_that(monkeypatch, trouble):
    def start(_):
        if trouble == "cannot start":
            raise RuntimeError("can't start new thread")

    minicaffe.use_fast_paths(True)
    minicaffe.set_num_threads(3)
    run = large_net()
    expected = run()
    monkeypatch.setattr(threads, "_helpers", threads._Helpers())
    monkeypatch.setattr(threading.Thread, "start", start)
    assert_identical(run(), expected)


@pytest.mark.spec("SPEED-6")
@pytest.mark.parametrize(("sizes", "count"), [((300, 200, 100), 1), ((3000, 2000, 1000), 4)])
def test_only_a_huge_product_gets_the_threads_of_blas(library, sizes, count):
    seen = []
    product = threads.without_spinning(lambda *_: seen.append(library.get_num_threads()))
    product(False, False, *sizes)
    assert (seen, library.get_num_threads()) == ([count], 4)


@pytest.mark.spec("SPEED-6")
def test_the_plain_operators_hold_blas_to_one_thread(library, monkeypatch):
    seen, matmul = set(), np.matmul
    monkeypatch.setattr(
        np, "matmul", lambda *a, **k: seen.add(library.get_num_threads()) or matmul(*a, **k)
    )
    minicaffe.use_fast_paths(False)
    large_net()()
    assert seen == {1}
