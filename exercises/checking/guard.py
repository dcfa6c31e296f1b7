"""Keep an answer from borrowing the project's: an exercise that passes was done by its author.

`splice` leaves the solution out of the process. This closes the ways of fetching it back: from its
file, from another process, from a tuned stand-in, or from a later exercise that does the same job.
It stops shortcuts, and is no sandbox: an answer is a program, with its author's rights.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from exercises import ROOT
from exercises.content import source
from exercises.content.chapters import Exercise, exercises

_NEW_PROCESS = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.fork"}
_FAST = str(ROOT / "minicaffe" / "fast")
_TESTS = str(ROOT / "spec_tests")


class Guard:
    """Watches one check. `objection` says what the answer must not have done, if it did."""

    def __init__(self, exercise: Exercise, answer_path: str) -> None:
        self.objection = ""
        self._watching = False
        self._folder = os.path.dirname(answer_path) + os.sep
        self._hidden = [ROOT / target.path for target in (*exercise.targets, *exercise.subjects)]
        later = exercises()[[one.name for one in exercises()].index(exercise.name) + 1 :]
        # What the solution calls is allowed: a workspace runs nets a chapter before they are made.
        python = [target for target in exercise.targets if not exercise.is_cuda]
        allowed = {
            name for t in python for name in source.names_used(t) | source.attributes_used(t)
        }
        self._later = {
            (str(ROOT / target.path), target.name): other.name
            for other in later
            if exercise.kind != "test"  # a test may use the whole package
            for target in other.targets
            if target.name.rpartition(".")[2] not in allowed
        }

    @contextmanager
    def watching_files(self) -> Iterator[None]:
        """Watch which files this process opens and which programs it starts."""
        source.forget()
        self._watching = True
        sys.addaudithook(self._audit)
        try:
            yield
        finally:
            self._watching = False  # Python has no way to take a hook out again

    def _audit(self, event: str, args: tuple[object, ...]) -> None:
        if not self._watching:
            return
        if event == "open" and isinstance(args[0], str | bytes | Path):
            if self._is_hidden(Path(os.fsdecode(args[0]))):
                raise PermissionError("An answer may not read the file that has the solution.")
        elif event in _NEW_PROCESS and self._within_answer(sys._getframe()):
            raise PermissionError("An answer may not start another program.")

    def _is_hidden(self, path: Path) -> bool:
        """Say whether a file has the solution, as source or bytecode, in any copy of it."""
        path = Path(os.path.realpath(path))
        folder = path.parent.parent if path.parent.name == "__pycache__" else path.parent
        place = (folder.name, path.name.partition(".")[0])
        return any(place == (hidden.parent.name, hidden.stem) for hidden in self._hidden)

    def profile(self, frame: FrameType, event: str) -> None:
        """Look at one call, as `sys.setprofile` reports it."""
        if event != "call" or frame.f_back is None:
            return
        file, name = frame.f_code.co_filename, frame.f_code.co_qualname
        if self._is_answer(frame.f_back) and not self._is_answer(frame):
            if (file, name) in self._later:
                self.objection = (
                    f"Your answer calls {name}, which is a later exercise "
                    f"({self._later[file, name]}). Build on what came before."
                )
            elif file.startswith(_TESTS) and name.isidentifier():  # not a test's own callback
                self.objection = f"Your answer calls {name}, which is part of the tests."
        if file.startswith(_FAST) and self._within_answer(frame):
            self.objection = f"Your answer runs {name}, the package's tuned version of this code."

    def _is_answer(self, frame: FrameType) -> bool:
        return frame.f_code.co_filename.startswith(self._folder)

    def _within_answer(self, frame: FrameType) -> bool:
        return any(map(self._is_answer, _callers(frame)))


def _callers(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back
