"""What happens where pycuda, the driver, a GPU or a compiler is missing. Nothing here needs one."""

import os
import subprocess
import sys

import pytest

from minicaffe.cuda import cublas
from minicaffe.errors import MinicaffeWarning

pytestmark = pytest.mark.spec("GPU-4")

# Stand-ins for pycuda, each of which gets a little further than the one before.
NO_PYCUDA = {"__init__.py": "raise ModuleNotFoundError('pycuda')"}
NO_DRIVER = {"__init__.py": "", "driver.py": "raise ImportError('libcuda.so.1: cannot open')"}
NO_DEVICE = {
    "__init__.py": "",
    "driver.py": "class Error(Exception): pass\ndef init(): raise Error('cuInit failed')",
}
NO_NVCC = {"__init__.py": "", "driver.py": "def init(): pass"}


def python(folder, pycuda, *arguments, mode=""):
    """Run Python with that pycuda, and with no compiler on the PATH."""
    (folder / "pycuda").mkdir()
    for name, text in pycuda.items():
        (folder / "pycuda" / name).write_text(text)
    path = os.pathsep.join([str(folder), *sys.path])
    environment = {**os.environ, "PYTHONPATH": path, "PATH": str(folder), "MINICAFFE_CUDA": mode}
    return subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True
    )


@pytest.mark.spec("GPU-5")
@pytest.mark.parametrize(
    ("pycuda", "mode", "reason"),
    [
        (NO_PYCUDA, "", "pycuda is not installed"),
        (NO_DRIVER, "", "cannot load the NVIDIA driver (libcuda.so.1"),
        (NO_DEVICE, "", "finds no GPU"),
        (NO_NVCC, "", "nvcc, which compiles the kernels, is not on the PATH"),
        (NO_PYCUDA, "emulate", "needs Linux and g++"),
        (NO_PYCUDA, "emulated", 'Set it to "emulate"'),
    ],
)
def test_asking_for_a_gpu_exits_with_one_line_that_says_what_is_missing(
    tmp_path, pycuda, mode, reason
):
    done = python(tmp_path, pycuda, "-m", "minicaffe", "demo", "--gpu", "0", mode=mode)
    (line,) = done.stderr.splitlines()
    assert reason in line and (done.returncode, done.stdout) == (1, "")


def test_everything_else_works_and_the_cuda_operators_can_be_listed(tmp_path):
    program = """
import sys
import numpy as np
from minicaffe import core, errors, op, workspace

workspace.FeedBlob("x", np.array([-1.0, 2.0]))
workspace.RunOperatorOnce(core.CreateOperator("Relu", ["x"], ["x"]))
print("minicaffe.cuda" in sys.modules)
import minicaffe.cuda
print("MaxPool" in op.OPERATORS["CUDA"])
try:
    workspace.FeedBlob("x", np.zeros(2), core.DeviceOption(1))
except errors.DeviceError:
    print(workspace.FetchBlob("x"))
"""
    done = python(tmp_path, NO_PYCUDA, "-c", program)
    assert (done.stdout, done.stderr) == ("False\nTrue\n[0. 2.]\n", "")


@pytest.mark.spec("GPU-1")
def test_an_absent_cublas_is_a_warning(monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.pathfinder", None)
    with pytest.warns(MinicaffeWarning, match="cuBLAS was not found"):
        assert cublas.load_cublas(stream=0) is None
