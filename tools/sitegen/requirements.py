"""The specification's requirements, and the tests that name each."""

import ast
import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from sitegen.paths import DOCS, ROOT, PageError
from sitegen.symbols import names_defined, parse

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
    """A test function or a table of cases, and where it is."""

    name: str
    path: str
    line: int


@functools.cache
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


def tests_in(body: list[ast.stmt], inherited: set[str]) -> Iterator[tuple[str, str, int]]:
    """Yield an ID, a test's name and its line, for each mark on a test, its class or its file."""
    inherited = inherited | marked(*filter(is_pytestmark, body))
    for node in body:
        if isinstance(node, ast.ClassDef) and node.name.startswith("Test"):
            for id, name, line in tests_in(node.body, inherited | marked(*node.decorator_list)):
                yield id, f"{node.name}.{name}", line
        elif isinstance(node, ast.FunctionDef) and node.name.startswith("test_"):
            for id in inherited | marked(*node.decorator_list):
                yield id, node.name, node.lineno
        elif isinstance(node, ast.Assign) and not is_pytestmark(node):  # a table of marked cases
            for name, id in itertools.product(names_defined(node), marked(node)):
                yield id, name, node.lineno


@functools.cache
def tests() -> dict[str, list[Test]]:
    """Map each ID to its tests."""
    found = defaultdict(list)
    for path in sorted((ROOT / "spec_tests").rglob("*.py")):
        file = path.relative_to(ROOT).as_posix()
        for id, name, line in tests_in(parse(file).body, set()):
            found[id].append(Test(name, file, line))
    return found


def is_pytestmark(statement: ast.stmt) -> bool:
    """Say whether a statement marks a whole file."""
    return isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == "pytestmark"
