"""What happens where pycuda, the driver, a GPU or a compiler is missing. Nothing here needs one."""

import os
import re
import subprocess
import sys

import pytest

from minicaffe.cuda import compiler, cublas
from minicaffe.cuda.emulator import runtime
from minicaffe.errors import DeviceError, MinicaffeWarning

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


@pytest.mark.spec("GPU-8")
def test_an_absent_cublas_is_a_warning_with_every_reason(monkeypatch):
    def refuse(path):
        raise OSError("not here")

    monkeypatch.setitem(sys.modules, "cuda.pathfinder", None)
    monkeypatch.setattr(cublas.ctypes, "CDLL", refuse)
    with pytest.warns(MinicaffeWarning, match="cuBLAS was not found") as caught:
        assert cublas.load_cublas(0, 12) is None
    message = str(caught[0].message)
    assert re.findall(r"^  (?:lib)?cublas.*(1\d)\S*: not here", message, re.M) == ["12", "11"]
    assert "cuda.pathfinder:" in message


@pytest.mark.spec("GPU-8")
@pytest.mark.parametrize(
    ("known", "card", "architecture"),
    [
        ("sm_75 sm_90 sm_100 sm_120", 90, "sm_90"),
        ("sm_50 sm_89 sm_90 sm_87", 120, "compute_90"),
        ("sm_75 sm_100 sm_110 sm_103", 101, "compute_100"),
    ],
)
def test_a_card_newer_than_nvcc_gets_ptx(monkeypatch, known, card, architecture):
    monkeypatch.setattr(compiler, "ask", lambda *_: known)
    assert compiler.architecture_for(card) == architecture


@pytest.mark.spec("GPU-8")
@pytest.mark.parametrize(("card", "advice"), [(70, "CUDA 12"), (37, "CUDA 11"), (30, "sm_35")])
def test_a_card_older_than_nvcc_is_told_which_toolkit_it_needs(monkeypatch, card, advice):
    monkeypatch.setattr(compiler, "ask", lambda *_: "sm_75 sm_90")
    with pytest.raises(DeviceError, match=f"sm_{card}.*{advice}"):
        compiler.architecture_for(card)


@pytest.mark.spec("GPU-7")
def test_a_build_keeps_its_bytes_and_syncs_a_file_that_is_open_for_writing(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(os, "fsync", lambda file: os.write(file, b""))  # fails where Windows does
    command = [sys.executable, "-c", "import shutil; shutil.copy('a.cu', 'output')"]
    text = "#define A \\\r\n  1 // é\n"
    assert compiler.build({"a.cu": text}, command).read_bytes() == text.encode()


@pytest.mark.spec("GPU-7")
def test_a_compilers_complaint_is_shown_from_either_of_its_outputs(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    program = "print('Cannot find compiler cl.exe'); raise SystemExit('and stops')"
    with pytest.raises(DeviceError, match=r"Cannot find compiler cl.exe\s+and stops"):
        compiler.build({}, [sys.executable, "-c", program])


@pytest.mark.spec("GPU-5")
@pytest.mark.parametrize("platform", ["darwin", "linux"])
def test_clang_under_the_name_of_gcc_cannot_run_the_emulator(monkeypatch, platform):
    monkeypatch.setattr(sys, "platform", platform)
    monkeypatch.setattr(runtime.shutil, "which", lambda name: name)
    monkeypatch.setattr(runtime, "ask", lambda name: "Apple clang version 15.0.0")
    with pytest.raises(DeviceError, match="emulator cannot run here"):
        runtime._runtime_path.__wrapped__()
