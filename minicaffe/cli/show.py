"""`minicaffe show`: what is in a file. For a net: its shapes and its cost, without running it."""

import argparse
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from minicaffe.caffe.blob import Shape
from minicaffe.caffe.compile.layer import LayerBuilder
from minicaffe.caffe.compile.sketch import best_fits, sketches, why_unknown
from minicaffe.caffe.files.prototxt import read_net
from minicaffe.caffe.files.weights import precise_kind
from minicaffe.cli import options, summaries
from minicaffe.errors import NetError, printable, quote
from minicaffe.formats.kinds import Kind, prefixed_with_path, wrong_kind
from minicaffe.op import describe
from minicaffe.proto.caffe_pb2 import Phase

SUMMARIES = {
    Kind.SOLVER: summaries.show_solver,
    Kind.WEIGHTS: summaries.show_weights,
    Kind.STATE: summaries.show_state,
    Kind.MEAN: summaries.show_mean,
    Kind.FOLDER: summaries.show_lmdb,
    Kind.CAFFE2_TEXT: summaries.show_caffe2_net,
    Kind.CAFFE2_BINARY: summaries.show_caffe2_net,
    Kind.MINIDB: summaries.show_minidb,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the file and the flags."""
    parser.add_argument("file", help="a net, weights, a solver, a state, a mean or an LMDB")
    parser.add_argument("--operators", action="store_true", help="list what each layer becomes")
    options.add_state(parser, "by default TRAIN, if the net reads data files, and else TEST")


def run(args: argparse.Namespace) -> None:
    """Print a summary of the file."""
    kind = precise_kind(args.file)
    if kind in (Kind.NET, Kind.TEXT):
        show_net(args)
    elif kind in SUMMARIES:
        summaries.warn_of_ignored(args, "operators", "phase", "level", "stage")
        SUMMARIES[kind](args.file)
    else:
        raise wrong_kind(args.file, kind, "a file of Caffe's or Caffe2's")


def show_net(args: argparse.Namespace) -> None:
    """Print a row for each layer, and the totals."""
    net = read_net(args.file)
    if args.level is not None:
        net.state.level = args.level
    phase = options.phase_to_look_at(net, args.phase)
    with prefixed_with_path(args.file, "", NetError):
        versions = sketches(net, phase, args.level, args.stage)
    print(f"Net {quote(net.name or args.file)}, {Phase.Name(phase)} phase\n")

    rows: list[Sequence[str] | str] = [["layer", "type", "output", "parameters", "multiply-adds"]]
    # What the guesses gave for the size of each parameter, and for the cost of each layer.
    # A parameter that several layers share is in each one's row, but only once in the total.
    sizes, costs = defaultdict[str, set[int]](set), list[set[int]]()
    for index, first in enumerate(versions[0].plan.layers):
        if not (fitting := best_fits(versions, index)):
            rows.append([first.name, first.type, "?", "?", "?"])
            costs.append(sizes[""])  # An empty set stands for an unknown term.
            continue
        rows.append(layer_row(list(fitting), list(fitting.values())))
        costs.append(set(map(multiply_adds, fitting)))
        for parameter in (parameter for layer in fitting for parameter in layer.parameters):
            sizes[parameter.blob].add(math.prod(parameter.shape))
        if args.operators:
            rows += [f"    {describe(op)}" for op in next(iter(fitting)).operators]
    options.print_table(rows, numbers=2)

    print(
        f"\n{total(sizes.values())} parameters; {total(costs)} multiply-adds in one forward pass."
    )
    unknown = {x.type: why for x in versions[0].plan.layers if (why := why_unknown(x.proto))}
    for kind, reason in unknown.items():
        print(f"Sizes that depend on a layer of type {quote(kind)} are shown as ?.")
        print(f"  {reason}")
    for name, reason in versions[0].absent_data:
        print(f"Sizes that only the data of {quote(name)} could tell are shown as ?.")
        print(f"  {printable(reason)}")


def layer_row(layers: Sequence[LayerBuilder], top_shapes: Sequence[Sequence[Shape]]) -> list[str]:
    """Describe a layer, given what it came to under each guess at the data."""
    return [
        layers[0].name,
        layers[0].type,
        ", ".join(map(agreed_shape, zip(*top_shapes, strict=True))),
        agreed(sum(map(math.prod, layer.parameter_shapes)) or "" for layer in layers),
        agreed(multiply_adds(layer) or "" for layer in layers),
    ]


def agreed(values: Iterable[int | str], style: str = ",") -> str:
    """Write the one value that all the guesses gave, or "?"."""
    first, *others = set(values)
    return "?" if others else first if isinstance(first, str) else format(first, style)


def agreed_shape(shapes: Sequence[Shape]) -> str:
    """Write a shape. It ends in "..." if even the number of its axes is unknown."""
    if len(set(map(len, shapes))) > 1:
        return agreed((shape[0] if shape else "" for shape in shapes), "") + " x ..."
    return " x ".join(agreed(sizes, "") for sizes in zip(*shapes, strict=True)) or "scalar"


def total(terms: Collection[set[int]]) -> str:
    """Add up the terms on which all the guesses agree."""
    known = sum(min(term) for term in terms if len(term) == 1)
    return f"{known:,}" + (" + ?" if any(len(term) != 1 for term in terms) else "")


def multiply_adds(layer: LayerBuilder) -> int:
    """Count the multiplications in a layer's matrix products, which are nearly all of its work."""
    count = 0
    for op in layer.emitted:
        if op.type in ("Conv", "ConvTranspose", "FC", "FCTransposed"):
            # Each weight is used once at each position of the output; in a deconvolution, input.
            weights = layer.shape(op.input[1])
            values = layer.shape(op.input[0] if op.type == "ConvTranspose" else op.output[0])
            channels = weights[1] if op.type == "FCTransposed" else weights[0]
            count += math.prod(weights) * math.prod(values) // max(channels, 1)
    return count
