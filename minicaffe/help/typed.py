"""What lets editors and notebooks see the operators, which `__getattr__` finds only when called.

Type checkers read typed.pyi instead of this file. tools/generate_stubs.py writes it from the
schemas: a method for each operator, and the keywords that each `brew` helper passes on.
"""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from keyword import iskeyword
from typing import Any

from minicaffe.help.describing import description
from minicaffe.schema import SCHEMAS, OpSchema


class Operators:
    """The base of all that have the operators as methods."""

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *SCHEMAS})


class NetOperators(Operators):
    """The same, with the few whose names `ModelHelper` uses for methods of its own."""


_described: dict[str, tuple[OpSchema, str, Signature]] = {}


def described(function: Callable[..., Any], op_type: str) -> Callable[..., Any]:
    """Give a function that adds an operator that operator's name, description and keywords."""
    schema = SCHEMAS.Get(op_type)
    if op_type not in _described or _described[op_type][0] is not schema:
        _described[op_type] = schema, description(schema), _signature(schema)
    _, function.__doc__, vars(function)["__signature__"] = _described[op_type]
    function.__name__ = function.__qualname__ = op_type
    return function


def _signature(schema: OpSchema) -> Signature:
    general = signature(lambda inputs, outputs=None, **options: None)
    inputs, outputs, options = general.parameters.values()
    keywords = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None if callable(default) else default)
        for name, default in schema.args.items()
        if name.isidentifier() and not iskeyword(name) and name not in general.parameters
    ]
    return Signature([inputs, outputs, *keywords, options])


def __getattr__(name: str) -> object:
    """The tables of keywords exist only for type checkers. At run time each is `Any`."""
    if name.startswith("_"):
        raise AttributeError(name)
    return Any
