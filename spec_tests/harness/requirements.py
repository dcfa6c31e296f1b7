"""Read the requirements from docs/spec, and the IDs that the tests name from their source."""

import ast
import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
HEADING = re.compile(r"^## ([A-Z]+-\d+[a-z]?): (.*)$", re.MULTILINE)


class Requirement(NamedTuple):
    id: str
    title: str
    text: str
    page: str


def read_requirements(folder=ROOT / "docs" / "spec"):
    """Every `## WS-2: title` section of the specification, in page order."""
    found = []
    for page in sorted(folder.glob("*.md")):
        parts = HEADING.split(page.read_text(encoding="utf-8"))
        for id, title, text in zip(parts[1::3], parts[2::3], parts[3::3]):
            found.append(Requirement(id, title, text, page.name))
    return found


def area_of(id):
    """The area of a requirement: WS for WS-2."""
    return id.split("-")[0]


def matches(id, wanted):
    """Whether `--spec wanted` asks for `id`: WS and WS-2 ask for WS-2a; WS-1 not for WS-10."""
    return wanted in (id, area_of(id), re.sub("[a-z]$", "", id))


def ids_in_source(folder=ROOT / "spec_tests"):
    """Map each ID written in a `mark.spec(...)` to a file that names it.

    Reading the source, not the collected tests, gives the same answer whichever tests are run.
    """
    found = {}
    for path in sorted(folder.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Call) and getattr(node.func, "attr", None) == "spec":
                found.update({a.value: path.name for a in node.args if isinstance(a, ast.Constant)})
    return found
