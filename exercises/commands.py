"""The commands. Each takes the folder and the parsed arguments, and says whether all went well."""

import json
import shutil
import textwrap
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from itertools import zip_longest
from pathlib import Path

from exercises import programs, starters
from exercises.catalog import (
    CourseError,
    Exercise,
    chapters,
    exercises,
    find_chapter,
    find_exercise,
)
from exercises.checker import Verdict, check_all, read_answer
from exercises.failure import plain
from exercises.folder import Folder

JSON_FORMAT = 1
_MARKS = {"passed": "#", "failed": "!", "todo": ".", "skipped": "s", "not checked": "?"}


def start(folder: Folder, args: Namespace) -> bool:
    """Make the course folder. Files that are there already stay as they are."""
    existed = folder.record.exists()
    written = folder.start(args.solved)
    if existed:
        print(f"{folder.path} has a course already. Your files are as they were.")
        for path in written:
            print(f"Added {path}, which was missing.")
        return True
    print(f"Made {folder.path}: {len(chapters())} chapters, {len(exercises())} exercises.")
    if not args.solved:
        _point_to(folder, exercises()[0])
    return True


def status(folder: Folder, args: Namespace) -> bool:
    """Show your progress by chapter, and what is next."""
    verdicts = list(check_all(folder, exercises(), remember=True))
    upcoming = _first_open(verdicts)
    for chapter in chapters():
        own = [verdict for verdict in verdicts if verdict.exercise in chapter.exercises]
        marks = "".join(_MARKS[verdict.status] for verdict in own)
        print(f"{chapter.number:>2}  {chapter.slug:<20}{marks:<10}{_tally(own)}")
        for verdict in own:
            if upcoming in chapter.exercises or verdict.status not in ("passed", "todo"):
                print(f"      {_headline(verdict)}")
    print(f"\nIn all: {_tally(verdicts)}.")
    if folder.is_behind():
        print(f"The course has changed. To bring it in: {_command(folder, 'update')}")
    _point_to(folder, upcoming)
    return True


def check(folder: Folder, args: Namespace) -> bool:
    """Check an exercise, a chapter, or everything."""
    chosen, verdicts = _chosen(args.name), []
    for verdict in check_all(folder, chosen):
        verdicts.append(verdict)
        if not args.json and (verdict.status != "todo" or args.name):
            _show(verdict)
    statuses = {verdict.status for verdict in verdicts}
    ok = not statuses & {"failed", "todo"} and statuses != {"not checked"}
    if args.json:
        print(json.dumps(_report(folder, verdicts, ok), indent=1))
    elif len(chosen) > 1:
        print(f"\n{_tally(verdicts)}.")
    elif statuses == {"passed"}:
        _move_on(folder, chosen[0])
    return ok


def watch(folder: Folder, args: Namespace) -> bool:
    """Check each exercise whenever you save it, until Ctrl-C."""
    files = {exercise: folder.file(exercise) for exercise in exercises()}
    seen = {exercise: _saved_at(path) for exercise, path in files.items()}
    with suppress(KeyboardInterrupt):
        _point_to(folder, _next(folder))
        print("Watching for saves. Ctrl-C stops.", flush=True)
        while True:
            time.sleep(0.2)
            for exercise, path in files.items():
                # Some editors save by deleting the file first: wait for it to come back.
                if (saved := _saved_at(path)) not in (None, seen[exercise]):
                    seen[exercise] = saved
                    print()
                    check(folder, Namespace(name=exercise.name, json=False))
                    print(end="", flush=True)
    return True


def hint(folder: Folder, args: Namespace) -> bool:
    """Show one more hint, for an exercise or for the one that is next."""
    exercise = find_exercise(args.name) if args.name else _next(folder)
    if exercise is None:
        raise CourseError("No exercise is left. Name one to see its hints.")
    total = len(exercise.hints)
    with folder.noting() as progress:
        shown = progress.hints[exercise.name] = min(progress.hints.get(exercise.name, 0) + 1, total)
    for number, text in enumerate(exercise.hints[:shown], start=1):
        print(f"Hint {number} of {total} for {exercise.name}:\n{textwrap.indent(text, '  ')}\n")
    last = f"That is the last. `solution {exercise.name}` shows the package's code."
    print("Ask again for another." if shown < total else last)
    return True


def solution(folder: Folder, args: Namespace) -> bool:
    """Show the package's code for an exercise beside yours."""
    exercise = find_exercise(args.name)
    folder.progress()
    try:
        theirs = read_answer(folder, exercise)
    except CourseError as error:
        theirs = str(error)
    titles = ("Yours", f"The solution, from {exercise.targets[0].path}")
    left, right = (
        [
            title,
            "-" * len(title),
            *plain(starters.without_heading(exercise, text).expandtabs(4)).split("\n"),
        ]
        for title, text in zip(titles, (theirs, starters.solution(exercise)), strict=True)
    )
    width = max(map(len, left))
    if width + 3 + max(map(len, right)) <= shutil.get_terminal_size().columns:
        lines = [f"{a:<{width}} | {b}".rstrip() for a, b in zip_longest(left, right, fillvalue="")]
    else:
        lines = [*left, "", *right]
    print("\n".join(lines))
    return True


