"""Part two's chapters and their exercises, as the files in inside/chapters describe them."""

import difflib
import functools
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from exercises import CourseError

INSIDE = Path(__file__).resolve().parent / "inside"
Kind = Literal["write", "debug", "speed", "test"]


class Target(NamedTuple):
    """A function of the project: its file from the root, and its name there ("Tensor.size")."""

    path: str
    name: str

    @property
    def module(self) -> str:
        """The name under which the file is imported."""
        return self.path.removesuffix(".py").replace("/", ".")


class Edit(NamedTuple):
    """A change to the solution. With no `old`, `new` is the whole body of the first function."""

    why: str
    new: str
    old: str = ""


@dataclass(frozen=True)
class Exercise:
    """One file for the learner. docs/course/adding-an-exercise.md explains each field."""

    name: str
    chapter: str
    title: str
    kind: Kind
    targets: tuple[Target, ...]
    task: str
    hints: tuple[str, ...]
    wrong: tuple[Edit, ...]
    start: Edit | None
    subjects: tuple[Target, ...]
    bugs: tuple[Edit, ...]
    alone: bool
    threads: bool
    repeats: str  # the stage of part one that teaches the same thing, if there is one

    @property
    def is_cuda(self) -> bool:
        """Whether the learner writes a kernel, and not Python."""
        return not self.targets[0].path.endswith(".py")

    @property
    def needs_command_line(self) -> str:
        """Why it cannot be checked in a browser, or "" if it can."""
        if self.is_cuda:
            return "A kernel needs a compiler, so this one is checked from the command line."
        if self.threads:
            return "A browser has no threads, so this one is checked from the command line."
        return ""

    @property
    def file_name(self) -> str:
        """The name of the learner's file."""
        return self.name.replace("-", "_") + (".cu" if self.is_cuda else ".py")

    @property
    def tests(self) -> str:
        """The class of spec tests that checks it, as pytest names it."""
        file = f"spec_tests/course/chapters/test_course_{self.chapter.replace('-', '_')}.py"
        return f"{file}::Test{self.name.title().replace('-', '')}"


@dataclass(frozen=True)
class Chapter:
    """A text, some exercises, and a program to run at the end, which `finale` describes."""

    number: int
    slug: str
    title: str
    text: str
    finale: str
    exercises: tuple[Exercise, ...]
    optional: bool
    hours: float
    book: str  # a page of docs/book
    read_book: Literal["before", "after"]

    @property
    def program(self) -> Path:
        """The file of the closing program."""
        return INSIDE / "finales" / f"{self.slug.replace('-', '_')}.py"


@functools.cache
def chapters() -> tuple[Chapter, ...]:
    """Return every chapter, in order."""
    return tuple(map(_read_chapter, sorted((INSIDE / "chapters").glob("*.toml"))))


def exercises() -> list[Exercise]:
    """Return every exercise, in order."""
    return [exercise for chapter in chapters() for exercise in chapter.exercises]


def short_route() -> tuple[Exercise, ...]:
    """Return the exercises that are new to someone who has done part one."""
    return tuple(exercise for exercise in exercises() if not exercise.repeats)


def find_chapter(name: str) -> Chapter:
    """Return a chapter, given its slug, its number or its folder's name."""
    for chapter in chapters():
        number = f"{chapter.number:02}"
        if name.rstrip("/") in (
            chapter.slug,
            number,
            number.lstrip("0"),
            f"{number}-{chapter.slug}",
        ):
            return chapter
    known = ", ".join(chapter.slug for chapter in chapters())
    raise CourseError(f"There is no chapter {name!r}. The chapters are: {known}.")


def find_exercise(name: str) -> Exercise:
    """Return an exercise, given its name or its file's."""
    by_name = {exercise.name: exercise for exercise in exercises()}
    wanted = Path(name).stem.replace("_", "-")
    if wanted not in by_name:
        near = difflib.get_close_matches(wanted, by_name)
        advice = f"Did you mean {' or '.join(near)}?" if near else "`status` lists them."
        raise CourseError(f"There is no exercise {name!r}. {advice}")
    return by_name[wanted]


def _read_chapter(path: Path) -> Chapter:
    number, slug = path.stem.split("-", 1)
    data = tomllib.loads(path.read_text(encoding="utf-8"))
    text = path.with_suffix(".md").read_text(encoding="utf-8")
    title = text.partition("\n")[0].removeprefix("# ")
    listed = tuple(_read_exercise(entry, slug) for entry in data["exercise"])
    return Chapter(
        number=int(number),
        slug=slug,
        title=title,
        text=text,
        finale=data["finale"],
        exercises=listed,
        optional=data.get("optional", False),
        hours=data.get("hours", 0),
        book=data.get("book", ""),
        read_book=data.get("read_book", "after"),
    )


def _read_exercise(entry: dict[str, Any], chapter: str) -> Exercise:
    def targets(key: str) -> tuple[Target, ...]:
        return tuple(Target(*text.split(":")) for text in entry.get(key, []))

    def edits(key: str) -> tuple[Edit, ...]:
        return tuple(Edit(**fields) for fields in entry.get(key, []))

    return Exercise(
        name=entry["name"],
        chapter=chapter,
        title=entry["title"],
        kind=entry.get("kind", "write"),
        targets=targets("targets"),
        task=entry["task"].strip(),
        hints=tuple(hint.strip() for hint in entry["hints"]),
        wrong=edits("wrong"),
        start=Edit(**entry["start"]) if "start" in entry else None,
        subjects=targets("subjects"),
        bugs=edits("bugs"),
        alone=entry.get("alone", False),
        threads=entry.get("threads", False),
        repeats=entry.get("repeats", ""),
    )
