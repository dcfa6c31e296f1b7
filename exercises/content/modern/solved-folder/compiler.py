"""compiler: turns a function of mytorch's tensors into a net of mycaffe's, and improves the net.

Tracing runs the function once and writes down its operators. Each pass then takes a net and the
names of the blobs that are wanted from it, and returns a new net that computes them more cheaply.
"""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import mycaffe
import mytorch
import numpy as np
from mycaffe import Arguments, CreateOperator, Net, NetFromOps
from mytorch import Tensor, fill_with

if TYPE_CHECKING:  # These two are only for the annotations. Your mycaffe.py need not have them.
    from mycaffe import Array, OperatorDef

# -- Tracing: from Python to a graph --

Pass = Callable[[Net, Sequence[str]], Net]


@dataclass
class Graph:
    """Feed the `inputs`, run the net, and fetch the `outputs`."""

    net: Net
    inputs: list[str]
    outputs: list[str]
    returns_tuple: bool
    captured: list[Tensor]  # such as parameters. Their blobs last for as long as they do.


def trace(f: Callable[..., Any], *examples: Tensor) -> Graph:
    """Run a function once, and write down the operators that it runs."""
    # With copies, each argument has a name of its own, even if one tensor is passed twice.
    inputs = [mytorch.tensor(x.numpy()) for x in examples]
    recording = mytorch.Recording()
    mytorch.recordings.append(recording)
    try:
        returned = f(*inputs)
    finally:
        mytorch.recordings.pop()
    results = list(returned) if isinstance(returned, tuple) else [returned]
    own = {x.name for x in inputs} | written_by(recording.ops)
    captured = [x for x in recording.read + results if x.name not in own]

    def renamed(names: Iterable[str]) -> list[str]:
        # f may have kept one of its tensors, and the graph must not write or free that blob.
        return [f"%{name}" if name in own else name for name in names]

    ops = [rewired(op, renamed(op.input), renamed(op.output)) for op in recording.ops]
    fed, fetched = renamed(x.name for x in inputs), renamed(y.name for y in results)
    return Graph(NetFromOps("traced", ops), fed, fetched, isinstance(returned, tuple), captured)


def rewired(op: OperatorDef, inputs: Sequence[str], outputs: Sequence[str]) -> OperatorDef:
    return CreateOperator(op.type, inputs, outputs, **Arguments(op))


def written_by(ops: Sequence[OperatorDef]) -> set[str]:
    return {name for op in ops for name in op.output}


def compile(f: Callable[..., Any], passes: Sequence[Pass] = ()) -> Callable[..., Any]:
    """Return a function that gives f's results by running a graph."""
    graphs: dict[object, Graph] = {}

    def compiled(*tensors: Tensor) -> Any:
        if mytorch.recordings:  # inside another trace, f's operators belong in that graph
            return f(*tensors)
        arrays = [x.numpy() for x in tensors]
        guard = tuple((x.shape, x.dtype) for x in arrays)  # all that f could have looked at
        if guard not in graphs:
            graph = trace(f, *tensors)
            for improve in passes:
                graph.net = improve(graph.net, graph.outputs)
            graphs[guard] = graph
        graph = graphs[guard]
        for name, array in zip(graph.inputs, arrays, strict=True):
            mycaffe.FeedBlob(name, array)
        mycaffe.RunNetOnce(graph.net)
        results = tuple(mytorch.tensor(mycaffe.FetchBlob(name)) for name in graph.outputs)
        for name in (*graph.inputs, *written_by(graph.net.Proto().op)):
            mycaffe.DeleteBlob(name)
        return results if graph.returns_tuple else results[0]

    return compiled


# -- Reading a graph: one name for each value, and the shape of each --


def fresh(name: str, taken: set[str]) -> str:
    """Return a name that is not taken, and take it."""
    while name in taken:
        name += "'"
    taken.add(name)
    return name


def names_in(ops: Sequence[OperatorDef]) -> set[str]:
    return {name for op in ops for name in (*op.input, *op.output)}


def single_assignment(net: Net, outputs: Sequence[str]) -> Net:
    """Write no blob twice. The last value of each keeps its name, and earlier ones get new ones."""
    ops, result = net.Proto().op, []
    taken, last_write = names_in(ops), {y: i for i, op in enumerate(ops) for y in op.output}
    current: dict[str, str] = {}  # for each blob, what its latest value is now called
    for i, op in enumerate(ops):
        if lost := [x for x in op.input if x in last_write and x not in current]:
            raise RuntimeError(f"The net overwrites {lost[0]!r}, which comes from outside.")
        inputs = [current.get(x, x) for x in op.input]
        current.update({y: y if last_write[y] == i else fresh(y, taken) for y in op.output})
        result.append(rewired(op, inputs, [current[y] for y in op.output]))
    return NetFromOps(net.Proto().name, result)


