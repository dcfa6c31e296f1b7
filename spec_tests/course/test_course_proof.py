"""The proof of each exercise: its starter fails, its solution passes, and wrong answers fail."""

import pytest

from exercises.checking.checker import check_text
from exercises.content.chapters import exercises
from exercises.folder import starters

pytestmark = [pytest.mark.spec("COURSE-4"), pytest.mark.needs("slow")]


def case(exercise, *more):
    marks = [pytest.mark.needs("g++")] if exercise.is_cuda else []
    return pytest.param(
        exercise, *more, marks=marks, id="-".join([exercise.name, *(e.why for e in more)])
    )


EACH = [case(exercise) for exercise in exercises()]


@pytest.mark.parametrize("exercise", EACH)
def test_the_solution_passes(exercise, tmp_path):
    verdict = check_text(exercise, tmp_path / exercise.file_name, starters.solution(exercise))
    assert verdict.status == "passed", str(verdict.failure)


@pytest.mark.parametrize("exercise", EACH)
def test_the_starter_fails_and_says_why(exercise, tmp_path):
    verdict = check_text(exercise, tmp_path / exercise.file_name, starters.starter(exercise))
    assert verdict.status == "failed"
    if exercise.kind != "test":
        assert verdict.failure.requirement and verdict.failure.example, str(verdict.failure)
    if exercise.start is None and not exercise.is_cuda:
        assert verdict.failure.message == "This function is not written yet."
    else:
        assert "NameError" not in verdict.failure.message


@pytest.mark.parametrize(
    ("exercise", "edit"), [case(e, edit) for e in exercises() for edit in e.wrong]
)
def test_a_wrong_answer_fails_for_being_wrong(exercise, edit, tmp_path):
    verdict = check_text(exercise, tmp_path / exercise.file_name, starters.edited(exercise, edit))
    assert verdict.status == "failed"
    report = str(verdict.failure)
    assert not any(word in report for word in ("NameError", "cannot read", "could not compile"))
    assert verdict.failure.test or exercise.kind == "test", report
