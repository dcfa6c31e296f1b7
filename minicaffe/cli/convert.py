"""`minicaffe convert`: make an LMDB from idx files or from images, or the mean image of one."""

import argparse
import gzip
import math
import os
import random
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np

from minicaffe.caffe.io import array_to_datum
from minicaffe.cli.options import positive
from minicaffe.cli.progress import Progress
from minicaffe.errors import FileError, printable, quote, require
from minicaffe.formats import datasets
from minicaffe.formats.files import atomic_write, check_output, read_bytes
from minicaffe.formats.images import MAX_PIXELS
from minicaffe.formats.kinds import Kind, identify
from minicaffe.formats.lmdb_process import Record, take
from minicaffe.formats.stored import write_mean
from minicaffe.proto.caffe_pb2 import Datum

IdxFile = IO[bytes] | gzip.GzipFile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the three conversions."""
    kinds = parser.add_subparsers(title="conversions", metavar="KIND", required=True)

    idx = kinds.add_parser("idx", help="idx files, the format of MNIST, to an LMDB")
    idx.add_argument("images", help="the images; may be gzipped")
    idx.add_argument("labels", help="their labels; may be gzipped")
    idx.add_argument("lmdb", help="the folder to make")
    idx.set_defaults(convert=convert_idx)

    listed = kinds.add_parser("images", help="a list of images to an LMDB")
    listed.add_argument("list", help="a text file with a path and a label on each line")
    listed.add_argument("lmdb", help="the folder to make")
    listed.add_argument("--root", default="", help="the folder that the paths start from")
    for side in ("height", "width"):
        flag = f"--resize_{side}"
        listed.add_argument(flag, type=positive, default=0, metavar="N", help=f"the new {side}")
    listed.add_argument("--gray", action="store_true", help="keep one channel, not three")
    listed.add_argument("--shuffle", action="store_true", help="mix the order, the same each time")
    listed.add_argument("--encoded", action="store_true", help="store the files as they are")
    listed.set_defaults(convert=convert_images)

    mean = kinds.add_parser("mean", help="an LMDB to its mean image")
    mean.add_argument("lmdb", help="the database to read")
    mean.add_argument("output", help="the .binaryproto to write")
    mean.set_defaults(convert=convert_mean)


def run(args: argparse.Namespace) -> None:
    """Do the conversion that was chosen."""
    args.convert(args)


def convert_idx(args: argparse.Namespace) -> None:
    """Store each image of an idx file with its label."""
    with open_idx(args.images) as pixels, open_idx(args.labels) as labels:
        count, height, width = idx_header(pixels, args.images, "images", axes=3)
        (label_count,) = idx_header(labels, args.labels, "labels", axes=1)
        if count != label_count:
            raise FileError(
                f"{quote(args.images)} has {count:,} images, "
                f"but {quote(args.labels)} has {label_count:,} labels."
            )

        def records() -> Iterator[Record]:
            for index in range(count):
                datum = Datum(channels=1, height=height, width=width)
                datum.data = read_exactly(pixels, height * width, args.images)
                datum.label = read_exactly(labels, 1, args.labels)[0]
                yield b"%08d" % index, datum.SerializeToString()

        write_lmdb(args.lmdb, records(), count)


def open_idx(path: str) -> IdxFile:
    """Open an idx file, gzipped as it is published or not."""
    return gzip.open(path) if identify(path) is Kind.ARCHIVE else open(path, "rb")


def idx_header(file: IdxFile, path: str, what: str, axes: int) -> tuple[int, ...]:
    """Read the sizes that follow an idx signature: two zeros, 8 for bytes, and how many axes."""
    if read_exactly(file, 4, path) != bytes([0, 0, 8, axes]):
        raise FileError(
            f"{quote(path)} is not an idx file of {what}. Give the images first, then the labels."
        )
    shape = struct.unpack(f">{axes}I", read_exactly(file, 4 * axes, path))
    if 0 in shape or math.prod(shape[1:]) > MAX_PIXELS:
        raise FileError(f"{quote(path)} is damaged: it claims the shape {shape}.")
    return shape


def read_exactly(file: IdxFile, size: int, path: str) -> bytes:
    """Read so many bytes, or say that the file ends too soon."""
    try:
        data = file.read(size)
    except (EOFError, OSError, zlib.error) as error:
        raise FileError(f"{quote(path)} is cut short or damaged: {error}.") from error
    if len(data) < size:
        raise FileError(f"{quote(path)} is cut short.")
    return data


def convert_images(args: argparse.Namespace) -> None:
    """Store each image of a list with its label."""
    size = (args.resize_height, args.resize_width)
    if any(size) and not all(size):
        args.wrong_call("give both --resize_height and --resize_width, or neither")
    if args.encoded and (any(size) or args.gray):
        args.wrong_call("--encoded stores the files as they are: it cannot resize or make gray")
    entries = datasets.read_image_list(args.list)
    if args.shuffle:
        random.Random(0).shuffle(entries)

    def records() -> Iterator[Record]:
        for index, (name, label) in enumerate(entries):
            path = datasets.join(args.root, name)
            image = datasets.read_image(path, not args.gray, size)  # Better now than in training.
            if args.encoded:
                datum = Datum(data=read_bytes(path), label=label, encoded=True)
            else:
                datum = array_to_datum(image, label)
            yield f"{index:08d}_{name[-100:]}".encode(), datum.SerializeToString()

    write_lmdb(args.lmdb, records(), len(entries))


def write_lmdb(folder: str, records: Iterator[Record], count: int) -> None:
    """Make an LMDB, a few megabytes at a time. Its data.mdb appears only when it is whole."""
    lmdb, done = require("lmdb", extra="data"), 0
    if os.path.isfile(folder) or any(Path(folder).glob("[!.]*")):
        raise FileError(f"{quote(folder)} exists already. Remove it, or choose another name.")
    try:
        Path(folder).mkdir(exist_ok=True)
        with (
            atomic_write(Path(folder, "data.mdb")) as temporary,
            lmdb.open(str(temporary), subdir=False, lock=False, sync=False) as database,
            Progress("writing", count) as bar,
        ):
            while chunk := take(records, datasets.CHUNK_BYTES):
                # LMDB must be told how far its file may grow. A record may waste half of its room.
                used = database.info()["last_pgno"] * database.stat()["psize"]
                database.set_mapsize(used + 3 * (datasets.CHUNK_BYTES + len(chunk[-1][1])) + 2**20)
                with database.begin(write=True) as transaction:
                    transaction.cursor().putmulti(chunk, append=True)
                bar.update(done := done + len(chunk))
    except (lmdb.Error, OSError) as error:
        cause = getattr(error, "strerror", None) or printable(error)
        raise FileError(f"Cannot write {quote(folder)}: {cause}.") from error
    finally:
        with suppress(OSError):
            os.rmdir(folder)  # This removes only a folder that is empty.
    print(f"Wrote {count:,} records to {quote(folder)}.")


def convert_mean(args: argparse.Namespace) -> None:
    """Average the images of an LMDB."""
    check_output(args.output, [args.lmdb])
    examples = datasets.lmdb_pass(args.lmdb)
    total, count = next(examples)[0].astype(np.float64), 1
    for image, _ in examples:
        if image.shape != total.shape:
            raise FileError(
                f"{quote(args.lmdb)} has images of shapes {total.shape} and {image.shape}, so "
                "there is no mean image. Convert them again with a --resize_height and width."
            )
        total += image
        count += 1
    mean = total / count
    write_mean(args.output, mean)
    channels = ", ".join(f"{value:.4f}" for value in mean.mean(axis=(1, 2)))
    print(f"Wrote the mean of {count:,} images to {quote(args.output)}. By channel: {channels}.")
