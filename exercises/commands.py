"""The commands. Each takes the folder and the parsed arguments, and says whether all went well."""

import json
import textwrap
import time
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from exercises import CourseError, report
from exercises.checking import programs
from exercises.checking.checker import Verdict, check_all
from exercises.checking.failure import how, plain
from exercises.content import tasks
from exercises.content.chapters import Exercise, chapters, exercises, find_chapter, short_route
from exercises.content.stages import MODERN, PART_ONE, PARTS, Part, Stage, find_stage, stages
from exercises.content.tasks import Task, chapter_of
from exercises.folder import pairs, solutions
from exercises.folder.files import Folder
from exercises.report import command, point_to

_TITLES = {
    PART_ONE: "Part one: build a framework from an empty file",
    MODERN: "The modern part: give it eager tensors, a compiler and a GPU",
}


def start(folder: Folder, args: Namespace) -> bool:
    """Make the course folder. Files that are there already stay as they are."""
    existed = folder.record.exists()
    written = folder.start(args.solved)
    if existed:
        print(plain(f"{folder.path} has a course already. Your files are as they were."))
        for path in written:
            print(plain(f"Added {path}, which was missing."))
        return True
    print(plain(f"Made {folder.path}."))
    for part in folder.parts():
        print(f"  {_TITLES[part]}, in {len(part.stages)} stages.")
    print(
        f"  Part two: inside minicaffe, {len(chapters())} chapters, {len(exercises())} exercises."
    )
    if not args.solved:
        point_to(folder, stages()[0])
    return True


def status(folder: Folder, args: Namespace) -> bool:
    """Show your progress by chapter, and what is next."""
    verdicts = list(check_all(folder, folder.tasks(), remember=True))
    upcoming = _next(folder, verdicts)

    def show(label: str, slug: str, remark: str = "") -> None:
        own = [verdict for verdict in verdicts if chapter_of(verdict.exercise) == slug]
        marks = "".join(report.MARKS[verdict.status] for verdict in own)
        print(f"{label:>2}  {slug:<20}{marks:<9} {report.tally(own)}{remark}")
        for verdict in own:
            is_current = upcoming is not None and chapter_of(upcoming) == slug
            if is_current or verdict.status not in ("passed", "todo"):
                print(f"      {report.headline(verdict)}")

    for part in folder.parts():
        print(_TITLES[part])
        show("", part.name)
        print()
    print("Part two: inside minicaffe")
    for chapter in chapters():
        show(str(chapter.number), chapter.slug, "  (optional)" * chapter.optional)
    print(f"\nIn all: {report.tally(verdicts)}.")
    if isinstance(upcoming, Exercise):
        _offer_short_route(folder, verdicts)
    if folder.is_behind():
        print(plain(f"The course has changed. To bring it in: {command(folder, 'update')}"))
        for part in _lacking(folder):
            print(f"  New. {_TITLES[part]}.")
    point_to(folder, upcoming)
    return True


def check(folder: Folder, args: Namespace) -> bool:
    """Check a stage, an exercise, a chapter, a part (`build` or `modern`), or everything."""
    chosen, verdicts = _chosen(folder, args.name), []
    is_build = all(isinstance(task, Stage) for task in chosen)
    for verdict in check_all(folder, chosen, every_stage=args.json, debug=not args.json):
        verdicts.append(verdict)
        is_listed = len(chosen) == 1 or (args.name and not is_build)
        if not args.json and (verdict.status != "todo" or verdict.failure or is_listed):
            report.show(verdict)
    statuses = {verdict.status for verdict in verdicts}
    ok = not statuses & {"failed", "todo"} and statuses != {"not checked"}
    if args.json:
        entries = [report.entry(verdict, folder.progress().hints) for verdict in verdicts]
        head = {"format": report.JSON_FORMAT, "ok": ok, "counts": report.counts(verdicts)}
        print(json.dumps({**head, "exercises": entries}, indent=1))
        return ok
    if len(chosen) > 1:
        print(f"\n{report.tally(verdicts)}.")
    if _lacks_framework(folder, chosen[0]):
        print(
            "\nThis part builds on the framework of part one, and your mycaffe.py is still empty.\n"
            + plain(
                f"Do part one first, or start from our framework: {command(folder, 'skip build')}"
            )
        )
    elif is_build and len(chosen) > 1:
        _follow_stages(folder, verdicts)
    elif len(chosen) == 1 and statuses == {"passed"}:
        _move_on(folder, chosen[0])
    return ok


