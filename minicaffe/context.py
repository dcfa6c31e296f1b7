"""Context: one device, as tensors and operators see it.

Devices differ in how memory is allocated and copied, how arithmetic is done, and whether a call
has finished when it returns. A context puts all of that behind one interface, so that nothing
above it needs to know which device it is on. The CPU's context is here.

`minicaffe.cuda` has the GPU's, for the GPU that an option's `device_id` names. Each GPU has one
queue of work, which all contexts and threads share and which it does in order. So an operator may
return as soon as its work is in the queue: the next one's comes after, and so does any reuse of
memory that is freed. Only a call that gives the host a result waits, as a fetch or `dot` does, and
that is where an error in queued work is raised. Any thread may call a context at any time.

`CopyCPUToGPU` and `CopyGPUToCPU` are operators of the GPU, which call its `Copy`. A tensor goes
from one GPU to another by way of the host, and so needs both.
"""

import importlib
import itertools
import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields
from types import ModuleType
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

import numpy as np

from minicaffe import math_functions
from minicaffe.errors import DeviceError
from minicaffe.proto import caffe2_pb2
from minicaffe.proto.caffe2_pb2 import DeviceOption
from minicaffe.registry import Registry
from minicaffe.typemeta import Array, TypeMeta

__all__ = ["Buffer", "ArrayT", "MathFunctions", "Context", "CPUContext", "create_context", "seed"]


class Buffer(Protocol):
    """Contiguous memory on any device: a numpy array, without its arithmetic."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def size(self) -> int: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def reshape(self, shape: tuple[int, ...], /) -> "Buffer": ...
    def __getitem__(self, rows: slice, /) -> Self: ...


ArrayT = TypeVar("ArrayT", bound=Buffer)  # one device's kind of buffer: on the CPU, a numpy array


@dataclass
class MathFunctions(Generic[ArrayT]):
    """A device's math functions, by short names. `math_functions.py` says what each one does."""

    gemm: Callable[[bool, bool, int, int, int, float, ArrayT, ArrayT, float, ArrayT], None]
    gemv: Callable[[bool, int, int, float, ArrayT, ArrayT, float, ArrayT], None]
    axpy: Callable[[int, float | ArrayT, ArrayT, ArrayT], None]
    axpby: Callable[[int, float | ArrayT, ArrayT, float, ArrayT], None]
    scal: Callable[[int, float | ArrayT, ArrayT], None]
    scale: Callable[[int, float | ArrayT, ArrayT, ArrayT], None]
    add_scalar: Callable[[int, float, ArrayT], None]
    dot: Callable[[int, ArrayT, ArrayT], float]
    asum: Callable[[int, ArrayT], float]
    set: Callable[[int, float, ArrayT], None]
    copy: Callable[[int, ArrayT, ArrayT], None]
    add: Callable[[int, ArrayT, ArrayT, ArrayT], None]
    sub: Callable[[int, ArrayT, ArrayT, ArrayT], None]
    mul: Callable[[int, ArrayT, ArrayT, ArrayT], None]
    div: Callable[[int, ArrayT, ArrayT, ArrayT], None]
    maximum: Callable[[int, ArrayT, ArrayT, ArrayT], None]
    exp: Callable[[int, ArrayT, ArrayT], None]
    log: Callable[[int, ArrayT, ArrayT], None]
    abs: Callable[[int, ArrayT, ArrayT], None]
    sqr: Callable[[int, ArrayT, ArrayT], None]
    sqrt: Callable[[int, ArrayT, ArrayT], None]
    sign: Callable[[int, ArrayT, ArrayT], None]
    powx: Callable[[int, ArrayT, float, ArrayT], None]
    add_bias: Callable[[int, int, int, ArrayT, ArrayT], None]
    sum_channels: Callable[[int, int, int, ArrayT, ArrayT], None]
    rng_uniform: Callable[[int, float, float, ArrayT, np.random.Generator], None]
    rng_gaussian: Callable[[int, float, float, ArrayT, np.random.Generator], None]
    rng_bernoulli: Callable[[int, float, ArrayT, np.random.Generator], None]
    # Only convolutions use these two. `im2col.py` explains them, and fills in the CPU's.
    im2col: Callable[[ArrayT, Any, Any, ArrayT], None] = NotImplemented
    col2im: Callable[[ArrayT, Any, Any, ArrayT], None] = NotImplemented

    @classmethod
    def found_in(cls, module: ModuleType, device: str) -> Self:
        """Fill the table from a module: gemm is its `caffe_cpu_gemm`, axpy its `caffe_axpy`..."""
        table = {}
        for name in (field.name for field in fields(cls)):
            for long_name in (f"caffe_{name}", f"caffe_{device}_{name}", f"{name}_{device}"):
                if hasattr(module, long_name):
                    table[name] = getattr(module, long_name)
        return cls(**table)


