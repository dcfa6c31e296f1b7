"""`grade`: what a teacher gets for the folders that students hand in."""

import csv
import io
import json
import shutil

import pytest

from exercises import ROOT
from exercises.cli import main
from exercises.content import stage_solutions
from exercises.content.chapters import find_exercise
from exercises.content.stages import find_stage, stages
from exercises.folder import starters
from exercises.teaching.likeness import is_public_solution

pytestmark = pytest.mark.spec("COURSE-13")
OWN = "n = 1\nfor dim in self._dims:\n    n *= dim\nreturn n"


@pytest.fixture
def grade(capsys):
    def grade(*words):
        return main(["grade", *map(str, words)]), capsys.readouterr().out

    return grade


def test_it_runs_every_answer_afresh_and_writes_nothing(course, grade):
    (course.path / "01-tensor" / "mine.py").write_text("open('litter', 'w').close()\n")
    course.answer("tensor-size", OWN, before="import mine\n")
    course("skip", "tensor-size")
    course.solve("tensor-share")
    course.answer("tensor-resize", "raise ValueError")
    course.file("typemeta-lookup").unlink()
    before = course.contents()
    status, output = grade(course.path, "--chapters", "tensor", "--json")
    (submission,) = json.loads(output)["submissions"]
    entries = {one["name"]: one for one in submission["exercises"] if one["status"] != "todo"}
    assert {name: (one["status"], one["public_solution"]) for name, one in entries.items()} == {
        "tensor-size": ("passed", False),
        "tensor-resize": ("failed", False),
        "tensor-share": ("passed", True),
    }
    assert entries["tensor-resize"]["failure"]["where"][0].startswith("01-tensor")
    assert (status, submission["name"], course.contents()) == (0, "my 课程", before)


def test_it_finds_a_course_that_is_nested_zipped_loose_or_has_no_record(course, grade, tmp_path):
    course.answer("tensor-size", OWN)
    (course.path / "course.json").unlink()
    hand_in = tmp_path / "hand-in"
    shutil.copytree(course.path, hand_in / "ada" / "week 1" / "course")
    (hand_in / "ada" / "mycaffe.py").write_text("# a stray copy, beside a whole course")
    (hand_in / "bo").mkdir()
    shutil.copy(course.file("tensor-size"), hand_in / "bo")
    zipped = shutil.make_archive(tmp_path / "cy", "zip", tmp_path, course.path.name)
    (tmp_path / "empty").mkdir()
    status, output = grade(hand_in, zipped, tmp_path / "empty", "--chapters", "1,build")
    rows = [" ".join(line.split()) for line in output.splitlines()]
    marks = f"0/{len(stages())} 1/6 1/{len(stages()) + 6} 0"
    assert (status, rows) == (
        1,
        [
            "submission build tensor passed public solution",
            f"hand-in/ada/week 1/course {marks}",
            f"hand-in/bo {marks}",
            f"cy.zip {marks}",
            "empty No course folder and no answer is in it.",
        ],
    )


def test_a_whole_clone_is_graded_by_its_course_and_not_by_our_solutions(course, grade, tmp_path):
    clone = tmp_path / "clone"
    shutil.copytree(
        ROOT / "spec_tests" / "course" / "stored_release" / "solved",
        clone / "spec_tests" / "stored",
    )
    (clone / "exercises").mkdir()
    (clone / "exercises" / "cli.py").touch()
    shutil.copytree(course.path, clone / "course")
    assert grade(clone, "--chapters", "blob")[1].splitlines()[1:] == [
        "clone        0/4     0/4" + " " * 16 + "0"
    ]


def test_names_stay_text_in_a_spreadsheet(course, grade, tmp_path):
    names = ["=1+1", "@x", "007", "Mei, 李"]
    for name in names:
        shutil.copytree(course.path / "02-blob", tmp_path / name / "02-blob")
    output = grade(*(tmp_path / name for name in names), "--chapters", "blob-get", "--csv")[1]
    head, *rows = csv.reader(io.StringIO(output.removeprefix("\ufeff")))
    assert head == ["submission", "passed", "total", "public solution", "blob-get", "problem"]
    assert [row[0] for row in rows] == ["'=1+1", "'@x", "'007", "Mei, 李"]
    assert rows[0][1:] == ["0", "1", "0", "todo", ""] and output.startswith("\ufeff")


def test_the_public_solution_is_known_under_other_names_and_comments():
    exercise = find_exercise("builder-names")
    ours = starters.solution(exercise)
    disguised = ours.replace("name = ", "result  =  ").replace("(name)", "(result)  # mine")
    disguised = disguised.replace("while name", "while result").replace(
        "return name", "return result"
    )
    assert is_public_solution(exercise, disguised)
    assert not is_public_solution(exercise, ours.replace("+= 1", "+= 2"))


def test_a_stage_is_the_public_solution_if_the_code_that_it_adds_is():
    finished = stage_solutions.files(solved=True)
    assert all(is_public_solution(stage, finished[stage.file]) for stage in stages())
    begun = stage_solutions.solution(find_stage("net"))
    copied = [stage.slug for stage in stages() if is_public_solution(stage, begun)]
    assert copied == ["workspace", "operators", "net"]
