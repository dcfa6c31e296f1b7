"""Your first gradient maker

For Relu(X) -> Y, return a list of one operator: ReluGradient(Y, dY) -> dX, which you wrote in the
last chapter. There are no arrays here: everything is a blob's name.

    op.input(i), op.output(i)    the names of the forward operator's input and output i
    op.output_grad(i)            the name of the blob that holds output i's gradient
    op.input_grad(i)             the name to which input i's gradient must be written
    make_op(type, inputs, outputs)    an OperatorDef, from a string and two lists of names

Check:  python -m exercises check builder-relu
Stuck:  python -m exercises hint builder-relu
"""

from minicaffe.gradient import ForwardOp
from minicaffe.op import make_op
from minicaffe.proto.caffe2_pb2 import OperatorDef


def relu_gradient(op: ForwardOp) -> list[OperatorDef]:
    """ReluGradient(Y, dY) -> dX."""
    return [make_op("ReluGradient", [op.output(0), op.output_grad(0)], [op.input_grad(0)])]
