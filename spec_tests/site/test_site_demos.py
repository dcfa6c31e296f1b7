"""Every demo and finale runs in the browser's Python on our answers, and the modern part passes."""

import pytest
from in_browser.storage import key_of
from sitegen.course.tasks import chapter_folder

from exercises.content import stage_solutions
from exercises.content.chapters import chapters
from exercises.content.stages import MODERN, stages
from exercises.folder import starters

pytestmark = [pytest.mark.spec("SITE-10"), pytest.mark.needs("chromium", "pyodide")]
IN_A_BROWSER = [one for one in stages() if not one.needs_command_line]
# These train for minutes in a browser, so the test edits them to train less, as a learner may.
SHORTER = {
    "build-lenet": ('*clothes.load("train")', '*(one[:100] for one in clothes.load("train"))'),
    "build-transformer": ("steps=1000", "steps=3"),
    "modern-gpt": ("= 500,", "= 5,"),
}
# One interpreter serves them all, since starting one takes longer than most of them do.
CALL = """async ([name, request]) => {
    const { Interpreter } = await import("../assets/running/python.js");
    if (!window.python?.isAlive) window.python = Interpreter.fresh("in_browser.course");
    let printed = "";
    const watcher = { progress() {}, started() {}, doing() {}, printed: (s) => (printed += s) };
    return [await python.call(name, request, watcher), printed];
}"""


@pytest.fixture(scope="module")
def call(browser, address):
    with browser.new_context() as context:
        tab = context.new_page()
        tab.goto(f"{address}search/entries.json")

        def call(name, words, files):
            stored = {f"file:{key_of(path)}": text for path, text in files.items()}
            request = {"stored": stored, "words": words, "files": {}}
            reply, printed = tab.evaluate(CALL, [f"course.{name}", request])
            assert reply["ok"], printed
            return printed

        yield call


def after(stage):
    solved = stage_solutions.solved_up_to(stage.number)
    return {f"build/{name}": text for name, text in solved.items()}


@pytest.mark.parametrize(
    "stage", [one for one in IN_A_BROWSER if one.part == MODERN], ids=lambda one: one.name
)
def test_a_stage_of_the_modern_part_passes(call, stage):
    assert call("check", [stage.name], after(stage)).startswith("passed")


@pytest.mark.parametrize("stage", IN_A_BROWSER, ids=lambda one: one.name)
def test_a_demo_runs(call, stage):
    demo = stage_solutions.files()[stage.demo_file]
    old, new = SHORTER.get(stage.name, ("", ""))
    assert old in demo
    files = after(stage) | {f"build/{stage.demo_file}": demo.replace(old, new)}
    assert len(call("command", ["run", stage.name], files).splitlines()) > 1


@pytest.mark.parametrize(
    "chapter",
    [one for one in chapters() if not any(exercise.is_cuda for exercise in one.exercises)],
    ids=lambda one: one.slug,
)
def test_a_finale_runs(call, chapter):
    files = {
        f"{chapter_folder(chapter)}/{one.file_name}": starters.solution(one)
        for one in chapter.exercises
    }
    assert "That ran on your code" in call("command", ["run", chapter.slug], files)
