"""`grade`: what a teacher gets for the folders that students hand in."""

import csv
import io
import json
import shutil
import zipfile

import pytest

from exercises import ROOT
from exercises.cli import main
from exercises.content import stage_solutions
from exercises.content.chapters import find_exercise
from exercises.content.stages import PART_ONE, find_stage
from exercises.folder import starters
from exercises.teaching import grading, submissions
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
    marks = f"0/{len(PART_ONE.stages)} 1/6 1/{len(PART_ONE.stages) + 6} 0"
    assert (status, rows) == (
        1,
        [
            "submission build tensor passed public solution",
            f"hand-in/ada/week 1/course {marks}",
            f"hand-in/bo {marks}",
            f"cy.zip {marks}",
            "empty No course folder and no answer is in it.",
            "",
            "hand-in/ada/week 1/course: ../../mycaffe.py was not graded. It belongs in build/.",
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
    assert all(is_public_solution(stage, finished[stage.file]) for stage in PART_ONE.stages)
    begun = stage_solutions.solution(find_stage("net"))
    copied = [stage.slug for stage in PART_ONE.stages if is_public_solution(stage, begun)]
    assert copied == ["workspace", "operators", "net"]


@pytest.mark.parametrize("name", ["tensor-size", "op-relu", "cuda-axpy", "net-dag"])
def test_a_few_lines_or_a_mended_bug_are_not_called_a_copy(name):
    exercise = find_exercise(name)
    assert not is_public_solution(exercise, starters.solution(exercise))


ANSWER = "01-tensor/tensor_size.py"


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def rows_for(files, tmp_path):
    """Return each row's name, and whether there is something to grade, for a folder of files."""
    for name, content in files.items():
        (tmp_path / "class" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "class" / name).write_bytes(content)
    found = submissions.find([tmp_path / "class"], tmp_path / "scratch", may_be_class=True)
    return {one.name.removeprefix("class/"): not one.problem for one in found}


@pytest.mark.parametrize(
    ("path", "content", "row", "is_graded"),
    [
        ("bo.zip", zipped({f"course/{ANSWER}": ""}), "bo.zip/course", True),
        ("bo/work.ZIP", zipped({"in.zip": zipped({ANSWER: ""})}), "bo/work.ZIP/in.zip", True),
        ("bo.zip", zipped({"01-tensor\\tensor_size.py": ""}), "bo.zip", True),
        ("_bo/tensor_size.py", b"", "_bo", True),
        ("tensor_size.py", b"", "class", True),
        (ANSWER, b"", "class", True),
        ("bo.zip", zipped({ANSWER: "x = 1\n" * 99})[:60], "bo.zip", False),
        ("bo.zip", zipped({ANSWER: "x = 1\n" * 99}).replace(b"\xab", b"\xff"), "bo.zip", False),
        ("bo.zip", zipped({"essay.txt": ""}), "bo.zip", False),
        ("bo/work.rar", b"Rar!", "bo/work.rar", False),
        ("bo/essay.pdf", b"", "bo", False),
        ("bo_tensor_size.py", b"", "bo_tensor_size.py", False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_everything_in_a_class_gets_a_row(tmp_path, path, content, row, is_graded):
    files = {f"ada/{ANSWER}": b"", ".DS_Store": b"", path: content}
    assert rows_for(files, tmp_path) == {"ada": True, row: is_graded}


def test_what_lies_beside_one_students_course_gets_no_row(tmp_path):
    files = {f"course/{ANSWER}": b"", "report.pdf": b"", "course/saved/tensor_size.py": b""}
    assert rows_for(files, tmp_path) == {"class": True}


def test_a_zip_past_the_limit_is_refused_unopened_and_large_data_is_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr(submissions, "MOST_BYTES", 5000)
    monkeypatch.setattr(submissions, "LARGEST_DATA", 1000)
    files = {
        "ada.zip": zipped({ANSWER: "", "build/weights.bin": bytes(9000)}),
        "bo.zip": zipped({ANSWER: "", **{f"{n}.bin": bytes(900) for n in range(9)}}),
        "cy.zip": zipped({f"{n}.zip": zipped({ANSWER: "#" * 3000}) for n in range(2)}),
    }
    rows = {"ada.zip": True, "bo.zip": False, "cy.zip/0.zip": True, "cy.zip/1.zip": False}
    assert rows_for(files, tmp_path) == rows and not list(tmp_path.rglob("*.bin"))


def test_a_submission_that_breaks_the_grader_stops_no_other(grade, tmp_path, monkeypatch):
    def check_all(folder, chosen, every_stage):
        if folder.read(chosen[0]):
            raise RecursionError("too deep")
        return []

    monkeypatch.setattr(grading, "check_all", check_all)
    rows_for({f"ada/{ANSWER}": b"((((", f"bo/{ANSWER}": b"", "bo/course.json": b"[]"}, tmp_path)
    status, output = grade(tmp_path / "class", "--chapters", "tensor-size", "--csv")
    assert (status, output.splitlines()[1:]) == (
        1,
        ["class/ada,0,1,0,,It could not be graded: too deep", "class/bo,0,1,0,todo,"],
    )


@pytest.mark.needs("slow")
@pytest.mark.parametrize(
    ("last", "old", "new", "statuses"),
    [
        ("gradients", "", "", "todo todo todo todo todo"),
        ("chain", "", "", "passed todo todo todo todo"),
        ("convolution", "", "", "passed passed passed passed todo"),
        ("im2col", '@operator("Conv")', '@operator("Conv")\n@str', "passed " * 3 + "failed " * 2),
    ],
)
def test_a_stage_that_was_never_begun_is_still_to_do(grade, tmp_path, last, old, new, statuses):
    text = stage_solutions.solution(find_stage(last))
    (tmp_path / "mycaffe.py").write_text(text.replace(old, new), encoding="utf-8")
    output = grade(tmp_path, "--chapters", "build-6,build-7,build-8,build-11,build-12", "--json")[1]
    entries = json.loads(output)["submissions"][0]["exercises"]
    assert [entry["status"] for entry in entries] == statuses.split()


def remarks_in_each_form(grade, path):
    """Grade the first stage, and return its status and the remarks, on which all forms agree."""
    words = (path, "--chapters", "build-1")
    (submission,) = json.loads(grade(*words, "--json")[1])["submissions"]
    table, sheet = grade(*words)[1], grade(*words, "--csv")[1]
    assert all(remark in table and remark in sheet for remark in submission["remarks"])
    return submission["exercises"][0]["status"], submission["remarks"]


def test_an_answer_that_cannot_be_read_fails_with_the_reason(course, grade):
    text = stage_solutions.solution(find_stage("classifier"))
    (course.path / "build" / "classifier.py").write_text(text, encoding="utf-16")
    status, (remark,) = remarks_in_each_form(grade, course.path)
    assert status == "failed" and remark.replace("\\", "/").startswith("build/classifier.py is not")


@pytest.mark.parametrize("place", ["../classifier.py", "classifier.py", "01-tensor/classifier.py"])
def test_an_answer_that_is_passed_over_is_named(course, grade, tmp_path, place):
    theirs = shutil.copytree(course.path, tmp_path / "pat" / "course")
    shutil.copy(theirs / "build" / "classifier.py", theirs / place)
    assert remarks_in_each_form(grade, theirs.parent) == ("todo", [])
    (theirs / place).write_text(stage_solutions.solution(find_stage("classifier")), "utf-8")
    remark = f"{place} was not graded. It belongs in build/."
    assert remarks_in_each_form(grade, theirs.parent) == ("todo", [remark])
