"""Find the learner's line that computed a wrong result, without knowing their design.

A wrong number raises nothing, so there is no traceback. Instead the test is run again, and the
last call that did any computing is followed line by line until the wrong array first appears. If it
never does, the answer is the function that the learner wrote for that type of operator, and failing
that, the function that the test called.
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
from types import CodeType, FrameType, ModuleType
from typing import Any

import numpy as np

from exercises import CourseError
from exercises.checking.failure import code_line

ONLY_LOOK = {"FetchBlob", "HasBlob", "Blobs", "CurrentWorkspace", "BlobShape"}
MOST_LINES = 5000  # following a line is slow, so the search gives up after these
# These only hand an operator on to the code for its type. Each has its further arguments here.
DISPATCHERS: dict[str, list[Any]] = {"RunOperatorOnce": [], "GetGradientForOp": [["y_grad"]]}
NO_LINE = "(No single line was found. Look in this function, and in the code that it calls.)"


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
        self._entered: list[CodeType] = []  # the learner's functions that the followed call used
        self._own_code: CodeType | None = None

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
                # A test inherits from classes such as mytorch.Module, so those stay as they are.
                is_base = inspect.isclass(value) and module.__name__ != "mycaffe"
                is_watched = callable(value) and not is_base
                return functools.partial(watched._call, value) if is_watched else value

        return Names()

    def look_for(self, value: object, blame: str) -> bool:
        """Prepare to find where `value` comes from. Say whether a second run could tell."""
        self._blame = blame
        names = [getattr(function, "__name__", "") for function in self.calls]
        suspects = {blame} if blame else set(names) - ONLY_LOOK
        last = max((index for index, name in enumerate(names) if name in suspects), default=-1)
        wanted = value if isinstance(value, np.ndarray) and not blame else None
        if last < 0 or (wanted is None and names[last] not in DISPATCHERS):
            return False
        self._wanted, self._follow, self.calls = wanted, last, []
        return True

    def find_own_code(self) -> None:
        """Find the code for the followed operator's type: what it ran and other types do not."""
        dispatcher = self.calls[self._follow] if self._follow < len(self.calls) else None
        further = DISPATCHERS.get(getattr(dispatcher, "__name__", ""))
        if self._found or dispatcher is None or further is None:
            return
        entered, self._wanted, others = self._entered, None, []
        try:
            framework = [one for one in self._modules if one.__name__ == "mycaffe"][-1]
            framework.FeedBlob("x", np.ones(2, np.float32))
            for op_type in ("Relu", "Scale"):
                self._entered = []
                self._traced(dispatcher, framework.CreateOperator(op_type, ["x"], ["y"]), *further)
                others.append(set(self._entered))
        except Exception:  # those two do not work yet, so there is nothing to compare with
            return
        shared, innocent = others[0] & others[1], {*ONLY_LOOK, "__str__", "__repr__"}
        own = (code for code in entered if code not in shared and code.co_name not in innocent)
        self._own_code = next(own, None)

    def where(self) -> list[str]:
        """Return the line that was found, or else the first line of the likeliest function."""
        place = self._found or self._definition()
        if place is None:
            return []
        path, number = place
        line = code_line(path, number, linecache.getline(path, number))
        return [line if self._found else f"{line}\n{NO_LINE}"]

    def _definition(self) -> tuple[str, int] | None:
        if self._own_code:
            return _def_line(self._own_code)
        suspects: list[Any] = self.calls[: self._follow + 1 or None]
        for module in self._modules if self._blame else []:
            with contextlib.suppress(AttributeError):
                suspects.append(operator.attrgetter(self._blame)(module))
        for suspect in reversed(suspects):
            function = suspect.__init__ if inspect.isclass(suspect) else inspect.unwrap(suspect)
            code = getattr(function, "__code__", None)
            if code and code.co_filename.startswith(self._folder):
                return _def_line(code)
        return None

    def _call(self, function: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
        self.calls.append(function)
        if len(self.calls) - 1 != self._follow:
            return function(*args, **named)
        return self._traced(function, *args, **named)

    def _traced(self, function: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
        before = sys.gettrace()
        sys.settrace(self._enter)
        try:
            return function(*args, **named)
        finally:
            sys.settrace(before)

    def _enter(self, frame: FrameType, event: str, _: object) -> Any:
        """Follow one call of one of the learner's functions."""
        if not frame.f_code.co_filename.startswith(self._folder):
            return None
        self._entered.append(frame.f_code)
        if self._wanted is None or self._is_done():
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


def _def_line(code: CodeType) -> tuple[str, int]:
    """Return where a function begins, below any decorators."""
    number = code.co_firstlineno
    while linecache.getline(code.co_filename, number).lstrip().startswith("@"):
        number += 1
    return code.co_filename, number


def _arrays(value: object, depth: int) -> Iterator[Any]:
    """Yield the arrays in a value, looking into lists, dicts and objects."""
    if isinstance(value, np.ndarray | np.generic):
        yield value
    elif depth and not callable(value) and not isinstance(value, ModuleType):
        parts = getattr(value, "__dict__", value)
        if isinstance(parts, dict | list | tuple):
            for part in parts.values() if isinstance(parts, dict) else parts:
                yield from _arrays(part, depth - 1)
