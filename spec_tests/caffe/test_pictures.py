"""One decoder for every use of a picture: the same way up, with all of its pixels or not at all."""

import io
import struct
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from minicaffe import caffe
from minicaffe.errors import FileError
from minicaffe.formats import datasets
from minicaffe.proto.caffe_pb2 import Datum

pytestmark = [pytest.mark.spec("FILE-10"), pytest.mark.filterwarnings("error")]

PIXELS = np.random.default_rng(0).integers(256, size=(40, 56, 3), dtype=np.uint8)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(kind, pixels=PIXELS, **settings):
    contents = io.BytesIO()
    Image.fromarray(pixels).save(contents, kind, **settings)
    return contents.getvalue()


def every_way(contents):
    """Return what load_image, a list of images and an encoded Datum make of a file, as RGB."""
    Path("picture").write_bytes(contents)
    return [
        np.rint(caffe.io.load_image("picture") * 255),
        datasets.read_image("picture", True)[::-1].transpose(1, 2, 0),
        caffe.io.datum_to_array(Datum(data=contents, encoded=True))[::-1].transpose(1, 2, 0),
    ]


def stored(contents):
    return np.asarray(Image.open(io.BytesIO(contents)))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "deep TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_reader_turns_a_picture_as_its_tag_says(kind, orientation):
    tags = Image.Exif()
    tags[274] = orientation
    if kind == "deep TIFF":
        tifffile.imwrite(
            "deep.tif", PIXELS * np.uint16(257), extratags=[(274, "H", 1, orientation)]
        )
        contents, plain = Path("deep.tif").read_bytes(), Image.fromarray(PIXELS)
    else:
        contents, plain = saved(kind, exif=tags), Image.fromarray(stored(saved(kind)))
    plain.getexif()[274] = orientation
    for found in every_way(contents):
        np.testing.assert_array_equal(found, ImageOps.exif_transpose(plain))


def exif(*tags):
    entries = b"".join(struct.pack("<HHI4s", *tag) for tag in tags)
    return b"Exif\0\0II*\0\x08\0\0\0" + struct.pack("<H", len(tags)) + entries + bytes(4)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize(
    ("tags", "turns"),
    [
        (exif((274, 3, 1, b"\6"), (282, 2, 3, b"72")), -1),  # a resolution written as text
        (exif((274, 3, 1, b"\6"), (34665, 4, 1, b"\xff\xff")), -1),  # a pointer to nowhere
        (exif((274, 3, 1, b"\x09")), 0),
        (exif((274, 2, 3, b"up")), 0),
        (exif((274, 3, 1, b"\6"))[:17], 0),
        (b"Exif\0\0no tags at all", 0),
    ],
    ids=range(6),
)
def test_odd_tags_do_no_harm(kind, tags, turns):
    for found in every_way(saved(kind, exif=tags)):
        np.testing.assert_array_equal(found, np.rot90(stored(saved(kind)), turns))


@pytest.mark.parametrize("settings", [{}, {"optimize": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("ending", [b"", b"\xff\xd9", bytes(5000)], ids=["cut", "mended", "zeros"])
def test_a_jpeg_with_pixels_missing_is_refused(settings, ending):
    whole = saved("JPEG", **settings)
    for length in (len(whole) * 2 // 3, len(whole) - 40):
        with pytest.raises(FileError, match='"picture" is a damaged image'):
            every_way(whole[:length] + ending)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM"])
@pytest.mark.parametrize("length", [5, 30, 1000])
def test_any_picture_that_is_cut_short_is_refused(kind, length):
    with pytest.raises(FileError, match=r'"picture" is (a damaged|not an) image'):
        every_way(saved(kind, progressive=True)[:length])


@pytest.mark.parametrize("pixels", [PIXELS, PIXELS[:3, :5], np.zeros_like(PIXELS)])
def test_a_jpeg_with_all_its_pixels_is_read_however_it_ends(pixels):
    plain, progressive = saved("JPEG", pixels), saved("JPEG", pixels, progressive=True)
    for contents in (plain, plain[:-2], plain + bytes(99), plain + plain[:700], progressive):
        np.testing.assert_array_equal(every_way(contents)[0], stored(plain))


@pytest.mark.spec("FILE-3")
@pytest.mark.parametrize("side", [12300, 60000])
def test_a_picture_of_too_many_pixels_is_refused_before_it_is_decoded(side):
    tifffile.imwrite("deep.tif", np.zeros((2, 2), "u2"), metadata=None)
    with tifffile.TiffFile("deep.tif", mode="r+") as file:
        for name in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            file.pages[0].tags[name].overwrite(side)
    for contents in (b"P5 %d %d 255 \0" % (side, side), Path("deep.tif").read_bytes()):
        with pytest.raises(FileError, match="more than 150,000,000 pixels"):
            every_way(contents)
