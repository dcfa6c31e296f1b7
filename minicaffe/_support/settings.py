"""The two switches that change how fast the engine computes, and not what it computes."""

import functools
import importlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

fast_paths = os.environ.get("MINICAFFE_PLAIN", "0") in ("", "0")
_chosen_threads: int | None = None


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
    global _chosen_threads
    if count is not None and count < 1:
        raise ValueError(f"The number of threads must be at least 1, not {count}.")
    _chosen_threads = count
    for library, default in _blas().items():
        library.set_num_threads(count or default)


def num_threads() -> int:
    """Return how many threads the CPU computes on."""
    return _chosen_threads or min(_blas().values(), default=os.cpu_count() or 1)


class _Blas(Protocol):
    """One of threadpoolctl's controllers."""

    def get_num_threads(self) -> int: ...
    def set_num_threads(self, count: int, /) -> object: ...


@functools.cache
def _blas() -> dict[_Blas, int]:
    """Find the BLAS libraries of this process, and how many threads each has to begin with."""
    # Imported here because `import minicaffe` is to load nothing but numpy and protobuf.
    controller = importlib.import_module("threadpoolctl").ThreadpoolController()
    libraries: list[_Blas] = controller.select(user_api="blas").lib_controllers
    return {library: library.get_num_threads() for library in libraries}


@contextmanager
def blas_on_one_thread() -> Iterator[None]:
    """Hold BLAS to one thread for a block, and then give the user's own numpy code its back."""
    before = {library: library.get_num_threads() for library in _blas()}
    try:
        for library in before:
            library.set_num_threads(1)
        yield
    finally:
        for library, count in before.items():
            library.set_num_threads(count)
