"""Crop: a window of one tensor, of the size of another.

A net that enlarges its scores again gets a little more than the image that it started from. The
size to cut down to is a tensor's and not an argument, so that the net suits images of any size.
"""

from collections.abc import Sequence

from minicaffe.errors import OperatorError
from minicaffe.gradient import ForwardOp, gradient_of
from minicaffe.op import Arguments, Operator, Port, make_op, operator
from minicaffe.operators.shapes import Infos, expect_dims
from minicaffe.proto.caffe2_pb2 import OperatorDef

__all__: list[str] = []

ARGUMENTS = {"axis": 2, "offsets": list[int]}


def window(args: Arguments, sizes: Sequence[int]) -> tuple[slice, ...]:
    """Return the part of X to keep, if the axes from `axis` on are to have these sizes."""
    axis, offsets = args.get_int("axis"), args.get_ints("offsets") if args.has("offsets") else (0,)
    if not 0 <= axis < len(sizes):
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
    cuts = window(args, like.dims)[axis:]
    if any(cut.start < 0 or cut.stop > size for cut, size in zip(cuts, x.dims[axis:], strict=True)):
        offsets = [cut.start for cut in cuts]
        raise OperatorError(f"At the offsets {offsets}, {like} does not fit inside {x}.")
    return [x.like(x.dims[:axis] + like.dims[axis:])]


@operator(
    "Crop", inputs=["X", Port("like", "tensor")], outputs=["Y"], args=ARGUMENTS, shape=crop_shape
)
class Crop(Operator):
    """Y is the part of X that starts at `offsets` and has the sizes of `like`, from `axis` on.

    One offset serves for every axis that is cut. The default is 0, and not the middle.
    """

    def run(self) -> None:
        x, like = self.inputs()
        self.output(0)[...] = x[window(self.args, like.shape)]


@gradient_of("Crop")
def crop_gradient(op: ForwardOp) -> list[OperatorDef]:
    return [make_op("CropGradient", [op.input_for_shape(0), op.output_grad(0)], [op.input_grad(0)])]


def crop_gradient_shape(args: Arguments, inputs: Infos) -> Infos:
    x, dy = inputs
    expect_dims(dy, crop_shape(args, inputs)[0].dims)
    return [x]


@operator(
    "CropGradient",
    inputs=["X", "dY"],
    outputs=["dX"],
    args=ARGUMENTS,
    shape=crop_gradient_shape,
)
class CropGradient(Operator):
    """dX is dY inside the window, and 0 outside it."""

    def run(self) -> None:
        dy, dx = self.input(1), self.output(0)
        dx.fill(0)
        dx[window(self.args, dy.shape)] = dy
