"""Ctrl-C: making it wait until some work is whole.

Python can raise `KeyboardInterrupt` between any two steps of a program. Most code need not care,
since the next run writes its outputs again. What must not stop half way, such as renaming the two
files of a snapshot or handing out work to threads, runs inside `with uninterrupted():`.
"""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import FrameType

Handler = Callable[[int, FrameType | None], object]


def named(*names: str) -> list[int]:
    """Return those of some signals that this system has. Windows has no SIGHUP, for example."""
    return [getattr(signal, name) for name in names if hasattr(signal, name)]


_INTERRUPTS = named("SIGINT", "SIGTERM", "SIGALRM")


@contextmanager
def handling(numbers: Iterable[int], handler: Handler) -> Iterator[None]:
    """Use a handler inside this block. Python gives signals to the main thread only."""
    on_main = threading.current_thread() is threading.main_thread()
    previous = {number: signal.getsignal(number) for number in numbers if on_main}
    try:
        for number in previous:
            signal.signal(number, handler)
        yield
    finally:
        for number, old in previous.items():
            if signal.getsignal(number) is handler:  # The block may have chosen its own.
                signal.signal(number, old or signal.SIG_DFL)


@contextmanager
def uninterrupted() -> Iterator[Callable[[], None]]:
    """Hold Ctrl-C, or an alarm, back until the end of this block. A second one ends the wait.

    The block is given a function that lets it in earlier, at a point where it is safe to stop.
    """
    handlers = {n: found for n in _INTERRUPTS if callable(found := signal.getsignal(n))}
    held: list[tuple[int, FrameType | None]] = []
    inside = True

    def deliver() -> None:
        waiting, held[:] = list(held), []
        for number, frame in waiting:
            handlers[number](number, frame)

    def hold(number: int, frame: FrameType | None) -> None:
        held.append((number, frame))
        if len(held) > 1 or not inside:
            deliver()

    try:
        with handling(handlers, hold):
            yield deliver
    finally:
        inside = False
        deliver()
