"""gpu: a second device for mycaffe.

A device tensor says where numbers lie in the GPU's memory. Kernels compute on such tensors, a few
math functions launch the kernels, and the operators are written with those functions. A context
runs any net on one device, with the code that a registry holds for that device.
"""

import functools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import driver
import mycaffe
import numpy as np
from mycaffe import Array, Net, OperatorDef

Shape = tuple[int, ...]


# -- The device tensor: an address, a shape and strides --


def row_major(shape: Shape) -> Shape:
    """Return the strides of a tensor that is stored row by row, with no gaps."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(frozen=True)
class DeviceTensor:
    """float32 numbers on the GPU. Each method returns another view of the same memory."""

    memory: driver.DeviceAllocation  # every view holds this, so it is freed with the last of them
    shape: Shape
    strides: Shape  # how many elements to go on, for one step along each axis
    offset: int = 0  # in elements too

    @property
    def address(self) -> int:
        return int(self.memory) + 4 * self.offset

    def permute(self, axes: Sequence[int]) -> "DeviceTensor":
        shape = tuple(self.shape[axis] for axis in axes)
        return replace(self, shape=shape, strides=tuple(self.strides[axis] for axis in axes))

    def narrow(self, axis: int, start: int, length: int) -> "DeviceTensor":
        if not 0 <= start < start + length <= self.shape[axis]:
            raise ValueError(f"Axis {axis} of {self.shape} has no {length} places from {start}.")
        shape = (*self.shape[:axis], length, *self.shape[axis + 1 :])
        return replace(self, shape=shape, offset=self.offset + start * self.strides[axis])

    def expand(self, shape: Shape) -> "DeviceTensor":
        """Broadcast. With a stride of 0, every step along an axis finds the same numbers."""
        if np.broadcast_shapes(self.shape, shape) != tuple(shape):
            raise ValueError(f"The shape {self.shape} cannot be expanded to {shape}.")
        pairs = zip(self.shape, self.strides, strict=True)
        kept = [0 if length == 1 else stride for length, stride in pairs]
        return replace(self, shape=tuple(shape), strides=(*[0] * (len(shape) - len(kept)), *kept))

    def view(self, shape: Shape) -> "DeviceTensor":
        axes = zip(self.shape, self.strides, row_major(self.shape), strict=True)
        if any(length > 1 and stride != wanted for length, stride, wanted in axes):
            raise ValueError(f"A tensor with the strides {self.strides} is not contiguous.")
        if math.prod(shape) != math.prod(self.shape):
            raise ValueError(f"The shape {self.shape} cannot be viewed as {shape}.")
        return replace(self, shape=tuple(shape), strides=row_major(shape))


def empty(shape: Shape) -> DeviceTensor:
    return DeviceTensor(driver.mem_alloc(4 * math.prod(shape)), tuple(shape), row_major(shape))


def to_device(values: Array | float) -> DeviceTensor:
    array = np.array(values, np.float32, order="C")
    tensor = empty(array.shape)
    driver.memcpy_htod(tensor.address, array)
    return tensor


def to_host(tensor: DeviceTensor) -> Array:
    """Copy everything from the first element to the last, and pick the tensor's own from that."""
    last = sum((n - 1) * stride for n, stride in zip(tensor.shape, tensor.strides, strict=True))
    span = np.empty(last + 1, np.float32)
    driver.memcpy_dtoh(span, tensor.address)
    in_bytes = [4 * stride for stride in tensor.strides]
    return np.lib.stride_tricks.as_strided(span, tensor.shape, in_bytes).copy()


# -- The context, and a registry that chooses by device --

# For each device, how an array gets there and how it comes back.
COPIES: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Array]]] = {
    "CPU": (np.array, np.array),
    "CUDA": (to_device, to_host),
}
Code = Callable[..., list[Any]]
OPERATORS: dict[tuple[str, str], Code] = {}


