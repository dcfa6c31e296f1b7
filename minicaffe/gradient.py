"""The gradient builder: the backward pass, written as more operators.

Each type of operator has a gradient maker, which knows one step of the chain rule: given the
gradients of the outputs, these operators compute the gradients of the inputs. The builder walks a
net backwards and joins those steps. It computes nothing; it turns a graph into a larger graph.

Two things make that harder than it sounds. A blob that is read twice gets a part of its gradient
from each reader, and the parts must be added. And a name can be written twice, so "x" is not one
value: the builder counts versions, and refuses a gradient that needs an overwritten one.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from minicaffe.errors import GradientError, MinicaffeError, prefixed, quote, suggest
from minicaffe.op import describe, heading, make_op
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.registry import Registry
from minicaffe.schema import SCHEMAS, OperatorRegistry

__all__ = [
    "backward_pass",
    "Builder",
    "ForwardOp",
    "gradient_of",
    "stops_gradient",
    "GRADIENT_MAKERS",
    "GetGradientForOp",
    "GradientWrapper",
    "GradientOpsMeta",
]


def backward_pass(
    ops: Sequence[OperatorDef], losses: Mapping[str, str | None]
) -> tuple[list[OperatorDef], dict[str, str]]:
    """Return the operators that differentiate the sum of some losses, and each blob's gradient.

    `losses` maps each loss to the blob that holds its gradient, or to None for a gradient of 1.
    For a blob that is written more than once, the result names its earliest version's gradient.
    """
    builder = Builder(ops)
    builder.names.taken.update(given for given in losses.values() if given is not None)
    for loss, given in losses.items():
        builder.seed(loss, given)
    for index in reversed(range(len(ops))):
        builder.step_back(index)
        builder.add_up(index)
    return builder.backward, builder.gradients


class Value(NamedTuple):
    """A blob's contents between two writes. Version 0 is what it held before the net ran."""

    name: str
    version: int


class Builder:
    """The state of one walk backwards through a list of operators."""

    def __init__(self, ops: Sequence[OperatorDef]) -> None:
        self.ops = ops
        self.reads: list[list[Value]] = []  # the values that each operator reads
        self.writes: list[list[Value]] = []  # and those that it writes
        # Every blob of the net, with the operators that write it: none, for one from outside.
        self.writers: dict[str, list[int]] = {
            name: [] for op in ops for name in (*op.input, *op.output)
        }
        self.first_reader: dict[Value, int] = {}
        for index, op in enumerate(ops):
            self.reads.append([self.latest(name) for name in op.input])
            for value in self.reads[index]:
                self.first_reader.setdefault(value, index)
            for name in op.output:
                self.writers[name].append(index)
            self.writes.append([self.latest(name) for name in op.output])

        self.backward: list[OperatorDef] = []  # the backward pass so far
        # A value's gradient is the sum of its parts: one blob from each operator that reads it.
        self.parts: dict[Value, list[str]] = defaultdict(list)
        self.gradients: dict[str, str] = {}  # the result: the name of each blob's gradient
        self.names = GradientNames(set(self.writers))

    def seed(self, loss: str, given: str | None) -> None:
        """Start from a loss: its gradient is the blob that was given, or else 1."""
        if loss not in self.writers:
            raise GradientError(f"The net has no blob {quote(loss)}.{suggest(loss, self.writers)}")
        if given is None:
            given = self.names.new(loss, "_autogen_grad")
            fill = make_op("ConstantFill", [loss], [given], value=1.0)
            self.emit(fill, like=self.ops[self.writers[loss][-1]] if self.writers[loss] else None)
        else:
            self.names.protect(given)
        self.add_part(self.latest(loss), given)

    def step_back(self, index: int) -> None:
        """Apply the chain rule to one operator: from its outputs' gradients, get its inputs'."""
        output_grads = [self.take_gradient(value) for value in self.writes[index]]
        if not any(output_grads):  # no loss depends on this operator
            is_read = any(value in self.first_reader for value in self.writes[index])
            _check_stop_is_used(self.ops[index], is_read)
            return
        gradient_ops, input_grads = self.ask_maker(index, output_grads)
        self.backward += gradient_ops
        for value, part in zip(self.reads[index], input_grads, strict=True):
            if not part.IsEmpty():
                self.add_part(value, part.dense)

    def add_up(self, index: int) -> None:
        """If this operator is an input's first reader, all that input's parts exist: add them."""
        for value in dict.fromkeys(self.reads[index]):
            parts = self.parts[value]
            if self.first_reader[value] == index and len(parts) > 1:
                terms, total = self.names.for_sum(value.name, parts)
                self.emit(make_op("Sum", terms, [total]), like=self.ops[index])
                parts.clear()
                self.add_part(value, total)

    def add_part(self, value: Value, part: str) -> None:
        """Note a blob that holds part of a value's gradient. `add_up` replaces several by a sum."""
        self.parts[value].append(part)
        self.gradients[value.name] = part

    def take_gradient(self, value: Value) -> str:
        """Name the gradient of a value whose writer the walk has reached: "" if it has none."""
        # The walk has passed all of its readers, so its parts have been added up into one.
        parts = self.parts.pop(value, [])
        gradient = parts[0] if parts else ""
        self.names.recycle(value.name, gradient)
        return gradient

    def ask_maker(self, index: int, output_grads: list[str]) -> "GradientOpsMeta":
        """Get one operator's backward step from its maker, and check that it will be right."""
        op = self.ops[index]
        step, ignored = _backward_step(op, output_grads, self.names.new)
        _check_none_ignored(op, ignored)
        self.check_nothing_lost(index, step.ops)
        for name in set(op.input).intersection(op.output):
            self.gradients.pop(name, None)  # it overwrote this input, so forget the output's entry
        for part in step.g_input:
            if not any(part.dense in gradient_op.output for gradient_op in step.ops):
                self.names.protect(part.dense)  # passed on as it is, perhaps to several inputs
        return step

    def check_nothing_lost(self, index: int, gradient_ops: list[OperatorDef]) -> None:
        """Refuse a step that needs an overwritten value. It will see only final values."""
        seen = {value.name: value for value in self.reads[index] + self.writes[index]}
        for name in (name for gradient_op in gradient_ops for name in gradient_op.input):
            if name in seen and seen[name] != self.latest(name):
                # Counting from 0, a blob's writer number v is the one that overwrites version v.
                overwriter = self.ops[self.writers[name][seen[name].version]]
                writes = [self.ops[writer] for writer in self.writers[name]]
                weights = [set(writer.input[1:]) for writer in writes]  # all inputs but the first
                shares = len(writes) > 1 and weights[0] & weights[-1]
                raise GradientError(
                    f"The gradient of {describe(self.ops[index])} needs {quote(name)}, but "
                    f"{describe(overwriter)} overwrites that version of it. "
                    "Give the second operator's output its own name."
                    + (" To keep the weights shared, give brew's layer share=." if shares else "")
                )

    def latest(self, name: str) -> Value:
        """Return the last version of a blob."""
        return Value(name, len(self.writers[name]))

    def emit(self, op: OperatorDef, like: OperatorDef | None) -> None:
        """Append an operator of the builder's own, on the device of another."""
        if like is not None and like.HasField("device_option"):
            op.device_option.CopyFrom(like.device_option)
        self.backward.append(op)


