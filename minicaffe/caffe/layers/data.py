"""The layers that read files: Data, ImageData and HDF5Data.

Each becomes two operators. One runs once and puts a reader into a blob; the other, NextBatch,
takes a batch from that reader on every forward pass. A layer function looks at the first example
only, to learn the shapes of its tops.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial

from minicaffe.caffe.blob import Shape
from minicaffe.caffe.compile.layer import LayerBuilder, LayerError, layer_type
from minicaffe.caffe.files.upgrade import TRANSFORM_FIELDS
from minicaffe.errors import FileError, MissingExtraError
from minicaffe.formats import datasets
from minicaffe.formats.stored import read_mean
from minicaffe.proto.caffe_pb2 import DataParameter, ImageDataParameter, LayerParameter


@layer_type("Data", bottoms=0, tops=(1, 2), differentiable=False)
def data(layer: LayerBuilder) -> None:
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
        return tuple(next(datasets.lmdb_pass(settings.source, color))[0][0].shape)

    # Should the data be absent, its mean may still tell its shape.
    known: Shape = (len(transform.mean_value) if len(transform.mean_value) > 1 else 0, 0, 0)
    with suppress(FileError):
        known = read_mean(transform.mean_file).shape
    shape = example_shape(layer, first_shape, known)
    emit_images(layer, settings, shape, "OpenLMDB", color=color)


@layer_type("ImageData", bottoms=0, tops=2, differentiable=False)
def image_data(layer: LayerBuilder) -> None:
    """Batches of images and labels from a list of files."""
    settings = layer.proto.image_data_param
    root, color = settings.root_folder, settings.is_color
    size = (settings.new_height, settings.new_width)
    if any(size) and not all(size):
        raise LayerError("It needs both new_height and new_width, or neither.")

    def first_shape() -> Shape:
        name, _ = datasets.read_image_list(settings.source)[0]
        return datasets.read_image(datasets.join(root, name), color, size).shape

    shape = example_shape(layer, first_shape, known=(3 if color else 1, *size))
    order = {"shuffle": settings.shuffle, "random_skip": settings.rand_skip}
    emit_images(layer, settings, shape, "OpenImageList", root=root, color=color, size=size, **order)


@layer_type("HDF5Data", bottoms=0, tops=(1, None), differentiable=False)
def hdf5_data(layer: LayerBuilder) -> None:
    """Batches of rows from HDF5 files: each top is the dataset of its name, as it is stored."""
    settings, names = layer.proto.hdf5_data_param, list(layer.proto.top)

    def row_shape(index: int) -> Shape:
        return datasets.hdf5_shapes(datasets.hdf5_files(settings.source)[0], names)[index][1:]

    shapes = [example_shape(layer, partial(row_shape, index)) for index in range(len(names))]
    reader, shuffle = layer.temporary("reader"), settings.shuffle
    layer.emit_init("OpenHDF5", [], [reader], source=settings.source, names=names, shuffle=shuffle)
    emit_batches(layer, reader, settings.batch_size, shapes)


@layer_type("WindowData", bottoms=(0, None), tops=(0, None))
def window_data(layer: LayerBuilder) -> None:
    """Refused."""
    raise LayerError(
        "minicaffe does not have WindowData. Cut the windows out beforehand, list them with their "
        "labels, and read them with ImageData."
    )


def files_read(layers: Iterable[LayerParameter]) -> Iterator[str]:
    """Yield the files and folders that some layers read, and "" for those that they lack."""
    for layer in layers:
        images, tables = layer.image_data_param, layer.hdf5_data_param.source
        yield from (layer.data_param.source, layer.transform_param.mean_file, images.source, tables)
        with suppress(FileError):  # A list that cannot be read names no files.
            if tables:
                yield from datasets.hdf5_files(tables)
            for name, _ in datasets.read_image_list(images.source) if images.source else []:
                yield datasets.join(images.root_folder, name)


def example_shape(layer: LayerBuilder, read_shape: Callable[[], Shape], known: Shape = ()) -> Shape:
    """Read the shape of an example. For a net that is only shown, the data may be absent.

    `known` has the sizes that the layer's settings tell, and 0 for each of the others.
    """
    try:
        return read_shape()
    except (FileError, MissingExtraError):
        known = (*known[:1], *(side or layer.proto.transform_param.crop_size for side in known[1:]))
        if not (layer.scope.looking and known and all(known)):
            raise
        return known


def emit_images(
    layer: LayerBuilder,
    settings: DataParameter | ImageDataParameter,
    shape: Shape,
    opener: str,
    **arguments: object,
) -> None:
    """Emit the two operators of a layer whose images have this shape before they are cropped."""
    transform = layer.proto.transform_param
    for name, channels in [("force_color", 3), ("force_gray", 1)]:
        if getattr(transform, name) and shape[0] != channels:
            raise LayerError(f"{name} is for encoded records. Its data has {shape[0]} channel(s).")
    if transform.mean_file and transform.mean_value:
        raise LayerError("It may have a mean_file or a mean_value, but not both.")
    if len(transform.mean_value) not in (0, 1, shape[0]):
        raise LayerError(
            f"It has {len(transform.mean_value)} mean_value for {shape[0]} channel(s)."
        )
    for name in (field.name for field, _ in settings.ListFields()):
        if name in TRANSFORM_FIELDS and getattr(settings, name) != getattr(transform, name):
            raise LayerError(
                f"Its {name} would be ignored where it is. Move it to transform_param."
            )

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
    layer: LayerBuilder, reader: str, batch_size: int, shapes: list[Shape], **transform: object
) -> None:
    """Emit the operator that fills the tops, given the shapes of one example's values."""
    if batch_size == 0:
        raise LayerError("It needs a batch_size of 1 or more.")
    batches = [(batch_size, *shape) for shape in shapes]
    layer.emit_source("NextBatch", [reader], batches, batch_size=batch_size, **transform)
