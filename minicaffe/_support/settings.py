"""The two switches that change how fast the engine computes, and not what it computes."""

import os

from minicaffe._support import blas

fast_paths = os.environ.get("MINICAFFE_PLAIN", "0") in ("", "0")


def use_fast_paths(enabled: bool) -> None:
    """Choose the tuned operators (the default) or the plain ones, for nets created from now.

    Setting the environment variable MINICAFFE_PLAIN to 1 starts a process with the plain ones.
    """
    global fast_paths
    fast_paths = enabled


def set_num_threads(count: int | None) -> None:
    """Set how many threads the CPU computes on, in BLAS too. None restores the default.

    The default is the number that BLAS started with, which OMP_NUM_THREADS sets.
    """
    if count is not None and count < 1:
        raise ValueError(f"The number of threads must be at least 1, not {count}.")
    blas.choose(count)


num_threads = blas.num_threads
