"""Dropout: hide a random part of a layer in training, so that no unit can be relied on."""

from typing import Any

import numpy as np

from minicaffe.errors import GradientError, OperatorError
from minicaffe.gradient import ForwardOp, gradient_of
from minicaffe.op import Arg, Arguments, Operator, Port, TensorInfo, make_op, operator
from minicaffe.operators.shapes import Infos, expect_dims
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.typemeta import BOOL

ARGS = {
    "ratio": Arg(0.5, "The share that is dropped. Only with `is_test` may it be 1.", least=0),
    "is_test": Arg(bool, "Required: whether to pass X on as it is."),
}
MASK = Port("mask", "tensor", optional=True)


def dropout_shape(args: Arguments, inputs: Infos) -> Infos:
    ratio = args.get_float("ratio")
    # is_test has no default, since either would be wrong half of the time.
    if (not args.get_bool("is_test") and ratio == 1) or ratio > 1:
        raise OperatorError(f"ratio must be below 1, not {ratio}.")
    return [inputs[0], TensorInfo(inputs[0].dims, BOOL)]


@operator(
    "Dropout", inputs=["X"], outputs=["Y", MASK], args=ARGS, in_place={(0, 0)}, shape=dropout_shape
)
class Dropout(Operator):
    """Zero each element with probability `ratio`, and scale the rest by 1 / (1 - ratio).

    The scaling keeps the mean, so that with `is_test` the operator can be the identity.
    """

    def run(self) -> None:
        x, y = self.input(0), self.output(0)
        mask = self.output(1) if len(self.output_blobs) > 1 else self.scratch("mask", x.shape, BOOL)
        if self.args.get_bool("is_test"):
            self.math.set(mask.size, True, mask)
            self.math.copy(x.size, x, y)
            return
        kept = 1 - self.args.get_float("ratio")
        self.math.rng_bernoulli(mask.size, kept, mask, self.context.rng)
        self.apply_mask(x, mask, kept, y)

    def apply_mask(self, x: Any, mask: Any, kept: float, y: Any) -> None:
        """y = x·mask / kept. This is the only step that a GPU does differently."""
        np.multiply(x, mask, out=y)
        y /= kept


@gradient_of("Dropout")
def dropout_gradient(op: ForwardOp) -> list[OperatorDef]:
    """DropoutGrad(dY, mask) -> dX. A test needs no mask."""
    if op.args.get_bool("is_test"):
        return [make_op("DropoutGrad", [op.output_grad(0)], [op.input_grad(0)])]
    if op.num_outputs < 2:
        raise GradientError("Its gradient needs the mask. Name a second output to keep it.")
    return [make_op("DropoutGrad", [op.output_grad(0), op.output(1)], [op.input_grad(0)])]


def dropout_gradient_shape(args: Arguments, inputs: Infos) -> Infos:
    if not args.get_bool("is_test"):
        if len(inputs) < 2 or inputs[1].meta is not BOOL:
            raise OperatorError("In training, the second input must be Dropout's mask.")
        expect_dims(inputs[0], inputs[1].dims)
    return dropout_shape(args, inputs)


@operator(
    "DropoutGrad",
    inputs=["dY", MASK],
    outputs=["dX"],
    args=ARGS,
    in_place={(0, 0)},
    shape=dropout_gradient_shape,
)
class DropoutGrad(Dropout):
    """dX = dY, masked and scaled just as X was."""

    def run(self) -> None:
        dy, dx = self.input(0), self.output(0)
        if self.args.get_bool("is_test"):
            self.math.copy(dy.size, dy, dx)
        else:
            self.apply_mask(dy, self.input(1), 1 - self.args.get_float("ratio"), dx)
