"""`minicaffe test`: the mean of a net's outputs over some batches."""

import argparse

from minicaffe.caffe.net import Net
from minicaffe.cli import options
from minicaffe.cli.progress import Progress
from minicaffe.proto.caffe_pb2 import TEST


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare Caffe's flags."""
    options.add_model(parser, "batches to score")
    parser.add_argument("--weights", required=True, metavar="FILE", help="the .caffemodel")


def run(args: argparse.Namespace) -> None:
    """Print the mean of each output of the TEST net."""
    net = Net(args.model, TEST, args.level, args.stage, args.weights, options.device(args.gpu))
    options.require_data(net, args.model)
    with Progress("testing", args.iterations) as bar:
        means = net.score(args.iterations, bar.update)
    print(f"Mean of {args.iterations:,} batches:")
    for name, mean in means.items():
        print(" ", options.scores({name: mean}))
