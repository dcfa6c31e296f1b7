"""What a learner is told when a stage of part one fails."""

import sys

import pytest

from exercises import CourseError
from exercises.checking import stage_runner
from exercises.content import stage_solutions
from exercises.content.stage_solutions import apply
from exercises.content.stages import Edit, find_stage

pytestmark = pytest.mark.spec("CORE-16")
OPERATORS = find_stage("operators")
SOLVED = stage_solutions.solution(OPERATORS)


@pytest.fixture
def check(tmp_path):
    def check(text, stage=OPERATORS, **saving):
        (tmp_path / stage.file).write_text(text, **{"encoding": "utf-8", **saving})
        return stage_runner.check(stage, tmp_path)

    return check


def line_number(text, part):
    return text[: text.index(part)].count("\n") + 1


def test_a_wrong_number_shows_the_input_both_results_and_the_line(check):
    text = SOLVED.replace("[a * b]", "[2 * a * b]")
    failure = check(text)
    assert failure.example == "Mul(a, b) -> y"
    assert list(failure.values) == ["a", "b"]
    assert failure.expected.startswith("y =") and "shape (2, 3)" in failure.got
    assert "2 times what was expected" in failure.note
    (where,) = failure.where
    assert where.endswith(f"mycaffe.py:{line_number(text, '[2 * a')}\n    return [2 * a * b]")


def test_the_line_is_found_when_it_stores_straight_into_the_workspace(check):
    line = "_current().blobs[op.output[0]] = np.abs(_blob(op.input[0]))"
    text = f"{SOLVED}\ndef RunOperatorOnce(op):\n    {line}\n    return True\n"
    assert check(text).where[-1].endswith(line)


def test_an_exception_shows_the_input_and_the_line(check):
    failure = check(SOLVED.replace("@ w.T", "@ w"))
    assert failure.example == "FC(x, w, b) -> y"
    assert failure.message.startswith("ValueError") and "@ w + b" in failure.where[-1]


def test_an_exception_in_a_backward_step_shows_the_step_and_suspects_the_maker(check):
    stage = find_stage("gradients")
    text = f"""{stage_solutions.solution(stage)}
def GetGradientForOp(op, output_grads):
    return [CreateOperator("ReluGradient", ["y", "dy"], ["x_grad"])], ["x_grad"]
"""
    note = check(text, stage).note
    assert "maker" in note and "ReluGradient(y, dy) -> x_grad" in note


def test_a_syntax_error_and_a_misspelt_name_are_explained(check):
    assert "mycaffe.py:2" in check("x = 1\ndef f(:\n").where[-1]
    failure = check(SOLVED.replace("def CreateOperator", "def createOperator"))
    assert "no CreateOperator" in failure.message and "createOperator" in failure.message


@pytest.mark.parametrize(
    "line",
    [
        "from minicaffe.workspace import *",
        "def unused():\n    import torch",
        "import rich.table",
        "from exercises.content.stage_solutions import solution",
        "import importlib; importlib.import_module('minicaffe.workspace')",
    ],
)
def test_importing_another_framework_fails(check, line):
    before = sys.modules.get("minicaffe")
    assert "numpy and the standard library alone" in check(f"{SOLVED}\n{line}\n").message
    assert sys.modules.get("minicaffe") is before


def test_a_framework_may_be_split_into_files_which_keep_the_same_rule(check, tmp_path):
    (tmp_path / "engine.py").write_text(SOLVED, encoding="utf-8")
    assert check("from engine import *") is None
    assert tmp_path / "engine.py" in stage_runner.answer_files(OPERATORS, tmp_path)
    (tmp_path / "engine.py").write_text("import minicaffe", encoding="utf-8")
    assert "Line 1 of engine.py imports minicaffe" in check("from engine import *").message


KEEPS_VALUES = """
from engine import *

def AddGradientOperators(net, losses):
    ops, version, forward = net.Proto().op, {}, []
    def latest(name):
        if name not in version:  # it comes from outside, and may be overwritten
            version[name] = name + "@0"
            forward.append(CreateOperator("Scale", name, version[name]))
        return version[name]
    for number, op in enumerate(ops, start=1):
        inputs = [name if name == "labels" else latest(name) for name in op.input]
        version.update({name: f"{name}@{number}" for name in op.output})
        forward.append(CreateOperator(op.type, inputs, map(version.get, op.output), **op.arg))
    taken = CreateOperator("Sum", list(version), [])  # so that no gradient gets one of these names
    backward = BackwardPass([taken, *forward], [version[name] for name in losses])
    ops[:] = forward + backward.ops + ops
    return backward.gradient_of

Net.AddGradientOperators = AddGradientOperators
"""


