"""Functions of one tensor, element by element. Each is a row of `TABLE`.

A row gives the function and its derivative, in numpy and in CUDA C. The rest is the same for all:
the schema, the loop, and the chain rule dX = dY·derivative. `activation.py` spells that out in full
for Relu, Sigmoid and Tanh.
"""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from minicaffe.errors import GradientError
from minicaffe.gradient import ForwardOp, gradient_of
from minicaffe.op import Arg, Operator, Port, make_op, operator, same_as_input
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.typemeta import Array

BLOCK = 1 << 15  # elements at a time, so that a formula's temporaries stay in the processor's cache
# glibc gives such temporaries back to the system at once, which makes a formula several times
# slower, until it has seen a larger array freed. So we free one.
np.empty(1 << 22, np.uint8)
LARGEST = float(np.finfo(np.float32).max)
# GPT-2's Gelu takes (1 + tanh(A·x + B·x³)) / 2 for the normal distribution's cumulative function.
A, B = math.sqrt(2 / math.pi), math.sqrt(2 / math.pi) * 0.044715
CUDA_TANH = f"tanh(x * (Dtype({A}) + Dtype({B}) * x * x))"
CUDA_CUMULATIVE = f"(fast_gelu ? 1 + {CUDA_TANH} : erfc(-x / sqrt(Dtype(2)))) / 2"


@functools.cache
def tail_polynomial(dtype: np.dtype[Any]) -> Array:
    """Fit the polynomial of `normal_tail` to Python's erfc, to the precision of a type."""
    u = np.linspace(-0.8, 1, 200)
    factors = [math.erfc(a / math.sqrt(2)) / 2 * math.exp(a * a / 2) for a in 8 / (u + 1) - 4]
    return np.polyfit(u, factors, 9 if dtype == np.float32 else 20).astype(dtype)


def normal_tail(a: Array) -> Array:
    """Return the chance that a normal draw is above a, for a ≥ 0. numpy has no erf to do it.

    That is exp(-a²/2) times a smooth factor, which is close to a polynomial in u = 8 / (a + 4) - 1.
    """
    u, (first, *others, last) = 8 / (a + 4) - 1, tail_polynomial(a.dtype)
    tail: Array = u * first
    for coefficient in others:  # Horner's rule. `np.polyval` would make two new arrays a step.
        tail += coefficient
        tail *= u
    tail += last
    tail *= np.exp(a * a * -0.5)
    return tail


def cumulative(x: Array, fast: float) -> Array:
    """Return the chance that a normal draw is below x or, if `fast`, GPT-2's estimate of it."""
    if not fast:
        exact: Array = np.abs((x >= 0) - normal_tail(np.abs(x)))
        return exact
    p: Array = np.tanh((x * x * B + A) * x)
    p += 1
    p *= 0.5
    return p


def gelu_derivative(x: Array, fast: float) -> Array:
    p = cumulative(x, fast)
    density = (x * x * (6 * B) + 2 * A) * p * (1 - p) if fast else A / 2 * np.exp(x * x * -0.5)
    slope: Array = p + x * density
    return slope


# numpy's `where`, `expm1` and `log1p` take one element at a time on most processors. The next four
# functions are several times quicker, since each of their steps uses vector instructions.
def leaky(x: Array, slope: Array | float, out: Array | None = None) -> Array:
    """Return x where it is above 0, and slope·x elsewhere."""
    if np.all((slope <= 1) & (slope != 0)):  # 0 is left out, since 0·∞ is NaN
        room = None if out is None or np.may_share_memory(x, out) else out
        y: Array = np.maximum(x, np.multiply(slope, x, out=room), out=out)
    else:
        below = x.clip(-np.inf, 0)
        below *= slope
        y = np.add(x.clip(0, np.inf, out=out), below, out=out)
    return y


def one_if_positive(y: Array, elsewhere: Array | float) -> Array:
    slope: Array = (y > 0).astype(y.dtype)
    slope += (1 - slope) * elsewhere
    return slope


def expm1(x: Array) -> Array:
    """Return exp(x) - 1 for x ≤ 0, with all its digits even near 0."""
    t: Array = np.tanh(x * 0.5)
    y: Array = (t + t) / (1 - t)
    return y


def softplus(x: Array) -> Array:
    """Return log(1 + exp(x)), as max(x, 0) + log(1 + exp(-|x|)) so that nothing overflows."""
    small = np.exp(-np.abs(x))
    total = 1 + small
    y: Array = np.log(total) + (small - (total - 1))  # put back what rounding `total` has lost
    y += x.clip(0, np.inf)
    return y


class Row(NamedTuple):
    """One operator. Both functions take an array and then the arguments, in order."""

    name: str
    doc: str
    function: Callable[..., Array]
    cuda: str
    # The operator that computes dX, and its inputs. With a derivative, the row defines that too.
    gradient: str
    derivative: Callable[..., Array] | None = None  # of the X or Y that the gradient reads
    cuda_derivative: str = ""
    args: Mapping[str, Arg] = {}
    kind: Literal["float", "number"] = "float"


