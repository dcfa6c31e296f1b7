"""The code that only a real GPU would run, checked as far as it can be without one."""

import ctypes
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from minicaffe.cuda import compiler, cublas, driver, kernel
from minicaffe.cuda.math_functions import TILE
from minicaffe.cuda.operators.arithmetic import MAX_AXES
from minicaffe.cuda.operators.elementwise import EXPRESSIONS, TableKernel
from spec_tests.cuda.mock import cublas_include, cuda_include
from spec_tests.harness.requirements import ROOT

pytestmark = pytest.mark.spec("GPU-6")

FLOATS = ["float", "double"]
NUMBERS = [name for name in kernel.C_TYPES if name not in ("unsigned", "unsigned long long")]
# (Dtype, Other) for the files that are launched with more than float or double, and int.
MORE_TYPES = {
    "copy.cu": list(zip(NUMBERS, reversed(NUMBERS), strict=True)),
    "indexing.cu": [(dtype, "long long") for dtype in ("float", "bool", "long long")],
    "math.cu": [(dtype, rate) for dtype in FLOATS for rate in FLOATS],
    "random.cu": [("float", other) for other in ("bool", "float", "double", "long long")],
    "softmax.cu": [(dtype, "long long") for dtype in FLOATS],
    "update.cu": [(dtype, rate) for dtype in FLOATS for rate in FLOATS],
    "strided.cu": [("int", "int"), ("long long", "int"), ("bool", "int")],
}


@pytest.mark.needs("nvcc")
@pytest.mark.parametrize("path", sorted(kernel.FOLDER.glob("*.cu")), ids=lambda path: path.name)
def test_nvcc_compiles_every_kernel_for_sm_90(path):
    text = path.read_text(encoding="utf-8")
    names = compiler.kernel_parameters(text)
    assert len(names) == text.count("__global__") > 0

    def compile_for(types):
        source = kernel.specialise(
            text, path.name, dict(zip(("Dtype", "Other"), types, strict=True))
        )
        return compiler.compile_cubin(source, kernel.headers(), "sm_90").read_bytes()

    types = [(dtype, "int") for dtype in FLOATS] + MORE_TYPES.get(path.name, [])
    with ThreadPoolExecutor(2) as threads:
        for cubin in threads.map(compile_for, types):
            assert [name for name in names if f".text.{name}\0".encode() not in cubin] == []


@pytest.mark.needs("nvcc")
def test_nvcc_compiles_the_table_of_element_wise_operators():
    sources = [TableKernel(name)._source().replace("each(", f"{name}(") for name in EXPRESSIONS]
    for dtype in FLOATS:
        source = kernel.specialise("".join(sources), "table", {"Dtype": dtype})
        cubin = compiler.compile_cubin(source, kernel.headers(), "sm_90").read_bytes()
        assert [name for name in EXPRESSIONS if f".text.{name}\0".encode() not in cubin] == []


def test_python_and_the_kernels_agree_on_their_constants():
    text = "".join(path.read_text(encoding="utf-8") for path in kernel.FOLDER.glob("*.cu*"))
    for name, value in {"THREADS": kernel.THREADS, "TILE": TILE, "MAX_AXES": MAX_AXES}.items():
        assert re.findall(rf"constexpr int {name} = (\d+);", text) == [str(value)]


# Says, as C++ sees it, what each of a function's parameters is: "i4", "*", or "*f8".
DESCRIBE = """
#include <iostream>
#include <type_traits>
template <class T> void describe() {
  using Target = std::remove_pointer_t<T>;
  if constexpr (std::is_floating_point_v<T>) std::cout << " f" << sizeof(T);
  else if constexpr (!std::is_pointer_v<T>) std::cout << " i" << sizeof(T);
  else if constexpr (std::is_floating_point_v<Target>) std::cout << " *f" << sizeof(Target);
  else std::cout << " *";
}
template <class R, class... P> void show(R (*)(P...)) { (describe<P>(), ...); std::cout << "\\n"; }
"""


def declared(header, names, tmp_path, *folders):
    """Ask the compiler for the parameters of some functions. Nothing is linked to them."""
    calls = "".join(f"show((decltype(&{name}))nullptr);" for name in names)
    (tmp_path / "a.cpp").write_text(f"#include <{header}>\n{DESCRIBE}\nint main() {{ {calls} }}")
    includes = [f"-I{folder}" for folder in (cuda_include(), *folders)]
    subprocess.run(["g++", "-std=c++17", *includes, "a.cpp"], cwd=tmp_path, check=True)
    output = subprocess.check_output([tmp_path / "a.out"], text=True)
    return [line.split() for line in output.splitlines()]


