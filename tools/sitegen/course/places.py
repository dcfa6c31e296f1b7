"""Where the course's pages are, and the links to them from the book."""

from exercises.content.chapters import Chapter, chapters
from exercises.content.stages import Stage
from sitegen.paths import PageError, link
from sitegen.reference.common import table

STAGES, CHAPTERS = "course/build/", "course/inside/"
PROGRESS, PART_ONE, SOLVED = "course/your-work.md", f"{STAGES}index.md", f"{STAGES}mycaffe.md"


def page_of(unit: Stage | Chapter) -> str:
    """Return the page of a stage or a chapter. It has no number, so a renumbering keeps it."""
    return f"{STAGES if isinstance(unit, Stage) else CHAPTERS}{unit.slug}.md"


def exercises(slug: str, page: str) -> str:
    """Link from a page of the book to a chapter of the course, and to each of its exercises."""
    chapter = next((one for one in chapters() if one.slug == slug), None)
    if chapter is None:
        raise PageError(f"the course has no chapter {slug}")
    address = link(page, page_of(chapter))
    rows = [[f"[`{one.name}`]({address}#{one.name})", one.title] for one in chapter.exercises]
    return (
        f"To write this code yourself, take chapter {chapter.number} of the course's second part, "
        f"[{chapter.title}]({address}).\n\n{table(['Exercise', 'Subject'], rows)}"
    )
