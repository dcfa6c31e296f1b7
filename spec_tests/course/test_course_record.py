"""The record stays true, and no work is lost, whatever happens during a command."""

import json
import os
import select
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from exercises import ROOT
from exercises.checking import checker
from exercises.content import stage_solutions
from exercises.content.chapters import find_exercise
from exercises.content.stages import find_stage
from exercises.folder import files
from exercises.folder.files import Folder

pytestmark = pytest.mark.spec("COURSE-14")
SIZE = find_exercise("tensor-size")


def fill_the_disk(monkeypatch, after):
    """Let so many more files be written whole, and the next one only in part."""
    write, left = Path.write_bytes, iter(range(after))

    def write_bytes(path, data):
        if next(left, None) is None:
            write(path, data[:10])
            raise OSError(28, "No space left on device")
        return write(path, data)

    monkeypatch.setattr(Path, "write_bytes", write_bytes)


def has_passed(course):
    folder = Folder(course.path)
    return folder.has_passed(SIZE, folder.progress())


def test_commands_that_run_at_once_keep_each_others_notes(course):
    def note(number):
        with Folder(course.path).noting() as progress:
            progress.skipped.append(str(number))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(note, range(40)))
    assert sorted(map(int, Folder(course.path).progress().skipped)) == list(range(40))


@pytest.mark.parametrize("after", [0, 1, 40])
def test_a_second_start_finishes_one_that_was_cut_short(no_course, monkeypatch, after, tmp_path):
    with monkeypatch.context() as patch:
        fill_the_disk(patch, after)
        status, output = no_course("start")
    assert status == 1 and "Cannot write" in output and "No space" in output
    no_course("start")
    Folder(tmp_path / "whole").start(solved=False)
    record = json.loads(no_course.contents()["course.json"])
    assert record == json.loads((tmp_path / "whole" / "course.json").read_bytes())
    assert set(no_course.contents()) == {*record["given"], "course.json", ".lock"}


@pytest.mark.parametrize("after", [0, 1, 2])
def test_on_a_full_disk_reset_leaves_the_answer_where_it_is(course, monkeypatch, after):
    course.write("tensor-size", "# mine")
    course("skip", "tensor-size")
    fill_the_disk(monkeypatch, after)
    status, output = course("reset", "tensor-size")
    assert status == 1 and "No space" in output
    assert course.file("tensor-size").read_text() == "# mine"


def test_an_update_that_is_run_again_makes_no_second_copy(course, monkeypatch):
    course.write("tensor-size", "# mine")
    with Folder(course.path).noting() as progress:
        progress.given["01-tensor/tensor_size.py"] = "an older starter"
    with monkeypatch.context() as patch:
        fill_the_disk(patch, 1)
        assert course("update")[0] == 1
    assert course("update")[0] == 0
    assert [name for name in course.contents() if ".new." in name] == [
        "01-tensor/tensor_size.new.1.py"
    ]


def test_a_pass_holds_only_for_the_answer_and_the_helpers_that_were_checked(course):
    helper = course.path / "01-tensor" / "deeper.py"
    helper.write_text("from math import prod\n")
    (course.path / "01-tensor" / "mine.py").write_text("from deeper import prod\n")
    course.answer("tensor-size", "return mine.prod(self._dims)", before="import mine\n")
    assert course("check", "tensor-size")[0] == 0 and has_passed(course)
    helper.write_text("prod = sum\n")
    assert not has_passed(course)
    helper.write_text("from math import prod\n")
    assert has_passed(course)
    course.write("tensor-size", "")
    assert not has_passed(course)


@pytest.mark.parametrize("through", ["classifier", "mine"])
def test_a_stages_pass_holds_only_for_the_other_stages_files_that_it_imports(course, through):
    stage, folder = find_stage("workspace"), Folder(course.path)
    text = f"{stage_solutions.solution(stage)}\nfrom {through} import helper\n"
    (folder.build / "mycaffe.py").write_text(text, encoding="utf-8")
    (folder.build / "mine.py").write_text("import mycaffe\nfrom classifier import helper\n")
    (folder.build / "classifier.py").write_text("helper = 1\n")
    (folder.build / "scratch.py").write_text("import lenet\n")
    assert course("check", stage.name)[0] == 0
    (folder.build / "lenet.py").write_text("# The stage does not import this.\n")
    assert folder.has_passed(stage, folder.progress())
    (folder.build / "classifier.py").write_text("# The helper has gone.\n")
    assert not folder.has_passed(stage, folder.progress())


def test_a_file_that_is_saved_during_its_check_gets_no_mark(course, monkeypatch):
    def check_stage(stage, folder, debug):
        (folder / "classifier.py").write_text("# second")
        return checker.Verdict(stage, "passed")

    monkeypatch.setattr(checker, "check_stage", check_stage)
    (course.path / "build" / "classifier.py").write_text("# first")
    course("check", "build-classifier")
    assert Folder(course.path).progress().passed == {}


@pytest.mark.posix
@pytest.mark.needs("slow")
@pytest.mark.parametrize("wait", ["time.sleep(50)", "sum(range(10**12))"])
def test_a_killed_check_leaves_no_worker(course, tmp_path, wait):
    """The worker holds a pipe open, so the pipe's end is the worker's."""
    if "sum" in wait and sys.platform != "linux":
        wait = "time.sleep(50)"  # Elsewhere, a long call into C ends only when it returns.
    os.mkfifo(pipe := tmp_path / "pipe")
    text = f"import os, time\nos.write(os.open({str(pipe)!r}, os.O_WRONLY), b'!')\n{wait}\n"
    course.write("tensor-size", text)
    command = [sys.executable, "-m", "exercises", "check", "tensor-size", "--dir", course.path]
    with subprocess.Popen(command, cwd=ROOT) as check, pipe.open("rb", buffering=0) as worker:
        assert worker.read(1) == b"!"
        check.kill()
        assert select.select([worker], [], [], 30)[0] and worker.read() == b""


@pytest.mark.spec("COURSE-6")
@pytest.mark.posix
@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces a limit on memory.")
@pytest.mark.parametrize("file", ["01-tensor/tensor_size.py", "build/classifier.py"])
def test_an_answer_that_takes_too_much_memory_is_stopped_at_its_line(course, file):
    (course.path / file).write_text("import numpy\nbig = numpy.empty(3 * 2**30, 'u1')\n")
    status, output = course("check", file)
    assert status == 1 and "ran out of memory" in output and ".py:2" in output


@pytest.mark.spec("COURSE-6")
def test_an_answer_past_the_largest_size_is_refused(course):
    course.write("tensor-size", "#" * (files.LARGEST_FILE + 1))
    status, output = course("check", "tensor-size")
    assert status == 1 and "larger than 1 MB" in output
