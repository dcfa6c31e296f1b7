"""The whole course as one list: part one's stages, then part two's exercises."""

import difflib
from collections.abc import Callable, Sequence
from pathlib import PurePath

from exercises import CourseError
from exercises.content.chapters import Exercise, chapters, exercises, find_chapter
from exercises.content.stages import Stage, find_stage, stages

Task = Stage | Exercise
BUILD = "build"  # part one's folder, and its name wherever a chapter's is wanted


def by_chapter() -> dict[str, Sequence[Task]]:
    """Return the tasks of part one and of each chapter, in order."""
    return {BUILD: stages(), **{chapter.slug: chapter.exercises for chapter in chapters()}}


def chapter_of(task: Task) -> str:
    """Return the name of a task's chapter."""
    return BUILD if isinstance(task, Stage) else task.chapter


def named(name: str) -> Sequence[Task]:
    """Return what a name stands for: part one, a chapter, or one task. A path will do too."""
    path = PurePath(name)
    word = path.stem.replace("_", "-")
    if word == BUILD:
        return stages()
    if of_file := [stage for stage in stages() if PurePath(stage.file).stem == word]:
        return of_file
    lookups: list[Callable[[], Sequence[Task]]] = [
        lambda: find_chapter(word).exercises,
        lambda: [one for one in exercises() if one.name == word],
        lambda: [find_stage(word)],
    ]
    # A stage and a chapter may have the same number or subject, so a path says which is meant.
    for lookup in lookups[2:] if path.parent.name in (BUILD, "stages", "demos") else lookups:
        try:
            if found := lookup():
                return found
        except CourseError:
            continue
    known = [*by_chapter(), *(task.name for group in by_chapter().values() for task in group)]
    near = difflib.get_close_matches(word, known)
    advice = f"Did you mean {' or '.join(near)}?" if near else "`status` lists them."
    raise CourseError(f"There is no exercise, stage or chapter {name!r}. {advice}")
