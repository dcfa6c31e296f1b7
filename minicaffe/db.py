"""Databases of (key, value) records, which hold both checkpoints and data sets.

A minidb is the simplest that could work: record after record, each as two little-endian int32
lengths, the key and the value. Data sets may also be LMDBs.
"""

import enum
import os
import struct
import threading
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from minicaffe._support.extras import require
from minicaffe._support.files import FilePath, atomic_write
from minicaffe.errors import FileError, printable, quote

__all__ = ["Mode", "create_db", "MiniDB", "Transaction", "read_records"]

Record = tuple[bytes, bytes]
_LENGTHS = struct.Struct("<ii")
# A process may have an LMDB open only once at a time.
_lmdb_lock = threading.Lock()


def read_records(db_type: str, path: FilePath) -> Iterator[Record]:
    """Yield the records of a "minidb" or an "lmdb", in order, without holding them all."""
    if db_type not in ("minidb", "lmdb"):
        raise FileError(f'Cannot read a db_type of {quote(db_type)}: use "minidb" or "lmdb".')
    return _read_minidb(path) if db_type == "minidb" else read_lmdb(path)


def _read_minidb(path: FilePath) -> Iterator[Record]:
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            while (start := file.tell()) < size:
                header = file.read(_LENGTHS.size).ljust(_LENGTHS.size, b"\xff")
                key, value = _LENGTHS.unpack(header)
                # The lengths are checked first, since damaged ones could ask for gigabytes.
                if min(key, value) < 0 or start + _LENGTHS.size + key + value > size:
                    raise FileError(
                        f"{quote(path)} is cut short or is not a minidb: "
                        f"the record at byte {start} does not fit in the file."
                    )
                yield file.read(key), file.read(value)
    except OSError as error:
        raise FileError(f"Cannot read {quote(path)}: {error.strerror}.") from error


def read_lmdb(folder: FilePath, chunk_bytes: int = 4 * 2**20) -> Iterator[Record]:
    """Yield the records of an LMDB in the order of their keys, holding a chunk at a time.

    LMDB maps its file into memory, where every page that was read stays until it is closed. That
    is why the database is opened afresh for each chunk.
    """
    start: bytes | None = b""
    while start is not None:
        chunk, start = _read_chunk(os.fspath(folder), start, chunk_bytes)
        yield from chunk


def _read_chunk(folder: str, start: bytes, room: int) -> tuple[list[Record], bytes | None]:
    """Return some records from the key `start` on, and the key after them if there is one."""
    lmdb = require("lmdb", extra="data")
    data_file = os.path.join(folder, "data.mdb")
    chunk: list[Record] = []
    try:
        with _lmdb_lock, lmdb.open(folder, readonly=True, lock=False) as database:
            # Reading a mapped page that is past the end of the file would kill the process.
            needed = (database.info()["last_pgno"] + 1) * database.stat()["psize"]
            if os.path.getsize(data_file) < needed:
                raise FileError(f"{quote(data_file)} is cut short: it should be {needed:,} bytes.")
            with database.begin() as transaction, transaction.cursor() as cursor:
                if not cursor.set_range(start):
                    raise FileError(f"The LMDB {quote(folder)} has no records.")
                for key, value in cursor:
                    if room <= 0:
                        return chunk, key
                    chunk.append((key, value))
                    room -= len(value) + 200  # Python's own cost for each record
    except lmdb.Error as error:
        raise FileError(f"Cannot read the LMDB {quote(folder)}: {printable(error)}") from error
    return chunk, None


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


class DBReader:
    """What `CreateDB` makes: an endless supply of values, which starts again at the end."""

    def __init__(self, db_type: str, path: str) -> None:
        self._db_type, self._path, self._lock = db_type, path, threading.Lock()
        if next(read_records(db_type, path), None) is None:
            raise FileError(f"The database {quote(path)} has no records.")
        self._records = read_records(db_type, path)

    def read(self) -> bytes:
        """Return the next record's value."""
        with self._lock:
            record = next(self._records, None)
            if record is None:
                self._records = read_records(self._db_type, self._path)
                record = next(self._records)
            return record[1]


class Mode(enum.Enum):
    """How `create_db` opens a file: `new` replaces it, and `write` adds to it."""

    write = enum.auto()
    new = enum.auto()


class MiniDB:
    """A minidb that is open for writing."""

    def __init__(self, path: FilePath, mode: Mode) -> None:
        self._path = path
        self._append = mode is Mode.write and os.path.exists(path)

    def new_transaction(self) -> "Transaction":
        """Start a batch of records."""
        return Transaction(self)

    def close(self) -> None:
        """Do nothing: the file is open only while a transaction commits."""

    def _add(self, records: list[Record]) -> None:
        if not self._append:
            write_minidb(self._path, records)
            self._append = True
            return
        size = os.path.getsize(self._path)
        try:
            with open(self._path, "ab") as file:
                _write_records(file, records)
        except OSError as error:
            os.truncate(self._path, size)
            raise FileError(f"Cannot write {quote(self._path)}: {error.strerror}.") from error


class Transaction:
    """Records that reach the file together, at `commit` or when the transaction is deleted."""

    def __init__(self, db: MiniDB) -> None:
        self._db = db
        self._records: list[Record] = []

    def put(self, key: str | bytes, value: str | bytes) -> None:
        """Add a record."""
        key, value = (part.encode() if isinstance(part, str) else part for part in (key, value))
        self._records.append((key, value))

    def commit(self) -> None:
        """Write the records that were put since the last commit."""
        records, self._records = self._records, []
        if records:
            self._db._add(records)

    def __del__(self) -> None:
        self.commit()


def create_db(db_type: str, path: FilePath, mode: Mode) -> MiniDB:
    """Open a database for writing. To read one, use `read_records` or the `CreateDB` operator."""
    check_writable_type(db_type)
    return MiniDB(path, mode)
