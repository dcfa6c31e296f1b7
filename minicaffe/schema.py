"""OpSchema: what an operator takes and gives, known without running it.

A schema is checked twice. Wiring and arguments are checked when the operator is created. Types and
shapes are checked by `infer`, which also works out the outputs' shapes: the engine calls it
whenever an input changes shape, and so can anyone who wants the shapes of a net that never runs.
An operator's body therefore checks almost nothing, and every device shares the same rules.
"""

import math
import numbers
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np

from minicaffe.errors import OperatorError, RegistryError, quote, suggest, why_missing
from minicaffe.proto.caffe2_pb2 import Argument, OperatorDef
from minicaffe.registry import Registry
from minicaffe.tensor import checked_dims
from minicaffe.typemeta import FLOAT32, FLOAT64, INT32, INT64, TypeMeta

__all__ = ["OpSchema", "Arg", "Port", "TensorInfo", "same_as_input", "SCHEMAS", "Arguments"]

Kind = Literal["float", "factor", "number", "label", "dims", "counter", "tensor", "object"]

_ALLOWED_TYPES: dict[Kind, tuple[TypeMeta, ...]] = {
    "float": (FLOAT32, FLOAT64),
    "factor": (FLOAT32, FLOAT64),
    "number": (FLOAT32, FLOAT64, INT32, INT64),
    "label": (INT32, INT64),
    "dims": (INT32, INT64),
    "counter": (INT32, INT64),
}

# The original's helpers attach these to many operators. None of them changes a result.
HINTS = {
    *("run_once", "order", "use_cudnn", "cudnn_exhaustive_search", "exhaustive_search"),
    *("ws_nbytes_limit", "shared_buffer", "deterministic", "cudnn_state", "enable_tensor_core"),
    *("float16_compute", "convolution_transform_strategy", "algo"),
}


def make_argument(name: str, value: object) -> Argument:
    """Store a number, a string, or a sequence of one of those, in the field for its type."""
    if isinstance(value, np.ndarray):
        if value.dtype.kind == "f":
            return Argument(name=name, floats=value.ravel().tolist())
        value = value.ravel().tolist()
    if isinstance(value, str | bytes):
        return Argument(name=name, s=_encode(value))
    if isinstance(value, numbers.Integral | np.bool_):
        return Argument(name=name, i=int(value))
    if isinstance(value, numbers.Real):
        return Argument(name=name, f=float(value))
    if isinstance(value, Iterable) and not isinstance(value, Mapping):
        items: list[Any] = list(value)
        if all(isinstance(item, numbers.Integral | np.bool_) for item in items):
            return Argument(name=name, ints=[int(item) for item in items])
        if all(isinstance(item, numbers.Real) for item in items):
            return Argument(name=name, floats=items)
        if all(isinstance(item, str | bytes) for item in items):
            return Argument(name=name, strings=[_encode(item) for item in items])
    raise ValueError(
        f"The argument {quote(name)} must be a number, a string, or a flat list of either, "
        f"not {value!r:.80}."
    )


def _encode(text: str | bytes) -> bytes:
    return text.encode() if isinstance(text, str) else text


def _decode(text: str | bytes) -> str:
    return text.decode(errors="replace") if isinstance(text, bytes) else text


def make_op(
    op_type: str, inputs: Iterable[str], outputs: Iterable[str], **arguments: object
) -> OperatorDef:
    """Describe an operator. Arguments that are None are left out."""
    args = [make_argument(name, value) for name, value in arguments.items() if value is not None]
    return OperatorDef(input=inputs, output=outputs, name="", type=op_type, arg=args)


def argument_value(argument: Argument) -> Any:
    """Return whichever value field is filled. None filled means an empty list."""
    for descriptor, value in argument.ListFields():
        if descriptor.name != "name":
            return value
    return []


