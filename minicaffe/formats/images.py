"""Decoding and resizing pictures, for Caffe's data layers and for `caffe.io`."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from minicaffe.errors import FileError, printable, require, warn
from minicaffe.typemeta import Array

# Pillow knows many more, and hands some of them to other programs to run.
FORMATS = ["PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM"]


@contextmanager
def opened(contents: bytes, what: str) -> Iterator[Any]:
    """Open a picture with Pillow, and turn its complaints into ours. `what` names the picture."""
    pillow = require("PIL.Image", extra="data")
    if contents[:2] == b"\xff\xd8" and contents.rfind(b"\xff\xd9") < contents.rfind(b"\xff\xda"):
        warn(f"{what} is a JPEG with no end mark. As in Caffe, any part that is missing is gray.")
        contents += b"\xff\xd9"
    try:
        yield pillow.open(io.BytesIO(contents), formats=FORMATS)
    except pillow.UnidentifiedImageError as error:
        raise FileError(f"{what} is not an image in any of {', '.join(FORMATS)}.") from error
    except (OSError, ValueError, SyntaxError, pillow.DecompressionBombError) as error:
        raise FileError(f"{what} is a damaged image: {printable(error)}.") from error


def decode(contents: bytes, color: bool | None, what: str) -> Array:
    """Return a picture's pixels as OpenCV does: bytes shaped (height, width, channels), red first.

    `color` asks for three channels or one; None keeps those that the file has. OpenCV turns a
    photograph upright by its EXIF tag when it converts one.
    """
    pillow = require("PIL.Image", extra="data")
    with opened(contents, what) as image:
        if color is None:
            mode = image.mode if image.mode == "RGBA" else pillow.getmodebase(image.mode)
            mode = "RGB" if mode == "P" else mode
        else:
            mode = "RGB" if color else "L"
            if image.format in ("JPEG", "MPO"):  # MPO is a camera's JPEG with several pictures.
                image = require("PIL.ImageOps", extra="data").exif_transpose(image)
        if image.mode == "F":
            raise FileError(f"{what} holds floats, and a data layer reads bytes. Use HDF5Data.")
        if image.mode.startswith("I"):  # 16 bits a pixel, which `convert` would clip
            image = pillow.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        return np.atleast_3d(np.asarray(image.convert(mode)))


def decode_fractions(contents: bytes, what: str) -> Array:
    """Return a picture's pixels as scikit-image does: at their full depth, with 1 for white."""
    pixels = None
    if contents[:2] in (b"II", b"MM"):  # Pillow keeps only 8 bits of a TIFF that has colours.
        with suppress(Exception):  # Pillow knows more compressions, and says what is damaged.
            pixels = require("tifffile", extra="data").imread(io.BytesIO(contents), key=0)
    if pixels is None or pixels.itemsize == 1:
        with opened(contents, what) as image:
            if pixels is None or image.mode != "RGBA":  # Pillow may divide a TIFF by its alpha.
                pixels = np.asarray(image if image.mode[0] in "IF" else image.convert("RGB"))
                pixels = pixels.astype(np.uint16) if image.mode == "I" else pixels
    if pixels.ndim == 3 and pixels.shape[2] not in (3, 4) and len(pixels) in (3, 4):
        pixels = pixels.transpose(1, 2, 0)  # It was stored one colour after another.
    if pixels.dtype.kind != "f":
        low, high = np.iinfo(pixels.dtype).min, np.iinfo(pixels.dtype).max
        pixels = (pixels + 0.5) * 2 / (high - low) if low else pixels / high
    return np.atleast_3d(pixels)


def to_caffe_order(image: Array) -> Array:
    """Put the channels first, and blue before red, as Caffe has them from OpenCV."""
    channels = image.transpose(2, 0, 1)
    return channels[[2, 1, 0, *range(3, len(channels))]] if len(channels) >= 3 else channels


def resize_like_opencv(image: Array, height: int, width: int) -> Array:
    """Resize bytes by linear interpolation alone, repeating the pixels at the edge."""
    for axis, size in enumerate((height, width)):
        last = image.shape[axis] - 1
        image = interpolate(image, axis, centres(last + 1, size).clip(0, last))
    return (image + 0.5).astype(np.uint8)


def resize_like_scikit(image: Array, height: int, width: int, *, nearest: bool = False) -> Array:
    """Resize floats, with a Gaussian blur when shrinking so that fine detail does not alias."""
    for axis, size in enumerate((height, width)):
        positions = centres(image.shape[axis], size)
        if nearest:
            positions = np.floor(positions + 0.5)
        sigma = max((image.shape[axis] / size - 1) / 2, 1e-6)
        radius = int(4 * sigma + 0.5)
        offsets = np.arange(-radius, radius + 1)
        weights = np.exp(-0.5 * (offsets / sigma) ** 2)
        blurred = sum(
            weight * interpolate(image, axis, positions + offset)
            for offset, weight in zip(offsets, weights / weights.sum(), strict=True)
        )
        image = np.asarray(blurred, np.float32)
    return image


def resize_like_scipy(image: Array, height: int, width: int, *, nearest: bool = False) -> Array:
    """Resize with no blur, so that the pixels in the corners stay where they are."""
    whole = image.dtype.kind in "iu"
    for axis, size in enumerate((height, width)):
        positions = np.linspace(0, image.shape[axis] - 1, size)
        image = interpolate(image, axis, np.floor(positions + 0.5) if nearest else positions)
    return np.asarray(np.floor(image + 0.5) if whole else image, np.float32)


def centres(old_size: int, new_size: int) -> Array:
    """Return where each new pixel's centre lies, counted in old pixels."""
    return (np.arange(new_size) + 0.5) * old_size / new_size - 0.5


def interpolate(image: Array, axis: int, positions: Array) -> Array:
    """Sample an image between its pixels along one axis. Past an edge it sees a reflection."""
    last = image.shape[axis] - 1
    before = np.floor(positions).astype(int)
    share = (positions - before).astype(np.float32).reshape(-1, *[1] * (image.ndim - axis - 1))
    first, second = (
        image.take(last - abs(index % max(2 * last, 1) - last), axis)
        for index in (before, before + 1)
    )
    return np.asarray((1 - share) * first + share * second)
