"""The course in a browser: the command line's own code, on a folder made from what is stored."""

import base64
import contextlib
import io
import itertools
import os
import shutil
import tempfile
from pathlib import Path, PurePosixPath
from typing import TypedDict

from exercises import CourseError, cli, report
from exercises.checking.checker import check_all
from exercises.checking.programs import run_on_answers
from exercises.content import tasks
from exercises.content.stages import Stage
from exercises.folder import migration
from exercises.folder.files import Folder
from exercises.teaching import submissions
from in_browser import programs, storage
from in_browser.storage import Stored

# In characters. A browser stores about five million in all, and a whole course is a tenth of that.
LARGEST_FILE = 200_000


class Request(TypedDict):
    """What is stored, and the words of a command or the files of an upload, in base64."""

    stored: Stored
    words: list[str]
    files: dict[str, str]


class Trial(TypedDict):
    """Some blocks to run on the learner's code, as it is for a task."""

    stored: Stored
    task: str
    steps: list[programs.Step]


class Reply(TypedDict):
    """Whether it went well, and what the browser must store."""

    ok: bool
    changes: dict[str, str | None]


def open_folder(stored: Stored) -> Folder:
    """Make the course at ./course, where the commands look for it, and bring it up to date."""
    os.chdir(tempfile.mkdtemp())
    folder = storage.to_folder(stored, Path("course"))
    for line in migration.migrate(folder):
        print(line)
    return folder


def reply(ok: bool, request: Request, folder: Folder) -> Reply:
    """Report what a command changed in the folder."""
    before, after = request["stored"], storage.from_folder(folder)
    known = {key: value for key, value in before.items() if key.startswith("checked:")}
    after |= storage.note_checked(known | after, folder)
    return Reply(ok=ok, changes=storage.changes(before, after))


def migrate(request: Request) -> Reply:
    """Bring what an older site stored up to date."""
    return reply(True, request, open_folder(request["stored"]))


def check(request: Request) -> Reply:
    """Check some tasks by name, or with no name each that has changed since it passed."""
    folder = open_folder(request["stored"])
    progress = folder.progress()
    chosen = [task for name in request["words"] for task in tasks.named(name)] or [
        task
        for task in folder.tasks()
        if task.name in progress.passed and not folder.has_passed(task, progress)
    ]
    if not chosen:
        print("No answer has changed since it passed.")
    ok = True
    for verdict in check_all(folder, chosen):
        report.show(verdict)
        ok &= verdict.status not in ("failed", "todo")
    return reply(ok, request, folder)


def trial(request: Trial) -> programs.Result:
    """Run an example or an experiment. It changes nothing that is stored."""
    with contextlib.redirect_stdout(io.StringIO()):
        folder = open_folder(request["stored"])
    if isinstance(tasks.named(request["task"])[0], Stage):
        programs.work_in(folder.build)
        return programs.run_steps(request["steps"])
    results = [programs.Result(failed=True, lacks="", seconds=[])]  # if an answer does not load
    run_on_answers(folder, lambda: results.append(programs.run_steps(request["steps"])))
    return results[-1]


def command(request: Request) -> Reply:
    """Run any command of `python -m exercises`."""
    folder = open_folder(request["stored"])
    return reply(cli.main(request["words"]) == 0, request, folder)


def download(request: Request) -> str:
    """Return a zip of the whole folder, in base64."""
    folder = open_folder(request["stored"])
    (folder.path / ".lock").unlink(missing_ok=True)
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
    for name, text in storage.files_in(folder):
        if text is None:
            print(f"Left out {name}, which is not UTF-8 text.")
        elif len(text) > LARGEST_FILE:
            print(f"Left out {name}, which has more than {LARGEST_FILE:,} characters.")
            theirs.pop(storage.entry_of(name), None)
    after = before | theirs
    files = {f"file:{key}": key for key in storage.section(theirs, "file")}
    files |= {f"edit:{key}": storage.edit_file(key) for key in storage.section(theirs, "edit")}
    for entry, key in files.items():
        if (mine := before.get(entry, theirs[entry])) != theirs[entry]:
            after[f"file:{(copy := unused_name(key, after))}"] = mine
            print(f"{PurePosixPath(key).name} was replaced. The browser's version is {copy}.")
    for task in every_task():
        if counts := [
            int(one[k]) for one in (before, theirs) if (k := f"hints:{task.name}") in one
        ]:
            after[f"hints:{task.name}"] = str(max(counts))
    merged = reply(True, request, open_folder(after))
    print(f"Uploaded. Files with work of yours in them: {len(files)}.")
    return merged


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
    # A folder that is taken whole keeps all its files, so only those beside it are left out.
    for name, home in submissions.passed_over(found, every_task()).items():
        if has_loose_answers or name.startswith("../"):
            print(f"Left out {name}, which belongs in {home}.")
    if not has_loose_answers:
        return folder
    if (found.path / storage.EDITS).is_dir():
        shutil.copytree(found.path / storage.EDITS, top / "sorted" / storage.EDITS)
    return submissions.copy(found.path, top / "sorted")


def every_task() -> list[tasks.Task]:
    """Return the stages and the exercises."""
    return [task for group in tasks.by_chapter().values() for task in group]


def unused_name(key: str, stored: Stored) -> str:
    """Name a copy of a file in saved/, as `reset` does."""
    path = PurePosixPath(key)
    names = (f"saved/{path.stem}.{number}{path.suffix}" for number in itertools.count(1))
    return next(name for name in names if f"file:{name}" not in stored)
