"""A stage's or an exercise's file, hints and solution, for docs/assets/course to bring to life."""

import html
import textwrap
from collections.abc import Mapping, Sequence

from in_browser.storage import key_of

from exercises.content import stage_solutions
from exercises.content.chapters import Exercise, find_chapter
from exercises.content.stages import Stage, stages
from exercises.content.tasks import BUILD, Task
from exercises.folder import solutions, starters
from exercises.folder.files import digest
from sitegen.markup import fenced, folded

# A browser cannot count processor time, so a check gets this much time on the clock.
EXERCISE_SECONDS, STAGE_FACTOR = 30, 4


def marks(tasks: Sequence[Task]) -> str:
    """Return the place where the page shows how many of some tasks have passed."""
    return f'<span class="mark" data-tasks="{" ".join(task.name for task in tasks)}"></span>'


def stage_file(stage: Stage) -> str:
    """Show the file that a stage extends, with its hints and what our solution adds."""
    earlier = [one.name for one in stages()[: stage.number - 1] if one.file == stage.file]
    data = {"seconds": STAGE_FACTOR * stage.seconds, "demo": "yes", "earlier": " ".join(earlier)}
    starter = stage_solutions.files()[stage.file]
    ours = fenced("diff", solutions.changes(stage))
    return workbench(stage, f"{BUILD}/{stage.file}", starter, data) + helps(stage, ours)


def exercise_file(exercise: Exercise) -> str:
    """Show an exercise's starter, which begins with the task, and its hints and solution."""
    path = f"{find_chapter(exercise.chapter).number:02}-{exercise.chapter}/{exercise.file_name}"
    why = exercise.needs_command_line
    data = {"seconds": 0 if why else EXERCISE_SECONDS}
    note = f'!!! warning "{why}"\n\n' if why else ""
    solution = starters.without_heading(exercise, starters.solution(exercise))
    ours = fenced(language_of(path), solution.strip())
    return (
        note + workbench(exercise, path, starters.starter(exercise), data) + helps(exercise, ours)
    )


def language_of(path: str) -> str:
    """Name the language of a learner's file."""
    return "python" if path.endswith(".py") else "cuda"


def workbench(task: Task, path: str, starter: str, more: Mapping[str, object]) -> str:
    """Return a starter as a listing, which becomes an editor when the site has its runtime."""
    data = {"task": task.name, "key": key_of(path), "given": digest(starter), **more}
    attributes = "".join(f' data-{k}="{html.escape(str(v))}"' for k, v in data.items() if v)
    listing = fenced(language_of(path), starter.rstrip("\n"), path)
    return f'<div class="task"{attributes} markdown>\n\n{listing}\n\n</div>\n\n'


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