def RegisterOperator(device: str, op_type: str, code: Code) -> None:
    OPERATORS[device, op_type] = code


class Context:
    """Blobs that live on one device, and the running of operators there."""

    def __init__(self, device: str) -> None:
        if device not in COPIES:
            raise ValueError(f"There is no device {device!r}. There are {list(COPIES)}.")
        self.device = device
        self.copy_in, self.copy_out = COPIES[device]
        self.blobs: dict[str, Any] = {}

    def FeedBlob(self, name: str, value: Array) -> None:
        self.blobs[name] = self.copy_in(value)

    def FetchBlob(self, name: str) -> Array:
        return self.copy_out(self.blobs[name])

    def RunOperatorOnce(self, op: OperatorDef) -> None:
        if op.type == "Free":  # this is about the context's blobs, and is alike on every device
            self.blobs = {name: x for name, x in self.blobs.items() if name not in op.input}
            return
        inputs = [self.blobs[name] for name in op.input]
        if code := OPERATORS.get((self.device, op.type)):
            results = code(*inputs, **mycaffe.Arguments(op))
        elif self.device == "CPU":
            results = run_in_mycaffe(op, inputs)
        else:  # to go to the CPU and back in silence would hide a great cost
            raise RuntimeError(f"There is no {self.device} code for {op.type}.")
        self.blobs.update(zip(op.output, results, strict=True))

    def RunNetOnce(self, net: Net) -> None:
        for op in net.Proto().op:
            self.RunOperatorOnce(op)


def run_in_mycaffe(op: OperatorDef, inputs: list[Array]) -> list[Array]:
    """mycaffe has the CPU's code already. A workspace of our own leaves its blobs alone."""
    before = mycaffe.CurrentWorkspace()
    mycaffe.SwitchWorkspace("for a context", True)
    try:
        for name, value in zip(op.input, inputs, strict=True):
            mycaffe.FeedBlob(name, value)
        mycaffe.RunOperatorOnce(op)
        return [mycaffe.FetchBlob(name) for name in op.output]
    finally:
        mycaffe.ResetWorkspace()
        mycaffe.SwitchWorkspace(before)


# -- Math functions: each makes room for its result, and launches one kernel --

KERNELS = Path(__file__).with_name("kernels.cu")
THREADS = 256  # in a block
TILE = 16  # kernels.cu has the same number
FUNCTIONS = (
    *("Add", "Sub", "Mul", "Div", "Greater", "Equal"),
    *("Exp", "Log", "Tanh", "Sqrt", "Relu", "Sigmoid"),
)


@functools.cache
def compiled(source: str) -> driver.SourceModule:
    """Compiling takes far longer than any launch, so each source is compiled once."""
    return driver.SourceModule(source)


def launch(
    name: str, grid: Shape, block: tuple[int, int, int], *args: int | DeviceTensor, more: str = ""
) -> None:
    """Launch a kernel of kernels.cu, or of the source `more`, which may use that file's helpers."""
    kernel = compiled(KERNELS.read_text(encoding="utf-8") + more).get_function(name)
    kernel.prepare("".join("P" if isinstance(arg, DeviceTensor) else "i" for arg in args))
    values = [arg.address if isinstance(arg, DeviceTensor) else arg for arg in args]
    kernel.prepared_call(grid, block, *values)


def four(numbers: Shape) -> Shape:
    """Fill a `struct Axes`. An axis of length 1 changes nothing, whatever its stride."""
    if len(numbers) > 4:
        raise ValueError("These kernels take at most four axes.")
    return (1,) * (4 - len(numbers)) + numbers


def launch_over(
    name: str, inputs: Sequence[DeviceTensor], *settings: int, more: str = ""
) -> DeviceTensor:
    """Broadcast the inputs, and launch a kernel with one thread for each element of the result."""
    y = empty(np.broadcast_shapes(*(x.shape for x in inputs)))
    n = math.prod(y.shape)
    args: list[int | DeviceTensor] = [*settings, n, *four(y.shape), y]
    for x in inputs:
        args += [x, *four(x.expand(y.shape).strides)]
    launch(name, (math.ceil(n / THREADS), 1), (THREADS, 1, 1), *args, more=more)
    return y


