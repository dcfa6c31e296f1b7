"""Pictures of the engine's parts, and of how they are joined."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from google.protobuf.descriptor import Descriptor
from sitegen.palette import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PALE_BLUE,
    PALE_GREEN,
    PALE_GREY,
    PALE_ORANGE,
    PALE_PURPLE,
)

from drawings.canvas import Canvas
from minicaffe import caffe, core, workspace
from minicaffe.caffe.compile.translate import translate
from minicaffe.caffe.files.prototxt import read_net
from minicaffe.gradient import GRADIENT_MAKERS
from minicaffe.net import NET_TYPES, dependencies
from minicaffe.op import OPERATORS, create_operator, describe
from minicaffe.proto import caffe_pb2
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.registry import Registry


def book_map() -> str:
    """The parts of the framework, each with the number of its chapter."""
    bands = [
        (
            "Models",
            PALE_PURPLE,
            ["11 Convolution", "12 Solvers", "13 Caffe's files", "16 Transformer"],
        ),
        ("Gradients", PALE_ORANGE, ["9 Operator gradients", "10 Gradient builder"]),
        ("Execution", PALE_BLUE, ["5 Registry", "6 Operator", "7 Workspace", "8 Net"]),
        ("Data", PALE_GREEN, ["1 Tensor", "2 Blob", "3 Math", "4 Protobuf"]),
        ("Devices", PALE_GREY, ["CPU: numpy", "14 GPU: CUDA"]),
    ]
    canvas = Canvas(490, 292)
    for row, (title, fill, parts) in enumerate(bands):
        canvas.note(4, 10 + 58 * row, title, "start")
        width = 444 / len(parts)
        for index, part in enumerate(parts):
            canvas.box(4 + index * width, 21 + 58 * row, width - 8, 34, part, fill)
    canvas.arrow((452, 137), (452, 285))
    canvas.text(473, 190, "15")
    canvas.text(473, 207, "One")
    canvas.text(473, 224, "call")
    return canvas.svg()


def blobs() -> str:
    """The blobs that a counting operator holds, and what is in them."""
    store = workspace.Workspace()
    store.RunOperatorOnce(core.CreateOperator("CreateMutex", [], "lock"))
    store.FeedBlob("step", np.array([41]))
    op = create_operator(core.CreateOperator("AtomicIter", ["lock", "step"], "step"), store)
    op.Run()
    canvas = Canvas(480, 135)
    for x, title in [(52, "an operator"), (187, "its blobs"), (372, "what they hold")]:
        canvas.note(x, 12, title)
    canvas.box(4, 56, 96, 44, f"`{op.definition.type}`", PALE_BLUE)
    for index, blob in enumerate(op.input_blobs):
        y = 32 + 56 * index
        canvas.arrow((100, 72 + 12 * index), (149, y + 18))
        canvas.box(150, y, 74, 36, f'`"{blob.name}"`', PALE_GREY)
        canvas.arrow((224, y + 18), (267, y + 18))
        canvas.box(268, y, 208, 36, f"`{blob.value if index else blob.TypeName()}`", PALE_GREEN)
    return canvas.svg()


def registries() -> str:
    """A few rows of three of the engine's registries."""
    tables: list[tuple[str, Registry[Any], list[str]]] = [
        ("CPU operators", OPERATORS["CPU"], ["Conv", "FC", "Relu"]),
        ("gradient makers", GRADIENT_MAKERS, ["Conv", "FC", "Relu"]),
        ("net types", NET_TYPES, NET_TYPES.Keys()),
    ]
    canvas = Canvas(440, 170 + 28 * len(NET_TYPES.Keys()))
    for (x, y), (title, registry, keys) in zip([(5, 0), (230, 0), (118, 140)], tables, strict=True):
        canvas.note(x + 102, y + 12, title)
        for row, key in enumerate(keys):
            canvas.box(x, y + 24 + 28 * row, 75, 28, f'`"{key}"`', PALE_GREY)
            found = registry.Get(key).__name__
            canvas.box(x + 75, y + 24 + 28 * row, 130, 28, f"`{found}`", PALE_BLUE)
        if others := len(registry.Keys()) - len(keys):
            canvas.note(x + 102, y + 122, f"and {others} more")
    return canvas.svg()


def operator_parts(definition: OperatorDef) -> str:
    """Each name in a definition, and the object that it stands for once the operator exists."""
    op = create_operator(definition, workspace.current())
    rows = [
        (f'type: "{definition.type}"', "operator registry", f"class {type(op).__name__}"),
        (f'input: "{definition.input[0]}"', "store of blobs", f'Blob "{op.input_blobs[0].name}"'),
        (f'output: "{definition.output[0]}"', "made if new", f'Blob "{op.output_blobs[0].name}"'),
        ("arg: alpha", "checked by the schema", f"{op.args.get_float('alpha')}"),
        ("no device_option", "device registry", type(op.context).__name__),
    ]
    canvas = Canvas(480, 205)
    canvas.note(79, 12, "the description")
    canvas.note(406, 12, "the operator")
    for index, (name, through, found) in enumerate(rows):
        y = 28 + 34 * index
        canvas.box(4, y, 150, 34, f"`{name}`", PALE_GREY)
        canvas.arrow((159, y + 24), (331, y + 24))
        canvas.note(243, y + 12, through)
        canvas.box(336, y, 140, 34, f"`{found}`", PALE_BLUE)
    return canvas.svg()


