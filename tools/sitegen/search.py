"""An index of exact names, which docs/assets/search.js shows above the theme's own results.

The theme's search splits text into words and ranks pages by how often they use them. That cannot
tell where `Conv` is defined from where it is mentioned, and it cannot find `--gpu` or part of a
Chinese word.
"""

import html
import re
from collections.abc import Iterator
from typing import TypedDict

HEADING = re.compile(r'<h[23] [^>]*?\bid="([^"]+)"[^>]*>(.*?)<a class="headerlink"')
DEFINED = re.compile(r'<h\d id="(minicaffe[\w.]*)" class="doc ')  # by mkdocstrings
MARKED = re.compile(r"<\w+ [^>]*\bdata-entry=[^>]*>")


class Entry(TypedDict):
    """The names that find a place. The first is shown, beside the name of its `context`."""

    names: list[str]
    address: str
    context: str


def marked(anchor: str, *names: str, context: str = "") -> str:
    """Return the attributes that make the Markdown before them an entry."""
    return f'{{#{anchor} data-entry="{"|".join(names)}" data-context="{context}"}}'


def entries(page: str, address: str, title: str, content: str) -> Iterator[Entry]:
    """Yield what is marked on a page, and the headings that define a name, an ID or a term."""
    for tag in MARKED.findall(content):
        found = {key: html.unescape(value) for key, value in re.findall(r'([\w-]+)="(.*?)"', tag)}
        context = ": ".join(filter(None, [title, found["data-context"]]))
        yield Entry(
            names=found["data-entry"].split("|"),
            address=f"{address}#{found['id']}",
            context=context,
        )
    for name in DEFINED.findall(content):
        names = [name.removeprefix("minicaffe.")]
        yield Entry(names=names, address=f"{address}#{name}", context=title)
    for heading in HEADING.finditer(content):
        anchor, text = heading[1], html.unescape(re.sub("<.*?>", "", heading[2]))
        if page == "glossary.md":
            names = [text, *re.split(r" · |[、，]", text)]
        elif page.startswith("spec/") and text.startswith(f"{anchor}:"):
            names = [text, anchor]
        elif (
            re.fullmatch(r"reference/\w+\.md", page)
            and text == anchor
            and "data-entry" not in heading[0]
        ):
            names = [text]
        else:
            continue
        yield Entry(names=names, address=f"{address}#{anchor}", context=title)
