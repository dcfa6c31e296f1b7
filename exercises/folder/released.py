"""Keep answers working that were written against the starters of release cc1aed7.

Those starters import private names, and describe private attributes, which the package is free to
change. What it has dropped is supplied here, and only while a learner's code runs.
"""

import functools
import json
import pkgutil
import sys
from collections.abc import Callable
from typing import Any

from exercises import ROOT
from exercises.content.chapters import Exercise

# The folder that the release's `start --solved` wrote.
SOLVED = ROOT / "spec_tests" / "course" / "stored_release" / "solved"


def _today(path: str) -> Any:
    return pkgutil.resolve_name(f"minicaffe.{path}")


def _explain(error: Exception, definition: object, place: str = "") -> Any:
    heading = _today("_support.diagnostics:heading")(definition, place)
    return _today("errors:prefixed")(error, heading)


# For each module, or "module:class": the names that it had, and how to make each.
_DROPPED: dict[str, dict[str, Callable[[], object]]] = {
    "op": {
        "explain": lambda: _explain,
        "place_in": lambda: _today("_support.diagnostics:place_in"),
        "check_inputs_exist": lambda: _today("_support.diagnostics:check_inputs_exist"),
    },
    "gradient:_Builder": {"shared": lambda: property(lambda builder: builder.names.shared)},
}


def supply() -> None:
    """Give the dropped names back to each module of the package that has been imported whole."""
    for path, names in _DROPPED.items():
        module = sys.modules.get(f"minicaffe.{path.partition(':')[0]}")
        if module is None or getattr(module.__spec__, "_initializing", False):
            continue
        owner = _today(path)
        for name, make in names.items():
            if not hasattr(owner, name):
                setattr(owner, name, make())


def solution(exercise: Exercise) -> str:
    """Return the release's solution of an exercise, or "" if it had no such exercise."""
    paths = SOLVED.glob(f"*/{exercise.file_name}")
    return "".join(path.read_text(encoding="utf-8") for path in paths)


@functools.cache
def given() -> frozenset[str]:
    """Return the digests of the files that the release's `start` wrote."""
    record = json.loads((SOLVED / "course.json").read_text(encoding="utf-8"))
    return frozenset(record["given"].values())
