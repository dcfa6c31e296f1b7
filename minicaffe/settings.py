"""The two switches that change how fast the CPU computes, and not what it computes."""

import os

__all__ = ["use_fast_paths", "set_num_threads"]

fast_paths = os.environ.get("MINICAFFE_PLAIN", "0") in ("", "0")
num_threads: int | None = None


def use_fast_paths(enabled: bool) -> None:
    """Choose the tuned CPU operators (the default) or the plain ones, for nets created from now.

    Setting the environment variable MINICAFFE_PLAIN to 1 starts a process with the plain ones.
    """
    global fast_paths
    fast_paths = enabled


def set_num_threads(count: int | None) -> None:
    """Set how many threads the CPU computes on. None restores the default, which is BLAS's."""
    global num_threads
    if count is not None and count < 1:
        raise ValueError(f"The number of threads must be at least 1, not {count}.")
    num_threads = count