class Seed:
    """The seed of all contexts that have none of their own. Each gets an index, to differ by."""

    def __init__(self, value: int | None) -> None:
        self.value, self.entropy = value, np.random.SeedSequence(value).entropy
        self._indexes, self._highest = itertools.count(), -1
        self._kept: Counter[int] = Counter()  # the indexes of contexts from before this seed

    def new_index(self) -> int:
        """Return an index for a new context."""
        self._highest = index = next(i for i in self._indexes if i not in self._kept)
        return index

    def keep(self, index: int) -> list[int]:
        """Return an older context's key: its index, and a count of any others with that index."""
        others = self._kept[index] + (1 if index <= self._highest else 0)
        self._kept[index] += 1
        return [index, others] if others else [index]


_seed = Seed(None)


def seed(value: int | None) -> None:
    """Make what follows repeatable: the same calls after the same seed give the same numbers."""
    global _seed
    _seed = Seed(value)


if hasattr(os, "register_at_fork"):  # with no seed, forked workers must not all draw alike
    os.register_at_fork(after_in_child=lambda: seed(None) if _seed.value is None else None)


class Context(ABC, Generic[ArrayT]):
    """One device: its memory, its arithmetic and its random numbers.

    Each operator has a context of its own, and so a random generator of its own. That is why
    threads cannot change which numbers an operator gets. One `random_seed` gives many streams of
    random numbers, and `stream` says which of them this context draws. (It is no CUDA stream.)
    """

    device_type: ClassVar[str]  # "CPU" or "CUDA"
    math: MathFunctions[ArrayT]  # gemm, axpy and the rest, for this device's arrays
    # The most elements that an operator should use as working space at a time.
    scratch_limit: ClassVar[int] = 1 << 20

    def __init__(self, option: DeviceOption | None = None, stream: int = 0) -> None:
        self.option = option or DeviceOption()
        self._has_own_seed = self.option.HasField("random_seed")
        self._index = stream if self._has_own_seed else _seed.new_index()
        self._seed = _seed  # so that we can tell when `seed` has been called again
        self._rng: np.random.Generator | None = None

    @abstractmethod
    def New(self, meta: TypeMeta, count: int) -> ArrayT:
        """Allocate `count` elements as a flat buffer. Numbers start as whatever was there."""

    @abstractmethod
    def Copy(self, count: int, source: Buffer, target: Buffer) -> None:
        """Copy elements. An array on the host has been read, or filled, when this returns."""

    @abstractmethod
    def SwitchToDevice(self) -> AbstractContextManager[object]:
        """Return a context manager that switches this thread to the device, and then back.

        Such blocks may nest. `New` and `Copy` need none, since they switch by themselves.
        """

    @abstractmethod
    def FinishDeviceComputation(self) -> None:
        """Wait until all the work that was given to the device is done."""

    @classmethod
    def release_memory(cls) -> None:
        """Give back to the system any memory that is being kept for reuse. The CPU keeps none."""

    @property
    def device(self) -> str:
        """Whose memory this is: "CPU", or "CUDA:0" for a GPU. Equal names can share tensors."""
        return self.device_type

    @property
    def rng(self) -> np.random.Generator:
        """The random generator. It starts again when `minicaffe.seed` is called."""
        reseeded = not self._has_own_seed and self._seed is not _seed
        if self._rng is None or reseeded:
            entropy = self.option.random_seed if self._has_own_seed else _seed.entropy
            key = _seed.keep(self._index) if reseeded else [self._index]
            self._rng = np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=key))
            self._seed = _seed
        return self._rng


CONTEXTS: Registry[type[Context[Any]]] = Registry("device")


@CONTEXTS.entry("CPU")
class CPUContext(Context[Array]):
    """The host: numpy's memory, and numpy's BLAS."""

    device_type = "CPU"
    math = MathFunctions[Array].found_in(math_functions, "cpu")

    def New(self, meta: TypeMeta, count: int) -> Array:
        try:
            return np.empty(count, meta.dtype)
        except MemoryError as error:
            raise DeviceError(f"Out of memory: {count * meta.itemsize:,} bytes.") from error

    def Copy(self, count: int, source: Buffer, target: Buffer) -> None:
        if not (isinstance(source, np.ndarray) and isinstance(target, np.ndarray)):
            raise DeviceError("The CPU cannot reach device memory: copy with the device's context.")
        math_functions.caffe_copy(count, source, target)

    def SwitchToDevice(self) -> AbstractContextManager[object]:
        # On every device, an overflow gives inf and 0/0 gives NaN, without a warning.
        return np.errstate(all="ignore")

    def FinishDeviceComputation(self) -> None:
        """On the CPU, a call has finished when it returns."""


HOST = CPUContext()


def create_context(option: DeviceOption | None = None, stream: int = 0) -> Context[Any]:
    """Make a context for the device that an option names. No option means the CPU."""
    device_type = option.device_type if option is not None else caffe2_pb2.PROTO_CPU
    names: dict[int, str] = {number: name for name, number in caffe2_pb2.DeviceTypeProto.items()}
    name = names.get(device_type, str(device_type)).removeprefix("PROTO_")
    if name == "CUDA":
        importlib.import_module("minicaffe.cuda")  # it registers itself, and its operators
    return CONTEXTS.Get(name)(option, stream)
