"""The specification's requirements, and the tests that name each."""

import ast
import functools
import re
from collections import defaultdict
from dataclasses import dataclass

from sitegen.paths import DOCS, ROOT, PageError

HEADING = re.compile(r"^## ([A-Z]+-\d+[a-z]?): (.*) \{#\1\}$", re.MULTILINE)


@dataclass(frozen=True)
class Requirement:
    """A section of a page in docs/spec."""

    id: str
    title: str
    text: str
    page: str


@dataclass(frozen=True)
class Test:
    """A test function, and where it is."""

    name: str
    path: str
    line: int


def requirements() -> list[Requirement]:
    """Return every requirement, page by page."""
    found = []
    for path in sorted((DOCS / "spec").glob("*.md")):
        parts = HEADING.split(path.read_text(encoding="utf-8"))
        for id, title, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            found.append(Requirement(id, title, text, f"spec/{path.name}"))
    return found


def select(wanted: str) -> list[Requirement]:
    """Return one requirement, such as WS-2, or those of an area, such as WS."""
    found = [r for r in requirements() if wanted in (r.id, r.id.partition("-")[0])]
    if not found:
        raise PageError(f"the specification has no {wanted}")
    return found


def marked(*nodes: ast.AST) -> set[str]:
    """Return the IDs in every `mark.spec(...)` within some code."""
    return {
        str(argument.value)
        for node in nodes
        for call in ast.walk(node)
        if isinstance(call, ast.Call) and getattr(call.func, "attr", None) == "spec"
        for argument in call.args
        if isinstance(argument, ast.Constant)
    }


@functools.cache
def tests() -> dict[str, list[Test]]:
    """Map each ID to its tests: those marked with it, themselves or through their file."""
    found = defaultdict(list)
    for path in sorted((ROOT / "spec_tests").rglob("test_*.py")):
        body = ast.parse(path.read_bytes()).body
        of_file = marked(*(statement for statement in body if is_pytestmark(statement)))
        for node in body:
            if isinstance(node, ast.FunctionDef) and node.name.startswith("test_"):
                for id in of_file | marked(*node.decorator_list):
                    found[id].append(
                        Test(node.name, path.relative_to(ROOT).as_posix(), node.lineno)
                    )
    return found


def is_pytestmark(statement: ast.stmt) -> bool:
    """Say whether a statement marks a whole file."""
    return isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == "pytestmark"
