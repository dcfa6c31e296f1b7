"""The commands on part one. Its stages themselves are proved in test_build*.py."""

import json
import subprocess
import sys

import pytest

from exercises import ROOT
from exercises.content import stage_solutions
from exercises.content.chapters import exercises, short_route
from exercises.content.stages import PART_ONE, find_stage, stages

pytestmark = pytest.mark.spec("COURSE-12")
WORKSPACE, OPERATORS = find_stage("workspace"), find_stage("operators")


@pytest.fixture
def mycaffe(course):
    return course.path / "build" / "mycaffe.py"


def write(path, text):
    path.write_text(text, encoding="utf-8")


def test_start_gives_a_docstring_and_points_to_the_first_stage(no_course):
    output = no_course("start")[1]
    text = (no_course.path / "build" / "mycaffe.py").read_text(encoding="utf-8")
    assert text.startswith('"""') and text.endswith('"""\n') and text.count('"""') == 2
    assert "01-classifier.md" in output and "check build-classifier" in output
    assert stages()[0].hints[0] in no_course("hint")[1]


def test_check_goes_through_the_stages_as_far_as_they_pass(course, mycaffe):
    mycaffe.write_bytes(
        stage_solutions.solution(WORKSPACE).replace("\n", "\r\n").encode("utf-8-sig")
    )
    status, output = course("check", "build")
    assert status == 1 and f"1 of {len(PART_ONE.stages)} passed.\n" in output
    assert "has no CreateOperator yet" in output
    assert "run build-workspace" in output and "03-operators.md" in output
    assert OPERATORS.hints[0] in course("hint", "mycaffe.py")[1]
    assert course("check", "build-workspace")[0] == 0


def test_a_failure_shows_the_learners_line_and_prints(course, mycaffe):
    broken = "def FeedBlob(name, array):\n    print('feeding', name)\n    return 1 / 0\n"
    write(mycaffe, stage_solutions.solution(WORKSPACE) + broken)
    status, output = course("check", "build")
    assert status == 1 and "return 1 / 0" in output and "feeding x" in output
    assert "build-operators" not in output and "1 failed" in course("status")[1]


def test_the_solution_is_what_the_stage_adds_or_the_whole_file(course):
    added = course("solution", "build-operators")[1]
    assert "+ def CreateOperator" in added and "+ def FeedBlob" not in added
    assert course("solution", "build-operators", "--whole")[1] == stage_solutions.solution(
        OPERATORS
    )


def test_skip_puts_our_code_only_into_a_file_that_has_none_of_theirs(course, mycaffe):
    blank = mycaffe.read_bytes()
    course("skip", "build-workspace")
    assert mycaffe.read_text(encoding="utf-8") == stage_solutions.solution(WORKSPACE)
    course("skip", "build-workspace", "--undo")
    assert mycaffe.read_bytes() == blank
    write(mycaffe, "# mine\n")
    assert "is as it was" in course("skip", "build-workspace")[1]
    assert mycaffe.read_text(encoding="utf-8") == "# mine\n"
    assert "skipped      build-workspace" in course("status")[1]


def test_reset_keeps_their_file_and_gives_ours_as_the_stage_begins(course, mycaffe):
    write(mycaffe, "# mine\n")
    course("reset", "build-operators")
    assert course.contents()["saved/mycaffe.1.py"].strip() == b"# mine"
    assert mycaffe.read_text(encoding="utf-8") == stage_solutions.solution(WORKSPACE)


@pytest.mark.needs("slow")
def test_watch_checks_a_saved_framework(course, mycaffe):
    command = [sys.executable, "-m", "exercises", "watch", "--dir", course.path]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as watch:
        try:
            assert any(line.startswith(b"Watching") for line in watch.stdout)
            write(mycaffe, stage_solutions.solution(WORKSPACE))
            assert any(line.split()[:2] == [b"passed", b"build-workspace"] for line in watch.stdout)
        finally:
            watch.terminate()


@pytest.mark.needs("slow")
def test_a_solved_folder_passes_every_stage_and_runs_a_demo(no_course):
    no_course("start", "--solved")
    status, output = no_course("check", "build", "--json")
    assert status == 0 and json.loads(output)["counts"]["passed"] == len(PART_ONE.stages)
    assert no_course("run", "build-net")[0] == 0


@pytest.mark.needs("slow")
def test_an_endless_loop_is_stopped_at_its_line(course, mycaffe):
    write(
        mycaffe,
        stage_solutions.solution(WORKSPACE) + "def FeedBlob(name, x):\n    while True: len(x)\n",
    )
    status, output = course("check", "build-workspace")
    assert status == 1 and "never ends" in output and "while True" in output


def test_the_short_route_leaves_out_what_repeats_a_stage(course):
    repeats = [one for one in exercises() if one.repeats]
    assert {one.repeats for one in repeats} <= {stage.name for stage in stages()}
    assert 30 <= len(repeats) == len(exercises()) - len(short_route()) <= 40
    course("skip", "repeats")
    assert f"0 of {len(short_route())} passed.\n" in course("check", "short-route")[1]
    assert f"{len(repeats)} skipped.\n" in course("status")[1]