class GradientNames:
    """Chooses the blobs that gradients are written to. It reuses one only where that is safe."""

    def __init__(self, taken: set[str]) -> None:
        self.taken = taken
        self.shared: set[str] = set()
        self._splits: Counter[str] = Counter()

    def new(self, blob: str, suffix: str = "_grad") -> str:
        """Return "x_grad" if that is free, and otherwise "_x_grad_autosplit_0", "..._1" and on."""
        name = blob + suffix
        while name in self.taken:
            name = f"_{blob}{suffix}_autosplit_{self._splits[blob]}"
            self._splits[blob] += 1
        self.taken.add(name)
        return name

    def protect(self, gradient: str) -> None:
        """Never let a gradient be overwritten, since the caller or another value needs it too."""
        self.shared.add(gradient)
        self.taken.add(gradient)

    def recycle(self, blob: str, gradient: str) -> None:
        """Let an earlier version of "x" use "x_grad" too, now that this version is done with it."""
        if gradient == f"{blob}_grad" and gradient not in self.shared:
            self.taken.discard(gradient)

    def for_sum(self, blob: str, parts: list[str]) -> tuple[list[str], str]:
        """Return a Sum's inputs and output. To save memory, it overwrites a part if one is free."""
        terms = list(parts)
        for position, part in enumerate(parts):
            if part not in self.shared:
                terms[0], terms[position] = part, terms[0]  # Sum may overwrite only its first input
                return terms, part
        return terms, self.new(blob)


class ForwardOp:
    """What a gradient maker is handed: the names around one forward operator.

    It notes what the maker asks for, which is how the builder learns what a gradient needs.
    """

    def __init__(
        self, definition: OperatorDef, output_grads: Sequence[str], new_name: Callable[[str], str]
    ) -> None:
        self.definition = definition
        self.args = SCHEMAS.Get(definition.type).read_arguments(definition)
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
GRADIENT_MAKERS: Registry[GradientMaker] = OperatorRegistry("gradient for the operator")


def gradient_of(op_type: str) -> Callable[[GradientMaker], GradientMaker]:
    """Make a decorator that registers a function as the gradient maker of a type of operator."""

    def register(maker: GradientMaker) -> GradientMaker:
        GRADIENT_MAKERS.Replace(op_type, maker)
        return maker

    return register


def stops_gradient(*op_types: str) -> None:
    """Declare operators whose outputs do not vary with their inputs' values: fills, say."""
    for op_type in op_types:
        gradient_of(op_type)(_no_gradient)


def _no_gradient(op: ForwardOp) -> list[OperatorDef]:
    return []


@dataclass
class GradientWrapper:
    """The name of a gradient's blob, or "" where there is no gradient."""

    dense: str = ""  # Caffe2's name for it, since it has sparse gradients too

    def IsEmpty(self) -> bool:
        """Say whether there is no gradient."""
        return not self.dense


