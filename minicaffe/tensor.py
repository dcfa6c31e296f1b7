"""Tensor: dims, an element type, and memory on one device.

The three are kept apart on purpose. Giving a tensor new dims allocates nothing, and memory is
kept for as long as the elements fit in it. So an operator can size its outputs on every run, and
after the first run a net allocates no more tensors.
"""

import math
import weakref
from collections.abc import Iterable
from typing import Any, Generic, NamedTuple, cast, overload

import numpy as np
from numpy.typing import ArrayLike

from minicaffe.context import HOST, ArrayT, Context
from minicaffe.errors import BlobError
from minicaffe.typemeta import STRING, Array, TypeLike, TypeMeta

__all__ = ["Tensor", "Storage", "checked_dims"]

# Sizes come from files, and a damaged one must not be able to ask for all of memory.
MAX_ELEMENTS = 2**31 - 1
MAX_AXES = 32


class Layout(NamedTuple):
    """All that there is to a written tensor except its values."""

    dims: tuple[int, ...]
    meta: TypeMeta
    device: str


class Storage(Generic[ArrayT]):
    """One allocation. It lives until the last tensor that uses it lets go."""

    def __init__(self, items: ArrayT, meta: TypeMeta) -> None:
        if isinstance(items, np.ndarray):
            meta.construct_items(items)
        self.__setstate__({"items": items, "meta": meta})

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Take charge of some memory. Python also calls this for a copy or a pickle."""
        self.items: ArrayT = state["items"]
        self.meta: TypeMeta = state["meta"]
        if self.meta.dtor is not None:  # call it on each element when this object is freed
            weakref.finalize(self, self.meta.destroy_items, state["items"])


class Tensor(Generic[ArrayT]):
    """An n-dimensional array in contiguous, row-major memory from a context.

    `values`, if given, are copied in. There must be as many as `dims` ask for.
    """

    @overload
    def __init__(
        self: "Tensor[Array]",
        dims: Iterable[int] = ...,
        values: ArrayLike | None = ...,
        context: None = ...,
    ) -> None: ...
    @overload
    def __init__(
        self,
        dims: Iterable[int] = ...,
        values: ArrayLike | None = ...,
        context: Context[ArrayT] = ...,
    ) -> None: ...
    def __init__(
        self,
        dims: Iterable[int] = (0,),
        values: ArrayLike | None = None,
        context: Context[Any] | None = None,
    ) -> None:
        self.context: Context[ArrayT] = context or cast(Context[ArrayT], HOST)
        self._dims = checked_dims(dims)
        self._storage: Storage[ArrayT] | None = None
        self._view: ArrayT | None = None
        # None until the tensor is written. Operators watch this to notice a change of shape.
        self.layout: Layout | None = None
        if values is not None:
            array, meta = as_elements(values)
            if array.size != self.size():
                raise BlobError(f"{array.size} values do not fill the dims {self._dims}.")
            self.context.Copy(array.size, array, self.mutable_data(meta))

    def dims(self) -> tuple[int, ...]:
        """Return the length of each axis."""
        return self._dims

    def size(self) -> int:
        """Return the number of elements: the product of the dims, which is 1 for no dims."""
        return math.prod(self._dims)

    def meta(self) -> TypeMeta:
        """Return the element type. A tensor has none until it is written."""
        return self._written().meta

    def nbytes(self) -> int:
        """Return how many bytes the elements take."""
        return self.size() * self.meta().itemsize

    def capacity(self) -> int:
        """Return how many elements the memory has room for: 0 if there is no memory."""
        return 0 if self._storage is None else self._storage.items.size

    def Resize(self, dims: Iterable[int]) -> None:
        """Set the dims. This never allocates: memory is kept if the tensor fits, else dropped."""
        dims = checked_dims(dims)
        self._use(self._storage if math.prod(dims) <= self.capacity() else None, dims)

    def ResizeLike(self, other: "Tensor[Any]") -> None:
        """Take another tensor's dims."""
        self.Resize(other.dims())

    def data(self, kind: "TypeLike | None" = None) -> ArrayT:
        """Return the elements, for reading. If `kind` is given, they must be of that type."""
        if kind is None and self._view is not None:
            return self._view
        storage = self._written()
        if kind is not None and TypeMeta.Make(kind) is not storage.meta:
            raise BlobError(f"The tensor holds {storage.meta}, not {TypeMeta.Make(kind)}.")
        return cast(ArrayT, self._view)

    def mutable_data(self, kind: TypeLike) -> ArrayT:
        """Return the elements, for writing. This allocates, unless memory of that type is there."""
        meta = TypeMeta.Make(kind)
        if self._storage is None or self._storage.meta is not meta:
            self._use(Storage(self.context.New(meta, self.size()), meta))
        return self.data()

    def ShareData(self, other: "Tensor[ArrayT]") -> None:
        """Use another tensor's memory as our own, with our own dims. The sizes must be equal."""
        if other.size() != self.size():
            raise BlobError(
                f"Cannot share data between dims {other.dims()} and {self._dims}: the sizes "
                "differ. Call ResizeLike first."
            )
        if other.context.device != self.context.device:
            raise BlobError("Tensors on different devices cannot share data. Use CopyFrom.")
        self._use(other._written())

    def CopyFrom(self, other: "Tensor[Any]") -> None:
        """Take another tensor's dims, type and values, whichever device it is on."""
        source, meta = other.data(), other.meta()
        self.ResizeLike(other)
        target = self.mutable_data(meta)
        if meta.copy is not None:
            meta.copy_items(source.ravel(), cast(Array, target).ravel())
        else:
            # Only a device knows how to reach its own memory.
            copier = other.context if self.context.device == HOST.device else self.context
            copier.Copy(self.size(), source, target)

    def to_numpy(self) -> Array:
        """Return a copy of the elements on the host."""
        array = np.empty(self._dims, self.meta().dtype)
        self.context.Copy(array.size, self.data(), array)
        return array

    def _written(self) -> Storage[ArrayT]:
        if self._storage is None:
            raise BlobError("The tensor was never written at this size: call mutable_data first.")
        return self._storage

    def _use(self, storage: Storage[ArrayT] | None, dims: tuple[int, ...] | None = None) -> None:
        """Switch to a storage, or to none, and view its first elements under new or old dims."""
        dims = self._dims if dims is None else dims
        view, layout = None, None
        if storage is not None:
            view = cast(ArrayT, storage.items[: math.prod(dims)].reshape(dims))
            layout = Layout(dims, storage.meta, self.context.device)
        self._dims, self._storage, self._view, self.layout = dims, storage, view, layout

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle leaves the view out, and makes a new one of its own storage."""
        return {**vars(self), "_view": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._use(self._storage)

    def __repr__(self) -> str:
        meta = self._storage.meta if self._storage else "not written"
        return f"Tensor({self._dims}, {meta}, {self.context.device})"


def checked_dims(dims: Iterable[int]) -> tuple[int, ...]:
    """Return dims as a tuple of ints, if a tensor may have them."""
    checked = tuple(map(int, dims))
    if len(checked) > MAX_AXES:
        raise BlobError(f"A tensor may have {MAX_AXES} axes, not {len(checked)}.")
    if min(checked, default=0) < 0:
        raise BlobError(f"The dims {checked} include a negative one.")
    if math.prod(filter(None, checked)) > MAX_ELEMENTS:
        raise BlobError(f"The dims {checked} are too large: a tensor has under 2³¹ elements.")
    return checked


def as_elements(values: ArrayLike) -> tuple[Array, TypeMeta]:
    """Return values as a tensor stores them: row-major, in native byte order, text as UTF-8."""
    array = np.asarray(values)
    meta = TypeMeta.Make(array.dtype)
    if meta is not STRING:
        return np.asarray(array, meta.dtype, order="C"), meta
    strings = np.empty(array.size, object)
    for index, item in enumerate(array.flat):
        if not isinstance(item, str | bytes):
            raise BlobError(f"An array of objects must hold strings, not {type(item).__name__}.")
        strings[index] = item.encode() if isinstance(item, str) else bytes(item)
    return strings.reshape(array.shape), meta
