"""Walk through a whole message

Yield a Field(number, wire_type, value) for each field. `value` is the value's raw bytes, without
the tag, and without the length of a SIZED field. A varint stays as its bytes.

A weights file may be 200 MB, so copy nothing: slices of memoryview(message) are views.

If a value would run past the end of the message, raise a FileError. But if `partial` is set, yield
as much of it as there is: minicaffe tells a file's kind from just its beginning. (A cut inside a
varint is a FileError either way, which decode_varint raises for you.)

    decode_tag(data, position)       returns (number, wire_type, the position after the tag)
    decode_varint(data, position)    returns (value, the position after it)
    WireType.VARINT, .SIZED, .FIXED32 (4 bytes), .FIXED64 (8 bytes)

Check:  python -m exercises check wire-fields
Stuck:  python -m exercises hint wire-fields
"""

from collections.abc import Iterator
from minicaffe.errors import FileError
from minicaffe.proto.wire import Bytes, Field, WireType, decode_tag, decode_varint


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
