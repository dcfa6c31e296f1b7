"""A fixture for the tests that press Ctrl-C."""

import signal

import numpy as np
import pytest


@pytest.fixture
def ctrl_c():
    """Give Ctrl-C its usual meaning, which it lacks in a process that runs in the background."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with np.errstate():
        yield
    signal.signal(signal.SIGINT, handler)