def test_a_builder_that_keeps_overwritten_values_passes_too(check, tmp_path):
    stage = find_stage("overwritten")
    (tmp_path / "engine.py").write_text(stage_solutions.solution(stage), encoding="utf-8")
    failure = check(KEEPS_VALUES, stage)
    assert failure is None, str(failure)


def test_a_check_leaves_nothing_behind_however_the_file_was_saved(check, tmp_path):
    assert check(SOLVED, encoding="utf-8-sig", newline="\r\n") is None
    assert [path.name for path in tmp_path.iterdir()] == ["mycaffe.py"]
    assert "mycaffe" not in sys.modules


def test_a_missing_file_and_an_unknown_stage_are_named(tmp_path):
    assert "mycaffe.py is missing" in stage_runner.check(OPERATORS, tmp_path).message
    assert "mycaffe.py is missing" in stage_runner.run_demo(OPERATORS, tmp_path).message
    with pytest.raises(CourseError, match="build-workspace"):
        find_stage("workshop")


def failure_of(check, slug, old, new):
    stage = find_stage(slug)
    return check(apply(Edit(new, old), stage_solutions.solution(stage)), stage)


@pytest.mark.parametrize(
    ("slug", "old", "new", "function"),
    [
        ("net", "[_random.uniform(-limit,", "[np.random.uniform(0,", "xavier_fill"),
        ("gradients", "[dy, b], da", "[dy, a], da", "times_the_other"),
        ("saving", "np.savez(file,", 'np.savez(op.arg["db"] + "2",', "save"),
    ],
)
def test_with_no_wrong_line_the_operators_own_code_is_shown(check, slug, old, new, function):
    (where,) = failure_of(check, slug, old, new).where
    assert f"def {function}(" in where and "No single line" in where


@pytest.mark.parametrize(
    ("slug", "old", "new", "note"),
    [
        ("workspace", "    global _current_name\n", "", "`global`"),
        ("operators", "@ w.T", "@ w", "transpose"),
        ("gradients", "loss(-nudge)", "loss(0)", "about 0.5"),
        (
            "overwritten",
            "for new in ops for name in new.input",
            "for name in marked.input",
            "accepted",
        ),
        ("solvers", "steps.item() + 1", "steps.item()", "steps + 1"),
        ("solvers", "* correction * direction", "* direction", "correction is missing"),
        ("solvers", "(np.sqrt(v) + op", "np.sqrt(v + op", "after the square root"),
        ("solvers", "param - velocity]", "param - np.float64(velocity)]", "math.sqrt"),
        ("convolution", "pad : pad + height", "pad:-pad", "0:-0"),
        ("convolution", "*d_out], d_in, **op.arg)", "*d_out], d_in)", "maker pass"),
    ],
)
def test_a_common_slip_gets_a_note(check, slug, old, new, note):
    assert note in failure_of(check, slug, old, new).note


@pytest.mark.parametrize(
    ("name", "told"),
    [("Tensor.item", "Your Tensor has no item yet."), ("Tensor.__rsub__", "table")],
)
def test_a_method_that_is_not_written_yet_is_named(check, tmp_path, name, told):
    stage = find_stage("tape")
    for file, text in stage_solutions.solved_up_to(stage.number).items():
        (tmp_path / file).write_text(text, encoding="utf-8")
    assert told in str(check(apply(Edit("", name=name), stage_solutions.solution(stage)), stage))


@pytest.mark.spec("COURSE-6")
@pytest.mark.parametrize("is_on_path", [False, True])
def test_a_module_in_a_folder_of_its_own_is_told_where_to_lie(
    check, tmp_path, monkeypatch, is_on_path
):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "consts.py").write_text("ONE = 1\n")
    if is_on_path:
        monkeypatch.syspath_prepend(tmp_path)
    message = check(f"{SOLVED}\nfrom mine.consts import ONE\n").message
    assert "imports mine.consts" in message and "directly in build/" in message
