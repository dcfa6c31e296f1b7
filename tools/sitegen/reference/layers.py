"""The page of Caffe's layers, from their registry and from caffe.proto."""

import ast
import inspect
import sys
import textwrap
from collections.abc import Iterator

from google.protobuf.descriptor import FieldDescriptor

from minicaffe.caffe.layer import LAYERS, Count
from minicaffe.proto.caffe_pb2 import LayerParameter
from minicaffe.schema import SCHEMAS
from sitegen.reference.common import Code, facts, family, source_link, table

INTRODUCTION = """\
# Layers

A layer is one block of a Caffe prototxt. It reads blobs, its *bottoms*, and writes blobs, its
*tops*. minicaffe turns each layer into [operators](operators.md), and
`minicaffe show FILE --operators` prints which. A type that is not listed here is refused by name;
[Add a layer](../how-to/add-a-layer.md) shows how to supply it.

Each group of settings links to its message in `caffe.proto`, which explains the fields.

"""


def count(allowed: Count) -> str:
    """Write how many bottoms or tops a layer takes."""
    if isinstance(allowed, int):
        return str(allowed)
    return f"{allowed[0]} or more" if allowed[1] is None else f"{allowed[0]} to {allowed[1]}"


def words_in(function: Code) -> Iterator[str]:
    """Yield the strings and the ".attributes" in a function, and in the helpers that it calls."""
    tree = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    assert isinstance(tree, ast.FunctionDef)
    module = vars(sys.modules[function.__module__])
    for node in (node for statement in tree.body for node in ast.walk(statement)):
        match node:
            case ast.Constant(value=str(word)):
                yield word
            case ast.Attribute(attr=word):
                yield f".{word}"
            case ast.Name(id=name) if inspect.isfunction(helper := module.get(name)):
                if helper.__module__ == function.__module__ and helper is not function:
                    yield from words_in(helper)


def setting(field: FieldDescriptor) -> str:
    """Write a field with its default, as a prototxt would."""
    if not field.has_default_value:
        return f"`{field.name}`"
    value = field.default_value
    if field.enum_type is not None:
        value = field.enum_type.values_by_number[value].name
    elif isinstance(value, float):
        value = f"{value:g}"
    elif isinstance(value, bool):
        value = str(value).lower()
    elif isinstance(value, str):
        value = f'"{value}"'
    return f"`{field.name}: {value}`"


def is_refused(function: Code) -> bool:
    """Say whether a layer is registered only so that its refusal can give advice."""
    return (function.__doc__ or "").startswith("Refused")


def section(name: str) -> str:
    """Describe one type of layer."""
    layer = LAYERS.Get(name)
    if is_refused(layer.function):
        *_, advice = words_in(layer.function)  # the message of its error
        return f"### {name} {{#{name}}}\n\n{advice}\n\n"
    words = dict.fromkeys(words_in(layer.function))
    settings = {}
    for field in LayerParameter.DESCRIPTOR.fields:
        if f".{field.name}" in words and field.name.endswith("_param") and field.message_type:
            group = f"[[minicaffe/proto/caffe.proto {field.message_type.name}|{field.name}]]"
            settings[group] = ", ".join(map(setting, field.message_type.fields))
    emitted = [f"[{word}](operators.md#{word})" for word in words if word in SCHEMAS]
    description = f"{inspect.getdoc(layer.function)} ({source_link(layer.function)})"
    return f"### {name} {{#{name}}}\n\n{description}\n\n" + facts(
        {
            "Blobs": f"bottoms: {count(layer.bottoms)}; tops: {count(layer.tops)}",
            "Loss": "its first top counts with weight 1" if layer.loss else "",
            **settings,
            "May emit": ", ".join(emitted),
        }
    )


def page() -> str:
    """Describe every layer, family by family."""
    families: dict[str, list[str]] = {}
    for name in LAYERS:
        function = LAYERS.Get(name).function
        if function.__module__.startswith("minicaffe."):
            title = "Refused" if is_refused(function) else family(function)
            families.setdefault(title, []).append(name)
    index, sections = [], []
    for title, names in sorted(families.items(), key=lambda item: (item[0] == "Refused", item)):
        index.append([title, ", ".join(f"[{name}](#{name})" for name in names)])
        sections += [f"## {title}\n\n", *map(section, names)]
    return INTRODUCTION + table(["Family", "Layers"], index) + "".join(sections)
