"""pycuda's interface and a stand-in for cuBLAS, over the emulator.

They are as strict as the real ones, so that a program which passes here also runs on a GPU.
"""

import ctypes
import functools
import math
import struct
import threading
from collections.abc import Mapping
from ctypes import c_char_p, c_uint, c_void_p
from pathlib import Path
from typing import Self

import numpy as np

from minicaffe.cuda.cublas import Blas, DType, Gemm, Matrix
from minicaffe.cuda.emulator.runtime import (
    LOCK,
    check_memory,
    compile_kernels,
    runtime,
    source_line,
)
from minicaffe.errors import DeviceError
from minicaffe.typemeta import Array

MEMORY_BYTES = 4 << 30
MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
MAX_THREADS = 1024


class OutOfMemoryError(DeviceError):
    """The emulated device is full."""


class Context(threading.local):
    """The primary context. Each thread must push it before it calls the driver."""

    pushes = 0

    def push(self) -> None:
        self.pushes += 1

    def pop(self) -> None:
        self.pushes -= 1

    def require(self, call: str, *sizes: object) -> None:
        """Refuse a call from a thread with no context, or with sizes that pycuda cannot convert."""
        if not self.pushes:
            raise DeviceError(f"{call} failed: this thread has no current context.")
        for size in sizes:
            if not isinstance(size, int):
                raise TypeError(f"{call} takes sizes as Python ints, not {type(size).__name__}.")


CONTEXT = Context()


class Stream:
    """A queue of work. The emulator does each job at once, so the queue is always empty."""

    handle = 1

    def __init__(self) -> None:
        CONTEXT.require("cuStreamCreate")

    def synchronize(self) -> None:
        CONTEXT.require("cuStreamSynchronize")


class Allocation:
    """Bytes of device memory. `int()` gives their address."""

    def __init__(self, pool: "MemoryPool", address: int, size: int) -> None:
        self._pool, self._address, self._size = pool, address, size

    def __int__(self) -> int:
        return self._address

    def free(self) -> None:
        CONTEXT.require("cuMemFree")
        with LOCK:
            if not self._size:
                raise DeviceError("cuMemFree failed: this memory was freed already.")
            runtime().emulator_free(self._address)
            self._pool.active_bytes -= self._size
            self._size = 0


class MemoryPool:
    """Allocates memory. Unlike a real pool it never reuses any, so that a use after free shows."""

    def __init__(self) -> None:
        CONTEXT.require("DeviceMemoryPool")
        self.active_bytes = 0

    def allocate(self, size: int) -> Allocation:
        CONTEXT.require("cuMemAlloc", size)
        if size <= 0:
            raise DeviceError(f"cuMemAlloc failed: cannot allocate {size} bytes.")
        with LOCK:
            fits = self.active_bytes + size <= MEMORY_BYTES
            address = runtime().emulator_allocate(size) if fits else None
            if not address:
                raise OutOfMemoryError("cuMemAlloc failed: out of memory.")
            self.active_bytes += size
        return Allocation(self, address, size)

    def free_held(self) -> None:
        CONTEXT.require("cuMemFree")


class _EmulatedKernel(ctypes.Structure):
    _fields_ = (
        ("run", c_void_p),
        ("entry", c_void_p),
        ("signature", c_char_p),
        ("library", c_void_p),
        ("shared_begin", c_void_p),
        ("shared_end", c_void_p),
    )


