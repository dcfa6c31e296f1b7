"""Checks that a kernel's threads share its work, which right numbers alone do not show."""

import shutil
import sys

import pytest

from minicaffe.cuda.emulator.runtime import last_work
from spec_tests.course.chapters.expecting import Mismatch

# The busiest thread of a tree over 256 values takes about 40 steps, and that of a loop over 256.
MOST_STEPS_OF_A_TREE = 128
A_STEP = "A step is a load, a store or a barrier."


def on_the_emulator(test):
    """Run a test on the emulator even where there is a GPU, which counts nothing.

    Where the emulator cannot run, the test is left out.
    """
    test.__test__ = sys.platform == "linux" and shutil.which("g++") is not None
    return pytest.mark.usefixtures("emulated")(test)


def expect_shared_work(threads):
    """No thread of the last launch did more than twice its share."""
    work = last_work()
    share = work.steps // threads
    if work.most_steps_of_a_thread > 2 * share:
        raise Mismatch(
            f"about {share:,} steps from each of the {threads} threads",
            f"{work.most_steps_of_a_thread:,} steps from one thread",
            f"The numbers are right, but most threads stood idle. {A_STEP}",
        )


def expect_a_tree(calls):
    """Each call of block_sum in the last launch added many pairs at a time."""
    work = last_work()
    steps, atomics = work.most_steps_of_a_thread // calls, work.atomics // calls
    if steps > MOST_STEPS_OF_A_TREE:
        note = f"The sum is right, but it was added up one value at a time. {A_STEP}"
        raise Mismatch("about 40 steps from the busiest thread", f"{steps:,} steps", note)
    if atomics > MOST_STEPS_OF_A_TREE:
        note = "The sum is right, but atomic additions to one place happen one at a time."
        raise Mismatch("a tree of additions", f"{atomics:,} calls of atomicAdd", note)
