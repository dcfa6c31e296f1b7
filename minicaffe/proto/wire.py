"""The wire format: what protobuf's bytes mean when there is no schema at hand.

A message is a run of fields, and a field is a tag followed by a value. The tag holds the field's
number and its wire type, which says only how to find the end of the value. That is enough to
step over a field that the reader has never heard of, and so old programs can read new files.

minicaffe walks messages itself for two jobs: to tell what kind of file it has been handed, and to
get at the floats in a weights file without making a Python object of each.
"""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from minicaffe.errors import FileError

__all__ = [
    "WireType",
    "Field",
    "encode_varint",
    "decode_varint",
    "encode_tag",
    "decode_tag",
    "encode_field",
    "fields",
]

Bytes = bytes | memoryview

LONGEST_VARINT = 10  # 64 bits, seven to a byte


class WireType(IntEnum):
    """How the value after a tag is laid out."""

    VARINT = 0  # integers, booleans and enums
    FIXED64 = 1  # a double
    SIZED = 2  # a varint length, then that many bytes: strings, messages and packed lists
    FIXED32 = 5  # a float


class Field(NamedTuple):
    """One field of a message."""

    number: int
    wire_type: WireType
    value: memoryview  # the value's bytes, without tag or length; a view, not a copy


def encode_varint(value: int) -> bytes:
    """Write a number seven bits at a time, lowest first. A byte's top bit says "more follows"."""
    value %= 2**64  # A negative number goes as its two's complement, in all ten bytes.
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def decode_varint(data: Bytes, start: int = 0) -> tuple[int, int]:
    """Return the unsigned number that begins at `start`, and the position after it."""
    value = 0
    for count, byte in enumerate(data[start : start + LONGEST_VARINT]):
        value |= (byte & 0x7F) << (7 * count)
        if byte < 0x80:
            return value, start + count + 1
    raise FileError(f"the number at byte {start:,} has no end")


def encode_tag(number: int, wire_type: WireType) -> bytes:
    """Write a tag. The wire type takes three bits, so one byte has room for numbers up to 15."""
    return encode_varint(number << 3 | wire_type)


def decode_tag(data: Bytes, start: int = 0) -> tuple[int, WireType, int]:
    """Return the field number and wire type at `start`, and the position after them."""
    tag, end = decode_varint(data, start)
    number, wire_type = tag >> 3, tag & 7
    if number == 0 or wire_type not in WireType.__members__.values():
        raise FileError(f"byte {start:,} is not the start of a field")
    return number, WireType(wire_type), end


def encode_field(number: int, value: Bytes) -> bytes:
    """Write a sized field: a string, a packed list, or a message that is already bytes."""
    return encode_tag(number, WireType.SIZED) + encode_varint(len(value)) + value


def fields(message: Bytes, *, partial: bool = False) -> Iterator[Field]:
    """Yield the fields of a message in order. With `partial`, the last may be cut short."""
    data = memoryview(message)
    position = 0
    while position < len(data):
        number, wire_type, start = decode_tag(data, position)
        if wire_type == WireType.VARINT:
            _, end = decode_varint(data, start)
        elif wire_type == WireType.SIZED:
            length, start = decode_varint(data, start)
            end = start + length
        else:
            end = start + (4 if wire_type == WireType.FIXED32 else 8)
        if end > len(data) and not partial:
            raise FileError(
                f"the field at byte {position:,} needs {end - start:,} bytes, "
                f"but only {len(data) - start:,} are left"
            )
        yield Field(number, wire_type, data[start:end])
        position = end
