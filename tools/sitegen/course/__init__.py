"""The course's pages, which are written from `exercises` each time that the site is built."""

import functools
from collections.abc import Callable

from exercises.content.chapters import Chapter, chapters
from exercises.content.stages import Stage, stages
from sitegen.course import pages, places


def generated_pages() -> dict[str, Callable[[], str]]:
    """Map each page to the function that writes its Markdown."""
    return {
        places.PROGRESS: pages.progress,
        places.PART_ONE: pages.part_one,
        **{places.page_of(one): functools.partial(pages.stage, one) for one in stages()},
        places.SOLVED: pages.solved,
        **{places.page_of(one): functools.partial(pages.chapter, one) for one in chapters()},
    }


def fill_navigation(entry: object) -> object:
    """Return the `nav` of mkdocs.yml with a list of pages in place of each part's folder."""
    if isinstance(entry, list):
        return list(map(fill_navigation, entry))
    if isinstance(entry, dict):
        return {title: fill_navigation(value) for title, value in entry.items()}
    if entry == places.STAGES:
        return [places.PART_ONE, *map(numbered, stages()), places.SOLVED]
    return list(map(numbered, chapters())) if entry == places.CHAPTERS else entry


def numbered(unit: Stage | Chapter) -> dict[str, str]:
    """Return the entry of a stage or a chapter in the navigation."""
    return {f"{unit.number}. {unit.title}": places.page_of(unit)}
