"""Threads: a pool of our own, and how many BLAS may use.

numpy lets go of Python's lock while it works, so threads do compute at once. BLAS has threads of
its own, but they help only inside a matrix product, and they wait for each other by spinning, which
wastes the cores that other work could use. So BLAS is held to one thread while an operator runs,
and each of our threads takes a share of the whole job. BLAS's own count is the limit for ours, so
OMP_NUM_THREADS and threadpoolctl govern both.
"""

import functools
import importlib
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext, suppress
from queue import SimpleQueue
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from minicaffe.interrupts import uninterrupted

Item = TypeVar("Item")
Result = TypeVar("Result")
Gemm = TypeVar("Gemm", bound=Callable[..., None])
Library: TypeAlias = Any  # threadpoolctl's controller of one BLAS

HAS_THREADS = sys.platform != "emscripten"  # a browser has none
# BLAS keeps a product of fewer multiply-adds than this on one thread by itself.
SMALL_PRODUCT = 200_000
# A product of this many takes so long that BLAS's threads lose little by spinning.
HUGE_PRODUCT = 5_000_000_000
# Waking a thread, and moving its results between the caches of two cores, takes about as long as
# this many multiply-adds: 0.2 ms on a virtual machine. So less is not worth sharing.
LEAST_SHARE = 12_000_000
# A pass over an element takes about as long as this many multiply-adds in a gemm.
PASS = 15


class Pool:
    """A `ThreadPoolExecutor` that also works in a forked process, and where no thread can start."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._executors: dict[int, ThreadPoolExecutor] = {}  # a child has none of its parent's

    def submit(self, job: Callable[..., Result], *args: object) -> Future[Result]:
        """Have a thread call `job(*args)`. With no threads, call it now."""
        if not HAS_THREADS:
            done: Future[Result] = Future()
            done.set_result(job(*args))
            return done
        if os.getpid() not in self._executors:
            self._executors[os.getpid()] = ThreadPoolExecutor(self._size, "minicaffe")
        return self._executors[os.getpid()].submit(job, *args)

    @contextmanager
    def jobs(self) -> Iterator[Callable[..., Future[Any]]]:
        """Give a block a `submit` of its own. When the block ends, none of its jobs is running.

        That holds after an error too: jobs that have not started are dropped, and the others are
        waited for. Ctrl-C waits for the block's next job, or for its end.
        """
        submitted: list[Future[Any]] = []
        with uninterrupted() as let_interrupt_in:

            def submit(job: Callable[..., object], *args: object) -> Future[Any]:
                let_interrupt_in()
                submitted.append(self.submit(job, *args))
                return submitted[-1]

            try:
                yield submit
            finally:
                wait([future for future in submitted if not future.cancel()])


class _Helpers:
    """Threads that sleep until there is a request.

    `Pool` would do, but its futures and its care for Ctrl-C cost an operator a tenth of a
    millisecond. A `SimpleQueue` takes a request in one step, which nothing can interrupt.
    """

    def __init__(self) -> None:
        self.count = 0
        self.requests: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def ask(self, requests: Sequence[Callable[[], None]]) -> None:
        """Have a thread take each request, as far as the system lets threads start."""
        with suppress(RuntimeError):
            while self.count < len(requests):
                threading.Thread(target=self.serve, name="minicaffe", daemon=True).start()
                self.count += 1
        for request in requests[: self.count]:
            self.requests.put(request)

    def serve(self) -> None:
        """Answer requests for ever."""
        np.seterr(all="ignore")  # as in an operator
        while True:
            self.requests.get()()


_helpers = _Helpers()


def for_each(job: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """Call `job` on every item, on up to so many threads, and return the results in order.

    The caller takes items from the front, and its helpers take them from the back. It does not
    wait for a helper to start, so on a busy machine it simply does them all.
    """
    if min(threads, len(items)) <= 1:
        with one_blas_thread():
            return [job(item) for item in items]
    me = threading.get_ident()
    was_holding, waiting = me in _holders, deque(range(len(items)))
    results: dict[int, Result] = {}
    errors: list[BaseException] = []
    at_work = [threading.Lock() for _ in range(min(threads, len(items)) - 1)]  # a helper holds one

    def take(pop: Callable[[], int]) -> None:
        while not errors:
            try:
                index = pop()
            except IndexError:
                return
            results[index] = job(items[index])

    def assist(lock: "threading.Lock") -> None:
        with lock:
            try:
                if waiting:  # Only some BLAS libraries keep a count for each thread.
                    with nullcontext() if all(map(_is_shared, _libraries())) else one_blas_thread():
                        take(waiting.pop)
            except BaseException as error:
                errors.append(error)

    def stop() -> None:
        """Let no item start, and wait for those that have. Nothing may write after we return."""
        waiting.clear()
        for lock in at_work:
            with lock:
                pass
        if not was_holding:
            _let_go(me)

    try:
        _hold(me)
        _helpers.ask([functools.partial(assist, lock) for lock in at_work])
        take(waiting.popleft)
        stop()
    except BaseException:  # not `finally`, since Ctrl-C may also come in the middle of `stop`
        with uninterrupted():
            stop()
        raise
    if errors:
        raise errors.pop()
    return [results[index] for index in range(len(items))]


def thread_count(work: int) -> int:
    """Return how many threads a job of so many multiply-adds should have."""
    return 1 if work < 2 * LEAST_SHARE else min(num_threads(), work // LEAST_SHARE)


def split(total: int, parts: int) -> list[slice]:
    """Cut range(total) into at most `parts` slices, as equal as can be, and none empty."""
    parts = min(parts, total)
    return [slice(total * part // parts, total * (part + 1) // parts) for part in range(parts)]


def blocks(total: int, most: int, threads: int) -> list[slice]:
    """Cut range(total) into slices of at most `most`, in a number that the threads share evenly."""
    rounds = -(-total // (max(most, 1) * threads))
    return split(total, rounds * threads)


_lock = threading.RLock()
_chosen: int | None = None
_before_choice: dict[Library, int] = {}
# The threads that are holding BLAS to one, each with the counts that BLAS is to have again.
_holders: dict[int, dict[Library, int]] = {}


def set_num_threads(count: int | None) -> None:
    """Set how many threads the CPU computes on, in BLAS too. None restores the default.

    The default is the number that BLAS started with, which OMP_NUM_THREADS sets.
    """
    global _chosen, _before_choice
    if count is not None and count < 1:
        raise ValueError(f"The number of threads must be at least 1, not {count}.")
    with _lock:
        if _chosen is None:
            _before_choice = _counts()
        _chosen = count
        for library, default in _before_choice.items():
            _set(library, count or default)
            for counts in _holders.values():
                counts[library] = count or default


def num_threads() -> int:
    """Return how many threads the CPU may compute on at this moment."""
    with _lock:
        limits = [*_counts().values(), *([_chosen] if _chosen else [])]
    if limits or not HAS_THREADS:
        return min(limits) if HAS_THREADS else 1
    # Apple's Accelerate, for one, has no count that we can read.
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return (asked.isdecimal() and int(asked)) or os.cpu_count() or 1


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread inside this block.

    threadpoolctl's own `limit` cannot do this. Where the blocks of two threads overlap, the second
    would note the first one's limit as the count to go back to.
    """
    me = threading.get_ident()
    if me in _holders:
        yield
        return
    try:
        _hold(me)
        yield
    finally:
        _let_go(me)


