"""DeviceArray: numbers in a GPU's memory.

Python cannot read that memory, so this is little more than an address with a shape and a type.
It has no arithmetic: that is the job of kernels.
"""

import math
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from minicaffe.cuda.cublas import DType
from minicaffe.cuda.device import Device, PooledBytes, get_device
from minicaffe.errors import DeviceError, MathError
from minicaffe.tensor import as_elements, checked_dims
from minicaffe.typemeta import Array

Dims = tuple[int, ...]

# Kernels count in ints, and a grid-stride loop steps up to a whole grid past the last element.
MAX_ELEMENTS = 2**31 - 2**22


class DeviceArray:
    """A contiguous, row-major array on a GPU. Slices and reshapes share its memory."""

    __slots__ = ("_memory", "address", "device", "dtype", "shape", "size")

    def __init__(
        self, device: Device, memory: PooledBytes, address: int, shape: Dims, dtype: DType
    ) -> None:
        self.device, self._memory, self.address = device, memory, address
        self.shape, self.size, self.dtype = shape, math.prod(shape), dtype

    @staticmethod
    def empty(shape: Dims, dtype: DTypeLike, device: Device | int | None = None) -> "DeviceArray":
        """Allocate an array with undefined values, on GPU 0 unless `device` gives another."""
        device = device if isinstance(device, Device) else get_device(device or 0)
        shape, dtype = checked_dims(shape), np.dtype(dtype)
        if dtype.kind not in "biuf":
            raise DeviceError("A GPU holds only numbers. Keep strings and objects on the CPU.")
        size = math.prod(shape)
        if size > MAX_ELEMENTS:
            raise DeviceError(f"An array on a GPU has at most {MAX_ELEMENTS:,} elements.")
        memory = device.allocate(max(size * dtype.itemsize, 1))  # the driver refuses 0 bytes
        return DeviceArray(device, memory, memory.address, shape, dtype)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    def reshape(self, shape: Dims, /) -> "DeviceArray":
        """Return the same elements under another shape, in which one length may be -1."""
        if -1 in shape and (others := -math.prod(shape)) > 0:
            shape = tuple(self.size // others if length == -1 else length for length in shape)
        if math.prod(shape) != self.size or min(shape, default=0) < 0:
            raise MathError(f"Cannot reshape {self.size} elements to {shape}.")
        return DeviceArray(self.device, self._memory, self.address, tuple(shape), self.dtype)

    def __getitem__(self, rows: slice, /) -> "DeviceArray":
        """Return a range along the first axis, which is the one kind of slice with no gaps."""
        if not (isinstance(rows, slice) and rows.step in (None, 1) and self.shape):
            raise MathError("A DeviceArray is sliced only as [start:stop]. get() gives its values.")
        start, stop, _ = rows.indices(self.shape[0])
        row = self.shape[1:]
        address = self.address + start * math.prod(row) * self.dtype.itemsize
        shape = (max(stop - start, 0), *row)
        return DeviceArray(self.device, self._memory, address, shape, self.dtype)

    def get(self) -> Array:
        """Wait for the GPU, and return a copy of the elements on the host."""
        array = np.empty(self.shape, self.dtype)
        self.device.copy(array.ctypes.data, self.address, array.nbytes)
        self.device.wait()
        return array

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        raise DeviceError("numpy cannot read a GPU's memory. get() copies it to the host.")

    def __reduce__(self) -> tuple[object, ...]:
        """A copy or a pickle gets the values, and memory of its own to hold them."""
        return to_device, (self.get(), self.device.gpu_id)

    def __repr__(self) -> str:
        return f"DeviceArray({self.shape}, {self.dtype}, GPU {self.device.gpu_id})"


def to_device(values: ArrayLike, gpu_id: int = 0) -> DeviceArray:
    """Return a copy of an array, on a GPU."""
    array, _ = as_elements(values)
    result = DeviceArray.empty(array.shape, array.dtype, gpu_id)
    result.device.copy(result.address, array.ctypes.data, array.nbytes)
    return result
