"""Finding a piece of source by its name, so that a page never holds a copy that can go stale."""

import ast
import functools
import re
import textwrap
from dataclasses import dataclass

from sitegen.paths import PageError, read

Definition = ast.FunctionDef | ast.ClassDef


@dataclass(frozen=True)
class Quotation:
    """Some lines of a file, and the number of the first."""

    text: str
    line: int


def quote(
    path: str, name: str, start: str = "", stop: str = "", outline: bool = False
) -> Quotation:
    """Return the definition of `name`, or with no name the whole file.

    `start` and `stop` narrow it to the lines from the one that holds `start` to the next that
    holds `stop`. The `outline` of a Python class leaves out its methods.
    """
    lines = read(path).splitlines()
    if not name:
        first, last = 0, len(lines)
    elif path.endswith(".py"):
        first, last = python_lines(path, name, outline)
    else:
        first, last = braced_lines(lines, name)
    while first > 0 and lines[first - 1].lstrip().startswith(("# ", "//")):
        first -= 1  # a comment just above belongs to the definition
    if start:
        first = line_holding(start, lines, first, last)
    if stop:
        last = line_holding(stop, lines, first, last) + 1
    text = textwrap.dedent("\n".join(lines[first:last])).rstrip()
    return Quotation(text + closing_braces(text) * path.endswith(".proto"), first + 1)


def closing_braces(text: str) -> str:
    """Close the messages that an extract leaves open, so that `protoc` accepts a copy of it."""
    code = re.sub("//.*", "", text)
    depths = reversed(range(code.count("{") - code.count("}")))
    return "".join(f"\n{'  ' * depth}}}" for depth in depths)


def line_holding(text: str, lines: list[str], first: int, last: int) -> int:
    """Return the index of the first line in a range that holds some text."""
    for index in range(first, last):
        if text in lines[index]:
            return index
    raise PageError(f"no line holds {text!r}")


@functools.cache
def parse(path: str) -> ast.Module:
    """Return the syntax tree of a Python file."""
    return ast.parse(read(path))


def definition(module: ast.Module, name: str) -> ast.stmt | None:
    """Find a function, class, method or variable, named as `Class.method`."""
    body, node = module.body, None
    for part in name.split("."):
        # The last of several counts, as with `@overload`. But a `def f` beats `f = wrap(f)`.
        found = [statement for statement in body if part in names_defined(statement)]
        found.sort(key=lambda statement: isinstance(statement, Definition))
        node = found[-1] if found else None
        body = node.body if isinstance(node, Definition) else []
    return node


def python_lines(path: str, name: str, outline: bool) -> tuple[int, int]:
    """Return the range of a definition in a Python file."""
    node = definition(parse(path), name)
    if node is None:
        raise PageError(f"nothing is called {name}")
    body = node.body if isinstance(node, ast.ClassDef) else []
    methods = [statement for statement in body if isinstance(statement, ast.FunctionDef)]
    kept = body[: body.index(methods[0])] if outline and methods else []
    last = (kept[-1] if kept else node).end_lineno
    return first_line(node), last or node.lineno


def names_defined(statement: ast.stmt) -> list[str]:
    """Return the names that a statement defines."""
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return [name]
        case ast.AnnAssign(target=ast.Name(id=name)):
            return [name]
        case ast.Assign(targets=targets):
            return [target.id for target in targets if isinstance(target, ast.Name)]
    return []


def first_line(node: ast.stmt) -> int:
    """Return the index of a statement's first line, which may be a decorator's."""
    decorators = node.decorator_list if isinstance(node, Definition) else []
    return min([node.lineno, *(decorator.lineno for decorator in decorators)]) - 1


def braced_lines(lines: list[str], name: str) -> tuple[int, int]:
    """Return the range of a message, enum, struct, function or macro in a .proto or C file."""
    word = re.escape(name)
    opening = re.compile(
        rf"\s*(message|enum|struct|class|#define) {word}\b|(?!#|//)\S[^=(]*[ *&]{word}\("
    )
    first = next((i for i, line in enumerate(lines) if opening.match(line)), None)
    if first is None:
        raise PageError(f"nothing is called {name}")
    is_macro, depth = lines[first].startswith("#define"), 0
    for last in range(first, len(lines)):
        code = lines[last].partition("//")[0].rstrip()
        depth += code.count("{") - code.count("}")
        if not code.endswith("\\") if is_macro else depth == 0 and "}" in code:
            return first - (first > 0 and lines[first - 1].startswith("template")), last + 1
    raise PageError(f"{name} has no end")
