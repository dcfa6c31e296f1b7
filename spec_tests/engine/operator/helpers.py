"""What the tests of this page have in common."""

from minicaffe.op import Port, TensorInfo, make_op, same_as_input
from minicaffe.schema import OpSchema
from minicaffe.typemeta import TypeMeta

X, Y = Port("X"), Port("Y")


def verify(schema, inputs="x", outputs="y", **args):
    return schema.verify(make_op(schema.name, inputs, outputs, **args))


def info(name, dtype="float32", dims=(2, 3), values=None):
    return TensorInfo(dims, TypeMeta.Make(dtype), name, values)


def infer(ports, *inputs, shape=same_as_input):
    schema = OpSchema("Op", ports, [Y], shape=shape)
    return schema.infer(verify(schema, [x.name for x in inputs]), inputs)
