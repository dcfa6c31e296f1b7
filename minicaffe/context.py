"""Context: one device, as tensors and operators see it.

Devices differ in how memory is allocated and copied, how arithmetic is done, and whether a call
has finished when it returns. A context puts all of that behind one interface, so that nothing
above it needs to know which device it is on. `minicaffe.cuda` has the second implementation.
"""

import importlib
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

import numpy as np

from minicaffe import math_functions as cpu
from minicaffe.errors import DeviceError
from minicaffe.im2col import Piece, Window, col2im, im2col
from minicaffe.proto import caffe2_pb2
from minicaffe.proto.caffe2_pb2 import DeviceOption
from minicaffe.registry import Registry
from minicaffe.typemeta import Array, TypeMeta

__all__ = ["Buffer", "MathFunctions", "Context", "CPUContext", "create_context", "seed"]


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


ArrayT = TypeVar("ArrayT", bound=Buffer)


@dataclass(frozen=True)
class MathFunctions(Generic[ArrayT]):
    """A device's math functions. `minicaffe.math_functions` says what each one does."""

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
    im2col: Callable[[ArrayT, Window, Piece, ArrayT], None]
    col2im: Callable[[ArrayT, Window, Piece, ArrayT], None]


class _Seed:
    """The seed of every context that has none of its own, and a supply of stream numbers."""

    def __init__(self, value: int | None) -> None:
        self.entropy = np.random.SeedSequence(value).entropy
        self.streams = itertools.count()


_seed = _Seed(None)


def seed(value: int | None) -> None:
    """Make what follows repeatable: the same calls after the same seed give the same numbers."""
    global _seed
    _seed = _Seed(value)


class Context(ABC, Generic[ArrayT]):
    """One device. Each operator has a context of its own, and so a generator of its own.

    That is why threads cannot change which random numbers an operator gets. Contexts with one
    `random_seed` draw the same numbers, unless their `stream` differs.
    """

    device_type: ClassVar[str]
    # The most elements that an operator should use as working space at a time.
    scratch_limit: ClassVar[int] = 1 << 20
    math: MathFunctions[ArrayT]

    def __init__(self, option: DeviceOption | None = None, stream: int = 0) -> None:
        self.option = option or DeviceOption()
        self._stream = stream if self.option.HasField("random_seed") else next(_seed.streams)
        self._rng: np.random.Generator | None = None
        self._seeded_by = _seed

    @property
    def device(self) -> str:
        """The name of the memory that this context uses. Contexts that share it share tensors."""
        return self.device_type

    @property
    def rng(self) -> np.random.Generator:
        """The random generator. It starts again when `minicaffe.seed` is called."""
        own_seed = self.option.HasField("random_seed")
        if self._rng is None or (self._seeded_by is not _seed and not own_seed):
            entropy = self.option.random_seed if own_seed else _seed.entropy
            start = np.random.SeedSequence(entropy, spawn_key=[self._stream])
            self._rng, self._seeded_by = np.random.default_rng(start), _seed
        return self._rng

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


CONTEXTS: Registry[type[Context[Any]]] = Registry("device")


@CONTEXTS.entry("CPU")
class CPUContext(Context[Array]):
    """The host: numpy's memory, and numpy's BLAS."""

    device_type = "CPU"
    math = MathFunctions[Array](
        gemm=cpu.caffe_cpu_gemm,
        gemv=cpu.caffe_cpu_gemv,
        axpy=cpu.caffe_axpy,
        axpby=cpu.caffe_cpu_axpby,
        scal=cpu.caffe_scal,
        scale=cpu.caffe_cpu_scale,
        add_scalar=cpu.caffe_add_scalar,
        dot=cpu.caffe_cpu_dot,
        asum=cpu.caffe_cpu_asum,
        set=cpu.caffe_set,
        copy=cpu.caffe_copy,
        add=cpu.caffe_add,
        sub=cpu.caffe_sub,
        mul=cpu.caffe_mul,
        div=cpu.caffe_div,
        maximum=cpu.caffe_maximum,
        exp=cpu.caffe_exp,
        log=cpu.caffe_log,
        abs=cpu.caffe_abs,
        sqr=cpu.caffe_sqr,
        sqrt=cpu.caffe_sqrt,
        sign=cpu.caffe_cpu_sign,
        powx=cpu.caffe_powx,
        add_bias=cpu.caffe_add_bias,
        sum_channels=cpu.caffe_sum_channels,
        rng_uniform=cpu.caffe_rng_uniform,
        rng_gaussian=cpu.caffe_rng_gaussian,
        rng_bernoulli=cpu.caffe_rng_bernoulli,
        im2col=im2col,
        col2im=col2im,
    )

    def New(self, meta: TypeMeta, count: int) -> Array:
        try:
            return np.empty(count, meta.dtype)
        except MemoryError as error:
            raise DeviceError(f"Out of memory: {count * meta.itemsize:,} bytes.") from error

    def Copy(self, count: int, source: Buffer, target: Buffer) -> None:
        if not (isinstance(source, np.ndarray) and isinstance(target, np.ndarray)):
            raise DeviceError("The CPU cannot reach device memory: copy with the device's context.")
        cpu.caffe_copy(count, source, target)

    def SwitchToDevice(self) -> AbstractContextManager[object]:
        # On every device, an overflow gives inf and 0/0 gives NaN, without a word.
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