class Arguments:
    """The arguments of one operator, by name, with its schema's defaults behind them.

    Each getter checks the type, so that a body or a shape function can trust what it gets.
    """

    def __init__(self, definition: OperatorDef, defaults: Mapping[str, object]) -> None:
        self.definition, self.defaults = definition, defaults
        self._given = {argument.name: argument_value(argument) for argument in definition.arg}
        self._values: dict[str, Any] = {**defaults, **self._given}
        if len(self._given) < len(definition.arg):  # A name is there twice.
            for one in definition.arg:
                if argument_value(one) != self._given[one.name]:
                    raise OperatorError(f"The argument {quote(one.name)} is given two values.")

    def has(self, name: str) -> bool:
        """Say whether the argument was given, rather than left to its default."""
        return name in self._given

    def get(self, name: str) -> Any:
        """Return an argument of any type. One that is missing and has no default is an error."""
        if name not in self._values:
            raise OperatorError(f"The argument {quote(name)} is required.")
        return self._values[name]

    def get_int(self, name: str) -> int:
        """Return an integer argument."""
        return int(self._checked(name, self.get(name), (int,), "an integer"))

    def get_bool(self, name: str) -> bool:
        """Return a flag, which is stored as an integer."""
        return self.get_int(name) != 0

    def get_float(self, name: str) -> float:
        """Return a real argument. An integer will do."""
        return float(self._checked(name, self.get(name), (int, float), "a number"))

    def get_str(self, name: str) -> str:
        """Return a text argument."""
        return _decode(self._checked(name, self.get(name), (str, bytes), "a string"))

    def get_ints(self, name: str) -> tuple[int, ...]:
        """Return a list of integers."""
        return tuple(self._list(name, (int,), "a list of integers"))

    def get_floats(self, name: str) -> Sequence[float]:
        """Return a list of numbers. It may be a whole layer's weights, so it is not copied."""
        return self._list(name, (int, float), "a list of numbers")

    def get_strs(self, name: str) -> list[str]:
        """Return a list of strings."""
        return [_decode(item) for item in self._list(name, (str, bytes), "a list of strings")]

    def get_as(self, name: str, kind: object) -> Any:
        """Return an argument by the getter for a type, such as `float` or `list[int]`."""
        getters: dict[object, Callable[[str], object]] = {
            int: self.get_int,
            bool: self.get_bool,
            float: self.get_float,
            str: self.get_str,
            list[int]: self.get_ints,
            list[float]: self.get_floats,
            list[str]: self.get_strs,
        }
        return getters.get(kind, self.get)(name)

    def _list(self, name: str, kinds: tuple[type, ...], wanted: str) -> Sequence[Any]:
        items = self.get(name)
        is_list = isinstance(items, Sequence) and not isinstance(items, str | bytes)
        if not is_list or (len(items) > 0 and not isinstance(items[0], kinds)):
            raise OperatorError(f"The argument {quote(name)} must be {wanted}, not {items!r:.80}.")
        checked: Sequence[Any] = items
        return checked

    def _checked(self, name: str, value: Any, kinds: tuple[type, ...], wanted: str) -> Any:
        if not isinstance(value, kinds):
            raise OperatorError(f"The argument {quote(name)} must be {wanted}, not {value!r:.80}.")
        return value


@dataclass(frozen=True)
class Port:
    """One input or output of an operator. A bare name in a schema means a "float" port.

    | kind | holds |
    |---|---|
    | float | float32 or float64, the same in all such inputs |
    | factor | one float32 or float64, such as a learning rate, whichever the others are |
    | number | those, or int32 or int64, the same in all such inputs |
    | label | class numbers, int32 or int64 |
    | dims | a few integers on the host, whose values decide an output's shape |
    | counter | an integer on the host |
    | tensor | any tensor |
    | object | anything, anywhere: the operator looks into the blob itself |
    """

    name: str
    kind: Kind = "float"
    optional: bool = False
    repeated: bool = False
    host: bool = False

    @property
    def on_host(self) -> bool:
        """Whether the tensor is in the CPU's memory whichever device the operator runs on."""
        return self.host or self.kind in ("dims", "counter")


@dataclass(frozen=True)
class Arg:
    """One argument: its default (or its type, if it has none), its meaning, and what is allowed.

    The limits hold for a number, or for each number of a list. `unless` names other ways of
    saying the same thing, which must not disagree with this one.
    """

    default: object
    meaning: str = ""
    choices: tuple[int | str, ...] = ()
    least: float | None = None
    below: float | None = None
    unless: Sequence[str] = ()

    def allowed(self) -> str:
        """Say which values are allowed, or return "" if all are."""
        limits = {"{:g} or more": self.least, "below {:g}": self.below}
        ranges = " and ".join(words.format(n) for words, n in limits.items() if n is not None)
        choices = ", ".join(map(_show, self.choices))
        return ranges or " or ".join(choices.rsplit(", ", 1))  # "a, b or c"

    def check(self, args: Arguments, name: str) -> None:
        """Refuse a value of another type, one that is not allowed, or one in conflict."""
        value = args.get_as(name, self.default if callable(self.default) else type(self.default))
        for other in filter(args.has, self.unless):
            is_flag, its = isinstance(args.defaults.get(other), bool), args.get(other)
            conflicts = its if is_flag else set(np.ravel(value)) != set(np.ravel(its))
            if conflicts:
                raise OperatorError(f"It is given both {name} and {other}. Leave one of them out.")
        for item in np.ravel(value).tolist() if self.allowed() else ():
            too_small = self.least is not None and not item >= self.least
            too_large = self.below is not None and not item < self.below
            if too_small or too_large or item not in (self.choices or [item]):
                raise OperatorError(f"{name} must be {self.allowed()}, not {_show(item)}.")