Shape = tuple[int, ...]


def broadcast_shape(*shapes: Shape, **_: Any) -> list[Shape]:
    return [np.broadcast_shapes(*shapes)]


def reduced_shape(x: Shape, axes: list[int], keepdims: int = 1) -> list[Shape]:
    if not all(-len(x) <= axis < len(x) for axis in axes):
        raise ValueError("there is no such axis")
    summed = {axis % len(x) for axis in axes}
    return [tuple(1 if i in summed else n for i, n in enumerate(x) if keepdims or i not in summed)]


def reshaped_shape(x: Shape, shape: list[int]) -> list[Shape]:
    rest = math.prod(x) // math.prod(n for n in shape if n != -1)
    y = tuple(rest if n == -1 else n for n in shape)
    if math.prod(y) != math.prod(x):
        raise ValueError("the numbers of elements differ")
    return [y, (len(x),)]


def product_shape(a: Shape, b: Shape, trans_b: int = 0) -> list[Shape]:
    inner, columns = (b[-1], b[-2]) if trans_b else (b[-2], b[-1])
    if a[-1] != inner or a[:-2] != b[:-2]:
        raise ValueError("the matrices do not fit together")
    return [(*a[:-1], columns)]


def layer_shape(x: Shape, w: Shape, b: Shape) -> list[Shape]:
    if b != w[:1]:
        raise ValueError("the bias does not fit the weights")
    return product_shape((x[0], math.prod(x[1:])), w, trans_b=1)


# A rule is like a kernel, but it takes shapes and returns shapes.
SHAPE_RULES: dict[str, Callable[..., list[Shape]]] = {
    **dict.fromkeys(("Add", "Sub", "Mul", "Div", "Sum", "Scale", "Exp", "Log"), broadcast_shape),
    **dict.fromkeys(("Tanh", "Sqrt", "Relu", "Sigmoid", "Softmax", "CausalMask"), broadcast_shape),
    "StopGradient": broadcast_shape,
    "ConstantFill": lambda *like, shape=(), **_: [like[0] if like else tuple(shape)],
    "GivenTensorFill": lambda shape, **_: [tuple(shape)],
    "ReduceSum": reduced_shape,
    "Reshape": reshaped_shape,
    "Transpose": lambda x, axes: [tuple(x[axis] for axis in axes)],
    "BatchMatMul": product_shape,
    "FC": layer_shape,
    "Gather": lambda table, indices, **_: [indices + table[1:]],
    "SoftmaxWithLoss": lambda scores, labels: [scores, ()],
}


def infer_shapes(net: Net, shapes: dict[str, Shape]) -> dict[str, Shape]:
    """Run a net on shapes in place of arrays. A blob whose shape cannot be known is left out."""
    known = dict(shapes)
    for op in net.Proto().op:
        if op.type in SHAPE_RULES and all(x in known for x in op.input):
            given = [known[x] for x in op.input]
            try:
                results = SHAPE_RULES[op.type](*given, **Arguments(op))
            except ValueError as error:
                raise RuntimeError(f"{op.output[0]!r} cannot be made from {given}.") from error
            known.update(zip(op.output, results, strict=True))
    return known


# -- Fewer operators. From here on, a net writes each blob once. --


def is_pure(op: OperatorDef) -> bool:
    """Say whether an operator only computes, and always the same from the same inputs."""
    return bool(op.output) and op.type != "XavierFill"


def remove_unused(net: Net, outputs: Sequence[str]) -> Net:
    needed, kept = set(outputs), []
    for op in reversed(net.Proto().op):
        if not op.output or needed.intersection(op.output):  # Save is run for its effect
            needed.update(op.input)
            kept.append(op)
    return NetFromOps(net.Proto().name, kept[::-1])


def same_arguments(first: OperatorDef, second: OperatorDef) -> bool:
    a, b = Arguments(first), Arguments(second)  # an argument may be an array, which == cannot judge
    return a.keys() == b.keys() and all(np.array_equal(a[key], b[key]) for key in a)


def merge_repeats(net: Net, outputs: Sequence[str]) -> Net:
    seen: dict[object, list[OperatorDef]] = defaultdict(list)
    instead: dict[str, str] = {}  # for the output of a dropped operator, the earlier equal one
    kept = []
    for old in net.Proto().op:
        # The inputs are renamed first, so that one merge can lead to the next.
        op = rewired(old, [instead.get(x, x) for x in old.input], old.output)
        alike = seen[op.type, *op.input]
        twin = next((other for other in alike if same_arguments(other, op)), None)
        if twin and is_pure(op) and not set(op.output).intersection(outputs):
            instead.update(zip(op.output, twin.output, strict=True))
        else:
            alike.append(op)
            kept.append(op)
    return NetFromOps(net.Proto().name, kept)


