"""Find a type from its number in a file

A file cannot hold a TypeMeta, so it holds a number: TensorProto.FLOAT is 1, TensorProto.INT32
is 2, and so on. Return the TypeMeta that goes with a number. If there is none, raise a BlobError
whose message includes the number.

A user's own classes have no number: their data_type is TensorProto.UNDEFINED. That value means
"unknown", and must never find a type.

    _ALL              a list of every TypeMeta
    meta.data_type    one TypeMeta's number

Check:  python -m exercises check typemeta-lookup
Stuck:  python -m exercises hint typemeta-lookup
"""

from minicaffe.errors import BlobError
from minicaffe.proto.caffe2_pb2 import TensorProto
from minicaffe.typemeta import _ALL


class TypeMeta:  # Your methods go into the real class, which has the rest.

    @staticmethod
    def FromDataType(data_type: int) -> "TypeMeta":
        """Return the `TypeMeta` that a `TensorProto.DataType` stands for, or a `BlobError`."""
        for meta in _ALL:
            if meta.data_type == data_type != TensorProto.UNDEFINED:
                return meta
        raise BlobError(f"No element type has the TensorProto.DataType {data_type}.")
