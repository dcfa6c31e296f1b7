"""Find the courses in whatever students handed in, and make a copy of each to run."""

import filecmp
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from exercises import CourseError
from exercises.content import tasks
from exercises.content.chapters import chapters, exercises
from exercises.content.stages import Stage, stages
from exercises.folder.files import Folder, Progress
from exercises.folder.migration import migrate

MEGABYTE = 2**20
# A zip, with the zips inside it, may unpack to this much. So may the copy of one course.
MOST_BYTES, MOST_FILES = 200 * MEGABYTE, 100_000
DEEPEST = 30  # folders and zips within each other
# No check reads a data file that is larger, such as a model's weights, so it is left out.
LARGEST_DATA = 10 * MEGABYTE
NOTHING = "No course folder and no answer is in it."
_ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar")
_LITTER = ("__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini", "site-packages")
_PROJECT = ("exercises", "spec_tests", "docs", "site", "minicaffe", "tools", "build")


class Submission(NamedTuple):
    """`name` is for the table. With a `problem`, there is nothing to grade."""

    name: str
    path: Path
    problem: str = ""
    beside: tuple[Path, ...] = ()  # loose answers in the folders above the course


class _Allowance:
    """How much more may be written, for one zip or one copy."""

    def __init__(self) -> None:
        self.bytes, self.files = MOST_BYTES, MOST_FILES

    def take(self, sizes: Sequence[int]) -> None:
        if sum(sizes) > self.bytes or len(sizes) > self.files:
            raise CourseError(
                f"It holds {sum(sizes) / MEGABYTE:,.0f} MB in {len(sizes):,} files, and the limit "
                f"is {MOST_BYTES // MEGABYTE} MB or {MOST_FILES:,} files, unpacked."
            )
        self.bytes, self.files = self.bytes - sum(sizes), self.files - len(sizes)


def find(given: Sequence[Path], scratch: Path, may_be_class: bool = False) -> list[Submission]:
    """Return what is in some folders or zip files, which are unpacked into `scratch`.

    A folder is a class if several things in it hold courses. With `may_be_class`, one is enough.
    Everything in a class gets a row, so that no student is left out in silence.
    """
    paths = list(dict.fromkeys(Path(os.path.abspath(path)) for path in given))
    scratch.mkdir(parents=True, exist_ok=True)
    found = []
    for path, name in zip(paths, _short_names(paths), strict=True):
        rows = _Search(scratch).look_in(path, name, may_be_class) or [
            Submission(name, path, NOTHING)
        ]
        is_one = len(rows) == 1 and not rows[0].problem
        found += [rows[0]._replace(name=name)] if is_one else rows
    return found


def _short_names(paths: Sequence[Path]) -> list[str]:
    """Name each path by its last part, and by as many more as it takes to tell them apart."""
    for count in range(1, max(len(path.parts) for path in paths) + 1):
        names = ["/".join(path.parts[-count:]) for path in paths]
        if len(set(names)) == len(names):
            break
    return names


class _Search(NamedTuple):
    """A walk down through folders and zips. `above` has those that it is inside."""

    scratch: Path
    above: tuple[str, ...] = ()
    allowance: _Allowance | None = None  # of the outermost zip

    def look_in(self, path: Path, name: str, may_be_class: bool = False) -> list[Submission]:
        """Return the rows for a folder or a zip. What goes wrong with one affects no other."""
        if (place := os.path.realpath(path)) in self.above:  # a link that leads back up
            return []
        inside = self._replace(above=(*self.above, place))
        try:
            if len(self.above) > DEEPEST:
                raise CourseError(f"It is more than {DEEPEST} folders deep.")
            if path.is_dir():
                return inside._folder(path, name, may_be_class)
            if not path.is_file():
                raise CourseError("There is no such folder.")
            allowance = self.allowance or _Allowance()
            top = _unpacked(path, Path(tempfile.mkdtemp(dir=self.scratch)), allowance)
            return inside._replace(allowance=allowance)._folder(top, name, may_be_class)
        except (CourseError, OSError) as error:
            return [Submission(name, path, str(error))]

    def _folder(self, top: Path, name: str, may_be_class: bool) -> list[Submission]:
        own, itself = _own_folders(top), Submission(name, top)
        if own and not may_be_class:
            return [itself]
        is_clone = os.path.exists(top / "exercises" / "cli.py")  # which has our own solutions
        ours = [*(path.name for path in own), *("saved", "course.json", "README.md") * bool(own)]
        ours += _PROJECT * is_clone
        entries = [p for p in sorted(top.iterdir()) if p.name not in ours and not _is_litter(p)]
        loose = [path for path in entries if path.name in _answer_names()]
        entries = [path for path in entries if path not in loose]
        is_wrapper = len(entries) == 1 and not own
        below = {
            path: self.look_in(path, f"{name}/{path.name}", may_be_class and is_wrapper)
            if os.path.isdir(path) or path.suffix.lower() in _ARCHIVES
            else []
            for path in entries
        }
        holders = [path for path, rows in below.items() if any(not row.problem for row in rows)]
        if not holders and (own or loose):
            return [itself]
        is_student = is_clone or [path.stem for path in holders] == ["course"]
        if len(holders) < 2 and (is_student or not may_be_class):
            found = [row for rows in below.values() for row in rows]
            return [itself, *found] if own else [_with_beside(row, loose) for row in found]
        if not holders and not any(map(os.path.isdir, entries)) and not any(below.values()):
            return []
        return [itself] * bool(own or loose) + [
            row
            for path, rows in below.items()
            for row in rows or [Submission(f"{name}/{path.name}", path, NOTHING)]
        ]


