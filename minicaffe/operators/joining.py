"""Concat and Split, each of which is the other's gradient."""

from itertools import pairwise

import numpy as np

from minicaffe.errors import OperatorError
from minicaffe.gradient import ForwardOp, gradient_of
from minicaffe.op import Arguments, Operator, Port, TensorInfo, make_op, operator
from minicaffe.operators.shapes import NCHW, Infos, axis_of
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.typemeta import INT32

ARGS = {"axis": 1, "add_axis": False}


def concat_shape(args: Arguments, inputs: Infos) -> Infos:
    first, stacking = inputs[0], args.get_bool("add_axis")
    axis = axis_of(first, args.get_int("axis"), extra=stacking)
    shapes = [(*x.dims[:axis], 1, *x.dims[axis:]) if stacking else x.dims for x in inputs]
    before, after = shapes[0][:axis], shapes[0][axis + 1 :]
    for x, dims in zip(inputs, shapes, strict=True):
        if x.meta is not first.meta:
            raise OperatorError(f"{first} is {first.meta}, but {x} is {x.meta}.")
        if len(dims) != len(shapes[0]) or (dims[:axis], dims[axis + 1 :]) != (before, after):
            raise OperatorError(f"{first} and {x} cannot be joined along axis {axis}.")
    sizes = tuple(dims[axis] for dims in shapes)
    return [
        first.like([*before, sum(sizes), *after]),
        TensorInfo((len(sizes),), INT32, values=sizes),
    ]


@operator(
    "Concat",
    inputs=[Port("X", "tensor", repeated=True)],
    outputs=[Port("Y", "tensor"), Port("sizes", "dims")],
    args=ARGS,
    fixed=NCHW,
    shape=concat_shape,
)
class Concat(Operator):
    """Join tensors along `axis`, which `add_axis` makes a new one. `sizes` says how to undo it."""

    def run(self) -> None:
        inputs, axis = self.inputs(), self.args.get_int("axis")
        if self.args.get_bool("add_axis"):
            inputs = [np.expand_dims(x, axis) for x in inputs]
        np.concatenate(inputs, axis, out=self.output(0))
        self.output(1)[...] = [x.shape[axis] for x in inputs]


def _same_axis(op: ForwardOp) -> dict[str, int]:
    return {name: op.args.get_int(name) for name in ARGS if op.args.has(name)}


@gradient_of("Concat")
def concat_gradient(op: ForwardOp) -> list[OperatorDef]:
    """Split(dY, sizes) -> each dX."""
    outputs = [op.input_grad(index) for index in range(op.num_inputs)]
    return [make_op("Split", [op.output_grad(0), op.output(1)], outputs, **_same_axis(op))]


def split_sizes(args: Arguments, inputs: Infos, length: int) -> tuple[int, ...]:
    """Return each part's length: from an input, `split`, `points`, or else equal parts."""
    if len(inputs) > 1:
        return inputs[1].values or ()
    if args.has("split"):
        return args.get_ints("split")
    if args.has("points"):
        return tuple(b - a for a, b in pairwise([0, *args.get_ints("points"), length]))
    count = len(args.definition.output)
    return (length // count,) * count


def split_shape(args: Arguments, inputs: Infos) -> Infos:
    x, count = inputs[0], len(args.definition.output)
    axis = axis_of(x, args.get_int("axis"))
    sizes = split_sizes(args, inputs, x.dims[axis])
    if len(sizes) != count or sum(sizes) != x.dims[axis] or min(sizes) < 0:
        raise OperatorError(f"Axis {axis} of {x} cannot be cut into {count} parts of {sizes}.")
    before, after = x.dims[:axis], x.dims[axis + 1 :]
    if not args.get_bool("add_axis"):
        return [x.like([*before, size, *after]) for size in sizes]
    if set(sizes) != {1}:
        raise OperatorError(f"add_axis drops the axis, so each part must be 1 long, not {sizes}.")
    return [x.like(before + after)] * count


@operator(
    "Split",
    inputs=[Port("X", "tensor"), Port("sizes", "dims", optional=True)],
    outputs=[Port("Y", "tensor", repeated=True)],
    args={**ARGS, "split": list[int], "points": list[int]},
    fixed=NCHW,
    shape=split_shape,
)
class Split(Operator):
    """Cut X along `axis`: into the lengths `split`, at the places `points`, or equally."""

    def run(self) -> None:
        x, axis = self.input(0), self.args.get_int("axis")
        outputs = self.outputs()
        if self.args.get_bool("add_axis"):
            outputs = [np.expand_dims(y, axis) for y in outputs]
        ends = np.cumsum([y.shape[axis] for y in outputs])
        for y, part in zip(outputs, np.split(x, ends[:-1], axis), strict=True):
            y[...] = part


@gradient_of("Split")
def split_gradient(op: ForwardOp) -> list[OperatorDef]:
    """Concat(each dY) -> dX. A part that leads to no loss contributes zeros."""
    inputs, dx = [op.output_grad(index) for index in range(op.num_outputs)], op.input_grad(0)
    return [make_op("Concat", inputs, [dx, f"_{dx}_dims"], **_same_axis(op))]
