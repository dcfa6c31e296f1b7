"""mytorch: a small PyTorch, on the operators and the gradient makers of mycaffe.

Arithmetic on tensors is done at once, and each result remembers the operator that made it. So the
graph is a by-product of running ordinary Python, and `backward` walks it from the end.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import attention  # noqa: F401 (importing it adds Reshape, BatchMatMul and the rest to mycaffe)
import mycaffe
import numpy as np
from mycaffe import CreateOperator

if TYPE_CHECKING:  # These two are only for the annotations. Your mycaffe.py need not have them.
    from mycaffe import Array, OperatorDef

# -- Tensors, and the tape that they leave behind --

_numbers = itertools.count()
_grad_enabled = True
_unwanted: list[Node] = []  # the nodes whose tensors have gone, while they are being freed


@dataclass
class Node:
    """How a tensor was made. It keeps alive every blob that the backward step may read."""

    op: OperatorDef
    inputs: list[Tensor]
    other_outputs: list[Tensor]
    versions: list[int]  # of the inputs, when the operator read them
    is_freed: bool = False

    def check(self, result: Tensor) -> None:
        """Refuse a backward step that would not find the operator's values as they were."""
        if self.is_freed:
            raise RuntimeError("This graph was freed. Give the first backward retain_graph=True.")
        if result.version or self.versions != [x.version for x in self.inputs]:
            raise RuntimeError(f"A tensor of {self.op.type} has been modified since that ran.")

    def free(self) -> None:
        self.inputs, self.other_outputs, self.is_freed = [], [], True

    def free_in_turn(self) -> None:
        """Free a chain of nodes in one loop. Nested calls would overflow a browser's stack."""
        _unwanted.append(self)
        if len(_unwanted) > 1:
            return  # the loop below is already running, and will come to this node
        try:
            for node in _unwanted:
                node.free()  # its inputs may go now, which adds their nodes to the list
        finally:
            _unwanted.clear()


class Tensor:
    """The owner of one blob. `tensor` and the arithmetic below make these."""

    def __init__(self) -> None:
        self.number = next(_numbers)  # a result has a higher number than its inputs
        self.name = f"t{self.number}"
        self.requires_grad = False
        self.grad: Tensor | None = None
        self.node: Node | None = None  # None in a leaf
        self.version = 0

    def __del__(self) -> None:
        mycaffe.DeleteBlob(self.name)  # Python calls this when nothing refers to the tensor
        if self.node is not None:
            self.node.free_in_turn()

    def __repr__(self) -> str:
        return f"tensor({mycaffe.FetchBlob(self.name)})"

    @property
    def shape(self) -> tuple[int, ...]:
        return mycaffe.BlobShape(self.name)

    def numpy(self) -> Array:
        if recordings:
            raise RuntimeError("A trace cannot use a tensor's value, which may differ next time.")
        return mycaffe.FetchBlob(self.name)

    def item(self) -> float:
        return float(self.numpy().item())

    def __bool__(self) -> bool:
        return bool(self.item())

    def __add__(self, other: Tensor | float) -> Tensor:
        return apply("Add", self, other)

    def __sub__(self, other: Tensor | float) -> Tensor:
        return apply("Sub", self, other)

    def __rsub__(self, other: float) -> Tensor:
        return apply("Sub", other, self)

    def __mul__(self, other: Tensor | float) -> Tensor:
        return apply("Mul", self, other)

    def __truediv__(self, other: Tensor | float) -> Tensor:
        return apply("Div", self, other)

    def __rtruediv__(self, other: float) -> Tensor:
        return apply("Div", other, self)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Tensor:
        return apply("Scale", self, scale=-1.0)

    def __matmul__(self, other: Tensor) -> Tensor:
        if self.shape[:-2] != other.shape[:-2]:  # numpy would broadcast, and the gradient would not
            raise ValueError(f"In {self.shape} @ {other.shape}, the leading axes differ.")
        return apply("BatchMatMul", self, other)

    def exp(self) -> Tensor:
        return apply("Exp", self)

    def log(self) -> Tensor:
        return apply("Log", self)

    def tanh(self) -> Tensor:
        return apply("Tanh", self)

    def sqrt(self) -> Tensor:
        return apply("Sqrt", self)

    def relu(self) -> Tensor:
        return apply("Relu", self)

    def sum(self, dim: int | None = None, keepdim: bool = False) -> Tensor:
        axes = list(range(len(self.shape))) if dim is None else [dim]
        return apply("ReduceSum", self, axes=axes, keepdims=int(keepdim))

    def mean(self, dim: int | None = None, keepdim: bool = False) -> Tensor:
        return self.sum(dim, keepdim) / (math.prod(self.shape) if dim is None else self.shape[dim])

    def reshape(self, *shape: int) -> Tensor:
        return apply("Reshape", self, outputs=2, shape=list(shape))

    def transpose(self, first: int, second: int) -> Tensor:
        axes = list(range(len(self.shape)))
        axes[first], axes[second] = axes[second], axes[first]
        return apply("Transpose", self, axes=axes)

    def softmax(self, dim: int) -> Tensor:
        last = len(self.shape) - 1
        if dim not in (-1, last):
            raise ValueError(f"softmax works along the last axis only, and dim is {dim}.")
        return apply("Softmax", self, axis=last)

    def detach(self) -> Tensor:
        y = apply("StopGradient", self)  # an operator, so that a graph can show it too
        y.requires_grad, y.node = False, None
        return y

    def copy_(self, source: Tensor) -> None:
        if self.requires_grad and _grad_enabled:
            raise RuntimeError("A tensor that requires grad may be changed only under no_grad.")
        array = self.numpy()
        array[...] = source.numpy()  # so the shape and the dtype stay as they are
        mycaffe.FeedBlob(self.name, array)
        self.version += 1

    def backward(self, retain_graph: bool = False) -> None:
        """Add the gradient of this number to the `grad` of each leaf that it depends on."""
        if not self.requires_grad or math.prod(self.shape) != 1:
            raise RuntimeError("backward needs a scalar, a single number, that requires grad.")
        gradients = {self: np.ones_like(self.numpy())}
        tape = _history(self)
        while tape:
            y = tape.pop()  # all that read y came later, so its gradient is complete
            dy = gradients.pop(y)
            if y.node is None:
                y.grad = tensor(dy if y.grad is None else y.grad.numpy() + dy)
                continue
            for x, part in _step_back(y, y.node, dy):
                gradients[x] = gradients[x] + part if x in gradients else part
            if not retain_graph:
                y.node.free()


