"""What we need from a GPU's driver, and the real one, which is pycuda.

pycuda has no types, so the `Protocol`s below write down the part of it that we use, under its
own names. The emulator implements them too, and nothing above this module can tell the two apart.
"""

import atexit
import ctypes
import importlib
import shutil
import sys
from collections.abc import Mapping
from typing import Any, Protocol, Self

from minicaffe.cuda.compiler import compile_cubin
from minicaffe.cuda.cublas import Blas, load_cublas
from minicaffe.errors import DeviceError

__all__: list[str] = []


class PrimaryContext(Protocol):
    """A process's session with one GPU. A thread can call the driver between push and pop."""

    def push(self) -> None: ...
    def pop(self) -> None: ...


class Stream(Protocol):
    """A queue of work, which the GPU does in order while the CPU goes on."""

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
    """The way in. All that follows `retain_primary_context` needs that context to be current."""

    Error: type[Exception]
    MemoryError: type[Exception]

    def device_count(self) -> int: ...
    def device_name(self, gpu_id: int) -> str: ...
    def retain_primary_context(self, gpu_id: int) -> PrimaryContext: ...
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
        atexit.register(self._pop_contexts)

    def _pop_contexts(self) -> None:
        """Ctrl-C can come between a push and its pop, and pycuda would abort at exit for that."""
        while self._cuda.Context.get_current() is not None:
            self._cuda.Context.pop()

    def device_count(self) -> int:
        return int(self._cuda.Device.count())

    def device_name(self, gpu_id: int) -> str:
        return str(self._cuda.Device(gpu_id).name())

    def retain_primary_context(self, gpu_id: int) -> PrimaryContext:
        # The primary context is the one that cuBLAS and other libraries use too.
        context: PrimaryContext = self._cuda.Device(gpu_id).retain_primary_context()
        return context

    def create_stream(self) -> Stream:
        stream: Stream = self._cuda.Stream()
        return stream

    def create_pool(self) -> MemoryPool:
        pool: MemoryPool = importlib.import_module("pycuda.tools").DeviceMemoryPool()
        return pool

    def load_module(self, source: str, headers: Mapping[str, str]) -> Module:
        major, minor = self._cuda.Context.get_device().compute_capability()
        cubin = compile_cubin(source, headers, f"sm_{major}{minor}")
        module: Module = self._cuda.module_from_file(str(cubin))
        return module

    def memcpy_async(self, destination: int, source: int, size: int, stream: Stream) -> None:
        if status := self._memcpy(destination, source, size, stream.handle):
            raise DeviceError(f"cuMemcpyAsync failed with CUDA error {status}.")

    def load_blas(self, stream: Stream) -> Blas | None:
        return load_cublas(stream.handle)
