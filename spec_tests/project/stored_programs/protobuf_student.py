"""One message as an object, as text and as bytes."""

from minicaffe.proto.student_pb2 import student

pupil = student(age=18, name="Mei", grade=146)
print(pupil)

data = pupil.SerializeToString()
print(data.hex(" "))
print("read back:", student.FromString(data) == pupil)
