"""Telling what a file is from its first bytes.

Protobuf files have no signature, and one kind of message often parses as another: weights given
as a solver state "load", and fail much later. So every reader asks here first, and a wrong file
is refused with the name of what it really is.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from pathlib import Path

from minicaffe.errors import BlobError, FileError, MinicaffeError, quote
from minicaffe.formats.files import FilePath, reading
from minicaffe.proto import caffe_pb2, wire
from minicaffe.proto.wire import WireType

HEAD_SIZE = 65536
DAMAGED = " is cut short or damaged"


class Kind(Enum):
    """What a file can turn out to be. Each value completes the sentence "This file is ..."."""

    NET = "a net definition (.prototxt)"
    SOLVER = "a solver definition (.prototxt)"
    WEIGHTS = "a weights file (.caffemodel)"
    STATE = "a solver state (.solverstate)"
    MEAN = "a mean image (.binaryproto)"
    HDF5 = "an HDF5 file"
    CAFFE2_TEXT = "a Caffe2 net (.pbtxt)"
    CAFFE2_BINARY = "a Caffe2 net (.pb)"
    MINIDB = "a Caffe2 database (minidb)"
    FOLDER = "a folder"
    EMPTY = "empty (0 bytes)"
    WEB_PAGE = "a web page"
    LFS_POINTER = "a Git LFS pointer"
    UTF16 = "text in UTF-16"
    ARCHIVE = "a compressed archive"
    IMAGE = "an image"
    TEXT = "a text file"
    BINARY = "a binary file of an unknown kind"


ADVICE = {
    Kind.EMPTY: "A download or a copy may have failed.",
    Kind.WEB_PAGE: "Download the raw file, not the page that shows it.",
    Kind.LFS_POINTER: "Fetch the real file with `git lfs pull`.",
    Kind.UTF16: "Save it as UTF-8.",
    Kind.ARCHIVE: "Unpack it first.",
    Kind.NET: "It goes with --model, and comes before the weights in caffe.Net.",
    Kind.SOLVER: "It goes with `train --solver`.",
    Kind.WEIGHTS: "It goes with --weights, and comes after the definition in caffe.Net.",
    Kind.STATE: "It goes with `train --snapshot`.",
}

SIGNATURES = {
    Kind.HDF5: rb"\x89HDF\r\n",
    Kind.LFS_POINTER: rb"version https://git-lfs",
    Kind.UTF16: rb"\xff\xfe|\xfe\xff",
    Kind.ARCHIVE: rb"\x1f\x8b|PK\x03\x04",
    Kind.IMAGE: rb"\x89PNG|\xff\xd8\xff",
}


def identify(path: FilePath) -> Kind:
    """Return the kind of a file, judged by its contents and not by its name."""
    if os.path.isdir(path):
        return Kind.FOLDER
    with reading(path) as file:
        head = file.read(HEAD_SIZE)
        # HDF5 may follow a block of the user's, as MATLAB's does, of 512 bytes or 1,024...
        for power in range(9, os.fstat(file.fileno()).st_size.bit_length()):
            file.seek(2**power)
            if file.read(8) == b"\x89HDF\r\n\x1a\n":
                return Kind.HDF5
    if not head:
        return Kind.EMPTY
    for kind, signature in SIGNATURES.items():
        if re.match(signature, head):
            return kind
    # Lengths and small numbers put such bytes all over a binary message; text has none.
    return binary_kind(head) if re.search(rb"[\x00-\x08]", head) else text_kind(head)


def expect(path: FilePath, *allowed: Kind) -> Kind:
    """Return the kind of a file if it is one of `allowed`, the first of which names the need."""
    kind = identify(path)
    if kind not in allowed:
        raise wrong_kind(path, kind, allowed[0].value)
    return kind


def wrong_kind(path: FilePath, kind: Kind, needed: str) -> FileError:
    """Make the error that says what a file is, and what to do about it."""
    message = f"{quote(path)} is {kind.value}, not {needed}. {ADVICE.get(kind, '')}"
    return FileError(message.rstrip())


@contextmanager
def prefixed_with_path(
    path: FilePath, verdict: str = " cannot be used", kind: type[MinicaffeError] = FileError
) -> Iterator[None]:
    """Name a file in the errors of one kind, from code that sees only the file's contents."""
    try:
        yield
    except (kind, BlobError) as error:  # A BlobError is about a shape that the file claims.
        message = f"{quote(path)}{verdict}: {error}{'' if str(error).endswith(('.', '?')) else '.'}"
        raise (type(error) if isinstance(error, kind) else FileError)(message) from error


def read_text(path: FilePath) -> str:
    """Read text whatever editor saved it. A comment in another encoding does no harm."""
    return Path(path).read_text(encoding="utf-8-sig", errors="replace")


def text_kind(head: bytes) -> Kind:
    """Judge a text file by the first field that it names."""
    text = re.sub(r"#[^\r\n]*", "", head.decode("utf-8-sig", errors="replace"))
    if text.lstrip().startswith("<"):
        return Kind.WEB_PAGE
    first = re.match(r"\s*(\w+)", text)
    if first is None or first[1] == "debug_info":  # Nets and solvers both have that one.
        return Kind.TEXT
    if first[1] in caffe_pb2.SolverParameter.DESCRIPTOR.fields_by_name:
        return Kind.SOLVER
    if re.search(r"\blayers?[\s:]*[{<]", text) or first[1] == "input":
        return Kind.NET
    return Kind.CAFFE2_TEXT if re.search(r"\bop[\s:]*[{<]", text) else Kind.TEXT


def binary_kind(head: bytes) -> Kind:
    """Judge a binary message by which field numbers it uses, with which wire types."""
    if re.match(rb"(?s)[^\0]\0\0\0.{4}[^\0]", head):  # two 32-bit lengths, then a key
        return Kind.MINIDB
    outer = first_fields(head)
    if (100, WireType.SIZED) in outer:  # NetParameter.layer
        return Kind.WEIGHTS
    if (1, WireType.VARINT) in outer and {(2, WireType.SIZED), (3, WireType.SIZED)} & set(outer):
        return Kind.STATE  # iter, then learned_net or history
    if (2, WireType.SIZED) in outer:  # NetParameter.layers or NetDef.op
        # In both, field 4 is a string; but only a layer has an enum, its type, as field 5.
        inner = first_fields(outer[2, WireType.SIZED])
        is_operator = (4, WireType.SIZED) in inner and (5, WireType.VARINT) not in inner
        return Kind.CAFFE2_BINARY if is_operator else Kind.WEIGHTS
    if {(5, WireType.SIZED), (7, WireType.SIZED)} & set(outer):  # BlobProto.data or .shape
        return Kind.MEAN
    return Kind.BINARY


def first_fields(head: wire.Bytes) -> dict[tuple[int, WireType], memoryview]:
    """Return the first value under each tag, for as far as the bytes make sense."""
    found: dict[tuple[int, WireType], memoryview] = {}
    with suppress(FileError):
        for number, wire_type, value in wire.fields(head, partial=True):
            found.setdefault((number, wire_type), value)
    return found
