"""The gradient builder: the backward pass, written as more operators.

Each type of operator has a gradient maker, which knows one step of the chain rule: given the
gradients of the outputs, these operators compute the gradients of the inputs. The builder walks a
net backwards and joins those steps. It computes nothing; it turns a graph into a larger graph.

Two things make that harder than it sounds. A blob that is read twice gets a gradient from each
reader, and they must be added. And a name can be written twice, so "x" is not one value: the
builder counts versions, and refuses a gradient that needs one which has been overwritten.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from minicaffe._support.arguments import make_op
from minicaffe.errors import GradientError, MinicaffeError, quote, suggest
from minicaffe.op import describe, explain
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.registry import Registry
from minicaffe.schema import SCHEMAS

__all__ = [
    "ForwardOp",
    "GradientWrapper",
    "GradientOpsMeta",
    "GetGradientForOp",
    "gradient_of",
    "stops_gradient",
    "backward_pass",
    "GRADIENT_MAKERS",
]


@dataclass
class GradientWrapper:
    """The name of a gradient's blob, or "" where there is no gradient."""

    dense: str = ""

    def IsEmpty(self) -> bool:
        """Say whether there is no gradient."""
        return not self.dense


class GradientOpsMeta(NamedTuple):
    """The operators of one backward step, and the gradient that they give each input."""

    ops: list[OperatorDef]
    g_input: list[GradientWrapper]


class ForwardOp:
    """What a gradient maker is handed: the names around one forward operator.

    It notes what the maker asks for, which is how the builder learns what a gradient needs.
    """

    def __init__(
        self, definition: OperatorDef, output_grads: Sequence[str], new_name: Callable[[str], str]
    ) -> None:
        self.definition = definition
        self.args = SCHEMAS.Get(definition.type).read_arguments(definition, warn=False)
        self.num_inputs, self.num_outputs = len(definition.input), len(definition.output)
        self._output_grads, self._new_name = list(output_grads), new_name
        self._zero_fills: list[OperatorDef] = []
        self._input_grads: dict[int, str] = {}
        self._inputs_needed: set[str] = set()
        self._grads_used: set[int] = set()

    def input(self, index: int) -> str:
        """Name an input whose values the gradient needs."""
        self._inputs_needed.add(self.definition.input[index])
        return self.definition.input[index]

    def input_for_shape(self, index: int) -> str:
        """Name an input of which only the shape is needed, so that it may be written in place."""
        return self.definition.input[index]

    def output(self, index: int) -> str:
        """Name an output."""
        return self.definition.output[index]

    def output_grad(self, index: int) -> str:
        """Name an output's gradient. For an output that leads to no loss, that is zeros."""
        self._grads_used.add(index)
        if not self._output_grads[index]:
            zeros = self._output_grads[index] = self._new_name(self.output(index))
            self._zero_fills.append(
                make_op("ConstantFill", [self.output(index)], [zeros], value=0.0)
            )
        return self._output_grads[index]

    def input_grad(self, index: int) -> str:
        """Name the blob that the maker's operators must write an input's gradient to."""
        if index not in self._input_grads:
            self._input_grads[index] = self._new_name(self.definition.input[index])
        return self._input_grads[index]

    def pass_gradient(self, input_index: int, output_index: int) -> None:
        """Give an input an output's gradient as it is, which takes no operator."""
        self._input_grads[input_index] = self.output_grad(output_index)


GradientMaker = Callable[[ForwardOp], list[OperatorDef]]
GRADIENT_MAKERS: Registry[GradientMaker] = Registry("gradient for the operator")


def gradient_of(op_type: str) -> Callable[[GradientMaker], GradientMaker]:
    """Make a decorator that registers a function as the gradient maker of a type of operator."""
    return GRADIENT_MAKERS.entry(op_type)


def stops_gradient(*op_types: str) -> None:
    """Declare operators whose outputs do not vary with their inputs' values: fills, say."""
    for op_type in op_types:
        GRADIENT_MAKERS.Register(op_type, _no_gradient)


def _no_gradient(op: ForwardOp) -> list[OperatorDef]:
    return []


def GetGradientForOp(
    op: OperatorDef, output_gradients: Sequence[GradientWrapper | str | None]
) -> GradientOpsMeta:
    """Return one operator's backward step, given the name of each output's gradient.

    A name for a side output, such as a mask, is only an offer, and may go unused.
    """
    if len(output_gradients) != len(op.output):
        raise GradientError(f"{describe(op)} needs {len(op.output)} output gradient(s).")
    names = [g.dense if isinstance(g, GradientWrapper) else str(g or "") for g in output_gradients]
    return _backward_step(op, names, _Names(set()).new, use_all=False)


