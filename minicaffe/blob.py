"""Blob: a box that holds one object of any type.

Most edges of a graph carry tensors, but not all: a database reader or a lock must reach an
operator too. So operators are wired to blobs, and each asks its blob for the type that it
expects. The box stays put when its contents are replaced, so an operator can hold on to it.
"""

import threading
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

from minicaffe.context import HOST, Context, create_context
from minicaffe.errors import BlobError, quote, suggest
from minicaffe.proto.caffe2_pb2 import DeviceOption
from minicaffe.tensor import Tensor, as_elements, checked_dims
from minicaffe.typemeta import Array

__all__ = ["Blob", "BlobStore", "BlobName"]

T = TypeVar("T")


class Reference(Protocol):
    """A name that also knows its net: the `core.BlobReference` that `net.Relu(...)` returns."""

    def Net(self) -> object: ...


BlobName: TypeAlias = str | bytes | Reference


def text(name: BlobName) -> str:
    """Return a blob's name as a string."""
    if isinstance(name, bytes):
        return name.decode()
    if isinstance(name, str) or hasattr(name, "Net"):
        return str(name)
    raise TypeError(f"A blob is named by a string or a BlobReference, not by {name!r:.80}.")


class Blob:
    """One object, or nothing. `name` is only for messages."""

    def __init__(self, name: str = "") -> None:
        self.name = name
        self.value: object = None

    def IsType(self, kind: type) -> bool:
        """Say whether the blob holds a `kind`. An empty blob holds no type at all."""
        return self.value is not None and isinstance(self.value, kind)

    def TypeName(self) -> str:
        """Return the name of the type that the blob holds."""
        return "nothing" if self.value is None else type(self.value).__name__

    def Get(self, kind: type[T]) -> T:
        """Return the object, or raise a `BlobError` that names its type and `kind`."""
        if self.value is None or not isinstance(self.value, kind):
            raise BlobError(
                f"Blob {quote(self.name)} holds {self.TypeName()}, not {kind.__name__}."
            )
        return self.value

    def GetMutable(self, kind: type[T]) -> T:
        """Return the object if it is a `kind`; otherwise replace it with a new `kind()`."""
        if not self.IsType(kind):
            self.value = kind()
        return self.Get(kind)

    def Reset(self, value: object = None) -> None:
        """Hold `value` instead, or nothing."""
        self.value = value

    def tensor_on(self, context: Context[Any]) -> Tensor[Any]:
        """Like `GetMutable(Tensor)`, but a tensor on another device is replaced too."""
        if not (isinstance(self.value, Tensor) and self.value.context.device == context.device):
            self.value = Tensor(context=context)
        return self.value

    def feed(self, value: Array | str | bytes, device_option: DeviceOption | None = None) -> None:
        """Copy an array or a string in. If it is refused, the blob keeps what it had."""
        if isinstance(value, str | bytes):
            self.Reset(value.encode() if isinstance(value, str) else value)
            return
        if not isinstance(value, np.ndarray):
            raise BlobError(
                f"Cannot feed {type(value).__name__} to {quote(self.name)}. Feed a string or a "
                "numpy array, such as np.array(value, dtype=np.float32)."
            )
        context = HOST if device_option is None else create_context(device_option)
        try:
            dims = checked_dims(value.shape)
            array, meta = as_elements(value)
            tensor = self.value
            if not isinstance(tensor, Tensor) or tensor.layout != (dims, meta, context.device):
                tensor = Tensor(dims, context=context)
            context.Copy(array.size, array, tensor.mutable_data(meta))
        except RuntimeError as error:
            raise type(error)(f"Cannot feed {quote(self.name)}: {error}") from error
        self.value = tensor

    def fetch(self) -> Any:
        """Return a copy of the array, or the bytes, that the blob holds."""
        if isinstance(self.value, bytes):
            return self.value
        if self.value is None or (isinstance(self.value, Tensor) and self.value.layout is None):
            raise BlobError(
                f"Blob {quote(self.name)} exists but was never written. "
                "Feed it, or run the net that computes it."
            )
        return self.Get(Tensor).to_numpy()


class BlobStore:
    """Blobs by name: the part of a workspace that operators and nets are handed."""

    def __init__(self, root_folder: str = ".") -> None:
        # Operators that read or write a file look for a relative path here.
        self.root_folder = root_folder
        self.blobs: dict[str, Blob] = {}
        # Working space, shared by all the operators that run on one thread.
        self.scratch = threading.local()

    def CreateBlob(self, name: str) -> Blob:
        """Return the blob of that name, making an empty one if there is none."""
        if name not in self.blobs:
            self.blobs[name] = Blob(name)
        return self.blobs[name]

    def GetBlob(self, name: str) -> Blob:
        """Return the blob of that name, or raise a `BlobError` that offers near names."""
        if name not in self.blobs:
            raise BlobError(f"Can't find blob: {quote(name)}.{suggest(name, self.blobs)}")
        return self.blobs[name]

    def HasBlob(self, name: str) -> bool:
        """Say whether there is a blob of that name."""
        return name in self.blobs

    def Blobs(self) -> list[str]:
        """Return the names of all blobs, oldest first."""
        return list(self.blobs)

    def FeedBlob(
        self, name: str, value: Array | str | bytes, device_option: DeviceOption | None = None
    ) -> None:
        """Copy a value into a blob, making it if need be. A refused value makes no blob."""
        blob = self.blobs.get(name) or Blob(name)
        blob.feed(value, device_option)
        self.blobs[name] = blob

    def FetchBlob(self, name: str) -> Any:
        """Return a copy of what a blob holds."""
        return self.GetBlob(name).fetch()
