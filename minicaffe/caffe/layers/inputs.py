"""Layers whose tops come from the caller, or from a filler."""

from collections.abc import Sequence
from typing import NoReturn, TypeVar

import numpy as np

from minicaffe.blob import BlobStore
from minicaffe.caffe.compile.fillers import fill
from minicaffe.caffe.compile.layer import LayerBuilder, LayerError, layer_type
from minicaffe.errors import NetError
from minicaffe.formats.datasets import Reader
from minicaffe.proto.caffe_pb2 import FillerParameter
from minicaffe.typemeta import Array

T = TypeVar("T")


def one_for_each_top(layer: LayerBuilder, name: str, values: Sequence[T]) -> list[T]:
    """A setting may be given once for all the tops, or once for each."""
    if len(values) not in (1, len(layer.tops)):
        raise LayerError(f"It needs one {name}, or one for each top, but has {len(values)}.")
    return list(values) * (len(layer.tops) // len(values))


def keep_between_passes(layer: LayerBuilder, name: str, top: str, shape: Sequence[int]) -> None:
    """Make a top start each pass with whatever its blob holds, which the caller may write."""
    layer.declare(name, shape)
    if top != name:  # A later layer works in place on it, so its first value has another name.
        layer.emit("Copy", [name], [top])


@layer_type("Input", bottoms=0, tops=(1, None))
def input_(layer: LayerBuilder) -> None:
    """Blobs that the caller writes."""
    given = [tuple(shape.dim) for shape in layer.proto.input_param.shape] or [(0,)]
    shapes = one_for_each_top(layer, "shape", given)
    for name, top, shape in zip(layer.proto.top, layer.tops, shapes, strict=True):
        keep_between_passes(layer, name, top, shape)


@layer_type("DummyData", bottoms=0, tops=(1, None))
def dummy_data(layer: LayerBuilder) -> None:
    """Random tops are drawn anew in each pass. Constant ones are filled only once."""
    settings = layer.proto.dummy_data_param
    old_axes = {axis: getattr(settings, axis) for axis in ("num", "channels", "height", "width")}
    if not any(old_axes.values()):
        shapes = one_for_each_top(layer, "shape", [tuple(shape.dim) for shape in settings.shape])
    elif not settings.shape:
        columns = [one_for_each_top(layer, axis, sizes) for axis, sizes in old_axes.items()]
        shapes = list(zip(*columns, strict=True))
    else:
        raise LayerError("Give shape, or num, channels, height and width, but not both.")
    fillers = one_for_each_top(layer, "data_filler", settings.data_filler or [FillerParameter()])
    for name, top, shape, filler in zip(layer.proto.top, layer.tops, shapes, fillers, strict=True):
        if filler.type != "constant":
            layer.declare(top, shape)
            layer.emitted.append(fill(top, shape, filler))
            continue
        layer.init_operators.append(fill(name, shape, filler))
        keep_between_passes(layer, name, top, shape)


@layer_type("MemoryData", bottoms=0, tops=2)
def memory_data(layer: LayerBuilder) -> None:
    """Batches from the arrays that `Net.set_input_arrays` is given."""
    settings = layer.proto.memory_data_param
    shape = (settings.batch_size, settings.channels, settings.height, settings.width)
    if 0 in shape:
        raise LayerError("It needs a batch_size, channels, height and width.")
    reader = layer.temporary("reader")
    layer.emit_source("NextBatch", [reader], [shape, shape[:1]], batch_size=settings.batch_size)


def wait_for_arrays(layer: LayerBuilder, store: BlobStore) -> None:
    """Give a new MemoryData layer a reader that raises an error until there are arrays."""

    def refuse() -> NoReturn:
        raise NetError("It has no data yet. Call net.set_input_arrays(data, labels) first.")

    store.CreateBlob(layer.emitted[0].input[0]).Reset(Reader("", refuse))


def read_from_arrays(layer: LayerBuilder, store: BlobStore, data: Array, labels: Array) -> None:
    """Point a MemoryData layer at the first example of two arrays."""
    batch_size, *example_shape = layer.top_shapes[0]
    if np.shape(data)[1:] != tuple(example_shape) or np.size(labels) != len(data):
        raise NetError(
            f"The net takes examples of shape {tuple(example_shape)} with one label each, but the "
            f"arrays have the shapes {np.shape(data)} and {np.shape(labels)}."
        )
    if len(data) == 0 or len(data) % batch_size:
        raise NetError(f"{len(data)} examples are not a multiple of the batch_size, {batch_size}.")
    reader = Reader("", lambda: [(np.asarray(data), np.reshape(labels, (-1, 1, 1, 1)))])
    store.GetBlob(layer.emitted[0].input[0]).Reset(reader)
