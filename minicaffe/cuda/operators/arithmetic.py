"""The operators that broadcast, transpose or sum over axes on a GPU. Most read through strides."""

import functools
import math

import numpy as np

from minicaffe.cuda.array import DeviceArray
from minicaffe.cuda.math_functions import batched_gemm
from minicaffe.cuda.operators.base import CUDAOperator
from minicaffe.errors import OperatorError
from minicaffe.op import implements
from minicaffe.operators.arithmetic import aligned
from minicaffe.operators.linear import stack_dims
from minicaffe.operators.reduction import views
from minicaffe.operators.reshaping import new_order
from minicaffe.operators.shapes import Dims

MAX_AXES = 8  # kernels/strided.cu has the same number
SIGNS = {"Add": "+", "Sub": "-", "Mul": "*", "Div": "/"}


def strides_of(dims: Dims) -> Dims:
    """Return how far apart the elements along each axis are. One of length 1 gets 0, to repeat."""
    return tuple(math.prod(dims[axis + 1 :]) * (size != 1) for axis, size in enumerate(dims))


def view_struct(dims: Dims, strides: Dims) -> Dims:
    """Return the fields of `struct View`. Axes are merged where they can be, to save divisions."""
    sizes: list[int] = []
    steps: list[int] = []
    for size, stride in zip(reversed(dims), reversed(strides), strict=True):
        if sizes and stride == sizes[-1] * steps[-1]:
            sizes[-1] *= size
        elif size != 1:
            sizes.append(size)
            steps.append(stride)
    if len(sizes) > MAX_AXES:
        raise OperatorError(f"On a GPU this takes at most {MAX_AXES} axes, not {len(sizes)}.")
    unused = [0] * (MAX_AXES - len(sizes))
    return (len(sizes), *sizes, *unused, *steps, *unused)


def padded(dims: Dims, like: Dims) -> Dims:
    """Add leading axes of length 1, as broadcasting does."""
    return (1,) * (len(like) - len(dims)) + dims


@functools.lru_cache(maxsize=1024)
def broadcast_view(dims: Dims, full: Dims) -> Dims:
    """View an array as if it had been repeated up to the shape `full`."""
    return view_struct(full, strides_of(padded(dims, full)))


