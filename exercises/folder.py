"""The course folder: a learner's files, and course.json, which notes their progress.

It is somebody's work. So a file is replaced only if it is exactly as the course wrote it, or after
a copy of it has been kept.
"""

import hashlib
import itertools
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from exercises import starters
from exercises.catalog import Chapter, CourseError, Exercise, chapters, exercises, find_chapter

FORMAT = 1


@dataclass
class Progress:
    """The contents of course.json. Texts are noted by their `digest`."""

    format: int = FORMAT
    given: dict[str, str] = field(default_factory=dict)  # by path: what the course wrote there
    passed: dict[str, str] = field(default_factory=dict)  # by exercise: the text that passed
    hints: dict[str, int] = field(default_factory=dict)  # by exercise: how many were shown
    skipped: list[str] = field(default_factory=list)


def digest(text: str) -> str:
    """Return a short fingerprint of a text."""
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def read_text(path: Path) -> str:
    """Read a learner's file, with or without a BOM and with any line endings."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise CourseError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None


def write_text(path: Path, text: str) -> None:
    """Write a file whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        temporary.write_text(text, encoding="utf-8")
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


class Folder:
    """One learner's course."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.record = path / "course.json"

    def progress(self) -> Progress:
        """Read course.json as it is now: another terminal may have changed it."""
        if not self.record.is_file():
            raise CourseError(
                f"There is no course in {self.path}. `python -m exercises start` makes one, and "
                "--dir FOLDER on any command says where."
            )
        try:
            data = json.loads(read_text(self.record))
            if data["format"] > FORMAT:
                raise CourseError(
                    f"{self.path} was made by a newer course (format {data['format']}). "
                    "Update your clone of minicaffe."
                )
            progress = Progress(**data)
            if any(
                type(value) is not type(getattr(Progress(), key)) for key, value in data.items()
            ):
                raise TypeError
        except (ValueError, TypeError, KeyError):
            raise CourseError(
                f"{self.record} is damaged. Delete it and run `start`: your files stay as they are."
            ) from None
        return progress

    @contextmanager
    def noting(self) -> Iterator[Progress]:
        """Give the progress to change, and then store it."""
        progress = self.progress()
        before = asdict(progress)
        yield progress
        if asdict(progress) != before:
            self._store(progress)

    def _store(self, progress: Progress) -> None:
        write_text(self.record, json.dumps(asdict(progress), indent=1) + "\n")

    def chapter_path(self, chapter: Chapter) -> Path:
        """Return a chapter's folder. It keeps its number if a later course renumbers them."""
        existing = sorted(self.path.glob(f"[0-9][0-9]-{chapter.slug}"))
        return existing[0] if existing else self.path / f"{chapter.number:02}-{chapter.slug}"

    def file(self, exercise: Exercise) -> Path:
        """Return where an exercise's file belongs."""
        return self.chapter_path(find_chapter(exercise.chapter)) / exercise.file_name

    def start(self, solved: bool) -> list[Path]:
        """Write each file that is not there, and return those."""
        solutions = {one: starters.solution(one) for one in exercises() if solved}
        if not self.record.exists():
            self._store(Progress())
        written = []
        with self.noting() as progress:
            for path, text, exercise in self._contents():
                if not os.path.lexists(path):
                    write_text(path, solutions.get(exercise, text) if exercise else text)
                    progress.given[self.key(path)] = digest(text)
                    written.append(path)
        return written

    def update(self) -> list[str]:
        """Bring in what a newer course has changed, and say what was done to each file."""
        done = []
        with self.noting() as progress:
            for path, text, _ in self._contents():
                given = progress.given.get(self.key(path))
                if not os.path.lexists(path):
                    write_text(path, text)
                    done.append(f"added     {path}")
                elif given == digest(text) or _holds(path, digest(text)):
                    pass
                elif _holds(path, given):
                    write_text(path, text)
                    done.append(f"replaced  {path}, which you had not changed")
                else:
                    newer = _unused(path.parent, f"{path.stem}.new", path.suffix)
                    write_text(newer, text)
                    done.append(f"kept      {path}; the new version is beside it, as {newer.name}")
                progress.given[self.key(path)] = digest(text)
            progress.passed.clear()  # the tests may be newer too
        return done

    def reset(self, exercise: Exercise) -> Path | None:
        """Put an exercise's starter back. Return where the learner's version now is, if any."""
        path, text, copy = self.file(exercise), starters.starter(exercise), None
        with self.noting() as progress:
            if path.exists() and not _holds(path, digest(text)):
                copy = _unused(self.path / "saved", path.stem, path.suffix)
                copy.parent.mkdir(exist_ok=True)
                path.rename(copy)
            write_text(path, text)
            progress.given[self.key(path)] = digest(text)
            progress.skipped = [name for name in progress.skipped if name != exercise.name]
        return copy

    def is_behind(self) -> bool:
        """Say whether the course has changed since this folder was made or last updated."""
        given = self.progress().given
        return any(given.get(self.key(path)) != digest(text) for path, text, _ in self._contents())

    def key(self, path: Path) -> str:
        """Return the name by which course.json knows a file."""
        return path.relative_to(self.path).as_posix()

    def _contents(self) -> Iterator[tuple[Path, str, Exercise | None]]:
        """Yield each file of the course: its place, its text, and its exercise if it is one."""
        for chapter in chapters():
            place = self.chapter_path(chapter)
            yield place / "README.md", _readme(chapter), None
            for exercise in chapter.exercises:
                yield place / exercise.file_name, starters.starter(exercise), exercise
            yield place / "finale.py", chapter.program.read_text(encoding="utf-8"), None


def _holds(path: Path, wanted: str | None) -> bool:
    try:
        return digest(read_text(path)) == wanted
    except CourseError:
        return False


def _unused(folder: Path, stem: str, suffix: str) -> Path:
    paths = (folder / f"{stem}.{number}{suffix}" for number in itertools.count(1))
    return next(path for path in paths if not os.path.lexists(path))


def _readme(chapter: Chapter) -> str:
    listed = "".join(
        f"{number}. `{exercise.file_name}`: {exercise.title}\n"
        for number, exercise in enumerate(chapter.exercises, start=1)
    )
    return (
        f"{chapter.text}\n## The exercises, in order\n\n{listed}\n"
        f"Then `python -m exercises run {chapter.slug}` runs `finale.py` on your code.\n"
        f"{chapter.finale}\n"
    )
