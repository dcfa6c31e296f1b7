"""Where the course's pages are, and the links to them from the book."""

from exercises.content.chapters import Chapter, chapters
from exercises.content.stages import PART_ONE, Part, Stage
from sitegen.paths import PageError, link
from sitegen.reference.common import table

CHAPTERS = "course/inside/"
PROGRESS, SHORT_ROUTE = "course/your-work.md", f"{CHAPTERS}short-route.md"


def folder_of(part: Part) -> str:
    """Return the folder of a part's pages."""
    return f"course/{part.name}/"


def page_of(unit: Part | Stage | Chapter) -> str:
    """Return the page of a unit of the course. It has no number, so a renumbering keeps it."""
    if isinstance(unit, Part):
        return f"{folder_of(unit)}index.md"
    return f"{folder_of(unit.part) if isinstance(unit, Stage) else CHAPTERS}{unit.slug}.md"


def solved_page(part: Part) -> str:
    """Return the page with a part's finished files."""
    return folder_of(part) + ("mycaffe.md" if part == PART_ONE else "solved.md")


def exercises(slug: str, page: str) -> str:
    """Link from a page of the book to a chapter of the course, and to each of its exercises."""
    chapter = next((one for one in chapters() if one.slug == slug), None)
    if chapter is None:
        raise PageError(f"the course has no chapter {slug}")
    address = link(page, page_of(chapter))
    rows = [[f"[`{one.name}`]({address}#{one.name})", one.title] for one in chapter.exercises]
    return (
        f"To write this code yourself, take chapter {chapter.number} of the course's part two, "
        f"[{chapter.title}]({address}).\n\n{table(['Exercise', 'Subject'], rows)}"
    )
