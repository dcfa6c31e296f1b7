"""A page for each whole file that the site links to, so that the source can be read offline."""

import re
from pathlib import PurePosixPath

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from sitegen.paths import read

LANGUAGES = {
    ".py": "python",
    ".proto": "protobuf",
    ".prototxt": "protobuf",
    ".cu": "cuda",
    ".cuh": "cuda",
    ".cpp": "cpp",
    ".h": "cpp",
}


def language_of(path: str) -> str:
    """Return the name by which Pygments knows a file's language."""
    return LANGUAGES.get(PurePosixPath(path).suffix, "text")


def page_of(path: str) -> str:
    """Return the page that lists a file."""
    return f"source/{path}.md"


def page(path: str) -> str:
    """Return a listing's Markdown. The file goes in later, since Markdown is slow to read it."""
    head = f"title: {path}\nsearch:\n  exclude: true\nhide: [navigation, toc]"
    return f"---\n{head}\n---\n# `{path}`\n\n<!--listing {path}-->\n"


def fill_in(html: str) -> str:
    """Put the highlighted file into a listing. Line 12 gets the address `#L-12`."""

    def listing(match: re.Match[str]) -> str:
        formatter = HtmlFormatter(cssclass="highlight listing", linespans="L", wrapcode=True)
        lexer = get_lexer_by_name(language_of(match[1]), stripnl=False)
        return highlight(read(match[1]), lexer, formatter)

    return re.sub(r"<!--listing (\S+)-->", listing, html)
