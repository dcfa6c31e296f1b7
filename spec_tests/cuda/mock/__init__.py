"""Real pycuda and nvcc over mocks of NVIDIA's driver and cuBLAS, for a machine with no GPU.

After `install()`, minicaffe takes the path that it takes on a GPU, down to the calls into
libcuda.so.1. Only there does the emulator take over. `python -m spec_tests.cuda.mock ARGS` runs
pytest that way.
"""

import contextlib
import ctypes
import importlib.util
import os
import re
import subprocess
from pathlib import Path

from minicaffe.cuda import compiler, driver
from minicaffe.cuda.emulator import runtime

HERE = Path(__file__).parent


def cuda_include():
    """The folder of nvcc's own headers."""
    steps = subprocess.run(["nvcc", "--dryrun", "-c", "any.cu"], capture_output=True, text=True)
    return Path(re.search(r'INCLUDES="-I([^"]+)"', steps.stderr)[1]).resolve()


def cublas_include():
    """The folder of cuBLAS's headers: the toolkit's, or else the nvidia-cublas package's."""
    package = importlib.util.find_spec("nvidia")
    roots = [cuda_include(), *(package.submodule_search_locations if package else [])]
    for root in roots:
        for header in Path(root).rglob("cublas_v2.h"):
            return header.parent
    raise FileNotFoundError("There is no cublas_v2.h: run install-pycuda, beside this file.")


def unsupported_functions():
    """pycuda is linked to the whole driver. Whatever the mock leaves out, fails."""
    (package,) = importlib.util.find_spec("pycuda").submodule_search_locations
    (extension,) = Path(package).glob("_driver.*.so")
    names = re.findall(r"U (cu\w+)", subprocess.check_output(["nm", "-Du", extension], text=True))
    template = 'extern "C" __attribute__((weak)) int {}() {{ return 801; }}\n'
    return "".join(map(template.format, names))


def load(soname, files, *options):
    command = [*runtime.COMPILE, "-O2", "-w", f"-Wl,-soname,{soname}", f"-I{cuda_include()}"]
    sources = [name for name in files if name.endswith(".cpp")]
    path = compiler.build(files, [*command, *sources, *map(str, options)])
    ctypes.CDLL(str(path))  # a later request for the soname finds this one
    return path


def compile_both(source, headers, architecture):
    cubin = compiler.compile_cubin(source, headers, architecture)
    link = f"{cubin}.{os.getpid()}"
    os.symlink(runtime.compile_kernels(source, headers), link)
    os.replace(link, f"{cubin}.so")
    return cubin


def total(counter):
    """How much one of the mock's counters, such as "launches", has counted so far."""
    count = ctypes.CDLL("libcuda.so.1").mock_count
    count.argtypes, count.restype = [ctypes.c_char_p, ctypes.c_long], ctypes.c_long
    return count(counter.encode(), 0)


@contextlib.contextmanager
def counting():
    """Give a dict, which after the block holds the calls that were made inside it."""
    before = {name: total(name) for name in ("launches", "cuBLAS calls", "pushes", "downloads")}
    counts = {}
    yield counts
    counts.update({name: total(name) - start for name, start in before.items()})


def install():
    os.environ.pop("MINICAFFE_CUDA", None)
    files = {"driver.cpp": (HERE / "driver.cpp").read_text(), "rest.cpp": unsupported_functions()}
    libcuda = load(
        "libcuda.so.1", files | runtime._own_files("emulator.h"), runtime._runtime_path()
    )
    version = re.search(r"VER_MAJOR (\d+)", (cublas_include() / "cublas_api.h").read_text())[1]
    files = {"cublas.cpp": (HERE / "cublas.cpp").read_text()}
    load(f"libcublas.so.{version}", files, f"-I{cublas_include()}", libcuda)
    driver.compile_cubin = compile_both
