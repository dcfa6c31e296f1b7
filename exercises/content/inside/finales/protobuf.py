"""Read a network's bytes with no schema, as one might an unknown model file."""

import struct

from minicaffe import core
from minicaffe.errors import FileError
from minicaffe.proto.wire import WireType, decode_varint, encode_tag, encode_varint, fields


def show(message: bytes | memoryview, indent: str) -> None:
    """Print each field. A sized one may be text or a message, and only a schema could be sure."""
    for number, wire_type, value in fields(message):
        if wire_type == WireType.VARINT:
            print(f"{indent}{number}: {decode_varint(value)[0]}")
        elif wire_type == WireType.FIXED32:
            print(f"{indent}{number}: {struct.unpack('<f', value)[0]:g}")
        elif all(32 <= byte < 127 for byte in value):
            print(f'{indent}{number}: "{bytes(value).decode()}"')
        else:
            print(f"{indent}{number} {{")
            show(value, indent + "    ")
            print(f"{indent}}}")


net = core.Net("tiny")
net.Conv(["image", "filters"], "edges", kernel=3)
net.LeakyRelu("edges", "edges", alpha=0.25)
data = net.Proto().SerializeToString()
print(f"A net of two operators is {len(data)} bytes, which begin {data[:16].hex(' ')}\n")
print("In a net, field 1 is the name, 2 an operator, and 7 a blob that comes from outside.")
print("In an operator, 1 is an input, 2 an output, 3 its name, 4 its type and 5 an argument.\n")
show(data, "  ")

# If a field occurs twice, protobuf keeps the later value. So appending a name renames the net.
renamed = data + encode_tag(1, WireType.SIZED) + encode_varint(4) + b"mine"
name = net.Proto().FromString(renamed).name
print(f"\nWith six bytes of yours added, protobuf reads its name as {name!r}.")
try:
    list(fields(data[:-3]))
except FileError as error:
    print(f"With three bytes cut off, your reader says: {error}")
