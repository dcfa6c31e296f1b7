"""`minicaffe show`: what is in a file. For a net: its shapes and its cost, without running it."""

import argparse
import math
from collections.abc import Sequence

from minicaffe.caffe.compile.layer import LayerBuilder
from minicaffe.caffe.compile.sketch import Sketcher, is_known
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
    options.add_looking(parser)


def run(args: argparse.Namespace) -> None:
    """Print a summary of the file."""
    kind = precise_kind(args.file)
    if kind in (Kind.NET, Kind.TEXT):
        show_net(args)
    elif kind in SUMMARIES:
        summaries.refuse_net_flags(args, "operators", "input", "phase", "level", "stage")
        SUMMARIES[kind](args.file)
    else:
        raise wrong_kind(args.file, kind, "a file of Caffe's or Caffe2's")


def show_net(args: argparse.Namespace) -> None:
    """Print a row for each layer, and the totals."""
    net, phase = options.net_to_look_at(args)
    with prefixed_with_path(args.file, "", NetError):
        sketcher = Sketcher(net, phase, dict(args.input))
        plan = sketcher.plan()
    print(f"Net {quote(net.name or args.file)}, {Phase.Name(phase)} phase\n")

    rows: list[Sequence[str] | str] = [["layer", "type", "output", "parameters", "multiply-adds"]]
    for layer in plan.layers:
        cells = ["?", "?", "?"]
        if is_known(layer):
            counts = [sum(map(math.prod, layer.parameter_shapes)), multiply_adds(layer)]
            shapes = ", ".join(map(summaries.written, layer.top_shapes))
            cells = [shapes, *(f"{count:,}" if count else "" for count in counts)]
        rows.append([layer.name, layer.type, *cells])
        rows += [f"    {describe(op)}" for op in layer.operators if args.operators]
    options.print_table(rows, numbers=2)

    # A parameter that several layers share is in each one's row, but only once in the total.
    size = sum(math.prod(parameter.shape) for parameter in plan.parameters)
    cost, more = sum(map(multiply_adds, plan.layers)), " + ?" if sketcher.reasons else ""
    print(f"\n{size:,}{more} parameters; {cost:,}{more} multiply-adds in one forward pass.")
    for reason in sketcher.reasons:
        print(f"A ? is a size that depends on the {printable(reason)}")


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
