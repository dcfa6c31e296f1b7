"""Which modules a learner's file imports, found without running it."""

import ast
import functools
from pathlib import Path

from exercises.checking.limits import LARGEST_FILE
from exercises.content import source


def in_tree(tree: ast.AST) -> list[tuple[int, str]]:
    """Return the line and the name of each module that some code imports."""
    return [
        (node.lineno, getattr(node, "module", None) or alias.name)
        for node in ast.walk(tree)
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    ]


def in_file(path: Path) -> frozenset[str]:
    """Return the top-level names that a file imports. One that cannot be read imports none."""
    try:
        is_code = path.suffix == ".py" and path.stat().st_size <= LARGEST_FILE
        return _in_text(path.read_text("utf-8-sig", "replace") if is_code else "")
    except OSError:
        return frozenset()


@functools.lru_cache(maxsize=32)  # most stages ask about the same few files
def _in_text(text: str) -> frozenset[str]:
    return frozenset(name.partition(".")[0] for _, name in in_tree(source.parsed(text)))
