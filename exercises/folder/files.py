"""The course folder: a learner's files, and course.json, which notes their progress.

It is somebody's work. So a file is replaced only if it is exactly as the course wrote it, or after
a copy of it has been kept.
"""

import functools
import hashlib
import itertools
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from exercises import ROOT, CourseError
from exercises.checking import imports, stage_runner
from exercises.checking.failure import how
from exercises.checking.limits import LARGEST_FILE
from exercises.content import stage_solutions
from exercises.content.chapters import Chapter, chapters, exercises, find_chapter
from exercises.content.stages import PARTS, Part, Stage, stages
from exercises.content.tasks import BUILD, Task
from exercises.folder import pairs, readmes, renames, starters
from exercises.folder.locking import locked

FORMAT = 1


@dataclass
class Progress:
    """The contents of course.json. Texts are noted by their `digest`."""

    format: int = FORMAT
    given: dict[str, str] = field(default_factory=dict)  # by path: what the course wrote there
    passed: dict[str, str] = field(default_factory=dict)  # by exercise: the text that passed
    hints: dict[str, int] = field(default_factory=dict)  # by exercise: how many were shown
    skipped: list[str] = field(default_factory=list)

    def is_well_formed(self) -> bool:
        """Say whether each entry has its type. It may not, if the file was edited by hand."""
        texts = [*self.given.values(), *self.passed.values(), *self.skipped]
        return (
            isinstance(self.skipped, list)
            and all(isinstance(text, str) for text in texts)
            and all(isinstance(count, int) for count in self.hints.values())
        )


