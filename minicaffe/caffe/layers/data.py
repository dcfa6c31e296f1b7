"""The layers that read files: Data, ImageData and HDF5Data.

Each becomes two operators. One runs once and puts a reader into a blob; the other, NextBatch,
takes a batch from that reader on every forward pass. A layer function looks at the first example
only, to learn the shapes of its tops.
"""

import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from minicaffe._support import datasets
from minicaffe.caffe.blob import Shape
from minicaffe.caffe.compile.layer import Layer, LayerError, layer_type
from minicaffe.caffe.files.upgrade import TRANSFORM_FIELDS
from minicaffe.caffe.files.weights import read_mean
from minicaffe.errors import FileError, MinicaffeWarning, MissingExtraError, quote
from minicaffe.op import Port, PortableOperator, operator
from minicaffe.operators.batches import Example, Reader
from minicaffe.proto.caffe_pb2 import DataParameter, ImageDataParameter

__all__: list[str] = []

READER = [Port("reader", "object")]


@dataclass
class Guess:
    """A shape to assume for an example that cannot be read, and the layers that assumed it."""

    shape: Shape
    excuses: dict[Layer, str] = field(default_factory=dict)


# Set by those who only want to look at a net. Otherwise absent data is an error.
guess: ContextVar[Guess | None] = ContextVar("guess", default=None)


@layer_type("Data", bottoms=0, tops=(1, 2), differentiable=False)
def data(layer: Layer) -> None:
    """Batches of images and labels from an LMDB."""
    settings, transform = layer.proto.data_param, layer.proto.transform_param
    if transform.force_color and transform.force_gray:
        raise LayerError("It may have force_color or force_gray, but not both.")
    color = True if transform.force_color else False if transform.force_gray else None

    def first_shape() -> Shape:
        if settings.backend != DataParameter.LMDB:
            raise FileError(
                f"Its backend, written or by default, is LEVELDB. {datasets.NO_LEVELDB}."
            )
        return next(datasets.lmdb_pass(settings.source, color))[0].shape

    # Should the data be absent, its mean may still tell its shape.
    known: Shape = (len(transform.mean_value) if len(transform.mean_value) > 1 else 0, 0, 0)
    with suppress(FileError):
        known = read_mean(transform.mean_file).shape
    shape = look(layer, first_shape, known)
    emit_images(layer, settings, shape, "OpenLMDB", color=color)


@layer_type("ImageData", bottoms=0, tops=2, differentiable=False)
def image_data(layer: Layer) -> None:
    """Batches of images and labels from a list of files."""
    settings = layer.proto.image_data_param
    root, color = settings.root_folder, settings.is_color
    size = (settings.new_height, settings.new_width)
    if any(size) and not all(size):
        raise LayerError("It needs both new_height and new_width, or neither.")

    examples = datasets.listed_examples(settings.source, root, color, size)
    shape = look(layer, lambda: next(examples)[0].shape, known=(3 if color else 1, *size))
    emit_images(
        layer,
        settings,
        shape,
        "OpenImageList",
        root=root,
        color=color,
        size=size,
        shuffle=settings.shuffle,
        random_skip=settings.rand_skip,
    )


@layer_type("HDF5Data", bottoms=0, tops=(1, None), differentiable=False)
def hdf5_data(layer: Layer) -> None:
    """Batches of rows from HDF5 files: each top is the dataset of its name."""
    settings, names = layer.proto.hdf5_data_param, list(layer.proto.top)
    if layer.proto.HasField("transform_param"):
        raise LayerError(
            "HDF5Data transforms nothing. Store the values as the net should see them."
        )

    def row_shape(index: int) -> Shape:
        first_file = datasets.read_lines(settings.source)[0][1]
        return datasets.hdf5_shapes(first_file, names)[index][1:]

    shapes = [look(layer, partial(row_shape, index)) for index in range(len(names))]
    reader = layer.temporary("reader")
    layer.emit_init(
        "OpenHDF5", [], [reader], source=settings.source, names=names, shuffle=settings.shuffle
    )
    emit_batches(layer, reader, settings.batch_size, shapes)


@layer_type("WindowData", bottoms=(0, None), tops=(0, None))
def window_data(layer: Layer) -> None:
    """Refused."""
    raise LayerError(
        "minicaffe does not have WindowData. Cut the windows out beforehand, list them with their "
        "labels, and read them with ImageData."
    )


@layer_type("Python", bottoms=(0, None), tops=(0, None))
def python(layer: Layer) -> None:
    """Refused: a model file must not be able to run code."""
    raise LayerError(
        "minicaffe never imports code that a file names. To supply data, use an Input or "
        "MemoryData layer. To compute, register a type from your own program with caffe.layer_type."
    )