def without_spinning(gemm: Gemm) -> Gemm:
    """Wrap `caffe_cpu_gemm`, so that only a huge product is given BLAS's threads."""

    @functools.wraps(gemm)
    def wrapped(
        TransA: bool, TransB: bool, M: int, N: int, K: int, *rest: Any, **by_name: Any
    ) -> None:
        if not SMALL_PRODUCT <= int(M) * int(N) * int(K) < HUGE_PRODUCT:
            return gemm(TransA, TransB, M, N, K, *rest, **by_name)
        with one_blas_thread():
            return gemm(TransA, TransB, M, N, K, *rest, **by_name)

    return cast(Gemm, wrapped)


@functools.cache
def _libraries() -> list[Library]:
    """Find the BLAS libraries of this process."""
    if not HAS_THREADS:
        return []
    # Imported here because `import minicaffe` is to load nothing but numpy and protobuf.
    controller = importlib.import_module("threadpoolctl").ThreadpoolController()
    return list(controller.select(user_api="blas").lib_controllers)


def _is_shared(library: Library) -> bool:
    """Say whether a library has one count for the process, and not one for each calling thread."""
    kind = library.internal_api, getattr(library, "threading_layer", "")
    return kind[0] != "mkl" and kind != ("openblas", "openmp")


def _counts() -> dict[Library, int]:
    """Return the count that each library would have for this thread, if nobody were holding it."""
    if own := _holders.get(threading.get_ident()):
        return dict(own)
    other = next(iter(_holders.values()), None)
    return {
        library: other[library] if other and _is_shared(library) else library.get_num_threads()
        for library in _libraries()
    }


def _set(library: Library, count: int) -> None:
    """Set a count. threadpoolctl 3.8 obeys only the first thread to do so, until told to forget."""
    forget_owner = getattr(library, "clear_controlling_thread", lambda force: None)
    forget_owner(force=True)
    library.set_num_threads(count)
    forget_owner(force=True)


def _hold(thread: int) -> None:
    """Begin a thread's hold, unless it has one."""
    with _lock:
        if thread not in _holders:
            _holders[thread] = _counts()
            for library, count in _holders[thread].items():
                if count > 1 and (len(_holders) == 1 or not _is_shared(library)):
                    _set(library, 1)


def _let_go(thread: int) -> None:
    """End a thread's hold. A count that all threads share goes back when the last one lets go."""
    with _lock:
        for library, count in _holders.get(thread, {}).items():
            if count > 1 and (len(_holders) == 1 or not _is_shared(library)):
                _set(library, count)
        _holders.pop(thread, None)


def _after_fork() -> None:
    """A child has none of its parent's other threads, so let go of whatever they held."""
    global _lock, _helpers
    _lock, _helpers = threading.RLock(), _Helpers()
    for thread in list(_holders):
        _let_go(thread)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
