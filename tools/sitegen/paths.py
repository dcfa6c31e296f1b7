"""Where things are, and how one page links to another."""

import posixpath
from pathlib import Path

from mkdocs.exceptions import PluginError

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"


class PageError(PluginError):
    """A page asks for something that is not there. MkDocs prints the message and stops."""


def read(path: str) -> str:
    """Return the text of a file, named from the root of the repository."""
    if not (ROOT / path).is_file():
        raise PageError(f"there is no file {path}")
    return (ROOT / path).read_text(encoding="utf-8")


def link(page: str, target: str) -> str:
    """Return the address of `target` as seen from `page`. Both are named from docs/."""
    return posixpath.relpath(target, posixpath.dirname(page) or ".")
