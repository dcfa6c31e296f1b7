"""Where examples come from: LMDB, lists of images and HDF5.

Each source is a generator that goes round its data for ever and holds only a few megabytes of it,
so a database may be far larger than memory. No file stays open between reads.
"""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError

from minicaffe import db
from minicaffe._support import images
from minicaffe._support.files import FilePath, read_bytes
from minicaffe._support.kinds import (
    Kind,
    expect,
    identify,
    prefixed_with_path,
    read_text,
    wrong_kind,
)
from minicaffe._support.stored import check_shape, open_hdf5
from minicaffe.errors import FileError, printable, quote
from minicaffe.proto.caffe_pb2 import Datum
from minicaffe.typemeta import Array

Example = tuple[Array, int]  # an image as (channels, height, width), and its label

CHUNK_BYTES = 4 * 2**20
NO_LEVELDB = (
    "minicaffe reads only LMDB: write backend: LMDB in data_param, "
    "and make one with `minicaffe convert` if need be"
)


def lmdb_records(folder: FilePath) -> Iterator[db.Record]:
    """Yield each key and value of an LMDB once, in the order of the keys' bytes."""
    return db.read_lmdb(find_lmdb(folder).parent, CHUNK_BYTES)


def find_lmdb(folder: FilePath) -> Path:
    """Return the file in which an LMDB keeps its records."""
    kind = identify(folder)
    if kind is not Kind.FOLDER:
        raise wrong_kind(folder, kind, "an LMDB, which is a folder that holds data.mdb")
    if Path(folder, "CURRENT").exists():
        raise FileError(f"{quote(folder)} is a LevelDB. {NO_LEVELDB}.")
    data_file = Path(folder, "data.mdb")
    if not data_file.is_file():
        raise FileError(f"{quote(folder)} is not an LMDB: it has no data.mdb.")
    return data_file


def datum_to_array(datum: Datum) -> Array:
    """Return a datum's image as (channels, height, width). An encoded one comes out blue first."""
    data = datum.data
    if datum.encoded:
        return images.to_caffe_order(images.decode(data, None, "the encoded Datum"))
    shape = (datum.channels, datum.height, datum.width)
    values = np.frombuffer(data, np.uint8) if data else np.array(datum.float_data, np.float64)
    if min(shape) < 0 or values.size != shape[0] * shape[1] * shape[2]:
        raise FileError(f"a Datum of shape {shape} holds {values.size:,} values")
    return values.reshape(shape)


def lmdb_pass(folder: FilePath, color: bool | None = None) -> Iterator[Example]:
    """Yield each example of an LMDB once. `color` says how to decode encoded images."""
    for key, value in lmdb_records(folder):
        try:
            datum = Datum.FromString(value)
            if datum.encoded:
                image = images.to_caffe_order(images.decode(datum.data, color, "it"))
            else:
                image = datum_to_array(datum)
            if image.size == 0:
                raise FileError("it is empty")
        except (DecodeError, FileError) as error:
            record = f"Record {quote(key.decode(errors='replace'))} of {quote(folder)}"
            raise FileError(f"{record} is not a usable Datum: {printable(error)}") from error
        yield image, datum.label


def lmdb_examples(folder: FilePath, color: bool | None) -> Iterator[Example]:
    """Go round an LMDB, which is never shuffled."""
    while True:
        yield from lmdb_pass(folder, color)


def read_lines(path: FilePath) -> list[tuple[int, str]]:
    """Return the lines of a list that are not blank, each with its number."""
    kind = identify(path)
    if kind not in (Kind.TEXT, Kind.NET, Kind.SOLVER):  # A path may begin with a field's name.
        raise wrong_kind(path, kind, "a text file that lists one file on each line")
    stripped = enumerate((line.strip() for line in read_text(path).split("\n")), start=1)
    lines = [(number, line) for number, line in stripped if line]
    if not lines:
        raise FileError(f"{quote(path)} lists no files.")
    return lines


def read_image_list(path: FilePath) -> list[tuple[str, int]]:
    """Return the path and the label on each line. A path may have spaces in it."""
    entries = []
    for number, line in read_lines(path):
        match = re.fullmatch(r"([^\0]*\S)\s+([-+]?[0-9]{1,9})", line)
        if match is None:
            raise FileError(
                f"{quote(path)}, line {number}: expected an image's path, a space and a whole "
                f"number, not {quote(line[:200])}."
            )
        entries.append((match[1], int(match[2])))
    return entries


def read_image(path: FilePath, color: bool, height: int, width: int) -> Array:
    """Read a picture as Caffe does, and resize it unless the sizes are 0."""
    image = images.decode(read_bytes(path), color, quote(path))
    if height and width:
        check_shape((image.shape[2], height, width))
        image = images.resize_like_opencv(image, height, width)
    return images.to_caffe_order(image)


def listed_examples(
    path: FilePath,
    root: str,
    color: bool,
    size: tuple[int, int],
    shuffle: np.random.Generator | None = None,
    skip: int = 0,
) -> Iterator[Example]:
    """Go round a list of images, in a new order each time if there is a generator to shuffle."""
    entries = read_image_list(path)
    while True:
        for index in order(len(entries), shuffle)[skip:]:
            name, label = entries[index]
            yield read_image(join(root, name), color, *size), label
        skip = 0


def join(root: str, name: str) -> str:
    """Put a root before a listed path. Caffe just joins the two; a folder may lack its "/"."""
    return f"{root}/{name}" if os.path.isdir(root) and not root.endswith("/") else root + name


def order(count: int, shuffle: np.random.Generator | None) -> Array:
    """Return the numbers below `count`, shuffled or in order."""
    return shuffle.permutation(count) if shuffle else np.arange(count)


def hdf5_shapes(path: FilePath, names: Sequence[str]) -> list[tuple[int, ...]]:
    """Return the shapes of some datasets, which must have the same number of rows."""
    expect(path, Kind.HDF5)
    with open_hdf5(path) as file, prefixed_with_path(path):
        for name in names:
            if not hasattr(file.get(name), "dtype"):
                raise FileError(f"it has no dataset {quote(name)}, only {list(file)[:10]}")
            if file[name].dtype.kind not in "fiub" or not file[name].shape or not file[name].size:
                raise FileError(f"its dataset {quote(name)} does not hold rows of numbers")
            check_shape(file[name].shape[1:])
        shapes = [tuple(file[name].shape) for name in names]
        if len({shape[0] for shape in shapes}) > 1:
            raise FileError(f"its datasets {list(names)} differ in their rows: {shapes}")
    return shapes


def hdf5_examples(
    path: FilePath, names: Sequence[str], shuffle: np.random.Generator | None
) -> Iterator[Sequence[Array]]:
    """Go round a list of HDF5 files, yielding one row of each named dataset at a time."""
    files = [line for _, line in read_lines(path)]
    while True:
        for index in order(len(files), shuffle):
            shapes = hdf5_shapes(files[index], names)
            rows = order(shapes[0][0], shuffle)
            row_bytes = sum(4 * int(np.prod(shape[1:])) + 200 for shape in shapes)
            step = max(CHUNK_BYTES // row_bytes, 1)
            for start in range(0, len(rows), step):
                # HDF5 reads rows only in rising order, so sort them and then undo that.
                rising, undo = np.unique(rows[start : start + step], return_inverse=True)
                wanted = rising if shuffle else slice(start, start + step)
                with open_hdf5(files[index]) as file:
                    chunks = [file[name][wanted][undo] for name in names]
                yield from zip(*chunks, strict=True)
