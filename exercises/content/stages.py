"""The stages, as stages/*.toml and stages/*.md describe them.

To add a stage, write those two files, its demo in solved-folder/demos, and its tests. The keys of
the TOML file are the fields of `Stage`, from `tests` on.
"""

import functools
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from exercises import CourseError

HERE = Path(__file__).resolve().parent / "build"
SOLVED = HERE / "solved-folder"


class Edit(NamedTuple):
    """Put `new` in place of the text `old`, or else of the whole definition called `name`."""

    new: str
    old: str = ""
    name: str = ""
    why: str = ""


@dataclass(frozen=True)
class Stage:
    """One step of the course: a text to read, a file to extend, tests, and a demo."""

    number: int
    slug: str
    title: str
    text: str
    tests: tuple[str, ...]  # modules of spec_tests/part_one
    hints: tuple[str, ...]
    minutes: int  # an estimate of how long a learner needs
    file: str = "mycaffe.py"  # what the learner edits
    seconds: int = 20  # the processor time that the check or the demo may take
    adds: tuple[str, ...] = ()  # the solution's new definitions: "FeedBlob", "Net.Proto"
    undo: tuple[Edit, ...] = ()  # how to take back its changes to earlier definitions
    wrong: tuple[Edit, ...] = ()  # plausible mistakes, which the tests must catch

    @property
    def name(self) -> str:
        """What the commands call it."""
        return f"build-{self.slug}"

    @property
    def text_file(self) -> str:
        """Where the text is in a learner's build folder."""
        return f"stages/{self.number:02}-{self.slug}.md"

    @property
    def demo_file(self) -> str:
        """Where the demo is in a learner's build folder."""
        return f"demos/{self.number:02}_{self.slug.replace('-', '_')}.py"


@functools.cache
def stages() -> tuple[Stage, ...]:
    """Return every stage, in order."""
    return tuple(map(_read_stage, sorted((HERE / "stages").glob("*.toml"))))


def find_stage(name: str) -> Stage:
    """Return a stage, given its name, its slug or its number."""
    for stage in stages():
        number = f"{stage.number:02}"
        known = (stage.slug, number, str(stage.number), f"{number}-{stage.slug}")
        if name.removeprefix("build-") in known:
            return stage
    listed = ", ".join(stage.name for stage in stages())
    raise CourseError(f"There is no stage {name!r}. The stages are: {listed}.")


def _read_stage(path: Path) -> Stage:
    number, slug = path.stem.split("-", 1)
    text = path.with_suffix(".md").read_text(encoding="utf-8")
    title = text.partition("\n")[0].removeprefix("# ").removeprefix(f"Stage {int(number)}: ")
    data = tomllib.loads(path.read_text(encoding="utf-8"))
    for key in ("tests", "hints", "adds"):
        data[key] = tuple(line.strip() for line in data.get(key, []))
    for key in ("undo", "wrong"):
        data[key] = tuple(Edit(**fields) for fields in data.get(key, []))
    return Stage(int(number), slug, title, text, **data)
