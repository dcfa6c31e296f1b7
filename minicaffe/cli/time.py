"""`minicaffe time`: where a net's forward and backward passes spend their time."""

import argparse

import numpy as np

from minicaffe import observers
from minicaffe.blob import BlobStore
from minicaffe.caffe.net import Net
from minicaffe.cli import options
from minicaffe.cli.summaries import read_caffe2_net
from minicaffe.errors import MinicaffeError, NetError, check_names
from minicaffe.formats.kinds import Kind, expect, identify
from minicaffe.net import create_net
from minicaffe.proto.caffe_pb2 import Phase
from minicaffe.typemeta import Array

CAFFE2 = (Kind.CAFFE2_BINARY, Kind.CAFFE2_TEXT)


def made_up_input(text: str) -> tuple[str, Array]:
    """Parse a blob's name and shape, for argparse. Floats are random, and integers are 0."""
    kind = text[-5:] if text.endswith((":int32", ":int64")) else "float32"
    name, shape = options.named_shape(text.removesuffix(f":{kind}"))
    return name, np.random.default_rng(0).random(shape, np.float32).astype(kind)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare Caffe's flags, and those that a Caffe2 net needs."""
    options.add_model(parser, "passes to time", phase_help="by default TRAIN")
    parser.add_argument("--weights", metavar="FILE", help="a .caffemodel, or a Caffe2 init net")
    options.add_input(parser, made_up_input, "as in data=1,3,224,224 or label=64:int32")


def run(args: argparse.Namespace) -> None:
    """Print each layer's mean times, and their sum."""
    if identify(args.model) in CAFFE2:
        return time_operators(args)
    phase = Phase.Value(args.phase or "TRAIN")
    net = Net(args.model, phase, args.level, args.stage, args.weights, options.device(args.gpu))
    check_names(dict(args.input), net.inputs, "input")
    for name, values in args.input:
        net.blobs[name].reshape(*values.shape)
        net.blobs[name].data[...] = values
    times = net.time_layers(args.iterations)
    times.append(("total", sum(row[1] for row in times), sum(row[2] for row in times)))
    whole = sum(times[-1][1:]) or 1

    print(f"Mean of {args.iterations:,} passes, in milliseconds:\n")
    rows = [["layer", "forward", "backward", "share"]]
    for name, forward, backward in times:
        share = (forward + backward) / whole
        rows.append([name, f"{1000 * forward:.3f}", f"{1000 * backward:.3f}", f"{share:.1%}"])
    options.print_table(rows, numbers=3)


def time_operators(args: argparse.Namespace) -> None:
    """Print the profile of a Caffe2 net, after one run that allocates its memory."""
    if args.phase or args.stage or args.level is not None:
        args.wrong_call("--phase, --level and --stage are for a Caffe net, and this is Caffe2's")
    store, device, definition = BlobStore(), options.device(args.gpu), read_caffe2_net(args.model)
    definition.device_option.CopyFrom(device)
    if args.weights is not None:
        expect(args.weights, *CAFFE2)
        init = read_caffe2_net(args.weights)
        init.device_option.CopyFrom(device)
        create_net(init, store).Run()
    check_names(dict(args.input), {name for op in definition.op for name in op.input}, "input")
    for name, values in args.input:
        store.CreateBlob(name).feed(values, device)
    try:
        net = create_net(definition, store)
        net.Run()
    except MinicaffeError as error:
        advice = "--weights names the init net, and --input NAME=SHAPE gives an input its shape."
        raise NetError(f"{error}\n  {advice}") from error
    with observers.profile() as profile:
        for _ in range(args.iterations):
            net.Run()
    total = 1000 * sum(row.seconds for row in profile.rows) / args.iterations
    print(f"{profile}\n\nA run takes {total:.3f} ms, as the mean of {args.iterations:,}.")
