"""The solved mytorch.py frees a long chain in a loop, since a browser's stack is small.

Stage 19 advises this and does not demand it, so its check does not include this file.
"""

import itertools
import weakref

import pytest

pytestmark = pytest.mark.spec("MODERN-19")


class Witness:
    """The last attribute of a tensor, which Python therefore drops after the tensor's node."""


def test_frees_do_not_nest_along_a_chain(fw, mytorch):
    """These nested calls are in C and have no frames, so note when each one begins and ends."""
    x = mytorch.tensor(1.0, requires_grad=True)
    blobs, changes = set(fw.Blobs()), []
    for _ in range(2):  # the first chain must leave nothing in the way of the second
        y = x
        for _ in range(200):
            y = -y
            y.witness = Witness()
            weakref.finalize(y, changes.append, 1)
            weakref.finalize(y.witness, changes.append, -1)
        del y
        assert set(fw.Blobs()) == blobs
    assert len(changes) == 2 * 200 * 2
    assert max(itertools.accumulate(changes)) <= 2


def test_a_part_of_the_chain_that_is_still_held_keeps_its_history(mytorch):
    x = mytorch.tensor(1.0, requires_grad=True)
    held = x * 2 * 3
    y = held * 5 * 7
    del y
    held.backward()
    assert x.grad.item() == 6
