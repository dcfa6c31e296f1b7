"""A page for each stage and chapter, with the text that the course folder has."""

import re

from exercises.content import stage_solutions
from exercises.content.chapters import Chapter, chapters, exercises
from exercises.content.stages import Stage, stages
from sitegen import runtime
from sitegen.course import places, tasks
from sitegen.markup import fenced, folded
from sitegen.paths import ROOT, link
from sitegen.reference.common import table

FENCE = re.compile(r"(^ *```.*?^ *```$)", re.MULTILINE | re.DOTALL)
NO_RUNTIME = """\
!!! note "This copy of the site has no editor"
    It was built without [its runtime]({publish}). Read here, and do the work in
    [a course folder]({course}).

"""
PROGRESS = """\
# Your work

This page shows your progress in this browser, and lets you take your files out or bring them in.

{note}## Where it is stored

Your files are saved at every keystroke, **in this browser on this device**, in its local storage
for this site's host. Nothing is sent anywhere. They are still there after a reload, in a second
tab, and when the site is updated. A file that you have not changed follows the new edition, and
one that you have changed stays as you left it.

They are lost if you clear this site's data or close a private window, and Safari may delete them
after a week in which you do not visit. So download a copy whenever you stop.

## Download and upload

The download is a zip of an ordinary [course folder](index.md). Hand it in as it is, or unpack it
in a copy of the repository and go on from the command line. You can upload such a zip or folder.
Where the browser has a different answer, the uploaded one replaces it, and the browser's is kept
in `saved/`, which is listed here.

<div id="course-folder"></div>

## Progress

A task counts as passed if its latest check passed.

{stages}{chapters}## What needs the command line

You can write these here, and they are in the download. `watch` and `breakpoint()` also work only on
the command line.

{command_line}"""


def adapted(text: str, page: str) -> str:
    """Make a text of the course folder fit the site: link the files it names, and run nothing."""

    def linked(match: re.Match[str]) -> str:
        path = match[1]
        if not (ROOT / path).is_file():
            return match[0]
        if path.startswith("docs/") and path.endswith(".md"):
            return f"[{match[0]}]({link(page, path.removeprefix('docs/'))})"
        return f"[[{path}]]"

    parts = FENCE.split(text)
    parts[::2] = [re.sub(r"(?<!\[)`(\w+/[\w/.-]+)`", linked, part) for part in parts[::2]]
    parts[1::2] = [part.replace("```python\n", "```python fragment\n") for part in parts[1::2]]
    return "".join(parts) + "\n"


def runtime_note(page: str) -> str:
    """Say where the work is kept, or that this build of the site cannot take any."""
    if not runtime.is_fetched():
        publish, course = link(page, "how-to/publish.md"), link(page, "course/index.md")
        return NO_RUNTIME.format(publish=publish, course=course)
    if page == places.PROGRESS:
        return ""
    return (
        "What you type is saved in this browser only. "
        f"[Download a copy]({link(page, places.PROGRESS)}) when you stop. "
        "The buttons do what the commands `check`, `run`, `skip` and `reset` do.\n{ .aside }\n\n"
    )


def stage_table(page: str) -> str:
    """List the stages, with the reader's progress."""
    rows = [
        [f"{one.number}. [{one.title}]({link(page, places.page_of(one))})", tasks.marks([one])]
        for one in stages()
    ]
    return table(["Part one", tasks.marks(stages())], rows)


def part_one() -> str:
    """Introduce part one."""
    page = places.PART_ONE
    title, _, text = adapted(stage_solutions.files()["README.md"], page).partition("\n")
    for one in stages():
        address = link(page, places.page_of(one))
        text = text.replace(
            f"| {one.number} {one.slug} |", f"| {one.number} [{one.slug}]({address}) |"
        )
    first = link(page, places.page_of(stages()[0]))
    return f"{title}\n{text}\n[Start stage 1]({first}){{ .md-button }}\n\n" + folded(
        "clothes.py, which is given",
        fenced("python", stage_solutions.files()["clothes.py"].rstrip()),
    )


def stage(one: Stage) -> str:
    """Show a stage's text, with the learner's file just before what there is to run."""
    page = places.page_of(one)
    text, heading, rest = adapted(one.text, page).partition("## Run and see")
    demo = fenced("python", stage_solutions.files()[one.demo_file].rstrip())
    work = f"## Your code\n\n{runtime_note(page)}{tasks.stage_file(one)}"
    on_framework = [other for other in stages()[: one.number] if other.file == "mycaffe.py"]
    if on_framework and one.file != "mycaffe.py":
        address = f"{link(page, places.page_of(on_framework[-1]))}#your-code"
        work += f"This file uses [your `mycaffe.py`]({address}).\n\n"
    return text + work + folded(f"The demo, {one.demo_file}", demo) + heading + rest


def solved() -> str:
    """Show the whole of our framework."""
    source = stage_solutions.files(solved=True)["mycaffe.py"].rstrip()
    return (
        "---\nhide: [toc]\n---\n# Our mycaffe.py, whole\n\n"
        f"These {len(source.splitlines())} lines are our answer to [part one](index.md): a whole "
        "deep-learning framework, on numpy alone. If you mean to take the course, read them "
        f"afterwards. Your own design may differ.\n\n{fenced('python', source, 'mycaffe.py')}\n"
    )


def chapter(one: Chapter) -> str:
    """Show a chapter's text, its exercises and its finale."""
    page = places.page_of(one)
    title, _, text = adapted(one.text, page).partition("\n")
    remarks = ["This chapter is optional."] * one.optional
    if one.book:
        book = f"[its chapter of the book]({link(page, f'book/{one.book}')})"
        remarks.append(f"Read {book} **{one.read_book}** these exercises. It shows some answers.")
    text = f"{title}\n\n{' '.join(remarks)}\n{text}## Exercises\n\n{runtime_note(page)}"
    for exercise in one.exercises:
        text += f"### {exercise.title} {{#{exercise.name}}}\n\n{tasks.exercise_file(exercise)}"
    program = fenced("python", one.program.read_text(encoding="utf-8").rstrip())
    text += f"## The finale\n\n`python -m exercises run {one.slug}` runs a program on your code. "
    text += f"{one.finale}\n\n{folded('finale.py', program)}"
    if not any(exercise.is_cuda for exercise in one.exercises):
        text += f'<div data-command="run {one.slug}" data-label="Run the finale"></div>\n'
    return text


def progress() -> str:
    """Say where work is kept, and list all of it."""
    page = places.PROGRESS
    address = {one.slug: link(page, places.page_of(one)) for one in chapters()}
    rows = [
        [f"{one.number}. [{one.title}]({address[one.slug]})", tasks.marks(one.exercises)]
        for one in chapters()
    ]
    train = '<div data-command="train" data-label="Train LeNet on your part two"></div>\n\n'
    elsewhere = [
        [f"[`{one.name}`]({address[one.chapter]}#{one.name})", one.needs_command_line]
        for one in exercises()
        if one.needs_command_line
    ]
    return PROGRESS.format(
        note=runtime_note(page),
        stages=stage_table(page),
        chapters=table(["Part two", tasks.marks(exercises())], rows) + train,
        command_line=table(["Exercise", "Why"], elsewhere),
    )