def skip(folder: Folder, args: Namespace) -> bool:
    """Use the package's code for an exercise, or for all of a chapter that you have not passed."""
    chosen = _chosen(args.name)
    if len(chosen) > 1 and not args.undo:
        verdicts = check_all(folder, chosen, remember=True)
        chosen = [verdict.exercise for verdict in verdicts if verdict.status != "passed"]
    names = [exercise.name for exercise in chosen]
    with folder.noting() as progress:
        others = set(progress.skipped).difference(names)
        progress.skipped = sorted(others if args.undo else others.union(names))
    listed = ", ".join(names) or "nothing"
    if args.undo:
        print(f"Your own file is used again for: {listed}.")
    else:
        print(f"Skipped: {listed}. The package's code stands in, until `skip {args.name} --undo`.")
    return True


def reset(folder: Folder, args: Namespace) -> bool:
    """Start an exercise again, keeping a copy of your version."""
    exercise = find_exercise(args.name)
    copy = folder.reset(exercise)
    print(f"{folder.file(exercise)} is a starter again.")
    if copy is not None:
        print(f"Your version is in {copy}.")
    return True


def update(folder: Folder, args: Namespace) -> bool:
    """Bring in a newer course, after `git pull`. Your work is kept."""
    print("\n".join(folder.update()) or "The course is up to date.")
    return True


def run(folder: Folder, args: Namespace) -> bool:
    """Run a chapter's finale on your code."""
    return programs.run_finale(folder, find_chapter(args.name))


def train(folder: Folder, args: Namespace) -> bool:
    """Train LeNet on your code."""
    folder.progress()
    return programs.train(folder)


def _chosen(name: str | None) -> Sequence[Exercise]:
    if name is None:
        return exercises()
    try:
        return find_chapter(name).exercises
    except CourseError:
        return [find_exercise(name)]


def _headline(verdict: Verdict) -> str:
    where = {"emulated": " (on the emulator)", "cuda": " (on the GPU)"}.get(
        verdict.device or "", ""
    )
    return f"{verdict.status:<13}{verdict.exercise.name:<26}{verdict.exercise.title}{where}"


def _show(verdict: Verdict) -> None:
    print(_headline(verdict), flush=True)
    if verdict.failure is not None:
        print(f"\n{verdict.failure}\n")


def _tally(verdicts: Sequence[Verdict]) -> str:
    counts = Counter(verdict.status for verdict in verdicts)
    others = [f"{counts[key]} {key}" for key in counts if key not in ("passed", "todo")]
    return ", ".join([f"{counts['passed']} of {len(verdicts)} passed", *others])


def _report(folder: Folder, verdicts: Sequence[Verdict], ok: bool) -> dict[str, object]:
    hints, counts = folder.progress().hints, Counter[str](one.status for one in verdicts)
    entries = [
        {
            "name": exercise.name,
            "chapter": exercise.chapter,
            "status": status,
            "device": device,
            "hints": hints.get(exercise.name, 0),
            "failure": failure and asdict(failure),
        }
        for exercise, status, failure, device in verdicts
    ]
    totals = {status: counts[status] for status in _MARKS}
    return {"format": JSON_FORMAT, "ok": ok, "counts": totals, "exercises": entries}


def _first_open(verdicts: Sequence[Verdict]) -> Exercise | None:
    return next((one.exercise for one in verdicts if one.status in ("failed", "todo")), None)


def _next(folder: Folder) -> Exercise | None:
    """Return the first exercise that is still open, checking no more chapters than it takes."""
    for chapter in chapters():
        if found := _first_open(list(check_all(folder, chapter.exercises, remember=True))):
            return found
    return None


def _move_on(folder: Folder, done: Exercise) -> None:
    """Say what follows an exercise that has just passed."""
    chapter, following = find_chapter(done.chapter), exercises()[exercises().index(done) + 1 :]
    if done == chapter.exercises[-1]:
        print(
            f"\nThat is the chapter's last. See it work: {_command(folder, f'run {chapter.slug}')}"
        )
    progress = folder.progress()
    behind = {*progress.passed, *progress.skipped}
    ahead = [exercise for exercise in following + exercises() if exercise.name not in behind]
    _point_to(folder, ahead[0] if ahead else None)


def _point_to(folder: Folder, exercise: Exercise | None) -> None:
    if exercise is None:
        print(f"\nNo exercise is left. Train LeNet on your code: {_command(folder, 'train')}")
        return
    path = folder.file(exercise)
    print(f"\nNext: {exercise.title}")
    if exercise == find_chapter(exercise.chapter).exercises[0]:
        print(f"  read   {path.with_name('README.md')}")
    print(f"  edit   {path}\n  check  {_command(folder, f'check {exercise.name}')}")


def _command(folder: Folder, words: str) -> str:
    option = "" if folder.path == Path("course") else f' --dir "{folder.path}"'
    return f"python -m exercises {words}{option}"


def _saved_at(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None
