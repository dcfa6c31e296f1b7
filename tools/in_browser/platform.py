"""Making up for the two things that Python lacks in a browser: threads, and a deep stack."""

import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

# A `__getattr__` that calls itself uses the browser's own stack at each call, and Python cannot go
# on once that has overflowed. It must reach this limit first, to raise a RecursionError.
RECURSION_LIMIT = 300


def submit_at_once(_: object, job: Callable[..., object], /, *args: Any, **kwargs: Any) -> Any:
    """Do a thread pool's job now."""
    future: Future[object] = Future()
    try:
        future.set_result(job(*args, **kwargs))
    except Exception as error:
        future.set_exception(error)
    return future


def adapt() -> None:
    """Have each thread's work done at once, and end a runaway recursion in time."""
    ThreadPoolExecutor.submit = submit_at_once  # type: ignore[method-assign]
    sys.setrecursionlimit(RECURSION_LIMIT)