@dataclass(frozen=True)
class TensorInfo:
    """A tensor without its memory. `values` is known only for small tensors of dims."""

    dims: tuple[int, ...]
    meta: TypeMeta = FLOAT32
    name: str = field(default="", compare=False)
    values: tuple[int, ...] | None = None

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.dims)

    def like(self, dims: Sequence[int]) -> "TensorInfo":
        """Describe a tensor of the same type with other dims."""
        return TensorInfo(tuple(dims), self.meta)

    def named(self, name: str) -> "TensorInfo":
        """Describe the same tensor under the name of a blob, for messages."""
        return replace(self, name=name)

    def __str__(self) -> str:
        return f"{quote(self.name)} of shape {self.dims}"


# Checks the inputs' shapes, raising OperatorError, and describes each output.
ShapeFunction = Callable[[Arguments, Sequence[TensorInfo]], Sequence[TensorInfo]]


def same_as_input(args: Arguments, inputs: Sequence[TensorInfo]) -> list[TensorInfo]:
    """The shape function of an element-wise operator: all inputs and outputs are alike."""
    for other in inputs[1:]:
        if other.dims != inputs[0].dims:
            raise OperatorError(f"{inputs[0]} and {other} must have the same shape.")
    return [inputs[0].like(inputs[0].dims)] * len(args.definition.output)


