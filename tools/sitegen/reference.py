"""The reference pages, which are written from the code."""

from collections.abc import Callable


def generated_pages() -> dict[str, Callable[[], str]]:
    """Map each generated page to the function that writes it."""
    return {}
