"""Arrays to and from `TensorProto`, and blobs to and from the records of a checkpoint."""

import math
import re
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from minicaffe.blob import Blob
from minicaffe.errors import BlobError, FileError, quote
from minicaffe.proto import parse
from minicaffe.proto.caffe2_pb2 import BlobProto, DeviceOption, TensorProto
from minicaffe.tensor import Tensor, as_elements, checked_dims
from minicaffe.typemeta import FLOAT16, FLOAT32, FLOAT64, INT64, STRING, Array, TypeMeta

# Every other type travels in int32_data.
_FIELDS = {
    FLOAT32: "float_data",
    FLOAT64: "double_data",
    INT64: "int64_data",
    STRING: "string_data",
}
# The original's C++ names for the two things, other than tensors, that it saves.
_BYTES, _MUTEX = "std::string", "std::unique_ptr<std::mutex>"


class Mutex:
    """What `CreateMutex` makes: a lock that a blob can hold."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users: dict[str, list[str]] = defaultdict(list)  # the models that each counter has had


def array_to_proto(array: Array, segment: slice = slice(None)) -> TensorProto:
    """Store an array's dims and type, and all of its elements or a segment of them."""
    array, meta = as_elements(array)
    elements = array.ravel()[segment]
    if meta is FLOAT16:
        elements = elements.view(np.uint16)
    elif elements.dtype == bool:
        elements = elements.view(np.uint8)
    proto = TensorProto(dims=array.shape, data_type=meta.data_type)
    getattr(proto, _FIELDS.get(meta, "int32_data")).extend(elements.tolist())
    return proto


def proto_to_array(*segments: TensorProto) -> Array:
    """Rebuild an array from one message, or from all of its segments in any order."""
    ordered = sorted(segments, key=lambda proto: proto.segment.begin)
    dims, data_type = checked_dims(ordered[0].dims), ordered[0].data_type
    # Parts are joined only once all are seen to be there: the dims alone allocate nothing.
    parts, count = [], 0
    for proto in ordered:
        if (tuple(proto.dims), proto.data_type, proto.segment.begin) != (dims, data_type, count):
            raise FileError(f"The segments of tensor {quote(proto.name)} do not fit together.")
        parts.append(_elements(proto))
        count += parts[-1].size
    if count != math.prod(dims):
        raise FileError(f"Tensor {quote(ordered[0].name)} has {count} values for dims {dims}.")
    return np.concatenate(parts).reshape(dims)


def stack_protos(protos: Sequence[TensorProto]) -> Array:
    """Stack the tensors in some messages that claim one shape and one type."""
    first, parts = proto_to_array(protos[0]), [_elements(proto) for proto in protos]
    for proto, part in zip(protos, parts, strict=True):
        if part.size != first.size:
            proto_to_array(proto)  # It says what is wrong.
    return np.array(parts).reshape(len(parts), *first.shape)


def _elements(proto: TensorProto) -> Array:
    if proto.data_format != TensorProto.FMT_PROTOBUF:
        raise FileError(f"Tensor {quote(proto.name)} is compressed to bfloat16, which is not read.")
    if proto.data_type == TensorProto.BYTE:
        return np.frombuffer(proto.byte_data, np.uint8)
    meta = TypeMeta.FromDataType(proto.data_type)
    if meta is STRING:
        return np.array(list(proto.string_data), object)
    if meta in _FIELDS:
        return np.array(getattr(proto, _FIELDS[meta]), meta.dtype)
    integers = np.array(proto.int32_data, np.int32)
    if meta is FLOAT16:
        return integers.astype(np.uint16).view(np.float16)
    return integers.astype(meta.dtype)


def blob_to_records(blob: Blob, name: str, chunk_size: int) -> Iterator[tuple[bytes, bytes]]:
    """Yield a blob's (key, value) records. A message is limited to 2 GB, so tensors are cut up."""
    if isinstance(blob.value, bytes | Mutex):
        kind, content = (_BYTES, blob.value) if isinstance(blob.value, bytes) else (_MUTEX, b"")
        yield name.encode(), BlobProto(name=name, type=kind, content=content).SerializeToString()
        return
    if not isinstance(blob.value, Tensor) or blob.value.meta().data_type == TensorProto.UNDEFINED:
        raise BlobError(f"{quote(name)} holds a {blob.TypeName()} that cannot be saved.")
    array = blob.value.to_numpy()
    for chunk, begin in enumerate(range(0, max(array.size, 1), chunk_size)):
        end = min(begin + chunk_size, array.size)
        tensor = array_to_proto(array, slice(begin, end))
        tensor.name, tensor.segment.begin, tensor.segment.end = name, begin, end
        tensor.device_detail.device_type = blob.value.context.option.device_type
        record = BlobProto(name=name, type="Tensor", tensor=tensor)
        yield f"{name}#%{chunk}".encode(), record.SerializeToString()


def records_to_values(
    records: Iterable[tuple[bytes, bytes]],
) -> dict[str, tuple[Any, DeviceOption]]:
    """Read a checkpoint's records into each blob's value, and the device that it was saved from."""
    values: dict[str, tuple[Any, DeviceOption]] = {}
    segments: dict[str, list[TensorProto]] = defaultdict(list)
    for key, data in records:
        name = re.sub(r"#%\d+\Z", "", key.decode(errors="replace"))  # less a segment's number
        record = parse(BlobProto, data)
        if record.HasField("tensor"):
            segments[name].append(record.tensor)
        elif record.type in (_BYTES, _MUTEX):
            values[name] = (record.content if record.type == _BYTES else Mutex(), DeviceOption())
        else:
            raise FileError(f"The record {quote(name)} is not a saved tensor, string or mutex.")
    for name, parts in segments.items():
        values[name] = (proto_to_array(*parts), parts[0].device_detail)
    return values
