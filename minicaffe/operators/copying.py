"""Operators that copy a tensor: as it is, to another device, or into another type."""

from collections.abc import Sequence

import numpy as np

from minicaffe.errors import OperatorError, quote
from minicaffe.gradient import ForwardOp, gradient_of, stops_gradient
from minicaffe.op import Arguments, Operator, Port, PortableOperator, TensorInfo, make_op, operator
from minicaffe.operators.backward import one_operator
from minicaffe.operators.shapes import Infos, expect_dims
from minicaffe.proto.caffe2_pb2 import OperatorDef, TensorProto
from minicaffe.schema import Arg
from minicaffe.tensor import Tensor
from minicaffe.typemeta import FLOAT16, FLOAT32, FLOAT64, Array, TypeMeta

X, Y = Port("X", "tensor"), Port("Y", "tensor")
DX, DY = Port("dX", "tensor"), Port("dY", "tensor")
FLOATS = (FLOAT16, FLOAT32, FLOAT64)
NOT_WHOLE = "must hold whole numbers, as the numbers of classes are."


def like_first(args: Arguments, inputs: Infos) -> Infos:
    return inputs[:1]


@operator("Copy", inputs=[X], outputs=[Y], shape=like_first)
class Copy(PortableOperator):
    """Y = X."""

    def run(self) -> None:
        x, y = self.input(0), self.output(0)
        meta = self.input_blobs[0].Get(Tensor).meta()
        if meta.copy is None:
            self.context.Copy(x.size, x, y)
        else:
            meta.copy_items(np.asarray(x).ravel(), np.asarray(y).ravel())


@operator("CopyOnDeviceLike", inputs=[X, Port("like", "tensor")], outputs=[Y], shape=like_first)
class CopyOnDeviceLike(Copy):
    """Y = X, on the device of the second input, which must be the operator's."""


@operator("StopGradient", inputs=[X], outputs=[Y], in_place={(0, 0)}, shape=like_first)
class StopGradient(Copy):
    """Y = X, but the backward pass treats Y as a constant."""


@operator("CopyCPUToGPU", inputs=[Port("X", "tensor", host=True)], outputs=[Y], shape=like_first)
class CopyCPUToGPU(Copy):
    """Copy a tensor from the host to the operator's GPU."""

    def setup(self) -> None:
        if self.context.device_type == "CPU":
            raise OperatorError("This runs on a GPU: give it a CUDA device_option.")


@operator("CopyGPUToCPU", inputs=[X], outputs=[Port("Y", "tensor", host=True)], shape=like_first)
class CopyGPUToCPU(CopyCPUToGPU):
    """Copy a tensor from the operator's GPU to the host."""


# The gradient of a copy is a copy that goes the other way.
gradient_of("Copy")(one_operator("CopyOnDeviceLike", "dY X.shape -> dX"))
gradient_of("CopyCPUToGPU")(one_operator("CopyGPUToCPU", "dY -> dX"))
gradient_of("CopyGPUToCPU")(one_operator("CopyCPUToGPU", "dY -> dX"))
stops_gradient("StopGradient")


class OnHost(PortableOperator):
    """An operator that computes with numpy on any device, by copying to the host and back."""

    def compute(self, *inputs: Array) -> Sequence[Array]:
        raise NotImplementedError

    def run(self) -> None:
        for index, result in enumerate(self.compute(*(b.fetch() for b in self.input_blobs))):
            self.context.Copy(result.size, result.ravel(), self.output_like(index, result))


def cast_type(args: Arguments, name: str = "to") -> TypeMeta:
    """Read a type that is given as a `DataType`, or as the name of one."""
    if not isinstance(args.get(name), bytes):
        return TypeMeta.FromDataType(args.get_int(name))
    if args.get_str(name).upper() not in dict(TensorProto.DataType.items()):
        raise OperatorError(f"{quote(args.get_str(name))} is not a DataType, such as FLOAT.")
    return TypeMeta.FromDataType(TensorProto.DataType.Value(args.get_str(name).upper()))


def cast_shape(args: Arguments, inputs: Infos) -> Infos:
    if np.dtype(object) in (inputs[0].meta.dtype, cast_type(args).dtype):
        raise OperatorError(f"Only numbers can be cast, not {inputs[0].meta} to {cast_type(args)}.")
    return [TensorInfo(inputs[0].dims, cast_type(args))]


CAST_ARGS = {
    "to": Arg(object, "Required: a type of number, as one of `core.DataType` or as its name."),
    "from_type": Arg(object, "The type that the gradient is cast to. By default, that of X."),
    "exact": Arg(False, "Whether to refuse a number that is not whole, where `to` is an integer."),
}


@operator("Cast", inputs=[X], outputs=[Y], args=CAST_ARGS, shape=cast_shape)
class Cast(Operator):
    """Y = X as the `DataType` given by `to`. A float becomes an integer by rounding towards 0."""

    def run(self) -> None:
        x, y = self.input(0), self.output(0)
        np.copyto(y, x, casting="unsafe")
        if self.args.get_bool("exact") and y.dtype.kind != "f" and (x != y).any():
            raise OperatorError(f"{quote(self.definition.input[0])} {NOT_WHOLE}")


@gradient_of("Cast")
def cast_gradient(op: ForwardOp) -> list[OperatorDef]:
    """Cast dY back. A cast to integers is flat almost everywhere, and passes nothing back."""
    if cast_type(op.args) not in FLOATS:
        return []
    dy, dx = op.output_grad(0), op.input_grad(0)
    if op.args.has("from_type"):
        source, target = cast_type(op.args), cast_type(op.args, "from_type")
        return [make_op("Cast", [dy], [dx], to=target.data_type, from_type=source.data_type)]
    return [make_op("CastGradient", [dy, op.input_for_shape(0)], [dx])]


def cast_gradient_shape(args: Arguments, inputs: Infos) -> Infos:
    dy, x = inputs
    expect_dims(dy, x.dims)
    return [x if x.meta in FLOATS else dy]


@operator("CastGradient", inputs=[DY, X], outputs=[DX], args=CAST_ARGS, shape=cast_gradient_shape)
class CastGradient(Cast):
    """dX = dY, in the type of X if that is a float."""
