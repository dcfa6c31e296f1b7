"""Operators that give the same elements other dims, or another order."""

import math

import numpy as np

from minicaffe.errors import OperatorError
from minicaffe.gradient import ForwardOp, gradient_of
from minicaffe.op import Arg, Arguments, Operator, Port, TensorInfo, make_op, operator
from minicaffe.operators.backward import one_operator
from minicaffe.operators.copying import Copy, X, Y
from minicaffe.operators.shapes import Infos, as_matrix, axis_of, expect_size
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.typemeta import INT64


def resolve_shape(wanted: tuple[int, ...], x: TensorInfo, old: tuple[int, ...]) -> tuple[int, ...]:
    """Put real sizes for the 0s, which keep the old size, and for a -1, which takes the rest."""
    if any(size < -1 for size in wanted) or wanted.count(-1) > 1 or 0 in wanted[len(old) :]:
        raise OperatorError(f"The shape {wanted} may have one -1, and 0s only where {x} has axes.")
    dims = tuple(size or old[axis] for axis, size in enumerate(wanted))
    if -1 in dims and 0 not in dims:
        rest = math.prod(old) // -math.prod(dims)
        dims = tuple(rest if size == -1 else size for size in dims)
    if -1 in dims or math.prod(dims) != math.prod(old):
        raise OperatorError(f"{x} cannot take the shape {wanted}: the sizes differ.")
    return dims


def reshape_shape(args: Arguments, inputs: Infos) -> Infos:
    x, *given = inputs
    if bool(given) == args.has("shape"):
        raise OperatorError("Give the new shape once: as the argument `shape`, or as an input.")
    wanted = (given[0].values or ()) if given else args.get_ints("shape")
    start, count = axis_of(x, args.get_int("axis"), extra=1), args.get_int("num_axes")
    stop = len(x.dims) if count == -1 else start + count
    if not start <= stop <= len(x.dims):
        raise OperatorError(f"{x} does not have {count} axes from axis {start} on.")
    # A shape that was read from an empty tensor means its 0s as they stand.
    literal = given and x.size == 0 == math.prod(wanted) and -1 not in wanted
    dims = wanted if literal else resolve_shape(wanted, x, x.dims[start:stop])
    old_shape = TensorInfo((len(x.dims),), given[0].meta if given else INT64, values=x.dims)
    return [x.like(x.dims[:start] + dims + x.dims[stop:]), old_shape]


@operator(
    "Reshape",
    inputs=[X, Port("shape", "dims", optional=True)],
    outputs=[Y, Port("old_shape", "dims")],
    args={
        "shape": Arg(list[int], "The new dims, unless the second input gives them."),
        "axis": Arg(0, "The first axis that they replace."),
        "num_axes": Arg(-1, "How many axes they replace. -1 means all the rest."),
    },
    in_place={(0, 0)},
    shape=reshape_shape,
)
class Reshape(Copy):
    """X with the dims `shape`, in which 0 keeps a size and -1 takes what is left."""

    def run(self) -> None:
        old_shape = self.input(0).shape
        if self.input_blobs[0] is self.output_blobs[0]:
            self.output(0)  # the same memory under new dims
        else:
            super().run()
        np.asarray(self.output(1))[...] = old_shape


@gradient_of("Reshape")
def reshape_gradient(op: ForwardOp) -> list[OperatorDef]:
    """dX is dY with the old shape."""
    dx = op.input_grad(0)
    return [make_op("Reshape", [op.output_grad(0), op.output(1)], [dx, f"_{dx}_dims"])]


def flatten_shape(args: Arguments, inputs: Infos) -> Infos:
    x, axis = inputs[0], args.get_int("axis")
    axis_of(x, axis, extra=int(axis >= 0))  # the axis after the last gives rows of one element
    return [x.like(as_matrix(x.dims, axis))]


FLATTEN_ARGS = {"axis": Arg(1, "The axes from this one on make one row.")}


@operator("Flatten", inputs=[X], outputs=[Y], args=FLATTEN_ARGS, shape=flatten_shape)
class Flatten(Copy):
    """X as a matrix: the axes before `axis` make the rows, and the rest the columns."""


@operator("FlattenToVec", inputs=[X], outputs=[Y], shape=lambda _, xs: [xs[0].like([xs[0].size])])
class FlattenToVec(Copy):
    """X as a vector."""


def resize_like_shape(args: Arguments, inputs: Infos) -> Infos:
    x, like = inputs
    expect_size(x, like.size, f", to take the shape of {like}")
    return [x.like(like.dims)]


@operator("ResizeLike", inputs=[X, Port("like", "tensor")], outputs=[Y], shape=resize_like_shape)
class ResizeLike(Copy):
    """X with the dims of another tensor of the same size."""


for _name in ("Flatten", "FlattenToVec", "ResizeLike"):  # dX is dY with the shape of X
    gradient_of(_name)(one_operator("ResizeLike", "dY X.shape -> dX"))


def new_order(args: Arguments, count: int) -> tuple[int, ...]:
    """Return the old axis that goes in each place."""
    given = args.get_ints("axes") if args.has("axes") else ()
    return given or tuple(reversed(range(count)))


def transpose_shape(args: Arguments, inputs: Infos) -> Infos:
    x = inputs[0]
    axes = new_order(args, len(x.dims))
    if sorted(axes) != list(range(len(x.dims))):
        raise OperatorError(f"axes={list(axes)} must name each axis of {x} once.")
    return [x.like([x.dims[axis] for axis in axes])]


@operator(
    "Transpose",
    inputs=[X],
    outputs=[Y],
    args={"axes": Arg(list[int], "The axis of X that goes in each place. It names each once.")},
    shape=transpose_shape,
)
class Transpose(Operator):
    """X with its axes in the order `axes`, or else reversed."""

    def run(self) -> None:
        x = self.input(0)
        self.output(0)[...] = x.transpose(new_order(self.args, x.ndim))


@gradient_of("Transpose")
def transpose_gradient(op: ForwardOp) -> list[OperatorDef]:
    """dX is dY with the axes put back."""
    axes = op.args.get_ints("axes") if op.args.has("axes") else ()
    inverse = sorted(range(len(axes)), key=lambda place: axes[place]) or None
    return [make_op("Transpose", [op.output_grad(0)], [op.input_grad(0)], axes=inverse)]
