"""The commands on the modern part. Its stages themselves are proved in test_build*.py."""

import json

import pytest

from exercises.checking import checker
from exercises.cli import main
from exercises.content import stage_solutions
from exercises.content.stages import MODERN, PART_ONE

pytestmark = pytest.mark.spec("COURSE-12")


def build_files(course):
    names = stage_solutions.solved_up_to(0)
    return {name: (course.path / "build" / name).read_text(encoding="utf-8") for name in names}


def test_a_learner_who_skips_part_one_starts_from_our_framework(course):
    blank, first = build_files(course), MODERN.stages[0]
    status, output = course("check", "modern")
    assert status == 1 and "exercises skip build" in output and build_files(course) == blank
    course("skip", "build")
    ours = stage_solutions.solved_up_to(PART_ONE.stages[-1].number)
    assert build_files(course) == blank | {name: ours[name] for name in MODERN.shared[:2]}
    output = course("check", "modern")[1]
    assert output.split()[:2] == ["todo", first.name] and MODERN.readme_file in output
    course("skip", "build", "--undo")
    assert build_files(course) == blank


@pytest.fixture
def verdicts(course, monkeypatch):
    """Give each stage a chosen status without running it, and return what a command then says."""

    def verdicts(status_of, *words):
        monkeypatch.setattr(checker, "check_stage", lambda s, *_: checker.Verdict(s, status_of(s)))
        return course(*words)

    for name in build_files(course).keys() - {"gpu.py", "kernels.cu"}:
        (course.path / "build" / name).write_text("# mine\n")
    return verdicts


def test_a_stage_that_cannot_be_checked_here_holds_up_no_other(verdicts):
    count = sum(bool(stage.needs) for stage in MODERN.stages)
    status, output = verdicts(lambda s: "not checked" if s.needs else "passed", "check", "modern")
    total = len(MODERN.stages)
    assert status == 0 and f"{total - count} of {total} passed, {count} not checked." in output
    assert "check tensor-size" in output  # what is next


def test_a_failure_in_part_one_does_not_hide_the_modern_part(verdicts):
    output = verdicts(lambda stage: "failed" if stage.slug == "lenet" else "passed", "status")[1]
    assert f"{len(MODERN.stages)} of {len(MODERN.stages)} passed" in output


def test_reset_and_solution_cover_every_file_of_a_stage(course):
    stage = [one for one in MODERN.stages if one.also][-1]
    for name in stage.files:
        (course.path / "build" / name).write_text(f"my {name}")
    course("reset", stage.name)
    saved = {data.decode() for name, data in course.contents().items() if name.startswith("saved/")}
    assert saved == {f"my {name}" for name in stage.files}
    for name in stage.files:
        assert build_files(course)[name] == stage_solutions.solution_before(stage, name)
        assert f"to our {name}" in course("solution", stage.name)[1]
        assert stage_solutions.solution(stage, name) in course("solution", stage.name, "--whole")[1]


@pytest.mark.spec("COURSE-13")
@pytest.mark.needs("slow")
def test_grade_passes_the_stages_that_are_done_and_leaves_the_rest_to_do(tmp_path, capsys):
    for name, text in stage_solutions.solved_up_to(MODERN.stages[2].number).items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    assert main(["grade", str(tmp_path), "--chapters", "modern", "--json"]) == 0
    entries = json.loads(capsys.readouterr().out)["submissions"][0]["exercises"]
    rest = len(MODERN.stages) - 3
    assert [entry["status"] for entry in entries] == ["passed"] * 3 + ["todo"] * rest
