"""The table of exercises that ends a chapter of the book."""

import tomllib

from sitegen.paths import ROOT, PageError, link
from sitegen.reference.common import table


def exercises(slug: str, page: str) -> str:
    """List the exercises of one chapter of the course, and say how to check them."""
    files = list((ROOT / "exercises" / "chapters").glob(f"[0-9][0-9]-{slug}.toml"))
    if not files:
        raise PageError(f"the course has no chapter {slug}")
    entries = tomllib.loads(files[0].read_text(encoding="utf-8"))["exercise"]
    rows = [[f"`{entry['name']}`", entry["title"]] for entry in entries]
    return (
        f"In [the course]({link(page, 'course/index.md')}), `python -m exercises check {slug}` "
        f"checks this chapter's exercises.\n\n{table(['Exercise', 'Subject'], rows)}"
    )
