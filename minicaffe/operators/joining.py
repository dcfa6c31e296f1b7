"""Joining and cutting: Concat and Split, each of which is the other's gradient, and Crop."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from minicaffe.errors import OperatorError
from minicaffe.gradient import ForwardOp, gradient_of
from minicaffe.op import Arg, Arguments, Operator, Port, TensorInfo, make_op, operator
from minicaffe.operators.backward import backward_of
from minicaffe.operators.shapes import NCHW, Infos, axis_of, expect_dims, overruled_by_input
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.typemeta import INT32

ARGS = {
    "axis": Arg(1, "The axis along which the parts follow one another."),
    "add_axis": Arg(False, "Whether only the whole has that axis, so that the parts are stacked."),
}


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
        overruled_by_input(args, "split", "points")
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
    args={
        **ARGS,
        "split": Arg(list[int], "The length of each part. A second input may give these instead."),
        "points": Arg(list[int], "The places at which to cut.", unless=["split"]),
    },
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


CROP_ARGS = {
    "axis": Arg(2, "The first axis that is cut. All later ones are too.", least=0),
    "offsets": Arg(list[int], "Where Y starts: one for each axis cut, or for all. By default, 0."),
}


def crop_window(args: Arguments, sizes: Sequence[int]) -> tuple[slice, ...]:
    """Return the part of X to keep, if the axes from `axis` on are to have these sizes."""
    axis, offsets = args.get_int("axis"), args.get_ints("offsets") if args.has("offsets") else (0,)
    if axis >= len(sizes):
        raise OperatorError(f"The shape {tuple(sizes)} has no axis {axis}.")
    if len(offsets) not in (1, len(sizes) - axis):
        raise OperatorError(
            f"Give one offset, or one for each of the {len(sizes) - axis} axes cut."
        )
    starts = offsets * ((len(sizes) - axis) // len(offsets))
    cuts = [slice(start, start + size) for start, size in zip(starts, sizes[axis:], strict=True)]
    return (*[slice(None)] * axis, *cuts)


def crop_shape(args: Arguments, inputs: Infos) -> Infos:
    x, like = inputs
    if len(x.dims) != len(like.dims):
        raise OperatorError(f"{x} and {like} must have the same number of axes.")
    axis = args.get_int("axis")
    cuts = crop_window(args, like.dims)[axis:]
    if any(cut.start < 0 or cut.stop > size for cut, size in zip(cuts, x.dims[axis:], strict=True)):
        offsets = [cut.start for cut in cuts]
        raise OperatorError(f"At the offsets {offsets}, {like} does not fit inside {x}.")
    return [x.like(x.dims[:axis] + like.dims[axis:])]


@operator(
    "Crop", inputs=["X", Port("like", "tensor")], outputs=["Y"], args=CROP_ARGS, shape=crop_shape
)
class Crop(Operator):
    """Y is the part of X that starts at `offsets` and has the sizes of `like`, from `axis` on.

    The sizes come from a tensor and not an argument, so that one net suits images of any size.
    """

    def run(self) -> None:
        x, like = self.inputs()
        self.output(0)[...] = x[crop_window(self.args, like.shape)]


def crop_gradient_shape(args: Arguments, inputs: Infos) -> Infos:
    x, dy = inputs
    expect_dims(dy, crop_shape(args, inputs)[0].dims)
    return [x]


@backward_of("Crop", "X.shape dY -> dX", crop_gradient_shape)
class CropGradient(Operator):
    """dX is dY inside the window, and 0 outside it."""

    def run(self) -> None:
        dy, dx = self.input(1), self.output(0)
        dx.fill(0)
        dx[crop_window(self.args, dy.shape)] = dy
