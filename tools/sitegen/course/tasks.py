"""A task's files, hints and solution, for docs/assets/course to bring to life."""

import functools
import html
import textwrap
from collections.abc import Sequence

from in_browser.storage import key_of

from exercises.content import stage_solutions
from exercises.content.chapters import Chapter, Exercise, find_chapter
from exercises.content.stages import Stage, stages
from exercises.content.tasks import BUILD, Task
from exercises.folder import pairs, solutions, starters
from exercises.folder.files import digest
from sitegen import runtime
from sitegen.listings import language_of
from sitegen.markup import data_attributes, fenced, folded

# A browser cannot count processor time, so a check gets this much time on the clock.
EXERCISE_SECONDS, STAGE_FACTOR = 30, 4
# A script takes this away, so it stays only if that script has not arrived.
NOT_LOADED = (
    "The editor has not loaded yet, so this is the file as it is given. Your work is safe. "
    "If this line stays, reload the page."
)
given_files = functools.cache(stage_solutions.files)


def marks(tasks: Sequence[Task]) -> str:
    """Return the place where the page shows how many of some tasks have passed."""
    names = " ".join(task.name for task in tasks)
    data = {"tasks": names, "unchecked": all(task.needs_command_line for task in tasks)}
    return f'<span class="mark" {data_attributes(data)}></span>'


def command_button(label: str, command: str) -> str:
    """Return the place of a button that calls a function of in_browser.course, with its words."""
    return f"<div {data_attributes({'command': command, 'label': label})}></div>\n\n"


def editable(path: str, given: str) -> str:
    """Return a file of the course as a listing, which becomes an editor of the learner's copy."""
    data = data_attributes({"key": key_of(path), "given": digest(given)})
    note = f'<p class="warning-line">{NOT_LOADED}</p>\n\n' * runtime.is_fetched()
    listing = fenced(language_of(path), given.rstrip("\n"), path)
    return (
        f'<div class="file" {data} data-search-exclude markdown>\n\n{listing}\n\n{note}</div>\n\n'
    )


def build_file(name: str) -> str:
    """Return a file of the build folder, to edit."""
    return editable(f"{BUILD}/{name}", given_files()[name])


def chapter_folder(chapter: Chapter) -> str:
    """Return the name of a chapter's folder in a new course."""
    return f"{chapter.number:02}-{chapter.slug}"


def trial(code: str, task: str, is_example: bool) -> str:
    """Return a block that runs on the learner's code: a text's example, or their own experiment."""
    kind = "pycon" if is_example else "python"
    data = {"program": kind, "kind": kind, "trial": task, "open": not is_example}
    return fenced(kind, code, attributes=f".trial {data_attributes(data)}")


def stage_files(stage: Stage) -> str:
    """Show the files that a stage extends, with its hints and our solution."""
    earlier = [
        one.name
        for one in stages()[: stage.number - 1]
        if {*one.files} & {*stage.files} and not one.needs_command_line
    ]
    names = " and ".join(pairs.files_to_reset(stage))
    question = f"Replace all of {names} with the starter?"
    if earlier or pairs.at_reset(stage):
        question = (
            f"This replaces ALL of {names}, including your code for the other stages, with our "
            "code for the stages before this one. Go on?"
        )
    data = {
        "reads": f"{BUILD}/",
        "seconds": STAGE_FACTOR * stage.seconds,
        "demo": not stage.needs_command_line,
        "earlier": " ".join(earlier),
        "question": f"{question} A copy is kept.",
    }
    files = "".join(map(build_file, stage.files))
    return workbench(stage, files, data) + helps(stage, stage_solution(stage, bool(earlier)))


def stage_solution(stage: Stage, extends: bool) -> str:
    """Show our files after a stage, which can be copied, and what it changed in them."""
    whole = "\n\n".join(
        fenced(language_of(name), stage_solutions.solution(stage, name).rstrip(), name)
        for name in stage.files
    )
    changes = fenced("diff", solutions.changes(stage), attributes=".no-copy")
    tabs = {"What this stage changes": changes, "The whole of it, to copy": whole}
    tabbed = (f'=== "{title}"\n\n{textwrap.indent(text, "    ")}' for title, text in tabs.items())
    return "\n\n".join(tabbed) if extends else whole


def exercise_file(exercise: Exercise) -> str:
    """Show an exercise's starter, which begins with the task, and its hints and solution."""
    path = f"{chapter_folder(find_chapter(exercise.chapter))}/{exercise.file_name}"
    data = {
        "reads": key_of(path),
        "seconds": EXERCISE_SECONDS,
        "question": f"Replace {exercise.file_name} with its starter? A copy is kept.",
    }
    solution = starters.without_heading(exercise, starters.solution(exercise))
    file = editable(path, starters.starter(exercise))
    ours = fenced(language_of(path), solution.strip())
    return workbench(exercise, file, data) + helps(exercise, ours)


def workbench(task: Task, files: str, data: dict[str, object]) -> str:
    """Put a task's files where they get its buttons, under a note if a browser cannot check it."""
    note = f'!!! warning "{task.needs_command_line}"\n\n' * bool(task.needs_command_line)
    attributes = data_attributes({"task": task.name, **data} | ({"seconds": 0} if note else {}))
    mark = f"<div>{marks([task])}</div>"
    return f'{note}<div class="task" {attributes} markdown>\n\n{files}{mark}\n\n</div>\n\n'


def helps(task: Task, solution: str) -> str:
    """Fold the hints away, each to be opened by itself, and then the solution."""
    text = ""
    for number, hint in enumerate(task.hints, start=1):
        # A hint is plain text for a terminal, in which a * or an indent means itself.
        shown = f'<pre class="hint-text">{html.escape(textwrap.dedent(hint))}</pre>'
        summary = f"<summary>Hint {number} of {len(task.hints)}</summary>"
        text += (
            f'<details class="tip" data-hint="{task.name} {number}">{summary}{shown}</details>\n\n'
        )
    text += folded("Our solution", solution, "success")
    return f'<div class="helps" data-search-exclude markdown>\n\n{text}</div>\n\n'
