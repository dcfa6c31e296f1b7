"""How verdicts and the next step are put to a learner, as text or as JSON."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict

from exercises.checking.checker import Verdict
from exercises.checking.failure import labelled, plain
from exercises.content.chapters import find_chapter
from exercises.content.stages import Stage
from exercises.content.tasks import Task, chapter_of
from exercises.folder.files import Folder

JSON_FORMAT = 1
MARKS = {"passed": "#", "failed": "!", "todo": ".", "skipped": "s", "not checked": "?"}


def headline(verdict: Verdict) -> str:
    """Put a verdict on one line."""
    task, places = verdict.exercise, {"emulated": " (on the emulator)", "cuda": " (on the GPU)"}
    return f"{verdict.status:<13}{task.name:<25} {task.title}{places.get(verdict.device or '', '')}"


def show(verdict: Verdict) -> None:
    """Print a verdict, with the reason for a failure, or what a passing answer printed."""
    print(headline(verdict), flush=True)
    if verdict.failure is not None:
        print(f"\n{verdict.failure}\n")
    elif verdict.printed:
        print(f"\n{labelled([('Printed', verdict.printed)])}\n")


def tally(verdicts: Sequence[Verdict]) -> str:
    """Count verdicts: "3 of 6 passed, 1 failed"."""
    counts = Counter(verdict.status for verdict in verdicts)
    others = [f"{counts[key]} {key}" for key in counts if key not in ("passed", "todo")]
    return ", ".join([f"{counts['passed']} of {len(verdicts)} passed", *others])


def counts(verdicts: Sequence[Verdict]) -> dict[str, int]:
    """Return how many verdicts have each status."""
    return {status: sum(verdict.status == status for verdict in verdicts) for status in MARKS}


def entry(verdict: Verdict, hints: dict[str, int]) -> dict[str, object]:
    """Return a verdict as JSON will hold it."""
    return {
        "name": verdict.exercise.name,
        "chapter": chapter_of(verdict.exercise),
        "status": verdict.status,
        "device": verdict.device,
        "hints": hints.get(verdict.exercise.name, 0),
        "failure": verdict.failure and asdict(verdict.failure),
    }


def point_to(folder: Folder, task: Task | None) -> None:
    """Say what to read, edit and run for the next task."""
    if task is None:
        print(f"\nNo exercise is left. Train LeNet on your code: {command(folder, 'train')}")
        return
    paths, texts, remark = [folder.file(task)], [], ""
    if isinstance(task, Stage):
        texts = [folder.build / task.part.readme_file] * (task == task.part.stages[0])
        texts.append(folder.build / task.text_file)
        paths = [folder.build / name for name in task.files]
    elif task == (chapter := find_chapter(task.chapter)).exercises[0]:
        texts = [paths[0].with_name("README.md")]
        if chapter.optional:
            remark = f" (this chapter is optional: `skip {chapter.slug}` leaves it out)"
    print(f"\nNext: {task.title}{remark}")
    for verb, files in {"read": texts, "edit": paths}.items():
        for file in files:
            print(plain(f"  {verb}   {file}"))
    print(plain(f"  check  {command(folder, f'check {task.name}')}"))


def command(folder: Folder, words: str) -> str:
    """Write a command as the learner would type it from where they are."""
    option = "" if Folder.find(None).path == folder.path else f' --dir "{folder.path}"'
    return f"python -m exercises {words}{option}"