def _backward_step(
    op: OperatorDef,
    output_grads: Sequence[str],
    new_name: Callable[[str], str],
    use_all: bool = True,
) -> GradientOpsMeta:
    """Call an operator's gradient maker, check what it asked for, and finish its operators."""
    try:
        SCHEMAS.Get(op.type).check_counts(op)
        forward = ForwardOp(op, output_grads, new_name)
        if op.type not in GRADIENT_MAKERS:
            raise GradientError(
                "A loss depends on this operator, which has no gradient. Put a StopGradient "
                "after it, or register one with @gradient_of."
            )
        ops = GRADIENT_MAKERS.Get(op.type)(forward)
        _check_step(forward, output_grads, use_all)
    except MinicaffeError as error:
        raise explain(error, op) from error
    for gradient_op in ops:
        own = {argument.name for argument in gradient_op.arg}
        inherited = [argument for argument in op.arg if argument.name not in own]
        # A gradient operator of its own kind, such as ConvGradient, shares the forward settings.
        if gradient_op.type.startswith(f"{op.type}Grad"):
            gradient_op.arg.extend(inherited)
    ops = forward._zero_fills + ops
    for gradient_op in ops:
        gradient_op.is_gradient_op = True
        if op.HasField("device_option"):
            gradient_op.device_option.CopyFrom(op.device_option)
        if op.engine:
            gradient_op.engine = op.engine
    names = [forward._input_grads.get(index, "") for index in range(len(op.input))]
    return GradientOpsMeta(ops, [GradientWrapper(name) for name in names])


def _check_step(forward: ForwardOp, output_grads: Sequence[str], use_all: bool) -> None:
    enough = not use_all and any(output_grads[index] for index in forward._grads_used)
    for index, name in enumerate(forward.definition.output):
        if name in forward._inputs_needed:
            raise GradientError(
                f"Its gradient needs the input {quote(name)}, which it overwrites. "
                "Give the output its own name."
            )
        dropped = output_grads[index] and index not in forward._grads_used
        if dropped and forward._input_grads and not enough:
            raise GradientError(
                f"A loss depends on the output {quote(name)}, through which this operator passes "
                "no gradient. Compute that value with another operator, or use StopGradient."
            )


class _Names:
    """Hands out names for gradients: "x_grad" if that is free, else "_x_grad_autosplit_0"..."""

    def __init__(self, taken: set[str]) -> None:
        self.taken = taken
        self._splits: Counter[str] = Counter()

    def new(self, blob: str, suffix: str = "_grad") -> str:
        name = blob + suffix
        while name in self.taken:
            name = f"_{blob}{suffix}_autosplit_{self._splits[blob]}"
            self._splits[blob] += 1
        self.taken.add(name)
        return name


class _Value(NamedTuple):
    """A blob's contents between two writes. Version 0 is what it held before the net ran."""

    name: str
    version: int


