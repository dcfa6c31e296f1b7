"""Flags and output that several commands share."""

import argparse
import importlib
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from minicaffe.caffe.files.prototxt import read_net
from minicaffe.caffe.net import Net
from minicaffe.context import create_context
from minicaffe.errors import BlobError, FileError, prefixed, printable, quote
from minicaffe.proto.caffe2_pb2 import PROTO_CUDA, DeviceOption
from minicaffe.proto.caffe_pb2 import NetParameter, NetState, Phase
from minicaffe.tensor import checked_dims
from minicaffe.typemeta import Array


def positive(text: str) -> int:
    """Parse a count, for argparse."""
    if not (text.isdecimal() and 0 < int(text) < 2**31):
        raise argparse.ArgumentTypeError(f"{quote(text)} is not a whole number above 0")
    return int(text)


def gpu_number(text: str) -> int:
    """Parse the number of a GPU, for argparse."""
    if not (text.isdecimal() and int(text) < 2**31):
        raise argparse.ArgumentTypeError(f"minicaffe runs on one GPU, such as 0, not {quote(text)}")
    return int(text)


def level(text: str) -> int:
    """Parse a net's level, for argparse."""
    return NetState(level=int(text)).level  # which refuses one that is too large


def comma_separated(text: str) -> list[str]:
    """Parse a list, for argparse."""
    return [item for item in text.split(",") if item]


# The settings of a flag that takes a list: "a,b", or "a" and then "b".
SEVERAL: Any = {"type": comma_separated, "action": "extend", "default": [], "metavar": "A,B"}


def named_shape(text: str) -> tuple[str, tuple[int, ...]]:
    """Parse "data=1,3,224,224" or "data=1x3x224x224", for argparse."""
    name, _, sizes = text.rpartition("=")
    if not name:
        raise argparse.ArgumentTypeError(f"write NAME=SHAPE, as in data=1,3,8,8, not {quote(text)}")
    try:
        return name, checked_dims(map(positive, re.split("[,x]", sizes)))
    except BlobError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def imported(name: str) -> object:
    """Import a Python file, or a module by its dotted name, for argparse."""
    is_file = name.endswith(".py")
    sys.path.insert(0, str(Path(name).parent.resolve() if is_file else Path.cwd()))
    try:
        return importlib.import_module(Path(name).stem if is_file else name)
    except Exception as error:
        raise argparse.ArgumentTypeError(prefixed(error, f"{quote(name)}: ")) from error


def add_gpu(parser: argparse.ArgumentParser) -> None:
    """Add --gpu."""
    parser.add_argument("--gpu", type=gpu_number, metavar="N", help="run on this GPU")


def add_state(parser: argparse.ArgumentParser, phase_help: str = "") -> None:
    """Add the flags that choose among a file's layers; --phase too, if it has a help text."""
    if phase_help:
        parser.add_argument("--phase", type=str.upper, choices=["TRAIN", "TEST"], help=phase_help)
    layers = "run this file or module, which defines your own layers; may be given several times"
    parser.add_argument("--layers", type=imported, action="append", metavar="FILE.py", help=layers)
    parser.add_argument("--level", type=level, metavar="N", help="the net's level")
    parser.add_argument("--stage", help="the net's stages", **SEVERAL)


def add_input(parser: argparse.ArgumentParser, parse: Callable[[str], object], more: str) -> None:
    """Add --input, which may be given several times."""
    text = f"the shape of an input, {more}"
    add = parser.add_argument
    add("--input", type=parse, action="append", default=[], metavar="NAME=SHAPE", help=text)


def add_looking(parser: argparse.ArgumentParser) -> None:
    """Add the flags of a command that looks at a net and does not run it."""
    add_input(parser, named_shape, "or of absent data, as in data=64,1,28,28")
    add_state(parser, "by default TRAIN, if the net reads data files, and else TEST")


def add_model(parser: argparse.ArgumentParser, counted: str, phase_help: str = "") -> None:
    """Add the flags of a command that runs one net a number of times."""
    parser.add_argument("--model", required=True, metavar="FILE", help="the net's definition")
    parser.add_argument(
        "--iterations", type=positive, default=50, metavar="N", help=f"{counted}; by default 50"
    )
    add_gpu(parser)
    add_state(parser, phase_help)


def device(gpu: int | None) -> DeviceOption:
    """Return the GPU that --gpu names, or else the CPU. An absent GPU is an error."""
    option = DeviceOption() if gpu is None else DeviceOption(device_type=PROTO_CUDA, device_id=gpu)
    create_context(option)
    return option


def net_to_look_at(args: argparse.Namespace) -> tuple[NetParameter, Phase.ValueType]:
    """Read a net, and put it in the state that the flags ask for."""
    net = read_net(args.file)
    net.state.MergeFrom(NetState(level=args.level, stage=args.stage))
    reads_files = any(layer.type in ("Data", "ImageData", "HDF5Data") for layer in net.layer)
    return net, Phase.Value(args.phase or ("TRAIN" if reads_files else "TEST"))


def require_data(net: Net, path: str) -> None:
    """Refuse a net with an Input layer, which would hold zeros throughout."""
    if net.inputs:
        raise FileError(
            f"{quote(path)} has no data to run on: its input {quote(net.inputs[0])} "
            "is for a program to fill. Give the definition that has data layers."
        )


def scores(outputs: Mapping[str, Array]) -> str:
    """Write a net's outputs on one line. Of a large one, write only the mean."""

    def written(values: Array) -> str:
        if values.size > 10:
            return f"{values.mean():.6g} (the mean of {values.size:,} values)"
        return " ".join(f"{value:.6g}" for value in values.flat)

    return ", ".join(f"{printable(name)} {written(values)}" for name, values in outputs.items())


def print_table(rows: Sequence[Sequence[str] | str], numbers: int = 0) -> None:
    """Print aligned columns, the last `numbers` to the right. A row that is a string spans all."""
    cells = [[Text(printable(cell)) for cell in row] for row in rows if not isinstance(row, str)]
    table, console = Table.grid(padding=(0, 2)), Console(width=2**20)  # Nothing is cut or wrapped.
    for index in reversed(range(len(cells[0]) if cells else 0)):
        table.add_column(justify="right" if index < numbers else "left")
    for texts in cells:
        table.add_row(*texts)
    lines = iter("".join(segment.text for segment in console.render(table)).split("\n"))
    for row in rows:
        print(printable(row) if isinstance(row, str) else next(lines).rstrip())