class GradientOpsMeta(NamedTuple):
    """The operators of one backward step, and `g_input`: the gradient of each input."""

    ops: list[OperatorDef]
    g_input: list[GradientWrapper]


def GetGradientForOp(
    op: OperatorDef, output_gradients: Sequence[GradientWrapper | str | None]
) -> GradientOpsMeta:
    """Return one operator's backward step, given the name of each output's gradient.

    You may name a gradient for a side output, such as a mask, that the step does not use.
    """
    if len(output_gradients) != len(op.output):
        raise GradientError(f"{describe(op)} needs {len(op.output)} output gradient(s).")
    names = [g.dense if isinstance(g, GradientWrapper) else str(g or "") for g in output_gradients]
    step, ignored = _backward_step(op, names, GradientNames(set()).new)
    if len(ignored) == sum(name != "" for name in names):  # not one of them was used
        _check_none_ignored(op, ignored)
    return step


def _backward_step(
    op: OperatorDef, output_grads: Sequence[str], new_name: Callable[[str], str]
) -> tuple[GradientOpsMeta, list[str]]:
    """Call an operator's gradient maker. Also list the outputs whose gradients it ignored."""
    try:
        SCHEMAS.Get(op.type).check_counts(op)
        forward = ForwardOp(op, output_grads, new_name)
        if op.type not in GRADIENT_MAKERS and op.is_gradient_op:
            raise GradientError(
                "A loss depends on this gradient, so it needs a second derivative. minicaffe has "
                "those only where a backward step is made of ordinary operators, as MatMul's is."
            )
        if op.type not in GRADIENT_MAKERS:
            raise GradientError(
                "A loss depends on this operator, which has no gradient. Register one with "
                "@gradient_of or, if its output is meant to be a constant, add a StopGradient."
            )
        made = GRADIENT_MAKERS.Get(op.type)(forward)
    except MinicaffeError as error:
        raise prefixed(error, heading(op)) from error
    _check_inputs_survive(op, forward._inputs_needed)
    ops = forward._zero_fills + made
    for gradient_op in ops:
        _inherit(gradient_op, op)
    input_grads = [GradientWrapper(forward._input_grads.get(i, "")) for i in range(len(op.input))]
    unused = [i for i, name in enumerate(output_grads) if name and i not in forward._grads_used]
    # A maker that gives no input a gradient, as a fill's, is right to ignore them all.
    ignored = [op.output[i] for i in unused] if forward._input_grads else []
    return GradientOpsMeta(ops, input_grads), ignored


def _inherit(gradient_op: OperatorDef, op: OperatorDef) -> None:
    """Give a gradient operator the forward one's device, engine and the arguments that it needs."""
    gradient_op.is_gradient_op = True
    if op.HasField("device_option"):
        gradient_op.device_option.CopyFrom(op.device_option)
    if op.engine:
        gradient_op.engine = op.engine
    wanted = {argument.name for argument in op.arg} - {own.name for own in gradient_op.arg}
    if not gradient_op.type.startswith(f"{op.type}Grad"):  # ConvGradient takes all of Conv's
        wanted &= _arguments_to_inherit(gradient_op.type)
    gradient_op.arg.extend(argument for argument in op.arg if argument.name in wanted)


def _arguments_to_inherit(op_type: str) -> set[str]:
    """Return the arguments of an operator that is written only as a gradient, and else none.

    An ordinary operator must not inherit: the `axis` of a Mul in a backward step is not the `axis`
    of the forward operator. A user's operator is ordinary if it has a gradient maker of its own.
    """
    if op_type not in SCHEMAS:
        return set()
    schema = SCHEMAS.Get(op_type)
    is_ordinary = schema.built_in or op_type in GRADIENT_MAKERS
    is_named_so = op_type.endswith(("Grad", "Gradient", "Backward"))
    return {*schema.args, *schema.fixed} if is_named_so or not is_ordinary else set()


def _check_inputs_survive(op: OperatorDef, needed: Collection[str]) -> None:
    """Refuse an operator that overwrites an input whose values its own gradient needs."""
    for name in op.output:
        if name in needed:
            raise GradientError(
                f"{heading(op)}Its gradient needs the input {quote(name)}, which it overwrites. "
                "Give the output its own name."
            )


def _check_none_ignored(op: OperatorDef, ignored: Sequence[str]) -> None:
    """Refuse an operator whose gradient maker ignored the gradients of these outputs."""
    if ignored:
        raise GradientError(
            f"{heading(op)}A loss depends on the output {quote(ignored[0])}, through which this "
            "operator passes no gradient. Compute that value with another operator, or use "
            "StopGradient."
        )


def _check_stop_is_used(op: OperatorDef, is_read: bool) -> None:
    """Refuse a StopGradient whose output nobody reads: it stops nothing, so it is a mistake."""
    if op.type == "StopGradient" and not is_read and op.input != op.output:
        raise GradientError(
            f"Nothing reads the output of {describe(op)}, so it stops nothing. "
            "Use that output from there on, or work in place."
        )
