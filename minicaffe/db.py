"""Databases of (key, value) records, which hold both checkpoints and data sets.

A minidb is the simplest that could work: record after record, each as two little-endian int32
lengths, the key and the value. Data sets may also be LMDBs.
"""

import enum
import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import BinaryIO

from minicaffe.errors import FileError, quote
from minicaffe.formats.datasets import Block, Reader, lmdb_chunks
from minicaffe.formats.files import FilePath, atomic_write, check_output, reading
from minicaffe.formats.lmdb_process import Record, take
from minicaffe.interrupts import uninterrupted

__all__ = ["Mode", "create_db", "MiniDB", "Transaction", "read_records"]

_LENGTHS = struct.Struct("<ii")


def read_records(db_type: str, path: FilePath) -> Iterator[Record]:
    """Yield the records of a "minidb" or an "lmdb", in order, without holding them all."""
    if db_type not in ("minidb", "lmdb"):
        raise FileError(f'Cannot read a db_type of {quote(db_type)}: use "minidb" or "lmdb".')
    return _read_minidb(path) if db_type == "minidb" else chain.from_iterable(lmdb_chunks(path))


def _read_minidb(path: FilePath, start: int = 0) -> Iterator[Record]:
    with reading(path) as file:
        size, process = os.fstat(file.fileno()).st_size, os.getpid()
        file.seek(start)
        while start < size and os.getpid() == process:
            key, value = _LENGTHS.unpack(file.read(_LENGTHS.size).ljust(_LENGTHS.size, b"\xff"))
            # The lengths are checked first, since damaged ones could ask for gigabytes.
            if min(key, value) < 0 or start + _LENGTHS.size + key + value > size:
                raise FileError(
                    f"{quote(path)} is cut short or is not a minidb: "
                    f"the record at byte {start} does not fit in the file."
                )
            start += _LENGTHS.size + key + value
            yield file.read(key), file.read(value)
        if start < size:  # After a fork, two processes would move one position.
            yield from _read_minidb(path, start)


def write_minidb(path: FilePath, records: Iterable[Record]) -> None:
    """Write a whole minidb, or leave what was at `path` as it was."""
    with atomic_write(path) as temporary, temporary.open("wb") as file:
        _write_records(file, records)


def _write_records(file: BinaryIO, records: Iterable[Record]) -> None:
    for key, value in records:
        file.write(_LENGTHS.pack(len(key), len(value)) + key + value)


def check_writable_type(db_type: str) -> None:
    """Refuse to write anything but a minidb."""
    if db_type != "minidb":
        raise FileError(f'Cannot write a db_type of {quote(db_type)}: use "minidb".')


class DBReader(Reader):
    """What `CreateDB` makes: an endless supply of records, which starts again at the end."""

    def __init__(self, db_type: str, path: str) -> None:
        self._db_type, self._path = db_type, os.path.abspath(path)
        super().__init__(path, self._one_round)
        next(self._one_round())  # A database that cannot be read is refused now.

    def _one_round(self) -> Iterator[Block]:
        records = read_records(self._db_type, self._path)
        if not (chunk := take(records, 2**16)):
            raise FileError(f"The database {quote(self.source)} has no records.")
        while chunk:
            yield [chunk]
            chunk = take(records, 2**16)


class Mode(enum.Enum):
    """How `create_db` opens a file: `new` replaces it, and `write` adds to it."""

    write = enum.auto()
    new = enum.auto()


class MiniDB:
    """A minidb that is open for writing. Old records stay until the first commit or `close`."""

    def __init__(self, path: FilePath, mode: Mode) -> None:
        if getattr(mode, "name", mode) not in ("new", "write"):
            raise FileError(f"The mode is Mode.new or Mode.write, not {quote(mode)}.")
        check_output(path)
        self._path, self._process = os.path.abspath(path), os.getpid()
        self._opened_at = self._version()
        self._append = getattr(mode, "name", mode) == "write"
        if self._append and self._opened_at:
            next(_read_minidb(path), None)  # Records must not be added to another kind of file.

    def _version(self) -> tuple[int, int] | None:
        """Return something that changes when the file is written, or None if there is no file."""
        with suppress(OSError):
            return os.stat(self._path).st_ino, os.stat(self._path).st_mtime_ns
        return None

    def new_transaction(self) -> "Transaction":
        """Start a batch of records."""
        return Transaction(self)

    def close(self) -> None:
        """Make the file, with no records, if nothing has been written since it was opened."""
        if self._version() == self._opened_at:
            self._add([])
        self._process = 0

    def __del__(self) -> None:
        if getattr(self, "_process", 0) == os.getpid():  # not in a fork, nor after `close`
            with suppress(FileError):  # Its folder may be gone.
                self.close()

    def _add(self, records: list[Record]) -> None:
        if not (self._append and os.path.exists(self._path)):
            write_minidb(self._path, records)
            self._append = True
            return
        size = os.path.getsize(self._path)
        try:
            with open(self._path, "ab") as file:
                _write_records(file, records)
        except BaseException as error:
            os.truncate(self._path, size)
            if isinstance(error, OSError):
                raise FileError(f"Cannot write {quote(self._path)}: {error.strerror}.") from error
            raise


class Transaction:
    """Records that reach the file together, at `commit` or when the transaction is deleted."""

    def __init__(self, db: MiniDB) -> None:
        self._db, self._process = db, os.getpid()
        self._records: list[Record] = []

    def put(self, key: str | bytes, value: str | bytes) -> None:
        """Add a record."""
        key, value = (x.encode() if isinstance(x, str) else b"".join([x]) for x in (key, value))
        self._records.append((key, value))

    def commit(self) -> None:
        """Write the records that were put since the last commit."""
        with uninterrupted():
            records, self._records = self._records, []
            self._db._add(records)

    def __getstate__(self) -> dict[str, object]:
        """A copy starts with no records, or else they would be written twice."""
        return {**vars(self), "_records": []}

    def __del__(self) -> None:
        if self._records and self._process == os.getpid():  # A fork leaves them to its parent.
            self.commit()


def create_db(db_type: str, path: FilePath, mode: Mode) -> MiniDB:
    """Open a database for writing. To read one, use `read_records` or the `CreateDB` operator."""
    check_writable_type(db_type)
    return MiniDB(path, mode)
