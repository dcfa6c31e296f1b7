"""What the convenience functions of `minicaffe.workspace` need."""

import sys
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import replace
from typing import Any

from minicaffe._support.caffe2_names import module_getattr
from minicaffe._support.names import BlobName, text
from minicaffe.blob import BlobStore
from minicaffe.context import create_context
from minicaffe.errors import BlobError, MinicaffeError, NetError, quote, warn
from minicaffe.proto.caffe2_pb2 import CUDA, DeviceOption
from minicaffe.schema import TensorInfo
from minicaffe.tensor import Tensor
from minicaffe.typemeta import INT32, INT64, TypeMeta


class _MissingBlob(BlobError, KeyError):
    """A mapping's `get`, `pop` and `setdefault` recognise a missing key by its `KeyError`."""

    __str__ = BlobError.__str__


class BlobsAsDict(MutableMapping[BlobName, Any]):
    """The current workspace as a dict: `workspace.blobs["x"]` fetches, and assigning feeds."""

    def __init__(
        self, store: Callable[[], BlobStore], feed: Callable[[BlobName, Any], object]
    ) -> None:
        self._store, self._feed = store, feed

    def __getitem__(self, name: BlobName) -> Any:
        try:
            blob = self._store().GetBlob(text(name))
        except BlobError as error:
            raise _MissingBlob(str(error)) from None
        return blob.fetch()

    def __setitem__(self, name: BlobName, value: Any) -> None:
        self._feed(name, value)

    def __delitem__(self, name: BlobName) -> None:
        raise NetError("A net may be holding that blob. Use ResetWorkspace to drop them all.")

    def __contains__(self, name: Any) -> bool:
        return self._store().HasBlob(text(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self._store().Blobs())

    def __len__(self) -> int:
        return len(self._store().blobs)


def describe_tensors(
    store: BlobStore, shapes: Mapping[Any, Sequence[int]] | None, types: Mapping[Any, int]
) -> dict[str, TensorInfo]:
    """Describe the tensors whose shapes are given, or else all those of a store."""
    known = {text(name): TensorInfo(tuple(dims)) for name, dims in (shapes or {}).items()}
    for name, blob in store.blobs.items() if shapes is None else ():
        if isinstance(blob.value, Tensor) and blob.value.layout is not None:
            dims, meta, _ = blob.value.layout
            could_be_dims = meta in (INT32, INT64) and len(dims) == 1
            values = tuple(blob.fetch().tolist()) if could_be_dims else None
            known[name] = TensorInfo(dims, meta, values=values)
    for name, data_type in ((text(name), kind) for name, kind in types.items()):
        if name in known:
            known[name] = replace(known[name], meta=TypeMeta.FromDataType(data_type))
        else:
            warn(f"The type of {quote(name)} is ignored, since its shape is not given.")
    return known


def late_attribute(name: str) -> bool:
    """Serve as the module's `__getattr__`, so that no GPU is looked for until someone asks."""
    if name != "has_gpu_support":
        module_getattr("minicaffe.workspace", vars(sys.modules["minicaffe.workspace"]))(name)
    try:
        create_context(DeviceOption(device_type=CUDA))
    except MinicaffeError:
        return False
    return True
