"""Context: one device, as tensors and operators see it.

Devices differ in how memory is allocated and copied, how arithmetic is done, and whether a call
has finished when it returns. A context puts all of that behind one interface, so that nothing
above it needs to know which device it is on. `minicaffe.cuda` has the second implementation.
"""

import importlib
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import Any, ClassVar, Generic

import numpy as np

from minicaffe._support.math_table import CPU_MATH, Buffer, MathFunctions
from minicaffe._support.math_table import ArrayT as ArrayT
from minicaffe._support.seeds import RandomSource, seed
from minicaffe.errors import DeviceError
from minicaffe.math_functions import caffe_copy
from minicaffe.proto import caffe2_pb2
from minicaffe.proto.caffe2_pb2 import DeviceOption
from minicaffe.registry import Registry
from minicaffe.typemeta import Array, TypeMeta

__all__ = ["Buffer", "MathFunctions", "Context", "CPUContext", "create_context", "seed"]


class Context(ABC, Generic[ArrayT]):
    """One device: its memory, its arithmetic and its random numbers.

    Each operator has a context of its own, and so a random generator of its own. That is why
    threads cannot change which numbers an operator gets. Contexts with one `random_seed` draw the
    same numbers unless their `stream` differs: that is a generator's index, not a CUDA stream.
    """

    device_type: ClassVar[str]
    math: MathFunctions[ArrayT]  # gemm, axpy and the rest, for this device's arrays
    # The most elements that an operator should use as working space at a time.
    scratch_limit: ClassVar[int] = 1 << 20

    def __init__(self, option: DeviceOption | None = None, stream: int = 0) -> None:
        self.option = option or DeviceOption()
        own_seed = self.option.random_seed if self.option.HasField("random_seed") else None
        self.__random = RandomSource(own_seed, stream)

    @abstractmethod
    def New(self, meta: TypeMeta, count: int) -> ArrayT:
        """Allocate `count` elements as a flat buffer. Numbers start as whatever was there."""

    @abstractmethod
    def Copy(self, count: int, source: Buffer, target: Buffer) -> None:
        """Copy elements. Either side may be on this device or on the host."""

    @abstractmethod
    def SwitchToDevice(self) -> AbstractContextManager[object]:
        """Return a context manager, inside which this thread may compute on the device."""

    @abstractmethod
    def FinishDeviceComputation(self) -> None:
        """Wait until all the work that was given to the device is done."""

    @property
    def device(self) -> str:
        """The name of the memory that this context uses. Contexts that share it share tensors."""
        return self.device_type

    @property
    def rng(self) -> np.random.Generator:
        """The random generator. It starts again when `minicaffe.seed` is called."""
        return self.__random.generator()


CONTEXTS: Registry[type[Context[Any]]] = Registry("device")


@CONTEXTS.entry("CPU")
class CPUContext(Context[Array]):
    """The host: numpy's memory, and numpy's BLAS."""

    device_type = "CPU"
    math = CPU_MATH

    def New(self, meta: TypeMeta, count: int) -> Array:
        try:
            return np.empty(count, meta.dtype)
        except MemoryError as error:
            raise DeviceError(f"Out of memory: {count * meta.itemsize:,} bytes.") from error

    def Copy(self, count: int, source: Buffer, target: Buffer) -> None:
        if not (isinstance(source, np.ndarray) and isinstance(target, np.ndarray)):
            raise DeviceError("The CPU cannot reach device memory: copy with the device's context.")
        caffe_copy(count, source, target)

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
