"""The reference pages, which are written from the code each time that the site is built."""

import functools
from collections.abc import Callable

from sitegen.paths import read
from sitegen.reference import api, commands, layers, operators, settings, specification


def changelog() -> str:
    """Return CHANGELOG.md, with links that work from docs/, and code that is not run."""
    return read("CHANGELOG.md").replace("](docs/", "](").replace("```python", "```python fragment")


def generated_pages() -> dict[str, Callable[[], str]]:
    """Map each generated page to the function that writes its Markdown."""
    return {
        "changelog.md": changelog,
        "reference/operators.md": operators.page,
        "reference/layers.md": layers.page,
        "reference/solver.md": settings.solver_page,
        "reference/commands.md": commands.page,
        "reference/requirements.md": specification.requirements_page,
        "reference/differences.md": specification.differences_page,
        **{f"reference/api/{name}.md": functools.partial(api.page, name) for name in api.PAGES},
    }
