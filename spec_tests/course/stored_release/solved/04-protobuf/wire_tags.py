"""Pack a field's number and wire type

Field 2 with wire type SIZED (2) has the tag 0b10_010, which is written as a varint.

decode_tag must raise a FileError for field number 0, and for a wire type that does not exist. That
is how minicaffe notices a file that is not a protobuf at all.

    WireType               an enum whose members are ints: 0, 1, 2 and 5
    WireType(2)            is WireType.SIZED; for a number that is no member, it raises ValueError
    encode_varint(value), decode_varint(data, start)    your last two exercises

Check:  python -m exercises check wire-tags
Stuck:  python -m exercises hint wire-tags
"""

from minicaffe.errors import FileError
from minicaffe.proto.wire import Bytes, WireType, decode_varint, encode_varint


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
