"""Write minicaffe/help/typed.pyi, which tells type checkers and editors about the operators.

Run it after changing a built-in operator's schema, or a signature in `brew` or `optimizer`:

    python tools/generate_stubs.py
"""

import inspect
import textwrap
from collections.abc import Callable, Iterable
from pathlib import Path

from minicaffe import brew, optimizer
from minicaffe.help.describing import description
from minicaffe.schema import HINTS, SCHEMAS, Arg, OpSchema

STUB = Path(__file__).parents[1] / "minicaffe" / "help" / "typed.pyi"
HEADER = '''\
# Written by tools/generate_stubs.py from the operators' schemas. Do not edit.
# ruff: noqa
# fmt: off
from collections.abc import Callable, Iterable
from math import inf
from typing import Any, Literal, SupportsFloat, SupportsIndex, TypeAlias, TypedDict, Unpack

import numpy as np

from minicaffe.blob import BlobName
from minicaffe.core import BlobReference
from minicaffe.proto.caffe2_pb2 import Argument, DeviceOption

Names: TypeAlias = BlobName | Iterable[Any]  # mypy takes [blob, "w"] for a list of objects
Outputs: TypeAlias = Names | int | None
# None leaves an argument out.
Int: TypeAlias = SupportsIndex | None
Flag: TypeAlias = SupportsIndex | np.bool_ | None
Float: TypeAlias = SupportsFloat | None
Text: TypeAlias = str | bytes | None
Ints: TypeAlias = Iterable[SupportsIndex] | None
Floats: TypeAlias = Iterable[SupportsFloat] | None
Texts: TypeAlias = Iterable[str | bytes] | None

def described(function: Callable[..., Any], op_type: str) -> Callable[..., Any]: ...

class Options(TypedDict, total=False):
    """What every operator takes. Those from `algo` on are Caffe2's hints, which change nothing."""
    name: str
    control_input: Names | None
    device_option: DeviceOption | None
    arg: Iterable[Argument]
    engine: str | None
    random_seed: int | None
'''
TYPES: dict[object, str] = {int: "Int", bool: "Flag", float: "Float", str: "Text"}
TYPES |= {list[int]: "Ints", list[float]: "Floats", list[str]: "Texts"}
# Net has a method Python of its own, and ModelHelper has these two.
NET_ONLY = ("Iter", "TensorProtosDBInput")


def keywords(schema: OpSchema) -> dict[str, str]:
    """Give the type of each keyword that an operator takes, beyond those that all take."""

    def annotation(arg: Arg) -> str:
        # Choices are not Literal: a program may well hold its policy in a variable of type str.
        return TYPES.get(arg.default if callable(arg.default) else type(arg.default), "object")

    fixed = [name for name, only in schema.fixed.items() if only is not None and name not in HINTS]
    types = {name: annotation(arg) for name, arg in schema.about.items()}
    return types | dict.fromkeys(fixed, "object")


def result(schema: OpSchema) -> str:
    """Give the type of what adding an operator returns, which follows its number of outputs."""
    if any(port.optional or port.repeated for port in schema.outputs):
        return "Any"
    blobs = ["BlobReference"] * len(schema.outputs)
    return f"tuple[{', '.join(blobs)}]" if len(blobs) > 1 else (blobs or ["None"])[0]


def method(schema: OpSchema) -> str:
    """Write the stub of `net.SomeOp`."""
    named = [
        f"{name}: {kind} = {'...' if callable(default) else repr(default)}"
        for name, kind in keywords(schema).items()
        for default in [schema.args.get(name, object)]
    ]
    parameters = ["self", "inputs: Names = ...", "outputs: Outputs = None", *["*"][: len(named)]]
    listed = ", ".join([*parameters, *named, "**options: Unpack[Options]"])
    doc = textwrap.indent(description(schema).replace("\\", "\\\\"), " " * 8).lstrip()
    return f'    def {schema.name}({listed}) -> {result(schema)}:\n        """{doc}\n        """\n'


def table(name: str, functions: Iterable[Callable[..., object]], fields: dict[str, str]) -> str:
    """Write the keywords that some functions pass on, less those that they name themselves."""
    named = {name for function in functions for name in inspect.signature(function).parameters}
    if "kernel" in named:  # then that is the only way to give one
        named |= {key for key in fields if key.startswith("kernel")}
    lines = [f"    {key}: {kind}\n" for key, kind in fields.items() if key not in named]
    return f"\nclass {name}(Options, total=False):\n" + ("".join(lines) or "    ...\n")


def tables() -> Iterable[str]:
    """Write a table for each `Unpack[typed.SomeOp]` in brew, and one for the optimizers."""
    for function in (getattr(brew, name) for name in brew.__all__):
        if annotation := function.__annotations__.get("arguments"):
            op_type = annotation.removeprefix("Unpack[typed.").removesuffix("]")
            yield table(op_type, [function], keywords(SCHEMAS.Get(op_type)))
    schedule = keywords(SCHEMAS.Get("LearningRate"))
    del schedule["base_lr"]
    schedule |= dict.fromkeys(optimizer._UNSUPPORTED, "Literal[False, 0] | None")
    yield table("LearningRate", [], schedule)


def stub() -> str:
    """Return the text of the whole file."""
    names = [name for name in SCHEMAS if SCHEMAS.Get(name).built_in and not name.startswith("_")]
    methods = {name: method(SCHEMAS.Get(name)) for name in names if name != "Python"}
    net_only = [methods.pop(name) for name in NET_ONLY]
    hints = [f"    {name}: object\n" for name in sorted(HINTS)]
    classes = ["\nclass Operators:\n", *methods.values(), "\nclass NetOperators(Operators):\n"]
    return "".join([HEADER, *hints, *tables(), *classes, *net_only])


if __name__ == "__main__":
    STUB.write_text(stub(), encoding="utf-8", newline="\n")
