"""Measure memory with tracemalloc, which sees numpy's arrays and needs no help from the learner."""

import contextlib
import gc
import tracemalloc

from spec_tests.part_one.expecting import expect


@contextlib.contextmanager
def counting():
    """Give a function that says how many bytes have been allocated since, and not freed."""

    def in_use():
        gc.collect()  # a design may have reference cycles
        return tracemalloc.get_traced_memory()[0]

    gc.freeze()  # so that collecting looks only at new objects
    tracemalloc.start()
    try:
        yield in_use
    finally:
        tracemalloc.stop()
        gc.unfreeze()


def peak_of(function, *arguments):
    """Call a function. Return its result, and the most bytes that it had allocated at once."""
    with counting():
        return function(*arguments), tracemalloc.get_traced_memory()[1]


def expect_at_most(got, most, what, note="", blame=""):
    expect(got <= most, f"at most {int(most):,} {what}", f"{got:,}", note, blame)