def _with_beside(row: Submission, loose: Sequence[Path]) -> Submission:
    return row._replace(beside=(*row.beside, *loose))


def _unpacked(path: Path, to: Path, allowance: _Allowance) -> Path:
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():  # Some of Windows's programs write its own slash.
                member.filename = member.filename.replace("\\", "/")
            members = [one for one in archive.infolist() if _is_needed(one.filename, one.file_size)]
            allowance.take([member.file_size for member in members])
            archive.extractall(to, members)
    except CourseError:
        raise
    except Exception as error:  # Each way of compressing has exceptions of its own.
        raise CourseError(f"It is not a folder, and not a zip file that opens: {error}.") from None
    return to


def _is_needed(name: str, size: int) -> bool:
    path = PurePosixPath(name)
    if any(part.startswith(".") or part in _LITTER for part in path.parts):
        return False
    return size <= LARGEST_DATA or path.suffix.lower() in (".py", ".cu", *_ARCHIVES)


def _is_litter(path: Path) -> bool:
    return not _is_needed(path.name, 0) or os.path.exists(path / "pyvenv.cfg")


def _answer_names() -> set[str]:
    return {name for one in stages() for name in one.files} | {e.file_name for e in exercises()}


def _own_folders(course: Path) -> list[Path]:
    """Return the build folder and each chapter's folder, as far as a course has them."""
    folder = Folder(course)
    places = [folder.chapter_path(chapter) for chapter in chapters()]
    if any(os.path.exists(folder.file(stage)) for stage in stages()):
        places.append(folder.build)
    return list(filter(os.path.isdir, places))


def passed_over(submission: Submission, chosen: Sequence[tasks.Task]) -> dict[str, str]:
    """Return each answer that `copy` leaves out for lying in the wrong place, and its right folder.

    One that is the same as the answer in the right place does not count.
    """
    course, ours = submission.path, Folder(Path(os.devnull))
    used = dict(_files(Folder(course), ours))
    homes = {
        name: ours.file(task).with_name(name)
        for task in chosen
        for name in (task.files if isinstance(task, Stage) else [task.file_name])
    }
    inside = (path for place in (course, *_own_folders(course)) for path in sorted(place.iterdir()))
    found = {}
    for path in (*submission.beside, *inside):
        if path.name in homes and path.is_file():
            graded = used.get(homes[path.name])
            if not (graded and graded.is_file() and filecmp.cmp(path, graded, shallow=False)):
                found[_seen_from(course, path)] = f"{homes[path.name].parent.name}/"
    return found


def _seen_from(course: Path, path: Path) -> str:
    """Name a file from a course. One that lies outside the course's zip has only its own name."""
    if path.is_relative_to(course) or course.is_relative_to(path.parent):
        return Path(os.path.relpath(path, course)).as_posix()
    return path.name


def copy(course: Path, to: Path) -> Folder:
    """Copy and migrate a course's answers, and its record without the skips and passes."""
    theirs, ours = Progress(), Folder(to)
    with suppress(CourseError, OSError):
        theirs = Folder(course).progress()
    ours.store(Progress(given=theirs.given, hints=theirs.hints))
    files = {
        destination: path
        for destination, path in _files(Folder(course), ours)
        if path.is_file() and _is_needed(ours.key(destination), path.stat().st_size)
    }
    _Allowance().take([path.stat().st_size for path in files.values()])
    for destination, path in files.items():
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, destination)
    migrate(ours)
    return ours


def _files(theirs: Folder, ours: Folder) -> Iterator[tuple[Path, Path]]:
    """Yield where each file goes in the copy, and where it is now."""
    own = _own_folders(theirs.path)
    for group in tasks.by_chapter().values():
        origin, target = theirs.file(group[0]).parent, ours.file(group[0]).parent
        paths = []
        if origin in own:
            paths = [*origin.iterdir(), *origin.glob("*/**/*.py")]
        elif any((theirs.path / ours.file(task).name).exists() for task in group):
            origin = theirs.path  # loose files lie in the folder itself
            paths = list(origin.iterdir())
        yield from ((target / path.relative_to(origin), path) for path in paths)