class Function:
    """One kernel."""

    def __init__(self, name: str, kernel: _EmulatedKernel, library: Path) -> None:
        self._name, self._kernel, self._library = name, kernel, library

    def prepare(self, formats: str) -> Self:
        """Take the arguments' types, in `struct`'s letters. A GPU would not check them."""
        given = [_describe(letter) for letter in formats]
        if given != self._parameters():
            raise DeviceError(
                f"Kernel {self._name} at {self._line(self._kernel.entry)}: wrong argument types. "
                f"It takes ({', '.join(self._parameters())}), not ({', '.join(given)})."
            )
        self._pack = struct.Struct(formats).pack
        return self

    def prepared_async_call(
        self, grid: tuple[int, ...], block: tuple[int, int, int], stream: object, *args: object
    ) -> None:
        """Run the kernel once for each thread of each block."""
        CONTEXT.require("cuLaunchKernel", *grid, *block)
        grid = (*grid, 1, 1)[: max(3, len(grid))]
        is_allowed = _fits(grid, MAX_GRID) and _fits(block, MAX_BLOCK)
        if not is_allowed or math.prod(block) > MAX_THREADS:
            raise DeviceError(
                f"Kernel {self._name} cannot be launched as a grid of {grid} blocks of {block} "
                f"threads. Neither may be empty, and a block has at most {MAX_THREADS} threads."
            )
        code = c_void_p()
        shape = (c_uint * 3)(*grid), (c_uint * 3)(*block)
        with LOCK:
            fault = runtime().emulator_launch(
                ctypes.byref(self._kernel), *shape, self._pack(*args), ctypes.byref(code)
            )
        if fault:
            # `code` is where a check would return to, which is just past the line that it checks.
            place = f" at {self._line(code.value - 1)}" if code.value else ""
            raise DeviceError(f"Kernel {self._name}{place}: {fault.decode()}.")

    def _parameters(self) -> list[str]:
        """Describe the parameters as the compiler saw them. A struct counts as its ints."""
        signature, described = self._kernel.signature, []
        for kind, size in zip(signature[::2].decode(), signature[1::2], strict=True):
            name = {"P": "pointer", "f": f"float{8 * size}", "i": f"int{8 * size}"}.get(kind)
            described += [name] if name else ["int32"] * (size // 4)
        return described

    def _line(self, code: int) -> str:
        return source_line(self._library, code - self._kernel.library)


def _describe(letter: str) -> str:
    kind = "float" if letter in "fd" else "int"
    return "pointer" if letter == "P" else f"{kind}{8 * struct.calcsize(letter)}"


def _fits(shape: tuple[int, ...], limits: tuple[int, int, int]) -> bool:
    return len(shape) == 3 and all(1 <= shape[axis] <= limits[axis] for axis in range(3))


class Module:
    """The kernels of one source file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._library = ctypes.CDLL(str(path))

    def get_function(self, name: str) -> Function:
        CONTEXT.require("cuModuleGetFunction")
        try:
            kernel = _EmulatedKernel.in_dll(self._library, f"emulated_{name}")
        except ValueError:
            raise DeviceError(f'There is no extern "C" __global__ void {name}.') from None
        return Function(name, kernel, self._path)


def multiply(gemm: Gemm) -> None:
    """The stand-in for cuBLAS, whose source is closed. numpy computes, on the emulator's memory."""
    CONTEXT.require("cublasGemm")
    (m, n, k), view = gemm.sizes, functools.partial(_view, gemm.dtype, gemm.batch)
    with LOCK, np.errstate(all="ignore"):
        a, b, result = view(gemm.a, m, k), view(gemm.b, k, n), view(gemm.c, m, n)
        if np.shares_memory(result, a) or np.shares_memory(result, b):
            raise DeviceError("cuBLAS was asked to write a product over one of its own inputs.")
        product = gemm.alpha * (a @ b)
        result[...] = product + gemm.beta * result if gemm.beta else product


def _view(dtype: DType, batch: int, matrix: Matrix, rows: int, columns: int) -> Array:
    """Return a batch of op(matrix), each of rows x columns. It must lie inside an allocation."""
    if matrix.transposed:
        return _view(dtype, batch, matrix._replace(transposed=False), columns, rows).swapaxes(1, 2)
    if min(batch, rows, columns) < 1 or matrix.leading < rows:
        raise DeviceError(f"cuBLAS was handed {rows} x {columns} values in {matrix}.")
    size = ((batch - 1) * matrix.stride + (columns - 1) * matrix.leading + rows) * dtype.itemsize
    check_memory("cuBLAS", matrix.address, size)
    memory = memoryview((ctypes.c_char * size).from_address(matrix.address))
    strides = [step * dtype.itemsize for step in (matrix.stride, 1, matrix.leading)]
    return np.ndarray((batch, rows, columns), dtype, memory, strides=strides)


class Emulator:
    """A `Driver` with one device, whose work is done by the CPU."""

    Error: type[Exception] = DeviceError
    MemoryError: type[Exception] = OutOfMemoryError
    create_stream, create_pool = Stream, MemoryPool

    def device_count(self) -> int:
        return 1

    def device_name(self, gpu_id: int) -> str:
        return "the CUDA emulator"

    def retain_primary_context(self, gpu_id: int) -> Context:
        return CONTEXT

    def is_current(self, context: object) -> bool:
        return bool(CONTEXT.pushes)

    def check_compiler(self) -> None:
        runtime()

    def load_module(self, source: str, headers: Mapping[str, str]) -> Module:
        CONTEXT.require("cuModuleLoad")
        return Module(compile_kernels(source, headers))

    def memcpy_async(self, destination: int, source: int, size: int, stream: object) -> None:
        CONTEXT.require("cuMemcpyAsync", destination, source, size)
        if abs(destination - source) < size:
            raise DeviceError("cuMemcpyAsync was asked to copy between ranges that overlap.")
        with LOCK:
            check_memory("cuMemcpyAsync", destination, size, may_be_host=True)
            check_memory("cuMemcpyAsync", source, size, may_be_host=True)
            ctypes.memmove(destination, source, size)

    def load_blas(self, stream: object) -> Blas:
        return multiply
