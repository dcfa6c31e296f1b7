"""Sharing an operator's work among threads.

BLAS has threads of its own, but they help only inside a gemm, and afterwards they spin and keep a
core from anything else. So BLAS is held to one thread, and each of ours takes a share of the whole
job: copies, gemm and all. numpy lets go of Python's lock while it works, so they do run at once.
"""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

import numpy as np

from minicaffe._support import settings

Item = TypeVar("Item")
Result = TypeVar("Result")

# Waking a thread takes about as long as this many multiply-adds, so less is not worth sharing.
LEAST_SHARE = 2_000_000
# A pass over an element takes about as long as this many multiply-adds in a gemm.
PASS = 10


def _start() -> None:
    global _helpers, _turn
    _helpers = ThreadPoolExecutor(max_workers=256, thread_name_prefix="minicaffe")
    # BLAS's thread count belongs to the process, so operators of a dag net take turns here.
    _turn = threading.Lock()


_helpers: ThreadPoolExecutor
_turn: threading.Lock
_start()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start)  # a forked child has none of its parent's threads


def thread_count(work: int) -> int:
    """Return how many threads a job of so many multiply-adds should have."""
    return 1 if work < 2 * LEAST_SHARE else min(settings.num_threads(), work // LEAST_SHARE)


def split(total: int, parts: int) -> list[slice]:
    """Cut range(total) into at most `parts` slices, as equal as can be, and none empty."""
    parts = min(parts, total)
    return [slice(total * part // parts, total * (part + 1) // parts) for part in range(parts)]


def blocks(total: int, most: int, threads: int) -> list[slice]:
    """Cut range(total) into slices of at most `most`, in a number that the threads share evenly."""
    rounds = -(-total // (max(most, 1) * threads))
    return split(total, rounds * threads)


def share(
    job: Callable[[Sequence[Item]], Result], items: Sequence[Item], threads: int
) -> list[Result]:
    """Call `job` on an equal run of the items in each thread, and return the results in order.

    Who gets what never depends on timing, so a sum over the results rounds the same on every run.
    """

    def quietly(part: slice) -> Result:
        with np.errstate(all="ignore"):
            return job(items[part])

    parts = split(len(items), threads)
    with _turn, settings.blas_on_one_thread():
        others = [_helpers.submit(quietly, part) for part in parts[1:]]
        try:
            own = [job(items[part]) for part in parts[:1]]
        finally:
            wait(others)  # also after Ctrl-C: nothing may be writing once we have returned
    return own + [future.result() for future in others]


def for_each(job: Callable[[Item], object], items: Sequence[Item], threads: int) -> None:
    """Call `job` on every item, sharing them among the threads."""

    def each(some: Sequence[Item]) -> None:
        for item in some:
            job(item)

    share(each, items, threads)
