"""The course in a browser: the command line's own code, on a folder made from what is stored."""

import base64
import itertools
import os
import shutil
import tempfile
from pathlib import Path, PurePosixPath
from typing import TypedDict

from exercises import CourseError, cli, report
from exercises.checking.checker import check_all
from exercises.content import tasks
from exercises.folder.files import Folder
from exercises.teaching import submissions
from in_browser import storage
from in_browser.storage import Stored


class Request(TypedDict):
    """What is stored, and the words of a command or the files of an upload, in base64."""

    stored: Stored
    words: list[str]
    files: dict[str, str]


class Reply(TypedDict):
    """Whether it went well, and what the browser must store."""

    ok: bool
    changes: dict[str, str | None]


def open_folder(stored: Stored) -> Folder:
    """Make the course at ./course, where the commands look for it."""
    os.chdir(tempfile.mkdtemp())
    return storage.to_folder(stored, Path("course"))


def reply(ok: bool, request: Request, folder: Folder) -> Reply:
    """Report what a command changed in the folder."""
    return Reply(ok=ok, changes=storage.changes(request["stored"], storage.from_folder(folder)))


def check(request: Request) -> Reply:
    """Check some tasks by name, as `check` does, without its advice on what to type next."""
    folder, ok = open_folder(request["stored"]), True
    chosen = [task for name in request["words"] for task in tasks.named(name)]
    for verdict in check_all(folder, chosen):
        report.show(verdict)
        ok &= verdict.status in ("passed", "skipped")
    return reply(ok, request, folder)


def command(request: Request) -> Reply:
    """Run any command of `python -m exercises`."""
    folder = open_folder(request["stored"])
    return reply(cli.main(request["words"]) == 0, request, folder)


def download(request: Request) -> str:
    """Return a zip of the whole folder, in base64."""
    folder = open_folder(request["stored"])
    archive = shutil.make_archive("download", "zip", base_dir=folder.path)
    return base64.b64encode(Path(archive).read_bytes()).decode()


def upload(request: Request) -> Reply:
    """Take in the work in a zip or a folder. An answer that it replaces is kept in saved/."""
    before = request["stored"]
    try:
        folder = uploaded_folder(request["files"])
        theirs = storage.from_folder(folder)
    except CourseError as error:
        print(f"Nothing was uploaded. {error}")
        return Reply(ok=False, changes={})
    after = before | theirs
    for name, text in storage.files_in(folder):
        if text is None:
            print(f"Left out {name}, which is not UTF-8 text.")
    files = storage.section(theirs, "file")
    for key, text in files.items():
        if (mine := before.get(f"file:{key}", text)) != text:
            after[f"file:{(copy := unused_name(key, after))}"] = mine
            print(f"{PurePosixPath(key).name} was replaced. The browser's version is {copy}.")
    for task in every_task():
        key = "file:" + storage.key_of(folder.key(folder.file(task)))
        if after.get(key) != before.get(key) and f"passed:{task.name}" not in theirs:
            after.pop(f"passed:{task.name}", None)  # it was another answer that passed
        if counts := [
            int(one[k]) for one in (before, theirs) if (k := f"hints:{task.name}") in one
        ]:
            after[f"hints:{task.name}"] = str(max(counts))
    print(f"Uploaded. Files with work of yours in them: {len(files)}.")
    return Reply(ok=True, changes=storage.changes(before, after))


def uploaded_folder(files: dict[str, str]) -> Folder:
    """Find the one course in an upload, as `grade` would."""
    top = Path(tempfile.mkdtemp())
    paths = [top / "upload" / name for name in files]
    for path, content in zip(paths, files.values(), strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(base64.b64decode(content))
    is_zip = len(paths) == 1 and paths[0].suffix.lower() == ".zip"
    found, *others = submissions.find([paths[0] if is_zip else top / "upload"], top / "unpacked")
    if found.problem or others:
        raise CourseError(found.problem or "It holds several courses. Upload one of them.")
    folder = Folder(found.path)
    has_loose_answers = any((found.path / folder.file(task).name).exists() for task in every_task())
    return submissions.copy(found.path, top / "sorted") if has_loose_answers else folder


def every_task() -> list[tasks.Task]:
    """Return the stages and the exercises."""
    return [task for group in tasks.by_chapter().values() for task in group]


def unused_name(key: str, stored: Stored) -> str:
    """Name a copy of a file in saved/, as `reset` does."""
    path = PurePosixPath(key)
    names = (f"saved/{path.stem}.{number}{path.suffix}" for number in itertools.count(1))
    return next(name for name in names if f"file:{name}" not in stored)
