"""Compiling C++ once: results are kept on disk, under a hash of everything that went into them."""

import functools
import hashlib
import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from minicaffe.errors import DeviceError, quote

__all__: list[str] = []

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_KERNEL = re.compile(
    r'extern\s+"C"\s+__global__\s+void\s+(?:__launch_bounds__\([^)]*\)\s*)?(\w+)\s*\(([^)]*)\)'
)


def kernel_parameters(source: str) -> dict[str, list[str]]:
    """Find the kernels in CUDA C, and list each one's parameters as they are written."""
    return {
        name: [" ".join(parameter.split()) for parameter in parameters.split(",") if parameter]
        for name, parameters in _KERNEL.findall(_COMMENT.sub("", source))
    }


def cache_folder() -> Path:
    """Return the folder that holds compiled kernels. It is always safe to delete."""
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(home, "minicaffe", "kernels").absolute()


@functools.cache
def _version(compiler: str) -> bytes:
    return subprocess.run([compiler, "--version"], capture_output=True, check=False).stdout


def build(files: Mapping[str, str], command: Sequence[str]) -> Path:
    """Run a compiler in a folder of `files`, and return the file "output" that it makes.

    Each build has a folder to itself, and its result is renamed into place when it is whole. So
    two processes may build the same thing at once, and neither can see half a file.
    """
    recipe = repr((sorted(files.items()), list(command), _version(command[0])))
    result = cache_folder() / hashlib.sha256(recipe.encode()).hexdigest()[:32]
    try:
        if not result.exists():
            result.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=result.parent) as folder:
                _compile(files, command, Path(folder)).replace(result)
    except OSError as error:
        raise DeviceError(
            f"Cannot keep compiled kernels in {quote(result.parent)}: {error.strerror}. "
            "Set XDG_CACHE_HOME to a folder that you can write to."
        ) from error
    return result


def _compile(files: Mapping[str, str], command: Sequence[str], folder: Path) -> Path:
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    done = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode:
        raise DeviceError(f"{command[0]} could not compile a kernel:\n{done.stderr.strip()}")
    with (folder / "output").open("rb") as output:
        os.fsync(output.fileno())
    return folder / "output"


def compile_cubin(source: str, headers: Mapping[str, str], architecture: str) -> Path:
    """Compile CUDA C with nvcc, to machine code for one kind of GPU, such as "sm_90"."""
    command = ["nvcc", "--cubin", "-std=c++17", f"-arch={architecture}", "-o", "output", "main.cu"]
    return build({**headers, "main.cu": source}, command)
