"""What the modern part adds to mycaffe.py. From the first heading on, this goes at its end."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from mycaffe import (
    KERNELS,
    MAKERS,
    Array,
    CreateOperator,
    Net,
    OperatorDef,
    _blob,
    _current,
    from_output,
    gradient_maker,
    no_gradient,
    operator,
    times_the_other,
)

# -- The bridge: what other files need in order to read, rewrite and extend a net --


def Arguments(op: OperatorDef) -> dict[str, Any]:
    return dict(op.arg)


def NetFromOps(name: str, ops: Sequence[OperatorDef]) -> Net:
    net = Net(name)
    net.Proto().op.extend(ops)
    return net


def BlobShape(name: str) -> tuple[int, ...]:
    return _blob(name).shape


def DeleteBlob(name: str) -> None:
    _current().blobs.pop(name, None)


@operator("Free")
def free(op: OperatorDef, *values: Array) -> list[Array]:
    for name in op.input:
        DeleteBlob(name)
    return []


@operator("GivenTensorFill")
def given_tensor_fill(op: OperatorDef) -> list[Array]:
    return [np.array(op.arg["values"], op.arg.get("dtype", "float32")).reshape(op.arg["shape"])]


gradient_maker("GivenTensorFill")(no_gradient)


def RegisterOperator(
    op_type: str,
    forward: Callable[..., list[Array]],
    backward: Callable[..., list[Array]] | None = None,
) -> None:
    """Add a type of operator, given plain functions of arrays."""

    def maker(op: OperatorDef, d_out: list[str], d_in: list[str]) -> list[OperatorDef]:
        return [CreateOperator(f"{op_type}Gradient", [d_out[0], *op.input], d_in, **op.arg)]

    KERNELS[op_type] = lambda op, *arrays: forward(*arrays, **op.arg)
    if backward is not None:
        RegisterOperator(f"{op_type}Gradient", backward)
        MAKERS[op_type] = maker


# -- Broadcasting and sums: each is the other's backward step --


def sum_like(wide: Array, like: Array) -> list[Array]:
    """Add up the copies that broadcasting made of an array with the shape of `like`."""
    added = wide.ndim - like.ndim
    stretched = [added + axis for axis, size in enumerate(like.shape) if size == 1]
    return [wide.sum(axis=(*range(added), *stretched)).reshape(like.shape)]


RegisterOperator("SumLike", sum_like)
RegisterOperator("Add", lambda a, b: [a + b])
RegisterOperator("Sub", lambda a, b: [a - b])
RegisterOperator("Div", lambda a, b: [a / b])


@gradient_maker("Add", "Sub", "Mul", "Div")
def widen_then_sum(op: OperatorDef, d_out: list[str], d_in: list[str]) -> list[OperatorDef]:
    # First come the gradients of the stretched inputs, which have the output's shape.
    (dy,), wide = d_out, [f"{name}/wide" for name in d_in]
    if op.type == "Add":
        ops, wide = [], [dy, dy]
    elif op.type == "Sub":
        ops, wide = [CreateOperator("Scale", dy, wide[1], scale=-1.0)], [dy, wide[1]]
    elif op.type == "Mul":
        ops = times_the_other(op, d_out, wide)
    else:  # da = dy / b, and db = -dy × a / b² = -da × y
        ops = [
            CreateOperator("Div", [dy, op.input[1]], wide[0]),
            CreateOperator("Mul", [wide[0], op.output[0]], wide[1]),
            CreateOperator("Scale", wide[1], wide[1], scale=-1.0),
        ]
    sums = zip(wide, op.input, d_in, strict=True)
    return ops + [CreateOperator("SumLike", [part, x], dx) for part, x, dx in sums]


def reduce_sum(x: Array, axes: list[int], keepdims: int = 1) -> list[Array]:
    return [x.sum(axis=tuple(axes), keepdims=bool(keepdims))]


def spread(dy: Array, x: Array, axes: list[int], keepdims: int = 1) -> list[Array]:
    """Each term of a sum gets the sum's gradient."""
    return [np.broadcast_to(dy if keepdims else np.expand_dims(dy, axes), x.shape).copy()]


RegisterOperator("ReduceSum", reduce_sum, spread)
RegisterOperator("Log", lambda x: [np.log(x)], lambda dy, x: [dy / x])

# The slopes of these three follow from their outputs, as Sigmoid's does.
gradient_maker("Exp", "Tanh", "Sqrt")(from_output)
RegisterOperator("Exp", lambda x: [np.exp(x)])
RegisterOperator("ExpGradient", lambda y, dy: [dy * y])
RegisterOperator("Tanh", lambda x: [np.tanh(x)])
RegisterOperator("TanhGradient", lambda y, dy: [dy * (1 - y * y)])
RegisterOperator("Sqrt", lambda x: [np.sqrt(x)])
RegisterOperator("SqrtGradient", lambda y, dy: [dy / (2 * y)])
