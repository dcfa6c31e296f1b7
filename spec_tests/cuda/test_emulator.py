"""Plant each kind of fault in a kernel, and see the emulator report it with its line."""

import math
import os
import subprocess
import sys
import threading

import numpy as np
import pytest

from minicaffe.cuda import DeviceArray, Kernel, compiler, to_device
from minicaffe.cuda import math_functions as gpu
from minicaffe.cuda.cublas import Gemm, Matrix
from minicaffe.cuda.device import get_device
from minicaffe.cuda.emulator.runtime import last_work
from minicaffe.cuda.kernel import FOLDER, kernel
from minicaffe.errors import DeviceError

pytestmark = [pytest.mark.gpu, pytest.mark.spec("GPU-5")]


@pytest.fixture(autouse=True)
def emulated(monkeypatch):
    """These faults are for the emulator, also where there is a GPU."""
    monkeypatch.setenv("MINICAFFE_CUDA", "emulate")


# Each kernel is on a line of its own, and is launched as 2 blocks of 32 threads on 64 floats.
FAULTS = {
    "write_past_end": ("y[i + 1] = 0;", "write of 4 bytes out of bounds, at offset 256 of .* 256"),
    "read_before_start": ("y[i] = x[i - 1];", "read of 4 bytes out of bounds, at offset -4"),
    "ldg_past_end": ("y[i] = __ldg(x + i + 1);", "read of 4 bytes out of bounds, at offset 256"),
    "wild_index": ("y[i + (1ll << 40)] = 0;", "write of memory that is not the device's"),
    "race_in_block": ("y[blockIdx.x] += x[i];", r"race on global .* thread \(1, 0, 0\)"),
    "race_of_blocks": ("y[threadIdx.x] = x[i];", r"race on global .* block \(1, 0, 0\)"),
    "write_after_read": ("y[i] = y[min(i + 1, 63)];", "race on global"),
    "read_beside_atomic": ("atomicAdd(y, 1.f); y[i | 1] = y[0];", "race on global"),
    "race_on_bytes": ("((char*)y)[i / 2] = 1;", "race on global"),
    "no_first_barrier": (
        "__shared__ float s[32]; s[threadIdx.x] = x[i]; y[i] = s[31 - threadIdx.x];",
        "__shared__ memory before it is written",
    ),
    "no_second_barrier": (
        "__shared__ float s[32]; s[threadIdx.x] = x[i]; __syncthreads(); "
        "s[threadIdx.x] += s[31 - threadIdx.x]; __syncthreads(); y[i] = s[0];",
        "race on __shared__ memory",
    ),
    "barrier_in_a_branch": ("if (i % 2) __syncthreads();", "only part of the block reaches"),
    "shared_index": (
        "__shared__ float s[31]; s[threadIdx.x] = 1; y[i] = s[threadIdx.x];",
        "array index out of bounds",
    ),
    "misaligned": ("if (i == 0) *(double*)(y + 1) = 0;", "misaligned address"),
    "division_by_zero": ("y[i] = 1 / (i - 40) + 7 % (i - 40);", "division by zero"),
}
CORRECT = {
    "copy": "y[i] = x[i];",
    "ldg": "y[i] = __ldg(&x[i]);",
    "atomic_sum": "atomicAdd(y, x[i]);",
    "bytes": "((char*)y)[i] = 0;",
    "unset": "float own[64]; own[0] = 1; y[i] = own[i];",
    "mixed_types": "y[i] = min(5, threadIdx.x) + max(x[i], 6.5);",
    "reverse": "__shared__ float s[32]; s[threadIdx.x] = x[i]; __syncthreads(); "
    "y[i] = s[31 - threadIdx.x];",
}
BODIES = {name: body for name, (body, _) in FAULTS.items()} | CORRECT
GRID, BLOCK = (2, 1), (32, 1, 1)


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    path = tmp_path_factory.mktemp("kernels") / "planted.cu"
    index = "int i = blockIdx.x * blockDim.x + threadIdx.x;"
    path.write_text(
        "".join(
            f'extern "C" __global__ void {name}(const float* x, float* y) {{ {index} {body} }}\n'
            for name, body in BODIES.items()
        )
    )
    return path


def place(name):
    return rf"planted\.cu:{list(BODIES).index(name) + 1}\b"


def run(path, name, x=None):
    y = to_device(np.zeros(64, np.float32))
    Kernel(path, name).launch(GRID, BLOCK, x or to_device(np.arange(64, dtype=np.float32)), y)
    return y.get()


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_reported_with_its_line_and_the_next_launch_works(planted, name):
    with pytest.raises(DeviceError, match=FAULTS[name][1]) as caught:
        run(planted, name)
    caught.match(f"Kernel {name}.*{place(name)}")
    assert run(planted, "reverse").tolist() == [*range(31, -1, -1), *range(63, 31, -1)]


