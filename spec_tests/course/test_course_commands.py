"""The commands, and the folder that they keep."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from exercises import ROOT
from exercises.cli import main
from exercises.content.chapters import chapters, exercises, find_exercise
from exercises.content.stages import stages
from exercises.folder import starters

STORED = Path(__file__).with_name("stored_course")


def command(course, *words):
    return [sys.executable, "-m", "exercises", *words, "--dir", str(course.path)]


def in_a_process(course, *words):
    done = subprocess.run(
        command(course, *words), cwd=ROOT, capture_output=True, text=True, check=False
    )
    return done.returncode, done.stdout + done.stderr


@pytest.mark.spec("COURSE-5")
class TestCommands:
    def test_with_no_folder_a_command_says_how_to_make_one(self, no_course):
        status, output = no_course("status")
        assert status == 1 and "exercises start" in output and not no_course.path.exists()

    @pytest.mark.parametrize("inside", [".", "01-tensor", "build/demos"])
    def test_the_course_is_found_from_inside_it(self, course, monkeypatch, capsys, inside):
        monkeypatch.chdir(course.path / inside)
        before = course.contents()
        assert main(["start"]) == 0 and course.contents() == before
        assert main(["status"]) == 0 and "--dir" not in capsys.readouterr().out

    def test_the_folders_own_readme_leads_to_part_one(self, course):
        assert "](build/README.md)" in (course.path / "README.md").read_text("utf-8")
        assert (course.path / "build" / "README.md").is_file()

    def test_a_chapters_text_says_when_to_read_the_book_and_whether_it_is_optional(self, course):
        for chapter in chapters():
            text = course.file(chapter.exercises[0].name).with_name("README.md").read_text("utf-8")
            assert (ROOT / "docs" / "book" / chapter.book).is_file()
            assert "](../" not in text  # the folder may be anywhere
            assert f"docs/book/{chapter.book}" in text and f"**{chapter.read_book}**" in text
            assert ("chapter is optional" in text) == chapter.optional

    def test_a_misspelt_name_gets_a_near_one(self, course):
        assert course("check", "tensor-sise")[0] == 1
        assert "Did you mean tensor-size" in course("hint", "tensor-sise")[1]

    def test_status_follows_the_files_and_says_what_is_next(self, course):
        assert "classifier.py" in course("status")[1]
        course.solve("tensor-size")
        output = course("status")[1]
        assert "1 of 6 passed" in output and "typemeta_lookup.py" in output
        course.answer("tensor-size", "return 0")
        assert "0 of 6 passed, 1 failed" in course("status")[1]

    def test_check_fails_until_all_that_it_checks_pass(self, course):
        assert course("check")[0] == 1
        course.solve("registry-register")
        course.solve("registry-get")
        assert course("check", "registry")[0] == 1
        course("skip", "registry-decorator")
        status, output = course("check", "05-registry")
        assert status == 0 and "2 of 3 passed, 1 skipped" in output
        course("skip", "registry-decorator", "--undo")
        assert "skipped" not in course("status")[1]

    def test_skipping_a_chapter_leaves_what_has_passed(self, course):
        course.solve("registry-get")
        course("skip", "registry")
        assert "1 of 3 passed, 2 skipped" in course("status")[1]

    def test_an_older_starter_is_still_to_do_and_status_offers_the_update(
        self, course, monkeypatch
    ):
        assert "has changed" not in course("status")[1]
        older = starters.starter
        monkeypatch.setattr(starters, "starter", lambda exercise: older(exercise) + "# newer\n")
        output = course("status")[1]
        assert "has changed" in output and "failed" not in output

    def test_json_has_every_exercise_and_trusts_no_stored_pass(self, course):
        course.answer("tensor-size", "print('noise')\nreturn 5")
        course.solve("blob-get")
        course("hint", "blob-get")
        course("skip", "math-axpy")
        progress = json.loads((course.path / "course.json").read_text())
        progress["passed"] = {"typemeta-lookup": progress["given"]["01-tensor/typemeta_lookup.py"]}
        (course.path / "course.json").write_text(json.dumps(progress))

        status, output = course("check", "--json")
        report = json.loads(output)
        entries = {entry["name"]: entry for entry in report["exercises"]}
        names = [task.name for task in (*stages(), *exercises())]
        assert (status, report["ok"], list(entries)) == (1, False, names)
        counts = {
            "passed": 1,
            "failed": 1,
            "todo": len(entries) - 3,
            "skipped": 1,
            "not checked": 0,
        }
        assert report["counts"] == counts
        assert (entries["blob-get"]["status"], entries["blob-get"]["hints"]) == ("passed", 1)
        assert entries["tensor-size"]["failure"]["got"] == "5"

    def test_hints_come_one_at_a_time(self, course):
        first, second = find_exercise("tensor-size").hints
        output = course("hint", "tensor")[1]
        assert first in output and second not in output
        assert second in course("hint", "tensor-size")[1]
        assert "That is the last" in course("hint", "tensor-size")[1]

    def test_the_solution_stands_beside_the_learners_version(self, course, monkeypatch):
        course.answer("tensor-size", "return 12345")
        before = course.contents()
        monkeypatch.setenv("COLUMNS", "220")
        (line,) = (
            line for line in course("solution", "tensor-size")[1].split("\n") if "12345" in line
        )
        assert line.endswith(starters.bodies(find_exercise("tensor-size").targets)[0])
        assert course.contents() == before

    def test_watch_checks_on_each_save(self, course):
        with subprocess.Popen(
            command(course, "watch"), cwd=ROOT, stdout=subprocess.PIPE, text=True
        ) as watch:
            try:
                assert any(line.startswith("Watching") for line in watch.stdout)
                course.solve("blob-get")
                assert any(line.split()[:2] == ["passed", "blob-get"] for line in watch.stdout)
            finally:
                watch.terminate()


@pytest.mark.spec("COURSE-7")
class TestWorkIsKept:
    def test_start_overwrites_nothing(self, course):
        course.write("tensor-size", "# mine\n")
        before = course.contents()
        assert (course("start")[0], course("start", "--solved")[0]) == (0, 0)
        assert course.contents() == before

    def test_reset_keeps_every_version(self, course):
        for version in (b"# first\n", b"\xff second"):
            course.file("tensor-size").write_bytes(version)
            course("reset", "tensor-size")
        files = course.contents()
        assert files["saved/tensor_size.1.py"] == b"# first\n"
        assert files["saved/tensor_size.2.py"] == b"\xff second"
        assert starters.BLANK.encode() in files["01-tensor/tensor_size.py"]

    def test_update_replaces_only_what_the_learner_has_not_touched(self, course, monkeypatch):
        course.write("tensor-size", "# mine\n")
        course.file("math-axpy").unlink()
        older = starters.starter
        monkeypatch.setattr(starters, "starter", lambda exercise: older(exercise) + "# newer\n")
        assert course("update")[0] == 0
        files = course.contents()
        assert files["01-tensor/tensor_size.py"].strip() == b"# mine"
        for name in (
            "01-tensor/tensor_size.new.1.py",
            "02-blob/blob_get.py",
            "03-math/math_axpy.py",
        ):
            assert b"# newer" in files[name]
        assert course("update") == (0, "The course is up to date.\n")

    def test_a_stored_folder_of_format_1_opens(self, no_course):
        course = no_course
        shutil.copytree(STORED, course.path)
        before = course.contents()
        assert course("update")[0] == 0
        report = json.loads(course("check", "--json")[1])
        done = {
            e["name"]: (e["status"], e["hints"])
            for e in report["exercises"]
            if e["status"] != "todo"
        }
        assert done == {
            "tensor-size": ("passed", 0),
            "tensor-share": ("skipped", 0),
            "varint-encode": ("passed", 2),
        }
        del before["course.json"]
        assert before.items() <= course.contents().items()

    @pytest.mark.spec("COURSE-6")
    @pytest.mark.parametrize(
        ("text", "message"),
        [('{"format": 2}', "newer"), ("{", "damaged"), ('{"format": 1, "hints": 3}', "damaged")],
    )
    def test_a_record_that_cannot_be_read_is_left_alone(self, course, text, message):
        (course.path / "course.json").write_text(text)
        before = course.contents()
        for words in (["start"], ["update"], ["reset", "tensor-size"], ["check"]):
            status, output = course(*words)
            assert status == 1 and message in output
        assert course.contents() == before


@pytest.mark.spec("COURSE-8")
class TestPrograms:
    def test_train_names_what_it_needs_and_nothing_else(self, course):
        course.solve("op-fc")
        course("skip", "op-relu")
        status, output = course("train")
        assert status == 1 and "conv-im2col" in output and "math-gemm" in output
        assert not any(name in output for name in ("op-fc", "op-relu", "varint", "cuda"))

    def test_a_finale_needs_its_chapter_and_runs_the_learners_code(self, course):
        status, output = course("run", "registry")
        assert status == 1 and "registry-register, registry-get, registry-decorator" in output
        course.solve("registry-register")
        course("skip", "registry-decorator")
        course.answer(
            "registry-get",
            "if key == 'Sqaure':\n    print('MINE')\n    key = 'Square'\nreturn self._entries[key]",
        )
        status, output = in_a_process(course, "run", "registry")
        assert status == 0 and "MINE" in output and "stood in: registry-decorator." in output

    @pytest.mark.needs("slow")
    @pytest.mark.parametrize(
        "slug",
        [
            pytest.param(c.slug, marks=[pytest.mark.needs("g++")] * (c.slug == "cuda"))
            for c in chapters()
        ],
    )
    def test_each_finale_runs_on_a_solved_folder(self, no_course, slug):
        no_course("start", "--solved")
        status, output = in_a_process(no_course, "run", slug)
        assert status == 0 and "That ran on your code" in output and "False" not in output, output

    @pytest.mark.needs("slow")
    def test_train_reaches_the_demos_accuracy_and_lists_what_ran(self, no_course):
        no_course("start", "--solved")
        no_course("skip", "op-relu")
        status, output = in_a_process(no_course, "train")
        assert status == 0 and float(output.split("test accuracy:")[1].split()[0]) >= 0.8, output
        assert "caffe_cpu_gemm" in output and "Relu.run" not in output
        assert "stood in: op-relu." in output

    @pytest.mark.needs("slow")
    def test_train_does_not_learn_on_a_wrong_answer(self, no_course):
        no_course("start", "--solved")
        no_course.answer("solver-momentum", "pass")
        status, output = in_a_process(no_course, "train")
        assert status == 1 and "did not learn" in output