class Strided(CUDAOperator):
    file = "strided.cu"

    def transpose(self, x: DeviceArray, order: Dims, y: DeviceArray) -> None:
        """Write x to y, with its axes in this order."""
        strides = strides_of(x.shape)
        view = view_struct(tuple(x.shape[i] for i in order), tuple(strides[i] for i in order))
        self.kernel("gather")(x.size, view, x, y)

    def operands(self, first: int = 0) -> tuple[DeviceArray, DeviceArray]:
        a, b = self.input(first), self.input(first + 1)
        return a, b.reshape(aligned(self.args, a.shape, b.shape))

    def combine(self, a: DeviceArray, sign: str, b: DeviceArray, y: DeviceArray) -> None:
        """y = a + b, or whichever the sign says, with both broadcast to the shape of y."""
        view_a, view_b = broadcast_view(a.shape, y.shape), broadcast_view(b.shape, y.shape)
        self.kernel("broadcast")(y.size, ord(sign), view_a, a, view_b, b, y)

    def sum_to(self, full: DeviceArray, y: DeviceArray) -> None:
        """Undo broadcasting: sum `full` over the axes along which y was repeated."""
        if y.size == full.size:
            self.math.copy(y.size, full, y)
            return
        kept = [axis for axis, size in enumerate(padded(y.shape, full.shape)) if size != 1]
        start, stop = (kept[0], kept[-1] + 1) if kept else (0, 0)
        if math.prod(full.shape[start:stop]) == y.size:  # the kept axes are side by side
            outer, inner = math.prod(full.shape[:start]), math.prod(full.shape[stop:])
            self.math.sum_channels(outer, y.size, inner, full, y)
            return
        summed = [axis for axis in range(full.ndim) if axis not in kept]
        moved = self.scratch_like("moved", full)
        self.transpose(full, (*kept, *summed), moved)
        self.math.sum_channels(1, y.size, full.size // y.size, moved, y)


@implements("Transpose", "CUDA")
class Transpose(Strided):
    def run(self) -> None:
        x = self.input(0)
        self.transpose(x, new_order(self.args, x.ndim), self.output(0))


class Binary(Strided):
    def run(self) -> None:
        a, b = self.operands()
        if self.definition.type == "Div" and a.dtype.kind != "f":
            raise OperatorError(
                "A GPU would not notice a division by 0, so it divides only floats."
            )
        self.combine(a, SIGNS[self.definition.type], b, self.output(0))


class BinaryGradient(Strided):
    def run(self) -> None:
        dy, (a, b) = self.input(0), self.operands(first=1)
        full = self.scratch_like("full", dy)
        if self.input_blobs[0] in self.output_blobs:  # dY is needed after the first output is set
            original, dy = dy, self.scratch_like("dy", dy)
            self.math.copy(dy.size, original, dy)
        da, db = self.output(0), self.output(1).reshape(b.shape)

        kind = self.definition.type.removesuffix("Gradient")
        if kind in ("Add", "Sub"):
            self.sum_to(dy, da)
            self.sum_to(dy, db)
        else:
            self.combine(dy, SIGNS[kind], b, full)
            self.sum_to(full, da)
            left, right = (dy, a) if kind == "Mul" else (full, self.input(3))
            self.combine(left, "*", right, full)
            self.sum_to(full, db)
        if kind in ("Sub", "Div"):
            self.math.scal(db.size, -1, db)


for operator_name in SIGNS:
    implements(operator_name, "CUDA")(Binary)
    implements(f"{operator_name}Gradient", "CUDA")(BinaryGradient)


@implements("ReduceSum", "CUDA")
@implements("ReduceMean", "CUDA")
@implements("TileGradient", "CUDA")
class Shrink(Strided):
    def run(self) -> None:
        x, y = self.input(0), self.output(0)
        full, small, count = views(self.args, x.shape, y.shape)
        self.sum_to(x.reshape(full), y.reshape(small))
        if count > 1:
            self.math.scal(y.size, 1 / count, y)


@implements("Tile", "CUDA")
@implements("ReduceSumGradient", "CUDA")
@implements("ReduceMeanGradient", "CUDA")
class Spread(Strided):
    def run(self) -> None:
        x, y = self.input(0), self.output(0)
        full, small, count = views(self.args, y.shape, x.shape)
        self.kernel("gather")(y.size, broadcast_view(small, full), x, y)
        if count > 1:
            self.math.scal(y.size, 1 / count, y)


@implements("BatchMatMul", "CUDA")
class BatchMatMul(Strided):
    def run(self) -> None:
        (a, b), y = self.inputs(), self.output(0)
        dims_a, dims_b = stack_dims(self.args, a.shape, b.shape)
        stack = tuple(np.broadcast_shapes(dims_a[:-2], dims_b[:-2]))
        a, b = self.repeated("a", a, dims_a, stack), self.repeated("b", b, dims_b, stack)
        transposed = self.args.get_bool("trans_a"), self.args.get_bool("trans_b")
        sizes = dims_a[-2], dims_b[-1], dims_a[-1]
        batched_gemm(math.prod(stack), transposed, sizes, 1, a, b, 0, y)

    def repeated(self, name: str, x: DeviceArray, dims: Dims, stack: Dims) -> DeviceArray:
        """Return a factor with its matrices repeated, where it has fewer than the whole stack."""
        if math.prod(dims[:-2]) == math.prod(stack):
            return x
        full = self.scratch(name, (*stack, *dims[-2:]), x.dtype)
        self.kernel("gather")(full.size, broadcast_view(dims, full.shape), x, full)
        return full
