"""Passes: functions that rewrite a net, so that it does less work or needs less memory.

A static graph is all there before anything runs, so a program can read it and improve it. Each pass
takes a net and the names of its outputs, and returns a new net that gives the same outputs. It
promises nothing about the blobs in between, and that is the freedom which it uses.

A name can be written twice, so "h" is not always one value. Most passes therefore begin with
`single_assignment`, and leave alone the few names that are still overwritten after it.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np

from minicaffe.blob import BlobName, BlobStore, text
from minicaffe.errors import MinicaffeError, check_names
from minicaffe.net import NetLike, net_definition
from minicaffe.op import create_operator, make_op
from minicaffe.proto.caffe2_pb2 import CPU, NetDef, OperatorDef
from minicaffe.schema import SCHEMAS, port_at
from minicaffe.scope import UniqueNames
from minicaffe.typemeta import Array

__all__ = [
    "single_assignment",
    "remove_unused",
    "merge_repeats",
    "fold_constants",
    "fold_batch_norm",
    "share_memory",
    "recompute",
]

Names = Iterable[BlobName]
Ops = Sequence[OperatorDef]

# The operator that holds given values of each type. A NetDef has no field for those of float64.
FILLS = {
    "float32": "GivenTensorFill",
    "int16": "GivenTensorInt16Fill",
    "int32": "GivenTensorIntFill",
    "int64": "GivenTensorInt64Fill",
    "bool": "GivenTensorBoolFill",
}


def has_effects(op: OperatorDef) -> bool:
    """Say whether an operator may do more than write its outputs. A user's may do anything."""
    schema = SCHEMAS.Get(op.type)
    uses_objects = any(port.kind == "object" for port in (*schema.inputs, *schema.outputs))
    is_foreign = not schema.built_in or op.type.startswith("Python")
    return is_foreign or uses_objects or schema.touches_files or not op.output


def is_pure(op: OperatorDef) -> bool:
    """Say whether an operator has no effects, and always gives the same for the same inputs."""
    if has_effects(op):
        return False
    if op.type == "Dropout":
        return flag(op, "is_test")
    return not op.type.endswith("Fill") or op.type.startswith(("Constant", "Given", "Bilinear"))


class Graph:
    """A copy of a net's operators in which each value has its own name, and facts about names."""

    def __init__(self, net: NetLike, outputs: Names, taken: Iterable[str] = ()) -> None:
        self.net = net_definition(net)
        self.outputs = _checked(self.net, outputs)
        self.names = UniqueNames([*blobs_of(self.net.op), *self.net.external_input, *taken])
        fixed = _fixed_names(self.net.op)
        self.kept = fixed.union(self.outputs)  # these blobs must be there after a run
        # Walk backwards, so that a blob's last value is the one that keeps its name.
        self.ops: list[OperatorDef] = []
        current: dict[str, str] = {}
        writes = Counter(name for op in self.net.op for name in op.output if name not in fixed)
        for op in reversed(self.net.op):
            written = [current.get(name, name) for name in op.output]
            writes.subtract(op.output)
            current |= {name: self.new_name(name) for name in op.output if writes[name] > 0}
            self.ops.append(rewired(op, [current.get(name, name) for name in op.input], written))
        self.ops.reverse()
        self.changing = _changing(self.ops)
        self._readers = Counter(name for op in self.ops for name in op.input)

    def new_name(self, like: str) -> str:
        """Return a name that no blob has: h' for h."""
        return self.names.new(f"{like}'")

    def is_movable(self, op: OperatorDef) -> bool:
        """Say whether an operator would give the same at any later place in the net."""
        return is_pure(op) and self.changing.isdisjoint([*op.input, *op.output])

    def is_used(self, name: str) -> bool:
        """Say whether anything needs a value."""
        return name in self._readers or name in self.kept

    def has_one_use(self, name: str) -> bool:
        """Say whether a value is needed by one operator, and by nothing else."""
        return self._readers[name] == 1 and name not in self.kept

    def on_cpu(self, op: OperatorDef) -> bool:
        """Say whether an operator runs on the CPU."""
        has_own = op.device_option.HasField("device_type")
        return (op if has_own else self.net).device_option.device_type == CPU

    def with_ops(self, ops: Ops) -> NetDef:
        """Return a net like the one that was given, with other operators."""
        return _with_ops(self.net, ops, self.outputs)


def single_assignment(net: NetLike, outputs: Names) -> NetDef:
    """Give each value a name of its own, so that no operator overwrites what another wrote.

    Blobs that come from outside, such as parameters, are still updated in place.
    """
    graph = Graph(net, outputs)
    return graph.with_ops(graph.ops)


