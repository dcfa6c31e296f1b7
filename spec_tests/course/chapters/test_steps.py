"""The steps of an exercise: its task and its tests agree, and a step can be passed on its own."""

import importlib
import re

import pytest

from exercises.checking.checker import check_text
from exercises.content.chapters import exercises
from exercises.folder import starters

pytestmark = pytest.mark.spec("COURSE-4")


def first_tests(exercise):
    """The step that each test of an exercise begins, or None, in the order in which they run."""
    file, name = exercise.tests.split(".py::")
    members = vars(getattr(importlib.import_module(file.replace("/", ".")), name))
    return [getattr(test, "step", None) for key, test in members.items() if key.startswith("test")]


def partial_answers():
    """The wrong answers that do what the task says, as far as the end of some step."""
    for exercise in exercises():
        marks = [pytest.mark.needs("g++")] if exercise.is_cuda else []
        for edit in exercise.wrong:
            if found := re.fullmatch(r"stops after step (\d)", edit.why):
                name = f"{exercise.name}-{found[1]}"
                yield pytest.param(exercise, edit, int(found[1]), marks=marks, id=name)


@pytest.mark.parametrize("exercise", exercises(), ids=lambda one: one.name)
def test_the_task_has_the_steps_that_the_tests_have(exercise):
    titles = first_tests(exercise)
    numbers = [int(number) for number in re.findall(r"^Step (\d)\.", exercise.task, re.MULTILINE)]
    assert numbers == [number for number, _ in enumerate(filter(None, titles), start=1)]
    assert bool(titles[0]) == bool(numbers)


@pytest.mark.needs("slow")
@pytest.mark.parametrize(("exercise", "edit", "done"), list(partial_answers()))
def test_an_answer_that_stops_after_a_step_fails_at_the_next(exercise, edit, done, tmp_path):
    verdict = check_text(exercise, tmp_path / exercise.file_name, starters.edited(exercise, edit))
    assert verdict.failure.step.startswith(f"{done + 1} of "), str(verdict.failure)
