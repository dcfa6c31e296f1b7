"""Comparisons whose failures the checker can show as "expected" beside "got".

This imports nothing from minicaffe, so that a chapter can test one module of it alone.
"""

import contextlib
import re
import sys

import numpy as np


class Mismatch(AssertionError):
    def __init__(self, expected, got, note=""):
        super().__init__(f"expected {expected}, got {got}. {note}")
        self.expected, self.got, self.note = expected, got, note


def step(title):
    """Mark the test with which a step of an exercise begins. The task numbers the steps from 1."""

    def mark(test):
        test.step = title
        return test

    return mark


def show(value):
    if isinstance(value, np.ndarray):
        text = np.array2string(value, precision=4, suppress_small=True, threshold=100)
        return re.sub(r"\n+", "\n", text) + f"   shape {value.shape}"
    if isinstance(value, bytes):
        return f"{value!r:.200}   in hex: {value[:40].hex(' ')}"
    if isinstance(value, list) and len(repr(value)) > 70:
        return "[" + ",\n ".join(map(repr, value[:30])) + "]"
    return f"{value!r:.1000}"


def expect(got, expected, note=""):
    """Arrays must have one shape and close values, and so must floats. The rest must be equal."""
    if isinstance(got, np.ndarray | float) or isinstance(expected, np.ndarray | float):
        if not isinstance(expected, float):
            expected = np.asarray(expected)
        same = np.shape(got) == np.shape(expected) and np.asarray(got).dtype.kind in "fiub"
        same = same and np.allclose(got, expected, rtol=1e-4, atol=1e-5)
    else:
        same = got == expected
    if not same:
        raise Mismatch(show(expected), show(got), note)


@contextlib.contextmanager
def raises(kind, *words):
    """Expect an error of some class, whose message has each of the words in it."""
    wanted = kind.__name__ + (f" that mentions {' and '.join(map(repr, words))}" if words else "")
    try:
        yield
    except kind as error:
        cause = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        if isinstance(cause, NotImplementedError | RecursionError | NameError):
            raise  # not a refusal, though the engine has wrapped it like one
        if not all(word in str(error) for word in words):
            raise Mismatch(wanted, f"{type(error).__name__}: {error}") from None
    else:
        raise Mismatch(wanted, "no error")


def floats(values):
    return np.array(values, np.float32)


def stale(*shape):
    """Memory as an earlier run may have left it."""
    return np.full(shape, np.nan, np.float32)


def numbers(rng, *shape, dtype=np.float32):
    """Small whole numbers other than 0. The checker shows these, which it knows as read-only."""
    values = (rng.integers(1, 10, shape) * rng.choice([-1, 1], shape)).astype(dtype)
    values.flags.writeable = False
    return values


def python_steps(function, *args, **keywords):
    """Count the lines of Python that a call executes: a measure of speed that needs no clock."""
    count, before = 0, sys.gettrace()

    def trace(frame, event, _):
        nonlocal count
        count += 1
        return trace

    sys.settrace(trace)
    try:
        function(*args, **keywords)
    finally:
        sys.settrace(before)
    return count


def expect_no_more_steps(large, small):
    if large > small + 20:
        note = "The work that Python does must not grow with the data. Is there a loop over it?"
        raise Mismatch(f"about {small:,} steps, as for the small input", f"{large:,} steps", note)
