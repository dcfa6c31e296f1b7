"""The parts in which a learner builds a framework, and their stages.

To add a stage, write its text and its TOML file in the part's stages/, its demo in
solved-folder/demos, and its tests. The keys of the TOML file are the fields of `Stage`, from
`tests` on. The parts share one folder of the learner's, so their stages are numbered as one list.
"""

import functools
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from exercises import CourseError

NEEDS = {"cuda": "This stage runs CUDA C, which needs an NVIDIA GPU, or else Linux with g++."}


@dataclass(frozen=True)
class Part:
    """A series of stages. `name` is what the commands call it, and the folder of its content."""

    name: str
    readme_file: str  # where its introduction is in a learner's build folder
    tests: str  # the package of spec_tests in which its tests are
    shared: tuple[str, ...]  # the learner's files on which its later stages build

    @property
    def content(self) -> Path:
        """The folder with its README.md and its stages/."""
        return Path(__file__).resolve().parent / self.name

    @property
    def solved(self) -> Path:
        """The folder with its finished files, its given ones and its demos."""
        return self.content / "solved-folder"

    @property
    def stages(self) -> tuple["Stage", ...]:
        """Its stages, in order."""
        return tuple(stage for stage in stages() if stage.part == self)


PART_ONE = Part("build", "README.md", "part_one", ("mycaffe.py",))
MODERN = Part(
    "modern",
    "MODERN.md",
    "modern",
    ("mycaffe.py", "attention.py", "mytorch.py", "compiler.py", "gpu.py", "kernels.cu"),
)
PARTS = (PART_ONE, MODERN)
SOLVED = PART_ONE.solved


class Edit(NamedTuple):
    """Put `new` in place of the text `old`, or else of the whole definition called `name`.

    A `name` such as "# -- Fusion" stands for all that is under the heading that begins so.
    """

    new: str
    old: str = ""
    name: str = ""
    why: str = ""
    file: str = ""  # if it is not the stage's main file


@dataclass(frozen=True)
class Stage:
    """One step of the course: a text to read, a file to extend, tests, and a demo."""

    part: Part
    number: int
    slug: str
    title: str
    text: str
    tests: tuple[str, ...]  # modules of the part's package, or with a dot, of spec_tests
    hints: tuple[str, ...]
    minutes: int  # an estimate of how long a learner needs
    file: str = "mycaffe.py"  # what the learner edits
    also: tuple[str, ...] = ()  # and any further files
    needs: str = ""  # a key of NEEDS. Where that is lacking, the stage is "not checked".
    seconds: int = 20  # the processor time that the check or the demo may take
    adds: tuple[str, ...] = ()  # the solution's new definitions: "Net.Proto", "kernels.cu:gemm"
    undo: tuple[Edit, ...] = ()  # how to take back its changes to earlier definitions
    wrong: tuple[Edit, ...] = ()  # plausible mistakes, which the tests must catch

    @property
    def name(self) -> str:
        """What the commands call it."""
        return f"{self.part.name}-{self.slug}"

    @property
    def files(self) -> tuple[str, ...]:
        """Every file that the learner edits in it, with the main one first."""
        return (self.file, *self.also)

    @property
    def needs_command_line(self) -> str:
        """Why it cannot be checked in a browser. It is empty if it can."""
        return NEEDS.get(self.needs, "")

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
    """Return every stage of every part, in order."""
    found = [(part, path) for part in PARTS for path in sorted(part.content.glob("stages/*.toml"))]
    return tuple(_read_stage(part, path) for part, path in found)


def find_stage(name: str) -> Stage:
    """Return a stage, given its name, its slug or its number."""
    for stage in stages():
        number = f"{stage.number:02}"
        known = (stage.slug, number, str(stage.number), f"{number}-{stage.slug}")
        if name.removeprefix(f"{stage.part.name}-") in known:
            return stage
    listed = ", ".join(stage.name for stage in stages())
    raise CourseError(f"There is no stage {name!r}. The stages are: {listed}.")


def _read_stage(part: Part, path: Path) -> Stage:
    number, slug = path.stem.split("-", 1)
    text = path.with_suffix(".md").read_text(encoding="utf-8")
    title = text.partition("\n")[0].removeprefix("# ").removeprefix(f"Stage {int(number)}: ")
    data = tomllib.loads(path.read_text(encoding="utf-8"))
    for key in ("tests", "hints", "also", "adds"):
        data[key] = tuple(line.strip() for line in data.get(key, []))
    for key in ("undo", "wrong"):
        data[key] = tuple(Edit(**fields) for fields in data.get(key, []))
    return Stage(part, int(number), slug, title, text, **data)