def watch(folder: Folder, args: Namespace) -> bool:
    """Check your work whenever you save it, until Ctrl-C."""
    files = {exercise.name: folder.file(exercise) for exercise in exercises()}

    def saves() -> dict[Path, int]:
        paths = [*folder.build.glob("*.py"), *folder.build.glob("*.cu"), *files.values()]
        return {path: saved for path in paths if (saved := _saved_at(path)) is not None}

    seen = saves()
    with suppress(KeyboardInterrupt):
        point_to(folder, _next(folder))
        print("Watching for saves. Ctrl-C stops.", flush=True)
        while True:
            time.sleep(0.2)
            # Some editors save by deleting the file first. It counts once it has come back.
            changed = dict(saves().items() - seen.items())
            seen |= changed
            if any(path.parent == folder.build for path in changed):
                print()
                _check_saved_stages(folder)
            for name in (name for name, path in files.items() if path in changed):
                print()
                check(folder, Namespace(name=name, json=False))
            print(end="", flush=True)
    return True


def hint(folder: Folder, args: Namespace) -> bool:
    """Show one more hint, for a stage or an exercise, or for the one that is next."""
    task = _one(folder, args.name) if args.name else _next(folder)
    if task is None:
        raise CourseError("No exercise is left. Name one to see its hints.")
    total = len(task.hints)
    with folder.noting() as progress:
        shown = progress.hints[task.name] = min(progress.hints.get(task.name, 0) + 1, total)
    for number, text in enumerate(task.hints[:shown], start=1):
        print(f"Hint {number} of {total} for {task.name}:\n{textwrap.indent(text, '  ')}\n")
    last = f"That is the last. `solution {task.name}` shows our code."
    print("Ask again for another." if shown < total else last)
    return True


def solution(folder: Folder, args: Namespace) -> bool:
    """Show our code for a stage or an exercise."""
    folder.progress()
    task = _one(folder, args.name)
    if args.whole:
        print(solutions.whole(task), end="")
    elif isinstance(task, Stage):
        print(solutions.changes(task))
    else:
        try:
            theirs = folder.read(task)
        except CourseError as error:
            theirs = str(error)
        print(solutions.side_by_side(task, theirs))
    return True


def skip(folder: Folder, args: Namespace) -> bool:
    """Leave out a stage or an exercise, or all of a chapter or a part that you have not passed."""
    chosen = named = _chosen(folder, args.name)
    if len(chosen) > 1 and not args.undo:
        verdicts = list(check_all(folder, chosen, remember=True))
        chosen = [verdict.exercise for verdict in verdicts if verdict.status != "passed"]
    names = [task.name for task in chosen]
    with folder.noting() as progress:
        others = set(progress.skipped).difference(names)
        progress.skipped = sorted(others if args.undo else others.union(names))
    listed, undo = ", ".join(names) or "nothing", how("skip --undo", plain(args.name))
    if args.undo:
        print(f"Your own file is used again for: {listed}.")
    elif isinstance(named[0], Stage):
        print(f"Skipped: {listed}. To take that back, use {undo}.")
    else:
        print(f"Skipped: {listed}. The package's code stands in, until you use {undo}.")
    if of_stages := [task for task in chosen if isinstance(task, Stage)]:
        _stand_in(folder, of_stages, args.undo)
    return True


