"""Element-wise arithmetic: on two tensors, with broadcasting, and Sum and Max of several."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from minicaffe.errors import OperatorError
from minicaffe.gradient import ForwardOp, gradient_of
from minicaffe.op import Arguments, Operator, Port, PortableOperator, operator, same_as_input
from minicaffe.operators.backward import backward_of
from minicaffe.operators.shapes import Dims, Infos, convention, follows_caffe
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.schema import Arg, TensorInfo
from minicaffe.typemeta import Array


def aligned(args: Arguments, a: Dims, b: Dims) -> Dims:
    """Return the dims that B must be viewed with for numpy's broadcasting to do what was asked.

    With `broadcast=1`, B's axes line up with those of A from `axis` on: B can then be one value
    for each channel, say. Otherwise the last axes line up, which is numpy's rule already.
    """
    axis = args.get_int("axis")
    if not args.get_bool("broadcast") or axis == -1:
        return b
    if all(dim == 1 for dim in b):
        return ()
    if not 0 <= axis <= len(a) - len(b):
        raise OperatorError(f"The shape {b} does not fit into {a} from axis {axis} on.")
    return b + (1,) * (len(a) - len(b) - axis)


def broadcast_dims(a: TensorInfo, dims_a: Dims, b: TensorInfo, dims_b: Dims) -> Dims:
    """Return the dims that broadcasting gives two tensors, which are viewed with these dims."""
    try:
        return np.broadcast_shapes(dims_a, dims_b)
    except ValueError:
        raise OperatorError(
            f"{a} and {b} cannot be broadcast together. Their last axes are lined up, unless "
            "broadcast=1 and an axis are given."
        ) from None


def broadcast_shape(args: Arguments, inputs: Infos) -> Infos:
    a, b = inputs
    if args.get_int("axis") != -1 and not args.get_bool("broadcast"):
        raise OperatorError("axis has a meaning only with broadcast=1.")
    dims = broadcast_dims(a, a.dims, b, aligned(args, a.dims, b.dims))
    if args.get_bool("broadcast") and dims != a.dims:
        raise OperatorError(f"With broadcast=1, {b} must fit into {a}.")
    for info in inputs:
        if info.name == args.definition.output[0] and info.dims != dims:
            raise OperatorError(
                f"{info} cannot hold, in place, a result of shape {dims}. "
                "Give the output its own name."
            )
    return [a.like(dims)]


def sum_to(gradient: Array, dims: Dims) -> Array:
    """Undo broadcasting. An element that was used many times gets the sum of their gradients."""
    padded = (1,) * (gradient.ndim - len(dims)) + dims
    axes = tuple(axis for axis, dim in enumerate(padded) if dim != gradient.shape[axis])
    if axes == (gradient.ndim - 1,) and gradient.shape[-1] <= 128:
        gradient, axes = np.einsum("...i->...", gradient), ()  # quicker than `sum` on short rows
    return np.reshape(gradient.sum(axis=axes) if axes else gradient, dims)


def divide(a: Array, b: Array, out: Array) -> None:
    if a.dtype.kind == "f":
        np.divide(a, b, out=out)
    elif not b.all():
        raise OperatorError("An integer was divided by 0.")
    else:
        np.floor_divide(a - np.fmod(a, b), b, out=out)


class Row(NamedTuple):
    """One operator on two tensors, and its gradient."""

    function: Callable[..., object]
    doc: str
    reads: str  # what the gradient needs besides dY
    derivatives: Callable[..., tuple[Array, Array]]  # dA and dB, as if nothing had been broadcast
    gradient_doc: str


TABLE = {
    "Add": Row(
        np.add, "Y = A + B, broadcast as in numpy; or, with `broadcast=1`, from `axis` on.",
        "A.shape B.shape", lambda dy, a, b: (dy, dy), "dA = dY and dB = dY",
    ),
    "Sub": Row(
        np.subtract, "Y = A - B, broadcast as in Add.",
        "A.shape B.shape", lambda dy, a, b: (dy, -dy), "dA = dY and dB = -dY",
    ),
    "Mul": Row(
        np.multiply, "Y = A·B element by element, broadcast as in Add.",
        "A B", lambda dy, a, b: (dy * b, dy * a), "dA = dY·B and dB = dY·A",
    ),
    "Div": Row(
        divide, "Y = A / B, broadcast as in Add. A quotient of integers is rounded towards 0.",
        "A.shape B Y", lambda dy, a, b, y: (da := dy / b, -da * y), "dA = dY / B and dB = -dA·Y",
    ),
}  # fmt: skip
ARGS = {
    "broadcast": Arg(False, "Whether B is fitted into A, whose shape Y then has."),
    "axis": Arg(-1, "With `broadcast`, the axis of A at which B's start. -1 lines up their ends."),
}


class Binary(Operator):
    """The operator of a row."""

    row: Row

    # A tuned stand-in runs instead of this class, unless `minicaffe.use_fast_paths(False)`.
    def run(self) -> None:
        a, b = self.input(0), self.input(1)
        self.row.function(a, b.reshape(aligned(self.args, a.shape, b.shape)), out=self.output(0))


class BinaryGradient(Binary):
    """The gradient of a row."""

    def run(self) -> None:
        dy, a, b, *y = self.inputs()
        b = b.reshape(aligned(self.args, a.shape, b.shape))
        da, db = map(sum_to, self.row.derivatives(dy, a, b, *y), (a.shape, b.shape))
        self.output(0)[...] = da
        self.output(1).reshape(b.shape)[...] = db


for _name, _row in TABLE.items():
    operator(
        _name,
        inputs=[Port("A", "number"), Port("B", "number")],
        outputs=[Port("Y", "number")],
        args=ARGS,
        fixed={"axis_str": None},
        in_place={(0, 0)} if _name == "Div" else {(0, 0), (1, 0)},  # Div's gradient needs B
        shape=broadcast_shape,
    )(type(_name, (Binary,), {"row": _row, "__doc__": _row.doc}))
    _doc = f"{_row.gradient_doc}, each summed over the axes along which it was broadcast."
    backward_of(_name, f"dY {_row.reads} -> dA dB", in_place={(0, 0), (0, 1)})(
        type(f"{_name}Gradient", (BinaryGradient,), {"row": _row, "__doc__": _doc})
    )


@operator(
    "Sum", inputs=[Port("X", repeated=True)], outputs=["Y"], in_place={(0, 0)}, shape=same_as_input
)
class Sum(PortableOperator):
    """Y = the sum of any number of tensors of one shape."""

    def run(self) -> None:
        total, *others = self.inputs()
        y = self.output(0)
        for x in others:
            self.math.add(y.size, total, x, y)
            total = y
        self.math.copy(y.size, total, y)


@gradient_of("Sum")
def sum_gradient(op: ForwardOp) -> list[OperatorDef]:
    """Each input's gradient is dY itself, so there is nothing to compute."""
    for index in range(op.num_inputs):
        op.pass_gradient(index, 0)
    return []


@operator(
    "Max",
    inputs=[Port("X", repeated=True)],
    outputs=["Y"],
    args=convention("only the first winner gets the gradient"),
    in_place=[(0, 0)],
    shape=same_as_input,
)
class Max(PortableOperator):
    """Y = the greatest of the inputs, which have one shape. On a tie each gets the gradient."""

    def run(self) -> None:
        first, *others = self.inputs()
        y = self.output(0)
        self.math.copy(y.size, first, y)
        for x in others:
            self.math.maximum(y.size, y, x, y)


@backward_of("Max", "Y dY X -> dX", same_as_input)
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
