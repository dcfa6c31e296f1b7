"""A course folder of release cc1aed7 checks as it did, with no `update` first.

`stored_release/solved` is what that release's `start --solved` and `check` wrote. `edits.json`
holds, for each exercise, the lines that turn the solved file into its starter and into each of the
release's wrong answers.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from exercises import ROOT
from exercises.checking.checker import check_text
from exercises.content.chapters import chapters, find_exercise
from exercises.folder import starters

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


# Right answers of other designs, which use what the released tasks offered. Each is the released
# starter with a body in place of its blank.
OTHER_DESIGNS = {
    "tensor-resize": """
self._dims = checked_dims(dims)
if self.size() > self.capacity():
    self._storage = None
self._use(self._storage)""",
    "builder-sum": """
for value in set(self.reads[index]):
    if self.first_reader[value] == index and len(self.parts[value]) > 1:
        self.add_part(value, index)

def add_part(self, value, index):  # the package has since taken this name
    parts = sorted(self.parts[value], key=lambda part: part in self.shared)
    total = self.names.new(value.name) if parts[0] in self.shared else parts[0]
    self.emit(make_op("Sum", parts, [total]), like=self.ops[index])
    self.parts[value], self.gradients[value.name] = [total], total""",
    "net-check-inputs": """
import minicaffe.op
known = list(existing)
for index, op in enumerate(definition.op):
    minicaffe.op.check_inputs_exist(op, known, minicaffe.op.place_in(definition, index))
    known += op.output
if missing := set(definition.external_output) - set(known):
    raise NetError(f"{missing} is never written.")""",
}


@pytest.mark.parametrize("name", OTHER_DESIGNS)
def test_a_released_starter_can_still_be_solved_in_another_way(name, tmp_path):
    head, _, tail = stored(name, EDITS[name]["starter"]).partition(starters.BLANK)
    indent = head[head.rindex("\n") :]
    body, _, helper = OTHER_DESIGNS[name].strip().partition("\n\n")
    text = head + body.replace("\n", indent) + f"\n{helper}".replace("\n", indent[:-4]) + tail
    verdict = verdict_on(name, text, tmp_path)
    assert verdict.status == "passed", str(verdict.failure)


def test_each_name_that_a_released_file_imports_is_there():
    """The quick form of the slow tests. It has a process of its own, since it changes modules."""
    files = (path.read_text(encoding="utf-8") for path in (STORED / "solved").glob("*/*.py"))
    lines = {line for text in files for line in re.findall(r"(?m)^from minicaffe.*$", text)}
    start = "import minicaffe.caffe, exercises.folder.released as r; r.supply()"
    subprocess.run([sys.executable, "-c", "\n".join([start, *lines])], cwd=ROOT, check=True)


@pytest.fixture
def released_course(no_course):
    shutil.copytree(STORED / "solved", no_course.path)
    return no_course


def test_a_released_folder_keeps_its_passes_and_its_blank_starters(released_course):
    course = released_course
    course.write("cuda-axpy", stored("cuda-axpy", EDITS["cuda-axpy"]["starter"]))
    output = course("status")[1]
    assert "In all: 70 of 71 passed.\n" in output and "It has a part one" in output
    status, output = course("check", "build")
    assert status == 1 and "exercises update" in output


def test_update_adds_part_one_and_touches_no_answer(released_course):
    course = released_course
    answers = {course.file(name): course.file(name).read_bytes() for name in EDITS}
    assert course("update")[0] == 0
    assert {path: path.read_bytes() for path in answers} == answers
    assert "01-classifier.md" in course("check", "build")[1]


@pytest.mark.needs("slow")
@pytest.mark.parametrize("chapter", [one.slug for one in chapters() if one.slug != "cuda"])
def test_a_released_finale_runs_on_released_answers(released_course, chapter):
    status, output = released_course("run", chapter)
    assert status == 0 and "That ran on your code" in output, output


@pytest.mark.needs("slow")
def test_lenet_learns_on_released_answers(released_course):
    status, output = released_course("train")
    assert status == 0 and "Builder.add_up" in output, output
