"""Small pieces of Markdown that several reference pages need."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from sitegen.paths import ROOT

Code = Callable[..., object] | type


def source_link(code: Code, text: str = "source") -> str:
    """Link to where a function or a class is written."""
    path = Path(inspect.getfile(inspect.unwrap(code))).relative_to(ROOT).as_posix()
    name = code.__qualname__.partition(".<")[0]
    return f"[[{path} {name}|{text}]]"


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table, with a blank line after it."""
    lines = [heads, ["---"] * len(heads), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + "\n"


def explained(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table whose last column explains the others. On a phone it goes below them."""
    return f'<div class="settings" markdown>\n\n{table(heads, rows)}</div>\n\n'


def facts(named: dict[str, str]) -> str:
    """Return a compact list of names and values, leaving out the empty ones."""
    lines = [f"- **{name}** {value}" for name, value in named.items() if value]
    return '<div class="facts" markdown>\n\n' + "\n".join(lines) + "\n\n</div>\n\n"


def family(code: Code) -> str:
    """Make a heading of the name of the module that holds some code."""
    name = code.__module__.rpartition(".")[2]
    return {"lrn": "LRN", "db_input": "Databases"}.get(name, name.replace("_", " ").capitalize())