@dataclass(frozen=True)
class OpSchema:
    """The contract of one type of operator, on every device.

    `args` maps each argument to its default, or to its type if it has none. Give an `Arg` there to
    say more, which `about` then keeps. `fixed` has arguments of the original of which only one
    value is implemented. `in_place` has the pairs (input, output) that may be one blob, and
    `updates` those that must be. `built_in` says that the operator is ours, and not a user's.
    """

    name: str
    inputs: Sequence[Port]
    outputs: Sequence[Port]
    args: Mapping[str, object] = field(default_factory=dict)
    fixed: Mapping[str, object] = field(default_factory=dict)
    in_place: Collection[tuple[int, int]] = ()
    updates: Collection[tuple[int, int]] = ()
    shape: ShapeFunction | None = None
    touches_files: bool = False
    doc: str = ""
    built_in: bool = False
    about: Mapping[str, Arg] = field(init=False, compare=False)

    def __post_init__(self) -> None:
        about = {name: arg if isinstance(arg, Arg) else Arg(arg) for name, arg in self.args.items()}
        vars(self).update(about=about, args={name: arg.default for name, arg in about.items()})

    def verify(self, definition: OperatorDef) -> Arguments:
        """Check an operator's wiring and arguments, and return the arguments."""
        self.check_counts(definition)
        self.check_in_place(definition)
        return self.read_arguments(definition)

    def check_counts(self, definition: OperatorDef) -> None:
        """Refuse too few or too many inputs or outputs."""
        _check_count("input", self.inputs, len(definition.input))
        _check_count("output", self.outputs, len(definition.output))

    def check_in_place(self, definition: OperatorDef) -> None:
        """Refuse an output that overwrites an input, unless that pair is allowed or required."""
        inputs, outputs = list(definition.input), list(definition.output)
        for j, name in enumerate(outputs):
            if outputs.index(name) != j:
                raise OperatorError(f"{quote(name)} is given as an output twice.")
            for i in (i for i, other in enumerate(inputs) if other == name):
                if (i, j) not in self.in_place and (i, j) not in self.updates:
                    raise OperatorError(
                        f"{self.name} cannot work in place: output {j} would overwrite input {i}, "
                        f"{quote(name)}, while it is being read. Give the output its own name."
                    )
        for i, j in self.updates:
            if j < len(outputs) and inputs[i] != outputs[j]:
                raise OperatorError(
                    f"{self.name} updates {quote(inputs[i])} in place, so output {j} must be that "
                    f"blob too, not {quote(outputs[j])}."
                )

    def infer(self, args: Arguments, inputs: Sequence[TensorInfo]) -> list[TensorInfo] | None:
        """Check the inputs' types and shapes, and describe the outputs. None means unknown."""
        self._check_types(inputs)
        for index, info in enumerate(inputs):
            if port_at(self.inputs, index).kind == "dims" and info.values is None:
                return None
        if self.shape is None:
            return None
        named = zip(self.shape(args, inputs), args.definition.output, strict=False)
        return [replace(info, dims=checked_dims(info.dims), name=name) for info, name in named]

    def _check_types(self, inputs: Sequence[TensorInfo]) -> None:
        first: TensorInfo | None = None  # the input whose type the other numbers must have
        for index, info in enumerate(inputs):
            kind = port_at(self.inputs, index).kind
            allowed = _ALLOWED_TYPES.get(kind, (info.meta,))
            if info.meta not in allowed:
                raise OperatorError(
                    f"{quote(info.name)} is {info.meta}, but must be "
                    f"{' or '.join(map(str, allowed))}. Feed it as array.astype(np.{allowed[0]}), "
                    "or add a Cast."
                )
            if kind in ("float", "number"):
                first = first or info
                if info.meta is not first.meta:
                    raise OperatorError(
                        f"{quote(first.name)} is {first.meta} but {quote(info.name)} is "
                        f"{info.meta}, and types cannot be mixed. Convert one of them; numpy "
                        "makes float64 unless told array.astype(np.float32)."
                    )

    def read_arguments(self, definition: OperatorDef) -> Arguments:
        """Check each argument against the schema, and refuse one that it does not have."""
        declared = {**self.fixed, **self.args}
        defaults = {name: value for name, value in declared.items() if not callable(value)}
        args = Arguments(definition, defaults)
        for name in (argument.name for argument in definition.arg):
            if name in self.fixed:
                _check_fixed(args, name, self.fixed[name])
            elif name in self.args:
                self.about[name].check(args, name)
            # A gradient operator inherits the forward one's arguments, and may need only some.
            elif name not in HINTS and not definition.is_gradient_op:
                known = suggest(name, self.args) or f" It has: {', '.join(self.args) or 'none'}."
                raise OperatorError(f"{self.name} has no argument {quote(name)}.{known}")
        return args


Entry = TypeVar("Entry")


class OperatorRegistry(Registry[Entry]):
    """A registry by operator type, which knows a type that only Caffe2 has from a misspelt one."""

    every: ClassVar[list[Registry[Any]]] = []  # all of these: schemas, classes, gradient makers...

    def __init__(self, kind: str) -> None:
        super().__init__(kind)
        self.every.append(self)

    def Get(self, key: str) -> Entry:
        if key not in self and key not in SCHEMAS and (why := why_missing(key, [], "operators")):
            raise RegistryError(f"There is no {self.kind} {quote(key)}.{why}")
        return super().Get(key)


SCHEMAS: Registry[OpSchema] = OperatorRegistry("operator")


def port_at(ports: Sequence[Port], index: int) -> Port:
    """Return the port of one input or output. Repeated ports take turns at all that are left."""
    if index < len(ports):
        return ports[index]
    repeated = [port for port in ports if port.repeated]
    return repeated[(index - len(ports)) % len(repeated)]


def _check_count(side: str, ports: Sequence[Port], count: int) -> None:
    least = sum(not port.optional for port in ports)
    most = math.inf if any(port.repeated for port in ports) else len(ports)
    if not least <= count <= most:
        allowed = f"{least} or more" if most == math.inf else f"{least} to {most}"
        names = ", ".join(port.name for port in ports) or "none"
        raise OperatorError(
            f"It takes {least if least == most else allowed} {side}(s) ({names}), "
            f"but was given {count}."
        )


def _check_fixed(args: Arguments, name: str, only: object) -> None:
    value = args.get_str(name) if isinstance(args.get(name), bytes) else args.get(name)
    if np.ravel(value).tolist() != np.ravel(np.array(only)).tolist():
        instead = "Leave it out." if only is None else f"Only {only!r} is."
        raise OperatorError(f"{name}={value!r:.80} is not supported. {instead}")


def _show(value: object) -> str:
    return quote(value) if isinstance(value, str) else f"{value:g}"
