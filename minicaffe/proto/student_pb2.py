# Generated from student.proto by tools/generate_protos.py. Do not edit.
# fmt: off
# ruff: noqa
from google.protobuf import descriptor_pool as _descriptor_pool
from google.protobuf.internal import builder as _builder

DESCRIPTOR = _descriptor_pool.Default().AddSerializedFile(b'\n\x1dminicaffe/proto/student.proto\x12\x10minicaffe.lesson"\xd6\x01\n\x07student\x12\x10\n\x03age\x18\x01 \x02(\x05R\x03age\x12\x12\n\x04name\x18\x02 \x02(\tR\x04name\x12\x14\n\x05grade\x18\x03 \x01(\x05R\x05grade\x12\x14\n\x05marks\x18\x04 \x03(\x05R\x05marks\x12%\n\x0cpacked_marks\x18\x05 \x03(\x05B\x02\x10\x01R\x0bpackedMarks\x12\x12\n\x04desk\x18\x0f \x01(\x05R\x04desk\x12\x12\n\x04room\x18\x10 \x01(\x05R\x04room\x12\x17\n\x06locker\x18\xff\x0f \x01(\x05R\x06locker\x12\x11\n\x03bus\x18\x80\x10 \x01(\x05R\x03bus')
_builder.BuildMessageAndEnumDescriptors(DESCRIPTOR, globals())
_builder.BuildTopDescriptorsAndMessages(DESCRIPTOR, "minicaffe.proto.student_pb2", globals())
