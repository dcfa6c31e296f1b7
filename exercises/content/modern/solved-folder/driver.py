"""The GPU's driver: allocate, copy, compile and launch. This file is given.

The calls are pycuda's, and on an NVIDIA card pycuda carries them out. Without a card they go to
minicaffe's emulator, which runs CUDA C on the processor and checks every load and store. Three
names are not pycuda's: `choose`, `is_emulated` and `counting`.
"""

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self, SupportsInt
from unittest import mock

import numpy as np
from numpy.typing import NDArray

from minicaffe.cuda.device import Device, get_device
from minicaffe.cuda.emulator import Emulator, last_work
from minicaffe.cuda.emulator.runtime import check_memory
from minicaffe.errors import DeviceError

_chosen: list[Device] = []


def choose(emulator_first: bool = False) -> bool:
    """Take a card or the emulator, whichever works first. Say whether either does.

    This is done by itself at the first use. MINICAFFE_CUDA=emulate rules a card out.
    """
    setting = os.environ.get("MINICAFFE_CUDA", "")
    for mode in ["emulate", setting] if emulator_first else [setting, "emulate"]:
        with mock.patch.dict(os.environ, MINICAFFE_CUDA=mode), contextlib.suppress(DeviceError):
            _chosen[:] = [get_device()]
            return True
    return False


def _device() -> Device:
    if not _chosen and not choose():
        raise DeviceError("There is no NVIDIA card here, and the emulator needs Linux with g++.")
    return _chosen[0]


def is_emulated() -> bool:
    """Say whether the emulator stands in for a card."""
    return isinstance(_device().driver, Emulator)


class DeviceAllocation:
    """Bytes on the device. `int()` gives their address. They are freed when this object goes."""

    def __init__(self, nbytes: int) -> None:
        self._memory = _device().allocate(nbytes)

    def __int__(self) -> int:
        return self._memory.address


def mem_alloc(nbytes: int) -> DeviceAllocation:
    """Return new memory, whose contents are undefined."""
    return DeviceAllocation(nbytes)


def memcpy_htod(destination: SupportsInt, source: NDArray[Any]) -> None:
    """Copy all the bytes of an array from the host to an address on the device."""
    _check_copy("memcpy_htod", destination, source)
    _device().copy(int(destination), source.ctypes.data, source.nbytes)
    _count(to_device=source.nbytes)


def memcpy_dtoh(destination: NDArray[Any], source: SupportsInt) -> None:
    """Wait for the device, and fill an array on the host from an address on the device."""
    _check_copy("memcpy_dtoh", source, destination)
    _device().copy(destination.ctypes.data, int(source), destination.nbytes)
    _device().wait()
    _count(to_host=destination.nbytes)


def _check_copy(call: str, address: SupportsInt, array: NDArray[Any]) -> None:
    if isinstance(address, np.ndarray) or not isinstance(array, np.ndarray):
        raise TypeError(f"{call} takes a numpy array and an address. The destination comes first.")
    if not array.flags.c_contiguous:
        raise ValueError(f'{call} needs an array with no gaps: np.array(x, order="C") is one.')
    if is_emulated():
        check_memory(call, int(address), array.nbytes)


class SourceModule:
    """CUDA C, compiled."""

    def __init__(self, source: str) -> None:
        self._source = source
        # Without extern "C", C++ would put the types of a kernel's parameters into its name.
        code = re.sub(r'(extern +"C" +)?__global__', 'extern "C" __global__', source)
        with _quoting_from(source):
            self._module = _device().call(_device().driver.load_module, f"{_START}\n{code}", {})
        _count(compiled=[source])

    def get_function(self, name: str) -> "Function":
        return Function(_device().call(self._module.get_function, name), self._source)


class Function:
    """A kernel. Call `prepare` before `prepared_call`."""

    def __init__(self, function: Any, source: str) -> None:
        self._function, self._source, self._types = function, source, ""

    def prepare(self, types: str) -> Self:
        """Give a letter for each argument: i for an int, f for a float, P for a pointer."""
        with _quoting_from(self._source):
            self._function.prepare(types)
        self._types = types
        return self

    def prepared_call(self, grid: tuple[int, ...], block: tuple[int, int, int], *args: Any) -> None:
        """Launch a grid of (x, y) or (x, y, z) blocks, each of (x, y, z) threads."""
        if len(args) != len(self._types):
            raise TypeError(f"There are {len(args)} arguments for prepare({self._types!r}).")
        values = [int(arg) if isinstance(arg, DeviceAllocation) else arg for arg in args]
        launch = self._function.prepared_async_call
        with _quoting_from(self._source):
            _device().call(launch, grid, block, _device().stream, *values)
        _count(launches=1)
        if is_emulated():
            work = last_work()
            _count(
                bytes_moved=work.bytes_read + work.bytes_written,
                bank_conflicts=work.bank_conflicts,
                longest_thread=work.most_steps_of_a_thread,
            )


_START = '#line 1 "source"'


@contextlib.contextmanager
def _quoting_from(source: str) -> Iterator[None]:
    """Show the line that an error is about. The source may be generated, and be in no file."""
    try:
        yield
    except DeviceError as error:
        lines, place = source.splitlines(), r"\bsource[:(](\d+)\)?"
        numbers = dict.fromkeys(int(number) for number in re.findall(place, str(error)))
        quoted = [f"{n:4} | {lines[n - 1].strip()}" for n in numbers if 0 < n <= len(lines)]
        message = re.sub(place, r"line \1", str(error))
        raise DeviceError("\n".join([message, *quoted])) from None


@dataclass
class Counts:
    """What the device has been asked to do. Only the emulator fills in the last three."""

    to_device: int = 0  # bytes copied
    to_host: int = 0
    compiled: list[str] = field(default_factory=list)  # the source of each module
    launches: int = 0
    bytes_moved: int = 0  # by kernels, to and from global memory, in whole sectors
    bank_conflicts: int = 0
    longest_thread: int = 0  # its loads, stores and barriers, added up over the launches


_counting: list[Counts] = []


@contextlib.contextmanager
def counting() -> Iterator[Counts]:
    """Count what happens inside `with counting() as counts:`."""
    _counting.append(Counts())
    try:
        yield _counting[-1]
    finally:
        _counting.pop()


def _count(**amounts: int | list[str]) -> None:
    for counts in _counting:
        for name, amount in amounts.items():
            vars(counts)[name] += amount
