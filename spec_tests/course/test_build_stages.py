"""Part one's content is proved: its solutions pass, wrong answers fail, and its texts hold."""

import doctest
import re
import sys
import types

import pytest

from exercises import ROOT
from exercises.checking import stage_runner
from exercises.content import stage_solutions
from exercises.content.stage_solutions import apply
from exercises.content.stages import stages

pytestmark = pytest.mark.spec("CORE-15")
SLOW = pytest.mark.needs("slow")


def each_stage(all_slow=False):
    """A stage with a time limit of minutes trains a whole model."""
    marked = [
        pytest.param(stage, id=stage.slug, marks=[SLOW] * (all_slow or stage.seconds > 60))
        for stage in stages()
    ]
    return pytest.mark.parametrize("stage", marked)


def folder_with(path, stage, text):
    for name, solved in stage_solutions.files(solved=True).items():
        if "/" not in name:
            (path / name).write_text(text if name == stage.file else solved, encoding="utf-8")
    return path


@each_stage()
def test_the_solution_passes_and_the_stage_before_fails(stage, tmp_path):
    failure = stage_runner.check(
        stage, folder_with(tmp_path, stage, stage_solutions.solution(stage))
    )
    assert failure is None, str(failure)
    assert stage_runner.check(
        stage, folder_with(tmp_path, stage, stage_solutions.solution_before(stage))
    )


@each_stage(all_slow=True)
def test_each_wrong_answer_fails_at_a_line_of_the_learners(stage, tmp_path):
    assert len(stage.wrong) >= 2
    for edit in stage.wrong:
        text = apply(edit, stage_solutions.solution(stage))
        failure = stage_runner.check(stage, folder_with(tmp_path, stage, text))
        assert failure is not None, edit.why
        assert stage.file in failure.where[-1], edit.why
        assert not re.match("NameError|Python cannot read", failure.message), edit.why


@each_stage(all_slow=True)
def test_a_solution_keeps_the_earlier_stages_working(stage, tmp_path):
    folder = folder_with(tmp_path, stage, stage_solutions.solution(stage))
    for earlier in stages()[: stage.number - 1]:
        if earlier.file == stage.file:
            assert stage_runner.check(earlier, folder) is None, earlier.name


@each_stage(all_slow=True)
def test_the_demo_runs_on_the_solution(stage, tmp_path, capsys):
    failure = stage_runner.run_demo(
        stage, folder_with(tmp_path, stage, stage_solutions.solution(stage))
    )
    assert failure is None, str(failure)
    assert len(capsys.readouterr().out.splitlines()) > 3


@pytest.mark.parametrize("stage", stages(), ids=lambda stage: stage.slug)
def test_the_worked_example_gives_what_the_text_says(stage, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file, text in {
        "mycaffe.py": stage_solutions.files(solved=True)["mycaffe.py"],
        stage.file: stage_solutions.solution(stage),
    }.items():
        module = types.ModuleType(file.removesuffix(".py"))
        monkeypatch.setitem(sys.modules, module.__name__, module)
        exec(text, vars(module))
    source = "\n".join(re.findall(r"```pycon\n(.*?)```", stage.text, re.DOTALL))
    example = doctest.DocTestParser().get_doctest(source, {}, stage.name, None, 0)
    failed, tried = doctest.DocTestRunner(verbose=False).run(example)
    assert tried and not failed


def test_each_text_has_its_parts_and_points_to_files_that_exist():
    for stage in stages():
        parts = ["## The interface", "## Run and see", f"run {stage.name}\n", "## In minicaffe"]
        assert [part for part in parts if part not in stage.text] == [], stage.name
        paths = re.findall(r"`(minicaffe/[\w/.]+)`", stage.text)
        assert paths and [path for path in paths if not (ROOT / path).exists()] == [], stage.name
        assert len(stage.hints) >= 2
        assert f"| {stage.number} {stage.slug} |" in stage_solutions.files()["README.md"]


def test_a_new_folder_has_no_code_in_the_learners_files():
    for file in {stage.file for stage in stages()}:
        assert re.fullmatch(r'"""[^"]+"""\n', stage_solutions.files()[file])


def test_the_finished_framework_is_short():
    assert len(stage_solutions.files(solved=True)["mycaffe.py"].splitlines()) <= 600
