"""Put a learner's CUDA code into a copy of the kernels, and find something to run it on."""

import ctypes
import importlib
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from exercises import ROOT, CourseError
from exercises.checking.splice import Answer
from exercises.content import source
from exercises.content.chapters import Target

# A standard header, or ours. Any other might be the file with the solution in it.
_HARMLESS = re.compile(r'\s*#\s*include\s*(<[\w.]+>|"common\.cuh")')
# C++ lets a function forget its return, and then do anything at all.
_MUST_RETURN = '#pragma GCC diagnostic error "-Wreturn-type"'


def choose_device() -> str | None:
    """Select a GPU ("cuda"), or else the emulator if it can run here ("emulated")."""
    if not os.environ.get("MINICAFFE_CUDA") and _has_device():
        return "cuda"
    os.environ["MINICAFFE_CUDA"] = "emulate"
    return "emulated" if _has_device() else None


def _has_device() -> bool:
    """The package refuses a device that has no compiler, as on macOS, whose g++ is clang."""
    try:
        importlib.import_module("minicaffe.cuda.device").get_device()
    except RuntimeError:
        return False
    return True


def splice_kernels(answers: Sequence[Answer], folder: Path) -> None:
    """Copy the kernels into `folder` with the answers in them, and have minicaffe use that."""
    shutil.copytree(ROOT / "minicaffe" / "cuda" / "kernels", folder, dirs_exist_ok=True)
    # From the end of each file backwards, so that the places still to come do not move.
    for answer in sorted(answers, key=lambda one: -source.kernel_place(one.targets[0]).start):
        (target,) = answer.targets
        _check_text(answer, target)
        start, _, closing = source.kernel_place(target)
        path = folder / Path(target.path).name
        text = path.read_text(encoding="utf-8")
        resumes = text.count("\n", 0, closing) + 1
        begin, end = f'#line 1 "{Path(answer.path).name}"', f'#line {resumes} "{path.name}"'
        header = "#include <stdio.h>" * ("printf" in answer.text)
        theirs = "\n".join([_MUST_RETURN, header, begin, answer.text, end, ""])
        path.write_text(text[:start] + theirs + text[closing + 1 :], encoding="utf-8")
    vars(importlib.import_module("minicaffe.cuda.kernel"))["FOLDER"] = folder


@contextmanager
def catching_printf(file: Path, keep: Callable[[str], None]) -> Iterator[None]:
    """Give `keep` what kernels print. C writes straight to the process's standard output."""
    with file.open("w+", encoding="utf-8", errors="replace") as caught:
        os.dup2(caught.fileno(), 1)
        try:
            yield
        finally:
            if sys.platform != "win32":
                ctypes.CDLL(None).fflush(None)
            caught.seek(0)
            keep(caught.read(10_000))


def _check_text(answer: Answer, target: Target) -> None:
    name = Path(answer.path).name
    if not re.search(rf"\b{target.name}\s*\(", answer.text):
        raise CourseError(f"{name} must define {target.name}. Keep the starter's signature.")
    for number, line in enumerate(answer.text.splitlines(), start=1):
        if re.match(r"\s*#\s*(include|import)", line) and not _HARMLESS.match(line):
            raise CourseError(
                f'{name}, line {number}: include only "common.cuh" and standard headers.'
            )
