"""One GPU, as this process sees it: its context, its stream, its memory and its cuBLAS.

All work for a device goes on one stream, whichever thread asks for it. The GPU does that work in
order, so an operator need not wait for the one before it: the CPU runs ahead, filling the queue,
and waits only when it wants a result.
"""

import ctypes
import functools
import os
import threading
from types import TracebackType

from minicaffe.cuda.cublas import Blas
from minicaffe.cuda.driver import Allocation, Driver, PrimaryContext, Pycuda, unavailable
from minicaffe.cuda.emulator import Emulator
from minicaffe.errors import DeviceError, OperatorError, quote

__all__: list[str] = []


class Memory:
    """Device memory that goes back to its pool when the last array that uses it is gone."""

    def __init__(self, context: PrimaryContext, allocation: Allocation) -> None:
        self._context, self._allocation = context, allocation
        self.address = int(allocation)

    def __del__(self) -> None:
        # This can happen anywhere, and pycuda aborts if it has to free without a context.
        self._context.push()
        try:
            self._allocation.free()
        finally:
            self._context.pop()


class Device:
    """A GPU. `with device:` makes it the calling thread's current one, as the driver demands."""

    def __init__(self, driver: Driver, gpu_id: int) -> None:
        self.driver, self.gpu_id = driver, gpu_id
        self.name = driver.device_name(gpu_id)
        self._context = driver.retain_primary_context(gpu_id)
        with self:
            self.stream = driver.create_stream()
            self.pool = driver.create_pool()
        self._alarms: dict[str, Memory] = {}
        self._armed: set[str] = set()  # the alarms handed out since the last wait

    def __enter__(self) -> None:
        self._context.push()

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._context.pop()
        if isinstance(error, self.driver.Error) and not isinstance(error, DeviceError):
            raise DeviceError(f"GPU {self.gpu_id}: {error}") from error

    @functools.cached_property
    def blas(self) -> Blas | None:
        """cuBLAS, if it is installed. It is slow to start, so it waits for its first use."""
        with self:
            return self.driver.load_blas(self.stream)

    def allocate(self, size: int) -> Memory:
        """Return `size` bytes, holding anything."""
        with self:
            try:
                return Memory(self._context, self.pool.allocate(size))
            except self.driver.MemoryError as error:
                message = f"GPU {self.gpu_id} is out of memory: it has no room for {size:,} bytes."
                raise DeviceError(message) from error

    def copy(self, destination: int, source: int, size: int) -> None:
        """Queue a copy. Host and device share one range of addresses, which shows the direction.

        A source in the host's ordinary memory is read before this returns, so it may be reused.
        """
        if size:
            with self:
                self.driver.memcpy_async(destination, source, size, self.stream)

    def alarm(self, message: str) -> int:
        """Return the address of an int that a kernel can add to, to make `wait` raise `message`.

        A kernel cannot raise an error, and to ask it after every launch would empty the queue.
        """
        if message not in self._alarms:
            self._alarms.setdefault(message, self._silence(self.allocate(4)))
        self._armed.add(message)
        return self._alarms[message].address

    def _silence(self, alarm: Memory) -> Memory:
        zero = ctypes.c_int(0)
        self.copy(alarm.address, ctypes.addressof(zero), 4)
        return alarm

    def wait(self) -> None:
        """Return when all queued work is done, and raise any alarms that it set off."""
        armed, self._armed = self._armed, set()
        counts = {message: ctypes.c_int(0) for message in sorted(armed)}
        for message, count in counts.items():
            self.copy(ctypes.addressof(count), self._alarms[message].address, 4)
        with self:
            self.stream.synchronize()
        if raised := [message for message, count in counts.items() if count.value]:
            for message in raised:
                self._silence(self._alarms[message])
            raise OperatorError("\n".join(raised))


_LOCK = threading.Lock()


def get_device(gpu_id: int = 0) -> Device:
    """Return a real GPU, or the emulator if and only if MINICAFFE_CUDA=emulate."""
    mode = os.environ.get("MINICAFFE_CUDA", "")
    if mode not in ("", "emulate"):
        raise DeviceError(f'MINICAFFE_CUDA is {quote(mode)}. Set it to "emulate", or unset it.')
    with _LOCK:
        return _open_device(mode, gpu_id)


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
    except driver.Error as error:
        raise DeviceError(f"Cannot use GPU {gpu_id}: {error}") from error
