"""Tell a stage that a student has not begun from one that they have got wrong.

Most stages add to a file that earlier stages began, so the file's being changed says nothing.
"""

import ast
import functools
import os
import re
import tempfile
from pathlib import Path

from exercises import CourseError
from exercises.checking.checker import Verdict, check_stage
from exercises.checking.failure import Failure
from exercises.content import source, stage_solutions
from exercises.content.stages import Stage, stages
from exercises.content.tasks import Task
from exercises.folder.files import Folder


def is_unstarted(folder: Folder, verdict: Verdict) -> bool:
    """Say whether a stage failed only because the student's files have nothing for it yet."""
    stage, theirs = verdict.exercise, verdict.failure
    if not isinstance(stage, Stage) or verdict.status != "failed" or theirs is None:
        return False
    if why_unreadable(folder, stage) or theirs.message.startswith("Python cannot read"):
        return False  # since nothing can be said of its names
    others = {name for one in stages() for name in one.files} - {*stage.files}
    paths = [path for path in folder.files_of(stage) if path.name not in others]
    code = [_words(path.read_text("utf-8-sig", "replace")) for path in paths]
    earlier = [one for one in stages()[: stage.number] if one.file == stage.file]
    latest = next((one for one in reversed(earlier) if _names_asked_for(one)), None)
    if latest is not None and all(map(_names_asked_for(latest).isdisjoint, code)):
        return True
    # A stage with no new name improves old code, which is unchanged if it fails just as ours does.
    since = range(latest.number if latest else stage.number, stage.number)
    failures = (_our_failure(stage, number) for number in since)
    return bool(theirs.got) and (theirs.example, theirs.got) in (
        (f.example, f.got) for f in failures
    )


def why_unreadable(folder: Folder, task: Task) -> str:
    """Say why the file that was handed in for a task cannot be read, or nothing if it can."""
    try:
        folder.read(task)
    except CourseError as error:
        return str(error).removeprefix(f"{folder.path}{os.sep}")
    return ""


def _words(text: str) -> set[str]:
    """Return the names in some code, and the strings that are one word, such as "Conv"."""
    nodes = ast.walk(source.parsed(text))
    values = (value for node in nodes for _, value in ast.iter_fields(node))
    return {value for value in values if isinstance(value, str) and value.isidentifier()}


@functools.cache
def _names_asked_for(stage: Stage) -> set[str]:
    """Return the names for whose lack our own files fail a stage, as they are when it begins."""
    new = _words(stage_solutions.solution(stage)) - _words(stage_solutions.solution_before(stage))
    message = _our_failure(stage, stage.number - 1).message
    # The name is in quotes, or is an operator's type that ends the message, or "has no NAME yet".
    return new & {*re.findall(r"\w+(?='| yet\.$)|\b[A-Z]\w+(?=\.$)", message)}


@functools.cache
def _our_failure(stage: Stage, done: int) -> Failure:
    """Return how our own files fail a stage, as they are after the stage numbered `done`."""
    with tempfile.TemporaryDirectory() as scratch:
        for name, text in stage_solutions.solved_up_to(done).items():
            Path(scratch, name).write_text(text, encoding="utf-8")
        return check_stage(stage, Path(scratch)).failure or Failure()
