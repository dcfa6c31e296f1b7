"""Blob, as pycaffe shows it: values and their gradients, as two arrays that can be written.

On the CPU such an array is the tensor's own memory. On a GPU it is a copy on the host, which goes
to the device before each run and is refreshed after it, for as long as the caller holds on to it.
"""

import math
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numpy as np

from minicaffe import blob as engine
from minicaffe.context import HOST, Context
from minicaffe.errors import NetError
from minicaffe.tensor import Tensor, checked_dims
from minicaffe.typemeta import Array

Shape = tuple[int, ...]
Entry = TypeVar("Entry")


class HostView:
    """Shows one of the engine's blobs as an array. Its values are all `start` until written.

    A blob that operators `only_read` is kept on the host too, and never fetched from a GPU.
    """

    def __init__(
        self, blob: engine.Blob, context: Context[Any], start: float = 0, only_read: bool = False
    ) -> None:
        self.blob, self.context, self.start = blob, context, start
        kept = only_read and context.device != HOST.device
        self._on_host = HostView(engine.Blob(), HOST, start) if kept else None
        self._copy: weakref.ref[Array] | None = None
        self._pending: Array | None = None  # keeps a write alive until it reaches the device

    @property
    def tensor(self) -> Tensor[Any]:
        """The tensor, which may have no memory yet."""
        return self.blob.tensor_on(self.context)

    def resize(self, shape: Shape) -> None:
        """Change the shape. Arrays that `view` returned before then stop following the blob."""
        if self.tensor.dims() != shape:
            self.upload()
            self._copy = None
            self.tensor.Resize(shape)
            if self._on_host:
                self._on_host.resize(shape)

    def allocated(self) -> Tensor[Any]:
        """Return the tensor, first giving it memory and its starting value if it has none."""
        tensor = self.tensor
        if tensor.layout is None:
            with self.context.SwitchToDevice():
                self.context.math.set(tensor.size(), self.start, tensor.mutable_data(np.float32))
        return tensor

    def clear(self) -> None:
        """Set the values to 0, without allocating memory if there is none."""
        if self.tensor.layout is not None:
            with self.context.SwitchToDevice():
                self.context.math.set(self.tensor.size(), 0, self.tensor.data())

    def view(self) -> Array:
        """Return an array through which the tensor can be read and written."""
        if self.context.device == HOST.device:
            return cast(Array, self.allocated().data()[...])
        array = self._held_copy()
        if array is None:
            tensor = self.allocated()
            # By way of a memoryview, so that the caller's slices keep this very array alive.
            array = np.asarray(self._on_host.view().data) if self._on_host else tensor.to_numpy()
            self._copy = weakref.ref(array)
            _COPIED.add(self)
        self._pending = array
        return array

    def upload(self) -> None:
        """Send what the caller may have written to the device."""
        if self._pending is not None:
            self.context.Copy(self._pending.size, self._pending, self.tensor.data())
            self._pending = None

    def download(self) -> None:
        """Refresh the copy if the caller still has it, and otherwise forget it."""
        self._pending = self._held_copy()
        if self._pending is None:
            _COPIED.discard(self)
        elif not self._on_host:
            self.context.Copy(self._pending.size, self.tensor.data(), self._pending)

    def _held_copy(self) -> Array | None:
        array = self._copy() if self._copy else None
        return array if array is not None and array.shape == self.tensor.dims() else None


_COPIED: weakref.WeakSet[HostView] = weakref.WeakSet()


@contextmanager
def views_kept_current() -> Iterator[None]:
    """Put this around whatever runs operators. On the CPU it has nothing to do."""
    for view in list(_COPIED):
        view.upload()
    try:
        yield
    finally:
        for view in list(_COPIED):
            view.download()


class _Watched(np.ndarray[Any, Any]):
    """The data of a missing parameter. Assigning to it counts, even if no value changes."""

    blob: "Blob | None" = None

    def __setitem__(self, index: Any, values: Any) -> None:
        super().__setitem__(index, values)
        if self.blob:
            self.blob.from_filler = False


class Blob:
    """An entry of `net.blobs` or `net.params`. Neither array is allocated until it is needed."""

    def __init__(self, values: HostView, gradients: HostView) -> None:
        self.values, self._gradients = values, gradients
        self.from_filler = False  # It is a parameter, and nothing has written it yet.
        self.required = False  # Weights were given to its net, so a filler's values will not do.
        self._checksum: int | None = None  # of the filler's values, once anyone could change them

    @property
    def gradients(self) -> HostView:
        """The memory behind `diff`, which follows the shape of `data`."""
        self._gradients.resize(self.shape)
        return self._gradients

    @property
    def data(self) -> Array:
        """The values, as a float32 view that is valid until the blob changes shape."""
        values = self.values.view()
        if self.from_filler and self._checksum is None:
            self._checksum = zlib.crc32(values.data)
        if not (self.from_filler and self.required):
            return values
        watched = values.view(_Watched)
        watched.blob = self
        return watched

    @property
    def diff(self) -> Array:
        """The gradient of the loss with respect to each value, as a view like `data`."""
        return self.gradients.view()

    @property
    def shape(self) -> Shape:
        """The length of each axis."""
        return self.values.tensor.dims()

    @property
    def count(self) -> int:
        """The number of values."""
        return math.prod(self.shape)

    def reshape(self, *shape: int) -> None:
        """Give the blob a new shape. The next `forward` resizes whatever depends on it."""
        self.values.resize(checked_dims(np.ravel(shape)))

    def assign(self, values: Array) -> None:
        """Give the blob the shape and the values of an array."""
        self.reshape(*values.shape)
        self.data[...] = values

    def merge_into(self, other: "Blob") -> None:
        """Give another blob our values, and from then on be a second name for it."""
        if other.values.context.device == HOST.device:  # Arrays from `data` then stay valid.
            other.values.blob.Reset(self.values.tensor)
        else:
            other.assign(self.data)
        self.values, self._gradients = other.values, other._gradients

    @property
    def missing(self) -> bool:
        """Whether this is a parameter that no file has given, and that nothing has written."""
        if self.from_filler and self.required:
            self.from_filler = zlib.crc32(self.data.data) == self._checksum
        return self.from_filler and self.required

    def _legacy_axis(self, axis: int) -> int:
        return self.shape[axis] if axis < len(self.shape) else 1

    num = property(lambda self: self._legacy_axis(0), doc="The length of axis 0, or 1.")
    channels = property(lambda self: self._legacy_axis(1), doc="The length of axis 1, or 1.")
    height = property(lambda self: self._legacy_axis(2), doc="The length of axis 2, or 1.")
    width = property(lambda self: self._legacy_axis(3), doc="The length of axis 3, or 1.")

    def __repr__(self) -> str:
        return f"Blob{self.shape}"


def _refuse_replacing(self: object, key: Any, value: Any) -> None:
    raise NetError("The net would go on using the old blob. Write into that: blob.data[...] = x.")


class BlobDict(dict[str, Entry]):
    """`net.blobs` or `net.params`, whose entries cannot be replaced."""

    __setitem__ = _refuse_replacing

    def __reduce__(self) -> tuple[object, ...]:
        """A copy belongs to no net, so it is a plain dict."""
        return dict, (dict(self),)


class BlobList(list[Blob]):
    """A layer's parameters, likewise."""

    __setitem__ = _refuse_replacing
