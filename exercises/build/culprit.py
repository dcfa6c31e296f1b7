"""Find the learner's line that computed a wrong result, without knowing their design.

A wrong number raises nothing, so there is no traceback. Instead the test is run again, and the
last call that did any computing is followed line by line until the wrong array first appears.
"""

import contextlib
import difflib
import functools
import inspect
import linecache
import operator
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

import numpy as np

from exercises.catalog import CourseError

ONLY_LOOK = {"FetchBlob", "HasBlob", "Blobs", "CurrentWorkspace"}
MOST_LINES = 5000  # following a line is slow, so the search gives up after these


class Watched:
    """Stands between a test and the learner's modules, and notes which functions are called."""

    def __init__(self, folder: Path) -> None:
        self.calls: list[Callable[..., Any]] = []
        self._folder = str(folder) + os.sep
        self._modules: list[ModuleType] = []
        self._blame = ""
        self._wanted: Any = None
        self._follow = -1  # which of the calls to follow
        self._lines_left = MOST_LINES
        self._found: tuple[str, int] | None = None

    def wrap(self, module: ModuleType) -> Any:
        """Return an object that has the module's names."""
        self._modules.append(module)
        watched = self

        class Names:
            def __getattr__(self, name: str) -> Any:
                if not hasattr(module, name):
                    near = difflib.get_close_matches(name, dir(module), 1, 0.8)
                    advice = f" It has {near[0]}: is that a slip?" if near else ""
                    raise CourseError(f"{module.__name__}.py has no {name} yet.{advice}")
                value = getattr(module, name)
                return functools.partial(watched._call, value) if callable(value) else value

        return Names()

    def look_for(self, value: object, blame: str) -> bool:
        """Prepare to find where `value` comes from. Say whether a second run could tell."""
        self._blame = blame
        names = [getattr(function, "__name__", "") for function in self.calls]
        computing = [index for index, name in enumerate(names) if name not in ONLY_LOOK]
        if blame or not computing or not isinstance(value, np.ndarray):
            return False
        self._wanted, self._follow, self.calls = value, computing[-1], []
        return True

    def where(self) -> list[str]:
        """Return the line that was found, or else the first line of the likeliest function."""
        place = self._found or self._definition()
        if place is None:
            return []
        path, number = place
        shown = path.removeprefix(os.getcwd() + os.sep)
        return [f"{shown}:{number}\n    {linecache.getline(path, number).strip()}"]

    def _definition(self) -> tuple[str, int] | None:
        suspects: list[Any] = self.calls[: self._follow + 1 or None]
        for module in self._modules if self._blame else []:
            with contextlib.suppress(AttributeError):
                suspects.append(operator.attrgetter(self._blame)(module))
        for suspect in reversed(suspects):
            function = suspect.__init__ if inspect.isclass(suspect) else inspect.unwrap(suspect)
            code = getattr(function, "__code__", None)
            if code and code.co_filename.startswith(self._folder):
                return code.co_filename, code.co_firstlineno
        return None

    def _call(self, function: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
        self.calls.append(function)
        if len(self.calls) - 1 != self._follow:
            return function(*args, **named)
        before = sys.gettrace()
        sys.settrace(self._enter)
        try:
            return function(*args, **named)
        finally:
            sys.settrace(before)

    def _enter(self, frame: FrameType, event: str, _: object) -> Any:
        """Follow one call of one of the learner's functions."""
        if not frame.f_code.co_filename.startswith(self._folder) or self._is_done():
            return None
        old = self._matches(frame, None)
        previous = frame.f_lineno

        def step(frame: FrameType, event: str, result: object) -> Any:
            nonlocal previous
            if self._is_done():
                return None
            self._lines_left -= 1
            if self._matches(frame, result) - old:
                self._found = frame.f_code.co_filename, previous
            previous = frame.f_lineno
            return step

        return step

    def _is_done(self) -> bool:
        return self._found is not None or self._lines_left <= 0

    def _matches(self, frame: FrameType, result: object) -> set[int]:
        """Return the identities of the arrays in a function's reach that hold the wrong value."""
        shared = [value for name, value in frame.f_globals.items() if not name.startswith("__")]
        return {
            id(array)
            for array in _arrays([result, *frame.f_locals.values(), *shared], depth=5)
            if array.shape == self._wanted.shape
            and array.dtype.kind in "fiu"
            and np.allclose(array, self._wanted, rtol=1e-6, atol=0, equal_nan=True)
        }


def _arrays(value: object, depth: int) -> Iterator[Any]:
    """Yield the arrays in a value, looking into lists, dicts and objects."""
    if isinstance(value, np.ndarray | np.generic):
        yield value
    elif depth and not callable(value) and not isinstance(value, ModuleType):
        parts = getattr(value, "__dict__", value)
        if isinstance(parts, dict | list | tuple):
            for part in parts.values() if isinstance(parts, dict) else parts:
                yield from _arrays(part, depth - 1)
