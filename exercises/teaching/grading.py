"""The teacher's command: check many submissions, and change none of them."""

import contextlib
import csv
import io
import itertools
import json
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from exercises import report
from exercises.checking.checker import Verdict, check_all
from exercises.checking.failure import plain
from exercises.content import tasks
from exercises.content.chapters import chapters
from exercises.content.tasks import Task, chapter_of
from exercises.teaching import submissions
from exercises.teaching.likeness import is_public_solution
from exercises.teaching.submissions import Submission
from exercises.teaching.unstarted import is_unstarted, why_unreadable


class Result(NamedTuple):
    """`public` names the answers that are the public solution. `remarks` are on unused files."""

    submission: Submission
    verdicts: Sequence[Verdict] = ()
    public: Sequence[str] = ()
    hints: dict[str, int] = {}  # noqa: RUF012 (it is never changed)
    remarks: Sequence[str] = ()


def grade(args: Namespace) -> bool:
    """Check students' folders, and print a table. Nothing is written into them."""
    every = [task for group in tasks.by_chapter().values() for task in group]
    words = [word.strip() for text in args.chapters for word in text.split(",") if word.strip()]
    wanted = {task.name for word in words for task in tasks.named(word)}
    chosen = [task for task in every if task.name in wanted or not words]
    with tempfile.TemporaryDirectory() as scratch:
        found = submissions.find(args.folders, Path(scratch), may_be_class=len(args.folders) == 1)
        results, checked = itertools.tee(_result(submission, chosen) for submission in found)
        if args.json:
            print(json.dumps(_as_json(results), indent=1))
        elif args.csv:
            _print_csv(results, chosen)
        else:
            _print_table(results, chosen, max(len(plain(one.name)) for one in found))
    return not any(result.submission.problem for result in checked)


def _result(submission: Submission, chosen: Sequence[Task]) -> Result:
    if submission.problem:
        return Result(submission)
    try:
        return _checked(submission, chosen)
    except Exception as error:  # Whatever is wrong with one submission, the others are graded.
        return Result(submission._replace(problem=f"It could not be graded: {error}"))


def _checked(submission: Submission, chosen: Sequence[Task]) -> Result:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = submissions.copy(submission.path, Path(scratch).resolve())
        handed_in = [task for task in chosen if folder.file(task).is_file()]
        hints = folder.progress().hints
        # From inside the copy, a file that an answer writes goes there, and paths are short.
        with contextlib.chdir(folder.path):
            ran = {one.exercise: one for one in check_all(folder, handed_in, every_stage=True)}
        verdicts = [ran.get(task, Verdict(task, "todo")) for task in chosen]
        verdicts = [v._replace(status="todo") if is_unstarted(folder, v) else v for v in verdicts]
        public = [
            task.name
            for task, status, *_ in verdicts
            if status in ("passed", "not checked") and is_public_solution(task, folder.read(task))
        ]
        remarks = [why_unreadable(folder, task) for task in handed_in]
        remarks += [
            f"{name} was not graded. It belongs in {home}."
            for name, home in submissions.passed_over(submission, chosen).items()
        ]
        return Result(submission, verdicts, public, hints, [*dict.fromkeys(filter(None, remarks))])


def _passed(verdicts: Iterable[Verdict]) -> int:
    return sum(verdict.status == "passed" for verdict in verdicts)


def _print_table(results: Iterable[Result], chosen: Sequence[Task], width: int) -> None:
    """Print each row as soon as it is known, and the remarks at the end."""
    slugs, remarks = list(dict.fromkeys(map(chapter_of, chosen))), []
    titles = {chapter.slug: str(chapter.number) for chapter in chapters()}
    if len(slugs) <= 5:  # there is room for their names
        titles = {}
    heads = [*(titles.get(slug, slug).rjust(4) for slug in slugs), "passed", "public solution"]

    def row(name: str, cells: Iterable[str]) -> None:
        shown = (cell.rjust(len(head)) for cell, head in zip(cells, heads, strict=False))
        print(f"{plain(name):<{max(width, 10)}}", *shown, sep="  ", flush=True)

    row("submission", heads)
    for submission, verdicts, public, _, on_files in results:
        name = submission.name.replace("\n", "\\n")
        if submission.problem:
            row(name, [plain(submission.problem).replace("\n", " ")])
            continue
        groups = [[one for one in verdicts if chapter_of(one.exercise) == slug] for slug in slugs]
        row(name, [*(f"{_passed(g)}/{len(g)}" for g in [*groups, verdicts]), str(len(public))])
        for label, names in {
            "failed": [one.exercise.name for one in verdicts if one.status == "failed"],
            "not checked": [one.exercise.name for one in verdicts if one.status == "not checked"],
            "the public solution": public,
        }.items():
            listed = "all of them" if len(names) == len(chosen) > 1 else ", ".join(names)
            remarks += [f"{name}, {label}: {listed}"] * bool(names)
        remarks += [f"{name}: {remark}" for remark in on_files]
    if remarks:
        print(plain("\n" + "\n".join(remarks)))


def _print_csv(results: Iterable[Result], chosen: Sequence[Task]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    names = [task.name for task in chosen]
    writer.writerow(["submission", "passed", "total", "public solution", *names, "problem"])
    for submission, verdicts, public, _, remarks in results:
        cells = [v.status + " (public solution)" * (v.exercise.name in public) for v in verdicts]
        totals = [_passed(verdicts), len(chosen), len(public)]
        name = _as_text(submission.name)
        problem = submission.problem or " ".join(remarks)
        problem = problem and _as_text(problem)
        writer.writerow([name, *totals, *(cells or [""] * len(names)), problem])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Excel reads UTF-8 only after a byte order mark, which some other programs do not expect.
    print("\ufeff" * (not text.getvalue().isascii()) + text.getvalue(), end="")


def _as_text(name: str) -> str:
    """Keep a spreadsheet from taking a name for a formula ("=1+1") or a number ("007")."""
    name = plain(name).replace("\n", "\\n")
    return name if name[:1].isalpha() else f"'{name}"


def _as_json(results: Iterable[Result]) -> dict[str, object]:
    graded = [
        {
            "name": submission.name,
            "problem": submission.problem or None,
            "remarks": remarks,
            "counts": report.counts(verdicts),
            "exercises": [
                report.entry(verdict, hints) | {"public_solution": verdict.exercise.name in public}
                for verdict in verdicts
            ],
        }
        for submission, verdicts, public, hints, remarks in results
    ]
    return {"format": report.JSON_FORMAT, "submissions": graded}
