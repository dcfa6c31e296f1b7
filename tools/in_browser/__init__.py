"""The Python that the site runs in a reader's browser, called by docs/assets/running/worker.js."""

import importlib
import json
import sys


def call(name: str, argument: str) -> str:
    """Call a function such as "programs.run". Its argument and its result travel as JSON."""
    module, function = name.split(".")
    try:
        found = getattr(importlib.import_module(f"{__name__}.{module}"), function)
        return json.dumps(found(json.loads(argument)))
    finally:
        sys.stdout.flush()
