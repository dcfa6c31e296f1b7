"""Element-wise arithmetic on two tensors, with broadcasting."""

from typing import ClassVar

import numpy as np

from minicaffe.errors import OperatorError
from minicaffe.gradient import ForwardOp, gradient_of
from minicaffe.op import Arguments, Operator, Port, TensorInfo, make_op, operator
from minicaffe.operators.shapes import Dims, Infos, expect_dims
from minicaffe.proto.caffe2_pb2 import OperatorDef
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


def broadcast_gradient_shape(args: Arguments, inputs: Infos) -> Infos:
    dy, a, b, *_ = inputs
    expect_dims(dy, broadcast_shape(args, [a, b])[0].dims)
    return [a, b]


def sum_to(gradient: Array, dims: Dims) -> Array:
    """Undo broadcasting. An element that was used many times gets the sum of their gradients."""
    padded = (1,) * (gradient.ndim - len(dims)) + dims
    axes = tuple(axis for axis, dim in enumerate(padded) if dim != gradient.shape[axis])
    summed: Array = gradient.sum(axis=axes, keepdims=True) if axes else gradient
    return summed.reshape(dims)


class Binary(Operator):
    """Y = function(A, B)."""

    function: ClassVar[np.ufunc]

    def operands(self, first: int = 0) -> tuple[Array, Array]:
        a, b = self.input(first), self.input(first + 1)
        return a, b.reshape(aligned(self.args, a.shape, b.shape))

    def run(self) -> None:
        self.function(*self.operands(), out=self.output(0))


class BinaryGradient(Binary):
    """dA and dB, from the derivatives that a subclass gives as if nothing had been broadcast."""

    def derivatives(self, dy: Array, a: Array, b: Array) -> tuple[Array, Array]:
        raise NotImplementedError

    def run(self) -> None:
        a, b = self.operands(first=1)
        full_da, full_db = self.derivatives(self.input(0), a, b)
        da, db = sum_to(full_da, a.shape), sum_to(full_db, b.shape)
        self.output(0)[...] = da
        self.output(1).reshape(b.shape)[...] = db


ARGS = {"broadcast": False, "axis": -1}
FIXED = {"axis_str": None}
OPERANDS = [Port("A", "number"), Port("B", "number")]


def _register(name: str, forward: type[Binary], backward: type[BinaryGradient]) -> None:
    # Div's gradient needs B and Y, so only A may be overwritten.
    in_place = {(0, 0)} if name == "Div" else {(0, 0), (1, 0)}
    operator(
        name,
        inputs=OPERANDS,
        outputs=[Port("Y", "number")],
        args=ARGS,
        fixed=FIXED,
        in_place=in_place,
        shape=broadcast_shape,
    )(forward)
    operator(
        f"{name}Gradient",
        inputs=["dY", "A", "B", "Y"] if name == "Div" else ["dY", "A", "B"],
        outputs=["dA", "dB"],
        args=ARGS,
        fixed=FIXED,
        in_place={(0, 0), (0, 1)},
        shape=broadcast_gradient_shape,
    )(backward)


class Add(Binary):
    """Y = A + B, broadcast as in numpy; or, with `broadcast=1`, with B lined up from `axis`."""

    function = np.add


class AddGradient(BinaryGradient):
    """dA = dY and dB = dY, each summed over the axes along which it was broadcast."""

    def derivatives(self, dy: Array, a: Array, b: Array) -> tuple[Array, Array]:
        return dy, dy


class Sub(Binary):
    """Y = A - B, broadcast as in Add."""

    function = np.subtract


class SubGradient(BinaryGradient):
    """dA = dY and dB = -dY."""

    def derivatives(self, dy: Array, a: Array, b: Array) -> tuple[Array, Array]:
        return dy, -dy


@gradient_of("Add")
@gradient_of("Sub")
def add_gradient(op: ForwardOp) -> list[OperatorDef]:
    """AddGradient(dY, A, B) -> dA, dB, which needs only the shapes of A and B."""
    inputs = [op.output_grad(0), op.input_for_shape(0), op.input_for_shape(1)]
    return [make_op(f"{op.definition.type}Gradient", inputs, [op.input_grad(0), op.input_grad(1)])]


class Mul(Binary):
    """Y = A·B element by element, broadcast as in Add."""

    function = np.multiply


class MulGradient(BinaryGradient):
    """dA = dY·B and dB = dY·A."""

    def derivatives(self, dy: Array, a: Array, b: Array) -> tuple[Array, Array]:
        return dy * b, dy * a


@gradient_of("Mul")
def mul_gradient(op: ForwardOp) -> list[OperatorDef]:
    """MulGradient(dY, A, B) -> dA, dB."""
    inputs = [op.output_grad(0), op.input(0), op.input(1)]
    return [make_op("MulGradient", inputs, [op.input_grad(0), op.input_grad(1)])]


class Div(Binary):
    """Y = A / B, broadcast as in Add. A quotient of integers is rounded towards 0, as in C."""

    def run(self) -> None:
        a, b = self.operands()
        if a.dtype.kind == "f":
            np.divide(a, b, out=self.output(0))
        elif not b.all():
            raise OperatorError("An integer was divided by 0.")
        else:
            np.floor_divide(a - np.fmod(a, b), b, out=self.output(0))


class DivGradient(BinaryGradient):
    """dA = dY / B and dB = -dY·Y / B."""

    def derivatives(self, dy: Array, a: Array, b: Array) -> tuple[Array, Array]:
        da = dy / b
        return da, -da * self.input(3)


@gradient_of("Div")
def div_gradient(op: ForwardOp) -> list[OperatorDef]:
    """DivGradient(dY, A, B, Y) -> dA, dB."""
    inputs = [op.output_grad(0), op.input_for_shape(0), op.input(1), op.output(0)]
    return [make_op("DivGradient", inputs, [op.input_grad(0), op.input_grad(1)])]


_register("Add", Add, AddGradient)
_register("Sub", Sub, SubGradient)
_register("Mul", Mul, MulGradient)
_register("Div", Div, DivGradient)