def fold_constants(net: Net, outputs: Sequence[str]) -> Net:
    """Run now whatever depends on no outside blob, and write the results into the net."""
    result, home = [], mycaffe.CurrentWorkspace()
    mycaffe.SwitchWorkspace("constants", True)  # it holds the constants, and nothing else
    try:
        for op in net.Proto().op:
            if not (is_pure(op) and all(map(mycaffe.HasBlob, op.input))):
                result.append(op)
                continue
            mycaffe.RunOperatorOnce(op)
            result += [fill_with(y, mycaffe.FetchBlob(y)) for y in op.output] if op.input else [op]
    finally:
        mycaffe.ResetWorkspace()
        mycaffe.SwitchWorkspace(home)
    return remove_unused(NetFromOps(net.Proto().name, result), outputs)


# -- Less memory --


def share_memory(net: Net, outputs: Sequence[str]) -> Net:
    """Free each value as soon as it is dead, so that a later one can have its memory."""
    ops, result = net.Proto().op, []
    last_use = {name: i for i, op in enumerate(ops) for name in (*op.input, *op.output)}
    temporary = written_by(ops) - set(outputs)  # blobs from outside are not ours to free
    for i, op in enumerate(ops):
        result.append(op)
        if dead := sorted(x for x in temporary & {*op.input, *op.output} if last_use[x] == i):
            result.append(CreateOperator("Free", dead, []))
    return NetFromOps(net.Proto().name, result)


