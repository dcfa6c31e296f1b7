"""The course's pages, which are written from `exercises` each time that the site is built."""

from collections.abc import Callable
from functools import partial

from exercises.content.chapters import Chapter, chapters
from exercises.content.stages import PARTS, Stage, stages
from sitegen.course import overviews, pages, places


def generated_pages() -> dict[str, Callable[[], str]]:
    """Map each page to the function that writes its Markdown."""
    return {
        places.PROGRESS: overviews.progress,
        places.SHORT_ROUTE: overviews.short_route,
        **{places.page_of(one): partial(pages.part, one) for one in PARTS},
        **{places.page_of(one): partial(pages.stage, one) for one in stages()},
        **{places.solved_page(one): partial(pages.solved, one) for one in PARTS},
        **{places.page_of(one): partial(pages.chapter, one) for one in chapters()},
    }


def fill_navigation(entry: object) -> object:
    """Return the `nav` of mkdocs.yml with a list of pages in place of each part's folder."""
    if isinstance(entry, list):
        return list(map(fill_navigation, entry))
    if isinstance(entry, dict):
        return {title: fill_navigation(value) for title, value in entry.items()}
    for part in PARTS:
        if entry == places.folder_of(part):
            return [places.page_of(part), *map(numbered, part.stages), places.solved_page(part)]
    return [places.SHORT_ROUTE, *map(numbered, chapters())] if entry == places.CHAPTERS else entry


def numbered(unit: Stage | Chapter) -> dict[str, str]:
    """Return the entry of a stage or a chapter in the navigation."""
    return {f"{unit.number}. {unit.title}": places.page_of(unit)}
