"""What the chapters hold, checked against the source from which their starters are made."""

import ast
import importlib
import re

import pytest

from exercises import ROOT
from exercises.content import source
from exercises.content.chapters import chapters, exercises
from exercises.content.stages import stages
from exercises.folder import starters

pytestmark = pytest.mark.spec("COURSE-1")
each_exercise = pytest.mark.parametrize("exercise", exercises(), ids=lambda one: one.name)


def test_the_course_is_whole():
    assert len(chapters()) >= 14 and len(exercises()) >= 50
    assert [chapter.number for chapter in chapters()] == list(range(1, len(chapters()) + 1))
    assert [chapter.slug for chapter in chapters() if not chapter.program.is_file()] == []
    assert {exercise.kind for exercise in exercises()} == {"write", "debug", "speed", "test"}


def test_no_name_and_no_function_has_two_exercises():
    names = [one.name for one in exercises()] + [chapter.slug for chapter in chapters()]
    targets = [target for exercise in exercises() for target in exercise.targets]
    assert (len(set(names)), len(set(targets))) == (len(names), len(targets))


@each_exercise
def test_an_exercise_has_hints_wrong_answers_and_tests(exercise):
    assert len(exercise.hints) >= 2
    texts = [starters.edited(exercise, edit) for edit in exercise.wrong]
    texts += [starters.starter(exercise), starters.solution(exercise)]
    assert len(set(texts)) == len(texts) >= 4
    assert bool(exercise.bugs) == bool(exercise.subjects) == (exercise.kind == "test")
    assert (exercise.start is not None) == (exercise.kind in ("debug", "speed"))
    if not exercise.is_cuda:
        assert [starters.is_unwritten(exercise, text) for text in texts[-2:]] == [True, False]
    file, tests = exercise.tests.split(".py::")
    assert hasattr(importlib.import_module(file.replace("/", ".")), tests)


@each_exercise
def test_a_starter_keeps_the_signature_and_fits_the_screen(exercise):
    starter = starters.starter(exercise)
    for target in exercise.targets:
        assert source.definition(target).head in starter
    assert [line for line in starter.splitlines() if len(line) > 103] == []


@pytest.mark.parametrize("exercise", [e for e in exercises() if not e.start], ids=lambda e: e.name)
def test_no_starter_or_hint_quotes_its_solution(exercise):
    offered = " ".join([starters.starter(exercise), *exercise.hints])
    for body in starters.bodies(exercise.targets):
        lines = [line.strip() for line in body.splitlines() if line.strip()]
        assert sum(line in offered for line in lines) <= len(lines) / 2


@pytest.mark.parametrize(
    "exercise", [e for e in exercises() if not e.is_cuda], ids=lambda e: e.name
)
def test_a_starter_names_each_attribute_that_the_solution_needs(exercise):
    starter = starters.starter(exercise)
    needed = {
        node.attr
        for node in ast.walk(ast.parse(starters.solution(exercise)))
        if isinstance(node, ast.Attribute)
        and ast.unparse(node.value) in ("self", "self.math", "builder", "layer")
    }
    assert [name for name in needed if not re.search(rf"\b{name}\b", starter)] == []


def test_the_syllabus_has_everything_once_with_its_estimated_hours():
    page = (ROOT / "docs" / "course" / "teachers.md").read_text(encoding="utf-8")
    weeks = re.findall(r"(?m)^\| \w+ \|.*\| `(.*)` \| ([\d.]+) \|$", page)
    hours = {f"{stage.part.name}-{stage.number}": stage.minutes / 60 for stage in stages()}
    hours |= {chapter.slug: chapter.hours for chapter in chapters()}
    assert sorted(name for names, _ in weeks for name in names.split(",")) == sorted(hours)
    for names, stated in weeks:
        assert abs(sum(hours[name] for name in names.split(",")) - float(stated)) <= 0.25