def elementwise(name: str, a: DeviceTensor, b: DeviceTensor | None = None) -> DeviceTensor:
    return launch_over("elementwise", [a, b or a], FUNCTIONS.index(name))


def reduce(name: str, x: DeviceTensor, axis: int) -> DeviceTensor:
    """Return the "Sum" or the "Max" along an axis, which is kept with the length 1."""
    y = empty((*x.shape[:axis], 1, *x.shape[axis + 1 :]))
    rows = x.permute([*(other for other in range(len(x.shape)) if other != axis), axis])
    threads = min(THREADS, 2 ** math.ceil(math.log2(x.shape[axis])))
    grid, is_max = (math.prod(y.shape), 1), ["Sum", "Max"].index(name)
    launch("reduce", grid, (threads, 1, 1), is_max, *four(rows.shape), y, rows, *four(rows.strides))
    return y


def matmul(a: DeviceTensor, b: DeviceTensor) -> DeviceTensor:
    (m, k), (rows_of_b, n) = a.shape, b.shape
    if k != rows_of_b:
        raise ValueError(f"Cannot multiply the shapes {a.shape} and {b.shape}.")
    c = empty((m, n))
    grid = (math.ceil(n / TILE), math.ceil(m / TILE))
    launch("matmul", grid, (TILE, TILE, 1), m, n, k, c, a, *a.strides, b, *b.strides)
    return c


# -- Operators: the same types as on the CPU, written with the math functions --


def on_cuda(op_type: str) -> Callable[[Code], Code]:
    """Make a decorator that enters a function in the registry, for the GPU."""

    def register(code: Code) -> Code:
        RegisterOperator("CUDA", op_type, code)
        return code

    return register


def elementwise_operator(name: str, *inputs: DeviceTensor) -> list[DeviceTensor]:
    return [elementwise(name, *inputs)]


for op_type in FUNCTIONS:
    RegisterOperator("CUDA", op_type, functools.partial(elementwise_operator, op_type))


@on_cuda("Scale")
def scaled(x: DeviceTensor, scale: float = 1.0) -> list[DeviceTensor]:
    return [elementwise("Mul", x, to_device(scale))]


@on_cuda("Sum")
def add_up(*terms: DeviceTensor) -> list[DeviceTensor]:
    return [functools.reduce(functools.partial(elementwise, "Add"), terms)]


@on_cuda("WeightedSum")
def weighted_sum(*inputs: DeviceTensor) -> list[DeviceTensor]:
    pairs = zip(inputs[::2], inputs[1::2], strict=True)
    return add_up(*(elementwise("Mul", x, weight.view(())) for x, weight in pairs))


@on_cuda("ConstantFill")
def constant_fill(
    like: DeviceTensor | None = None, shape: Shape = (), value: float = 0.0
) -> list[DeviceTensor]:
    return [to_device(np.full(like.shape if like else shape, value))]


@on_cuda("ReluGradient")
def relu_gradient(y: DeviceTensor, dy: DeviceTensor) -> list[DeviceTensor]:
    return [elementwise("Mul", dy, elementwise("Greater", y, to_device(0)))]


def as_rows(x: DeviceTensor) -> DeviceTensor:
    return x.view((x.shape[0], math.prod(x.shape[1:])))


@on_cuda("FC")
def fully_connected(x: DeviceTensor, w: DeviceTensor, b: DeviceTensor) -> list[DeviceTensor]:
    return [elementwise("Add", matmul(as_rows(x), w.permute([1, 0])), b)]


