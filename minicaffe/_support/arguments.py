"""An operator's arguments, on their way into an `OperatorDef` and out again."""

import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from minicaffe.errors import OperatorError, quote
from minicaffe.proto.caffe2_pb2 import Argument, OperatorDef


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


def _decode(text: str | bytes) -> str:
    return text.decode(errors="replace") if isinstance(text, bytes) else text
