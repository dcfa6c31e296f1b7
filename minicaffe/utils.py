"""Small conversions, under the names that Caffe2's tutorials use."""

from minicaffe.formats.serialization import array_to_proto, proto_to_array
from minicaffe.proto.caffe2_pb2 import Argument, TensorProto
from minicaffe.schema import make_argument
from minicaffe.typemeta import Array

__all__ = ["NumpyArrayToCaffe2Tensor", "Caffe2TensorToNumpyArray", "MakeArgument"]


def NumpyArrayToCaffe2Tensor(arr: Array, name: str | None = None) -> TensorProto:
    """Store an array, or a numpy scalar, in a `TensorProto`."""
    proto = array_to_proto(arr)
    if name:
        proto.name = name
    return proto


def Caffe2TensorToNumpyArray(tensor: TensorProto) -> Array:
    """Return the array that a `TensorProto` stores."""
    return proto_to_array(tensor)


def MakeArgument(key: str, value: object) -> Argument:
    """Store a value in an operator's `Argument`."""
    return make_argument(key, value)