def recompute(net: Net, outputs: Sequence[str], loss: str) -> Net:
    """Have the backward pass compute the forward pass's values again, from a few that are kept."""
    ops = list(net.Proto().op)
    end = 1 + next(i for i, op in enumerate(ops) if loss in op.output)
    forward, backward, result = ops[:end], ops[end:], ops[:end]
    length, taken = math.isqrt(end), names_in(ops)
    writer = {y: i for i, op in enumerate(forward) if is_pure(op) for y in op.output}
    # The checkpoints are the values that pass from one segment of the forward pass to another.
    reads = [(x, i) for i, op in enumerate(forward) for x in op.input if x in writer]
    checkpoints = {x for x, i in reads if writer[x] // length != i // length}
    dropped = set(writer) - checkpoints - set(outputs)
    again: dict[str, str] = {}  # the name of each value's second copy

    def obtain(name: str) -> str:
        if name in dropped and name not in again:
            op = forward[writer[name]]
            inputs = [obtain(x) for x in op.input]
            again.update({y: fresh(y, taken) for y in op.output})
            result.append(rewired(op, inputs, [again[y] for y in op.output]))
        return again[name] if name in dropped else name

    for op in backward:
        inputs = [obtain(x) for x in op.input]  # this may append operators, which must come first
        result.append(rewired(op, inputs, op.output))
    return NetFromOps(net.Proto().name, result)


# -- Fusion: several operators, and one pass over memory --

BLOCK = 4096  # so many elements of each value fit in the processor's cache together
FORMULAS: dict[str, Any] = {
    "Add": lambda a, b: f"{a} + {b}",
    "Sub": lambda a, b: f"{a} - {b}",
    "Mul": lambda a, b: f"{a} * {b}",
    "Div": lambda a, b: f"{a} / {b}",
    "Sum": lambda *terms: " + ".join(terms),
    "Scale": lambda x, scale=1.0: f"{x} * {scale}",
    "Exp": lambda x: f"exp({x})",
    "Log": lambda x: f"log({x})",
    "Tanh": lambda x: f"tanh({x})",
    "Sqrt": lambda x: f"sqrt({x})",
    "Relu": lambda x: f"fmax({x}, 0.0)",
    "Sigmoid": lambda x: f"0.5 + 0.5 * tanh({x} / 2.0)",
}


@functools.cache
def generate(inputs: int, formulas: tuple[str, ...]) -> Any:
    """Write the source of a function that works out the formulas, and return the function."""
    lines = [f"def fused({', '.join(f'v{i}' for i in range(inputs))}):"]
    lines += [f"    v{i} = {formula}" for i, formula in enumerate(formulas, start=inputs)]
    lines += [f"    return v{inputs + len(formulas) - 1}"]
    names = {name: getattr(np, name) for name in ("exp", "log", "tanh", "sqrt", "fmax")}
    exec("\n".join(lines), names)
    return names["fused"]


def run_fused(*arrays: Array, formulas: list[str]) -> list[Array]:
    function = generate(len(arrays), tuple(formulas))
    # One element shows the result's dtype: integers may add up to integers, or divide to floats.
    dtypes = [x.dtype for x in (*arrays, function(*(x.flat[:1] for x in arrays)))]
    # nditer broadcasts the arrays, makes the output, and hands over a block of each at a time.
    flags: Any = ["external_loop", "buffered"]
    with np.nditer([*arrays, None], flags, op_dtypes=dtypes, buffersize=BLOCK) as blocks:
        for *inputs, output in blocks:
            output[...] = function(*inputs)
        return [blocks.operands[-1]]


mycaffe.RegisterOperator("Fused", run_fused)


def fuse(net: Net, outputs: Sequence[str]) -> Net:
    """Make one operator of each group of element-wise ones from which only one value gets out."""
    ops, result = net.Proto().op, []
    last_of = list(range(len(ops)))  # a group is known by the position of its last operator
    read_by: dict[str, set[int]] = defaultdict(set)  # the groups that read each blob
    for i, op in reversed(list(enumerate(ops))):
        if op.type in FORMULAS and op.output[0] not in outputs:
            groups = read_by[op.output[0]]
            if len(groups) == 1 and ops[last := groups.pop()].type in FORMULAS:
                last_of[i] = last
        for name in op.input:
            read_by[name].add(last_of[i])
    members = defaultdict(list)
    for i, op in enumerate(ops):
        members[last_of[i]].append(op)
        if last_of[i] == i:  # by now, all that the group reads has been computed
            result.append(as_one(members[i]) if len(members[i]) > 1 else op)
    return NetFromOps(net.Proto().name, result)


def as_one(group: list[OperatorDef]) -> OperatorDef:
    inside = [op.output[0] for op in group]
    inputs = list(dict.fromkeys(x for op in group for x in op.input if x not in inside))
    variable = {name: f"v{i}" for i, name in enumerate(inputs + inside)}
    formulas = [FORMULAS[op.type](*map(variable.get, op.input), **Arguments(op)) for op in group]
    return CreateOperator("Fused", inputs, inside[-1], formulas=formulas)


# -- Attention in blocks: the matrix of matches never exists whole --


def blocked_attention(q: Array, k: Array, v: Array, causal: bool, block: int) -> Array:
    """Return softmax(q · kᵀ) · v, working on `block` queries and `block` keys at a time."""
    y = np.empty((*q.shape[:-1], v.shape[-1]), q.dtype)
    for i in range(0, q.shape[-2], block):
        queries = q[..., i : i + block, :]
        # For each query: its best match so far, and two sums that are relative to that.
        largest = np.full((*queries.shape[:-1], 1), -np.inf, q.dtype)
        total, mixed = np.zeros_like(largest), np.zeros_like(y[..., i : i + block, :])
        for j in range(0, min(k.shape[-2], i + 1) if causal else k.shape[-2], block):
            match = queries @ k[..., j : j + block, :].swapaxes(-1, -2)
            if causal and j == i:  # blocks before the diagonal are seen whole, later ones never
                (match,) = mytorch.hide_the_future(match, -math.inf)
            new_largest = np.maximum(largest, match.max(axis=-1, keepdims=True))
            shrink, weights = np.exp(largest - new_largest), np.exp(match - new_largest)
            total = shrink * total + weights.sum(axis=-1, keepdims=True)
            mixed = shrink * mixed + weights @ v[..., j : j + block, :]
            largest = new_largest
        y[..., i : i + block, :] = mixed / total
    return y


mycaffe.RegisterOperator(
    "Attention",
    lambda q, k_t, v, causal: [blocked_attention(q, k_t.swapaxes(-1, -2), v, causal, block=64)],
)


def fuse_attention(net: Net, outputs: Sequence[str]) -> Net:
    """Put one operator in place of BatchMatMul, perhaps CausalMask, Softmax and BatchMatMul."""
    ops, result = net.Proto().op, []
    writer = {y: op for op in ops for y in op.output}

    def feeder(op: OperatorDef | None, op_type: str) -> OperatorDef | None:
        """Return the writer of op's first input, if it has that type."""
        found = writer.get(op.input[0]) if op else None
        return found if found and found.type == op_type else None

    for op in ops:
        softmax = feeder(op, "Softmax") if op.type == "BatchMatMul" else None
        mask = feeder(softmax, "CausalMask")
        match = feeder(mask or softmax, "BatchMatMul")
        if match and not any(Arguments(product).get("trans_b") for product in (match, op)):
            inputs = [*match.input, op.input[1]]
            op = CreateOperator("Attention", inputs, op.output, causal=mask is not None)
        result.append(op)
    # The rest of each pattern has now lost its reader, unless something else needs it too.
    return remove_unused(NetFromOps(net.Proto().name, result), outputs)
