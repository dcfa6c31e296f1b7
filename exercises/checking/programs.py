"""Running whole programs on a learner's code: each demo and finale, and LeNet."""

import importlib
import os
import runpy
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

from exercises import CourseError
from exercises.checking import isolation, worker
from exercises.checking.console import any_asks_for_debugger, asks_for_debugger
from exercises.checking.failure import how
from exercises.checking.splice import Answer
from exercises.content.chapters import Chapter, Exercise, chapters, exercises
from exercises.content.stages import Stage
from exercises.folder import starters
from exercises.folder.files import Folder, read_text

STEPS = 500
# Right code scores 0.8 or more after that many steps.
LEAST_ACCURACY = 0.75


def run_demo(folder: Folder, stage: Stage) -> bool:
    """Run the program that ends a stage on the learner's framework."""
    place = folder.build.resolve()
    debug = any_asks_for_debugger([*place.glob("*.py"), place / stage.demo_file])
    failure = isolation.call(partial(worker.run_demo, stage, place, debug), here=debug)
    if failure is not None:
        print(f"\nIt stopped.\n{failure}")
    return failure is None


def run_finale(folder: Folder, chapter: Chapter) -> bool:
    """Run a chapter's program on the learner's code from that chapter and those before it."""
    so_far = [e for one in chapters()[: chapter.number] for e in one.exercises if e.kind != "test"]
    theirs, skipped, unwritten = _sort(folder, so_far)
    _refuse("This finale", [exercise for exercise in unwritten if exercise in chapter.exercises])
    program = folder.chapter_path(chapter) / "finale.py"
    on_gpu = any(exercise.is_cuda for exercise in chapter.exercises)
    path = os.path.abspath(program if program.is_file() else chapter.program)
    answers = [_answer(folder, one) for one in theirs]
    outcome = _run(partial(_finale, path, on_gpu), answers, read_text(Path(path)))
    if outcome.failure is None:
        ran = [one for one in theirs if one.is_cuda or any(map(outcome.calls.get, one.targets))]
        print(f"\nThat ran on your code: it called on {len(ran)} of your {len(theirs)} answers.")
    _name("Skipped, so the package's own code stood in", skipped)
    if unwritten:
        slugs = ", ".join(dict.fromkeys(exercise.chapter for exercise in unwritten))
        print(f"The package's own code stood in for what you have not written in: {slugs}.")
    return _succeeded(outcome)


def run_on_answers(folder: Folder, program: Callable[[], object]) -> bool:
    """Run any program with each Python answer that the learner has written in place of ours."""
    theirs, _, _ = _sort(folder, _in_python())
    return _succeeded(_run(program, [_answer(folder, exercise) for exercise in theirs]))


def train(folder: Folder) -> bool:
    """Train the demo's LeNet on the learner's code, and list what of theirs ran."""
    python = _in_python()
    # One step on the solutions shows which exercises LeNet needs.
    solved = [_answer(folder, one, starters.solution(one)) for one in python]
    trial = _run(partial(_lenet, 1), solved, quiet=True)
    if trial.failure is not None:
        raise CourseError(f"LeNet does not run on the package's own code:\n{trial.failure}")
    needed = [one for one in python if any(map(trial.calls.get, one.targets))]
    theirs, skipped, unwritten = _sort(folder, python)
    _refuse("LeNet", [exercise for exercise in unwritten if exercise in needed])

    # The rest stay unwritten, so that no route through the learner's code ends in ours.
    blanks = [_answer(folder, one, starters.starter(one)) for one in unwritten]
    print(f"Training LeNet on your code: {STEPS} batches of pictures of clothes.")
    outcome = _run(_train, [*(_answer(folder, exercise) for exercise in theirs), *blanks])
    ran = [(one, t) for one in theirs for t in one.targets if outcome.calls.get(t)]
    if outcome.failure is None:
        print(f"\n{len(ran)} of your functions ran, this many times each:")
        for exercise, target in ran:
            print(f"  {target.name:<34}{outcome.calls[target]:>9,}   {exercise.name}")
    _name("Skipped, so the package's own code stood in", skipped)
    return _succeeded(outcome)


def _in_python() -> list[Exercise]:
    return [one for one in exercises() if one.kind != "test" and not one.is_cuda]


def _sort(
    folder: Folder, chosen: Sequence[Exercise]
) -> tuple[list[Exercise], list[Exercise], list[Exercise]]:
    """Divide exercises into the written, the skipped and the unwritten."""
    progress = folder.progress()
    skipped = [exercise for exercise in chosen if exercise.name in progress.skipped]
    rest = [exercise for exercise in chosen if exercise not in skipped]
    unwritten = [
        one
        for one in rest
        if not folder.file(one).is_file()
        or folder.is_untouched(one, progress)
        or starters.is_unwritten(one, folder.read(one))
    ]
    return [exercise for exercise in rest if exercise not in unwritten], skipped, unwritten


def _answer(folder: Folder, exercise: Exercise, instead: str = "") -> Answer:
    path = os.path.abspath(folder.file(exercise))
    return Answer(exercise.targets, path, instead or folder.read(exercise))


def _refuse(what: str, unwritten: Sequence[Exercise]) -> None:
    if unwritten:
        names = "".join(
            f"  {slug:<20}{', '.join(exercise.name for exercise in group)}\n"
            for slug, group in groupby(unwritten, lambda exercise: exercise.chapter)
        )
        raise CourseError(
            f"{what} needs these, which you have not written:\n{names}"
            f"Write them, or use {how('skip')} to let the package's code stand in for them."
        )


def _name(heading: str, chosen: Sequence[Exercise]) -> None:
    if chosen:
        print(f"{heading}: {', '.join(exercise.name for exercise in chosen)}.")


def _succeeded(outcome: worker.Outcome) -> bool:
    if outcome.failure is not None:
        print(f"\nIt stopped.\n{outcome.failure}")
        print(f"To test your exercises one by one, use {how('check')}.")
    return outcome.failure is None


def _run(
    program: Callable[[], object], answers: Sequence[Answer], *texts: str, quiet: bool = False
) -> worker.Outcome:
    """Run a program on some answers. A breakpoint in them, or in other `texts`, stops it."""
    debug = any(map(asks_for_debugger, [*texts, *(answer.text for answer in answers)]))
    with tempfile.TemporaryDirectory() as scratch:
        job = partial(worker.run, program, answers, Path(scratch), debug)
        return isolation.call(job, quiet=quiet, here=debug)


def _finale(path: str, on_gpu: bool) -> None:
    if on_gpu:
        worker.require_device()
    runpy.run_path(path, run_name="__main__")


def _train() -> None:
    if not _lenet(STEPS) >= LEAST_ACCURACY:
        raise CourseError(f"It did not learn: right code scores over {LEAST_ACCURACY}.")


def _lenet(steps: int) -> float:
    """Do what `minicaffe demo` does."""
    demo = importlib.import_module("minicaffe.cli.demo")
    importlib.import_module("minicaffe").seed(0)
    demo.train(demo.training_model(steps), steps, 0)
    accuracy: float = demo.accuracy()
    print(f"test accuracy: {accuracy:.3f}")
    return accuracy
