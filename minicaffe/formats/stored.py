"""Arrays as Caffe stores them: a BlobProto's bytes, or a dataset in an HDF5 file.

Packed floats lie in a file exactly as they lie in memory, so an array here is a view of the file's
bytes. They alone do not go through protobuf, which would hold two more copies of them as it
reads, and makes a Python object of each float as it writes.
"""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from minicaffe.errors import FileError, MinicaffeError, printable, quote, require
from minicaffe.formats.files import FilePath, atomic_write, read_bytes
from minicaffe.formats.kinds import DAMAGED, Kind, expect, prefixed_with_path
from minicaffe.proto import MessageT, parse, wire
from minicaffe.proto.caffe_pb2 import BlobProto, BlobShape
from minicaffe.tensor import checked_dims
from minicaffe.typemeta import Array

LEGACY_AXES = ("num", "channels", "height", "width")
FLOAT_FIELDS = ("data", "double_data", "diff", "double_diff")


@dataclass(frozen=True)
class StoredBlob:
    """An array from a file. A `legacy` one dates from when every blob had four axes."""

    values: Array
    legacy: bool = False

    def fits(self, dims: Sequence[int]) -> bool:
        """Say whether this has the shape `dims`. A legacy shape is padded with 1s on the left."""
        padding = (1,) * (4 - len(dims)) if self.legacy else ()
        return self.values.shape == (*padding, *dims)


def split(
    kind: type[MessageT], message: wire.Bytes, *large: str
) -> tuple[MessageT, dict[str, list[memoryview]]]:
    """Parse a message, but for its `large` fields, whose values come back as views of its bytes.

    A small field above number 9 is skipped. We need none, and forks disagree about their meaning.
    """
    names = {kind.DESCRIPTOR.fields_by_name[name].number: name for name in large}
    views: dict[str, list[memoryview]] = {name: [] for name in large}
    small = bytearray()
    for number, wire_type, value in wire.fields(message):
        if number in names:
            views[names[number]].append(value)
        elif number <= 9:
            length = wire.encode_varint(len(value)) if wire_type == wire.WireType.SIZED else b""
            small += wire.encode_tag(number, wire_type) + length + value
    return parse(kind, bytes(small)), views


def decode_blob(message: wire.Bytes, field: str = "data", kind: str = "f4") -> StoredBlob:
    """Return the "data" or the "diff" in a BlobProto's bytes, as elements of one `kind`."""
    blob, runs = split(BlobProto, message, *FLOAT_FIELDS)
    legacy = any(one.name in LEGACY_AXES for one, _ in blob.ListFields())
    shape = checked_dims([getattr(blob, one) for one in LEGACY_AXES] if legacy else blob.shape.dim)
    parts, width = (doubles, 8) if (doubles := runs[f"double_{field}"]) else (runs[field], 4)
    data = parts[0] if len(parts) == 1 else b"".join(parts)
    if len(data) != math.prod(shape) * width:
        raise FileError(f"a blob of shape {shape} holds {len(data) // width:,} values")
    values = np.frombuffer(data, f"<f{width}").reshape(shape)
    with np.errstate(all="ignore"):  # A double may be too large for a float.
        return StoredBlob(values.astype(kind, copy=False), legacy)


def encode_blob(data: Array, diff: Array | None = None) -> bytes:
    """Return the bytes of a BlobProto that holds an array as float32."""
    parts = [BlobProto(shape=BlobShape(dim=data.shape)).SerializeToString()]
    for number, array in enumerate([data, diff], start=BlobProto.DATA_FIELD_NUMBER):
        if array is not None:
            parts.append(wire.encode_field(number, np.asarray(array, "<f4").tobytes()))
    return b"".join(parts)  # The parts of a message may simply be put end to end.


def read_mean(path: FilePath) -> Array:
    """Return a mean image, shaped (channels, height, width)."""
    expect(path, Kind.MEAN)
    with prefixed_with_path(path, DAMAGED):
        mean = decode_blob(read_bytes(path)).values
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
