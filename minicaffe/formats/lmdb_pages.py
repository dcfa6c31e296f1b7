"""Reading an LMDB, which is a tree of pages in one file. The leaves hold the records in order.

The `lmdb` package trusts the pages, so a damaged one aborts the process, and it cannot open a
database that the program already has open. Here every page is checked, and nothing is locked.
"""

import os
import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from minicaffe.errors import FileError, quote
from minicaffe.formats.files import FilePath
from minicaffe.formats.kinds import DAMAGED

Record = tuple[bytes, bytes]

# A page's header is followed, in the first two pages, by this mark and the format's version.
HEADER_SIZES = {b"\xde\xc0\xef\xbe\x01\0\0\0": 16, b"\xde\xc0\xef\xbe\x03\0\0\0": 24}
META = struct.Struct("<24xI48xHH32xQ8xQ")  # page size, flags, depth, root page, count of commits
NODE = struct.Struct("<IHH")  # the value's size, flags, the key's size
BRANCH, LEAF, OVERFLOW = 1, 2, 4  # the kinds of page
LARGE_VALUE, REPEATED_KEYS, NO_PAGE = 1, 4, 2**64 - 1


class _Page(NamedTuple):
    """A page of the tree that is still to be read. A leaf has 0 `levels` below it."""

    number: int
    levels: int


class _LargeRecord(NamedTuple):
    """A record whose value has pages of its own, from `number` on."""

    key: bytes
    number: int
    size: int


def read_lmdb(folder: FilePath, chunk_bytes: int = 4 * 2**20) -> Iterator[Record]:
    """Yield the records in the order of their keys. The file is open only to read a chunk."""
    path = os.path.join(os.path.abspath(folder), "data.mdb")
    waiting: list[Record | _Page | _LargeRecord] = []  # The next one is last.
    commits, last_key, skip_to = None, b"", b""
    while commits is None or waiting:
        chunk: list[Record] = []
        try:
            with open(path, "rb") as file:
                tree, room = _Tree(file), chunk_bytes
                if tree.commits != commits:  # A writer reuses old pages, so start from its root.
                    commits, waiting, skip_to = tree.commits, [tree.root], last_key
                while waiting and room > 0:
                    item = waiting.pop()
                    if isinstance(item, _Page):
                        waiting += reversed(list(tree.below(item)))
                    elif item[0] > skip_to:
                        chunk.append(tree.load(item) if isinstance(item, _LargeRecord) else item)
                        last_key = item[0]
                        room -= len(chunk[-1][1]) + 200  # Python's own cost for each record
        except (OSError, ValueError, struct.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise FileError(f"Cannot read the LMDB {quote(folder)}: {cause}.") from error
        yield from chunk


class _Tree:
    """The pages of the latest commit."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self.file_size = file, os.fstat(file.fileno()).st_size
        head = self.read(0, 32)
        self.header = HEADER_SIZES.get(head[16:24]) or HEADER_SIZES.get(head[24:32], 0)
        if not self.header:
            raise ValueError(f"data.mdb{DAMAGED}, or was not made by a 64-bit LMDB")
        first = META.unpack(self.read(self.header, META.size))
        second = META.unpack(self.read(first[0] + self.header, META.size))
        if second[0] != first[0]:
            raise ValueError(f"data.mdb{DAMAGED} at page 1")
        self.page_size, flags, depth, root, self.commits = max(first, second, key=lambda m: m[4])
        self.root = _Page(root, depth - 1)
        if root == NO_PAGE:
            raise ValueError("it has no records")
        if flags & REPEATED_KEYS:
            raise ValueError("it allows several values for a key (dupsort)")

    def read(self, start: int, size: int) -> bytes:
        if start + size > self.file_size:
            raise ValueError(f"data.mdb is cut short: it should reach byte {start + size:,}")
        self.file.seek(start)
        return self.file.read(size)

    def page(self, number: int, size: int, kind: int) -> tuple[bytes, int]:
        """Return some bytes from the start of a page of a known kind, and the end of its index."""
        page = self.read(number * self.page_size, size)
        flags, index_end = struct.unpack_from("<BxH", page, self.header - 6)
        if int.from_bytes(page[:8], "little") != number or not flags & kind:
            raise ValueError(f"data.mdb{DAMAGED} at page {number}, as an unfinished copy is")
        return page, index_end

    def load(self, record: _LargeRecord) -> Record:
        pages, _ = self.page(record.number, self.header + record.size, OVERFLOW)
        return record.key, pages[self.header :]

    def below(self, parent: _Page) -> Iterator[Record | _Page | _LargeRecord]:
        """Yield the pages below a branch, or the records of a leaf."""
        page, end = self.page(parent.number, self.page_size, BRANCH if parent.levels else LEAF)
        newer = self.header == 24  # LMDB 1.0 counts from the header's end, and pads its keys.
        base = self.header * newer
        for (offset,) in struct.iter_unpack("<H", page[self.header : base + end]):
            size, flags, key_size = NODE.unpack_from(page, base + offset)
            start = base + offset + NODE.size
            key, start = page[start : start + key_size], start + key_size + key_size % 2 * newer
            if parent.levels:  # In a branch, the first two fields are a page's number.
                yield _Page(size + (flags << 32), parent.levels - 1)
            elif flags & LARGE_VALUE:
                yield _LargeRecord(key, struct.unpack_from("<Q", page, start)[0], size)
            elif key and start + size <= len(page):
                yield key, page[start : start + size]
            else:
                raise ValueError(f"data.mdb{DAMAGED} at page {parent.number}")
