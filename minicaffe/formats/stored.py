"""Arrays as Caffe stores them: a BlobProto's bytes, or a dataset in an HDF5 file.

Packed floats lie in a file exactly as they lie in memory. So an array here is a view of the
file's bytes, and reading weights costs no more than reading the file.
"""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from minicaffe.errors import FileError, MinicaffeError, printable, quote, require
from minicaffe.formats.files import FilePath, atomic_write, read_bytes
from minicaffe.formats.kinds import DAMAGED, Kind, expect, prefixed_with_path
from minicaffe.proto import wire
from minicaffe.proto.caffe_pb2 import BlobProto, BlobShape
from minicaffe.typemeta import Array

MAX_ELEMENTS = 2**31 - 1  # Caffe counts a blob's elements in an int.
MAX_AXES = 32

DATA = (BlobProto.DATA_FIELD_NUMBER, BlobProto.DOUBLE_DATA_FIELD_NUMBER)
DIFF = (BlobProto.DIFF_FIELD_NUMBER, BlobProto.DOUBLE_DIFF_FIELD_NUMBER)
LEGACY_AXES = ("num", "channels", "height", "width")


@dataclass(frozen=True)
class StoredBlob:
    """An array from a file. A `legacy` one dates from when every blob had four axes."""

    values: Array
    legacy: bool = False

    def fits(self, dims: Sequence[int]) -> bool:
        """Say whether this has the shape `dims`. A legacy shape is padded with 1s on the left."""
        padding = (1,) * (4 - len(dims)) if self.legacy else ()
        return self.values.shape == (*padding, *dims)


def check_shape(shape: Sequence[int]) -> None:
    """Refuse a shape that no blob can have, before anything is allocated for it."""
    if len(shape) > MAX_AXES:
        raise FileError(f"a blob has {len(shape)} axes, and the limit is {MAX_AXES}")
    if any(size < 0 for size in shape):
        raise FileError(f"a blob has the shape {tuple(shape)}, with a negative size")
    if math.prod(size or 1 for size in shape) > MAX_ELEMENTS:
        raise FileError(f"a blob of shape {tuple(shape)} would have 2^31 elements or more")


def decode_blob(message: wire.Bytes, numbers: tuple[int, int] = DATA) -> StoredBlob:
    """Return the array in a BlobProto's bytes. `numbers` are its float and its double field."""
    runs: dict[int, list[memoryview]] = {number: [] for number in DATA + DIFF}
    header = BlobProto()
    for number, wire_type, value in wire.fields(message):
        if number in runs:
            runs[number].append(value)
        elif wire_type == wire.WireType.VARINT:
            merge(header, wire.encode_tag(number, wire_type) + value)
        elif wire_type == wire.WireType.SIZED:
            merge(header, wire.encode_field(number, value))

    legacy = any(field.name in LEGACY_AXES for field, _ in header.ListFields())
    shape = tuple([getattr(header, axis) for axis in LEGACY_AXES] if legacy else header.shape.dim)
    check_shape(shape)

    floats, doubles = (runs[number] for number in numbers)
    parts, dtype = (doubles, np.dtype("<f8")) if doubles else (floats, np.dtype("<f4"))
    data = parts[0] if len(parts) == 1 else b"".join(parts)
    if len(data) != math.prod(shape) * dtype.itemsize:
        count = len(data) // dtype.itemsize
        raise FileError(f"a blob of shape {shape} holds {count:,} values")
    return StoredBlob(np.frombuffer(data, dtype).reshape(shape), legacy)


def float32_blob(message: wire.Bytes) -> StoredBlob:
    """Decode a BlobProto, and round its values if a double-precision Caffe saved them."""
    blob = decode_blob(message)
    with np.errstate(all="ignore"):
        return StoredBlob(blob.values.astype(np.float32, copy=False), blob.legacy)


def merge(header: BlobProto, field: bytes) -> None:
    """Let protobuf read one of the small fields."""
    try:
        header.MergeFromString(field)
    except DecodeError as error:
        raise FileError("a blob's shape is unreadable") from error


def encode_blob(data: Array, diff: Array | None = None) -> bytes:
    """Return the bytes of a BlobProto that holds an array as float32."""
    parts = [BlobProto(shape=BlobShape(dim=data.shape)).SerializeToString()]
    for number, array in [(DATA[0], data), (DIFF[0], diff)]:
        if array is not None:
            parts.append(wire.encode_field(number, np.asarray(array, "<f4").tobytes()))
    return b"".join(parts)  # The parts of a message may simply be put end to end.


def read_mean(path: FilePath) -> Array:
    """Return a mean image, shaped (channels, height, width)."""
    expect(path, Kind.MEAN)
    contents = read_bytes(path)
    with prefixed_with_path(path, DAMAGED):
        mean = float32_blob(contents).values
    if mean.ndim == 4 and len(mean) == 1:
        mean = mean[0]
    if mean.ndim != 3 or mean.size == 0:
        raise FileError(f"{quote(path)} has the shape {mean.shape}, which is not one image's.")
    return mean


def write_mean(path: FilePath, mean: Array) -> None:
    """Save a (channels, height, width) image in the four-axis form that Caffe's tools write."""
    channels, height, width = mean.shape
    blob = BlobProto(num=1, channels=channels, height=height, width=width, data=mean.flat)
    with atomic_write(path) as temporary:
        temporary.write_bytes(blob.SerializeToString())


@contextmanager
def open_hdf5(path: FilePath) -> Iterator[Any]:
    """Open an HDF5 file for reading, and turn h5py's many kinds of complaint into ours."""
    h5py = require("h5py", extra="data")
    try:
        with h5py.File(path, "r") as file:
            yield file
    except MinicaffeError:
        raise
    except (OSError, LookupError, RuntimeError, TypeError, ValueError, AttributeError) as error:
        verdict = "is a damaged HDF5 file"
        if re.search("unable to lock|already open", str(error), re.IGNORECASE):
            verdict = "is locked by a program that has it open for writing. Close it there first"
        elif re.search("filter.*not registered|plugin", str(error)):
            verdict = "is compressed by a method that h5py lacks. Store it with gzip"
        elif getattr(error, "errno", None):
            verdict = "cannot be read"
        raise FileError(f"{quote(path)} {verdict}: {printable(error)}.") from error
