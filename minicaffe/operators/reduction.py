"""Summing along axes, repeating along them (each is the other's gradient), and ranking."""

import math
from collections.abc import Sequence

import numpy as np

from minicaffe.errors import OperatorError
from minicaffe.gradient import stops_gradient
from minicaffe.op import Arg, Arguments, Operator, Port, TensorInfo, operator
from minicaffe.operators.arithmetic import sum_to
from minicaffe.operators.backward import backward_of
from minicaffe.operators.copying import OnHost
from minicaffe.operators.shapes import Dims, Infos, as_matrix, axis_of, overruled_by_input
from minicaffe.typemeta import INT64, Array

KEEPDIMS = {"keepdims": Arg(True, "Whether a reduced axis stays, with length 1.")}
REDUCE = {"axes": Arg(list[int], "The axes to reduce. Without any, all are."), **KEEPDIMS}
TILE = {
    "tiles": Arg(int, "How many copies there are. An input may give it instead.", least=0),
    "axis": Arg(int, "The axis that grows. An input may give it instead."),
}


def reduced_axes(args: Arguments, x: TensorInfo) -> set[int]:
    """Return the axes that ReduceSum or ReduceMean removes."""
    given = args.get_ints("axes") if args.has("axes") else ()
    return {axis_of(x, axis) for axis in given or range(len(x.dims))}


def reduced_dims(dims: Dims, axes: set[int], keep: bool) -> Dims:
    """Return dims without some axes or, to `keep` them, with a 1 for each."""
    return tuple(1 if i in axes else n for i, n in enumerate(dims) if keep or i not in axes)


def views(args: Arguments, full: Dims, small: Dims) -> tuple[Dims, Dims, int]:
    """Reshape two tensors' dims so that the small one broadcasts. Also give a mean's divisor."""
    copies = math.prod(full) // max(math.prod(small), 1)
    if args.definition.type.startswith("Tile"):
        axis = next((i for i, length in enumerate(full) if length != small[i]), 0)
        outer, inner = as_matrix(small, axis)
        return (outer, copies, inner), (outer, 1, inner), 1
    kept = reduced_dims(full, reduced_axes(args, TensorInfo(full)), keep=True)
    return full, kept, max(copies, 1) if "Mean" in args.definition.type else 1


class Shrink(Operator):
    """Sum over the axes that the output lacks."""

    def run(self) -> None:
        x, y = self.input(0), self.output(0)
        full, small, count = views(self.args, x.shape, y.shape)
        total = sum_to(x.reshape(full), small)
        y.reshape(small)[...] = total / count if count > 1 else total


class Spread(Operator):
    """Repeat along the axes that the input lacks."""

    def run(self) -> None:
        x, y = self.input(0), self.output(0)
        full, small, count = views(self.args, y.shape, x.shape)
        y.reshape(full)[...] = (x / count if count > 1 else x).reshape(small)


def reduce_shape(args: Arguments, inputs: Infos) -> Infos:
    x = inputs[0]
    return [x.like(reduced_dims(x.dims, reduced_axes(args, x), args.get_bool("keepdims")))]


@operator(
    "ReduceSum",
    inputs=[Port("X", "number")],
    outputs=[Port("Y", "number")],
    args=REDUCE,
    shape=reduce_shape,
)
class ReduceSum(Shrink):
    """The sum of X along `axes`."""


@operator("ReduceMean", inputs=["X"], outputs=["Y"], args=REDUCE, shape=reduce_shape)
class ReduceMean(Shrink):
    """The mean of X along `axes`. The mean of nothing is 0."""


@backward_of("ReduceSum", "dY X.shape Y -> dX")
@backward_of("ReduceMean", "dY X.shape Y -> dX")
class ReduceGradient(Spread):
    """dX is dY, repeated along the reduced axes. For a mean it is divided by their size."""


def tile_shape(args: Arguments, inputs: Infos) -> Infos:
    x, *given = inputs
    numbers = [value for info in given for value in info.values or ()]
    if len(numbers) != len(given):
        raise OperatorError("The inputs tiles and axis must each hold one number.")
    fed = dict(zip(TILE, numbers, strict=False))
    overruled_by_input(args, *fed)
    tiles, axis = (fed[name] if name in fed else args.get_int(name) for name in TILE)
    dims = list(x.dims)
    if args.definition.type == "Tile":
        dims[axis_of(x, axis)] *= tiles
    elif tiles < 1 or dims[axis_of(x, axis)] % tiles:
        raise OperatorError(f"Axis {axis} of {x} is not made of {tiles} copies.")
    else:
        dims[axis] //= tiles
    return [x.like(dims)]


@operator(
    "Tile",
    inputs=[Port("X", "tensor"), *(Port(name, "dims", optional=True) for name in TILE)],
    outputs=[Port("Y", "tensor")],
    args=TILE,
    shape=tile_shape,
)
class Tile(Spread):
    """`tiles` copies of X, one after another along `axis`."""


@backward_of("Tile", "dY [tiles] [axis] -> dX", tile_shape)
class TileGradient(Shrink):
    """dX is the sum of the gradients of the copies."""


def arg_max_shape(args: Arguments, inputs: Infos) -> Infos:
    x, axis = inputs[0], axis_of(inputs[0], args.get_int("axis"))
    if x.dims[axis] == 0:
        raise OperatorError(f"Axis {axis} of {x} is empty, so it has no largest value.")
    return [TensorInfo(reduced_dims(x.dims, {axis}, args.get_bool("keepdims")), INT64)]


@operator(
    "ArgMax",
    inputs=[Port("X", "number")],
    outputs=[Port("indices", "label")],
    args={"axis": Arg(-1, "The axis to search along."), **KEEPDIMS},
    shape=arg_max_shape,
)
class ArgMax(Operator):
    """The place of the largest value along `axis`, as int64. The first of equal ones wins."""

    def run(self) -> None:
        axis, keep = self.args.get_int("axis"), self.args.get_bool("keepdims")
        self.output(0)[...] = np.argmax(self.input(0), axis, keepdims=keep)


stops_gradient("ArgMax")


def largest_shape(args: Arguments, inputs: Infos) -> Infos:
    x, k, axis = inputs[0], args.get_int("k"), axis_of(inputs[0], args.get_int("axis"))
    if k > x.dims[axis]:
        raise OperatorError(f"Axis {axis} of {x} has fewer than the top {k} values.")
    return [x.like([*x.dims[:axis], k, *x.dims[axis + 1 :]])] * 2


@operator(
    "Largest",
    inputs=["X"],
    outputs=["places", "values"],
    args={"k": Arg(1, "How many to find.", least=1), "axis": Arg(-1, "The axis to search along.")},
    shape=largest_shape,
)
class Largest(OnHost):
    """The `k` largest values, from the top down, and their places. A later place wins a tie."""

    def compute(self, *inputs: Array) -> Sequence[Array]:
        x, axis, k = inputs[0], self.args.get_int("axis"), self.args.get_int("k")
        # Sorting is slow, so first pick out the places of all that are not below the k-th largest.
        high = ~(x < np.partition(x, -k, axis).take([-k], axis))
        count = high.sum(axis).max(initial=k)
        places = np.argsort(high, axis, kind="stable").take(range(-count, 0), axis)
        order = np.argsort(np.take_along_axis(x, places, axis), axis, kind="stable")
        places = np.take_along_axis(places, order.take(-1 - np.arange(k), axis), axis)
        return places.astype(x.dtype), np.take_along_axis(x, places, axis)


stops_gradient("Largest")