def reset(folder: Folder, args: Namespace) -> bool:
    """Start a stage or an exercise again, keeping a copy of your version."""
    task, *more = _chosen(folder, args.name)
    if more:
        raise CourseError(f"Name one stage or exercise to start again, such as {task.name}.")
    copies = folder.reset(task)
    state = "is a starter again"
    if isinstance(task, Stage) and not folder.is_untouched(task, folder.progress()):
        state = f"holds our code for the stages before {task.name}"
    print(plain(f"{folder.file(task)} {state}."))
    if isinstance(task, Stage):
        for name in pairs.files_to_reset(task)[1:]:
            print(plain(f"So does {folder.build / name}."))
        for user, used in pairs.at_reset(task).items():
            print(f"The two go together, because our {user} uses the insides of our {used}.")
    for copy in copies:
        print(plain(f"Your version is in {copy}."))
    if isinstance(task, Stage) and copies:
        for name in folder.importers_of(pairs.files_to_reset(task)):
            print(
                f"Your {name} is as it was, and imports a file that was replaced. "
                "It can now count only on the names in the stages' interfaces."
            )
    return True


def update(folder: Folder, args: Namespace) -> bool:
    """Bring in a newer course, after `git pull`. Your work is kept."""
    new = _lacking(folder)
    print(plain("\n".join(folder.update()) or "The course is up to date."))
    for part in new:
        print(plain(f"\nNew. {_TITLES[part]}. It begins in {folder.build / part.readme_file}."))
    return True


def run(folder: Folder, args: Namespace) -> bool:
    """Run a stage's demo, or a chapter's finale, on your code."""
    chosen = _chosen(folder, args.name)
    if not isinstance(chosen[0], Stage):
        return programs.run_finale(folder, find_chapter(chosen[0].chapter))
    progress = folder.progress()
    passed = [task for task in chosen if folder.has_passed(task, progress)]
    return programs.run_demo(folder, find_stage((passed[-1] if passed else chosen[0]).name))


def train(folder: Folder, args: Namespace) -> bool:
    """Train LeNet on your code from part two."""
    folder.progress()
    return programs.train(folder)


def _chosen(folder: Folder, name: str | None) -> Sequence[Task]:
    if name is None:
        return folder.tasks()
    chosen = tasks.named(name)
    lacking = _lacking(folder)
    here = [task for task in chosen if not (isinstance(task, Stage) and task.part in lacking)]
    if not here:
        raise CourseError(f"{folder.path} lacks that part. To add it: {command(folder, 'update')}")
    return here


def _lacking(folder: Folder) -> list[Part]:
    """Return the parts that the course has gained since the folder was made."""
    present = folder.parts()
    return [part for part in PARTS if part.stages and part not in present]


def _lacks_framework(folder: Folder, task: Task) -> bool:
    """Say whether a task is of the modern part, with nothing of part one to build on."""
    is_modern = isinstance(task, Stage) and task.part == MODERN
    return is_modern and folder.is_untouched(find_stage("workspace"), folder.progress())


def _offer_short_route(folder: Folder, verdicts: Sequence[Verdict]) -> None:
    """Tell someone who has done most of part one how to leave out what part two repeats of it."""
    passed = {one.exercise.name for one in verdicts if one.status == "passed"}
    repeats = [
        one.exercise.repeats
        for one in verdicts
        if isinstance(one.exercise, Exercise) and one.exercise.repeats and one.status == "todo"
    ]
    if repeats and passed.issuperset(repeats):
        print(f"{len(repeats)} of the exercises that are left repeat part one.")
        skip_them = command(folder, "skip repeats")
        print(plain(f"For the short route, through {len(short_route())} exercises: {skip_them}"))


def _one(folder: Folder, name: str) -> Task:
    """Return the task with a name. A chapter's name means the one that is next in it."""
    chosen = _chosen(folder, name)
    if len(chosen) == 1:
        return chosen[0]
    return _first_open(list(check_all(folder, chosen, remember=True))) or chosen[-1]


def _first_open(verdicts: Sequence[Verdict]) -> Task | None:
    return next((one.exercise for one in verdicts if one.status in ("failed", "todo")), None)


