"""Finding a function in the project's source by its name, so that the source needs no markers."""

import ast
import functools
import re
import textwrap
from collections.abc import Iterable
from typing import NamedTuple

from exercises import ROOT, CourseError
from exercises.content.chapters import Target


class Definition(NamedTuple):
    """A function's text. `head` is its signature and docstring, and `body` has no indentation."""

    head: str
    body: str


class KernelPlace(NamedTuple):
    """Positions in a CUDA file: a function's start, and its two braces."""

    start: int
    opening: int
    closing: int


@functools.cache
def read(path: str) -> str:
    """Return a file of the project."""
    return (ROOT / path).read_text(encoding="utf-8")


@functools.cache
def _tree(path: str) -> ast.Module:
    return ast.parse(read(path))


def parsed(text: str) -> ast.Module:
    """Parse a learner's text. One that Python cannot read counts as empty, until it is run."""
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


def forget() -> None:
    """Drop all the source that has been read, so that the solutions are nowhere in memory."""
    read.cache_clear()
    _tree.cache_clear()


def find(tree: ast.Module, name: str) -> ast.FunctionDef | ast.ClassDef | None:
    """Return the last definition of a dotted name, which is the one that Python would use."""
    found: ast.FunctionDef | ast.ClassDef | None = None
    body = tree.body
    for part in name.split("."):
        named = [
            n for n in body if isinstance(n, ast.FunctionDef | ast.ClassDef) and n.name == part
        ]
        if not named:
            return None
        found, body = named[-1], named[-1].body
    return found


def function_in(tree: ast.Module, target: Target) -> ast.FunctionDef:
    """Return a target's node in the tree of its file."""
    node = find(tree, target.name)
    if not isinstance(node, ast.FunctionDef):
        raise CourseError(f"The course needs {target.name} in {target.path}, and it is not there.")
    return node


def statements(node: ast.FunctionDef) -> list[ast.stmt]:
    """Return a function's body without its docstring."""
    return node.body[1:] if ast.get_docstring(node) is not None else node.body


def definition(target: Target) -> Definition:
    """Cut a Python function or a CUDA one in two."""
    text = read(target.path)
    if not target.path.endswith(".py"):
        start, opening, closing = kernel_place(target)
        return Definition(text[start : opening + 1], _flush(text[opening + 1 : closing]))
    node, lines = function_in(_tree(target.path), target), text.split("\n")
    first = statements(node)[0].lineno - 1
    while lines[first - 1].strip()[:1] in ("#", ""):  # comments belong to the body
        first -= 1
    head, body = lines[node.lineno - 1 : first], lines[first : node.end_lineno]
    if any(ast.unparse(decorator) == "staticmethod" for decorator in node.decorator_list):
        head.insert(0, "    @staticmethod")
    return Definition("\n".join(head), _flush("\n".join(body)))


def _flush(body: str) -> str:
    return textwrap.dedent(body).strip("\n")


def kernel_place(target: Target) -> KernelPlace:
    """Find a CUDA function: its definition starts a line, and ends with a brace that does."""
    text = read(target.path)
    found = re.search(rf"^\w[^\n(]*\b{target.name}\([^{{;]*\{{", text, re.MULTILINE)
    if found is None:
        raise CourseError(f"The course needs {target.name} in {target.path}, and it is not there.")
    return KernelPlace(found.start(), found.end() - 1, text.index("\n}", found.end()) + 1)


def class_docstring(target: Target) -> str:
    """Return the docstring of the class that a method is in."""
    node = find(_tree(target.path), target.name.partition(".")[0])
    return (node and ast.get_docstring(node)) or ""


def return_annotation(target: Target) -> str:
    """Return what a function's signature says that it returns."""
    returns = function_in(_tree(target.path), target).returns
    return ast.unparse(returns).strip("'") if returns else "None | object"


def names_used(target: Target) -> set[str]:
    """Return the names that a function takes from outside itself."""
    node = function_in(_tree(target.path), target)
    parts = [node.args, *node.body, *([node.returns] if node.returns else [])]
    inside = [child for part in parts for child in ast.walk(part)]
    names = [child for child in inside if isinstance(child, ast.Name)]
    own = {child.arg for child in inside if isinstance(child, ast.arg)}
    own |= {name.id for name in names if isinstance(name.ctx, ast.Store)}
    return {name.id for name in names} - own


def attributes_used(target: Target) -> set[str]:
    """Return the names that follow a dot in a function."""
    node = function_in(_tree(target.path), target)
    inside = (child for line in node.body for child in ast.walk(line))
    return {child.attr for child in inside if isinstance(child, ast.Attribute)}


def import_lines(targets: Iterable[Target]) -> list[str]:
    """Write the imports that give a file of its own what these functions have in theirs."""
    plain: set[str] = set()
    by_module: dict[str, set[str]] = {}
    written = {target.name.partition(".")[0] for target in targets}
    for target in targets:
        needed = names_used(target) - written
        for node in _tree(target.path).body:
            if isinstance(node, ast.Import):
                wanted = [a for a in node.names if (a.asname or a.name) in needed]
                plain.update(f"import {ast.unparse(alias)}" for alias in wanted)
            elif isinstance(node, ast.ImportFrom):
                wanted = [a for a in node.names if (a.asname or a.name) in needed]
                by_module.setdefault(node.module or "", set()).update(map(ast.unparse, wanted))
            else:
                by_module.setdefault(target.module, set()).update(_defined_by(node) & needed)
    modules = sorted(by_module, key=lambda module: (module.startswith("minicaffe"), module))
    return sorted(plain) + [
        f"from {module} import {', '.join(sorted(by_module[module]))}"
        for module in modules
        if by_module[module]
    ]


def _defined_by(node: ast.stmt) -> set[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    names = (child for child in ast.walk(node) if isinstance(child, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}
