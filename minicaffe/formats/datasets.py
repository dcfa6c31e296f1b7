"""Where examples come from: LMDB, lists of images and HDF5.

Each source is a generator that goes through its data once and holds only a few megabytes of it,
so a database may be far larger than memory. None of its files stays open between reads.
"""

import math
import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from minicaffe.errors import FileError, printable, quote, require
from minicaffe.formats.files import FilePath, read_bytes
from minicaffe.formats.images import decode_for_net
from minicaffe.formats.kinds import (
    Kind,
    expect,
    identify,
    prefixed_with_path,
    read_text,
    wrong_kind,
)
from minicaffe.formats.lmdb_process import Record, fetch_chunk
from minicaffe.formats.stored import open_hdf5
from minicaffe.proto.caffe_pb2 import Datum
from minicaffe.tensor import checked_dims
from minicaffe.typemeta import Array

Example = Sequence[Any]  # an array or a number for each output; an image comes first

CHUNK_BYTES = 4 * 2**20
NO_LEVELDB = (
    "minicaffe reads only LMDB: write backend: LMDB in data_param, "
    "and make one with `minicaffe convert` if need be"
)


class Reader:
    """An endless supply of examples. It calls `start` for each round through the data.

    `mean` is an image to subtract from each example, or None.
    """

    def __init__(
        self, source: str, start: Callable[[], Iterable[Example]], mean: Array | None = None
    ) -> None:
        self.source, self.mean, self._start = source, mean, start
        self._examples, self._lock = self._rounds(), threading.Lock()

    def _rounds(self) -> Iterator[Example]:
        while True:
            examples = iter(self._start())
            if (first := next(examples, None)) is None:
                raise FileError(f"{quote(self.source)} has no records.")
            yield first
            yield from examples

    def read(self, count: int) -> list[Example]:
        """Return the next examples. After a failure, the data starts again."""
        with self._lock:
            examples, self._examples = self._examples, self._rounds()
            batch = list(islice(examples, count))
            self._examples = examples  # A generator that has raised is finished, so only now.
            return batch


def lmdb_records(folder: FilePath) -> Iterator[Record]:
    """Yield each key and value of an LMDB once, in the order of the keys' bytes."""
    require("lmdb", extra="data")
    if (kind := identify(folder)) is not Kind.FOLDER:
        raise wrong_kind(folder, kind, "an LMDB, which is a folder that holds data.mdb")
    if Path(folder, "CURRENT").exists():
        raise FileError(f"{quote(folder)} is a LevelDB. {NO_LEVELDB}.")
    if not Path(folder, "data.mdb").is_file():
        raise FileError(f"{quote(folder)} is not an LMDB: it has no data.mdb.")
    path, last_key = os.path.abspath(folder), b""
    while isinstance(chunk := fetch_chunk(path, last_key, CHUNK_BYTES), list) and chunk:
        last_key = chunk[-1][0]
        yield from chunk
    if chunk or not last_key:
        raise FileError(f"Cannot read the LMDB {quote(folder)}: {chunk or 'it has no records'}.")


def datum_to_array(datum: Datum, color: bool | None = None) -> Array:
    """Return a datum's image as (channels, height, width).

    An encoded one comes out blue first: with three channels or one, if `color` is True or False.
    """
    data, shape = datum.data, (datum.channels, datum.height, datum.width)
    if datum.encoded:
        return decode_for_net(data, "the encoded Datum", color)
    count = len(data) or len(datum.float_data)
    if min(shape) < 0 or count != math.prod(shape):
        raise FileError(f"a Datum of shape {shape} holds {count:,} values")
    if data:
        return np.ndarray(shape, np.uint8, bytearray(data))
    return np.array(datum.float_data, float).reshape(shape)


def lmdb_pass(folder: FilePath, color: bool | None = None) -> Iterator[tuple[Array, int]]:
    """Yield each image of an LMDB once, with its label."""
    for key, value in lmdb_records(folder):
        try:
            datum = Datum.FromString(value)
            if (image := datum_to_array(datum, color)).size == 0:
                raise FileError("it is empty")
        except (DecodeError, FileError) as error:
            record = f"Record {quote(key.decode(errors='replace'))} of {quote(folder)}"
            raise FileError(f"{record} is not a usable Datum: {printable(error)}") from error
        yield image, datum.label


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


def read_image(path: FilePath, color: bool | None, size: tuple[int, int] = (0, 0)) -> Array:
    """Read a picture as Caffe does, and resize it unless the sizes are 0."""
    return decode_for_net(read_bytes(path), quote(path), color, size)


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
            checked_dims(file[name].shape[1:])
        shapes = [tuple(file[name].shape) for name in names]
        if len({shape[0] for shape in shapes}) > 1:
            raise FileError(f"its datasets {list(names)} differ in their rows: {shapes}")
    return shapes


def hdf5_files(path: FilePath) -> list[str]:
    """Return the names in a list. Spaces separate them, unless the whole line names a file."""
    lines = [line for _, line in read_lines(path)]
    return [name for line in lines for name in ([line] if os.path.isfile(line) else line.split())]


def hdf5_pass(
    path: FilePath, names: Sequence[str], shuffle: np.random.Generator | None
) -> Iterator[Example]:
    """Go through a list of HDF5 files, yielding one row of each named dataset at a time."""
    files = hdf5_files(path)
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
