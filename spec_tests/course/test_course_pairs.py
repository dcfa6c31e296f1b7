"""`reset` and `skip`, where one of our files uses the insides of another."""

import pytest

from exercises.content import stage_solutions
from exercises.content.stages import find_stage

pytestmark = pytest.mark.spec("COURSE-12")


def read(course, name):
    return (course.path / "build" / name).read_text(encoding="utf-8")


def write(course, texts):
    for name, text in texts.items():
        (course.path / "build" / name).write_text(text, encoding="utf-8")


@pytest.mark.parametrize(
    ("slug", "other"),
    [("broadcasting", "attention.py"), ("simplifying", "mytorch.py"), ("codegen", "kernels.cu")],
)
def test_reset_replaces_both_files_of_a_pair_and_keeps_both(course, slug, other):
    stage = find_stage(slug)
    mine = {name: f"my {name}" for name in (stage.file, other)}
    write(course, mine)
    output = course("reset", stage.name)[1]
    saved = {name: data for name, data in course.contents().items() if name.startswith("saved/")}
    assert {data.decode() for data in saved.values()} == {*mine.values()}
    assert all(name.removeprefix("saved/") in output for name in saved)
    assert all(read(course, name) == stage_solutions.solution_before(stage, name) for name in mine)
    assert "uses the insides of" in output


@pytest.mark.parametrize(
    ("slug", "other"),
    [("transformer", "mycaffe.py"), ("net", "attention.py"), ("gpt", "compiler.py")],
)
def test_reset_leaves_the_other_file_before_the_course_has_begun_both(course, slug, other):
    write(course, {other: "# mine\n"})
    course("reset", find_stage(slug).name)
    assert read(course, other) == "# mine\n"


def test_reset_names_the_learners_files_that_import_a_replaced_one(course):
    ours = stage_solutions.solution(find_stage("tape"))
    write(course, {"mycaffe.py": "Mine = 1", "lenet.py": "from mycaffe import Mine"})
    write(course, {"classifier.py": "import numpy", "mytorch.py": ours})
    output = course("reset", "modern-broadcasting")[1]
    assert "Your lenet.py" in output and "classifier.py" not in output and "mytorch" not in output
    assert "lenet.py" not in course("reset", "modern-broadcasting")[1]


@pytest.mark.parametrize(
    ("slug", "used", "then"),
    [
        ("transformer", "mycaffe.py", "modern-bridge"),
        ("tracing", "mytorch.py", "modern-shapes"),
        ("kernels", "kernels.cu", "modern-codegen"),
    ],
)
def test_skip_puts_in_our_file_only_beside_the_one_that_it_uses(course, slug, used, then):
    stage = find_stage(slug)
    before = stage_solutions.solved_up_to(stage.number - 1)
    write(course, before | {used: "# mine\n"})
    output = course("skip", stage.name)[1]
    assert (read(course, stage.file), read(course, used)) == (before[stage.file], "# mine\n")
    assert f"uses the insides of our {used}" in output and output.count(f"`reset {then}`") == 1
    write(course, before)
    course("skip", stage.name)
    for name in (stage.file, used):
        assert read(course, name) == stage_solutions.solution(stage, name)
