"""Tables of a prototxt's settings, from the fields of caffe.proto and the comments above them."""

import functools
import html
import re
from collections.abc import Mapping

from google.protobuf.descriptor import Descriptor, FieldDescriptor

from minicaffe.proto import caffe_pb2
from sitegen import search
from sitegen.paths import read
from sitegen.reference.common import explained

PROTO = "minicaffe/proto/caffe.proto"
MESSAGE = re.compile(r"^message (\w+) \{$(.*?)^\}", re.MULTILINE | re.DOTALL)
FIELD = re.compile(r"((?:^ *//.*\n)*) *(optional|required|repeated) [\w.]+ (\w+) =", re.MULTILINE)
# The messages that have a section of their own, by its address.
SECTIONS = {
    "ParamSpec": "layers.md#param",
    "FillerParameter": "layers.md#filler",
    "NetStateRule": "layers.md#include",
    "NetState": "layers.md#state",
    "NetParameter": "layers.md#net",
}
SOLVER = """\
# Solver settings

A *solver* file says how to train a net: `minicaffe train --solver FILE` reads one, and so does
`caffe.get_solver`. [Train on your own images](../how-to/own-images.md#train-it) has an example,
and [the specification](../spec/caffe-solvers.md) gives the formula of each type of solver.
Besides what is refused below, a solver is refused if no gradient reaches any weight of its net.
Training also stops if weights are stuck at 0, or if a BatchNorm with `use_global_stats` has no
statistics.

"""


@functools.cache
def groups(message: str) -> list[tuple[dict[str, str], str]]:
    """Return runs of fields, as names and rules, each with the comment that explains the run.

    A comment explains the field below it, and each of the next fields that it names.
    """
    found: list[tuple[dict[str, str], str]] = []
    for lines, rule, name in FIELD.findall(dict(MESSAGE.findall(read(PROTO)))[message]):
        comment = " ".join(re.sub(r"(?m)^ *//", "", lines).split())
        if not comment and found and re.search(rf"\b{name}\b", found[-1][1]):
            found[-1][0][name] = rule
        else:
            found.append(({name: rule}, comment))
    return found


def default(field: FieldDescriptor) -> str:
    """Write a field's default as a prototxt would, or nothing if it has none."""
    value = field.default_value
    if not field.has_default_value:
        return ""
    if field.enum_type is not None:
        return str(field.enum_type.values_by_number[value].name)
    if isinstance(value, bool):
        return str(value).lower()
    return f'"{value}"' if isinstance(value, str) else f"{value:g}"


def choices(field: FieldDescriptor, comment: str) -> str:
    """Say what a field may hold, leaving out each value that its comment calls refused."""
    if field.message_type is not None and field.message_type.name in SECTIONS:
        return f"See [its settings]({SECTIONS[field.message_type.name]})."
    if field.enum_type is None:
        return ""
    refusals = " ".join(re.findall(r"[^.;]*\brefused", comment))
    names = [value.name for value in field.enum_type.values]
    offered = [f"`{name}`" for name in names if not re.search(rf"\b{name}\b", refusals)]
    return f"Values: {', '.join(offered)}."


def as_markdown(comment: str) -> str:
    """Make a comment safe in a table. Only its backticks are read as Markdown."""
    parts = comment.split("`")
    parts[::2] = [re.sub(r"([*|\[$])", r"\\\1", html.escape(part, False)) for part in parts[::2]]
    return "`".join(parts)


def settings_table(
    message: Descriptor, owner: str, defaults: Mapping[str, str] = {}, without: str = "$^"
) -> str:
    """Tabulate a message's fields for `owner`, but for those that match the pattern `without`."""
    rows = []
    for rules, comment in groups(message.name):
        names, notes = [], {as_markdown(comment): None}
        for name in (name for name in rules if not re.search(without, name)):
            field = message.fields_by_name[name]
            value = defaults.get(name) or default(field)
            entry = search.marked(f"{owner.replace(' ', '.')}.{name}", name, context=owner)
            shown = f"`{name}: {value}`" if value else f"`{name}`"
            names.append(shown + entry + "…" * (rules[name] == "repeated"))
            notes[choices(field, comment)] = None
        if names:
            rows.append(["<br>".join(names), " ".join(filter(None, notes))])
    return explained(["Setting and default", "Meaning"], rows)


def solver_page() -> str:
    """Describe every setting of a solver file."""
    repeated = "A setting that is followed by … may be given several times.\n\n"
    return SOLVER + repeated + settings_table(caffe_pb2.SolverParameter.DESCRIPTOR, "solver")