def _next(folder: Folder, known: Sequence[Verdict] = ()) -> Task | None:
    """Return the first task that is still open, checking no more chapters than it takes.

    Someone who has begun part two goes on with it, before a part that they have not begun.
    """
    progress = folder.progress()
    is_inside = not all(folder.is_untouched(one, progress) for one in exercises())
    put_off = [p for p in folder.parts() if is_inside and not folder.has_begun(p, progress)]
    groups: list[Sequence[Task]] = [part.stages for part in folder.parts() if part not in put_off]
    groups += [*(one.exercises for one in chapters()), *(part.stages for part in put_off)]
    for group in groups:
        verdicts = [verdict for verdict in known if verdict.exercise in group]
        if found := _first_open(verdicts or list(check_all(folder, group, remember=True))):
            return found
    return None


def _move_on(folder: Folder, done: Task) -> None:
    """Say what follows a task that has just passed."""
    if isinstance(done, Stage):
        _offer_demo(folder, done)
    elif done == find_chapter(done.chapter).exercises[-1]:
        finale = command(folder, f"run {done.chapter}")
        print(plain(f"\nThat is the chapter's last. See it work: {finale}"))
    progress, every = folder.progress(), folder.tasks()
    position = every.index(done)
    ahead = (
        task
        for task in every[position + 1 :] + every[:position]
        if task.name not in progress.skipped and not folder.has_passed(task, progress)
    )
    point_to(folder, next(ahead, None))


def _offer_demo(folder: Folder, done: Task) -> None:
    is_last = isinstance(done, Stage) and done == done.part.stages[-1]
    remark = "That was the last stage of this part. " if is_last else ""
    print(plain(f"\n{remark}See it work: {command(folder, f'run {done.name}')}"))


def _follow_stages(folder: Folder, verdicts: Sequence[Verdict]) -> None:
    """After several stages, name the newest demo and the next stage, unless one needs mending."""
    if any(verdict.status == "failed" for verdict in verdicts):
        return
    passed = [verdict.exercise for verdict in verdicts if verdict.status == "passed"]
    if passed:
        _offer_demo(folder, passed[-1])
    point_to(folder, _first_open(verdicts) or _next(folder))


def _check_saved_stages(folder: Folder) -> None:
    """Check the stages after a save. Of those that pass, show the newest and any that print."""
    chosen = [stage for part in folder.parts() for stage in part.stages]
    verdicts = list(check_all(folder, chosen, remember=True, debug=True))
    ran = [verdict for verdict in verdicts if verdict.device or verdict.failure]
    passed = [verdict for verdict in ran if verdict.status == "passed"]
    for verdict in ran:
        if verdict.status != "passed" or verdict.printed or verdict is passed[-1]:
            report.show(verdict)
    print(f"{report.tally(verdicts)}.")
    _follow_stages(folder, verdicts)


def _stand_in(folder: Folder, skipped: Sequence[Stage], undo: bool) -> None:
    """Later stages build on skipped ones, so put our code in, if that replaces none of theirs."""
    last = skipped[-1]
    later = [one for one in stages() if one.number > last.number]
    names = dict.fromkeys(name for stage in skipped for name in stage.files)
    uses, advice = pairs.after(last.number), []
    for name in sorted(names, key=uses.__contains__):  # A file comes after the one that it uses.
        if not any(name in one.part.shared for one in later):
            continue
        fits = undo or name not in uses or folder.has_our_code(uses[name], since=last.number)
        if fits and folder.swap_our_code(name, skipped, undo):
            extent = f"before {skipped[0].name}" if undo else f"up to and including {last.name}"
            print(plain(f"{folder.build / name} holds our code for the stages {extent}."))
        elif not undo:
            print(f"Your {name} is as it was, and later stages may need the skipped code.")
            if not fits:
                print(f"Our {name} uses the insides of our {uses[name]}, and yours is different.")
            advice += [f"You can adapt ours, which {how('solution', last.name)} shows."]
            if then := next((one for one in later if name in pairs.files_to_reset(one)), None):
                replaced = " and ".join(pairs.files_to_reset(then))
                advice += [
                    f"At {then.name}, {how('reset', then.name)} puts our whole {replaced} in "
                    "place of yours, and keeps a copy."
                ]
    for line in dict.fromkeys(advice):
        print(line)


def _saved_at(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None
