"""A reader steps over a field that its schema does not have."""

from minicaffe.proto import wire
from minicaffe.proto.student_pb2 import student

data = student(age=18, name="Mei").SerializeToString()
data += wire.encode_field(9, b"chess club")  # as a later version of the program might

for number, wire_type, value in wire.fields(data):
    print(f"field {number}: {wire_type.name:6} {bytes(value)!r}")
print("the old schema still reads:", student.FromString(data).name)
