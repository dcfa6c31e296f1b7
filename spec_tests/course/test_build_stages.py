"""Each stage is proved: its solution passes, wrong answers fail, and its text holds."""

import doctest
import re
import subprocess
import sys

import pytest

from exercises import ROOT
from exercises.checking import stage_runner
from exercises.content import stage_solutions
from exercises.content.stage_solutions import apply
from exercises.content.stages import MODERN, PART_ONE, stages

pytestmark = pytest.mark.spec("CORE-15", "MODERN-1")
FINISHED = stage_solutions.files(solved=True)


def each_stage(is_slow=lambda stage: True):
    def marks(stage):
        tools = ["slow"] * is_slow(stage) + ["g++"] * bool(stage.needs)
        return [pytest.mark.needs(*tools)] if tools else []

    marked = [pytest.param(stage, id=stage.name, marks=marks(stage)) for stage in stages()]
    return pytest.mark.parametrize("stage", marked)


def solved_up_to(number, folder):
    for name, text in stage_solutions.solved_up_to(number).items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


# A time limit of minutes means a whole training. spec_tests/modern runs on the solved files itself.
@each_stage(lambda stage: stage.seconds > 60 or stage.part == MODERN)
def test_the_solution_passes_and_the_stage_before_fails(stage, tmp_path):
    failure = stage_runner.check(stage, solved_up_to(stage.number, tmp_path))
    assert failure is None, str(failure)
    assert stage_runner.check(stage, solved_up_to(stage.number - 1, tmp_path))


@each_stage()
def test_each_wrong_answer_fails_at_a_line_of_the_learners(stage, tmp_path):
    assert len(stage.wrong) >= 2
    for edit in stage.wrong:
        path = solved_up_to(stage.number, tmp_path) / (edit.file or stage.file)
        path.write_text(apply(edit, path.read_text(encoding="utf-8")), encoding="utf-8")
        failure = stage_runner.check(stage, tmp_path)
        assert failure is not None, edit.why
        assert failure.where and str(tmp_path) in failure.where[-1], (edit.why, str(failure))
        assert any(file in "".join(failure.where) for file in stage.files), (edit.why, str(failure))
        assert not re.match("NameError|Python cannot read", failure.message), edit.why


@each_stage()
def test_a_solution_keeps_the_earlier_stages_working(stage, tmp_path):
    solved_up_to(stage.number, tmp_path)
    editing = [one for one in stages()[: stage.number - 1] if set(one.files) & set(stage.files)]
    # In the modern part, spec_tests/modern has already tried them all on the finished files.
    for earlier in editing if stage.file == "mycaffe.py" else editing[-1:]:
        assert stage_runner.check(earlier, tmp_path) is None, earlier.name


@each_stage()
def test_the_demo_runs_on_the_solution(stage, tmp_path, capsys):
    failure = stage_runner.run_demo(stage, solved_up_to(stage.number, tmp_path))
    assert failure is None, str(failure)
    assert len(capsys.readouterr().out.splitlines()) > 3


@each_stage(lambda stage: False)
def test_the_worked_example_gives_what_the_text_says(stage, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = "\n".join(re.findall(r"```pycon\n(.*?)```", stage.text, re.DOTALL))
    example = doctest.DocTestParser().get_doctest(source, {}, stage.name, None, 0)
    stage_runner.choose_device(stage, emulator_first=True)
    with stage_runner.importing_from(solved_up_to(stage.number, tmp_path), stage):
        failed, tried = doctest.DocTestRunner(verbose=False).run(example)
    assert tried and not failed


def test_each_text_has_its_parts_and_points_to_files_that_exist():
    for stage in stages():
        last = "## In minicaffe" if stage.part == PART_ONE else "## In PyTorch"
        parts = ["## The interface", "## Run and see", f"run {stage.name}\n", last]
        assert [part for part in parts if part not in stage.text] == [], stage.name
        paths = re.findall(r"`(minicaffe/[\w/.]+)`", stage.text)
        assert [path for path in paths if not (ROOT / path).exists()] == [], stage.name
        assert paths or stage.part != PART_ONE, stage.name
        assert len(stage.hints) >= 2
        assert f"| {stage.number} {stage.slug} |" in FINISHED[stage.part.readme_file]


def test_a_new_folder_has_no_code_in_the_learners_files():
    blank = stage_solutions.files()
    for file in {file for stage in stages() for file in stage.files}:
        assert re.fullmatch(r'"""[^"]+"""\n|(//.*\n)+', blank[file])


def test_part_ones_framework_is_short_and_the_modern_part_starts_from_it():
    finished = stage_solutions.solution_before(MODERN.stages[0])
    assert finished == (PART_ONE.solved / "mycaffe.py").read_text(encoding="utf-8")
    assert len(finished.splitlines()) <= 600


@pytest.mark.needs("slow")
def test_the_finished_folder_is_strictly_typed(tmp_path):
    """The project's own run of mypy cannot see this: mycaffe.py is put together from two files."""
    for name, text in FINISHED.items():
        if name.endswith(".py"):
            (tmp_path / name.removeprefix("demos/")).write_text(text, encoding="utf-8")
    paths = sorted(map(str, tmp_path.glob("*.py")))
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", *paths]
    command += ["--cache-dir", str(tmp_path / "cache")]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