def tensor(data: Any, requires_grad: bool = False) -> Tensor:
    """Make a leaf. An array keeps its dtype, and Python's floats become float32."""
    array, leaf = np.asarray(data), Tensor()
    if array.dtype == np.float64 and not isinstance(data, np.ndarray):
        array = array.astype(np.float32)
    mycaffe.FeedBlob(leaf.name, array)
    leaf.requires_grad = requires_grad
    if recordings:  # numbers that a traced function brings in become constants of its graph
        recordings[-1].ops.append(fill_with(leaf.name, array))
    return leaf


def apply(
    op_type: str, *operands: Tensor | float, outputs: int = 1, result: int = 0, **arguments: Any
) -> Tensor:
    """Run an operator now, and note on its result how that was made."""
    inputs = [x if isinstance(x, Tensor) else tensor(float(x)) for x in operands]
    made = [Tensor() for _ in range(outputs)]
    op = CreateOperator(op_type, [x.name for x in inputs], [y.name for y in made], **arguments)
    mycaffe.RunOperatorOnce(op)
    if recordings:
        recordings[-1].ops.append(op)
        recordings[-1].read.extend(inputs)
    y = made.pop(result)
    if _grad_enabled and any(x.requires_grad for x in inputs):
        y.requires_grad, y.node = True, Node(op, inputs, made, [x.version for x in inputs])
    return y


def _history(loss: Tensor) -> list[Tensor]:
    """Return the tensors that need a gradient from a loss, oldest first."""
    found, waiting = {loss}, [loss]
    while waiting:  # a recursive function would fail on a long loop
        y = waiting.pop()
        if y.node is not None:
            y.node.check(y)
            new = {x for x in y.node.inputs if x.requires_grad} - found
            found |= new
            waiting += new
    return sorted(found, key=lambda x: x.number)


