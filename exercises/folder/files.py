"""The course folder: a learner's files, and course.json, which notes their progress.

It is somebody's work. So a file is replaced only if it is exactly as the course wrote it, or after
a copy of it has been kept.
"""

import functools
import hashlib
import itertools
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from exercises import ROOT, CourseError
from exercises.content import stage_solutions
from exercises.content.chapters import Chapter, chapters, exercises, find_chapter
from exercises.content.stages import Stage, stages
from exercises.content.tasks import BUILD, Task
from exercises.folder import released, starters

FORMAT = 1
_COURSE_README = """\
# Your course folder

**Start with [build/README.md](build/README.md).**

| Folder | What you do there |
|---|---|
| `build/` | Part one. You build a deep-learning framework from an empty file, and train it. |
| `01-tensor/` and on | Part two. You write minicaffe's own functions. Each has a `README.md`. |

Run these in the Python into which you installed minicaffe:

```sh
python -m exercises status        # how far you are, and what to read next
python -m exercises check build   # check part one, up to the first stage that fails
python -m exercises hint          # a hint for what you are working on
python -m exercises --help        # all the commands
```

The files here are yours to edit, apart from `course.json`, in which the commands note your
progress. A path that begins with `minicaffe/` or `docs/` is in your clone of minicaffe.
"""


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
        self.build = path / BUILD

    @classmethod
    def find(cls, given: Path | None, is_new: bool = False) -> "Folder":
        """Return the course that a command means: the one named, or else the nearest.

        That is ./course, or the one that we are inside, or a `course` further up or in the clone.
        A new course goes where it is named, or in ./course, but never inside another by default.
        """
        first = given or Path("course")
        here = Path(os.path.abspath(given or "."))
        places = [first]
        if given is None or (given.is_dir() and not is_new):
            places += [here, *here.parents]
        if given is None and not is_new:
            places += [parent / "course" for parent in (*here.parents, ROOT)]
        found = next((place for place in places if (place / "course.json").is_file()), first)
        # A path from here is the shorter one to read, where there is one.
        is_near = found is not first and Path.cwd().is_relative_to(found.parent)
        return cls(Path(os.path.relpath(found)) if is_near else found)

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
            self.store(progress)

    def store(self, progress: Progress) -> None:
        """Write course.json."""
        write_text(self.record, json.dumps(asdict(progress), indent=1) + "\n")

    def chapter_path(self, chapter: Chapter) -> Path:
        """Return a chapter's folder. It keeps its number if a later course renumbers them."""
        existing = sorted(self.path.glob(f"[0-9][0-9]-{chapter.slug}"))
        return existing[0] if existing else self.path / f"{chapter.number:02}-{chapter.slug}"

    def has_part_one(self) -> bool:
        """Say whether the folder has part one. An early one lacks it until `update`."""
        was_given = any(key.startswith(f"{BUILD}/") for key in self.progress().given)
        return was_given or any(self.file(stage).exists() for stage in stages())

    def tasks(self) -> list[Task]:
        """Return the folder's stages and exercises, in order."""
        return [*(stages() if self.has_part_one() else ()), *exercises()]

    def file(self, task: Task) -> Path:
        """Return where the learner's file for a task belongs."""
        if isinstance(task, Stage):
            return self.build / task.file
        return self.chapter_path(find_chapter(task.chapter)) / task.file_name

    def read(self, task: Task) -> str:
        """Return the text of the learner's file for a task."""
        path = self.file(task)
        if not path.is_file():
            raise CourseError(
                f"{path} is missing. `start` brings back its starter, and touches no other file."
            )
        return read_text(path)

    def is_untouched(self, task: Task, progress: Progress) -> bool:
        """Say whether a task's file is as some version of the course gave it."""
        path = self.file(task)
        given = [progress.given.get(self.key(path)), *released.given()]
        return _holds(path, *given) or _holds(path, digest(_starter(task)))

    def start(self, solved: bool) -> list[Path]:
        """Write each file that is not there, and return those."""
        instead: dict[Path, str] = {}
        if solved:
            instead |= {
                self.build / name: text for name, text in stage_solutions.files(solved=True).items()
            }
            instead |= {self.file(one): starters.solution(one) for one in exercises()}
        if not self.record.exists():
            self.store(Progress())
        written = []
        with self.noting() as progress:
            for path, text in self._contents():
                if not os.path.lexists(path):
                    write_text(path, instead.get(path, text))
                    progress.given[self.key(path)] = digest(text)
                    written.append(path)
        return written

    def update(self) -> list[str]:
        """Bring in what a newer course has changed, and say what was done to each file."""
        done = []
        with self.noting() as progress:
            for path, text in self._contents():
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

    def reset(self, task: Task) -> Path | None:
        """Put a task's file back to its start. Return where the learner's version is, if any."""
        path, copy = self.file(task), None
        text = stage_solutions.solution_before(task) if isinstance(task, Stage) else _starter(task)
        with self.noting() as progress:
            if path.exists() and not _holds(path, digest(text)):
                copy = _unused(self.path / "saved", path.stem, path.suffix)
                copy.parent.mkdir(exist_ok=True)
                path.rename(copy)
            write_text(path, text)
            progress.given[self.key(path)] = digest(_starter(task))
            progress.skipped = [name for name in progress.skipped if name != task.name]
        return copy

    def swap_our_code(self, stage: Stage, undo: bool) -> bool:
        """Put our code for a stage in, or take it out, if the file has none of the learner's."""
        path, before, after = (
            self.file(stage),
            stage_solutions.solution_before(stage),
            stage_solutions.solution(stage),
        )
        so_far = [one for one in stages()[: stage.number] if one.file == stage.file]
        replaceable = [after] if undo else [stage_solutions.solution_before(one) for one in so_far]
        if not _holds(path, *map(digest, replaceable)):
            return False
        write_text(path, before if undo else after)
        return True

    def is_behind(self) -> bool:
        """Say whether the course has changed since this folder was made or last updated."""
        given = self.progress().given
        return any(given.get(self.key(path)) != digest(text) for path, text in self._contents())

    def key(self, path: Path) -> str:
        """Return the name by which course.json knows a file."""
        return path.relative_to(self.path).as_posix()

    def _contents(self) -> Iterator[tuple[Path, str]]:
        """Yield the place and the text of each file of the course."""
        yield self.path / "README.md", _COURSE_README
        yield from ((self.build / name, text) for name, text in _blank_build_files().items())
        for chapter in chapters():
            place = self.chapter_path(chapter)
            yield place / "README.md", _readme(chapter)
            for exercise in chapter.exercises:
                yield place / exercise.file_name, starters.starter(exercise)
            yield place / "finale.py", chapter.program.read_text(encoding="utf-8")