TABLE = [
    Row("Exp", "Y = e to the power X.", np.exp, "exp(x)", "Mul Y dY"),
    Row("Log", "Y = the natural logarithm of X.", np.log, "log(x)", "Div dY X"),
    Row("Sqrt", "Y = √X.", np.sqrt, "sqrt(x)", "Div dX Y"),
    Row("Negative", "Y = -X.", np.negative, "-x", "Negative dY", kind="number"),
    Row("Abs", "Y = |X|.", np.abs, "fabs(x)", "AbsGradient X dY", np.sign, "(x > 0) - (x < 0)"),
    Row(
        "Clip", "Y = X, kept between `min` and `max`.",
        np.clip, "x > max || min > max ? max : x < min ? min : x",
        "ClipGradient Y dY", lambda y, low, high: (low < y) & (y < high), "min < y && y < max",
        {"min": Arg(-LARGEST, "The least result."), "max": Arg(LARGEST, "The greatest result.")},
    ),
    Row(
        "LeakyRelu", "Y = X where X > 0, and alpha·X elsewhere.",
        leaky, "x > 0 ? x : alpha * x",
        "LeakyReluGradient Y dY", one_if_positive,
        "y > 0 ? 1 : alpha", {"alpha": Arg(0.01, "The slope below 0.")},
    ),
    Row(
        "Elu", "Y = X where X > 0, and alpha·(exp(X) - 1) elsewhere.",
        lambda x, alpha: x.clip(0, np.inf) + alpha * expm1(x.clip(-np.inf, 0)),
        "x > 0 ? x : alpha * expm1(x)",
        "EluGradient Y dY", lambda y, alpha: one_if_positive(y, y.clip(-np.inf, 0) + alpha),
        "y > 0 ? 1 : y + alpha",
        {"alpha": Arg(1.0, "How far below 0 Y can go. A negative one has no gradient.")},
    ),
    Row(
        "Gelu", "Y = X times the chance that a normal draw is below X: a smooth Relu.",
        lambda x, fast: x * cumulative(x, fast), f"x * {CUDA_CUMULATIVE}",
        "GeluGradient dY X", gelu_derivative,
        f"{CUDA_CUMULATIVE} + x / 2 * (!fast_gelu ? Dtype({A}) * exp(-x * x / 2) : "
        f"(Dtype({A}) + Dtype({3 * B}) * x * x) * (1 - {CUDA_TANH} * {CUDA_TANH}))",
        {"fast_gelu": Arg(False, "Use GPT-2's tanh form, which is within 0.0005 and faster.")},
    ),
    Row(
        "Softplus", "Y = log(1 + exp(X)): a smooth Relu.",
        softplus, "(x > 0 ? x : 0) + log1p(exp(-fabs(x)))",
        "SoftplusGradient Y dY", lambda y: -expm1(-y), "-expm1(-y)",
    ),
    Row(
        "Power", "Y = (scale·X + shift) to the `power`.",
        lambda x, power, scale, shift: (scale * x + shift) ** power,
        "pow(scale * x + shift, power)", "PowerGradient X dY",
        lambda x, power, scale, shift: (scale * x + shift) ** (power - 1) * (power * scale),
        "power * scale * pow(scale * x + shift, power - 1)",
        {"power": Arg(1.0, "The exponent."), "scale": Arg(1.0, "What X is multiplied by first."),
         "shift": Arg(0.0, "What is added to that.")},
    ),
    Row(
        "Threshold", "Y = 1 where X > threshold, and 0 elsewhere.", np.greater, "x > threshold",
        "ThresholdGradient Y dY", lambda y, _: 0 * y, "0",
        {"threshold": Arg(0.0, "Where Y steps up.")},
    ),
]  # fmt: skip


class ElementWise(Operator):
    """The operator of a row, or its gradient."""

    row: Row

    def run(self) -> None:
        arrays = {port.name: self.input(i).ravel() for i, port in enumerate(self.schema.inputs)}
        dy = arrays.pop("dY", None)  # only the gradient has this input
        [value], out = arrays.values(), self.output(0).ravel()
        numbers = [self.args.get_float(name) for name in self.row.args]
        for start in range(0, out.size, BLOCK):
            part = slice(start, start + BLOCK)
            if dy is not None and self.row.derivative:
                np.multiply(dy[part], self.row.derivative(value[part], *numbers), out=out[part])
            else:
                out[part] = self.row.function(value[part], *numbers)


def define(row: Row) -> None:
    """Register a row's operator, its gradient maker and, if it has its own, its gradient."""
    gradient_type, *reads = row.gradient.split()

    def register(name: str, doc: str, inputs: list[str], output: str, overwritten: int) -> None:
        operator(
            name,
            inputs=[Port(port, row.kind) for port in inputs],
            outputs=[Port(output, row.kind)],
            args=row.args,
            in_place={(overwritten, 0)},
            shape=same_as_input,
        )(type(name, (ElementWise,), {"row": row, "__doc__": doc}))

    register(row.name, row.doc, ["X"], "Y", 0)
    if row.derivative:
        doc = f"dX = dY times the derivative of {row.name}."
        register(gradient_type, doc, reads, "dX", reads.index("dY"))

    @gradient_of(row.name)
    def gradient(op: ForwardOp) -> list[OperatorDef]:
        names = {"X": op.input, "Y": op.output, "dY": op.output_grad, "dX": op.input_grad}
        dy, dx = op.output_grad(0), op.input_grad(0)
        if "alpha" in row.args and op.args.get_float("alpha") < 0:  # Y has lost the sign of X
            if row.name == "Elu":
                raise GradientError("With a negative alpha it has no gradient.")
            names["Y"] = op.input
        if row.name == "Power":  # Where the slope is the same for every X, X is not needed.
            power, scale = map(op.args.get_float, ("power", "scale"))
            if power == 1 or power * scale == 0:
                return [make_op("Scale", [dy], [dx], scale=power * scale)]
        ops = [make_op(gradient_type, [names[port](0) for port in reads], [dx])]
        if row.name == "Sqrt":  # dX = (dY / 2) / Y
            ops.insert(0, make_op("Scale", [dy], [dx], scale=0.5))
        return ops


for _row in TABLE:
    define(_row)
