"""The course folders of releases cc1aed7 and dcae182 are migrated, and check as they did.

`stored_release/solved` is what cc1aed7's `start --solved` and `check` wrote. `edits.json` holds,
for each exercise, the lines that turn the solved file into its starter and into each of that
release's wrong answers. `dcae182.tar.xz` holds two whole folders: `blank`, from that release's
`start`, and `solved`, from its `start --solved`, one `hint` and `check`.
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
from exercises.cli import main
from exercises.content.chapters import chapters, exercises, find_chapter, find_exercise
from exercises.content.stages import PART_ONE, PARTS
from exercises.folder import migration, renames, starters
from exercises.folder.files import Folder

pytestmark = pytest.mark.spec("COURSE-7", "PKG-4")
STORED = Path(__file__).with_name("stored_release")
EDITS = json.loads((STORED / "edits.json").read_text(encoding="utf-8"))
RELEASES = ["cc1aed7", "dcae182"]


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    """Each release's solved folder, and the blank one of dcae182."""
    place = tmp_path_factory.mktemp("released")
    shutil.unpack_archive(STORED / "dcae182.tar.xz", place, filter="data")
    return {"cc1aed7": STORED / "solved", "dcae182": place / "solved", "blank": place / "blank"}


@pytest.fixture
def opened(no_course, folders):
    def opened(release):
        shutil.copytree(folders[release], no_course.path)
        return no_course

    return opened


def stored(name, edit=None, folder=STORED / "solved"):
    """Return a release's solved file for an exercise, after an edit if there is one."""
    (path,) = folder.glob(f"[0-9]*/{name.replace('-', '_')}.*")
    lines = path.read_text(encoding="utf-8").splitlines(keepends=True)
    if edit is not None:
        lines[edit["from"] : edit["to"]] = [edit["text"]]
    return "".join(lines)


def verdict_on(name, text, folder):
    exercise = find_exercise(name)
    path = folder / exercise.file_name
    return check_text(exercise, path, renames.applied(path.name, text))


def case(name, *more):
    needs = ["slow", "g++"] if name.startswith("cuda") else ["slow"]
    return pytest.param(name, *more, marks=pytest.mark.needs(*needs))


@pytest.mark.parametrize(("name", "release"), [case(name, r) for name in EDITS for r in RELEASES])
def test_a_released_answer_passes(name, release, folders, tmp_path):
    verdict = verdict_on(name, stored(name, folder=folders[release]), tmp_path)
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


def test_each_name_that_a_migrated_file_imports_is_there(folders):
    """The quick form of the slow tests."""
    paths = [path for release in RELEASES for path in folders[release].glob("[0-9]*/*.py")]
    texts = (renames.applied(path.name, path.read_text(encoding="utf-8")) for path in paths)
    lines = {line for text in texts for line in re.findall(r"(?m)^from minicaffe.*$", text)}
    assert len(lines) > 50
    subprocess.run([sys.executable, "-c", "\n".join(lines)], cwd=ROOT, check=True)


def test_todays_starters_import_no_private_name_and_need_no_migration():
    for exercise in exercises():
        for text in (starters.starter(exercise), starters.solution(exercise)):
            assert not re.search(r"(?m)^(from|import) minicaffe.*\b_", text), exercise.name
            assert renames.applied(exercise.file_name, text) == text, exercise.name


@pytest.mark.parametrize(
    "text",
    [
        "from minicaffe.math_functions import (  # 注\n    _number,\n    Scalar,\n)\nf = _number",
        "é = 1; from minicaffe.math_functions import _number as f",
        "if True:\n\tfrom minicaffe.math_functions import Scalar, _number\n\tf = _number",
        "import minicaffe\nf = minicaffe.math_functions._number",
        "import minicaffe.math_functions as m\nf = m._number",
        "from minicaffe import math_functions\nf = lambda x: math_functions._number.__call__(x)",
        "import minicaffe._support.names\nf = lambda x: float(minicaffe._support.names.text('2'))",
    ],
)
def test_a_moved_name_is_found_however_it_was_imported(text):
    new, names = renames.applied("mine.py", text), {}
    exec(new, names)
    assert repr(names["f"](2)) == "2.0" and renames.applied("mine.py", new) == new


def test_a_name_of_the_learners_own_is_left_alone():
    text = "import minicaffe\nclass _Names:\n    _number = 'minicaffe.names'\nx = _Names._number\n"
    assert renames.applied("mycaffe.py", text) == text


