"""The pages about the whole course: the reader's work, and the short route through part two."""

from in_browser.course import LARGEST_FILE, every_task

from exercises.content import chapters as inside
from exercises.content.chapters import chapters, exercises, find_chapter
from exercises.content.stages import PART_ONE, PARTS, Stage, find_stage
from exercises.content.tasks import Task
from sitegen.course import places, tasks
from sitegen.course.pages import runtime_note
from sitegen.paths import link
from sitegen.reference.common import table

PROGRESS = """\
# Your work

This page shows your progress in this browser, and lets you take your files out or bring them in.

{note}## Where it is stored

Your files are saved at every keystroke, **in this browser on this device**, in its local storage
for this site's host. Nothing is sent anywhere. They are still there after a reload, in a second
tab, and when the site is updated. A file that you have not changed follows the new edition, and
one that you have changed stays as you left it.

**Earlier versions**, under each editor, brings a file back as it was. A version is kept every two
minutes while you type, and before any large deletion. The older ones are thinned out.

All this is lost if you clear this site's data or close a private window, and Safari may delete it
after a week in which you do not visit. So download a copy whenever you stop.

## Download and upload

The download is a zip of an ordinary [course folder](index.md). Hand it in as it is, or unpack it
in a copy of the repository and go on from the command line. You can upload such a zip or folder.
Where the browser has a different answer, the uploaded one replaces it, and the browser's is kept
in `saved/`. A file that is not text, or that has more than {largest:,} characters, is left out.

Your experiments, and the other blocks that you have edited on any page, are in the zip's `edits/`
folder. An upload puts them back on their pages.

<div id="course-folder"></div>

## Progress

A pass holds for the code that was checked. Stages share files, so writing one stage marks those
before it as changed, until they are checked again.

{tables}## What is stored

These are your files, the copies in `saved/`, and the programs that you have edited on other pages.
Before you leave a shared computer, download your work and then clear the browser.

<div id="stored"></div>

## What needs the command line

You can write these here, and they are in the download. `watch` and `breakpoint()` also work only on
the command line.

{command_line}"""
SHORT_ROUTE = """\
# A short route

If you have done [part one](../build/index.md), you have already written the ideas of many of these
exercises. These {count} of the {total} are the ones that teach something new. Read a chapter's text
before its exercises.

{route}The others repeat a stage. A finale, and LeNet at the end, need them written or skipped.
The command `skip repeats` skips them all, and the package's own code then stands in.

{skip}{repeats}"""


def task_link(task: Task, page: str) -> str:
    """Link to a stage or an exercise, by its name."""
    if isinstance(task, Stage):
        return f"[`{task.name}`]({link(page, places.page_of(task))})"
    return f"[`{task.name}`]({link(page, places.page_of(find_chapter(task.chapter)))}#{task.name})"


def progress() -> str:
    """Say where work is kept, and list all of it."""
    page = places.PROGRESS

    def row(unit: Stage | inside.Chapter) -> list[str]:
        own = [unit] if isinstance(unit, Stage) else unit.exercises
        address = link(page, places.page_of(unit))
        return [f"{unit.number}. [{unit.title}]({address})", tasks.marks(own)]

    tables = tasks.command_button("Check what has changed", "check")
    for part in PARTS:
        title = "Part one" if part == PART_ONE else "The modern part"
        tables += table([title, tasks.marks(part.stages)], map(row, part.stages))
    tables += table(["Part two", tasks.marks(exercises())], map(row, chapters()))
    tables += tasks.command_button("Train LeNet", "command train")
    elsewhere = [
        [task_link(task, page), task.needs_command_line]
        for task in every_task()
        if task.needs_command_line
    ]
    return PROGRESS.format(
        note=runtime_note(page),
        largest=LARGEST_FILE,
        tables=tables,
        command_line=table(["Task", "Why"], elsewhere),
    )


def short_route() -> str:
    """List the exercises for someone who has done part one, and what the others repeat."""
    page, route = places.SHORT_ROUTE, inside.short_route()
    rows = [[task_link(one, page), one.title, tasks.marks([one])] for one in route]
    repeats = [
        [task_link(one, page), task_link(find_stage(one.repeats), page)]
        for one in exercises()
        if one.repeats
    ]
    return SHORT_ROUTE.format(
        count=len(route),
        total=len(exercises()),
        route=table(["Exercise", "Subject", tasks.marks(route)], rows),
        skip=tasks.command_button("Skip the repeats", "command skip repeats"),
        repeats=table(["Exercise", "Repeats"], repeats),
    )