def _step_back(y: Tensor, node: Node, dy: Array) -> list[tuple[Tensor, Array]]:
    """Run one operator's backward step. Return each input that wants a part, with the part."""
    # A maker expects the blobs' names to differ, so in x * x the second x is a copy.
    inputs = [tensor(x.numpy()) if x in node.inputs[:i] else x for i, x in enumerate(node.inputs)]
    names, incoming = [x.name for x in inputs], tensor(np.asarray(dy))
    op = CreateOperator(node.op.type, names, node.op.output, **mycaffe.Arguments(node.op))
    output_grads = [incoming.name if name == y.name else None for name in op.output]
    ops, input_grads = mycaffe.GetGradientForOp(op, output_grads)
    for new in ops:
        mycaffe.RunOperatorOnce(new)
    pairs = zip(node.inputs, input_grads, strict=True)
    parts = [(x, mycaffe.FetchBlob(name)) for x, name in pairs if name and x.requires_grad]
    for name in (name for new in ops for name in new.output):
        mycaffe.DeleteBlob(name)
    return parts


mycaffe.RegisterOperator("StopGradient", lambda x: [x], lambda dy, x: [np.zeros_like(dy)])


@contextmanager
def no_grad() -> Iterator[None]:
    """Inside `with no_grad():`, no result remembers how it was made."""
    global _grad_enabled
    if recordings:  # the graph would have no sign of it, and so would get wrong gradients
        raise RuntimeError("A trace cannot record no_grad. Use detach instead.")
    before, _grad_enabled = _grad_enabled, False
    try:
        yield
    finally:
        _grad_enabled = before


# -- Modules: objects that own their parameters --

_random = np.random.default_rng(0)


class Parameter(Tensor):
    """A leaf that requires grad, and that a module counts as its own."""

    def __init__(self, start: Tensor) -> None:
        super().__init__()
        mycaffe.FeedBlob(self.name, start.numpy())
        self.requires_grad = True


class Module:
    """A function, `forward`, whose parameters are attributes of it or of its own modules."""

    forward: Callable[..., Tensor]

    def __call__(self, *inputs: Tensor) -> Tensor:
        return self.forward(*inputs)

    def named_parameters(self) -> list[tuple[str, Parameter]]:
        names: dict[Parameter, str] = {}  # one that is used in two places is listed once
        for key, value in vars(self).items():
            if isinstance(value, Parameter):
                names.setdefault(value, key)
            elif isinstance(value, Module):
                for name, parameter in value.named_parameters():
                    names.setdefault(parameter, f"{key}.{name}")
        return [(name, parameter) for parameter, name in names.items()]

    def parameters(self) -> list[Parameter]:
        return [parameter for _, parameter in self.named_parameters()]


class ModuleList(Module):
    """Holds modules as attributes called "0", "1" and so on."""

    def __init__(self, modules: Iterable[Module]) -> None:
        for number, module in enumerate(modules):
            setattr(self, str(number), module)

    def __iter__(self) -> Iterator[Module]:
        return iter(vars(self).values())


