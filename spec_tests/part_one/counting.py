"""Count the lines of Python that a step runs. Unlike a time, that is the same on any machine."""

import collections
import contextlib
import linecache
import os
import sys
from traceback import walk_stack

import numpy as np

from spec_tests.part_one.driving import feed
from spec_tests.part_one.expecting import Mismatch
from spec_tests.part_one.formulas import numbers

MOST_LINES = 10_000
NUMPY = os.path.dirname(np.__file__) + os.sep


def _is_left_out(frame):
    """Leave out numpy, and the search for BLAS that minicaffe makes at its first large job."""
    if frame.f_code.co_filename.startswith(NUMPY):
        return True
    return any(one.f_globals.get("__name__") == "threadpoolctl" for one, _ in walk_stack(frame))


class TooManyLines(BaseException):
    """Stops a loop that would take minutes."""


@contextlib.contextmanager
def _few_lines():
    """Fail if the code inside runs more than MOST_LINES lines of Python outside numpy."""
    counts, left = collections.Counter(), MOST_LINES

    def count(frame, event, _):
        nonlocal left
        if event == "call" and _is_left_out(frame):
            return None
        if event == "line":
            counts[frame.f_code.co_filename, frame.f_lineno] += 1
            left -= 1
            if left < 0:
                raise TooManyLines
        return count

    before = sys.gettrace()
    sys.settrace(count)
    try:
        yield
    except TooManyLines:
        (((path, number), times),) = counts.most_common(1)
        shown = path.replace(os.getcwd() + os.sep, "", 1)
        raise Mismatch(
            expected=f"at most {MOST_LINES:,} lines of Python to be run",
            got=f"more, and the line below had run {times:,} times when it was stopped",
            where=[f"{shown}:{number}\n    {linecache.getline(path, number).strip()}"],
        ) from None
    finally:
        sys.settrace(before)


def check_work(fw, op, small, large):
    """Count an operator's forward step, and then its backward step, on inputs of large shapes."""
    backward, _ = fw.GetGradientForOp(op, ["y_grad"])
    # The small inputs go first and are not counted, so that imports and setting up are left out.
    for shapes, counting in [(small, contextlib.nullcontext), (large, _few_lines)]:
        feed(fw, numbers(**shapes))
        with counting():
            fw.RunOperatorOnce(op)
        fw.FeedBlob("y_grad", fw.FetchBlob("y"))
        with counting():
            for one in backward:
                fw.RunOperatorOnce(one)