def digest(text: str) -> str:
    """Return a short fingerprint of a text."""
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def read_text(path: Path) -> str:
    """Read a learner's file, with or without a BOM and with any line endings."""
    if path.stat().st_size > LARGEST_FILE:
        raise CourseError(f"{path} is larger than {LARGEST_FILE // 2**20} MB, which is the limit.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise CourseError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None


def write_text(path: Path, text: str | bytes) -> None:
    """Write a file whole or not at all."""
    # Imported late, because a process that checks answers must put them in before this import.
    from minicaffe.errors import FileError
    from minicaffe.formats.files import atomic_write

    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with atomic_write(path) as temporary:
            temporary.write_bytes(text.encode() if isinstance(text, str) else text)
    except FileError as error:
        raise OSError(str(error)) from None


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
            if not progress.is_well_formed():
                raise TypeError
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise CourseError(
                f"{self.record} is damaged. Delete it and run `start`: your files stay as they are."
            ) from None
        return progress

    @contextmanager
    def noting(self) -> Iterator[Progress]:
        """Give the progress to change, and then store it. Other commands wait until then."""
        self.progress()  # so that a folder which is refused does not even get a lock
        with locked(self.path):
            progress = self.progress()
            yield progress
            self.store(progress)

    def store(self, progress: Progress) -> None:
        """Write course.json, unless it says that already."""
        text = json.dumps(asdict(progress), indent=1) + "\n"
        if not _holds(self.record, digest(text)):
            write_text(self.record, text)

    def chapter_path(self, chapter: Chapter) -> Path:
        """Return a chapter's folder. It keeps its number if a later course renumbers them."""
        existing = sorted(self.path.glob(f"[0-9][0-9]-{chapter.slug}"))
        return existing[0] if existing else self.path / f"{chapter.number:02}-{chapter.slug}"

    def parts(self) -> list[Part]:
        """Return the parts whose stages the folder has. An early one lacks some until `update`."""
        given = self.progress().given

        def has(part: Part) -> bool:
            paths = [self.build / name for name in (part.readme_file, *_new_files(part))]
            return any(self.key(path) in given or path.exists() for path in paths)

        return [part for part in PARTS if part.stages and has(part)]

    def has_begun(self, part: Part, progress: Progress) -> bool:
        """Say whether the learner has passed a part's stage, or written in one of its new files."""
        return any(stage.name in progress.passed for stage in part.stages) or not all(
            self._is_blank(name, progress) for name in _new_files(part)
        )

    def tasks(self) -> list[Task]:
        """Return the folder's stages and exercises, in order."""
        return [*(stage for part in self.parts() for stage in part.stages), *exercises()]

    def file(self, task: Task) -> Path:
        """Return where the learner's file for a task belongs."""
        if isinstance(task, Stage):
            return self.build / task.file
        return self.chapter_path(find_chapter(task.chapter)) / task.file_name

    def read(self, task: Task) -> str:
        """Return the text of the learner's file for a task, as the migration would leave it."""
        path = self.file(task)
        if not path.is_file():
            raise CourseError(f"{path} is missing. Its starter comes back with {how('start')}.")
        return renames.applied(path.name, read_text(path))

    def files_of(self, task: Task) -> list[Path]:
        """Return each of the learner's files on which a task's verdict depends."""
        if isinstance(task, Stage):
            return stage_runner.answer_files(task, self.build)
        paths = [self.file(task)]
        for path in paths:  # which grows, so that a helper's helpers are found too
            paths += sorted({*_helpers(path, paths[0].parent)} - {*paths})
        return paths

    def fingerprint(self, task: Task) -> str:
        """Return the digest of all the code on which a task's verdict depends."""
        self.read(task)  # which refuses a file that is missing or is not text
        texts = {path: path.read_text("utf-8-sig", "replace") for path in self.files_of(task)}
        return digest("".join(renames.applied(path.name, texts[path]) for path in texts))

    def has_passed(self, task: Task, progress: Progress) -> bool:
        """Say whether a task has passed with the very code that is in the folder now."""
        try:
            passed = progress.passed.get(task.name)
            return passed is not None and passed == self.fingerprint(task)
        except (CourseError, OSError):
            return False

    def is_untouched(self, task: Task, progress: Progress) -> bool:
        """Say whether a task's files are as some version of the course gave them."""
        if isinstance(task, Stage):
            return all(self._is_blank(name, progress) for name in task.files)
        path = self.file(task)
        return _holds(path, progress.given.get(self.key(path)), digest(starters.starter(task)))

    def _is_blank(self, name: str, progress: Progress) -> bool:
        path, blank = self.build / name, digest(_blank_build_files()[name])
        return not path.exists() or _holds(path, progress.given.get(self.key(path)), blank)

    def start(self, solved: bool) -> list[Path]:
        """Write each file that is not there, and return those."""
        instead: dict[Path, str] = {}
        if solved:
            instead |= {
                self.build / name: text for name, text in stage_solutions.files(solved=True).items()
            }
            instead |= {self.file(one): starters.solution(one) for one in exercises()}
        contents = dict(self._contents())
        self.path.mkdir(parents=True, exist_ok=True)
        with locked(self.path):
            progress = self.progress() if self.record.exists() else Progress()
            missing = [path for path in contents if not os.path.lexists(path)]
            for path, text in contents.items():
                if path in missing or _holds(path, digest(text)):
                    progress.given[self.key(path)] = digest(text)
            self.store(progress)  # first, so that another `start` can finish one that is cut short
            for path in missing:
                write_text(path, instead.get(path, contents[path]))
        return missing

    def update(self) -> list[str]:
        """Bring in what a newer course has changed, and say what was done to each file."""
        done, begun_empty = [], {self.build / name for one in stages() for name in one.files}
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
                elif path not in begun_empty:
                    newer = _write_beside(path.with_stem(f"{path.stem}.new"), text.encode())
                    done.append(f"kept      {path}; the new version is beside it, as {newer.name}")
                progress.given[self.key(path)] = digest(text)
            progress.passed.clear()  # the tests may be newer too
        return done

    def keep_copy(self, path: Path) -> Path:
        """Copy a file into saved/, and return the copy's path."""
        return _write_beside(self.path / "saved" / path.name, path.read_bytes())

    def reset(self, task: Task) -> list[Path]:
        """Put a task's files back to its start, and return the copies of the learner's versions."""
        if isinstance(task, Stage):
            names = pairs.files_to_reset(task)
            texts = {self.build / f: stage_solutions.solution_before(task, f) for f in names}
        else:
            texts = {self.file(task): starters.starter(task)}
        with self.noting() as progress:
            progress.given |= {
                self.key(p): digest(text) for p, text in self._contents() if p in texts
            }
            progress.skipped = [name for name in progress.skipped if name != task.name]
            changed = [path for path, text in texts.items() if not _holds(path, digest(text))]
            copies = [self.keep_copy(path) for path in changed if path.exists()]
            self.store(progress)  # The answers go last, so a full disk leaves them in their place.
            for path in changed:
                write_text(path, texts[path])
        return copies

    def swap_our_code(self, name: str, skipped: Sequence[Stage], undo: bool) -> bool:
        """Put our code for some stages into a file, or take it out, if it has no other code."""
        path, first, last = self.build / name, skipped[0], skipped[-1]
        text = stage_solutions.solution(last, name)
        ours = [stage_solutions.solution_before(one, name) for one in stages()[: last.number]]
        with self.noting() as progress:
            is_ours = _holds(path, digest(text))
            if not undo:
                is_ours |= self._is_blank(name, progress) or _holds(path, *map(digest, ours))
            if is_ours:
                write_text(path, stage_solutions.solution_before(first, name) if undo else text)
        return is_ours

    def has_our_code(self, name: str, since: int = 0) -> bool:
        """Say whether a file is just as ours is after the stage numbered `since` or a later one."""
        ours = (stage_solutions.solution(one, name) for one in stages() if one.number >= since)
        return _holds(self.build / name, *map(digest, ours))

    def importers_of(self, names: Sequence[str]) -> list[str]:
        """Return the other stages' files in which the learner imports any of some files."""
        modules = {Path(name).stem for name in names}
        others = {name for stage in stages() for name in stage.files}.difference(names)
        found = (name for name in sorted(others) if modules & imports.in_file(self.build / name))
        return [name for name in found if not self.has_our_code(name)]

    def is_behind(self) -> bool:
        """Say whether the course has changed since this folder was made or last updated."""
        given = self.progress().given
        return any(given.get(self.key(path)) != digest(text) for path, text in self._contents())

    def key(self, path: Path) -> str:
        """Return the name by which course.json knows a file."""
        return path.relative_to(self.path).as_posix()

    def _contents(self) -> Iterator[tuple[Path, str]]:
        """Yield the place and the text of each file of the course."""
        yield self.path / "README.md", readmes.COURSE
        yield from ((self.build / name, text) for name, text in _blank_build_files().items())
        for chapter in chapters():
            place = self.chapter_path(chapter)
            yield place / "README.md", readmes.of_chapter(chapter)
            for exercise in chapter.exercises:
                yield place / exercise.file_name, starters.starter(exercise)
            yield place / "finale.py", chapter.program.read_text(encoding="utf-8")


_blank_build_files = functools.cache(stage_solutions.files)


def _new_files(part: Part) -> set[str]:
    """Return the learner's files that a part has, and no part before it."""
    first = {name: stage.part for stage in reversed(stages()) for name in stage.files}
    return {name for name in first if first[name] == part}


def _holds(path: Path, *digests: str | None) -> bool:
    try:
        text = read_text(path)
        return digest(text) in digests or digest(renames.applied(path.name, text)) in digests
    except (CourseError, OSError):
        return False


def _write_beside(path: Path, data: bytes) -> Path:
    """Write NAME.1.py, or the next that is free, unless one of those has this data already."""
    for number in itertools.count(1):
        numbered = path.with_stem(f"{path.stem}.{number}")
        if not os.path.lexists(numbered):
            write_text(numbered, data)
        if numbered.is_file() and numbered.read_bytes() == data:
            break
    return numbered


def _helpers(path: Path, folder: Path) -> Iterator[Path]:
    """Yield the files of the learner's own modules and packages that a file imports."""
    for name in imports.in_file(path):
        yield from [*folder.glob(f"{name}.py"), *folder.glob(f"{name}/**/*.py")]
