"""An operator's schema in words, for `help`, the generated stubs and the reference page."""

import textwrap
from collections.abc import Iterator, Sequence

from minicaffe.schema import Arg, OpSchema, Port


def call_line(schema: OpSchema) -> str:
    """Write an operator's inputs and outputs: "Conv(X, W, [b]) -> Y"."""

    def port(p: Port) -> str:
        text = p.name + "…" * p.repeated + f": {p.kind}" * (p.kind != "float")
        return f"[{text}]" if p.optional else text

    inputs, outputs = (", ".join(map(port, side)) for side in (schema.inputs, schema.outputs))
    return f"{schema.name}({inputs}) -> {outputs or 'nothing'}"


def argument_rows(schema: OpSchema) -> Iterator[tuple[Sequence[str], str, str]]:
    """Yield names, default and meaning. Arguments that are declared alike share a row."""
    for name, arg in schema.about.items():
        names = [other for other, its in schema.about.items() if its is arg]
        if name == names[0]:
            yield names, "" if callable(arg.default) else repr(arg.default), _meaning(arg)


def _meaning(arg: Arg) -> str:
    subject = "Each" if arg.default in (list[int], list[float]) else "It"
    allowed = f" {subject} must be {arg.allowed()}." if arg.allowed() else ""
    unless = f" Give this or `{'` or `'.join(arg.unless)}`." if arg.unless else ""
    return arg.meaning + allowed + unless


def description(schema: OpSchema) -> str:
    """Return the docstring of `net.SomeOp`."""
    rows = (
        f"- `{'`, `'.join(names)}`{f' ({default})' if default else ''}: {meaning}".rstrip(": ")
        for names, default, meaning in argument_rows(schema)
    )
    arguments = "\n".join(textwrap.fill(row, 90, subsequent_indent="  ") for row in rows)
    return "\n\n".join(filter(None, [call_line(schema), schema.doc, arguments]))
