"""The whole course as one list: the stages of each part, then part two's exercises."""

import difflib
from collections.abc import Callable, Sequence
from pathlib import PurePath

from exercises import CourseError
from exercises.content.chapters import Exercise, chapters, exercises, find_chapter, short_route
from exercises.content.stages import PARTS, Stage, find_stage, stages

Task = Stage | Exercise
BUILD = "build"  # the folder in which the learner does every stage


def by_chapter() -> dict[str, Sequence[Task]]:
    """Return the tasks of each part that has stages, and of each chapter, in order."""
    parts = {part.name: part.stages for part in PARTS if part.stages}
    return {**parts, **{chapter.slug: chapter.exercises for chapter in chapters()}}


def chapter_of(task: Task) -> str:
    """Return the name of an exercise's chapter, or of a stage's part."""
    return task.part.name if isinstance(task, Stage) else task.chapter


def named(name: str) -> Sequence[Task]:
    """Return what a name stands for: a part, a chapter, a route or a task. A path will do too."""
    path = PurePath(name)
    word = path.stem.replace("_", "-")
    routes = {"short-route": short_route(), "repeats": [e for e in exercises() if e.repeats]}
    groups: dict[str, Sequence[Task]] = {**{part.name: part.stages for part in PARTS}, **routes}
    if groups.get(word):
        return groups[word]
    of_file = [one for one in stages() if word in (PurePath(file).stem for file in one.files)]
    if of_file:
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
    known = [
        *by_chapter(),
        *routes,
        *(task.name for group in by_chapter().values() for task in group),
    ]
    near = difflib.get_close_matches(word, known)
    advice = f"Did you mean {' or '.join(near)}?" if near else "`status` lists them."
    raise CourseError(f"There is no exercise, stage or chapter {name!r}. {advice}")
