"""A maker with choices

The forward operator is FC(X, W, b) -> Y. Mind the order of the gradient's outputs. This maker also
serves FCTransposed, an FC with W stored the other way, whose gradient is FCTransposedGradient.

Calling op.input_grad(i) tells the builder that input i gets a gradient, so call it only if it does.

    op.input(i), op.output_grad(i), op.input_grad(i), make_op    as in builder-relu
    op.definition.type                          "FC" or "FCTransposed"
    op.args.get_bool("no_gradient_to_input")    the forward operator's argument

Check:  python -m exercises check builder-fc
Stuck:  python -m exercises hint builder-fc
"""

from minicaffe.gradient import ForwardOp
from minicaffe.op import make_op
from minicaffe.proto.caffe2_pb2 import OperatorDef


def fc_gradient(op: ForwardOp) -> list[OperatorDef]:
    """FCGradient(X, W, dY) -> dW, db, dX. `no_gradient_to_input` leaves dX out."""
    outputs = [op.input_grad(1), op.input_grad(2)]
    if not op.args.get_bool("no_gradient_to_input"):
        outputs.append(op.input_grad(0))
    inputs = [op.input(0), op.input(1), op.output_grad(0)]
    return [make_op(f"{op.definition.type}Gradient", inputs, outputs)]
