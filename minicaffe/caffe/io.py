"""pycaffe's `caffe.io`: between arrays and messages, and from a picture to a net's input."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from minicaffe.errors import BlobError, quote, suggest
from minicaffe.formats import images
from minicaffe.formats.datasets import datum_to_array
from minicaffe.formats.files import FilePath, read_bytes
from minicaffe.formats.stored import decode_blob, encode_blob
from minicaffe.proto import caffe_pb2, wire
from minicaffe.proto.caffe_pb2 import BlobProto, BlobProtoVector, Datum
from minicaffe.typemeta import Array

__all__ = [
    "blobproto_to_array",
    "array_to_blobproto",
    "arraylist_to_blobprotovector_str",
    "blobprotovector_str_to_arraylist",
    "datum_to_array",
    "array_to_datum",
    "load_image",
    "resize_image",
    "oversample",
    "Transformer",
    "caffe_pb2",
]


def blobproto_to_array(blob: BlobProto, return_diff: bool = False) -> Array:
    """Return a blob's data, or its gradient, as float64 in the blob's shape."""
    field = "diff" if return_diff else "data"
    return decode_blob(blob.SerializeToString(), field, "f8").values.copy()


def array_to_blobproto(arr: Array, diff: Array | None = None) -> BlobProto:
    """Return a blob that holds an array, and perhaps its gradient, as float32."""
    if diff is not None and np.size(diff) != arr.size:
        raise _ShapeError(f"The diff has {np.size(diff)} values, but the data has {arr.size}.")
    return BlobProto.FromString(encode_blob(arr, diff))


def arraylist_to_blobprotovector_str(arraylist: Iterable[Array]) -> bytes:
    """Return the bytes of a BlobProtoVector that holds some arrays."""
    number = BlobProtoVector.BLOBS_FIELD_NUMBER
    return b"".join(wire.encode_field(number, encode_blob(array)) for array in arraylist)


def blobprotovector_str_to_arraylist(str: bytes) -> list[Array]:
    """Return the arrays in the bytes of a BlobProtoVector."""
    return [decode_blob(field.value, kind="f8").values.copy() for field in wire.fields(str)]


def array_to_datum(arr: Array, label: int | None = None) -> Datum:
    """Return a datum for a (channels, height, width) array: as bytes if it is uint8."""
    if arr.ndim != 3:
        raise _ShapeError(f"A Datum is (channels, height, width), but the array is {arr.shape}.")
    datum = Datum(channels=arr.shape[0], height=arr.shape[1], width=arr.shape[2])
    if arr.dtype == np.uint8:
        datum.data = arr.tobytes()
    else:
        datum.float_data.extend(arr.astype(float).ravel().tolist())
    if label is not None:
        datum.label = int(label)
    return datum


def load_image(filename: FilePath, color: bool = True) -> Array:
    """Read a picture upright, as float32 from 0 to 1: (height, width, 3) in RGB, or (..., 1)."""
    pixels = images.decode(read_bytes(filename), quote(filename))
    channels = [0, 1, 2] if pixels.shape[2] > 2 else [0, 0, 0]  # with no alpha channel
    image: Array = pixels[..., channels].astype(np.float32, order="C")
    if pixels.dtype.kind != "f":
        low, high = np.iinfo(pixels.dtype).min, np.iinfo(pixels.dtype).max
        image = (image + 0.5) * 2 / float(high - low) if low else image / float(high)
    # The three numbers say how bright each of R, G and B looks.
    return image if color else image @ np.array([[0.2125], [0.7154], [0.0721]], np.float32)


def resize_image(im: Array, new_dims: Sequence[int], interp_order: int = 1) -> Array:
    """Resize a (height, width, channels) image. The order is 1 for linear, or 0 for nearest."""
    if interp_order not in (0, 1):
        raise _ShapeError(f"interp_order is 0 (nearest) or 1 (linear), not {interp_order}.")
    if min(*new_dims[:2], *im.shape) < 1:
        raise _ShapeError(f"Cannot resize an image of shape {im.shape} to {tuple(new_dims)}.")
    return images.resize(im, (new_dims[0], new_dims[1]), nearest=interp_order == 0)


def oversample(images: Iterable[Array], crop_dims: Sequence[int]) -> Array:
    """Return ten crops of each image: its corners and its centre, then those five mirrored."""
    height, width = crop_dims
    crops: list[Array] = []
    for image in images:
        bottom, right = image.shape[0] - height, image.shape[1] - width
        if min(bottom, right) < 0:
            raise _ShapeError(f"A {height}x{width} crop does not fit an image of {image.shape}.")
        corners = [(0, 0), (0, right), (bottom, 0), (bottom, right), (bottom // 2, right // 2)]
        five = [image[top : top + height, left : left + width] for top, left in corners]
        crops += five + [crop[:, ::-1] for crop in five]
    return np.array(crops, np.float32)


class Transformer:
    """Turns a loaded picture into what a net was trained on, and back.

    `inputs` gives the shape of each input blob. The steps, each of which is set for one input by
    name, are: resize, transpose, swap channels, raw scale, subtract the mean, input scale.
    """

    def __init__(self, inputs: Mapping[str, Sequence[int]]) -> None:
        self.inputs = inputs
        self.transpose: dict[str, Sequence[int]] = {}
        self.channel_swap: dict[str, Sequence[int]] = {}
        self.raw_scale: dict[str, float] = {}
        self.mean: dict[str, Array] = {}
        self.input_scale: dict[str, float] = {}

    def set_transpose(self, in_: str, order: Sequence[int]) -> None:
        """Reorder the axes: (2, 0, 1) puts the channels first."""
        self.transpose[in_] = _permutation(order, len(self._shape(in_)), "axes")

    def set_channel_swap(self, in_: str, order: Sequence[int]) -> None:
        """Reorder the channels: (2, 1, 0) turns RGB into BGR."""
        self.channel_swap[in_] = _permutation(order, self._shape(in_)[0], "channels")

    def set_raw_scale(self, in_: str, scale: float) -> None:
        """Multiply before the mean is subtracted: 255 for a net trained on bytes."""
        self._shape(in_)
        self.raw_scale[in_] = scale

    def set_mean(self, in_: str, mean: Array) -> None:
        """Subtract one value for each channel, or a whole image."""
        shape, mean = self._shape(in_), np.asarray(mean)
        if mean.shape == shape[:1]:
            mean = mean.reshape(-1, 1, 1)
        elif shape not in (mean.shape, (1, *mean.shape)):
            raise _ShapeError(
                f"A mean of shape {mean.shape} does not fit {quote(in_)}, whose images are "
                f"{shape}. For one value per channel, pass mean.mean(axis=(1, 2))."
            )
        self.mean[in_] = mean

    def set_input_scale(self, in_: str, scale: float) -> None:
        """Multiply after the mean is subtracted."""
        self._shape(in_)
        self.input_scale[in_] = scale

    def preprocess(self, in_: str, data: Array) -> Array:
        """Return a (height, width, channels) picture as one example of the input `in_`."""
        (channels, *size), image = self._shape(in_), np.array(data, np.float32)
        # A swap may leave channels out, and numpy repeats a single one.
        counts = range(channels, 5) if in_ in self.channel_swap else [1]
        fits = image.ndim == 3 and image.shape[2] in (channels, *counts)
        if not (fits or (image.ndim == 2 and in_ not in self.transpose)):
            raise _ShapeError(f"A picture must be (height, width, {channels}), not {image.shape}.")
        if list(image.shape[:2]) != size:
            image = resize_image(image, size)
        if in_ in self.transpose:
            image = image.transpose(self.transpose[in_])
        if in_ in self.channel_swap:
            image = image[list(self.channel_swap[in_])]
        image *= self.raw_scale.get(in_, 1)
        image -= self.mean.get(in_, 0)
        image *= self.input_scale.get(in_, 1)
        return image

    def deprocess(self, in_: str, data: Array) -> Array:
        """Undo `preprocess`, all but the resizing."""
        self._shape(in_)
        image = np.array(data[0] if data.ndim == 4 and len(data) == 1 else data, np.float32)
        image /= self.input_scale.get(in_, 1)
        image += self.mean.get(in_, 0)
        image /= self.raw_scale.get(in_, 1)
        if in_ in self.channel_swap:
            image = image[np.argsort(self.channel_swap[in_])]
        if in_ in self.transpose:
            image = image.transpose(np.argsort(self.transpose[in_]).tolist())
        return image.squeeze()

    def _shape(self, name: str) -> tuple[int, ...]:
        """Return the shape of one example of an input, which must exist."""
        if name not in self.inputs:
            raise BlobError(f"There is no input {quote(name)}.{suggest(name, self.inputs)}")
        return tuple(self.inputs[name])[1:]


class _ShapeError(BlobError, ValueError):
    """An array does not fit. pycaffe raises ValueError for this, so scripts may catch that."""


def _permutation(order: Sequence[int], count: int, things: str) -> Sequence[int]:
    """Return `order`, if it names each of `count` things once."""
    if sorted(order) != list(range(count)):
        raise _ShapeError(f"{tuple(order)} is not an order of the input's {count} {things}.")
    return order