def test_atomics_and_neighbouring_bytes_are_not_races(planted):
    assert run(planted, "atomic_sum")[0] == 63 * 64 / 2
    assert not run(planted, "bytes").any()


@pytest.mark.spec("GPU-5b")
@pytest.mark.parametrize(
    ("name", "steps_of_each", "atomics"),
    [("reverse", 5, 0), ("atomic_sum", 2, 64), ("copy", 2, 0), ("ldg", 2, 0), ("bytes", 1, 0)],
)
def test_loads_stores_and_barriers_are_counted(planted, name, steps_of_each, atomics):
    run(planted, name)
    work = last_work()
    assert (work.steps, work.atomics) == (64 * steps_of_each, atomics)
    assert work.most_steps_of_a_thread == steps_of_each


def test_a_host_pointer_is_reported(planted):
    host = np.zeros(64, np.float32)
    with pytest.raises(DeviceError, match=f"{place('copy')}: read of .* host pointer"):
        run(planted, "copy", host.ctypes.data)
    with pytest.raises(DeviceError, match="numpy array is in the host's memory"):
        Kernel(planted, "copy").launch(GRID, BLOCK, host, to_device(host))


@pytest.mark.spec("GPU-5a")
def test_freed_memory_is_reported(planted):
    address = DeviceArray.empty((64,), np.float32).address
    with pytest.raises(DeviceError, match=f"{place('copy')}: read of freed memory"):
        run(planted, "copy", address)
    with pytest.raises(DeviceError, match="cuMemcpyAsync was handed freed memory"):
        get_device().copy(np.zeros(1).ctypes.data, address, 4)


def test_memory_that_was_never_written_is_nan():
    assert np.isnan(DeviceArray.empty((5,), np.float32).get()).all()


def test_a_local_array_that_was_never_written_is_nan_in_the_first_block(planted):
    y = run(planted, "unset")
    assert y[0] == 1 and np.isnan(y[1:32]).all()


def test_min_and_max_take_the_pairs_of_types_that_nvcc_does(planted):
    i = np.arange(64)
    assert np.array_equal(run(planted, "mixed_types"), np.minimum(5, i % 32) + np.maximum(i, 6.5))


# Each expression has x[0] = 0.5, x[1] = 4 and x[2] = -2.
INTRINSICS = {
    "__expf(x[0])": math.sqrt(math.e),
    "__exp10f(x[2])": 0.01,
    "__logf(x[1])": 2 * math.log(2),
    "__log2f(x[1])": 2,
    "__log10f(25 * x[1])": 2,
    "__sinf(x[0])": math.sin(0.5),
    "__cosf(x[0])": math.cos(0.5),
    "__tanf(x[0])": math.tan(0.5),
    "__tanhf(x[0])": math.tanh(0.5),
    "(__sincosf(x[0], &sine, &cosine), sine / cosine)": math.tan(0.5),
    "__powf(x[1], x[0] + 1)": 8,
    "__powf(x[2], 2)": math.nan,
    "__saturatef(x[0])": 0.5,
    "__saturatef(x[1])": 1,
    "__saturatef(x[2])": 0,
    "__saturatef(sqrtf(x[2]))": 0,
    "__fdividef(1, 1 + 3)": 0.25,
    "1 / rsqrtf(x[1])": 2,
    "rsqrt(x[1])": 0.5,
    "__fadd_rn(x[0], x[1])": 4.5,
    "__fsub_rn(x[0], x[1])": -3.5,
    "__fmul_rn(x[1], x[2])": -8,
    "__fdiv_rn(x[0], x[1])": 0.125,
    "__fmaf_rn(x[0], x[1], x[1])": 6,
    "__frcp_rn(x[1])": 0.25,
    "__fsqrt_rn(x[1])": 2,
    "__frsqrt_rn(x[1])": 0.5,
    "__ldg(x + 1)": 4,
}
WITH_INTRINSICS = "\n".join(
    [
        "#include <math.h>",
        'extern "C" __global__ void k(const float* x, float* y) {',
        "float sine, cosine;",
        *(f"y[{i}] = {expression};" for i, expression in enumerate(INTRINSICS)),
        "}",
    ]
)