def needed(
    ops: Ops,
    outputs: Iterable[str],
    given: Collection[str] = (),
    keep: Callable[[OperatorDef], bool] = lambda op: False,
) -> list[int]:
    """Return the positions of the operators that some outputs depend on, and of those to `keep`.

    Walk backwards, with the set of blobs whose writer is still to be found. `given` ones need none.
    """
    wanted, positions = set(outputs), []
    for index, op in reversed(list(enumerate(ops))):
        if keep(op) or any(name in wanted and name not in given for name in op.output):
            positions.append(index)
            wanted.difference_update(op.output)
            wanted.update(op.input, op.control_input)
    return positions[::-1]


def remove_unused(net: NetLike, outputs: Names) -> NetDef:
    """Drop the operators that no output depends on, unless they have effects or update a blob."""
    definition = net_definition(net)
    ops, names = list(definition.op), _checked(definition, outputs)
    if not any(map(_sees_every_blob, ops)):
        state = from_outside(ops)  # the next run will read what this one leaves there
        ops = [ops[index] for index in needed(ops, names + state, keep=has_effects)]
    return _with_ops(definition, ops, names)


def merge_repeats(net: NetLike, outputs: Names) -> NetDef:
    """Where two operators do the same to the same values, use the first one's results for both."""
    graph = Graph(net, outputs)
    ops: list[OperatorDef] = []
    first: dict[tuple[bytes, int], OperatorDef] = {}
    same_as: dict[str, str] = {}
    for op in graph.ops:
        op.input[:] = [same_as.get(name, name) for name in op.input]
        if graph.is_movable(op):
            work = rewired(op, op.input, [])
            work.ClearField("name")
            work.arg.sort(key=lambda argument: argument.name)
            earlier = first.setdefault((work.SerializeToString(), len(op.output)), op)
            if earlier is not op and graph.kept.isdisjoint(op.output):
                same_as.update(zip(op.output, earlier.output, strict=True))
                continue
        ops.append(op)
    return graph.with_ops(ops)


def fold_constants(net: NetLike, outputs: Names, weights: BlobStore | None = None) -> NetDef:
    """Run now the operators whose inputs are all constant, and put fills in their place.

    The blobs of `weights` count as constants too. The results then go there, and need no fills.
    """
    store = weights or BlobStore()
    graph = Graph(net, outputs, store.blobs)
    constants = store.blobs.keys() & from_outside(graph.ops)
    ops: list[OperatorDef] = []
    for op in graph.ops:
        if not (graph.is_movable(op) and graph.on_cpu(op) and constants.issuperset(op.input)):
            ops.append(op)
            continue
        create_operator(op, store).Run()
        constants.update(op.output)
        if weights is None:
            ops += _as_fills(op, store)
    return remove_unused(graph.with_ops(ops), graph.outputs)


def _as_fills(op: OperatorDef, store: BlobStore) -> list[OperatorDef]:
    """Return fills that write what an operator wrote; or itself, if it is a fill or none can."""
    values = {name: store.FetchBlob(name) for name in op.output}
    kinds = [FILLS.get(value.dtype.name) for value in values.values()]
    if not op.input or not all(kind and SCHEMAS.Get(kind).built_in for kind in kinds):
        return [op]
    fills = [
        make_op(FILLS[v.dtype.name], [], [n], shape=v.shape, values=v) for n, v in values.items()
    ]
    for fill in fills if op.HasField("device_option") else ():
        fill.device_option.CopyFrom(op.device_option)
    return fills


def fold_batch_norm(net: NetLike, outputs: Names, weights: BlobStore) -> NetDef:
    """Take into each convolution the operators after it that scale and shift its channels.

    If f(y) = s·y + t, then f(W·x + b) = (s·W)·x + f(b). The new W and b are added to `weights`.
    """
    graph = Graph(net, outputs, weights.blobs)
    constants = weights.blobs.keys() & from_outside(graph.ops)
    ops: list[OperatorDef] = []
    convolutions: dict[str, OperatorDef] = {}  # by output, if just one operator needs that
    for op in graph.ops:
        fits = graph.is_movable(op) and graph.on_cpu(op) and constants.issuperset(op.input[1:])
        conv = convolutions.get(op.input[0]) if fits and op.input else None
        if conv is not None and (folded := _through(op, conv, weights)):
            if conv.input[1] in constants:  # these are the user's, and must stay as they are
                conv.input[1:] = [graph.new_name(f"{op.output[0]}_{role}") for role in "wb"]
            for name, value in zip(conv.input[1:], folded, strict=True):
                weights.FeedBlob(name, value)
            conv.output[0], op = op.output[0], conv
            for argument in conv.arg:
                if argument.name == "no_bias":
                    argument.i = 0
        else:
            ops.append(op)
        if fits and op.type == "Conv" and graph.has_one_use(op.output[0]):
            convolutions[op.output[0]] = op
    return graph.with_ops(ops)


