"""From a learner's file to a verdict."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from exercises import processes, starters, worker
from exercises.catalog import CourseError, Edit, Exercise
from exercises.failure import Failure
from exercises.folder import Folder, digest, read_text
from exercises.splice import Answer

Status = Literal["passed", "failed", "todo", "skipped", "not checked"]
# For code that waits and so uses no processor time, which is what the worker itself limits.
WALL_SECONDS = 60


class Verdict(NamedTuple):
    """`device` is "cpu", "cuda" or "emulated" if the answer was run."""

    exercise: Exercise
    status: Status
    failure: Failure | None = None
    device: str | None = None


def check_text(exercise: Exercise, path: Path, text: str) -> Verdict:
    """Run an answer, as if it were the file at `path`."""
    answer = Answer(exercise.targets, os.path.abspath(path), text)
    failure, device, _ = _run(exercise, answer)
    if device is None:
        return Verdict(exercise, "not checked", Failure(worker.NO_DEVICE))
    if exercise.kind == "test" and failure is not None:
        failure.test = "your test must pass on the right code, and it does not"
    for bug in exercise.bugs:
        if failure is None and _run(exercise, answer, bug).failure is None:
            failure = Failure(f"Your test still passes with this bug planted: {bug.why}.")
    return Verdict(exercise, "passed" if failure is None else "failed", failure, device)


def _run(exercise: Exercise, answer: Answer, bug: Edit | None = None) -> worker.Outcome:
    answers = [answer]
    if exercise.subjects:  # The right code goes in as the bugs do, so that only behaviour differs.
        text = starters.code(exercise.subjects, starters.bodies(exercise.subjects, bug))
        answers.append(Answer(exercise.subjects, "<under test>", text))
    with tempfile.TemporaryDirectory() as scratch:
        try:
            return processes.call(
                partial(worker.check, exercise, answers, Path(scratch)), WALL_SECONDS
            )
        except CourseError as error:
            return worker.Outcome(Failure(str(error)))


def check_all(
    folder: Folder, chosen: Sequence[Exercise], remember: bool = False
) -> Iterator[Verdict]:
    """Yield a verdict for each exercise, in order. `remember` trusts a pass of the same text."""
    progress, passed = folder.progress(), dict[str, str]()

    def check(exercise: Exercise) -> Verdict:
        if exercise.name in progress.skipped:
            return Verdict(exercise, "skipped")
        try:
            text = read_answer(folder, exercise)
        except CourseError as error:
            return Verdict(exercise, "failed", Failure(str(error)))
        if remember and progress.passed.get(exercise.name) == digest(text):
            return Verdict(exercise, "passed")
        given = progress.given.get(folder.key(folder.file(exercise)))  # perhaps by an older course
        untouched = digest(text) in (given, digest(starters.starter(exercise)))
        if untouched and (remember or len(chosen) > 1):
            return Verdict(exercise, "todo")
        verdict = check_text(exercise, folder.file(exercise), text)
        passed[exercise.name] = digest(text) if verdict.status == "passed" else ""
        return (
            verdict._replace(status="todo") if untouched and verdict.status == "failed" else verdict
        )

    threads = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    try:
        yield from threads.map(check, chosen)
    finally:
        threads.shutdown(cancel_futures=True)
    if os.access(folder.path, os.W_OK):  # a teacher may be grading a copy that is read-only
        with folder.noting() as latest:
            latest.passed = {name: text for name, text in (latest.passed | passed).items() if text}


def read_answer(folder: Folder, exercise: Exercise) -> str:
    """Return the text of a learner's file."""
    path = folder.file(exercise)
    if not path.is_file():
        raise CourseError(
            f"{path} is missing. `start` brings back its starter, and touches no other file."
        )
    return read_text(path)