@pytest.mark.parametrize("release", RELEASES)
def test_migration_keeps_every_pass_and_a_copy_of_each_file_that_it_changes(opened, release):
    course = opened(release)
    before, folder = course.contents(), Folder(course.path)
    passed = set(folder.progress().passed)
    lines = migration.migrate(folder)
    after = course.contents()
    changed = [name for name in before if name != "course.json" and after[name] != before[name]]
    copies = [data for name, data in after.items() if name.startswith("saved/")]
    assert len(lines) == len(changed) > 10 and not any(n.startswith("build/") for n in changed)
    assert sorted(copies) == sorted(before[name] for name in changed)
    progress = folder.progress()
    assert {task.name for task in folder.tasks() if folder.has_passed(task, progress)} == passed
    assert len(passed) == {"cc1aed7": 71, "dcae182": 86}[release]
    assert migration.migrate(folder) == [] and course.contents() == after


def test_a_migration_that_is_cut_short_loses_nothing(opened, monkeypatch):
    course = opened("dcae182")

    def full(path, text):
        raise OSError("The disk is full.")

    monkeypatch.setattr(migration, "write_text", full)
    assert course("check", "math-axpy")[0] == 0
    assert "In all: 86 of 86 passed.\n" in course("status")[1]
    monkeypatch.undo()
    assert "In all: 86 of 86 passed.\n" in course("status")[1]
    assert "import writable as _target" in course.file("math-axpy").read_text("utf-8")


@pytest.mark.parametrize("has_record", [True, False])
def test_a_released_starter_is_still_to_do(opened, has_record):
    course = opened("blank")
    if not has_record:
        (course.path / "course.json").unlink()
        course("start")
    output = course("status")[1]
    assert "In all: 0 of" in output and "failed" not in output


def test_a_folder_with_no_part_one_says_how_to_get_it(opened):
    course = opened("cc1aed7")
    course.write("cuda-axpy", stored("cuda-axpy", EDITS["cuda-axpy"]["starter"]))
    output = course("status")[1]
    assert "In all: 70 of 71 passed.\n" in output and "New. Part one" in output
    status, output = course("check", "build")
    assert status == 1 and "exercises update" in output


@pytest.mark.parametrize("release", RELEASES)
def test_update_adds_the_new_parts_and_touches_no_answer(opened, release):
    course = opened(release)
    folder = Folder(course.path)
    migration.migrate(folder)
    answers = {path: path.read_bytes() for path in map(folder.file, folder.tasks())}
    assert course("update")[0] == 0
    assert {path: path.read_bytes() for path in answers} == answers
    assert folder.parts() == [part for part in PARTS if part.stages] and not folder.is_behind()


def test_grade_migrates_its_copy_and_not_the_submission(opened, capsys):
    course = opened("dcae182")
    before = course.contents()
    assert main(["grade", str(course.path), "--chapters", "math-gemm", "--csv"]) == 0
    assert (
        ",1,1,1,passed (public solution)," in capsys.readouterr().out
        and course.contents() == before
    )


@pytest.mark.needs("slow")
def test_a_released_part_one_passes(opened):
    status, output = opened("dcae182")("check", "build")
    assert status == 0 and f"{len(PART_ONE.stages)} of {len(PART_ONE.stages)} passed" in output


@pytest.mark.needs("slow")
@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("chapter", [one.slug for one in chapters() if one.slug != "cuda"])
def test_a_released_finale_runs_on_released_answers(opened, release, chapter):
    status, output = opened(release)("run", chapter)
    assert status == 0 and "That ran on your code" in output, output


NO_THREADS = """
import threading, minicaffe.threads
minicaffe.threads.HAS_THREADS = False  # as in a browser
threading.Thread.start = None
"""


@pytest.mark.spec("COURSE-11")
@pytest.mark.needs("slow")
@pytest.mark.parametrize("is_todays", [False, True])
def test_the_finale_of_nets_runs_where_no_thread_can_start(opened, is_todays):
    course = opened("dcae182")
    if is_todays:
        course.solve("net-dag")
    finale = course.file("net-dag").with_name("finale.py")
    finale.write_text(NO_THREADS + find_chapter("net").program.read_text("utf-8"), "utf-8")
    assert course("run", "net")[0] == 0


@pytest.mark.needs("slow")
def test_lenet_learns_on_released_answers(opened):
    status, output = opened("cc1aed7")("train")
    assert status == 0 and "Builder.add_up" in output, output