_blank_build_files = functools.cache(stage_solutions.files)


def _starter(task: Task) -> str:
    return _blank_build_files()[task.file] if isinstance(task, Stage) else starters.starter(task)


def _holds(path: Path, *digests: str | None) -> bool:
    try:
        return digest(read_text(path)) in digests
    except (CourseError, OSError):
        return False


def _unused(folder: Path, stem: str, suffix: str) -> Path:
    paths = (folder / f"{stem}.{number}{suffix}" for number in itertools.count(1))
    return next(path for path in paths if not os.path.lexists(path))


def _readme(chapter: Chapter) -> str:
    listed = "".join(
        f"{number}. `{exercise.file_name}`: {exercise.title}\n"
        for number, exercise in enumerate(chapter.exercises, start=1)
    )
    title, _, text = chapter.text.partition("\n")
    remarks = ["This chapter is optional: `train` and the other chapters do not need it."]
    remarks = remarks * chapter.optional + [_about_the_book(chapter)] * bool(chapter.book)
    return "\n\n".join([title, *remarks, text.lstrip("\n")]) + (
        f"\n## The exercises, in order\n\n{listed}\n"
        f"Then `python -m exercises run {chapter.slug}` runs `finale.py` on your code.\n"
        f"{chapter.finale}\n"
    )


def _about_the_book(chapter: Chapter) -> str:
    # A course folder may be anywhere, and may be handed on, so no link could lead to the clone.
    page = f"`docs/book/{chapter.book}` in your clone of minicaffe"
    link = f"Read this subject's chapter of the book, {page},\n"
    if chapter.read_book == "before":
        return (
            f"{link}**before** these exercises, because its pictures help. It quotes some of the "
            "answers, so pass over\nthe package's code for now."
        )
    return f"{link}**after** these exercises. It explains the same code, and shows the answers."
