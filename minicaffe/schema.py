"""OpSchema: what an operator takes and gives, known without running it.

A schema is checked twice. Wiring and arguments are checked when the operator is created. Types and
shapes are checked by `infer`, which also works out the outputs' shapes: the engine calls it
whenever an input changes shape, and so can anyone who wants the shapes of a net that never runs.
An operator's body therefore checks almost nothing, and every device shares the same rules.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar

import numpy as np

from minicaffe import errors
from minicaffe._support.arguments import Arguments
from minicaffe._support.caffe2_names import why_missing
from minicaffe.errors import OperatorError, RegistryError, quote, suggest
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.registry import Registry
from minicaffe.tensor import checked_dims
from minicaffe.typemeta import FLOAT32, FLOAT64, INT32, INT64, TypeMeta

__all__ = ["OpSchema", "Arg", "Port", "TensorInfo", "same_as_input", "SCHEMAS"]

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

    The limits hold for a number, or for each number of a list. `unless` names arguments that take
    this one's place if they are set.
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

    def check(self, args: Arguments, name: str) -> str:
        """Refuse a value of another type, or one that is not allowed. Return a warning, or ""."""
        value = args.get_as(name, self.default if callable(self.default) else type(self.default))
        for other in filter(args.has, self.unless):
            is_flag = isinstance(args.defaults.get(other), bool)
            if not is_flag or args.get(other):
                instead = 0 if is_flag else args.get(other)  # a 0 beside a flag means "unset"
                harmless = set(np.ravel(value)) == set(np.ravel(instead))
                return "" if harmless else f"ignores {name}, since {other} is given."
        for item in np.ravel(value).tolist() if self.allowed() else ():
            too_small = self.least is not None and not item >= self.least
            too_large = self.below is not None and not item < self.below
            if too_small or too_large or item not in (self.choices or [item]):
                raise OperatorError(f"{name} must be {self.allowed()}, not {_show(item)}.")
        return ""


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
    `updates` those that must be.
    """

    name: str
    inputs: Sequence[Port]
    outputs: Sequence[Port]
    args: Mapping[str, object] = field(default_factory=dict)
    fixed: Mapping[str, int | str | None] = field(default_factory=dict)
    in_place: Collection[tuple[int, int]] = ()
    updates: Collection[tuple[int, int]] = ()
    shape: ShapeFunction | None = None
    touches_files: bool = False
    doc: str = ""
    about: Mapping[str, Arg] = field(init=False, compare=False)

    def __post_init__(self) -> None:
        about = {name: arg if isinstance(arg, Arg) else Arg(arg) for name, arg in self.args.items()}
        vars(self).update(about=about, args={name: arg.default for name, arg in about.items()})

    def verify(self, definition: OperatorDef) -> Arguments:
        """Check an operator's wiring and arguments, and return the arguments."""
        self.check_counts(definition)
        self.check_in_place(definition)
        return self.read_arguments(definition, warn=not definition.is_gradient_op)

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

    def read_arguments(self, definition: OperatorDef, warn: bool) -> Arguments:
        """Check each argument against the schema, and warn of unknown ones if asked to."""
        declared = {**self.fixed, **self.args}
        defaults = {name: value for name, value in declared.items() if not callable(value)}
        args = Arguments(definition, defaults)
        for name in (argument.name for argument in definition.arg):
            problem = ""
            if name in self.fixed:
                _check_fixed(args, name, self.fixed[name])
            elif name in self.args:
                problem = self.about[name].check(args, name)
            elif warn and name not in HINTS:
                nearest = suggest(name, self.args)
                problem = f"has no argument {quote(name)}, and ignores it.{nearest}"
            if warn and problem:
                errors.warn(f"{self.name} {problem}")
        return args


Entry = TypeVar("Entry")


class OperatorRegistry(Registry[Entry]):
    """A registry by operator type, which knows a type that only Caffe2 has from a misspelt one."""

    def Get(self, key: str) -> Entry:
        if key not in SCHEMAS and (why := why_missing(key, [], "operators")):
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


def _check_fixed(args: Arguments, name: str, only: int | str | None) -> None:
    value = args.get_str(name) if isinstance(args.get(name), bytes) else args.get(name)
    if any(item != only for item in np.ravel(value).tolist() or [value]):
        instead = "Leave it out." if only is None else f"Only {only!r} is."
        raise OperatorError(f"{name}={value!r:.80} is not supported. {instead}")


def _show(value: object) -> str:
    return quote(value) if isinstance(value, str) else f"{value:g}"
