"""What we need from a GPU's driver, and the real one, which is pycuda.

pycuda has no types, so the `Protocol`s below write down the part of it that we use, under its
own names. The emulator implements them too, and nothing above this module can tell the two apart.
"""

import atexit
import ctypes
import importlib
import os
import shutil
import sys
from collections.abc import Mapping
from typing import Any, Protocol, Self, cast

from minicaffe.cuda.compiler import architecture_for, compile_cubin
from minicaffe.cuda.cublas import Blas, load_cublas
from minicaffe.errors import DeviceError


class PrimaryContext(Protocol):
    """A process's session with one GPU. A thread can call the driver between push and pop."""

    def push(self) -> None: ...
    def pop(self) -> None: ...


class Stream(Protocol):
    """A CUDA stream: a queue of work, which the GPU does in order while the CPU goes on."""

    @property
    def handle(self) -> int: ...
    def synchronize(self) -> None: ...


class Allocation(Protocol):
    """Bytes of device memory. `int()` gives their address."""

    def __int__(self) -> int: ...
    def free(self) -> None: ...


class MemoryPool(Protocol):
    """Keeps freed memory for the next request, since the driver's own free waits for the GPU."""

    def allocate(self, size: int, /) -> Allocation: ...
    def free_held(self) -> None: ...


class Function(Protocol):
    """A kernel. `prepare` gives its parameters' types, in the letters of the `struct` module."""

    def prepare(self, formats: str, /) -> Self: ...
    def prepared_async_call(
        self, grid: tuple[int, ...], block: tuple[int, int, int], stream: Stream, /, *args: object
    ) -> None: ...


class Module(Protocol):
    """The compiled kernels of one source file."""

    def get_function(self, name: str, /) -> Function: ...


class Driver(Protocol):
    """The driver's own functions. Those after `is_current` need a context to be current."""

    Error: type[Exception]
    MemoryError: type[Exception]

    def device_count(self) -> int: ...
    def device_name(self, gpu_id: int) -> str: ...
    def retain_primary_context(self, gpu_id: int) -> PrimaryContext: ...
    def is_current(self, context: PrimaryContext) -> bool: ...
    def check_compiler(self) -> None: ...
    def create_stream(self) -> Stream: ...
    def create_pool(self) -> MemoryPool: ...
    def load_module(self, source: str, headers: Mapping[str, str]) -> Module: ...
    def memcpy_async(self, destination: int, source: int, size: int, stream: Stream) -> None: ...
    def load_blas(self, stream: Stream) -> Blas | None: ...


# cuMemcpyAsync(destination, source, bytes, stream), which pycuda does not wrap.
MEMCPY_PARAMETERS = (ctypes.c_uint64, ctypes.c_uint64, ctypes.c_size_t, ctypes.c_void_p)


def unavailable(reason: str) -> DeviceError:
    """Make the one line that says why there is no CUDA."""
    return DeviceError(
        f"CUDA is not available: {reason}. "
        "With MINICAFFE_CUDA=emulate, the kernels run on the CPU instead."
    )


def _start_pycuda() -> Any:
    """Import and start pycuda, or say whether it, the driver or a GPU is missing."""
    try:
        importlib.import_module("pycuda")
    except ImportError as error:
        raise unavailable('pycuda is not installed (it is in the "cuda" extra)') from error
    try:
        cuda = importlib.import_module("pycuda.driver")
    except ImportError as error:
        raise unavailable(f"pycuda cannot load the NVIDIA driver ({error})") from error
    try:
        cuda.init()
    except cuda.Error as error:
        raise unavailable(f"the NVIDIA driver finds no GPU that it can use ({error})") from error
    if not shutil.which("nvcc"):
        raise unavailable("nvcc, which compiles the kernels, is not on the PATH")
    return cuda


class Pycuda:
    """The `Driver` of real GPUs."""

    def __init__(self) -> None:
        self._cuda = _start_pycuda()
        self.Error: type[Exception] = self._cuda.Error
        self.MemoryError: type[Exception] = self._cuda.MemoryError
        library = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        self._memcpy = library.cuMemcpyAsync
        self._memcpy.argtypes = MEMCPY_PARAMETERS
        self._process = os.getpid()
        atexit.register(self._pop_contexts)

    def _pop_contexts(self) -> None:
        """pycuda aborts the process if it ends with a context that was pushed and not popped."""
        while self._cuda.Context.get_current() is not None:
            self._cuda.Context.pop()

    def device_count(self) -> int:
        return int(self._cuda.Device.count())

    def device_name(self, gpu_id: int) -> str:
        return str(self._cuda.Device(gpu_id).name())

    def retain_primary_context(self, gpu_id: int) -> PrimaryContext:
        # The primary context is the one that cuBLAS and other libraries use too.
        return cast(PrimaryContext, self._cuda.Device(gpu_id).retain_primary_context())

    def is_current(self, context: PrimaryContext) -> bool:
        if os.getpid() != self._process:
            raise DeviceError(
                "This process is a fork of one that had started CUDA, so it cannot use a GPU. "
                'Start processes with multiprocessing.get_context("spawn").'
            )
        return self._cuda.Context.get_current() is context

    def check_compiler(self) -> None:
        """Load an empty kernel, so that a toolkit that does not fit is not blamed on a real one."""
        try:
            self.load_module('extern "C" __global__ void empty() {}', {})
        except DeviceError as error:
            raise unavailable(" ".join(str(error).split())) from error
        except self.Error as error:
            version = self._cuda.get_driver_version()  # 12040 is 12.4
            raise unavailable(
                f"the driver cannot load what nvcc compiles ({error}). Update the driver, "
                f"or use the nvcc of CUDA {version // 1000}.{version % 1000 // 10} or older"
            ) from error

    def create_stream(self) -> Stream:
        return cast(Stream, self._cuda.Stream())

    def create_pool(self) -> MemoryPool:
        return cast(MemoryPool, importlib.import_module("pycuda.tools").DeviceMemoryPool())

    def load_module(self, source: str, headers: Mapping[str, str]) -> Module:
        major, minor = self._cuda.Context.get_device().compute_capability()
        cubin = compile_cubin(source, headers, architecture_for(10 * major + minor))
        return cast(Module, self._cuda.module_from_file(str(cubin)))

    def memcpy_async(self, destination: int, source: int, size: int, stream: Stream) -> None:
        if status := self._memcpy(destination, source, size, stream.handle):
            raise DeviceError(f"cuMemcpyAsync failed with CUDA error {status}.")

    def load_blas(self, stream: Stream) -> Blas | None:
        return load_cublas(stream.handle, self._cuda.get_driver_version() // 1000)
