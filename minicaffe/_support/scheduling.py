"""Two services for nets: timing one, and keeping Ctrl-C away from a scheduler."""

import _thread
import functools
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from minicaffe.errors import NetError

NetT = TypeVar("NetT")


def benchmark(net: Any, warmup_runs: int, main_runs: int, run_individual: bool) -> list[float]:
    """Return the mean milliseconds of a net's run, followed if asked by those of each operator."""
    if warmup_runs < 0 or main_runs < 1:
        raise NetError("A benchmark needs 0 or more warm-up runs and 1 or more timed runs.")

    def time_when_idle(*operators: Any) -> float:
        for operator in operators:
            operator.context.FinishDeviceComputation()
        return time.perf_counter()

    for _ in range(warmup_runs):
        net.Run()
    start = time_when_idle(*net.operators)
    for _ in range(main_runs):
        net.Run()
    seconds = [time_when_idle(*net.operators) - start]
    if run_individual:
        seconds += [0.0] * len(net.operators)
        for _ in range(main_runs):
            for index, operator in enumerate(net.operators, start=1):
                start = time.perf_counter()
                operator.Run()
                seconds[index] += time_when_idle(operator) - start
    return [1000 * total / main_runs for total in seconds]


def on_its_own_thread(run: Callable[[NetT], bool]) -> Callable[[NetT], bool]:
    """Wrap a net's `Run`, so that an interrupt sets its `_interrupted` and waits for it to end.

    Python raises an interrupt in the main thread, between any two steps. Inside a thread pool's
    own code that can leave a lock held for ever. So the main thread only makes single calls to C.
    """

    @functools.wraps(run)
    def wrapper(self: Any) -> bool:
        outcome: SimpleQueue[bool | BaseException] = SimpleQueue()
        busy, abandoned = _thread.allocate_lock(), False

        def work() -> None:
            sys.settrace(threading.gettrace())  # as `threading` would, for debuggers and coverage
            with busy:
                try:
                    outcome.put(not abandoned and run(self))
                except BaseException as error:
                    outcome.put(error)

        self._interrupted = False
        try:
            _thread.start_new_thread(work, ())
            result = None
            while result is None:  # it wakes now and then, since on Windows Ctrl-C ends no wait
                with suppress(Empty):
                    result = outcome.get(timeout=0.02)
        except (KeyboardInterrupt, SystemExit, Exception):
            self._interrupted = abandoned = True
            with busy:
                raise
        if isinstance(result, BaseException):
            raise result
        return result

    return wrapper
