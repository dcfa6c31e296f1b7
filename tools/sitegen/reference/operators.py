"""The page of operators, from their schemas and from the registries."""

import itertools
from collections.abc import Collection, Sequence

import minicaffe.caffe
import minicaffe.cuda  # noqa: F401 (these two register operators of their own)
from minicaffe._support.arguments import make_op
from minicaffe.errors import MinicaffeError
from minicaffe.gradient import GRADIENT_MAKERS, GetGradientForOp, _no_gradient
from minicaffe.op import OPERATORS, describe
from minicaffe.schema import SCHEMAS, OpSchema, Port
from sitegen.reference.common import facts, family, source_link, table

INTRODUCTION = """\
# Operators

An operator is one step of a net. `net.Relu(["x"], ["y"])` adds one: its inputs, then its outputs,
then its arguments as keywords. [Add an operator](../how-to/add-an-operator.md) shows how to write
your own.

Below, `[X]` may be left out and `X…` may be repeated. An input is float32 or float64 unless it is
marked with [another kind](api/execution.md#minicaffe.op.Port). *In place* lists the inputs that
an output may overwrite. *Gradient* shows the operators that it adds to a backward pass when it has
no optional input or argument. *Only* marks an argument of Caffe2's that may have just that value.

"""


def ports(items: Sequence[Port]) -> str:
    """Write inputs or outputs as in a signature."""

    def one(port: Port) -> str:
        text = port.name + "…" * port.repeated + f": {port.kind}" * (port.kind != "float")
        return f"[{text}]" if port.optional else text

    return ", ".join(map(one, items))


def argument(name: str, declared: object) -> str:
    """Write an argument with its default, or with its type if it has none."""
    if not callable(declared):
        return f"`{name}={declared!r}`"
    return f"`{name}: {declared.__name__ if isinstance(declared, type) else declared}`"


def pairs(schema: OpSchema, indices: Collection[tuple[int, int]]) -> str:
    """Name pairs of an input and an output."""
    return ", ".join(
        f"`{schema.inputs[i].name}` → `{schema.outputs[j].name}`"
        for i, j in sorted(indices)
        if i < len(schema.inputs) and j < len(schema.outputs)
    )


def gradient(schema: OpSchema) -> str:
    """Say what an operator's gradient maker gives, by calling it."""
    if schema.name not in GRADIENT_MAKERS:
        return "none"
    maker = GRADIENT_MAKERS.Get(schema.name)
    if maker is _no_gradient:
        return "stops here"
    inputs, outputs = (
        [port.name for port in side if not port.optional]
        for side in (schema.inputs, schema.outputs)
    )
    for output in reversed(outputs):  # the loss, where there is one, is the last
        try:
            given = [f"{name}_grad" if name == output else None for name in outputs]
            ops = GetGradientForOp(make_op(schema.name, inputs, outputs), given).ops
        except (MinicaffeError, IndexError):
            continue
        steps = ", then ".join(f"`{describe(op)}`" for op in ops) or "passes through as it is"
        return f"{steps} ({source_link(maker)})"
    return f"depends on the arguments ({source_link(maker)})"


def is_backward(name: str) -> bool:
    """Say whether an operator is another's gradient, as ReluGradient is Relu's."""
    return "Grad" in name and name.partition("Grad")[0] in SCHEMAS


def section(name: str) -> str:
    """Describe one operator."""
    schema = SCHEMAS.Get(name)
    devices = {device: known.Get(name) for device, known in OPERATORS.items() if name in known}
    fixed = [f"`{key}={value!r}`" for key, value in schema.fixed.items() if value is not None]
    refused = [f"`{key}`" for key, value in schema.fixed.items() if value is None]
    signature = f"{name}({ports(schema.inputs)}) -> {ports(schema.outputs) or 'nothing'}"
    return f"### {name} {{#{name}}}\n\n`{signature}`\n{{ .signature }}\n\n{schema.doc}\n\n" + facts(
        {
            "Arguments": ", ".join(itertools.starmap(argument, schema.args.items())),
            "Only": ", ".join(fixed),
            "Refused": ", ".join(refused),
            "In place": pairs(schema, schema.in_place),
            "Updates": pairs(schema, schema.updates),
            "Gradient": "" if is_backward(name) else gradient(schema),
            "Devices": ", ".join(source_link(cls, device) for device, cls in devices.items()),
        }
    )


def page() -> str:
    """Describe every operator, family by family."""
    families: dict[str, list[str]] = {}
    for name in OPERATORS["CPU"]:
        cls = OPERATORS["CPU"].Get(name)
        if cls.__module__.startswith("minicaffe."):
            families.setdefault(family(cls), []).append(name)
    index, sections = [], []
    for title, names in sorted(families.items()):
        forward = [name for name in names if not is_backward(name)]
        index.append([title, ", ".join(f"[{name}](#{name})" for name in forward)])
        sections += [f"## {title}\n\n", *map(section, names)]
    return INTRODUCTION + table(["Family", "Operators"], index) + "".join(sections)
