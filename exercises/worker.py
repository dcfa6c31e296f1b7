"""What happens inside a new process: put the answers in, then run tests or a program on them."""

import contextlib
import importlib
import importlib.util
import io
import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from exercises import kernels
from exercises.catalog import CourseError, Exercise, Target
from exercises.failure import Failure, OutOfTime, explain
from exercises.guard import Guard
from exercises.spec_run import last_lines, run_tests
from exercises.splice import Answer, Splice

# Processor time, so that a busy machine fails nobody. A right answer needs a tenth of it.
SECONDS, CUDA_SECONDS = 5, 15
NO_DEVICE = "There is neither a GPU nor g++, which the emulator needs. Install g++."


class Outcome(NamedTuple):
    """How a run ended. `device` is None if there was nothing to run the kernels on."""

    failure: Failure | None = None
    device: str | None = "cpu"
    calls: dict[Target, int] = {}  # noqa: RUF012 (it is never changed)


def check(exercise: Exercise, answers: Sequence[Answer], scratch: Path) -> Outcome:
    """Test the first answer, which is the learner's. Any other is the subject of their test."""
    silence()
    _limit_time(exercise.is_cuda)
    paths, printed = [answers[0].path], io.StringIO()
    guard, device, failure = Guard(exercise, answers[0].path), "cpu", None
    try:
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            splice = _install(answers, exercise.alone)
            if exercise.is_cuda:
                if (found := kernels.choose_device()) is None:
                    return Outcome(device=None)
                device = found
                kernels.splice_kernels(answers, scratch)
            else:
                guard.install()
            splice.load_answers()
            if exercise.kind == "test":
                (test,) = exercise.targets
                with guard.watching_calls():
                    getattr(sys.modules[test.module], test.name)()
        if exercise.kind != "test":
            failure = run_tests(exercise, paths, device, guard)
        _require_plain_paths()
    except BaseException as error:
        failure = explain(error, paths)
        failure.printed = last_lines(printed.getvalue())
    if guard.objection:
        return Outcome(Failure(guard.objection), device)
    if failure is None and (idle := [t.name for t in splice.answers if not splice.calls[t]]):
        failure = Failure(f"The tests never reached your {idle[0]}.")
    return Outcome(failure, device)


def run(program: Callable[[], object], answers: Sequence[Answer], scratch: Path) -> Outcome:
    """Run a program on some answers, and count the calls of each."""
    try:
        splice = _install(answers)
        splice.load_answers()
        if cuda := [answer for answer in answers if not _is_python(answer)]:
            kernels.splice_kernels(cuda, scratch)
        program()
        _require_plain_paths()
    except BaseException as error:
        return Outcome(explain(error, [answer.path for answer in answers]))
    return Outcome(calls=dict(splice.calls))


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


def _is_python(answer: Answer) -> bool:
    return answer.targets[0].path.endswith(".py")


def _install(answers: Sequence[Answer], alone: bool = False) -> Splice:
    """Force the plain paths, and have the next import of minicaffe use the answers."""
    os.environ.update(MINICAFFE_PLAIN="1", PYTHONBREAKPOINT="0", PYTEST_ADDOPTS="")
    os.environ.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    splice = Splice([answer for answer in answers if _is_python(answer)])
    splice.install()
    if alone and (spec := importlib.util.find_spec("minicaffe")):
        # Importing the package would use the answer a few hundred times before any test had.
        sys.modules["minicaffe"] = importlib.util.module_from_spec(spec)
    return splice


def _require_plain_paths() -> None:
    if getattr(sys.modules.get("minicaffe._support.settings"), "fast_paths", False):
        raise CourseError("Leave use_fast_paths off: the tuned operators go round your code.")


def _limit_time(is_cuda: bool) -> None:
    """Interrupt Python where it stands. A kernel cannot be interrupted, so its process ends."""

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGPROF, signal.SIG_DFL)  # for code that catches everything
        raise OutOfTime

    if sys.platform != "win32":
        signal.signal(signal.SIGPROF, signal.SIG_DFL if is_cuda else interrupt)
        signal.setitimer(signal.ITIMER_PROF, CUDA_SECONDS if is_cuda else SECONDS, SECONDS)
