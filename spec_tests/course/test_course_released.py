"""A course folder of release cc1aed7 checks as it did, with no `update` first.

`stored_release/solved` is what that release's `start --solved` and `check` wrote. `edits.json`
holds, for each exercise, the lines that turn the solved file into its starter and into each of the
release's wrong answers.
"""

import json
from pathlib import Path

import pytest

from exercises.catalog import find_exercise
from exercises.checker import check_text

pytestmark = pytest.mark.spec("COURSE-7", "PKG-4")
STORED = Path(__file__).with_name("stored_release")
EDITS = json.loads((STORED / "edits.json").read_text(encoding="utf-8"))


def stored(name, edit=None):
    """Return the release's solved file for an exercise, after an edit if there is one."""
    (path,) = (STORED / "solved").glob(f"*/{name.replace('-', '_')}.*")
    lines = path.read_text(encoding="utf-8").splitlines(keepends=True)
    if edit is not None:
        lines[edit["from"] : edit["to"]] = [edit["text"]]
    return "".join(lines)


def verdict_on(name, text, folder):
    exercise = find_exercise(name)
    return check_text(exercise, folder / exercise.file_name, text)


def case(name, *more):
    needs = ["slow", "g++"] if name.startswith("cuda") else ["slow"]
    return pytest.param(name, *more, marks=pytest.mark.needs(*needs))


@pytest.mark.parametrize("name", [case(name) for name in EDITS])
def test_a_released_answer_passes(name, tmp_path):
    verdict = verdict_on(name, stored(name), tmp_path)
    assert verdict.status == "passed", str(verdict.failure)


@pytest.mark.parametrize(
    ("name", "why"), [case(name, why) for name in EDITS for why in EDITS[name]["wrong"]]
)
def test_a_wrong_released_answer_fails_for_being_wrong(name, why, tmp_path):
    verdict = verdict_on(name, stored(name, EDITS[name]["wrong"][why]), tmp_path)
    assert verdict.status == "failed"
    assert verdict.failure.test or verdict.exercise.kind == "test", str(verdict.failure)
