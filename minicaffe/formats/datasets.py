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
from contextlib import suppress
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
from minicaffe.interrupts import uninterrupted
from minicaffe.proto.caffe_pb2 import Datum
from minicaffe.tensor import checked_dims
from minicaffe.typemeta import Array

# Examples that lie side by side, since Python is slow to handle them one at a time. A block has a
# column for each output, with a row for each example. Images come first.
Block = Sequence[Any]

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
        self, source: str, start: Callable[[], Iterable[Block]], mean: Array | None = None
    ) -> None:
        self.source, self.mean, self._start = source, mean, start
        self._lock = threading.Lock()
        self._blocks: Iterator[Block] = iter([])
        self._rest: Block = [[]]  # what is left of the latest block

    def read(self, count: int) -> Iterator[Block]:
        """Yield the next `count` examples. A failure ends a round, so the data starts again."""
        while count:
            with self._lock:
                while len(self._rest[0]) == 0:
                    with uninterrupted():  # Ctrl-C inside a generator would end the round too.
                        if block := next(self._blocks, None):
                            self._rest = block
                        else:
                            self._blocks = iter(self._start())
                block = [column[:count] for column in self._rest]
                self._rest = [column[count:] for column in self._rest]
            count -= len(block[0])
            yield block


def lmdb_chunks(folder: FilePath) -> Iterator[list[Record]]:
    """Yield the records of an LMDB once, in the order of the keys' bytes."""
    require("lmdb", extra="data")
    if (kind := identify(folder)) is not Kind.FOLDER:
        raise wrong_kind(folder, kind, "an LMDB, which is a folder that holds data.mdb")
    if Path(folder, "CURRENT").exists():
        raise FileError(f"{quote(folder)} is a LevelDB. {NO_LEVELDB}.")
    if not Path(folder, "data.mdb").is_file():
        raise FileError(f"{quote(folder)} is not an LMDB: it has no data.mdb.")
    path, last_key = os.fsencode(os.path.abspath(folder)), b""
    size = CHUNK_BYTES // 4  # so that a chunk stays in the cache while it is passed along
    while isinstance(chunk := fetch_chunk(path, last_key, size), list) and chunk:
        last_key = chunk[-1][0]
        yield chunk
    if chunk or not last_key:
        raise FileError(f"Cannot read the LMDB {quote(folder)}: {chunk or 'it has no records'}.")


def datum_to_array(datum: Datum, color: bool | None = None) -> Array:
    """Return a datum's image as (channels, height, width).

    An encoded one comes out blue first: with three channels or one, if `color` is True or False.
    """
    data, shape = datum.data, (datum.channels, datum.height, datum.width)
    if datum.encoded:
        return decode_for_net(data, "the encoded Datum", color)
    values = np.frombuffer(bytearray(data), np.uint8) if data else np.array(datum.float_data, float)
    if min(shape) < 0 or values.size != math.prod(shape):
        raise FileError(f"a Datum of shape {shape} holds {values.size:,} values")
    return values.reshape(shape)


def lmdb_pass(folder: FilePath, color: bool | None = None) -> Iterator[Block]:
    """Yield the images of an LMDB once, with their labels."""
    for chunk in lmdb_chunks(folder):
        if block := alike_datums(chunk):
            yield block
        for key, value in [] if block else chunk:
            try:
                datum = Datum.FromString(value)
                if (image := datum_to_array(datum, color)).size == 0:
                    raise FileError("it is empty")
            except (DecodeError, FileError) as error:
                record = f"Record {quote(key.decode(errors='replace'))} of {quote(folder)}"
                raise FileError(f"{record} is not a usable Datum: {printable(error)}") from error
            yield image[np.newaxis], [datum.label]


def alike_datums(chunk: list[Record]) -> Block | None:
    """Make one block of some records, if all are sound and hold plain bytes of one shape.

    Such records have the same bytes before their pixels, and only a label after them. Comparing
    those bytes is several times quicker than parsing each record.
    """
    with suppress(DecodeError):
        values, first = [value for _, value in chunk], Datum.FromString(chunk[0][1])
        sizes = {axis: getattr(first, axis) for axis in ("channels", "height", "width")}
        front = Datum(**sizes, data=first.data).SerializeToString()
        start, end, lengths = len(front) - len(first.data), len(front), set(map(len, values))
        is_sound = min(sizes.values()) > 0 and math.prod(sizes.values()) == len(first.data)
        if not is_sound or min(lengths) < end:
            return None
        tails, width = [value[end:] for value in values], max(lengths)
        rests = {tail: Datum.FromString(tail) for tail in set(tails)}
        others = {f.name for rest in rests.values() for f, x in rest.ListFields() if x is not False}
        values = values if len(lengths) == 1 else [value.ljust(width) for value in values]
        rows = np.frombuffer(b"".join(values), np.uint8).reshape(-1, width)
        if others <= {"label"} and (rows[:, :start] == list(front[:start])).all():
            labels = {tail: rest.label for tail, rest in rests.items()}
            return rows[:, start:end].reshape(-1, *sizes.values()), [*map(labels.get, tails)]
    return None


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
) -> Iterator[Block]:
    """Go through a list of HDF5 files, yielding the rows of the named datasets."""
    files = hdf5_files(path)
    for index in order(len(files), shuffle):
        shapes = hdf5_shapes(files[index], names)
        rows = order(shapes[0][0], shuffle)
        step = max(CHUNK_BYTES // sum(4 * math.prod(shape[1:]) + 200 for shape in shapes), 1)
        columns = [hdf5_rows(files[index], name, rows, step, bool(shuffle)) for name in names]
        yield from zip(*columns, strict=True)


def hdf5_rows(path: FilePath, name: str, rows: Array, step: int, mixed: bool) -> Iterator[Array]:
    """Yield the rows of one dataset in a given order, `step` of them at a time."""
    with open_hdf5(path) as file:
        dataset = file[name]
        whole = dataset[()] if len(rows) <= step else None
        # HDF5 is slow to pick out rows, and unpacks a whole block to read one. So where rows are
        # shuffled or blocks are large, they are all unpacked once, into a temporary file.
        block = (dataset.chunks or [1])[0]
        if whole is None and (mixed or block > 2 * step):
            block *= max(step // block, 1)
            with tempfile.TemporaryFile() as unpacked:
                unpacked.writelines(
                    dataset[at : at + block].data for at in range(0, len(rows), block)
                )
                unpacked.flush()
                whole = np.asarray(np.memmap(unpacked, dataset.dtype, "r", shape=dataset.shape))
    for start in range(0, len(rows), step):
        if whole is None:
            with open_hdf5(path) as file:
                values = file[name][start : start + step]
        yield values if whole is None else whole[rows[start : start + step]]
