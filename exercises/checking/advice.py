"""Recognise the slips that a failing test does not point to, and add a note to the failure.

These are a result that is returned when it should be written into an array, or the reverse; a
result of the wrong type, which fails only later in the package; and a call with wrong arguments.
"""

import ast
import dis
import inspect
import linecache
import re
import sys
from collections.abc import Iterator
from types import FrameType
from typing import NamedTuple

import numpy as np

from exercises.checking.failure import Failure, code_line
from exercises.checking.splice import Answer
from exercises.content import source

_WRITE = (
    "You must write into the output, an array that exists already: `y[...] = result`, or "
    "`out=y` in a numpy call."
)
# The types that a signature may promise, and that are simple to test for.
_TYPES: dict[str, tuple[type, ...]] = {
    "list": (list,),
    "tuple": (tuple,),
    "dict": (dict,),
    "set": (set,),
    "str": (str,),
    "bytes": (bytes, bytearray),
    "int": (int, np.integer),
    "Array": (np.ndarray,),
}


class _Return(NamedTuple):
    name: str
    line: int
    kind: type


class Adviser:
    """Watches what one answer's functions return."""

    def __init__(self, answer: Answer) -> None:
        self._answer = answer
        self._promised = {
            target.name: source.return_annotation(target)
            for target in answer.targets
            if target.path.endswith(".py")
        }
        self._last: _Return | None = None
        self._wrong: _Return | None = None
        self._lone_name: tuple[str, int] | None = None  # a note, and its line

    def forget(self) -> None:
        """Begin a new test."""
        self._last = self._wrong = self._lone_name = None

    def profile(self, frame: FrameType, event: str, value: object) -> None:
        """Note a call that the answer makes, or its return. This is for `sys.setprofile`."""
        code, caller = frame.f_code, frame.f_back
        if event == "call" and caller and caller.f_code.co_filename == self._answer.path:
            self._look_at_arguments(frame, caller.f_lineno)
        if event != "return" or code.co_filename != self._answer.path:
            return
        # An exception and a `yield` leave a function too, and give the same event.
        returns = dis.opname[code.co_code[frame.f_lasti]].startswith("RETURN")
        if returns and code.co_qualname in self._promised:
            self._last = _Return(code.co_qualname, frame.f_lineno, type(value))
            is_generator = code.co_flags & inspect.CO_GENERATOR
            if not is_generator and not _fits(type(value), self._promised[code.co_qualname]):
                self._wrong = self._last

    def advise(self, failure: Failure) -> None:
        """Add what is known to a failure."""
        note, line = "", 0
        if failure.where:
            note = _signature(failure.message)
        elif self._wrong is not None:
            note, line = self._about(self._wrong), self._wrong.line
        elif self._lone_name is not None:
            note, line = self._lone_name
        elif lost := next(self._lost_results(), None):
            note = f"`{lost.id} = ...` gives the name to a new array, and leaves the old one as it "
            note, line = f"{note}was. {_WRITE}", lost.lineno
        elif failure.message and self._last is not None:
            note = f"It went wrong after your {self._last.name} had returned, from the line below."
            line = self._last.line
        elif self._last is not None and self._promised[self._last.name] != "None":
            line = self._last.line
        failure.note = "\n".join(filter(None, [note, failure.note]))
        if line:
            path = self._answer.path
            failure.where = [code_line(path, line, linecache.getline(path, line))]

    def _look_at_arguments(self, frame: FrameType, line: int) -> None:
        """Python takes a string for a list of its letters, so that slip raises nothing."""
        name = frame.f_code.co_name
        promised = getattr(frame.f_globals.get(name), "__annotations__", {})
        for key, value in frame.f_locals.items():
            wants_list = re.match(r"[\w.]*(Iterable|Sequence)\[str\]$", str(promised.get(key)))
            if isinstance(value, str) and wants_list:
                note = f"The `{key}` of {name} must be a list, even of one name: [{value!r}]."
                self._lone_name = note, line

    def _about(self, wrong: _Return) -> str:
        promised, got = self._promised[wrong.name], wrong.kind.__name__
        if promised == "None":
            advice = f" {_WRITE}" if issubclass(wrong.kind, np.ndarray | np.generic) else ""
            return f"Your {wrong.name} returns a value ({got}), which nothing reads.{advice}"
        if wrong.kind is type(None):
            return f"Your {wrong.name} returns None, and not {promised}. Is a `return` missing?"
        advice = " Even a single item goes in a list: [item]." * promised.startswith("list")
        return f"Your {wrong.name} returns {got}, and it must return {promised}.{advice}"

    def _lost_results(self) -> Iterator[ast.Name]:
        """Yield each assignment that replaces an output's name, and whose value is never read."""
        for name in (name for name, promised in self._promised.items() if promised == "None"):
            function = source.find(ast.parse(self._answer.text), name)
            nodes = list(ast.walk(function)) if function else []
            given = {node.arg for node in nodes if isinstance(node, ast.arg)}
            reads = [n for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)]
            reads += [n.target for n in nodes if isinstance(n, ast.AugAssign)]  # type: ignore[misc]
            assignments = [node for node in nodes if isinstance(node, ast.Assign)]
            for node in sorted(assignments, key=lambda one: one.lineno):
                names = [n for n in ast.walk(node.targets[0]) if isinstance(n, ast.Name)]
                later = {ast.unparse(n) for n in reads if n.lineno > (node.end_lineno or 0)}
                if "self.output" in ast.unparse(node.value):
                    given.update(one.id for one in names)
                elif isinstance(node.targets[0], ast.Name) and names[0].id in given - later:
                    yield names[0]


def _fits(kind: type, promised: str) -> bool:
    if "None" in promised:
        return kind is type(None) or promised != "None"
    return kind is not type(None) and issubclass(
        kind, _TYPES.get(promised.partition("[")[0], object)
    )


def _signature(message: str) -> str:
    """If the package's function was called with wrong arguments, say which ones it takes."""
    called = re.search(r"TypeError: ([\w.]+)\(\) (missing|takes|got)", message)
    modules = [module for name, module in sys.modules.items() if name.startswith("minicaffe.")]
    for module in modules if called else []:
        found: object = module
        for part in called[1].split(".") if called else []:
            found = getattr(found, "__dict__", {}).get(part)
        if inspect.isfunction(found):
            names = [name for name in inspect.signature(found).parameters if name != "self"]
            return f"The call must be {found.__name__}({', '.join(names)})."
    return ""