def fits(ours, theirs):
    """Whether a ctypes type passes what a C parameter takes."""
    if ours in (ctypes.POINTER(ctypes.c_float), ctypes.POINTER(ctypes.c_double)):
        return theirs == f"*f{ctypes.sizeof(ours._type_)}"
    if ours in (ctypes.c_void_p, ctypes.POINTER(ctypes.c_void_p)):
        return theirs.startswith("*")
    return theirs == f"i{ctypes.sizeof(ours)}"


@pytest.mark.needs("nvcc")
def test_the_copy_is_declared_as_cuda_h_declares_it(tmp_path):
    (theirs,) = declared("cuda.h", ["cuMemcpyAsync"], tmp_path)
    assert all(fits(*pair) for pair in zip(driver.MEMCPY_PARAMETERS, theirs, strict=True))
    text = (cuda_include() / "cuda.h").read_text()
    assert re.search(r"cuMemcpyAsync\(CUdeviceptr dst, CUdeviceptr src, size_t \w+, CUstream", text)


@pytest.mark.needs("nvcc", "pycuda")
def test_cublas_is_declared_as_its_header_declares_it(tmp_path):
    functions = declared("cublas_v2.h", cublas.PARAMETERS, tmp_path, cublas_include())
    for (name, ours), theirs in zip(cublas.PARAMETERS.items(), functions, strict=True):
        assert all(fits(*pair) for pair in zip(ours, theirs, strict=True)), name


