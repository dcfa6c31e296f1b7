"""Decoding and resizing pictures, for Caffe's data layers and for `caffe.io`.

Everything goes through `decode`, so a net sees a picture the same way up in training and in use.
"""

import io
import re
import warnings
from typing import Any

import numpy as np

from minicaffe.errors import FileError, MinicaffeError, printable, require
from minicaffe.typemeta import Array

# Pillow knows many more, and hands some of them to other programs to run.
FORMATS = ["PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM"]
MAX_PIXELS = 150_000_000
TOO_LARGE = f"has more than {MAX_PIXELS:,} pixels, which is the limit for one picture"
ORIENTATION = 274  # the number of the EXIF tag in which a camera notes how it was held


def decode(contents: bytes, what: str) -> Array:
    """Return a picture upright and at its full depth, as (height, width, channels), red first."""
    pillow = require("PIL.Image", extra="data")
    try:
        with warnings.catch_warnings(action="ignore"):  # Pillow warns of odd tags and of size.
            pixels, orientation = read_pixels(pillow, contents, what)
    except pillow.UnidentifiedImageError as error:
        raise FileError(f"{what} is not an image in any of {', '.join(FORMATS)}.") from error
    except pillow.DecompressionBombError as error:
        raise FileError(f"{what} {TOO_LARGE}. Make it smaller first.") from error
    except (MinicaffeError, MemoryError):
        raise
    except Exception as error:  # The decoders have no one class for their complaints.
        raise FileError(f"{what} is a damaged image: {printable(error)}.") from error
    pixels = pixels.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else pixels
    pixels = pixels[:, ::-1] if orientation in (2, 3, 6, 7) else pixels
    return np.atleast_3d(pixels[::-1] if orientation in (3, 4, 7, 8) else pixels)


def read_pixels(pillow: Any, contents: bytes, what: str) -> tuple[Array, object]:
    """Return a picture's pixels as they are stored, and its orientation tag."""
    kind, inverted = np.dtype(np.uint16), False  # for gray of more than 8 bits
    if re.match(rb"II[*+]\0|MM\0[*+]", contents):
        # Pillow keeps only 8 bits of a TIFF's colours, and may divide them by their alpha.
        tifffile = require("tifffile", extra="data")
        page = tifffile.TiffFile(io.BytesIO(contents)).pages[0]
        deep = page.bitspersample > 8 or (page.extrasamples and page.photometric == 2)  # 2 is RGB.
        kind, inverted = page.dtype, page.photometric == 0  # 0 says that the value 0 is white.
        if deep and page.photometric in (1, 2) and page.compression in tifffile.TIFF.DECOMPRESSORS:
            if page.size > MAX_PIXELS * min(page.samplesperpixel, 4):
                raise pillow.DecompressionBombError
            if page.samplesperpixel > 4:
                raise FileError(f"{what} has {page.samplesperpixel} channels. Use HDF5Data.")
            planar = page.axes.startswith("S")  # stored one colour after another
            pixels = np.moveaxis(page.asarray(), 0, -1) if planar else page.asarray()
            return pixels, page.tags.valueof(ORIENTATION)
    image = pillow.open(io.BytesIO(without_end_mark(contents)), formats=FORMATS)
    if image.width * image.height > MAX_PIXELS:
        raise pillow.DecompressionBombError
    image.load()
    try:
        # Pillow has already turned a TIFF.
        orientation = None if image.format == "TIFF" else image.getexif().get(ORIENTATION)
    except Exception:  # A viewer, too, shows a picture whose tags make no sense as it is stored.
        orientation = None
    if image.mode[0] in "IF":  # more than 8 bits of gray
        pixels = np.asarray(image, np.float32 if image.mode == "F" else kind)
        return (1 - pixels if image.mode == "F" else ~pixels) if inverted else pixels, orientation
    mode = "L" if image.mode in ("1", "L", "LA") else "RGBA" if image.mode == "RGBA" else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode)), orientation


