"""The Python that the site runs in a reader's browser, called by docs/assets/running/worker.js."""

import importlib
import json
import sys
from collections.abc import Callable

from in_browser import platform, progress

if sys.platform == "emscripten":
    platform.adapt()


def call(name: str, argument: str, report: Callable[[str], None]) -> str:
    """Call a function such as "programs.run". Its argument and its result travel as JSON.

    `report` shows the reader a few words on how far it has come.
    """
    module, function = name.split(".")
    found = getattr(importlib.import_module(f"{__name__}.{module}"), function)
    progress.begin(report)
    try:
        return json.dumps(found(json.loads(argument)))
    finally:
        sys.stdout.flush()
