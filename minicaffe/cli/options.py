"""Flags and output that several commands share."""

import argparse
import importlib
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich.cells import cell_len

from minicaffe.caffe import mode
from minicaffe.errors import BlobError, prefixed, printable, quote
from minicaffe.proto import caffe_pb2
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
    return caffe_pb2.NetState(level=int(text)).level  # which refuses one that is too large


def comma_separated(text: str) -> list[str]:
    """Parse a list, for argparse."""
    return [item for item in text.split(",") if item]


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
    parser.add_argument(
        "--layers",
        type=imported,
        action="append",
        metavar="FILE.py",
        help="run this file or module, which defines your own layers; may be given several times",
    )
    parser.add_argument("--level", type=level, metavar="N", help="the net's level")
    parser.add_argument(
        "--stage",
        type=comma_separated,
        action="extend",
        default=[],
        metavar="A,B",
        help="the net's stages",
    )


def add_model(parser: argparse.ArgumentParser, counted: str, phase_help: str = "") -> None:
    """Add the flags of a command that runs one net a number of times."""
    parser.add_argument("--model", required=True, metavar="FILE", help="the net's definition")
    parser.add_argument(
        "--iterations", type=positive, default=50, metavar="N", help=f"{counted}; by default 50"
    )
    add_gpu(parser)
    add_state(parser, phase_help)


@contextmanager
def device(gpu: int | None) -> Iterator[None]:
    """Make nets on the GPU that --gpu names, if it names one. An absent GPU is an error."""
    if gpu is None:
        yield
        return
    mode.set_device(gpu)
    try:
        mode.set_mode_gpu()
        yield
    finally:
        mode.set_device(0)
        mode.set_mode_cpu()


def phase_to_look_at(net: caffe_pb2.NetParameter, asked: str | None) -> caffe_pb2.Phase.ValueType:
    """Return the phase that was asked for. By default, a net that reads data is for training."""
    if asked:
        return caffe_pb2.Phase.Value(asked)
    reads_files = any(layer.type in ("Data", "ImageData", "HDF5Data") for layer in net.layer)
    return caffe_pb2.TRAIN if reads_files else caffe_pb2.TEST


def scores(outputs: Mapping[str, Array]) -> str:
    """Write a net's outputs on one line. Of a large one, write only the mean."""

    def written(values: Array) -> str:
        if values.size > 10:
            return f"{values.mean():.6g} (the mean of {values.size:,} values)"
        return " ".join(f"{value:.6g}" for value in values.flat)

    return ", ".join(f"{printable(name)} {written(values)}" for name, values in outputs.items())


def print_table(rows: Sequence[Sequence[str] | str], numbers: int = 0) -> None:
    """Print aligned columns, the last `numbers` to the right. A row that is a string spans all."""
    cells = [[printable(cell) for cell in row] for row in rows if not isinstance(row, str)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in rows:
        if isinstance(row, str):
            print(printable(row))
            continue
        padded = []
        for index, cell in enumerate(map(printable, row)):
            gap = " " * (widths[index] - cell_len(cell))
            padded.append(gap + cell if index >= len(row) - numbers else cell + gap)
        print("  ".join(padded).rstrip())
