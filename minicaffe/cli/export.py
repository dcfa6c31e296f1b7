"""`minicaffe export`: a trained net as an ONNX model, or its weights as numpy arrays."""

import argparse
import importlib.util

import numpy as np

from minicaffe import export
from minicaffe.caffe.files.weights import read_weights
from minicaffe.caffe.net import Net
from minicaffe.cli import options
from minicaffe.cli.summaries import read_caffe2_net
from minicaffe.errors import NetError, quote, require, warn
from minicaffe.export.graph import Graph
from minicaffe.export.source import Model, Source, by_layer, weights_of
from minicaffe.formats.files import check_output
from minicaffe.formats.kinds import Kind, identify
from minicaffe.proto.caffe_pb2 import TEST

TOLERANCE = 1e-3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    add = parser.add_argument
    add("out", metavar="OUT", help="the file to write: .onnx, or .npz for the weights alone")
    add("--model", metavar="FILE", help="Caffe's deploy .prototxt, or Caffe2's predict net")
    add("--weights", metavar="FILE", help="Caffe's .caffemodel, or Caffe2's init net")
    add(
        "--input",
        type=options.named_shape,
        action="append",
        default=[],
        metavar="NAME=SHAPE",
        help="give an input a shape, as in data=1,3,224,224; may be repeated",
    )
    add(
        "--output",
        type=options.comma_separated,
        default=[],
        metavar="A,B",
        help="the blobs to return, in place of the net's outputs",
    )
    options.add_state(parser)


def run(args: argparse.Namespace) -> None:
    """Write the file, and check an ONNX one against our own forward pass."""
    only_arrays = export.wants_arrays(args.out)
    if not (args.weights if only_arrays else args.model):
        args.wrong_call("a .npz file needs --weights, and a .onnx file needs --model")
    if only_arrays and (args.input or args.output):
        args.wrong_call("--input and --output are for a .onnx file")
    check_output(args.out, [args.model, args.weights])
    if only_arrays:
        if args.model:
            arrays = weights_of(open_model(args))
        else:
            layers = read_weights(args.weights)
            arrays = by_layer(
                (one.name, [b.values if b else None for b in one.blobs]) for one in layers
            )
        export.save_arrays(arrays, args.out)
        print(f"Wrote {len(arrays)} arrays to {quote(args.out)}.")
        return
    graph = Graph(Source(open_model(args), dict(args.input), args.output))
    exported = graph.to_onnx()
    export.save_onnx(exported, args.out)
    print(f"Wrote {quote(args.out)}, with {len(exported.graph.node)} nodes.\n")
    rows = []
    for side, ends in [("input", exported.graph.input), ("output", exported.graph.output)]:
        for end in ends:
            sizes = [d.dim_param or str(d.dim_value or "?") for d in end.type.tensor_type.shape.dim]
            rows.append([side, end.name, " x ".join(sizes)])
    options.print_table(rows)
    if importlib.util.find_spec("onnxruntime"):
        check(graph, exported.SerializeToString())
    else:
        print("\nIt was not checked, since onnxruntime is not installed.")


def open_model(args: argparse.Namespace) -> Model:
    """Open a Caffe net with its weights, or a Caffe2 pair."""
    if identify(args.model) in (Kind.CAFFE2_TEXT, Kind.CAFFE2_BINARY):
        if not args.weights or args.level or args.stage:
            args.wrong_call(
                "a Caffe2 net needs its init net as --weights, and has no level or stage"
            )
        return read_caffe2_net(args.weights), read_caffe2_net(args.model)
    net = Net(args.model, TEST, args.level, args.stage, args.weights)
    if net.params and not args.weights:
        args.wrong_call("this net has parameters, so it needs --weights")
    return net


def check(graph: Graph, exported: bytes) -> None:
    """Run the export in onnxruntime, and print how far each output is from ours."""
    runtime = require("onnxruntime", extra="onnx")
    try:
        session = runtime.InferenceSession(exported, providers=["CPUExecutionProvider"])
        outputs = session.run(None, graph.sample)
    except Exception as error:  # onnxruntime's errors have no base class of their own.
        raise NetError(f"The file is written, but onnxruntime cannot run it: {error}") from error
    print("\nOn a random input, onnxruntime differs from minicaffe by this share of the scale:")
    for (name, ours), theirs in zip(graph.expected.items(), outputs, strict=True):
        share = np.inf
        if ours.shape == theirs.shape:
            ours, theirs = np.nan_to_num(ours.astype(float)), np.nan_to_num(theirs.astype(float))
            share = np.abs(ours - theirs).max(initial=0) / (np.abs(ours).max(initial=0) or 1)
        options.print_table([f"  {name}: {share:.1e}"])
        if share > TOLERANCE:
            warn(f"The output {quote(name)} does not agree. Check it on your own inputs.")
