"""What happens in isolation: put the answers in, then run tests or a program on them."""

import contextlib
import importlib
import importlib.util
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from types import FrameType
from typing import NamedTuple

from exercises import CourseError
from exercises.checking import kernels, stage_runner
from exercises.checking.advice import Adviser
from exercises.checking.console import Transcript, breakpoints
from exercises.checking.failure import Failure, OutOfTime, explain
from exercises.checking.guard import Guard
from exercises.checking.limits import memory_limit, time_limit
from exercises.checking.spec_run import run_tests
from exercises.checking.splice import Answer, Splice
from exercises.content.chapters import Exercise, Target
from exercises.content.stages import Stage

# Of processor time. A right answer needs a tenth of it.
SECONDS, CUDA_SECONDS = 5, 15
NO_DEVICE = (
    "There is no GPU here, and the emulator needs Linux with g++. On Windows, use WSL; on macOS, "
    "a Linux container."
)


class Outcome(NamedTuple):
    """How a run ended. `device` is None if it could not be run here, and `failure` says why."""

    failure: Failure | None = None
    device: str | None = "cpu"
    calls: dict[Target, int] = {}  # noqa: RUF012 (it is never changed)
    printed: str = ""  # by an answer that passed


def check(
    exercise: Exercise, answers: Sequence[Answer], scratch: Path, debug: bool = False
) -> Outcome:
    """Test the first answer, which is the learner's. Any other is the subject of their test.

    With `debug`, what it prints is shown at once, and a breakpoint opens the debugger.
    """
    path, terminal = answers[0].path, sys.stdout if debug else None
    guard, adviser, printed = Guard(exercise, path), Adviser(answers[0]), Transcript(path, terminal)
    watching = partial(_watching, guard, adviser, printed)
    device, failure = "cpu", None
    try:
        with contextlib.ExitStack() as stack:
            seconds = CUDA_SECONDS if exercise.is_cuda else SECONDS
            stack.enter_context(time_limit(seconds, in_python=not exercise.is_cuda))
            stack.enter_context(memory_limit())
            stack.enter_context(breakpoints(terminal))
            stack.enter_context(printed.recording())
            splice = _install(answers, exercise.alone)
            if exercise.is_cuda:
                if (found := kernels.choose_device()) is None:
                    return Outcome(Failure(NO_DEVICE), device=None)
                device = found
                kernels.splice_kernels(answers, scratch)
                stack.enter_context(kernels.catching_printf(scratch / "printed", printed.add))
            else:
                stack.enter_context(guard.watching_files())
            splice.load_answers()
            if exercise.kind == "test":
                (test,) = exercise.targets
                with watching(""):
                    getattr(sys.modules[test.module], test.name)()
            else:
                failure = run_tests(exercise.tests, [path], device, watching)
            _require_plain_paths()
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        failure = explain(error, [path])
    if guard.objection:
        return Outcome(Failure(guard.objection), device)
    if failure is not None:
        adviser.advise(failure)
        failure.printed = "" if debug else printed.on_failure()
    elif idle := [target.name for target in splice.answers if not splice.calls[target]]:
        failure = Failure(f"The tests never reached your {idle[0]}.")
    return Outcome(failure, device, printed="" if failure else printed.on_pass())


@contextlib.contextmanager
def _watching(guard: Guard, adviser: Adviser, printed: Transcript, test: str) -> Iterator[None]:
    """Look at every call and return. That is slow, so it is only for while a test runs."""

    def profile(frame: FrameType, event: str, value: object) -> None:
        guard.profile(frame, event)
        adviser.profile(frame, event, value)

    adviser.forget()
    with printed.recording(test):
        sys.setprofile(profile)
        threading.setprofile(profile)
        try:
            yield
        finally:
            sys.setprofile(None)
            threading.setprofile(None)


def run(
    program: Callable[[], object], answers: Sequence[Answer], scratch: Path, debug: bool = False
) -> Outcome:
    """Run a program on some answers, and count the calls of each."""
    try:
        with breakpoints(sys.stdout if debug else None):
            splice = _install(answers)
            splice.load_answers()
            if cuda := [answer for answer in answers if not _is_python(answer)]:
                kernels.splice_kernels(cuda, scratch)
            program()
        _require_plain_paths()
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        return Outcome(explain(error, [answer.path for answer in answers]))
    return Outcome(calls=dict(splice.calls))


def check_stage(stage: Stage, folder: Path, debug: bool = False) -> Outcome:
    """Test a stage. `debug` is as for `check`."""
    terminal = sys.stdout if debug else None
    printed = Transcript(str(folder / stage.file), terminal)
    with breakpoints(terminal), printed.recording():
        try:
            with time_limit(stage.seconds, in_python=not stage.needs), memory_limit():
                failure = stage_runner.check(stage, folder)
        except stage_runner.NotChecked as error:
            return Outcome(Failure(str(error)), device=None)
        except OutOfTime as error:  # between two tests
            failure = explain(error, [])
    if failure is not None and not debug:
        failure.printed = printed.on_failure()
    return Outcome(failure, printed="" if failure else printed.on_pass())


def run_demo(stage: Stage, folder: Path, debug: bool = False) -> Failure | None:
    """Run the program that ends a stage."""
    with breakpoints(sys.stdout if debug else None):
        return stage_runner.run_demo(stage, folder)


def require_device() -> None:
    """Select a GPU or the emulator, and say which."""
    device = kernels.choose_device()
    if device is None:
        raise CourseError(NO_DEVICE)
    print("On the GPU.\n" if device == "cuda" else "On the emulator, since there is no GPU.\n")


def silence() -> None:
    """Send whatever this process writes nowhere."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    # In a Windows console the old streams write to the console's own handle, which is closed now.
    sys.stdout = sys.stderr = os.fdopen(nowhere, "w", encoding="utf-8", errors="replace")


def _is_python(answer: Answer) -> bool:
    return answer.targets[0].path.endswith(".py")


def _install(answers: Sequence[Answer], alone: bool = False) -> Splice:
    """Force the plain paths, and have the next import of minicaffe use the answers."""
    os.environ.update(MINICAFFE_PLAIN="1", PYTEST_ADDOPTS="")
    os.environ.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    splice = Splice([answer for answer in answers if _is_python(answer)])
    splice.install()
    if alone and (spec := importlib.util.find_spec("minicaffe")):
        # Importing the package would use the answer a few hundred times before any test had.
        sys.modules["minicaffe"] = importlib.util.module_from_spec(spec)
    return splice


def _require_plain_paths() -> None:
    if getattr(sys.modules.get("minicaffe.op"), "fast_paths", False):
        raise CourseError("Leave use_fast_paths off: the tuned operators go round your code.")