def _dot(lines: Sequence[str], rankdir: str) -> str:
    font = 'fontname="Helvetica", fontsize=11'
    node = f'{font}, height=0.3, color="{GREY}", shape=box, style="rounded,filled"'
    return (
        f'digraph {{ rankdir={rankdir}; nodesep=0.25; ranksep=0.35; node [{node}, fillcolor="'
        f'{PALE_BLUE}"]; edge [{font}, color="{GREY}", arrowsize=0.7]; {"; ".join(lines)} }}'
    )


def meeting(nets: Sequence[core.Net]) -> str:
    """Whole nets, joined by the blobs that they read and write."""
    lines = [f'"{name}" [shape=ellipse, fillcolor="{PALE_GREEN}"]' for name in workspace.Blobs()]
    for net in nets:
        for op in net.Proto().op:
            lines += [f'"{name}" -> "net {net}"' for name in op.input]
            lines += [f'"net {net}" -> "{name}"' for name in op.output]
    return _dot(lines, "LR")


def schedule(ops: Sequence[OperatorDef]) -> str:
    """The order that a net must keep, with the reason for each wait."""
    lines = [f'{index} [label="{index}: {describe(op)}"]' for index, op in enumerate(ops)]
    for later, parents in enumerate(dependencies(ops)):
        for earlier in sorted(parents):
            colour = ORANGE
            if set(ops[earlier].output) & set(ops[later].input):
                colour = BLUE
            elif set(ops[earlier].output) & set(ops[later].output):
                colour = GREEN
            style = {BLUE: "solid", ORANGE: "dashed", GREEN: "dotted"}[colour]
            lines.append(f'{earlier} -> {later} [color="{colour}", style={style}, penwidth=1.6]')
    return _dot(lines, "TB")


def message_tree() -> str:
    """The main messages of caffe.proto, each under those that contain it."""
    wanted = {"NetState", "NetStateRule", "ParamSpec", "FillerParameter", "BlobShape", "BlobProto"}
    wanted |= {"NetParameter", "LayerParameter", "ConvolutionParameter"}

    opened: set[str] = set()

    def walk(message: Descriptor, depth: int) -> Iterator[tuple[int, str, str]]:
        if message.name in opened:
            return
        opened.add(message.name)
        fields: dict[Descriptor, list[str]] = {}
        for field in message.fields:
            if field.message_type is not None and field.message_type.name in wanted:
                fields.setdefault(field.message_type, []).append(field.name)
        for child, names in fields.items():
            yield depth, child.name, ", ".join(names[:2] + ["…"] * (len(names) > 2))
            yield from walk(child, depth + 1)

    rows = []
    for name, use in [
        ("SolverParameter", "a solver's .prototxt"),
        ("SolverState", "a .solverstate"),
        ("BlobProtoVector", "a list of arrays"),
        ("Datum", "a record of a data set"),
    ]:
        rows += [(0, name, use), *walk(caffe_pb2.DESCRIPTOR.message_types_by_name[name], 1)]
    canvas, latest = Canvas(480, 30 * len(rows) + 4), {}
    for index, (depth, name, label) in enumerate(rows):
        x, y = 4 + 20 * depth, 3 + 30 * index
        latest[depth] = y
        if depth:
            canvas.line((x - 12, latest[depth - 1] + 24), (x - 12, y + 12))
            canvas.line((x - 12, y + 12), (x, y + 12))
        fill = PALE_GREEN if name.startswith(("Blob", "Datum")) else PALE_BLUE
        canvas.box(x, y, 162, 24, f"`{name}`", fill)
        canvas.note(x + 170, y + 12, label, "start")
    return canvas.svg()


def layers(path: str) -> str:
    """Each layer of a training net, the operators that it emits, and its first top."""
    translation = translate(read_net(path), caffe.TRAIN)
    canvas = Canvas(480, 40 * len(translation.layers) + 28)
    for x, title in [(66, "layer"), (255, "operators"), (422, "shape of the top")]:
        canvas.note(x, 12, title)
    for index, layer in enumerate(translation.layers):
        y, left = 28 + 40 * index, 142.0
        canvas.box(2, y, 120, 30, f"`{layer.type}`", PALE_PURPLE)
        canvas.text(478, y + 15, layer.top_shapes[0], "end")
        if layer.operators:
            canvas.arrow((123, y + 15), (140, y + 15))
        for op in [*layer.init_operators, *layer.operators] if layer.operators else []:
            width, once = 7.5 * len(op.type) + 8, op in layer.init_operators
            canvas.box(left, y, width, 30, f"`{op.type}`", PALE_GREY if once else PALE_BLUE)
            left += width + 4
    return canvas.svg()
