"""Show a learner the course's own answer."""

import difflib
import shutil
from itertools import zip_longest

from exercises.checking.failure import plain
from exercises.content import stage_solutions
from exercises.content.chapters import Exercise
from exercises.content.stages import Stage
from exercises.content.tasks import Task
from exercises.folder import starters


def side_by_side(exercise: Exercise, theirs: str) -> str:
    """Put the package's code beside the learner's, or below it in a narrow terminal."""
    titles = ("Yours", f"The solution, from {exercise.targets[0].path}")
    left, right = (
        [
            title,
            "-" * len(title),
            *plain(starters.without_heading(exercise, text).expandtabs(4)).split("\n"),
        ]
        for title, text in zip(titles, (theirs, starters.solution(exercise)), strict=True)
    )
    width = max(map(len, left))
    if width + 3 + max(map(len, right)) > shutil.get_terminal_size().columns:
        return "\n".join([*left, "", *right])
    rows = zip_longest(left, right, fillvalue="")
    return "\n".join(f"{a:<{width}} | {b}".rstrip() for a, b in rows)


def whole(task: Task) -> str:
    """Return a task's solved file. If it has several, each comes under its name."""
    if not isinstance(task, Stage):
        return starters.solution(task)
    return "\n".join(
        f"==> {name} <==\n" * bool(task.also) + stage_solutions.solution(task, name)
        for name in task.files
    )


def changes(stage: Stage) -> str:
    """Show what a stage changes in our files. The learner's, of another design, are not shown."""
    shown = []
    for name in stage.files:
        before = stage_solutions.solution_before(stage, name).splitlines()
        after = stage_solutions.solution(stage, name).splitlines()
        lines = list(difflib.unified_diff(before, after, lineterm=""))[2:]
        shown.append(
            f"What stage {stage.number} adds (+) to our {name}, and takes out (-). "
            "Your design may differ."
        )
        shown += [
            "..." if one.startswith("@@") else f"{one[0]} {one[1:]}".rstrip() for one in lines
        ]
        shown.append("")
    last = f"For the whole file as it stands after this stage: `solution {stage.name} --whole`."
    return "\n".join([*shown, last])
