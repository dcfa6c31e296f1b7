"""Where examples come from: LMDB, lists of images and HDF5.

Each source is a generator that goes round its data for ever and holds only a few megabytes of it,
so a database may be far larger than memory. None of its files stays open between reads.
"""

import math
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError

from minicaffe.errors import FileError, printable, quote
from minicaffe.formats import images
from minicaffe.formats.files import FilePath, read_bytes
from minicaffe.formats.kinds import (
    Kind,
    expect,
    identify,
    prefixed_with_path,
    read_text,
    wrong_kind,
)
from minicaffe.formats.lmdb_pages import Record, read_lmdb
from minicaffe.formats.stored import check_shape, open_hdf5
from minicaffe.proto.caffe_pb2 import Datum
from minicaffe.typemeta import Array

Example = tuple[Array, int]  # an image as (channels, height, width), and its label

CHUNK_BYTES = 4 * 2**20
NO_LEVELDB = (
    "minicaffe reads only LMDB: write backend: LMDB in data_param, "
    "and make one with `minicaffe convert` if need be"
)


def lmdb_records(folder: FilePath) -> Iterator[Record]:
    """Yield each key and value of an LMDB once, in the order of the keys' bytes."""
    kind = identify(folder)
    if kind is not Kind.FOLDER:
        raise wrong_kind(folder, kind, "an LMDB, which is a folder that holds data.mdb")
    if Path(folder, "CURRENT").exists():
        raise FileError(f"{quote(folder)} is a LevelDB. {NO_LEVELDB}.")
    if not Path(folder, "data.mdb").is_file():
        raise FileError(f"{quote(folder)} is not an LMDB: it has no data.mdb.")
    return read_lmdb(folder, CHUNK_BYTES)


def datum_to_array(datum: Datum) -> Array:
    """Return a datum's image as (channels, height, width). An encoded one comes out blue first."""
    data = datum.data
    if datum.encoded:
        return images.to_caffe_order(images.decode(data, None, "the encoded Datum"))
    shape = (datum.channels, datum.height, datum.width)
    values = np.frombuffer(bytearray(data), np.uint8) if data else np.array(datum.float_data, float)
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


def hdf5_files(path: FilePath) -> list[str]:
    """Return the names in a list. Spaces separate them, unless the whole line names a file."""
    lines = [line for _, line in read_lines(path)]
    return [name for line in lines for name in ([line] if os.path.isfile(line) else line.split())]


def hdf5_examples(
    path: FilePath, names: Sequence[str], shuffle: np.random.Generator | None
) -> Iterator[Sequence[Array]]:
    """Go round a list of HDF5 files, yielding one row of each named dataset at a time."""
    files = hdf5_files(path)
    while True:
        for index in order(len(files), shuffle):
            shapes = hdf5_shapes(files[index], names)
            rows = order(shapes[0][0], shuffle)
            step = max(CHUNK_BYTES // sum(4 * math.prod(shape[1:]) + 200 for shape in shapes), 1)
            columns = [hdf5_rows(files[index], name, rows, step, bool(shuffle)) for name in names]
            yield from zip(*columns, strict=True)


def hdf5_rows(path: FilePath, name: str, rows: Array, step: int, mixed: bool) -> Iterator[Array]:
    """Yield the rows of one dataset in a given order, reading `step` of them at a time."""
    with ExitStack() as cleanup:
        unpacked = None
        with open_hdf5(path) as file:
            dataset = file[name]
            shape, dtype, block = dataset.shape, dataset.dtype, (dataset.chunks or [0])[0]
            # To read one row, HDF5 unpacks the whole block that holds it. Where that would unpack
            # each block many times, they are all unpacked once, into a temporary file.
            if block and len(rows) > step and (mixed or block > 2 * step):
                unpacked = cleanup.enter_context(tempfile.TemporaryFile())
                block *= max(step // block, 1)
                for start in range(0, len(rows), block):
                    unpacked.write(dataset[start : start + block].data)
                unpacked.flush()
        for start in range(0, len(rows), step):
            wanted = rows[start : start + step]
            if unpacked:
                values = np.memmap(unpacked, dtype, "r", shape=shape)[wanted]
            else:  # HDF5 reads rows only in rising order, so sort them and then undo that.
                rising, undo = np.unique(wanted, return_inverse=True)
                with open_hdf5(path) as file:
                    values = file[name][rising if mixed else slice(start, start + step)][undo]
            yield from values