def test_the_common_intrinsics_give_the_values_of_their_functions(tmp_path):
    (tmp_path / "k.cu").write_text(WITH_INTRINSICS)
    x, y = to_device(np.array([0.5, 4, -2], "f")), to_device(np.full(len(INTRINSICS), 99, "f"))
    Kernel(tmp_path / "k.cu", "k").launch((1, 1), (1, 1, 1), x, y)
    assert dict(zip(INTRINSICS, y.get(), strict=True)) == pytest.approx(INTRINSICS, nan_ok=True)


@pytest.mark.needs("nvcc")
def test_nvcc_knows_the_same_intrinsics():
    assert compiler.compile_cubin(WITH_INTRINSICS, {}, "sm_90").read_bytes()


@pytest.mark.parametrize("barrier", ["wait until the tiles", "wait until everyone"])
def test_the_tiled_gemm_needs_each_of_its_barriers(barrier, tmp_path):
    lines = (FOLDER / "gemm.cu").read_text().splitlines()
    (tmp_path / "gemm.cu").write_text("\n".join("" if barrier in line else line for line in lines))
    a, c = to_device(np.ones(16 * 32)), to_device(np.ones(16 * 16))
    with pytest.raises(DeviceError, match=r"gemm\.cu:\d+: .*missing __syncthreads"):
        Kernel(tmp_path / "gemm.cu", "gemm").launch(
            (1, 1), (16, 16, 1), 0, 0, 16, 16, 32, 1.0, a, a, 0.0, c
        )


def test_a_fault_in_a_helper_names_the_kernels_line_too():
    x = to_device(np.ones(3, np.float32))
    with pytest.raises(DeviceError, match=r"map\.cuh:\d+, called from math\.cu:\d+: read"):
        kernel("math.cu", "add")(7, x, x, x)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda x: (3, 1.0, x), "not 3 arguments"),
        (lambda x: (3.0, 1.0, x, x), "`int n` cannot take a float"),
        (lambda x: (3, x, x, x), "`Dtype alpha` cannot take an array"),
        (lambda x: (3, 1.0, 2.0, x), r"`const Dtype\* x` cannot take a float"),
        (lambda x: (3, 1.0, x, to_device(np.ones(3))), r"y` cannot take an array of float64"),
    ],
)
def test_a_launch_checks_its_arguments_against_the_source(arguments, message):
    with pytest.raises(DeviceError, match=message):
        kernel("math.cu", "axpy").launch(GRID, BLOCK, *arguments(to_device(np.ones(3, "f"))))


@pytest.fixture
def function():
    """A kernel as pycuda would hand it over, with its context current."""
    source = '#line 1 "raw.cu"\n\nextern "C" __global__ void raw(int n, float a, float* y) {}'
    with get_device().current():
        yield get_device().driver.load_module(source, {}).get_function("raw")


@pytest.mark.parametrize("formats", ["idP", "iiP", "qfP", "ifi", "if"])
def test_preparing_the_wrong_types_is_reported(function, formats):
    with pytest.raises(DeviceError, match=r"raw\.cu:2: wrong .* \(int32, float32, pointer\)"):
        function.prepare(formats)


@pytest.mark.spec("GPU-5a")
@pytest.mark.parametrize(
    ("grid", "block", "error"),
    [
        ((np.int64(1), 1), (1, 1, 1), TypeError),
        ((1, 1), (np.int32(1), 1, 1), TypeError),
        ((0, 1), (1, 1, 1), DeviceError),
        ((1, 65536), (1, 1, 1), DeviceError),
        ((1, 1, 1, 1), (1, 1, 1), DeviceError),
        ((1, 1), (1025, 1, 1), DeviceError),
        ((1, 1), (32, 33, 1), DeviceError),
        ((1, 1), (1, 1, 65), DeviceError),
    ],
)
def test_a_launch_that_the_driver_would_refuse_is_refused(function, grid, block, error):
    function.prepare("ifP").prepared_async_call((1, 1), (32, 32, 1), None, 0, 0, 0)
    with pytest.raises(error):
        function.prepared_async_call(grid, block, None, 0, 0, 0)


@pytest.mark.spec("GPU-5a")
def test_allocations_and_copies_that_the_driver_would_refuse_are_refused():
    x, host = to_device(np.ones(4)), np.ones(5)
    with pytest.raises(TypeError, match="not int64"):
        x.device.allocate(np.int64(8))
    with pytest.raises(DeviceError, match="0 bytes"):
        x.device.allocate(0)
    with pytest.raises(DeviceError, match="out of bounds"):
        x.device.copy(x.address, host.ctypes.data, 40)
    with x.device.current():
        allocation = x.device.pool.allocate(8)
        allocation.free()
        with pytest.raises(DeviceError, match="freed already"):
            allocation.free()