def look(layer: Layer, read_shape: Callable[[], Shape], known: Shape = ()) -> Shape:
    """Return the shape of an example. In `known`, which a guess must respect, 0 is unknown."""
    try:
        return read_shape()
    except (FileError, MissingExtraError) as error:
        if (assumed := guess.get()) is None:
            raise
        assumed.excuses[layer] = str(error)
        if not known:
            return assumed.shape
        return tuple(
            size or other for size, other in zip(known, (*assumed.shape, 1, 1), strict=False)
        )


def emit_images(
    layer: Layer,
    settings: DataParameter | ImageDataParameter,
    shape: Shape,
    opener: str,
    **arguments: object,
) -> None:
    """Emit the two operators of a layer whose images have this shape before they are cropped."""
    transform = layer.proto.transform_param
    if transform.mean_file and transform.mean_value:
        raise LayerError("It may have a mean_file or a mean_value, but not both.")
    if len(transform.mean_value) not in (0, 1, shape[0]):
        raise LayerError(
            f"It has {len(transform.mean_value)} mean_value for {shape[0]} channel(s)."
        )
    for name in (name for name in TRANSFORM_FIELDS if settings.HasField(name)):
        message = f"Layer {quote(layer.name)}: {name} counts only in transform_param, as in Caffe."
        warnings.warn(message, MinicaffeWarning, stacklevel=1)

    reader = layer.temporary("reader")
    mean_file = transform.mean_file or None
    layer.emit_init(opener, [], [reader], source=settings.source, mean_file=mean_file, **arguments)
    crop = transform.crop_size
    emit_batches(
        layer,
        reader,
        settings.batch_size,
        [(shape[0], crop, crop) if crop else shape, ()][: len(layer.tops)],
        scale=transform.scale,
        mean_values=list(transform.mean_value) or None,
        crop_size=crop,
        random_crop=layer.training,
        mirror=transform.mirror,
    )


def emit_batches(
    layer: Layer, reader: str, batch_size: int, shapes: list[Shape], **transform: object
) -> None:
    """Emit the operator that fills the tops, given the shapes of one example's values."""
    if batch_size == 0:
        raise LayerError("It needs a batch_size of 1 or more.")
    batches = [(batch_size, *shape) for shape in shapes]
    layer.emit_source("NextBatch", [reader], batches, batch_size=batch_size, **transform)


class OpenReader(PortableOperator):
    """What the operators that open data have in common."""

    @abstractmethod
    def examples(self, source: str) -> Iterator[Example]:
        """Start at the beginning of the data."""

    def shuffler(self) -> np.random.Generator | None:
        """Return the generator to shuffle with, if there is to be shuffling."""
        return self.context.rng if self.args.get_bool("shuffle") else None

    def run(self) -> None:
        source = self.args.get_str("source")
        mean = read_mean(self.args.get_str("mean_file")) if self.args.has("mean_file") else None
        self.output_blobs[0].Reset(Reader(source, partial(self.examples, source), mean))


@operator(
    "OpenLMDB",
    inputs=[],
    outputs=READER,
    args={"source": str, "mean_file": str, "color": bool},
    touches_files=True,
)
class OpenLMDB(OpenReader):
    """Make a reader of the images and labels in an LMDB, for NextBatch.

    `color` decodes encoded images to three channels or to one; without it they keep their own.
    """

    def examples(self, source: str) -> Iterator[Example]:
        color = self.args.get_bool("color") if self.args.has("color") else None
        return datasets.lmdb_examples(source, color)


@operator(
    "OpenImageList",
    inputs=[],
    outputs=READER,
    args={
        "source": str,
        "mean_file": str,
        "root": "",
        "color": True,
        "size": list[int],
        "shuffle": False,
        "random_skip": 0,
    },
    touches_files=True,
)
class OpenImageList(OpenReader):
    """Make a reader of the images and labels that a text file lists, for NextBatch.

    Images are resized to `size`, a height and a width. Fewer than `random_skip` are skipped first.
    """

    def examples(self, source: str) -> Iterator[Example]:
        root, color = self.args.get_str("root"), self.args.get_bool("color")
        height, width = self.args.get_ints("size") if self.args.has("size") else (0, 0)
        skip = int(self.context.rng.integers(self.args.get_int("random_skip") or 1))
        return datasets.listed_examples(source, root, color, (height, width), self.shuffler(), skip)


@operator(
    "OpenHDF5",
    inputs=[],
    outputs=READER,
    args={"source": str, "names": list[str], "shuffle": False},
    touches_files=True,
)
class OpenHDF5(OpenReader):
    """Make a reader of the rows of some datasets in a list of HDF5 files, for NextBatch."""

    def examples(self, source: str) -> Iterator[Example]:
        return datasets.hdf5_examples(source, self.args.get_strs("names"), self.shuffler())