class Linear(Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        limit = 1 / math.sqrt(inputs)
        start = _random.uniform(-limit, limit, (outputs, inputs))
        self.weight = Parameter(tensor(start.astype(np.float32)))
        self.bias = Parameter(tensor(np.zeros(outputs, np.float32)))

    def forward(self, x: Tensor) -> Tensor:
        rows = x.reshape(-1, x.shape[-1])  # FC would flatten the later axes, not the earlier ones
        return apply("FC", rows, self.weight, self.bias).reshape(*x.shape[:-1], -1)


def cross_entropy(scores: Tensor, labels: Tensor) -> Tensor:
    return apply("SoftmaxWithLoss", scores, labels, outputs=2, result=1)


class Adam:
    """Keeps the blobs that stage 9's operator needs for each parameter."""

    def __init__(self, parameters: Iterable[Tensor], lr: float = 0.001) -> None:
        self.rate = tensor([-lr])
        self.state = {p: (p.detach() * 0, p.detach() * 0, tensor([0])) for p in parameters}

    def zero_grad(self) -> None:
        for parameter in self.state:
            parameter.grad = None

    def step(self) -> None:
        for p, (m, v, steps) in self.state.items():
            if p.grad is not None:
                names = [x.name for x in (p, m, v, p.grad, self.rate, steps)]
                mycaffe.RunOperatorOnce(CreateOperator("Adam", names, names[:3], epsilon=1e-8))
                mycaffe.RunOperatorOnce(CreateOperator("Iter", steps.name, steps.name))
                p.version += 1


# -- Attention --


def hide_the_future(x: Array, hidden: float) -> list[Array]:
    """Replace what is above the diagonal of each matrix: row i keeps columns 0 to i."""
    return [np.where(np.tri(x.shape[-2], x.shape[-1], dtype=bool), x, hidden)]


mycaffe.RegisterOperator(
    "CausalMask", lambda x: hide_the_future(x, -math.inf), lambda dy, x: hide_the_future(dy, 0)
)


def scaled_dot_product_attention(
    q: Tensor, k: Tensor, v: Tensor, is_causal: bool = False
) -> Tensor:
    """Give each query a mean of the values, weighted by how well their keys match it."""
    match = (q / math.sqrt(q.shape[-1])) @ k.transpose(-2, -1)  # (..., queries, keys)
    if is_causal:
        match = apply("CausalMask", match)
    return match.softmax(-1) @ v


class SelfAttention(Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.out = (Linear(width, width) for _ in range(4))

    def forward(self, x: Tensor) -> Tensor:
        batch, length, width = x.shape

        def split(rows: Tensor) -> Tensor:  # to (batch, heads, length, width / heads)
            return rows.reshape(batch, length, self.heads, -1).transpose(1, 2)

        q, k, v = split(self.query(x)), split(self.key(x)), split(self.value(x))
        y = scaled_dot_product_attention(q, k, v, is_causal=True)
        return self.out(y.transpose(1, 2).reshape(batch, length, width))


# -- The GPT. None of this has a backward step of its own: the tape finds them all. --


class Embedding(Module):
    def __init__(self, rows: int, width: int) -> None:
        self.weight = Parameter(tensor(_random.standard_normal((rows, width), np.float32)))

    def forward(self, indices: Tensor) -> Tensor:
        return apply("Gather", self.weight, indices.reshape(-1)).reshape(*indices.shape, -1)


class LayerNorm(Module):
    def __init__(self, width: int) -> None:
        self.weight = Parameter(tensor(np.ones(width, np.float32)))
        self.bias = Parameter(tensor(np.zeros(width, np.float32)))

    def forward(self, x: Tensor) -> Tensor:
        centred = x - x.mean(-1, keepdim=True)
        variance = (centred * centred).mean(-1, keepdim=True)
        return centred / (variance + 1e-5).sqrt() * self.weight + self.bias


def gelu(x: Tensor) -> Tensor:
    return 0.5 * x * (1 + (math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)).tanh())


class Block(Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.norm1, self.attention = LayerNorm(width), SelfAttention(width, heads)
        self.norm2 = LayerNorm(width)
        self.up, self.down = Linear(width, 4 * width), Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(self.norm1(x))  # the tokens exchange information
        return x + self.down(gelu(self.up(self.norm2(x))))  # and each works on what it has got


class GPT(Module):
    def __init__(self, vocabulary: int, context: int, width: int, heads: int, blocks: int) -> None:
        super().__init__()
        self.tokens, self.positions = Embedding(vocabulary, width), Embedding(context, width)
        self.blocks = ModuleList([Block(width, heads) for _ in range(blocks)])
        self.norm = LayerNorm(width)
        with no_grad():  # with small tables, every token starts out about equally likely
            for table in (self.tokens.weight, self.positions.weight):
                table.copy_(table * 0.02)

    def forward(self, tokens: Tensor) -> Tensor:
        batch, length = tokens.shape
        x = self.tokens(tokens) + self.positions(tensor(np.arange(length)))
        for block in self.blocks:
            x = block(x)
        rows = self.norm(x).reshape(batch * length, -1)
        return (rows @ self.tokens.weight.transpose(0, 1)).reshape(batch, length, -1)


# -- What the compiler needs: a note of every operator that runs --


@dataclass
class Recording:
    ops: list[OperatorDef] = field(default_factory=list)
    read: list[Tensor] = field(default_factory=list)


recordings: list[Recording] = []  # empty, unless a function is being traced


def fill_with(name: str, value: Array) -> OperatorDef:
    fill = {"shape": value.shape, "values": value.ravel().tolist(), "dtype": value.dtype.name}
    return CreateOperator("GivenTensorFill", [], name, **fill)