@pytest.mark.spec("GPU-5a")
def test_a_context_is_current_only_in_the_thread_that_pushed_it():
    device, errors = get_device(), []

    def synchronize():
        with pytest.raises(DeviceError, match="no current context") as caught:
            device.stream.synchronize()
        errors.append(caught)

    with device.current():
        device.stream.synchronize()
        thread = threading.Thread(target=synchronize)
        thread.start()
        thread.join()
    synchronize()
    assert len(errors) == 2


def test_a_kernel_that_does_not_compile_is_reported_with_its_line(tmp_path):
    path = tmp_path / '我的 "kernel".cu'
    text = '// 注释\r\nextern "C" __global__ void k(int n, float* y) {\r\n  y[0] = oops;\r\n}'
    path.write_bytes(text.encode("utf-8-sig"))
    with pytest.raises(DeviceError, match=r'我的 "kernel".cu:3:.*oops'):
        Kernel(path, "k")(1, to_device(np.ones(1, "f")))
    with pytest.raises(DeviceError, match=r'no extern "C" __global__ void axpi.*"axpy"'):
        kernel("math.cu", "axpi")(1, to_device(np.ones(1, "f")))


@pytest.mark.spec("GPU-5a")
def test_a_maximum_of_mixed_types_is_refused_as_nvcc_refuses_it(tmp_path):
    (tmp_path / "k.cu").write_text('extern "C" __global__ void k(float* y) { *y = fmax(*y, 0.0); }')
    with pytest.raises(DeviceError, match=r"k\.cu:1:.*write 0\.0f"):
        Kernel(tmp_path / "k.cu", "k").launch(GRID, BLOCK, to_device(np.ones(1, "f")))


@pytest.mark.spec("GPU-7")
def test_a_source_is_compiled_once_and_again_when_it_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    command = ["g++", "-E", "-P", "-o", "output", "main.cpp"]

    def build(header):
        path = compiler.build({"main.cpp": '#include "a.h"', "a.h": header}, command)
        return path.read_text().strip(), path.stat().st_ino

    first = build("one")
    assert first[0] == "one" and build("two")[0] == "two" and build("one") == first


@pytest.mark.spec("GPU-7")
def test_processes_may_fill_an_empty_cache_at_once(tmp_path):
    program = (
        "from minicaffe.cuda import math_functions as gpu, to_device\n"
        "print(gpu.caffe_gpu_asum(2, to_device([3.0, -4.0])))"
    )
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "a 缓存")}
    processes = [
        subprocess.Popen([sys.executable, "-c", program], env=environment, stdout=-1, stderr=-2)
        for _ in range(3)
    ]
    assert [process.communicate()[0] for process in processes] == [b"7.0\n"] * 3
    assert len(list(tmp_path.glob("*/minicaffe/kernels/*"))) == 2  # the emulator, and reduce.cu


@pytest.mark.spec("GPU-7")
def test_a_cache_that_cannot_be_written_is_one_clear_error(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    with pytest.raises(DeviceError, match="Set XDG_CACHE_HOME"):
        compiler.build({}, ["g++"])


@pytest.mark.spec("GPU-5a")
def test_the_stand_in_for_cublas_stays_inside_allocations():
    x = to_device(np.ones(6))
    claims_more = DeviceArray(x.device, x._memory, x.address, (9,), x.dtype)
    with pytest.raises(DeviceError, match="cuBLAS was handed 72 bytes out of bounds"):
        gpu.caffe_gpu_gemm(False, False, 1, 3, 3, 1, x, claims_more, 0, to_device(np.ones(3)))


@pytest.mark.spec("GPU-5a")
@pytest.mark.parametrize(("a", "b"), [(0, 12), (12, 0), (5, 12)])
def test_the_stand_in_for_cublas_refuses_to_write_over_an_input(a, b):
    x = to_device(np.arange(18.0))
    A, B, C = (Matrix(x[start:].address, 2) for start in (a, b, 0))
    with pytest.raises(DeviceError, match="over one of its own inputs"):
        x.device.call(x.device.blas, Gemm(x.dtype, 1, (2, 3, 2), 1, A, B, 0, C))
    assert x.get().tolist() == list(range(18))


@pytest.mark.spec("GPU-5a")
def test_a_copy_may_end_where_its_source_begins_but_not_overlap_it():
    x = to_device(np.arange(6.0))
    for destination, source in [(x, x[2:]), (x[2:], x)]:
        with pytest.raises(DeviceError, match="ranges that overlap"):
            x.device.copy(destination.address, source.address, 24)
    x.device.copy(x.address, x[3:].address, 24)
    assert x.get().tolist() == [3, 4, 5, 3, 4, 5]
