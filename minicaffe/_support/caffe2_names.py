"""Telling a name that Caffe2 has and minicaffe leaves out from one that is misspelt.

caffe2_names.json lists Caffe2's names. spec_tests/recorded/record_caffe2_names.py writes it.
"""

import functools
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NoReturn

from minicaffe.errors import quote, suggest


@functools.cache
def _names() -> dict[str, str]:
    names: dict[str, str] = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    return names


def why_missing(name: str, known: Iterable[str], *places: str) -> str:
    """Say why a name is not among the `known`. `places` are the keys to look under in the file."""
    if name.startswith("_"):
        return ""
    if any(name in _names()[place].split() for place in places):
        return f" Caffe2 has {quote(name)}, but minicaffe leaves it out."
    return suggest(name, known)


def module_getattr(module: str, known: Iterable[str]) -> Callable[[str], NoReturn]:
    """Make the `__getattr__` of a module that has a namesake in Caffe2."""

    def missing(name: str) -> NoReturn:
        why = why_missing(name, known, module.rpartition(".")[2])
        raise AttributeError(f"{module} has no attribute {quote(name)}.{why}")

    return missing


def missing_module(name: str) -> NoReturn:
    """Serve as the package's `__getattr__`. An import would hide an `AttributeError`'s message."""
    if name in ("cnn", "modeling", "models", "predictor_exporter", "rnn_cell", "visualize"):
        raise ImportError(f"Caffe2 has {quote(name)}, but minicaffe leaves it out.")
    raise AttributeError(f"module 'minicaffe' has no attribute {name!r}")
