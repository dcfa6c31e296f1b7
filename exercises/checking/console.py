"""What an answer prints while it is checked, and the debugger that `breakpoint()` opens."""

import ast
import contextlib
import io
import os
import pdb
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import FrameType
from typing import TextIO

from exercises import ROOT
from exercises.content import source

LINES = 30
_TESTS = str(ROOT / "spec_tests")


class Transcript(io.TextIOBase):
    """Stands in for sys.stdout, and keeps the part of the text that is worth showing.

    A failure shows the end of what was printed during the failing test, by the answer or by the
    test. A pass shows the beginning of what the answer itself printed.
    """

    encoding = "utf-8"

    def __init__(self, answer_path: str, echo: TextIO | None = None) -> None:
        self._folder, self._echo = os.path.dirname(answer_path) + os.sep, echo
        self._test = self._heading = self._on_loading = self._own = ""
        self._recent: deque[str] = deque(maxlen=1000)

    def write(self, text: str) -> int:
        self._recent.append(text[:10_000])
        if self._echo is not None:
            self._echo.write(text)
        elif len(self._own) < 10_000 and self._is_from_answer(sys._getframe()):
            self._own += self._heading + text[:10_000]
            self._heading = ""
        return len(text)

    def add(self, text: str) -> None:
        """Keep something that the answer printed by another route."""
        self._recent.append(text)
        self._own += text

    @contextlib.contextmanager
    def recording(self, test: str = "") -> Iterator[None]:
        """Record one test, or with no name the loading of the learner's file."""
        if test:
            self._on_loading = self._on_loading if self._test else "".join(self._recent)
            self._recent.clear()
            self._test, self._heading = test, f'In the test "{test}":\n'
        with contextlib.redirect_stdout(self), contextlib.redirect_stderr(self):
            yield

    def on_failure(self) -> str:
        """Return the last lines that were printed."""
        return last_lines(self._on_loading + "".join(self._recent))

    def on_pass(self) -> str:
        """Return the first lines that the answer printed."""
        lines = [line[:200] for line in self._own.splitlines()]
        return "\n".join(lines[:LINES] + ["(and more)"] * (len(lines) > LINES))

    def _is_from_answer(self, frame: FrameType | None) -> bool:
        while frame is not None and not frame.f_code.co_filename.startswith(_TESTS):
            if frame.f_code.co_filename.startswith(self._folder):
                return True
            frame = frame.f_back
        return False


def last_lines(output: str) -> str:
    """Return as much of what a learner printed as is worth showing."""
    return "\n".join(line[:200] for line in output[-10_000:].splitlines()[-LINES:])


def asks_for_debugger(text: str) -> bool:
    """Say whether some code calls `breakpoint()` or `pdb.set_trace()`."""
    if "breakpoint" not in text and "set_trace" not in text:
        return False
    calls = [node for node in ast.walk(source.parsed(text)) if isinstance(node, ast.Call)]
    names = {ast.unparse(call.func).rpartition(".")[2] for call in calls}
    return bool(names & {"breakpoint", "set_trace"})


def any_asks_for_debugger(paths: Iterable[Path]) -> bool:
    """Say the same of some files."""
    files = filter(Path.is_file, paths)
    return any(asks_for_debugger(path.read_text("utf-8-sig", "replace")) for path in files)


class _Debugger(pdb.Pdb):
    """Once its input has ended, nobody is there to answer, so it lets the code go on."""

    input_ended = False

    def do_EOF(self, arg: str) -> bool:
        self.input_ended = True
        self.message("")
        self.set_continue()
        return True


@contextlib.contextmanager
def breakpoints(terminal: TextIO | None) -> Iterator[None]:
    """Have a breakpoint open the debugger on a terminal. With no terminal, it does nothing."""
    debugger = None
    if terminal is not None:
        debugger = _Debugger(stdin=sys.stdin, stdout=terminal, nosigint=True, readrc=False)

    def stop(*_: object, **__: object) -> None:
        if debugger is not None and not debugger.input_ended:
            debugger.set_trace(sys._getframe(1))

    before, tracer = (sys.breakpointhook, pdb.set_trace), sys.gettrace()
    sys.breakpointhook = pdb.set_trace = stop
    try:
        yield
    finally:
        sys.settrace(tracer)
        sys.breakpointhook, pdb.set_trace = before
