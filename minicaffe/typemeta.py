"""TypeMeta: the type of a tensor's elements, as a value.

A tensor owns raw memory, and learns what is in it only when the program runs. A `TypeMeta` holds
all that it needs to manage that memory: how big an element is, and how to construct, copy and
destroy one. Numbers need none of the three; strings and users' classes do.
"""

import copy as copying
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from minicaffe.errors import BlobError, RegistryError
from minicaffe.proto.caffe2_pb2 import TensorProto

__all__ = ["TypeMeta", "TypeLike", "Array", "ALL_TYPES"]

# A type checker cannot know an array's element type, since it is decided at run time.
Array: TypeAlias = NDArray[Any]
TypeLike: TypeAlias = "TypeMeta | np.dtype[Any] | type | str"
Element = TypeVar("Element")


@dataclass(frozen=True, eq=False)
class TypeMeta:
    """One element type: its size, and how to construct, copy and destroy an element.

    There is only one `TypeMeta` for each type, so two are compared with `is`.
    """

    name: str
    id: int
    dtype: np.dtype[Any] = field(repr=False)  # what numpy calls the type
    data_type: TensorProto.DataType.ValueType = field(repr=False)  # what a saved file calls it
    # For numbers these three are None: any bytes are a number, and a copy of the bytes is a copy.
    ctor: Callable[[], object] | None = field(default=None, repr=False)
    copy: Callable[[Any], object] | None = field(default=None, repr=False)
    dtor: Callable[[Any], object] | None = field(default=None, repr=False)

    @property
    def itemsize(self) -> int:
        """The bytes that one element takes. For an object, that is a pointer."""
        return self.dtype.itemsize

    def construct_items(self, items: Array) -> None:
        """Make fresh memory usable, by putting a new `ctor()` in each place if there is a ctor."""
        if self.ctor is not None:
            for index in range(items.size):
                items[index] = self.ctor()

    def copy_items(self, source: Array, target: Array) -> None:
        """Replace the objects in `target` with copies of those in `source`. Both are flat."""
        replaced = target.copy()
        for index, item in enumerate(source):
            target[index] = item if self.copy is None else self.copy(item)
        self.destroy_items(replaced)

    def destroy_items(self, items: Array) -> None:
        """Call `dtor`, if there is one, on each element of memory that is being given up."""
        if self.dtor is not None:
            for item in items:
                self.dtor(item)

    @staticmethod
    def Make(kind: TypeLike) -> "TypeMeta":
        """Return the `TypeMeta` of a numpy type, of `str` or `bytes`, or of a registered class."""
        if isinstance(kind, TypeMeta):
            return kind
        if kind in _BY_TYPE:
            return _BY_TYPE[kind]
        dtype = np.dtype(kind)
        if dtype.kind in "SU" or (dtype.kind == "O" and dtype is kind):
            return STRING
        if dtype.name not in _BY_TYPE:
            name = kind.__name__ if isinstance(kind, type) else dtype.name
            known = ", ".join(meta.name for meta in ALL_TYPES)
            raise BlobError(f"A tensor cannot hold {name}. The element types are: {known}.")
        return _BY_TYPE[dtype.name]

    @staticmethod
    def FromDataType(data_type: int) -> "TypeMeta":
        """Return the `TypeMeta` that a `TensorProto.DataType` stands for, or a `BlobError`."""
        for meta in ALL_TYPES:
            if meta.data_type == data_type and data_type != TensorProto.UNDEFINED:
                return meta
        raise BlobError(f"No element type has the TensorProto.DataType {data_type}.")

    @staticmethod
    def Register(
        kind: type[Element],
        ctor: Callable[[], Element] | None = None,
        copy: Callable[[Element], Element] = copying.copy,
        dtor: Callable[[Element], object] | None = None,
    ) -> "TypeMeta":
        """Let tensors hold a class of your own. `ctor` defaults to calling the class."""
        if kind in _BY_TYPE:
            raise RegistryError(f"The element type {kind.__name__} is already registered.")
        untyped = TensorProto.UNDEFINED
        meta = TypeMeta(
            kind.__name__, len(ALL_TYPES), np.dtype(object), untyped, ctor or kind, copy, dtor
        )
        ALL_TYPES.append(meta)
        _BY_TYPE[kind] = meta
        return meta

    def __reduce__(self) -> tuple[object, ...]:
        """A copy or a pickle looks the type up again, so that there is still only one."""
        return TypeMeta.Make, (next(kind for kind, meta in _BY_TYPE.items() if meta is self),)

    def __str__(self) -> str:
        return self.name


# The known types: by id, and by each way in which a caller may name one.
ALL_TYPES: list[TypeMeta] = []
_BY_TYPE: dict[object, TypeMeta] = {}


def _number(kind: type, data_type: TensorProto.DataType.ValueType) -> TypeMeta:
    dtype = np.dtype(kind)
    meta = TypeMeta(dtype.name, len(ALL_TYPES), dtype, data_type)
    ALL_TYPES.append(meta)
    _BY_TYPE.update({kind: meta, dtype: meta, dtype.name: meta})
    return meta


FLOAT16 = _number(np.float16, TensorProto.FLOAT16)
FLOAT32 = _number(np.float32, TensorProto.FLOAT)
FLOAT64 = _number(np.float64, TensorProto.DOUBLE)
INT8 = _number(np.int8, TensorProto.INT8)
INT16 = _number(np.int16, TensorProto.INT16)
INT32 = _number(np.int32, TensorProto.INT32)
INT64 = _number(np.int64, TensorProto.INT64)
UINT8 = _number(np.uint8, TensorProto.UINT8)
UINT16 = _number(np.uint16, TensorProto.UINT16)
BOOL = _number(np.bool_, TensorProto.BOOL)

STRING = TypeMeta("string", len(ALL_TYPES), np.dtype(object), TensorProto.STRING, ctor=bytes)
ALL_TYPES.append(STRING)
_BY_TYPE.update({str: STRING, bytes: STRING, "string": STRING})
