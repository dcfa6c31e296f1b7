"""`minicaffe export`: a trained net as an ONNX model, or its weights as numpy arrays."""

import argparse
import math
import os

import numpy as np

from minicaffe import export, passes
from minicaffe.caffe.compile.layer import LayerError
from minicaffe.caffe.compile.translate import layers_in_state, translate
from minicaffe.caffe.files.prototxt import read_net
from minicaffe.caffe.files.weights import read_weights
from minicaffe.caffe.net import Net
from minicaffe.cli import options
from minicaffe.cli.summaries import read_caffe2_net
from minicaffe.errors import FileError, check_names, quote
from minicaffe.export.check import write_checked
from minicaffe.export.graph import check_size
from minicaffe.export.source import Model, Source, by_layer, caffe_outputs, cut, weights_of
from minicaffe.formats.files import check_output
from minicaffe.formats.kinds import Kind, identify, prefixed_with_path
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.proto.caffe_pb2 import TEST, NetParameter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the flags."""
    add = parser.add_argument
    add("out", metavar="OUT", help="the file to write: .onnx, or .npz for the weights alone")
    add("--model", metavar="FILE", help="Caffe's deploy .prototxt, or Caffe2's predict net")
    add("--weights", metavar="FILE", help="Caffe's .caffemodel, or Caffe2's init net")
    options.add_input(parser, options.named_shape, "as in data=1,3,224,224; may be repeated")
    add("--output", help="the blobs to return, in place of the net's outputs", **options.SEVERAL)
    for flag, example, meaning in [
        ("--type", "ids=int64", "give an input a type"),
        ("--free", "data=batch,,height,width", "name the axes of an input that may have any size"),
    ]:
        add(flag, type=named, action="append", default=[], metavar=example, help=meaning)
    add("--fixed", action="store_true", help="leave no axis free unless --free names it")
    add("--constant", action="append", default=[], metavar="NAME", help="keep this blob as it is")
    options.add_state(parser)


def named(text: str) -> tuple[str, str]:
    """Parse NAME=VALUE, for argparse."""
    name, value = text.rsplit("=", 1)
    return name, value


def run(args: argparse.Namespace) -> None:
    """Write the file, and say what is in it."""
    only_arrays = export.wants_arrays(args.out)
    if not (args.weights if only_arrays else args.model):
        args.wrong_call("a .npz file needs --weights, and a .onnx file needs --model")
    if only_arrays and any([args.input, args.output, args.type, args.free, args.constant]):
        args.wrong_call("the flags about inputs and outputs are for a .onnx file")
    for kind in (kind for _, kind in args.type if kind not in np.sctypeDict):
        args.wrong_call(f"{quote(kind)} is not a type such as int64 or float32")
    check_output(args.out, [args.model, args.weights])
    if only_arrays:
        if args.model:
            arrays = weights_of(open_model(args, whole=True))
        else:
            layers = read_weights(args.weights)
            arrays = by_layer(
                (one.name, [b.values if b else None for b in one.blobs]) for one in layers
            )
        export.save_arrays(arrays, args.out)
        print(f"Wrote {len(arrays)} arrays to {quote(args.out)}.")
        return
    model = open_model(args, whole=False)
    source = Source(model, dict(args.input) | dict.fromkeys(args.constant), args.output)
    free = {name: axes.split(",") for name, axes in args.free} if args.free or args.fixed else None
    graph, shares = write_checked(source, args.out, dict(args.type), free)
    print(f"Wrote {quote(args.out)}, with {len(graph.node)} nodes.\n")
    rows = []
    for side, ends in [("input", graph.input), ("output", graph.output)]:
        for end in ends:
            sizes = [d.dim_param or str(d.dim_value or "?") for d in end.type.tensor_type.shape.dim]
            rows.append([side, end.name, " x ".join(sizes)])
    options.print_table(rows)
    print("\nOn random inputs, onnxruntime differs from minicaffe by this share of the scale:")
    options.print_table([f"  {name}: {shares[name]:.1e}" for name in source.outputs])


def open_model(args: argparse.Namespace, whole: bool) -> Model:
    """Open a Caffe2 pair, or a Caffe net with its weights: `whole`, or what ONNX needs of it."""
    if identify(args.model) in (Kind.CAFFE2_TEXT, Kind.CAFFE2_BINARY):
        if not args.weights or args.level or args.stage:
            args.wrong_call("a Caffe2 net needs --weights, and has no level or stage")
        check_size(os.path.getsize(args.weights))
        return read_caffe2_net(args.weights), read_caffe2_net(args.model)
    proto = read_net(args.model)
    layers = layers_in_state(proto, TEST, args.level or 0, args.stage)
    tops = [top for layer in layers for top in layer.top]
    args.output = args.output or caffe_outputs(layers)
    check_names([*dict(args.input), *args.output], tops)
    # The net is cut before it is loaded, since a layer that is cut off may need absent data.
    steps = [OperatorDef(input=layer.bottom, output=layer.top) for layer in layers]
    cut(steps, dict(args.input))
    part = NetParameter()
    for name, shape in dict(args.input).items():
        part.layer.add(name=name, type="Input", top=[name]).input_param.shape.add(dim=shape)
    for index in range(len(steps)) if whole else passes.needed(steps, args.output):
        if layers[index].type in ("Data", "ImageData", "HDF5Data", "MemoryData") and not whole:
            raise FileError(
                f"The outputs need the data layer {quote(layers[index].name)}. Export the deploy "
                "net, or leave that layer out with --input NAME=SHAPE and --output NAME."
            )
        part.layer.append(layers[index])
        layer = part.layer[-1]
        layer.top[:] = steps[index].output
        del layer.include[:], layer.exclude[:]
    with prefixed_with_path(args.model, kind=LayerError):
        parameters = translate(part).parameters
    if parameters and not args.weights:
        args.wrong_call("this net has parameters, so it needs --weights")
    check_size(0 if whole else sum(4 * math.prod(one.shape) for one in parameters))
    net = Net(part, TEST, weights=args.weights if parameters else None)
    net.inputs = [name for name in tops if name in net.inputs]  # in the file's order
    return net
