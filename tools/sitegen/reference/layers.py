"""The page of Caffe's layers, from their registry and from caffe.proto."""

import ast
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator

from minicaffe.caffe.compile.layer import ABSENT, LAYERS, Count
from minicaffe.proto import caffe_pb2
from minicaffe.schema import SCHEMAS
from sitegen import search
from sitegen.reference.common import Code, facts, family, source_link, table
from sitegen.reference.settings import settings_table

INTRODUCTION = """\
# Layers

A layer is one block of a Caffe prototxt. It reads blobs, its *bottoms*, and writes blobs, its
*tops*. minicaffe turns each layer into [operators](operators.md), and
`minicaffe show FILE --operators` prints which. Any other type is refused by name, as are
[those of Caffe's that are absent](#absent).

Each setting is shown with its default, if it has one. One that is followed by … may be given
several times. [Settings that layers share](#shared) come after the layers.

"""
DEFAULT = re.compile(r"^Default: `(\w+): (.+)`\.$", re.MULTILINE)  # in a layer's docstring
# Each anchor, title and message of the settings that belong to no one type of layer.
SHARED = [
    ("layer", "Every layer", caffe_pb2.LayerParameter.DESCRIPTOR),
    ("param", "A `param` block", caffe_pb2.ParamSpec.DESCRIPTOR),
    ("filler", "A filler", caffe_pb2.FillerParameter.DESCRIPTOR),
    ("include", "An `include` or `exclude` rule", caffe_pb2.NetStateRule.DESCRIPTOR),
    ("net", "The net", caffe_pb2.NetParameter.DESCRIPTOR),
    ("state", "A net's `state`", caffe_pb2.NetState.DESCRIPTOR),
]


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


def is_refused(function: Code) -> bool:
    """Say whether a layer is registered only so that its refusal can give advice."""
    return (function.__doc__ or "").startswith("Refused")


def section(name: str) -> str:
    """Describe one type of layer."""
    layer = LAYERS.Get(name)
    words = dict.fromkeys(words_in(layer.function))
    doc = inspect.getdoc(layer.function) or ""
    settings = ""
    for field in caffe_pb2.LayerParameter.DESCRIPTOR.fields:
        if f".{field.name}" in words and field.name.endswith("_param") and field.message_type:
            owner, defaults = f"{name} {field.name}", dict(DEFAULT.findall(doc))
            settings += (
                f"In `{field.name}`:\n\n{settings_table(field.message_type, owner, defaults)}"
            )
    emitted = [f"[{word}](operators.md#{word})" for word in words if word in SCHEMAS]
    description = f"{DEFAULT.sub('', doc).strip()} ({source_link(layer.function)})"
    known = {
        "Blobs": f"bottoms: {count(layer.bottoms)}; tops: {count(layer.tops)}",
        "Loss": "its first top counts with weight 1" if layer.loss else "",
        "May emit": ", ".join(emitted),
    }
    entry = search.marked(name, name, f"L.{name}", f"layers.{name}", f"caffe.layers.{name}")
    return f"### {name} {entry}\n\n{description}\n\n{facts(known)}{settings}"


def shared_settings() -> str:
    """Describe the settings that any layer, or the net itself, may have."""
    text = "## Settings that layers share {#shared}\n\n"
    for anchor, title, message in SHARED:
        text += f"### {title} {{#{anchor}}}\n\n"
        text += settings_table(message, anchor, without="_param$")
    return text


def absent() -> str:
    """List the layers of stock Caffe that are refused, with the advice of those that give some."""
    names = ", ".join(f"`{name}`{search.marked(name, name, context='absent')}" for name in ABSENT)
    text = (
        f"## Absent layers {{#absent}}\n\nCaffe has these, and minicaffe does not: {names}. "
        "[Add a layer](../how-to/add-a-layer.md) shows how to supply one.\n\n"
    )
    for name in LAYERS:
        if is_refused(function := LAYERS.Get(name).function):
            *_, advice = words_in(function)  # the message of its error
            text += f"### {name} {{#{name}}}\n\n{advice}\n\n"
    return text


def page() -> str:
    """Describe every layer, family by family."""
    families: dict[str, list[str]] = {}
    for name in LAYERS:
        function = LAYERS.Get(name).function
        if function.__module__.startswith("minicaffe.") and not is_refused(function):
            families.setdefault(family(function), []).append(name)
    index, sections = [], []
    for title, names in sorted(families.items()):
        index.append([title, ", ".join(f"[{name}](#{name})" for name in names)])
        sections += [f"## {title}\n\n", *map(section, names)]
    overview = INTRODUCTION + table(["Family", "Layers"], index)
    return overview + "".join(sections) + absent() + shared_settings()