def _through(op: OperatorDef, conv: OperatorDef, weights: BlobStore) -> tuple[Array, Array] | None:
    """Return s·W and f(b), if an operator is such an f. To learn s, we run it on 0 and on 1."""
    is_normalizing = op.type in ("BatchNorm", "SpatialBN") and flag(op, "is_test")
    if not (is_normalizing or op.type in ("Scale", "Add", "Sub", "Mul", "Div")):
        return None
    w, *bias = map(weights.FetchBlob, conv.input[1:])
    trial, results = BlobStore(), []
    for name in op.input[1:]:
        trial.FeedBlob(name, weights.FetchBlob(name).astype(np.float64))
    for y in (np.zeros(len(w)), np.ones(len(w)), bias[0] if bias else np.zeros(len(w))):
        trial.FeedBlob(op.input[0], y.astype(np.float64).reshape(1, -1, 1, 1))
        try:
            create_operator(op, trial).Run()
        except MinicaffeError:  # a constant has more than one number for each channel
            return None
        results.append(trial.FetchBlob(op.output[0]))
    if any(r.shape != (1, len(w), 1, 1) or not np.isfinite(r).all() for r in results):
        return None
    scale, shifted = (results[1] - results[0]).astype(w.dtype), results[2].astype(w.dtype)
    return w * scale.reshape(-1, 1, 1, 1), shifted.ravel()


def share_memory(net: NetLike, outputs: Names) -> NetDef:
    """Write each value into a blob whose own value is dead: it has been read for the last time.

    A tensor keeps its memory when it is resized, so values that share a name share memory.
    """
    graph = Graph(net, outputs)
    last_use = {name: index for index, op in enumerate(graph.ops) for name in blobs_of([op])}
    free: dict[object, list[str]] = defaultdict(list)  # blobs with dead values, by what they hold
    home: dict[str, tuple[str, object]] = {}  # each live value's blob, and what that holds
    ops = []
    for index, op in enumerate(graph.ops):
        inputs = [home[name][0] if name in home else name for name in op.input]
        dying = [name for name in op.input if name in home and last_use[name] == index]
        for position, name in enumerate(op.output):
            if name in graph.kept:
                continue
            if over := [old for old in dying if old in home and _may_overwrite(op, old, position)]:
                home[name] = home.pop(over[0])
            else:
                kind = _kind_of_memory(op, position)
                home[name] = free[kind].pop() if free[kind] else name, kind
        ops.append(rewired(op, inputs, [home[n][0] if n in home else n for n in op.output]))
        for name in blobs_of([op]):
            if name in home and last_use[name] == index:
                blob, kind = home.pop(name)
                free[kind].append(blob)
    return graph.with_ops(ops)


def _may_overwrite(op: OperatorDef, name: str, output: int) -> bool:
    """Say whether an output may be written over an input. Broadcasting may need more room."""
    schema = SCHEMAS.Get(op.type)
    pairs = {(index, output) for index, other in enumerate(op.input) if other == name}
    return pairs.issubset(schema.in_place) and "broadcast" not in schema.args


def _kind_of_memory(op: OperatorDef, output: int) -> object:
    """Say which values should share. Sizes are not known yet, so go by the name of the port.

    A mask has another type than an activation, and a weight's gradient would sit for a long time
    in a blob that is too large for it.
    """
    port = port_at(SCHEMAS.Get(op.type).outputs, output).name
    return op.device_option.SerializeToString(), "Y" if port in ("dX", "dA") else port


def recompute(net: NetLike, outputs: Names, loss: BlobName | None = None) -> NetDef:
    """Have the backward pass compute most activations again, so that they need not be kept.

    The forward pass, which ends at `loss` or else at the first gradient operator, is cut into
    stretches. Only the values that cross a cut are kept, and each stretch runs again just before
    the backward pass needs it. It is `share_memory`, afterwards, that saves the memory.
    """
    graph = Graph(net, outputs)
    if loss is None:
        end = next((i for i, op in enumerate(graph.ops) if op.is_gradient_op), len(graph.ops))
    else:
        end = 1 + max(needed(graph.ops, _checked(graph.net, [loss])), default=-1)
    forward, backward = graph.ops[:end], graph.ops[end:]
    made = {name for op in forward for name in op.output} - graph.kept
    saved = made.intersection(name for op in backward for name in op.input)
    # A parameter that is updated only after the last use of an activation does not get in the way.
    last = max((i for i, op in enumerate(graph.ops) if saved.intersection(op.input)), default=0)
    graph.changing = _changing(graph.ops[: last + 1])

    stretches = _stretches(forward, saved)
    stretch_of = {name: n for n, ops in enumerate(stretches) for name in blobs_of(ops)}  # last use
    again: dict[str, str] = {}
    replays: dict[str, list[OperatorDef]] = {}  # for each dropped value, its stretch's second run
    for number, stretch in enumerate(stretches[:-1]):  # the last is needed again at once
        movable = [op for op in stretch if graph.is_movable(op)]
        inner = {n for op in movable for n in op.output if n in made and stretch_of[n] == number}
        replay = []
        for index in needed(movable, inner & saved, given=set(blobs_of(stretch)) - inner):
            op, written = movable[index], [graph.new_name(name) for name in movable[index].output]
            replay.append(rewired(op, [again.get(name, name) for name in op.input], written))
            replay[-1].is_gradient_op = True
            again |= {old: new for old, new in zip(op.output, written, strict=True) if old in inner}
        replays |= dict.fromkeys(inner & saved, replay)

    ops = list(forward)
    for op in backward:
        for name in op.input:
            ops += replays.get(name, [])
            replays.get(name, []).clear()  # the stretch's other values share this list
        ops.append(rewired(op, [again.get(name, name) for name in op.input], op.output))
    return graph.with_ops(ops)


