"""Show a learner the course's own answer."""

import difflib
import shutil
from itertools import zip_longest

from exercises.checking.failure import plain
from exercises.content import stage_solutions
from exercises.content.chapters import Exercise
from exercises.content.stages import Stage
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


def changes(stage: Stage) -> str:
    """Show what a stage changes in our file. The learner's, of another design, is not shown."""
    before, after = stage_solutions.solution_before(stage), stage_solutions.solution(stage)
    _, _, *lines = difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm="")
    shown = ["..." if line.startswith("@@") else f"{line[0]} {line[1:]}".rstrip() for line in lines]
    return "\n".join(
        [
            f"What stage {stage.number} adds (+) to our {stage.file}, and takes out (-). "
            "Your design may differ.",
            *shown,
            f"\nFor the whole file as it stands after this stage: `solution {stage.name} --whole`.",
        ]
    )
