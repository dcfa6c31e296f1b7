"""From a learner's files to verdicts."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from exercises import CourseError
from exercises.checking import isolation, worker
from exercises.checking.console import any_asks_for_debugger, asks_for_debugger
from exercises.checking.failure import Failure
from exercises.checking.splice import Answer
from exercises.content.chapters import Edit, Exercise
from exercises.content.stages import Stage
from exercises.content.tasks import Task
from exercises.folder import starters
from exercises.folder.files import Folder, Progress

Status = Literal["passed", "failed", "todo", "skipped", "not checked"]
# For code that waits and so uses no processor time, which is what the worker itself limits.
WALL_SECONDS = 60


class Verdict(NamedTuple):
    """`device` is "cpu", "cuda" or "emulated" if the answer was run."""

    exercise: Task
    status: Status
    failure: Failure | None = None
    device: str | None = None
    printed: str = ""  # by an answer that passed


def check_text(exercise: Exercise, path: Path, text: str, debug: bool = False) -> Verdict:
    """Run an answer, as if it were the file at `path`. With `debug`, a breakpoint stops it."""
    if exercise.needs_command_line and not isolation.has_processes():
        return Verdict(exercise, "not checked", Failure(exercise.needs_command_line))
    answer = Answer(exercise.targets, os.path.abspath(path), text)
    failure, device, _, printed = _run(exercise, answer, debug=debug and not exercise.is_cuda)
    if device is None:
        return Verdict(exercise, "not checked", failure)
    if exercise.kind == "test" and failure is not None:
        failure.test = "your test must pass on the right code, and it does not"
    for bug in exercise.bugs:
        if failure is None and _run(exercise, answer, bug).failure is None:
            missed = f"Your test still passes with this bug planted: {bug.why}."
            failure = Failure(missed, printed=printed)
    if failure is not None:
        return Verdict(exercise, "failed", failure, device)
    return Verdict(exercise, "passed", None, device, printed)


def _run(
    exercise: Exercise, answer: Answer, bug: Edit | None = None, debug: bool = False
) -> worker.Outcome:
    answers = [answer]
    if exercise.subjects:  # The right code goes in as the bugs do, so that only behaviour differs.
        text = starters.code(exercise.subjects, starters.bodies(exercise.subjects, bug))
        answers.append(Answer(exercise.subjects, "<under test>", text))
    with tempfile.TemporaryDirectory() as scratch:
        job = partial(worker.check, exercise, answers, Path(scratch), debug)
        return _isolated(job, WALL_SECONDS, debug)


def check_stage(stage: Stage, folder: Path, debug: bool = False) -> Verdict:
    """Run a stage's tests on a build folder."""
    job = partial(worker.check_stage, stage, folder.resolve(), debug)
    failure, device, _, printed = _isolated(job, WALL_SECONDS + 4 * stage.seconds, debug)
    if device is None:
        return Verdict(stage, "not checked", failure)
    return Verdict(stage, "passed" if failure is None else "failed", failure, device, printed)


def _isolated(job: partial[worker.Outcome], seconds: float, debug: bool) -> worker.Outcome:
    try:
        return isolation.call(job, seconds, quiet=not debug, here=debug)
    except CourseError as error:
        return worker.Outcome(Failure(str(error)))


def check_all(
    folder: Folder,
    chosen: Sequence[Task],
    *,
    remember: bool = False,
    every_stage: bool = False,
    debug: bool = False,
) -> Iterator[Verdict]:
    """Yield a verdict for each task, in order, and note in the folder which ones passed.

    `remember` trusts an earlier pass of the same text. Stages build on each other, so those after
    one that fails are left to do, unless `every_stage` is set. `debug` honours breakpoints.
    """
    run = _Run(folder, remember, only_one=len(chosen) == 1 and not remember)
    stages = [task for task in chosen if isinstance(task, Stage)]
    rest = [task for task in chosen if isinstance(task, Exercise)]
    try:
        yield from run.stages(stages, every_stage, debug)
        will_stop = debug and any_asks_for_debugger(map(folder.file, rest))
        if will_stop or not isolation.has_processes():
            yield from (run.exercise(exercise, debug) for exercise in rest)
            return
        threads = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
        try:
            yield from threads.map(run.exercise, rest)
        finally:
            threads.shutdown(cancel_futures=True)
    finally:
        # A folder that cannot be written to can still be checked.
        with suppress(OSError), folder.noting() as latest:
            passed = latest.passed | run.passed
            latest.passed = {name: checked for name, checked in passed.items() if checked}


class _Run:
    """One call of `check_all`. `passed` has the digest of each answer that ran: "" if it failed."""

    def __init__(self, folder: Folder, remember: bool, only_one: bool) -> None:
        self.folder, self.progress = folder, folder.progress()
        self.remember, self.only_one = remember, only_one
        self.passed: dict[str, str] = {}

    def exercise(self, exercise: Exercise, debug: bool = False) -> Verdict:
        """Give the verdict on an exercise, and run it only if that is needed."""
        if known := self._without_running(exercise):
            return known
        checked = self.folder.fingerprint(exercise)
        path, text = self.folder.file(exercise), self.folder.read(exercise)
        verdict = check_text(exercise, path, text, debug and asks_for_debugger(text))
        return self._noted(verdict, checked)

    def stages(self, stages: Sequence[Stage], every: bool, debug: bool) -> Iterator[Verdict]:
        """Give the verdict on each stage. The first has a file of its own, and stops no other."""
        stopped = False
        for stage in stages:
            if stage == stage.part.stages[0] and self.folder.has_begun(stage.part, self.progress):
                stopped = False
            if stopped and stage.name not in self.progress.skipped:
                yield Verdict(stage, "todo")
                continue
            verdict = self._without_running(stage)
            # A stage that this machine cannot check must not hold up the later ones.
            if verdict is None or (verdict.status == "todo" and stage.needs and not every):
                verdict = self._stage(stage, debug)
            stopped |= verdict.status in ("failed", "todo") and stage.number > 1 and not every
            yield verdict

    def _stage(self, stage: Stage, debug: bool) -> Verdict:
        checked, place = self.folder.fingerprint(stage), self.folder.build
        verdict = check_stage(stage, place, debug and any_asks_for_debugger(place.glob("*.py")))
        # A stage that lacks one of its names, and has never passed, is still being written.
        lacks_name = verdict.failure and re.search(r"has no [\w.]+ yet\.$", verdict.failure.message)
        if lacks_name and stage.name not in self.progress.passed:
            verdict = verdict._replace(status="todo")
        return self._noted(verdict, checked)

    def _without_running(self, task: Task) -> Verdict | None:
        if task.name in self.progress.skipped:
            return Verdict(task, "skipped")
        try:
            self.folder.fingerprint(task)
        except (CourseError, OSError) as error:
            return Verdict(task, "failed", Failure(str(error)))
        if self.remember and self.folder.has_passed(task, self.progress):
            return Verdict(task, "passed")
        if not self.only_one and self.folder.is_untouched(task, self.progress):
            return Verdict(task, "todo")
        return None

    def _noted(self, verdict: Verdict, checked: str) -> Verdict:
        task = verdict.exercise
        # If a file was saved during the check, nobody knows which version of it was run.
        holds = self.folder.has_passed(task, Progress(passed={task.name: checked}))
        if holds and verdict.status != "not checked":
            self.passed[task.name] = checked if verdict.status == "passed" else ""
        if verdict.status == "failed" and self.folder.is_untouched(task, self.progress):
            return verdict._replace(status="todo")
        return verdict