def without_end_mark(contents: bytes) -> bytes:
    """Take the end mark off a JPEG that has one run of pixels, so that missing ones are an error.

    A decoder that meets the mark too soon fills the rest with gray, and says nothing. In its
    place go a few bytes that mean nothing, since the decoder reads a little ahead.
    """
    if not contents.startswith(b"\xff\xd8\xff"):
        return contents
    stream = io.BytesIO(contents)
    header = require("PIL.JpegImagePlugin", extra="data").JpegImageFile(stream)
    mark = re.compile(rb"\xff[^\0\xd0-\xd7\xff]").search(contents, stream.tell())
    if "progressive" in header.info or (mark and mark[0] != b"\xff\xd9"):
        return contents
    # An unfinished copy may end in zeros, which would pass for pixels.
    return (contents[: mark.start()] if mark else contents.rstrip(b"\0")) + b"\xff\0" * 8


def decode_for_net(
    contents: bytes, what: str, color: bool | None, size: tuple[int, int] = (0, 0)
) -> Array:
    """Return a picture as Caffe's data layers have it: bytes, with the channels first, blue first.

    `color` asks for three channels or one; None keeps those that the file has. A `size` is a
    height and a width, to be reached by linear interpolation with no blur.
    """
    pillow, pixels = require("PIL.Image", extra="data"), decode(contents, what)
    if pixels.dtype.kind != "u":
        raise FileError(f"{what} holds {pixels.dtype}, and a data layer reads bytes. Use HDF5Data.")
    if pixels.itemsize > 1:
        pixels = (pixels >> 8 * (pixels.itemsize - 1)).astype(np.uint8)
    image = pillow.fromarray(pixels[..., :4] if pixels.shape[2] > 2 else pixels[..., 0])
    image = image if color is None else image.convert("RGB" if color else "L")
    height, width = checked_size(size)
    if height and width:  # Pillow's own `resize` blurs as it shrinks, and Caffe's does not.
        stretch = (image.width / width, 0, 0, 0, image.height / height, 0)
        image = image.transform((width, height), pillow.AFFINE, stretch, pillow.BILINEAR)
    channels = image.split()
    return np.array([*reversed(channels[:3]), *channels[3:]])


def checked_size(size: tuple[int, int]) -> tuple[int, int]:
    """Return a height and a width, if a picture may be resized to them."""
    if int(size[0]) * int(size[1]) > MAX_PIXELS:
        raise FileError(f"A size of {size[0]} x {size[1]} {TOO_LARGE}.")
    return size


def resize(image: Array, size: tuple[int, int], nearest: bool) -> Array:
    """Resize floats as pycaffe does, whose two libraries treat the edges differently.

    This is written out because Pillow cannot blur floats. scipy can, but is no faster, and would
    add over 100 MB to a program that only prepares arrays.
    """
    is_picture = image.ndim == 2 or image.shape[2] in (1, 3)
    rounded = image.dtype.kind in "iu" and not is_picture
    for axis, (old, new) in enumerate(zip(image.shape, checked_size(size), strict=False)):
        if is_picture:  # The outer edges stay in place, and a blur stops fine detail aliasing.
            positions, sigma = (np.arange(new) + 0.5) * old / new - 0.5, (old / new - 1) / 2
        else:  # The pixels in the corners stay in place.
            positions, sigma = np.linspace(0, old - 1, new), 0
        if nearest:  # with no blur, which would invent values between those of two labels
            positions, sigma = np.floor(positions + 0.5), 0
        radius = int(4 * max(sigma, 0) + 0.5)
        offsets = np.arange(-radius, radius + 1)
        weights = np.exp(-0.5 * (offsets / (sigma or 1)) ** 2)
        samples = (interpolate(image, axis, positions + offset) for offset in offsets)
        image = np.asarray(sum(map(np.multiply, weights / weights.sum(), samples)), np.float32)
    return np.floor(image + 0.5) if rounded else image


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
