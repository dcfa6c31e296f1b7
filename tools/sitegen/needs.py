"""What a program needs beyond minicaffe: an extra, a program on the PATH, or the repository."""

import functools
import importlib.metadata
import re
import shutil
import tomllib
from importlib.util import find_spec
from pathlib import Path

from sitegen.paths import ROOT, read

# A program that needs "repository" runs in a copy of these, which is enough for the suite too.
REPOSITORY = ("spec_tests", "docs/spec", "docs/examples", "conftest.py", "pyproject.toml")


@functools.cache
def extras() -> dict[str, list[str]]:
    """Map each extra to the packages that it adds."""
    declared = tomllib.loads(read("pyproject.toml"))["project"]["optional-dependencies"]
    return {
        extra: [re.split(r"[^\w-]", line)[0] for line in lines if not line.startswith("minicaffe")]
        for extra, lines in declared.items()
    }


def is_met(need: str) -> bool:
    """Say whether this machine has something."""
    if need in extras():
        return all(any(importlib.metadata.distributions(name=name)) for name in extras()[need])
    return need == "repository" or bool(shutil.which(need) or find_spec(need))


def lacked_by_a_browser(needs: set[str]) -> str:
    """Name the needs that a browser cannot meet. It can import from the repository, and no more."""
    names = {"g++": "a C++ compiler", **{extra: f"the {extra} extra" for extra in extras()}}
    return " and ".join(names.get(need, need) for need in sorted(needs - {"repository"}))


def advice(need: str) -> str:
    """Tell a reader, in Markdown, what to do before they run a block."""
    if need in extras():
        return (
            f'It needs the `{need}` extra: run `pip install -e ".[{need}]"` in your clone of '
            "minicaffe."
        )
    return {
        "g++": "Without a GPU, it needs `g++`, and `MINICAFFE_CUDA=emulate` in the environment.",
        "repository": "Work in the root folder of the repository.",
    }.get(need, f"It needs `{need}`.")


def follow_advice(needs: set[str], folder: Path) -> dict[str, str]:
    """Prepare a folder as `advice` tells the reader to, and return the variables to set."""
    for name in REPOSITORY if "repository" in needs else ():
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name)
        else:
            shutil.copy(ROOT / name, folder)
    return {"MINICAFFE_CUDA": "emulate"} if "g++" in needs else {}
