"""Failure: why an answer did not pass, in the learner's terms and with none of our code shown."""

import bdb
import difflib
import os
import sys
import textwrap
import traceback
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from exercises import CourseError

_LIKELY_MODULES = ("numpy", "minicaffe", "mycaffe", "mytorch", "clothes")
# What the course's page has in place of each command.
_BUTTONS = {
    "check": "the Check button",
    "skip": "the Skip button",
    "skip --undo": "the Stop skipping button",
    "reset": "the Start again button",
    "start": "the Start again button",
    "solution": 'the part called "Our solution"',
}


class OutOfTime(BaseException):
    """Raised inside code that has run too long. `except Exception` does not swallow it."""


@dataclass
class Failure:
    """Any part may be empty. `where` has lines of the learner's files, outermost first."""

    message: str = ""
    requirement: str = ""
    test: str = ""
    example: str = ""
    values: dict[str, str] = field(default_factory=dict)
    expected: str = ""
    got: str = ""
    note: str = ""
    where: list[str] = field(default_factory=list)
    printed: str = ""
    step: str = ""

    def __str__(self) -> str:
        rows = [
            ("Step", self.step),
            ("Requirement", self.requirement),
            ("Test", self.test),
            ("Example", self.example),
            *((f"with {name} =", value) for name, value in self.values.items()),
            ("Expected", self.expected),
            ("Got", self.got),
            ("Note", _wrapped(self.note)),
            ("Problem", self.message),
            ("Your code", "\n".join(self.where)),
            ("Printed", self.printed),
        ]
        return labelled(rows)


def labelled(rows: Sequence[tuple[str, str]]) -> str:
    """Lay out texts in a column, each beside its label. Empty ones are left out."""
    width = max(len(label) for label, _ in rows) + 4
    blocks = [
        f"  {label}".ljust(width) + text.replace("\n", "\n" + " " * width)
        for label, text in rows
        if text.strip()
    ]
    return plain("\n".join(blocks))


def _wrapped(text: str) -> str:
    """Break the long lines of some prose."""
    return "\n".join(textwrap.fill(line, 84) if line[84:] else line for line in text.split("\n"))


def how(command: str, name: str = "") -> str:
    """Name a command as it is typed, or in a browser the part of the page that does its job."""
    if sys.platform == "emscripten":
        return _BUTTONS[command]
    word, *options = command.split()
    return f"`{' '.join(filter(None, [word, name, *options]))}`"


def plain(text: str) -> str:
    """Spell out control characters, so that a learner's text cannot command a terminal."""
    return "".join(
        char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in text
    )


def explain(error: BaseException, paths: Collection[str]) -> Failure:
    """Describe an exception, and find the lines of the learner's folders that it came through."""
    folders = tuple(os.path.dirname(path) + os.sep for path in paths)
    frames = [
        frame
        for cause in _chain(error)
        for frame in traceback.extract_tb(cause.__traceback__)
        if frame.filename.startswith(folders)
    ]
    where = [code_line(frame.filename, frame.lineno, frame.line) for frame in frames]
    root = list(_chain(error))[-1]
    if isinstance(root, SyntaxError) and root.filename:
        where.append(code_line(root.filename, root.lineno, root.text))
    return Failure(_message(error, root), where=list(dict.fromkeys(where))[-4:])


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """Yield an exception and those that it wraps."""
    while error is not None:
        yield error
        error = error.__cause__


def code_line(path: str, number: int | None, text: str | None) -> str:
    """Write a line of a learner's file, under its place."""
    shown = path.removeprefix(os.getcwd() + os.sep)
    return f"{shown}:{number}\n    {(text or '').strip()}".rstrip()


def _message(error: BaseException, root: BaseException) -> str:
    match root:
        case CourseError():
            return str(root)
        case NotImplementedError():
            return "This function is not written yet."
        case OutOfTime():
            return "It was stopped after running too long. Is there a loop that never ends?"
        case RecursionError():
            return _about_recursion(root)
        case MemoryError():
            return f"It ran out of memory. Does an array or a list grow too large? {root}".strip()
        case ModuleNotFoundError(name=str(name)) if "." not in name:
            close = partial(difflib.get_close_matches, name, n=1, cutoff=0.75)
            near = close(_LIKELY_MODULES) or close(sys.stdlib_module_names)
            guess = f" Did you mean {near[0]}?" if near and near != [name] else ""
            return f"There is no module named {name!r}.{guess}"
        case SyntaxError():
            return f"Python cannot read the file: {root.msg}."
        case bdb.BdbQuit():
            return "You left the debugger, so the check did not finish."
        case EOFError() if "reading a line" in str(root):
            return "It called input(), and nobody is there to answer. To see a value, print it."
        case SystemExit():
            return "It called exit(), which would end the whole program."
    return f"{type(error).__name__}: {str(error)[:2000]}".removesuffix(": ")


def _about_recursion(error: BaseException) -> str:
    codes = Counter(frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__))
    loop = [code for code, count in codes.most_common() if count > 5]
    if any(code.co_name == "__getattr__" for code in loop):
        return (
            "`__getattr__` calls itself without end. It uses an attribute that is not set, and "
            "Python calls `__getattr__` again to find that one."
        )
    if any("__learner__" in code.co_names for code in loop):  # see `splice`
        return (
            "It calls itself without end. Here the package's version of a function is yours, "
            "so calling that, or something built on it, comes straight back."
        )
    return f"{f'`{loop[0].co_name}`' if loop else 'A function'} calls itself without end."
