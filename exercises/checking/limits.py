"""Stop an answer that runs too long or takes too much memory.

It is processor time that counts, so a busy machine fails nobody.
"""

import _thread
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from exercises.checking.failure import OutOfTime

LARGEST_FILE = 2**20  # bytes. The longest of our own answers has a fiftieth of that.
MEMORY = 2 * 2**30  # bytes that one check may add to its process


@contextmanager
def memory_limit() -> Iterator[None]:
    """Have an allocation past the limit raise MemoryError. Only Linux enforces such a limit."""
    if sys.platform == "linux":
        import resource

        in_use = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        before = soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        if soft == resource.RLIM_INFINITY or soft > in_use + MEMORY:
            resource.setrlimit(resource.RLIMIT_DATA, (in_use + MEMORY, hard))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_DATA, before)
    else:
        yield


@contextmanager
def time_limit(seconds: float, in_python: bool = True) -> Iterator[None]:
    """Raise `OutOfTime` where the code stands. A kernel cannot raise, so its process ends."""
    if sys.platform == "emscripten":  # the page that shows the course has a limit of its own
        yield
    elif sys.platform == "win32":
        yield from _by_a_thread(3 * seconds)  # imports, which count too, are slow there
    else:

        def interrupt(*_: object) -> None:
            signal.signal(signal.SIGPROF, signal.SIG_DFL)  # for code that catches everything
            raise OutOfTime

        before = signal.signal(signal.SIGPROF, interrupt if in_python else signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_PROF, seconds, seconds)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            signal.signal(signal.SIGPROF, before)


def _by_a_thread(seconds: float) -> Iterator[None]:
    """Windows has no timer that sends a signal, so a thread watches the clock."""
    done, deadline = threading.Event(), time.process_time() + seconds

    def interrupt(*_: object) -> None:
        raise OutOfTime

    def watch() -> None:
        while not done.wait(0.5):
            if time.process_time() > deadline:
                _thread.interrupt_main(signal.SIGTERM)
                return

    before = signal.signal(signal.SIGTERM, interrupt)
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()
        signal.signal(signal.SIGTERM, before)