class _Builder:
    """The state of one walk backwards through a list of operators."""

    def __init__(self, ops: Sequence[OperatorDef]) -> None:
        self.ops = ops
        self.reads: list[list[_Value]] = []
        self.writes: list[list[_Value]] = []
        # Every blob of the net, with the operators that write it: none, for one from outside.
        self.writers: dict[str, list[int]] = {
            name: [] for op in ops for name in (*op.input, *op.output)
        }
        self.first_reader: dict[_Value, int] = {}
        for index, op in enumerate(ops):
            self.reads.append([self.latest(name) for name in op.input])
            for value in self.reads[index]:
                self.first_reader.setdefault(value, index)
            for name in op.output:
                self.writers[name].append(index)
            self.writes.append([self.latest(name) for name in op.output])

        self.names = _Names(set(self.writers))
        self.backward: list[OperatorDef] = []
        # Each value's gradient is the sum of its parts, one from each reader.
        self.parts: dict[_Value, list[str]] = defaultdict(list)
        # Gradients that are the caller's, or that two values share. None may be overwritten.
        self.shared: set[str] = set()
        self.gradients: dict[str, str] = {}

    def latest(self, name: str) -> _Value:
        return _Value(name, len(self.writers[name]))

    def seed(self, loss: str, given: str | None) -> None:
        """Start from a loss: its gradient is the blob that was given, or else 1."""
        if loss not in self.writers:
            raise GradientError(f"The net has no blob {quote(loss)}.{suggest(loss, self.writers)}")
        if given is None:
            given = self.names.new(loss, "_autogen_grad")
            fill = make_op("ConstantFill", [loss], [given], value=1.0)
            self.emit(fill, like=self.ops[self.writers[loss][-1]] if self.writers[loss] else None)
        else:
            self.shared.add(given)
        self.parts[self.latest(loss)].append(given)
        self.gradients[loss] = given

    def step_back(self, index: int) -> None:
        """Differentiate one operator, if a loss depends on it."""
        op = self.ops[index]
        # Every reader of the outputs came later, so each output has one part by now, or none.
        output_grads = [(self.parts.pop(value, None) or [""])[0] for value in self.writes[index]]
        if not any(output_grads):
            self.check_stop_is_used(index)
            return
        for name, gradient in zip(op.output, output_grads, strict=True):
            if gradient == f"{name}_grad" and gradient not in self.shared:
                self.names.taken.discard(gradient)  # an earlier version of the blob may reuse it
            if name in op.input:
                self.gradients.pop(name, None)
        step = _backward_step(op, output_grads, self.names.new)
        self.check_nothing_lost(index, step.ops)
        self.backward += step.ops
        for value, part in zip(self.reads[index], step.g_input, strict=True):
            if part.IsEmpty():
                continue
            if not any(part.dense in gradient_op.output for gradient_op in step.ops):
                self.shared.add(part.dense)
                self.names.taken.add(part.dense)
            self.parts[value].append(part.dense)
            self.gradients[value.name] = part.dense

    def check_stop_is_used(self, index: int) -> None:
        """A StopGradient whose copy nobody reads stops nothing, which is never what was meant."""
        op = self.ops[index]
        unread = not any(value in self.first_reader for value in self.writes[index])
        if op.type == "StopGradient" and unread and op.input != op.output:
            raise GradientError(
                f"Nothing reads the output of {describe(op)}, so it stops nothing. "
                "Use that output from there on, or work in place."
            )

    def check_nothing_lost(self, index: int, gradient_ops: list[OperatorDef]) -> None:
        """The backward pass runs last, so it sees only the final version of each blob."""
        seen = {value.name: value for value in self.reads[index] + self.writes[index]}
        for name in (name for gradient_op in gradient_ops for name in gradient_op.input):
            if name in seen and seen[name] != self.latest(name):
                overwriter = self.ops[self.writers[name][seen[name].version]]
                raise GradientError(
                    f"The gradient of {describe(self.ops[index])} needs {quote(name)}, but "
                    f"{describe(overwriter)} overwrites that version of it. "
                    "Give the second operator's output its own name."
                )

    def add_up(self, index: int) -> None:
        """Sum the parts of each input that no earlier operator reads, and so gets no more."""
        for value in dict.fromkeys(self.reads[index]):
            parts = self.parts[value]
            if self.first_reader[value] != index or len(parts) < 2:
                continue
            own = [part for part in parts if part not in self.shared]
            total = own[0] if own else self.names.new(value.name)
            if own:
                position = parts.index(total)
                parts[0], parts[position] = total, parts[0]  # Sum works in place on its first input
            self.emit(make_op("Sum", parts, [total]), like=self.ops[index])
            self.parts[value] = [total]
            self.gradients[value.name] = total

    def emit(self, op: OperatorDef, like: OperatorDef | None) -> None:
        """Append an operator of the builder's own, on the device of another."""
        if like is not None and like.HasField("device_option"):
            op.device_option.CopyFrom(like.device_option)
        self.backward.append(op)


def backward_pass(
    ops: Sequence[OperatorDef], losses: Mapping[str, str | None]
) -> tuple[list[OperatorDef], dict[str, str]]:
    """Return the operators that differentiate the sum of some losses, and each blob's gradient.

    `losses` maps each loss to the blob that holds its gradient, or to None for a gradient of 1.
    Where a blob is written more than once, the gradient is that of its earliest version.
    """
    builder = _Builder(ops)
    builder.names.taken.update(given for given in losses.values() if given is not None)
    for loss, given in losses.items():
        builder.seed(loss, given)
    for index in reversed(range(len(ops))):
        builder.step_back(index)
        builder.add_up(index)
    return builder.backward, builder.gradients
