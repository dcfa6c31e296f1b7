"""The page of operators, from their schemas and from the registries."""

from collections.abc import Collection

import minicaffe.caffe
import minicaffe.cuda  # noqa: F401 (these two register operators of their own)
from minicaffe.errors import MinicaffeError
from minicaffe.gradient import GRADIENT_MAKERS, GetGradientForOp, _no_gradient
from minicaffe.help.describing import argument_rows, call_line
from minicaffe.op import FAST_OPERATORS, OPERATORS, describe, make_op
from minicaffe.schema import SCHEMAS, OpSchema
from sitegen import search
from sitegen.reference.common import explained, facts, family, source_link, table

INTRODUCTION = """\
# Operators

An operator is one step of a net. `net.Relu(["x"], ["y"])` adds one: its inputs, then its outputs,
then its arguments as keywords. [Add an operator](../how-to/add-an-operator.md) shows how to write
your own.

Below, `[X]` may be left out and `X…` may be repeated. An input is float32 or float64 unless it is
marked with [another kind](api/execution.md#minicaffe.op.Port). *In place* lists the inputs that
an output may overwrite. *Gradient* shows the operators that it adds to a backward pass when it has
no optional input or argument. *Only* marks an argument of Caffe2's that may have just that value.
*Tuned on* names the devices where a faster stand-in runs in place of the linked class, unless
you call `minicaffe.use_fast_paths(False)`. Every operator also takes `name`, `device_option`,
`random_seed`, `engine` and `control_input`. Caffe2's tuning hints, such as `use_cudnn`, change
nothing. Any other argument that it does not know is refused.

"""


def arguments(schema: OpSchema) -> str:
    """Make the table of an operator's arguments."""
    rows = [
        [", ".join(f"`{name}`" for name in names), default and f"`{default}`", meaning]
        for names, default, meaning in argument_rows(schema)
    ]
    return explained(["Argument", "Default", "Meaning"], rows) if rows else ""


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
        steps = ", then ".join(f"[`{describe(op)}`](#{op.type})" for op in ops)
        link = "" if "<" in maker.__qualname__ else f" ({source_link(maker)})"
        return (steps or "passes through as it is") + link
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
    tuned = {device: fast.Get(name) for device, fast in FAST_OPERATORS.items() if name in fast}
    heading = (
        f"### {name} {search.marked(name, name, f'net.{name}', f'model.net.{name}')}\n\n"
        f"`{call_line(schema)}`\n{{ .signature }}\n\n{schema.doc}\n\n"
    )
    about = {
        "Only": ", ".join(fixed),
        "Refused": ", ".join(refused),
        "In place": pairs(schema, schema.in_place),
        "Updates": pairs(schema, schema.updates),
        "Gradient": gradient(schema),
        "Devices": ", ".join(source_link(written(cls), device) for device, cls in devices.items()),
        "Tuned on": ", ".join(tuned),
    }
    if not is_backward(name):
        return heading + arguments(schema) + facts(about)
    forward = name.partition("Grad")[0]
    shared = f"those of [{forward}](#{forward})" if schema.args else ""
    return heading + facts({"Arguments": shared} | about | {"Only": "", "Gradient": ""})


def written(cls: type) -> type:
    """Return a class, or its base if it was made from a row of a table and so has no source."""
    return cls.__mro__[1] if "row" in vars(cls) else cls


def page() -> str:
    """Describe every operator, family by family."""
    families: dict[str, list[str]] = {}
    for name in OPERATORS["CPU"]:
        cls = written(OPERATORS["CPU"].Get(name))
        if cls.__module__.startswith("minicaffe.") and not name.startswith("_"):
            families.setdefault(family(cls), []).append(name)
    index, sections = [], []
    for title, names in sorted(families.items()):
        forward = [name for name in names if not is_backward(name)]
        index.append([title, ", ".join(f"[{name}](#{name})" for name in forward)])
        sections += [f"## {title}\n\n", *map(section, names)]
    return INTRODUCTION + table(["Family", "Operators"], index) + "".join(sections)
