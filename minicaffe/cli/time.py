"""`minicaffe time`: where a net's forward and backward passes spend their time."""

import argparse

from minicaffe.caffe.net import Net
from minicaffe.cli import options
from minicaffe.proto.caffe_pb2 import Phase

__all__: list[str] = []


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare Caffe's flags."""
    options.add_model(parser, "passes to time", phase_help="by default TRAIN")


def run(args: argparse.Namespace) -> None:
    """Print each layer's mean times, and their sum."""
    with options.device(args.gpu):
        net = Net(args.model, Phase.Value(args.phase or "TRAIN"), args.level, args.stage)
    times = net.time_layers(args.iterations)
    times.append(("total", sum(row[1] for row in times), sum(row[2] for row in times)))
    whole = sum(times[-1][1:]) or 1

    print(f"Mean of {args.iterations:,} passes, in milliseconds:\n")
    rows = [["layer", "forward", "backward", "share"]]
    for name, forward, backward in times:
        share = (forward + backward) / whole
        rows.append([name, f"{1000 * forward:.3f}", f"{1000 * backward:.3f}", f"{share:.1%}"])
    options.print_table(rows, numbers=3)