def on_the_mock(program, status=0):
    """Run a program in a process of its own, and return all that it prints."""
    start = "import numpy as np\nfrom spec_tests.cuda import mock\nmock.install()\n"
    start += "from minicaffe import core, workspace\ngpu = core.DeviceOption(1)\n"
    done = subprocess.run(
        [sys.executable, "-c", start + program], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.needs("nvcc", "pycuda")
def test_real_pycuda_passes_the_math_tests_and_trains_and_exits_in_silence():
    tests = ["spec_tests/cuda/test_gpu_math.py", "spec_tests/cuda/test_gpu_nets.py"]
    options = ["-q", "-p", "no:cacheprovider", "-k", "test_gpu_math or lenet or dag_nets or memory"]
    command = [sys.executable, "-m", "spec_tests.cuda.mock", *tests, *options]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert "cuBLAS was not found" not in done.stdout


@pytest.mark.needs("nvcc", "pycuda")
def test_memory_may_be_freed_on_any_thread_and_a_stray_push_does_not_abort_the_exit():
    program = """
import threading
from minicaffe.cuda import to_device
arrays, kept = [to_device([1.0])], to_device([2.0])
thread = threading.Thread(target=arrays.clear)
thread.start(), thread.join()
print(kept.device.name, kept.get())
kept.device._context.push()  # and no pop
"""
    assert on_the_mock(program) == "a mock [2.]\n"


@pytest.mark.needs("nvcc", "pycuda")
def test_the_drivers_errors_become_ours():
    program = """
from minicaffe.cuda import cublas, to_device
from minicaffe.cuda.kernel import kernel
from minicaffe.errors import DeviceError
x = to_device(np.ones(4))
narrow = cublas.Matrix(x.address, 1)
for fail in (
    lambda: kernel("math.cu", "add")(999, x, x, x),
    lambda: x.device.copy(x.address, x.address, 999),
    lambda: x.device.blas(cublas.Gemm(x.dtype, 1, (2, 2, 2), 1, narrow, narrow, 0, narrow)),
):
    try:
        with x.device.current():
            fail()
    except DeviceError as error:
        print(error)
"""
    launch, copy, product = on_the_mock(program).splitlines()
    assert launch.startswith("GPU 0: cuLaunchKernel failed")
    assert copy == "cuMemcpyAsync failed with CUDA error 1."
    assert product == "cublasDgemm_v2 failed: CUBLAS_STATUS_INVALID_VALUE."


@pytest.mark.needs("nvcc", "pycuda")
@pytest.mark.spec("GPU-4")
def test_a_driver_with_no_gpu_is_one_line(monkeypatch):
    monkeypatch.setenv("MOCK_NO_GPU", "1")
    program = "from minicaffe.cli import main\nraise SystemExit(main(['demo', '--gpu', '0']))"
    (line,) = on_the_mock(program, status=1).splitlines()
    assert "finds no GPU" in line and "no CUDA-capable device" in line


SUM = """
from minicaffe.cuda import math_functions, to_device
try:
    print(math_functions.caffe_gpu_asum(2, to_device([3.0, -4.0])), mock.total("PTX modules") > 0)
except RuntimeError as error:
    print(error)
"""


@pytest.mark.needs("nvcc", "pycuda")
@pytest.mark.spec("GPU-8")
@pytest.mark.parametrize(
    ("setting", "value", "expected"),
    [
        ("MOCK_CARD", "90", "7.0 False"),
        ("MOCK_CARD", "990", "7.0 True"),
        ("MOCK_CARD", "37", "CUDA is not available: .*sm_37.* CUDA 11 toolkit.*"),
        ("MOCK_DRIVER", "11040", "CUDA is not available: .*Update the driver.* CUDA 11.4 .*"),
    ],
)
def test_a_toolkit_that_does_not_fit_gives_ptx_or_advice(monkeypatch, setting, value, expected):
    monkeypatch.setenv(setting, value)
    assert re.fullmatch(expected, on_the_mock(SUM).strip())


@pytest.mark.needs("nvcc", "pycuda")
@pytest.mark.spec("GPU-8")
def test_a_cublas_that_does_not_start_is_passed_over_for_the_next(monkeypatch):
    monkeypatch.setenv("MOCK_DRIVER", "15000")
    program = """
from minicaffe.cuda import math_functions, to_device
mock.ctypes.CDLL("libcuda.so.1", mock.ctypes.RTLD_GLOBAL)
source = (mock.HERE / "cublas.cpp").read_text()
for major, change in {16: "abort();", 15: "return CUBLAS_STATUS_ARCH_MISMATCH;"}.items():
    files = {"cublas.cpp": source.replace("*handle = new cublasContext;", change)}
    options = (f"-I{mock.cublas_include()}", "-Wl,-Bsymbolic")
    mock.load(f"libcublas.so.{major}", files, *options)
x, y = to_device([3.0]), to_device([0.0])
math_functions.caffe_gpu_gemm(False, False, 1, 1, 1, 1, x, x, 0, y)
print(y.get(), mock.total("cuBLAS calls"))
"""
    assert on_the_mock(program) == "[9.] 1\n"


@pytest.mark.needs("nvcc", "pycuda")
@pytest.mark.spec("GPU-9")
def test_a_forked_process_is_refused_the_gpu_and_can_use_the_cpu():
    program = """
import os, sys
workspace.FeedBlob("x", np.ones(2), gpu)
if os.fork() == 0:
    try:
        workspace.FetchBlob("x")
    except RuntimeError as error:
        print(error)
    workspace.ResetWorkspace()
    workspace.FeedBlob("x", np.zeros(2))
    print(workspace.FetchBlob("x"))
    sys.exit()
print(os.wait()[1], workspace.FetchBlob("x"))
"""
    refusal, *rest = on_the_mock(program).splitlines()
    assert "fork" in refusal and "spawn" in refusal and rest == ["[0. 0.]", "0 [1. 1.]"]


@pytest.mark.needs("nvcc", "pycuda")
def test_a_gpu_that_a_thread_opened_exits_in_silence():
    program = """
import threading
thread = threading.Thread(target=workspace.FeedBlob, args=("x", np.ones(2), gpu))
thread.start(), thread.join()
print(workspace.FetchBlob("x"))
"""
    assert on_the_mock(program) == "[1. 1.]\n"


@pytest.mark.needs("nvcc", "pycuda")
@pytest.mark.spec("GPU-3b", "WS-4")
def test_a_run_is_one_push_and_a_reset_empties_the_pool():
    program = """
net = core.Net("three")
net.Relu(net.Scale(net.ConstantFill([], "x", shape=[1000]), "y"), "z")
net.RunAllOnGPU()
workspace.CreateNet(net)
workspace.RunNet(net)
with mock.counting() as counts:
    workspace.RunNet(net)
print(counts["pushes"], counts["launches"], mock.total("bytes held") >= 12000)
workspace.ResetWorkspace()
print(mock.total("bytes held"))
"""
    assert on_the_mock(program) == "1 3 True\n0\n"
