"""What a protobuf message looks like as bytes, and a trip through a socket.

The schema is minicaffe/proto/student.proto. Caffe's nets and weights are stored the same way.
"""

import socket

from google.protobuf.message import EncodeError

from minicaffe.proto import wire
from minicaffe.proto.student_pb2 import student


def show(title: str, message: student) -> None:
    """Print a message's bytes, one field on each line."""
    data = message.SerializePartialToString()
    print(f"{title}: {len(data)} bytes")
    for number, wire_type, value in wire.fields(data):
        name = student.DESCRIPTOR.fields_by_number[number].name
        tag = wire.encode_tag(number, wire_type)
        length = wire.encode_varint(len(value)) if wire_type == wire.WireType.SIZED else b""
        rest = (length + value).hex(" ")
        print(f"  {name:<12}  field {number:<4}  tag {tag.hex(' '):<8}  then {rest}")


# Names are not stored: each field is a tag, made from its number, and then its value.
pupil = student(age=18, name="Mei")
show("The required fields", pupil)

# A varint has seven bits of the number in each byte, so 146 needs two.
pupil.grade = 146
show("With the optional one", pupil)
print("146 is", " ".join(f"{byte:08b}" for byte in wire.encode_varint(146)), "as a varint")

show("A repeated field", student(marks=[1, 2, 300]))
show("The same, packed", student(packed_marks=[1, 2, 300]))

# This is why a schema gives its low numbers to the fields that occur most.
show("Tags grow after 15 and after 2047", student(desk=1, room=1, locker=1, bus=1))

try:
    student(age=18).SerializeToString()
except EncodeError:
    print("A student without a name cannot be written: name is required.")

# A message does not say where it ends, so the sender closes its side when it is done.
with socket.create_server(("127.0.0.1", 0)) as server:
    with socket.create_connection(server.getsockname()) as sender:
        sender.sendall(pupil.SerializeToString())
    receiver, _ = server.accept()
    with receiver, receiver.makefile("rb") as stream:
        received = student.FromString(stream.read())

print(f"Through the socket came {received.name}, age {received.age}, grade {received.grade}.")