def _stretches(forward: Ops, saved: Collection[str]) -> list[list[OperatorDef]]:
    """Cut the forward pass so that, counting from the end, stretch k makes k of the saved values.

    When the backward pass reaches a stretch, the cuts after it have been freed, so it can be that
    much longer. Of n values, about √(2n) are then alive at any time.
    """
    stretches: list[list[OperatorDef]] = [[]]
    count = 0
    for op in reversed(forward):
        if any(name in saved for name in op.output):
            if count == len(stretches):
                stretches.append([])
                count = 0
            count += 1
        stretches[-1].append(op)
    return [stretch[::-1] for stretch in reversed(stretches)]


def rewired(op: OperatorDef, inputs: Iterable[str], outputs: Iterable[str]) -> OperatorDef:
    """Return the same operator on other blobs."""
    copy = OperatorDef()
    copy.CopyFrom(op)
    copy.input[:], copy.output[:] = inputs, outputs
    return copy


def from_outside(ops: Ops) -> list[str]:
    """List the blobs that are read before any operator has written them."""
    written: set[str] = set()
    found: dict[str, None] = {}
    for op in ops:
        found |= dict.fromkeys(name for name in op.input if name not in written)
        written.update(op.output)
    return list(found)


def unread(steps: Iterable[tuple[Iterable[str], Iterable[str]]]) -> list[str]:
    """Given what each step reads and writes, list the blobs that are written and left alone."""
    found: dict[str, None] = {}
    for reads, writes in steps:
        for name in reads:
            found.pop(name, None)
        found |= dict.fromkeys(writes)
    return list(found)


def _changing(ops: Ops) -> set[str]:
    """Return the names that hold more than one value in the course of a run."""
    if any(map(_sees_every_blob, ops)):
        return set(blobs_of(ops))
    outside = from_outside(ops)
    values = Counter([*outside, *(name for op in ops for name in op.output)])
    # A Python layer, for one, may change its parameters without listing them as outputs.
    lent = set(outside).intersection(name for op in ops if has_effects(op) for name in op.input)
    return lent.union(name for name, count in values.items() if count > 1)


def _fixed_names(ops: Ops) -> set[str]:
    """Return the names that mean something outside the net, or that an operator must overwrite."""
    fixed = set(blobs_of(ops) if any(map(_sees_every_blob, ops)) else from_outside(ops))
    for op in ops:
        fixed.update(op.control_input, blobs_of([op]) if has_effects(op) else ())
        fixed.update(op.output[j] for _, j in SCHEMAS.Get(op.type).updates if j < len(op.output))
    return fixed


def _sees_every_blob(op: OperatorDef) -> bool:
    return flag(op, "load_all") or flag(op, "pass_workspace")


def flag(op: OperatorDef, name: str) -> bool:
    """Say whether an operator is given an argument that is not 0."""
    return any(argument.name == name and argument.i != 0 for argument in op.arg)


def blobs_of(ops: Ops) -> list[str]:
    """List every name that some operators read or write."""
    return [name for op in ops for name in (*op.input, *op.output)]


def _checked(net: NetDef, outputs: Names) -> list[str]:
    several = isinstance(outputs, Iterable) and not isinstance(outputs, str | bytes)
    names = list(map(text, outputs)) if several else [text(outputs)]  # type: ignore[arg-type]
    check_names(names, {*blobs_of(net.op), *net.external_input, *net.external_output})
    return names


def _with_ops(net: NetDef, ops: Ops, outputs: Sequence[str]) -> NetDef:
    result = NetDef()
    result.CopyFrom(net)
    del result.op[:]
    result.op.extend(ops)
    result.external_output[:] = outputs
    return result