@on_cuda("FCGradient")
def fc_gradient(x: DeviceTensor, w: DeviceTensor, dy: DeviceTensor) -> list[DeviceTensor]:
    dx, dw = matmul(dy, w), matmul(dy.permute([1, 0]), as_rows(x))
    return [dx.view(x.shape), dw, reduce("Sum", dy, 0).view(w.shape[:1])]


def one_hot(labels: DeviceTensor, classes: int) -> DeviceTensor:
    """Return a row for each label, with 1 in that label's column and 0 elsewhere."""
    return elementwise("Equal", labels.view((*labels.shape, 1)), to_device(np.arange(classes)))


@on_cuda("SoftmaxWithLoss")
def softmax_with_loss(scores: DeviceTensor, labels: DeviceTensor) -> list[DeviceTensor]:
    rows, classes = scores.shape
    shifted = elementwise("Sub", scores, reduce("Max", scores, 1))
    total = reduce("Sum", elementwise("Exp", shifted), 1)
    log_p = elementwise("Sub", shifted, elementwise("Log", total))
    picked = elementwise("Mul", log_p, one_hot(labels, classes)).view((rows * classes,))
    return [elementwise("Exp", log_p), *scaled(reduce("Sum", picked, 0).view(()), -1 / rows)]


@on_cuda("SoftmaxWithLossGradient")
def softmax_gradient(
    p: DeviceTensor, labels: DeviceTensor, d_loss: DeviceTensor
) -> list[DeviceTensor]:
    rows, classes = p.shape
    difference = elementwise("Sub", p, one_hot(labels, classes))
    return scaled(elementwise("Mul", difference, d_loss), 1 / rows)


# -- The compiler's back end: a fused chain becomes one kernel --


def as_float(number: re.Match[str]) -> str:
    return f"{float(number[0])}f"


def cuda_source(inputs: int, formulas: Sequence[str]) -> str:
    """Write the kernel of a Fused operator. Shapes and strides stay arguments, so it fits any."""
    parameters = "".join(f", const float* x{k}, Axes strides{k}" for k in range(inputs))
    loads = [f"x{k}[place(i, shape, strides{k})]" for k in range(inputs)]
    # To C, 0.5 is a double, and 0.5f a float.
    values = [*loads, *(re.sub(r"\b\d+(\.\d*)?(e[-+]?\d+)?", as_float, one) for one in formulas)]
    lines = [
        f"__global__ void fused(int n, Axes shape, float* y{parameters}) {{",
        "  int i = blockIdx.x * blockDim.x + threadIdx.x;",
        "  if (i >= n) return;",
        *(f"  float v{k} = {value};" for k, value in enumerate(values)),
        f"  y[i] = v{len(values) - 1};",
        "}",
    ]
    return "\n".join(lines)


@on_cuda("Fused")
def fused(*inputs: DeviceTensor, formulas: Sequence[str]) -> list[DeviceTensor]:
    return [launch_over("fused", inputs, more=cuda_source(len(inputs), formulas))]


@on_cuda("GivenTensorFill")
def given_tensor_fill(shape: Shape, values: list[float], dtype: str = "") -> list[DeviceTensor]:
    return [to_device(np.reshape(values, shape))]


# -- Flash attention --

QUERIES = 64  # in a block. The keys and values are read once for each block.


def attention(q: DeviceTensor, k: DeviceTensor, v: DeviceTensor, causal: bool) -> DeviceTensor:
    """Return softmax(q kᵀ) v for contiguous tensors of the shape (B, T, d), in one launch."""
    batch, length, width = q.shape
    if width > 64:
        raise ValueError(f"The kernel has room for 64 numbers in a query, and not for {width}.")
    y = empty(q.shape)
    inputs = [x.view(q.shape) for x in (q, k, v)]  # this refuses what is not contiguous
    grid = (math.ceil(length / QUERIES), batch)
    launch("attention", grid, (QUERIES, 1, 1), length, width, int(causal), y, *inputs)
    return y
