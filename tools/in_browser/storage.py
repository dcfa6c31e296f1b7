"""Between a course folder and what the browser stores of it.

The browser keeps only what is the learner's own, as strings by key, so that two tabs never write
the same key unless they edit the same file, and an untouched file follows each new edition.

    file:KEY       a file that differs from what the course gave; `key_of` makes KEY of its path
    given:KEY      the digest of the starter from which that file was begun
    passed:TASK    the digest of the answer that passed
    checked:TASK   as JSON, the CRC-32 of each file: entry that it passed with, or null if unknown
    hints:TASK     how many hints have been opened
    skipped:TASK   "yes"
    edit:PAGE#N    a block of a page, as the reader has edited it; a folder has it in edits/

The last comes here only for a download or an upload. One more kind never comes here.

    version:TIME:ENTRY   what a file: or edit: entry held at an earlier time
"""

import json
import re
import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote

from exercises import ROOT
from exercises.content.chapters import chapters
from exercises.content.tasks import Task
from exercises.folder import migration
from exercises.folder.files import Folder, Progress, digest, write_text

Stored = dict[str, str]
# A folder as `start` makes it. The site's builder puts it in the project's archive.
STARTED = ROOT / "started-course"
EDITS = "edits"


def key_of(path: str) -> str:
    """Take the chapter's number out of a path, since a new edition may change it."""
    return re.sub(r"^\d\d-(?=[^/]+/)", "NN-", path)


def edit_file(block: str) -> str:
    """Return the path in a folder of an edited block.

    A + stands for each / of its page, since `grade` would take book/01-tensor/ for a course.
    """
    return f"{EDITS}/{quote(block, safe='/#').replace('/', '+')}.txt"


def entry_of(path: str) -> str:
    """Return the key under which the browser stores a file of a folder."""
    if found := re.fullmatch(rf"{EDITS}/([^/]*#\d+)\.txt", path):
        return f"edit:{unquote(found[1].replace('+', '/'))}"
    return f"file:{key_of(path)}"


def path_of(folder: Folder, key: str) -> Path:
    """Return where a stored file belongs."""
    first, _, rest = key.partition("/")
    places = {f"NN-{chapter.slug}": folder.chapter_path(chapter) for chapter in chapters()}
    return places.get(first, folder.path / first) / rest


def section(stored: Stored, kind: str) -> Stored:
    """Return the entries of one kind, without their prefix."""
    parts = ((*key.split(":", 1), value) for key, value in stored.items())
    return {name: value for found, name, value in parts if found == kind}


def to_folder(stored: Stored, path: Path) -> Folder:
    """Make a whole course folder at `path`, with the learner's work in it."""
    shutil.copytree(STARTED, path)
    folder = Folder(path)
    for key, text in section(stored, "file").items():
        write_text(path_of(folder, key), text)
    for block, text in section(stored, "edit").items():
        write_text(folder.path / edit_file(block), text)
    with folder.noting() as progress:
        for key, given in section(stored, "given").items():
            progress.given[folder.key(path_of(folder, key))] = given
        progress.passed = section(stored, "passed")
        progress.hints = {name: int(count) for name, count in section(stored, "hints").items()}
        progress.skipped = sorted(section(stored, "skipped"))
    return folder


def files_in(folder: Folder) -> Iterator[tuple[str, str | None]]:
    """Yield the path and the text of each file. One that is not text has None."""
    for path in sorted(folder.path.rglob("*")):
        name = folder.key(path)
        if (
            path.is_file()
            and path != folder.record
            and not re.search(r"(^|/)(\.|__pycache__)", name)
        ):
            try:
                yield name, path.read_text(encoding="utf-8-sig")
            except UnicodeDecodeError:
                yield name, None


def from_folder(folder: Folder) -> Stored:
    """Return what the browser must store of a folder, which may lack its course.json."""
    progress = folder.progress() if folder.record.exists() else Progress()
    starters = {key_of(name): given for name, given in Folder(STARTED).progress().given.items()}
    stored = {f"passed:{name}": passed for name, passed in progress.passed.items()}
    stored |= {f"hints:{name}": str(count) for name, count in progress.hints.items()}
    stored |= {f"skipped:{name}": "yes" for name in progress.skipped}
    for name, text in files_in(folder):
        key, given = key_of(name), progress.given.get(name)
        entry = entry_of(name)
        ours = () if entry.startswith("edit:") else (given, starters.get(key), *migration.given())
        if text is not None and digest(text) not in ours:
            stored[entry] = text
            stored |= {f"given:{key}": given} if given else {}
    return stored


def note_checked(stored: Stored, folder: Folder) -> Stored:
    """Return the entries by which a page can tell, as the learner types, whether a pass holds."""

    def fingerprints(task: Task) -> str:
        keys = (f"file:{key_of(folder.key(path))}" for path in folder.files_of(task))
        return json.dumps({key: zlib.crc32(stored.get(key, "").encode()) for key in keys})

    progress = folder.progress()
    # A pass that no longer holds keeps its entry, so that undoing the edit brings the tick back.
    notes = {f"checked:{name}": stored.get(f"checked:{name}", "null") for name in progress.passed}
    holding = (task for task in folder.tasks() if folder.has_passed(task, progress))
    return notes | {f"checked:{task.name}": fingerprints(task) for task in holding}


def changes(before: Stored, after: Stored) -> dict[str, str | None]:
    """Return each entry that differs. One that has gone is None."""
    return {key: after.get(key) for key in {*before, *after} if before.get(key) != after.get(key)}
