"""Sharing an operator's work among threads.

BLAS has threads of its own, but they help only inside a gemm, and afterwards they spin and keep a
core from anything else. So BLAS is held to one thread, and each of ours takes a share of the whole
job: copies, gemm and all. numpy lets go of Python's lock while it works, so they do run at once.

The caller does not wait for a helper to start. It takes pieces of the work until none is left, so
on a busy machine, or where there are no threads, it simply does them all.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Generic, TypeVar

import numpy as np

from minicaffe._support import blas

Item = TypeVar("Item")
Result = TypeVar("Result")

# Waking a thread, and moving its results between the caches of two cores, takes about as long as
# this many multiply-adds. So less is not worth sharing.
LEAST_SHARE = 12_000_000
# A pass over an element takes about as long as this many multiply-adds in a gemm.
PASS = 15


def thread_count(work: int) -> int:
    """Return how many threads a job of so many multiply-adds should have."""
    return 1 if work < 2 * LEAST_SHARE else min(blas.num_threads(), work // LEAST_SHARE)


def split(total: int, parts: int) -> list[slice]:
    """Cut range(total) into at most `parts` slices, as equal as can be, and none empty."""
    parts = min(parts, total)
    return [slice(total * part // parts, total * (part + 1) // parts) for part in range(parts)]


def blocks(total: int, most: int, threads: int) -> list[slice]:
    """Cut range(total) into slices of at most `most`, in a number that the threads share evenly."""
    rounds = -(-total // (max(most, 1) * threads))
    return split(total, rounds * threads)


def for_each(job: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """Call `job` on every item, on up to so many threads, and return the results in order."""
    if min(threads, len(items)) <= 1:
        return blas.with_limit(1, lambda: [job(item) for item in items])
    work = _Work(job, items)
    helpers = _helpers.at_least(min(threads, len(items)) - 1)
    blas.with_limit(1, lambda: blas.and_always(partial(work.lead, helpers), work.stop))
    if work.errors:
        raise work.errors.pop()
    return [work.results[index] for index in range(len(items))]


class _Work(Generic[Item, Result]):
    """Items that wait for a thread. The caller takes them from the front, helpers from the back."""

    def __init__(self, job: Callable[[Item], Result], items: Sequence[Item]) -> None:
        self.waiting = deque((index, partial(job, item)) for index, item in enumerate(items))
        self.results: dict[int, Result] = {}
        self.errors: list[BaseException] = []
        self.at_work: list[threading.Lock] = []  # each helper holds one of these while it works

    def lead(self, helpers: int) -> None:
        """Call for helpers, and set to work."""
        for _ in range(helpers):
            self.at_work.append(threading.Lock())
            _helpers.requests.put(partial(self.help, self.at_work[-1]))
        self.take(self.waiting.popleft)

    def help(self, at_work: "threading.Lock") -> None:
        """On a helper's thread: do what is left, if anything is."""
        with at_work:
            try:
                if self.waiting:
                    blas.within_callers_limit(partial(self.take, self.waiting.pop))
            except BaseException as error:
                self.errors.append(error)

    def take(self, pop: Callable[[], tuple[int, Callable[[], Result]]]) -> None:
        """Do items until there are none."""
        while not self.errors:
            try:
                index, call = pop()
            except IndexError:
                return
            self.results[index] = call()

    def stop(self) -> None:
        """Let no more items start, and wait for those that have: nothing may write afterwards."""
        self.waiting.clear()
        for at_work in self.at_work:
            with at_work:
                pass


class _Helpers:
    """Threads that sleep until there is a request."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """Begin with no threads, as a forked child must: it has none of its parent's."""
        self.count = 0
        self.requests: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def at_least(self, wanted: int) -> int:
        """Start threads until there are so many, if that is possible. Return how many to use."""
        with suppress(RuntimeError):  # in a browser, for one, no thread can start
            while self.count < wanted:
                threading.Thread(target=self.serve, name="minicaffe", daemon=True).start()
                self.count += 1
        return min(self.count, wanted)

    def serve(self) -> None:
        """Answer requests for ever."""
        np.seterr(all="ignore")  # as in an operator
        while True:
            self.requests.get()()


_helpers = _Helpers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.forget)
