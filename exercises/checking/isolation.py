"""Call a function that runs a learner's code, and be left as we were.

That normally takes a new process. Two cases must stay in this interpreter: a browser has no
processes, and a debugger needs this one's keyboard. What the function imported is then forgotten.
"""

import contextlib
import importlib
import io
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

from exercises import ROOT
from exercises.checking import worker

Result = TypeVar("Result")
# These hold a learner's code, or refer to it, so each call imports its own.
_IMPORTED_AFRESH = ("minicaffe", "spec_tests", "conftest")


def has_processes() -> bool:
    """Say whether answers may run in processes of their own."""
    return sys.platform != "emscripten" and not os.environ.get("MINICAFFE_COURSE_IN_PROCESS")


def call(
    function: Callable[[], Result],
    seconds: float | None = None,
    *,
    quiet: bool = False,
    here: bool = False,
) -> Result:
    """Return what `function` returns. `quiet` drops what it prints; `here` starts no process."""
    if has_processes() and not here:
        # Imported by name, because a browser's Python cannot import it.
        processes = importlib.import_module("exercises.checking.processes")
        result: Result = processes.call(partial(_silent, function) if quiet else function, seconds)
        return result
    with _forgetting(), contextlib.redirect_stdout(io.StringIO() if quiet else sys.stdout):
        return function()


def _silent(function: Callable[[], Result]) -> Result:
    worker.silence()
    return function()


@contextlib.contextmanager
def _forgetting() -> Iterator[None]:
    """Hide the modules that must be imported afresh, and afterwards put everything back."""
    modules, environment = dict(sys.modules), dict(os.environ)
    path, finders = list(sys.path), list(sys.meta_path)
    for name in filter(_is_imported_afresh, modules):
        del sys.modules[name]
    sys.path.insert(0, str(ROOT))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        # The learner's own modules come from the folders that the call added to the path.
        theirs = tuple(folder + os.sep for folder in {*sys.path} - {*path, str(ROOT)})
        for name in {*sys.modules} - {*modules} | {*filter(_is_imported_afresh, sys.modules)}:
            file = getattr(sys.modules[name], "__dict__", {}).get("__file__") or ""
            if _is_imported_afresh(name) or file.startswith(theirs):
                del sys.modules[name]
        sys.modules.update(modules)
        sys.path[:], sys.meta_path[:] = path, finders
        os.environ.clear()
        os.environ.update(environment)


def _is_imported_afresh(name: str) -> bool:
    return any(f"{name}.".startswith(f"{package}.") for package in _IMPORTED_AFRESH)
