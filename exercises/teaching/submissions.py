"""Find the course in whatever a student handed in, and make a copy of it to run."""

import os
import shutil
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from exercises import CourseError
from exercises.content import tasks
from exercises.content.chapters import chapters, exercises
from exercises.content.stages import stages
from exercises.content.tasks import BUILD
from exercises.folder.files import Folder, Progress

_PROJECT = ("exercises", "spec_tests", "docs", "site", "minicaffe", "tools", "build")


class Submission(NamedTuple):
    """`name` is for the table. With a `problem`, there is nothing to grade."""

    name: str
    path: Path
    problem: str = ""


def find(given: Sequence[Path], scratch: Path) -> list[Submission]:
    """Return each course in some folders or zip files, which are unpacked into `scratch`."""
    paths = list(dict.fromkeys(Path(os.path.abspath(path)) for path in given))
    found = []
    for number, (path, name) in enumerate(zip(paths, _short_names(paths), strict=True)):
        try:
            top = _opened(path, scratch / str(number))
            courses = list(courses_in(top))
            if not courses:
                raise CourseError("No course folder and no answer is in it.")
        except CourseError as error:
            found.append(Submission(name, path, str(error)))
            continue
        for course in courses:
            inside = course.relative_to(top).parts if len(courses) > 1 else ()
            found.append(Submission("/".join([name, *inside]), course))
    return found


def _short_names(paths: Sequence[Path]) -> list[str]:
    """Name each path by its last part, and by as many more as it takes to tell them apart."""
    for count in range(1, max(len(path.parts) for path in paths) + 1):
        names = ["/".join(path.parts[-count:]) for path in paths]
        if len(set(names)) == len(names):
            break
    return names


def _opened(path: Path, scratch: Path) -> Path:
    if path.is_dir():
        return path
    if not path.exists():
        raise CourseError("There is no such folder.")
    try:
        with zipfile.ZipFile(path) as archive:
            archive.extractall(scratch)
    except (zipfile.BadZipFile, OSError, RuntimeError) as error:
        raise CourseError(f"It is not a folder, and not a zip file that opens: {error}.") from None
    return scratch


def courses_in(top: Path) -> Iterator[Path]:
    """Yield each course under `top`, at any depth. Loose answers count if no course is below."""
    is_clone = (top / "exercises" / "cli.py").exists()  # which has our own solutions
    if _chapter_folders(top):
        yield top
        return
    _, folders, files = next(os.walk(top), ("", [], []))
    below = [
        course
        for name in sorted(folders)
        if not name.startswith((".", "__")) and not (is_clone and name in _PROJECT)
        if not (top / name).is_symlink() and not (top / name / "pyvenv.cfg").exists()
        for course in courses_in(top / name)
    ]
    answers = {stage.file for stage in stages()} | {one.file_name for one in exercises()}
    is_loose = answers.intersection(files) and not any(map(_chapter_folders, below))
    yield from [top] if is_loose else below


def _chapter_folders(course: Path) -> dict[str, Path]:
    """Return the folder of part one and of each chapter that a course has."""
    folder = Folder(course)
    places = {chapter.slug: folder.chapter_path(chapter) for chapter in chapters()}
    if any(folder.file(stage).exists() for stage in stages()):
        places[BUILD] = folder.build
    return {slug: path for slug, path in places.items() if path.is_dir()}


def copy(course: Path, to: Path) -> Folder:
    """Copy a course's answers, and its record without the skips and passes that it claims."""
    theirs, ours, places = Progress(), Folder(to), _chapter_folders(course)
    with suppress(CourseError, OSError):
        theirs = Folder(course).progress()
    ours.store(Progress(given=theirs.given, hints=theirs.hints))
    for slug, group in tasks.by_chapter().items():
        target = ours.file(group[0]).parent
        origin = places.get(slug, course)  # loose files lie in the folder itself
        if slug in places or any((course / ours.file(task).name).exists() for task in group):
            packages = origin.glob("*/**/*.py") if slug in places else ()
            for path in filter(Path.is_file, [*origin.iterdir(), *packages]):
                destination = target / path.relative_to(origin)
                destination.parent.mkdir(parents=True, exist_ok=True)
                with suppress(OSError):  # a file that cannot be read counts as missing
                    shutil.copyfile(path, destination)
    return ours
