"""The specification's requirements, and the tests that name each."""

import functools
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from sitegen import needs
from sitegen.paths import DOCS, ROOT, PageError

HEADING = re.compile(r"^## ([A-Z]+-\d+[a-z]?): (.*) \{#\1\}$", re.MULTILINE)
# What a test may need beyond the `dev` extra, by the word that marks it.
NEEDS = {
    "caffe": "real Caffe, from `tools/install-originals`",
    "chromium": "Chromium",
    "firefox": "Firefox",
    "gpu": "Linux with `g++`, for the emulator",
    "hub": "a model's download, with `pip install huggingface_hub safetensors tokenizers`",
    "mpi": "`mpiexec` and the `mpi` extra",
    "nvcc": "NVIDIA's compiler, `nvcc`",
    "onnx": "the `onnx` extra, with `pip install onnxruntime opencv-python-headless`",
    "pycuda": "pycuda, from `spec_tests/cuda/mock/install-pycuda`",
    "pyodide": "the site's runtime, from `python tools/fetch_runtime.py`",
    "pyright": "a download of Node.js, which pyright makes itself",
    "slow": "more time",
    "torch": "PyTorch",
    "wine": "Wine, with Python from `tools/install-windows-python`",
    "zoo": "published models with Caffe's answers to them, which the project does not distribute",
}


@dataclass(frozen=True)
class Requirement:
    """A section of a page in docs/spec."""

    id: str
    title: str
    text: str
    page: str


@dataclass(frozen=True)
class Test:
    """One case of a test, as spec_tests/harness/commands.py describes it."""

    ids: list[str]
    name: str
    path: str
    line: int
    needs: list[str]
    options: str


@functools.cache
def requirements() -> list[Requirement]:
    """Return every requirement, page by page."""
    found = []
    for path in sorted((DOCS / "spec").glob("*.md")):
        parts = HEADING.split(path.read_text(encoding="utf-8"))
        for id, title, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            found.append(Requirement(id, title, text, f"spec/{path.name}"))
    return found


def select(wanted: str) -> list[Requirement]:
    """Return one requirement, such as WS-2, or those of an area, such as WS."""
    found = [r for r in requirements() if wanted in (r.id, r.id.partition("-")[0])]
    if not found:
        raise PageError(f"the specification has no {wanted}")
    return found


@functools.cache
def collected() -> list[Test]:
    """Ask pytest for every test. There are none if the site is built without the `dev` extra."""
    if not needs.is_met("dev"):
        return []
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "tests.json")
        plugin = ["-p", "spec_tests.harness.commands", f"--describe-into={file}"]
        command = [sys.executable, "-m", "pytest", "--collect-only", "-qq", *plugin]
        result = subprocess.run(command, cwd=ROOT, capture_output=True, errors="replace")
        if result.returncode:
            raise PageError(f"pytest cannot collect the tests.\n\n{result.stdout}{result.stderr}")
        return [Test(**fields) for fields in json.loads(file.read_bytes())]


def tests(id: str) -> list[Test]:
    """Return the tests that `--spec` selects for an ID, one for each case of a parametrized one."""
    return [
        test for test in collected() if any(re.fullmatch(f"{id}[a-z]?", own) for own in test.ids)
    ]


def functions(id: str) -> list[Test]:
    """Return the same, with each function once."""
    return list({(test.path, test.name): test for test in tests(id)}.values())


def how_to_run(id: str) -> list[str]:
    """Say, in Markdown, how to run a requirement's tests: first those that need nothing more."""
    lines: list[str] = []
    groups = Counter((test.options, tuple(test.needs)) for test in tests(id))
    for (options, needed), count in sorted(groups.items(), key=lambda one: one[0][1]):
        cases = f"{count} {'more ' * bool(lines)}case{'s' * (count > 1)}"
        command = f"`{f'pytest --spec {id} {options}'.strip()}` runs {cases}"
        what = ", and ".join(NEEDS.get(need, f"`{need}`") for need in needed)
        if "zoo" in needed:
            lines.append(f"For {cases}, you would need {what}.")
        else:
            lines.append(f"{command}. That needs {what}." if needed else f"{command}.")
    return sorted(lines, key=lambda line: line.startswith("For"))
