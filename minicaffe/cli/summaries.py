"""What `show` prints for each kind of file that is not a Caffe net."""

import argparse
import math
from collections import Counter
from collections.abc import Iterable

import numpy as np
from google.protobuf import text_format
from google.protobuf.message import DecodeError, EncodeError

from minicaffe.caffe.files import prototxt, weights
from minicaffe.cli.options import print_table
from minicaffe.db import read_records
from minicaffe.errors import FileError, quote
from minicaffe.formats import datasets
from minicaffe.formats.files import read_bytes
from minicaffe.formats.kinds import Kind, expect, prefixed_with_path
from minicaffe.formats.serialization import records_to_values
from minicaffe.formats.stored import read_mean
from minicaffe.op import describe
from minicaffe.proto.caffe2_pb2 import NetDef
from minicaffe.proto.caffe_pb2 import NetParameter


def refuse_net_flags(args: argparse.Namespace, *flags: str) -> None:
    """Refuse a flag that only a Caffe net has a use for."""
    for flag in filter(vars(args).get, flags):
        args.wrong_call(f"--{flag} is for a Caffe net, and {quote(args.file)} is not one")


def written(shape: Iterable[int]) -> str:
    """Write a shape as 64 x 1 x 28 x 28."""
    return " x ".join(map(str, shape)) or "scalar"


def show_solver(path: str) -> None:
    """Print each setting that a solver file gives."""
    solver = prototxt.read_solver(path)
    print(f"Solver of type {quote(solver.type)}, for {solver.max_iter:,} iterations\n")
    for net in (solver.net_param, solver.train_net_param, *solver.test_net_param):
        if net.layer:  # A net that is written inside the solver would fill pages.
            net.CopyFrom(NetParameter(name=f"{net.name} ({len(net.layer)} layers)".strip()))
    lines = text_format.MessageToString(solver, as_utf8=True).splitlines()
    print_table(lines)


def show_weights(path: str) -> None:
    """Print the shapes and the range of each layer's parameters."""
    layers = weights.read_weights(path)
    print(f"Weights of {len(layers)} layers\n")
    rows = [["layer", "type", "shapes", "parameters", "lowest", "highest"]]
    count = 0
    for layer in layers:
        arrays = [blob.values for blob in layer.blobs if blob is not None]
        size = sum(array.size for array in arrays)
        count += size
        # numpy's own min and max, unlike Python's, let no NaN slip by.
        ends = np.array([end for a in arrays if a.size for end in (a.min(), a.max())] or [0])
        shapes = ", ".join(written(array.shape) for array in arrays)
        rows.append(
            [layer.name, layer.type, shapes, f"{size:,}", f"{ends.min():.3g}", f"{ends.max():.3g}"]
        )
    print_table(rows, numbers=3)
    print(f"\n{count:,} parameters.")


def show_state(path: str) -> None:
    """Print where a run had got to."""
    state = weights.read_state(path)
    size = sum(blob.values.size for blob in state.history)
    print(f"Solver state at iteration {state.iteration:,}, with the weights {quote(state.weights)}")
    print(f"Its history has {len(state.history)} blobs and {size:,} values.")


def show_mean(path: str) -> None:
    """Print a mean image's shape, and what `mean_value` would stand in for it."""
    mean = read_mean(path)
    channels = ", ".join(f"{value:.4f}" for value in mean.mean(axis=(1, 2), dtype=float))
    print(f"Mean image of shape {written(mean.shape)}. By channel: {channels}.")


def show_lmdb(path: str) -> None:
    """Print how many examples a database has, and what the first is like."""
    images, labels = next(datasets.lmdb_pass(path))
    count, shape = sum(map(len, datasets.lmdb_chunks(path))), written(images.shape[1:])
    print(f"LMDB of {count:,} records. The first is {shape}, with label {labels[0]}.")


def read_caffe2_net(path: str) -> NetDef:
    """Read a NetDef from text or from bytes."""
    net = NetDef()
    try:
        if expect(path, Kind.CAFFE2_BINARY, Kind.CAFFE2_TEXT) is Kind.CAFFE2_TEXT:
            prototxt.parse(path, net)
            return NetDef.FromString(net.SerializeToString())  # which limits the nesting
        return NetDef.FromString(read_bytes(path))
    except (DecodeError, EncodeError) as error:
        raise FileError(
            f"{quote(path)} is cut short, damaged, or nested more than 100 levels deep."
        ) from error


def show_caffe2_net(path: str) -> None:
    """Print each operator, and the shape of each blob that is filled."""
    net = read_caffe2_net(path)
    print(f"Caffe2 net {quote(net.name or path)}, of {len(net.op):,} operators\n")
    filled = 0
    for op in net.op:
        shapes = [arg.ints for arg in op.arg if arg.name == "shape" and "Fill" in str(op.type)]
        filled += sum(map(math.prod, shapes))
        print(describe(op), *map(written, shapes), sep="  ")
    counts = Counter(op.type for op in net.op).most_common()
    print_table(["", ", ".join(f"{count} {op_type}" for op_type, count in counts) + "."])
    if filled:
        print(f"It fills {filled:,} values.")


def show_minidb(path: str) -> None:
    """Print the blobs of a checkpoint, or else how many records a data set has."""
    is_tensor = [b"#%" in key for key, _ in read_records("minidb", path)]  # as in "conv1_w#%0"
    print(f"Caffe2 minidb of {len(is_tensor):,} records")
    if any(is_tensor):
        with prefixed_with_path(path):
            blobs = records_to_values(read_records("minidb", path))
        arrays = {name: x for name, (x, _) in blobs.items() if isinstance(x, np.ndarray)}
        rows = [[name, str(x.dtype), written(x.shape)] for name, x in arrays.items()]
        print_table(["", ["blob", "type", "shape"], *rows])
