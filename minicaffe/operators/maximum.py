"""Max: the greatest of several tensors, element by element."""

import numpy as np

from minicaffe.gradient import ForwardOp, gradient_of
from minicaffe.op import Operator, Port, PortableOperator, make_op, operator, same_as_input
from minicaffe.operators.shapes import CONVENTION, follows_caffe
from minicaffe.proto.caffe2_pb2 import OperatorDef

__all__: list[str] = []


@operator(
    "Max",
    inputs=[Port("X", repeated=True)],
    outputs=["Y"],
    args=CONVENTION,
    in_place=[(0, 0)],
    shape=same_as_input,
)
class Max(PortableOperator):
    """Y = the greatest of the inputs, which have one shape.

    On a tie each winner gets the whole gradient. With `convention="caffe"`, only the first does.
    """

    def run(self) -> None:
        first, *others = self.inputs()
        y = self.output(0)
        self.math.copy(y.size, first, y)
        for x in others:
            self.math.maximum(y.size, y, x, y)


@gradient_of("Max")
def max_gradient(op: ForwardOp) -> list[OperatorDef]:
    indices = range(op.num_inputs)
    inputs = [op.output(0), op.output_grad(0), *map(op.input, indices)]
    return [make_op("MaxGradient", inputs, map(op.input_grad, indices))]


@operator(
    "MaxGradient",
    inputs=["Y", "dY", Port("X", repeated=True)],
    outputs=[Port("dX", repeated=True)],
    args=CONVENTION,
    shape=same_as_input,
)
class MaxGradient(Operator):
    """dX is dY where X won, and 0 elsewhere."""

    def run(self) -> None:
        y, dy, *xs = self.inputs()
        unclaimed = np.ones(y.shape, bool)
        for x, dx in zip(xs, self.outputs(), strict=True):
            won = (x == y) & unclaimed
            np.multiply(dy, won, out=dx)
            if follows_caffe(self.args):
                unclaimed &= ~won
