"""How many threads BLAS may use.

BLAS's count is also the limit for our own threads, so OMP_NUM_THREADS and threadpoolctl govern
both. But BLAS's threads wait for each other by spinning, which wastes most of the time when other
programs want the cores. So the engine holds BLAS to one thread while it computes.
"""

import functools
import importlib
import os
import sys
import threading
from collections.abc import Callable
from typing import Any, Protocol, TypeVar, cast

Result = TypeVar("Result")
Gemm = TypeVar("Gemm", bound=Callable[..., None])

# BLAS keeps a product of fewer multiply-adds than this on one thread by itself.
SMALL_PRODUCT = 200_000
# A product of this many takes so long that BLAS's threads lose little by spinning.
HUGE_PRODUCT = 5_000_000_000


class _Library(Protocol):
    """One of threadpoolctl's controllers."""

    internal_api: str

    def get_num_threads(self) -> int: ...
    def set_num_threads(self, count: int, /) -> object: ...


_chosen: int | None = None
_before_choice: dict[_Library, int] = {}
# The threads that are holding BLAS back, each with the counts that BLAS is to have again.
_holders: dict[int, dict[_Library, int]] = {}
_lock = threading.RLock()


def choose(count: int | None) -> None:
    """Give BLAS a count, or with None the one that it had before."""
    global _chosen, _before_choice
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
    if limits:
        return min(limits)
    # Apple's Accelerate, for one, has no count that we can read.
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return (asked.isdecimal() and int(asked)) or os.cpu_count() or 1


def with_limit(limit: int, job: Callable[[], Result]) -> Result:
    """Call `job` with BLAS on at most so many threads, and then give BLAS its own count back."""
    me = threading.get_ident()

    def hold_and_call() -> Result:
        with _lock:
            _holders[me] = _counts()
            for library, count in _holders[me].items():
                if count > limit and library.get_num_threads() > limit:
                    _set(library, limit)
        return job()

    return job() if me in _holders else and_always(hold_and_call, lambda: _let_go(me))


def within_callers_limit(job: Callable[[], None]) -> None:
    """Call `job` for another thread, which is holding BLAS to one. MKL must be told again."""
    return job() if all(map(_is_shared, _libraries())) else with_limit(1, job)


def without_spinning(gemm: Gemm) -> Gemm:
    """Wrap `caffe_cpu_gemm`, so that only a huge product is given BLAS's threads."""

    @functools.wraps(gemm)
    def wrapped(
        TransA: bool, TransB: bool, M: int, N: int, K: int, *rest: Any, **by_name: Any
    ) -> None:
        work = int(M) * int(N) * int(K)
        if work < SMALL_PRODUCT:
            return gemm(TransA, TransB, M, N, K, *rest, **by_name)
        limit = 1 if work < HUGE_PRODUCT else num_threads()
        return with_limit(limit, lambda: gemm(TransA, TransB, M, N, K, *rest, **by_name))

    return cast(Gemm, wrapped)


def and_always(job: Callable[[], Result], clean_up: Callable[[], None]) -> Result:
    """Call `job` and then `clean_up`, which must be safe to call more than once.

    A `finally` clause would not do, because Ctrl-C can strike in the middle of one.
    """
    try:
        result = job()
        clean_up()
    except BaseException:
        while True:
            try:
                clean_up()
                break
            except KeyboardInterrupt:
                pass
        raise
    return result


@functools.cache
def _libraries() -> list[_Library]:
    """Find the BLAS libraries of this process."""
    if sys.platform == "emscripten":  # a browser has no threads
        return []
    # Imported here because `import minicaffe` is to load nothing but numpy and protobuf.
    controller = importlib.import_module("threadpoolctl").ThreadpoolController()
    libraries: list[_Library] = controller.select(user_api="blas").lib_controllers
    return libraries


def _is_shared(library: _Library) -> bool:
    """Say whether a library has one count for the process, and not one for each calling thread."""
    kind = library.internal_api, getattr(library, "threading_layer", "")
    return kind[0] != "mkl" and kind != ("openblas", "openmp")


def _counts() -> dict[_Library, int]:
    """Return the count that each library would have for this thread, if nobody were holding it."""
    if own := _holders.get(threading.get_ident()):
        return dict(own)
    other = next(iter(_holders.values()), None)
    return {
        library: other[library] if other and _is_shared(library) else library.get_num_threads()
        for library in _libraries()
    }


def _set(library: _Library, count: int) -> None:
    """Set a count. threadpoolctl 3.8 obeys only the first thread to do so, until told to forget."""
    forget_owner = getattr(library, "clear_controlling_thread", lambda force: None)
    forget_owner(force=True)
    library.set_num_threads(count)
    forget_owner(force=True)


def _let_go(thread: int) -> None:
    """End a thread's hold. A count that all threads share goes back when the last one lets go."""
    with _lock:
        for library, count in _holders.get(thread, {}).items():
            if count > 1 and (len(_holders) == 1 or not _is_shared(library)):
                _set(library, count)
        _holders.pop(thread, None)


def _after_fork() -> None:
    """A child has none of its parent's other threads, so let go of whatever they held."""
    global _lock
    _lock = threading.RLock()
    for thread in list(_holders):
        _let_go(thread)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
