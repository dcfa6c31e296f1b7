"""One GPU, as this process sees it: its context, its stream, its memory and its cuBLAS.

All work for a device goes on one stream, whichever thread asks for it. The GPU does that work in
order, so an operator need not wait for the one before it: the CPU runs ahead, filling the queue,
and waits only when it wants a result.
"""

import ctypes
import functools
import operator
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from minicaffe.cuda.cublas import Blas
from minicaffe.cuda.driver import Allocation, Driver, Pycuda, unavailable
from minicaffe.cuda.emulator import Emulator
from minicaffe.errors import DeviceError, OperatorError, quote
from minicaffe.interrupts import uninterrupted

T = TypeVar("T")

OPEN_GPUS: list["Device"] = []


class PooledBytes:
    """Device memory that goes back to its pool when the last array that uses it is gone."""

    address: int


class Device:
    """A GPU. A thread may use the driver only while it is current, which `call` sees to."""

    def __init__(self, driver: Driver, gpu_id: int) -> None:
        # Stay alive even as Python exits: pycuda aborts if it has to free without a context.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))
        self.driver, self.gpu_id = driver, gpu_id
        self.name = driver.device_name(gpu_id)
        self._context = driver.retain_primary_context(gpu_id)
        self._allocations: dict[weakref.ref[PooledBytes], Allocation] = {}
        self._unused: set[weakref.ref[PooledBytes]] = set()  # the next `call` frees these
        self._alarms: dict[str, PooledBytes] = {}
        self._armed: set[str] = set()  # the alarms that kernels were given since the last wait
        self.call(driver.check_compiler)
        self.stream = self.call(driver.create_stream)
        self.pool = self.call(driver.create_pool)
        OPEN_GPUS.append(self)

    def is_current(self) -> bool:
        """Say whether this thread has switched to this GPU."""
        return self.driver.is_current(self._context)

    @contextmanager
    def current(self) -> Iterator[None]:
        """Switch this thread to this GPU, and back afterwards."""
        with uninterrupted():  # Ctrl-C could otherwise come between the push and the `try`
            self._context.push()
            try:
                yield
            finally:
                self._context.pop()

    def call(self, function: Callable[..., T], *args: object) -> T:
        """Call a function of the driver, with this GPU current."""
        if not self.is_current():
            with self.current():
                return self.call(function, *args)
        try:
            for unused in self._unused.copy():
                with suppress(KeyError):  # another thread has freed it
                    self._allocations.pop(unused).free()
                self._unused.discard(unused)
            return function(*args)
        except self.driver.Error as error:
            if isinstance(error, DeviceError):
                raise
            raise DeviceError(f"GPU {self.gpu_id}: {error}") from error

    def __reduce__(self) -> tuple[object, ...]:
        """A copy or a pickle of a device stands for the same GPU, and takes no address along."""
        return get_device, (self.gpu_id,)

    @functools.cached_property
    def blas(self) -> Blas | None:
        """cuBLAS, if it is installed. It is slow to start, so it waits for its first use."""
        return self.call(self.driver.load_blas, self.stream)

    def allocate(self, size: int) -> PooledBytes:
        """Return `size` bytes of memory, whose contents are undefined."""
        return self.call(self._allocate, size)

    def _allocate(self, size: int) -> PooledBytes:
        memory, record = PooledBytes(), self._allocations.setdefault
        try:
            # An array may die on a thread with no context, so its memory is only noted then.
            address = int(record(weakref.ref(memory, self._unused.add), self.pool.allocate(size)))
        except self.driver.MemoryError as error:
            if self._unused:  # pycuda has run the garbage collector, which let some arrays go
                return self.allocate(size)
            message = f"GPU {self.gpu_id} is out of memory: it has no room for {size:,} bytes."
            raise DeviceError(message) from error
        memory.address = address
        return memory

    def release_memory(self) -> None:
        """Give the pool's unused memory back to the driver, so that other programs can have it."""
        with suppress(DeviceError):  # a forked process may not, and has none of its own
            self.call(self.pool.free_held)

    def copy(self, destination: int, source: int, size: int) -> None:
        """Queue a copy. Host and device share one range of addresses, which shows the direction.

        A source in the host's ordinary memory is read before this returns, so it may be reused.
        To do that, the driver may first wait for the work that is queued.
        """
        if size:
            self.call(self.driver.memcpy_async, destination, source, size, self.stream)

    def alarm(self, message: str) -> int:
        """Return the address of an int that a kernel can add to, to make `wait` raise `message`.

        A kernel cannot raise an error, and checking after every launch would mean waiting for it.
        """
        if message not in self._alarms:
            self._alarms.setdefault(message, self._set_to_zero(self.allocate(4)))
        self._armed.add(message)
        return self._alarms[message].address

    def _set_to_zero(self, alarm: PooledBytes) -> PooledBytes:
        zero = ctypes.c_int(0)
        self.copy(alarm.address, ctypes.addressof(zero), 4)
        return alarm

    def wait(self) -> None:
        """Return when all queued work is done, and raise any alarms that it set off."""
        armed, self._armed = self._armed, set()
        counts = {message: ctypes.c_int(0) for message in sorted(armed)}
        for message, count in counts.items():
            self.copy(ctypes.addressof(count), self._alarms[message].address, 4)
        self.call(self.stream.synchronize)
        if raised := [message for message, count in counts.items() if count.value]:
            for message in raised:
                self._set_to_zero(self._alarms[message])
            raise OperatorError("\n".join(raised))


_LOCK = threading.Lock()


def get_device(gpu_id: int = 0) -> Device:
    """Return a real GPU, or the emulator if and only if MINICAFFE_CUDA=emulate.

    It has a compiler that works: where there is none, this is a `DeviceError` already.
    """
    mode = os.environ.get("MINICAFFE_CUDA", "")
    if mode not in ("", "emulate"):
        raise DeviceError(f'MINICAFFE_CUDA is {quote(mode)}. Set it to "emulate", or unset it.')
    with _LOCK:
        return _open_device(mode, operator.index(gpu_id))  # pycuda refuses numpy's integers


@functools.cache
def _open_device(mode: str, gpu_id: int) -> Device:
    driver: Driver = Emulator() if mode else Pycuda()
    count = driver.device_count()
    if count == 0:
        raise unavailable("the NVIDIA driver finds no GPU")
    if not 0 <= gpu_id < count:
        known = "only GPU 0" if count == 1 else f"GPUs 0 to {count - 1}"
        raise DeviceError(f"There is no GPU {gpu_id}: this machine has {known}.")
    try:
        return Device(driver, gpu_id)
    except DeviceError:
        raise
    except driver.Error as error:
        raise DeviceError(f"Cannot use GPU {gpu_id}: {error}") from error
