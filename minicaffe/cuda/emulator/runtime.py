"""Building and loading the emulator's C++ half, and the kernels that run on it."""

import ctypes
import functools
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Mapping
from ctypes import c_bool, c_char_p, c_size_t, c_uint64, c_void_p
from pathlib import Path

from minicaffe.cuda.compiler import ask, build, kernel_parameters
from minicaffe.errors import DeviceError

COMPILE = ["g++", "-std=c++17", "-shared", "-fPIC", "-fno-exceptions", "-o", "output"]
# A call before each load and store, and line numbers. Without -nodefaultlibs, g++ would link
# its own sanitizers in place of ours.
CHECKS = "-fsanitize=thread,bounds,alignment,integer-divide-by-zero"
INSTRUMENT = [CHECKS, "-O1", "-gdwarf-4", "-fno-gnu-unique", "-nodefaultlibs", "-Wl,-z,defs"]

# The C++ half has one set of globals, so Python's threads take turns.
LOCK = threading.RLock()
if sys.platform == "linux":  # a fork waits for its turn too, or it would inherit a locked lock
    os.register_at_fork(
        before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release
    )


def _own_files(*names: str) -> dict[str, str]:
    return {name: Path(__file__).with_name(name).read_text(encoding="utf-8") for name in names}


@functools.cache
def _runtime_path() -> Path:
    # Apple's "g++" is clang, which lacks the options that the checks are built on.
    if sys.platform != "linux" or not shutil.which("g++") or "clang" in ask("g++"):
        raise DeviceError(
            "The CUDA emulator cannot run here: it needs Linux and g++, GNU's own "
            "(on Debian or Ubuntu: apt install g++)."
        )
    files = _own_files("emulator.h", "traffic.cpp", "grid.cpp", "memory.cpp")
    # A "fortified" longjmp would take our jumps between stacks for an attack.
    flags = ["-O2", "-fno-semantic-interposition", "-U_FORTIFY_SOURCE"]
    return build(files, [*COMPILE, *flags, "memory.cpp"])


@functools.cache
def runtime() -> ctypes.CDLL:
    """Return the library that the .cpp files make."""
    library = ctypes.CDLL(str(_runtime_path()))
    library.emulator_allocate.argtypes = [c_size_t]
    library.emulator_allocate.restype = c_void_p
    library.emulator_free.argtypes = [c_void_p]
    library.emulator_misuse.argtypes = [c_void_p, c_size_t, c_bool]
    library.emulator_misuse.restype = c_char_p
    library.emulator_launch.argtypes = [c_void_p, c_void_p, c_void_p, c_char_p, c_void_p]
    library.emulator_launch.restype = c_char_p
    return library


class Work(ctypes.Structure):
    """What a launch did. A step is a barrier, or a load or store of global or shared memory.

    The bytes are those of global memory, in whole sectors. traffic.cpp says how they are counted.
    """

    _fields_ = (
        ("steps", c_uint64),
        ("most_steps_of_a_thread", c_uint64),
        ("atomics", c_uint64),
        ("bytes_read", c_uint64),
        ("bytes_written", c_uint64),
        ("bank_conflicts", c_uint64),
    )


def last_work() -> Work:
    """Return the counts of the last launch. They are the same on every machine."""
    return Work.from_buffer_copy(Work.in_dll(runtime(), "emulator_work"))


def compile_kernels(source: str, headers: Mapping[str, str]) -> Path:
    """Compile CUDA C with g++, to a library that exports `emulated_NAME` for each kernel."""
    exports = "".join(f"EXPORT_KERNEL({name})\n" for name in kernel_parameters(source))
    files = {**headers, **_own_files("emulator.h", "cuda_c.h"), "main.cpp": f"{source}\n{exports}"}
    libraries = ["-Wl,-Bsymbolic", str(_runtime_path()), "-lm", "-lc", "-lgcc", "-lgcc_s"]
    return build(files, [*COMPILE, *INSTRUMENT, "-include", "cuda_c.h", "main.cpp", *libraries])


def source_line(library: Path, offset: int) -> str:
    """Name the line that some compiled code came from, and the lines that called it."""
    command = ["addr2line", "--basenames", "--inlines", "--exe", str(library), hex(offset)]
    output = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    places = [line.partition(" (discriminator")[0] for line in output.splitlines()]
    return ", called from ".join(place for place in places if not place.startswith("cuda_c.h"))


def check_memory(caller: str, address: int, size: int, may_be_host: bool = False) -> None:
    """Raise unless `size` bytes at `address` lie within one live allocation."""
    with LOCK:
        problem = runtime().emulator_misuse(address, size, may_be_host)
    if problem:
        raise DeviceError(f"{caller} was handed {problem.decode()}.")
