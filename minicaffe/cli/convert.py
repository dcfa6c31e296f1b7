"""`minicaffe convert`: make an LMDB from idx files or from images, or the mean image of one."""

import argparse
import gzip
import math
import os
import random
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from minicaffe.caffe.io import array_to_datum
from minicaffe.cli.options import positive
from minicaffe.cli.progress import Progress
from minicaffe.errors import FileError, printable, quote, require
from minicaffe.formats import datasets
from minicaffe.formats.files import atomic_write, check_output, read_bytes
from minicaffe.formats.images import MAX_PIXELS
from minicaffe.formats.kinds import Kind, identify
from minicaffe.formats.lmdb_process import take
from minicaffe.formats.stored import write_mean
from minicaffe.proto.caffe_pb2 import Datum
from minicaffe.typemeta import Array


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
    images, labels = read_idx(args.images, "images", 3), read_idx(args.labels, "labels", 1)
    count, label_count = int(next(images)[0]), int(next(labels)[0])
    if count != label_count:
        raise FileError(
            f"{quote(args.images)} has {count:,} images, "
            f"but {quote(args.labels)} has {label_count:,} labels."
        )
    datums = (array_to_datum(x[None], y.item()) for x, y in zip(images, labels, strict=True))
    write_lmdb(args.lmdb, (("", datum) for datum in datums), count)


def read_idx(path: str, what: str, axes: int) -> Iterator[Array]:
    """Yield the shape of an idx file, gzipped as it is published or not, and then each item."""
    try:
        with (gzip.open if identify(path) is Kind.ARCHIVE else open)(path, "rb") as file:
            if file.read(4) != bytes([0, 0, 8, axes]):  # The 8 stands for bytes.
                raise FileError(
                    f"{quote(path)} is not an idx file of {what}. Give the images first."
                )
            count, *shape = struct.unpack(f">{axes}I", file.read(4 * axes))
            if not (count and 0 < math.prod(shape) <= MAX_PIXELS):
                raise FileError(f"{quote(path)} is damaged: it claims the shape {(count, *shape)}.")
            yield np.array([count, *shape])
            for _ in range(count):
                yield np.frombuffer(file.read(math.prod(shape)), np.uint8).reshape(shape)
    except (EOFError, OSError, ValueError, struct.error, zlib.error) as error:
        raise FileError(f"{quote(path)} is cut short or damaged.") from error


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

    def record(name: str, label: int) -> tuple[str, Datum]:
        path = datasets.join(args.root, name)
        image = datasets.read_image(path, not args.gray, size)  # Better to fail now than later.
        if args.encoded:
            return f"_{name[-100:]}", Datum(data=read_bytes(path), label=label, encoded=True)
        return f"_{name[-100:]}", array_to_datum(image, label)

    write_lmdb(args.lmdb, (record(*entry) for entry in entries), len(entries))


def write_lmdb(folder: str, datums: Iterable[tuple[str, Datum]], count: int) -> None:
    """Make an LMDB, whole or not at all. A key is a datum's number and then its text."""
    records = (
        (f"{index:08d}{text}".encode(), datum.SerializeToString())
        for index, (text, datum) in enumerate(datums)
    )
    lmdb, done = require("lmdb", extra="data"), 0
    if os.path.isfile(folder) or any(Path(folder).glob("[!.]*")):
        raise FileError(f"{quote(folder)} exists already. Remove it, or choose another name.")
    try:
        Path(folder).mkdir(exist_ok=True)
        with (
            atomic_write(Path(folder, "data.mdb")) as temporary,
            lmdb.open(bytes(temporary), subdir=False, lock=False, sync=False) as database,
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
    total, count = np.zeros(next(datasets.lmdb_pass(args.lmdb))[0].shape[1:]), 0
    for images, _ in datasets.lmdb_pass(args.lmdb):
        if images.shape[1:] != total.shape:
            raise FileError(
                f"{quote(args.lmdb)} has images of shapes {total.shape} and {images.shape[1:]}, so "
                "there is no mean image. Convert them again with a --resize_height and width."
            )
        total += images.sum(axis=0, dtype=float)
        count += len(images)
    mean = total / count
    write_mean(args.output, mean)
    channels = ", ".join(f"{value:.4f}" for value in mean.mean(axis=(1, 2)))
    print(f"Wrote the mean of {count:,} images to {quote(args.output)}. By channel: {channels}.")
