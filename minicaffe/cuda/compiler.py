"""Compiling C++ once: results are kept on disk, under a hash of everything that went into them."""

import functools
import hashlib
import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from minicaffe.errors import DeviceError, FileError, quote
from minicaffe.formats.files import atomic_write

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


@functools.cache
def ask(compiler: str, option: str = "--version") -> str:
    """Return what a compiler says about itself."""
    done = subprocess.run([compiler, option], capture_output=True, check=False)
    return done.stdout.decode(errors="replace")


def build(files: Mapping[str, str], command: Sequence[str]) -> Path:
    """Run a compiler in a folder of `files`, and return the file "output" that it makes.

    Two processes may build the same thing at once, and neither can see half a file. The folder
    that keeps the results is always safe to delete.
    """
    recipe = repr((sorted(files.items()), list(command), ask(command[0])))
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    result = home / "minicaffe" / "kernels" / hashlib.sha256(recipe.encode()).hexdigest()[:32]
    try:
        if not result.exists():
            result.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(result) as temporary:
                temporary.write_bytes(_compile(files, command))
    except (OSError, FileError) as error:
        # Windows will not replace the result if another process has made it and is using it.
        if not os.path.exists(result):
            reason = getattr(error.__cause__ or error, "strerror", error)
            raise DeviceError(
                f"Cannot keep compiled kernels in {quote(result.parent)}: {reason}. "
                "Set XDG_CACHE_HOME to a folder that you can write to."
            ) from error
    return result


def _compile(files: Mapping[str, str], command: Sequence[str]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_bytes(text.encode())  # as text, Windows would change line ends
        done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
        if done.returncode:
            said = (done.stdout + done.stderr).decode(errors="replace").strip()
            raise DeviceError(f"{command[0]} could not compile a kernel:\n{said}")
        return Path(folder, "output").read_bytes()


def architecture_for(card: int) -> str:
    """Return what nvcc should compile to, for a card such as 90 (compute capability 9.0).

    "sm_90" is that card's machine code. For a card that nvcc does not know, "compute_90" is PTX:
    an assembly language for an older card, which the driver translates for any newer one.
    """
    known = [int(number) for number in re.findall(r"sm_(\d+)", ask("nvcc", "--list-gpu-code"))]
    if card in known or not known:
        return f"sm_{card}"
    if card > min(known):
        return f"compute_{max(number for number in known if number < card)}"
    if card < 35:
        raise DeviceError(f"this card is an sm_{card}, and the kernels need sm_35 or newer")
    raise DeviceError(
        f"this card is an sm_{card}, and the oldest that this nvcc knows is sm_{min(known)}. "
        f"Put the nvcc of the CUDA {12 if card >= 50 else 11} toolkit first on the PATH"
    )


def compile_cubin(source: str, headers: Mapping[str, str], architecture: str) -> Path:
    """Compile CUDA C with nvcc: to a cubin (machine code) for "sm_90", or PTX for "compute_90"."""
    kind = "--cubin" if architecture.startswith("sm_") else "--ptx"
    command = ["nvcc", kind, "-std=c++17", f"-arch={architecture}", "-o", "output", "main.cu"]
    return build({**headers, "main.cu": source}, command)
