"""convert, against what Caffe's own tools made of the same files."""

import gzip
import os
import struct
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from minicaffe import db
from minicaffe.formats import datasets
from minicaffe.formats.stored import read_mean
from spec_tests.caffe.recorded_files import ANSWERS

pytestmark = pytest.mark.spec("CLI-6")


def lmdb_records(folder):
    return db.read_records("lmdb", folder)


def lmdb_pass(folder):
    return [example for block in datasets.lmdb_pass(folder) for example in zip(*block, strict=True)]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_idx_files_become_caffes_records(run, folder, pack):
    for name in ("images.idx", "labels.idx"):
        (folder / name).write_bytes(pack((folder / name).read_bytes()))
    assert "6 records" in run("convert idx images.idx labels.idx out").out
    assert list(lmdb_records("out")) == list(lmdb_records("idx_lmdb"))


@pytest.mark.parametrize(("flags", "caffes"), [("", "raw_lmdb"), ("-encoded", "encoded_lmdb")])
def test_images_become_caffes_examples(run, flags, caffes):
    run(f"convert images list.txt out --root images {flags}")
    assert dict(lmdb_records("out")).keys() == dict(lmdb_records(caffes)).keys()
    np.testing.assert_equal(lmdb_pass("out"), lmdb_pass(caffes))


def test_images_are_resized_made_gray_or_shuffled(run):
    run("convert images mixed.txt resized --root images/ --resize_height 5 --resize_width 13")
    run("convert images list.txt gray --root images --gray")
    for name, recorded in [("resized", "resized/0/data"), ("gray", "gray_images/0/data")]:
        images = [image for image, _ in lmdb_pass(name)][: len(ANSWERS[recorded])]
        np.testing.assert_allclose(images, ANSWERS[recorded], atol=1)

    run("convert images list.txt mixed --root images --shuffle")
    mixed, plain = ([(x.tobytes(), y) for x, y in lmdb_pass(one)] for one in ("mixed", "raw_lmdb"))
    assert mixed != plain and sorted(mixed) == sorted(plain)


def test_a_database_grows_as_far_as_it_needs(run, folder):
    count, size = 600, 100
    (folder / "x").write_bytes(
        struct.pack(">4I", 0x803, count, size, size) + bytes(count * size**2)
    )
    (folder / "y").write_bytes(struct.pack(">2I", 0x801, count) + bytes(range(200)) * 3)
    run("convert idx x y out")
    assert [label for _, label in lmdb_pass("out")] == [*range(200)] * 3


def test_memory_follows_one_picture_and_not_their_number(run, folder):
    Image.new("RGB", (1500, 1000)).save("large.jpg")
    (folder / "many.txt").write_text("large.jpg 0\n" * 16)
    run("convert images list.txt first --root images")  # What is imported once does not count.
    tracemalloc.start()
    try:
        run("convert images many.txt out")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 1500 * 1000 * 3 and sum(1 for _ in lmdb_records("out")) == 16


def test_what_a_killed_conversion_left_does_not_stop_the_next(run, folder):
    (folder / "out").mkdir()
    (folder / "out" / ".1234.partial").write_bytes(b"half")
    assert "6 records" in run("convert idx images.idx labels.idx out").out


def test_the_mean_is_caffes(run):
    assert "5 images" in run("convert mean raw_lmdb out").out
    np.testing.assert_allclose(read_mean("out"), read_mean("mean.binaryproto"), rtol=1e-6)


@pytest.mark.spec("FILE-2", "FILE-4")
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("idx labels.idx images.idx out", "images first"),
        ("idx short.idx labels.idx out", '"short.idx" is cut short'),
        ("idx short.gz labels.idx out", '"short.gz" is cut short'),
        ("idx huge.idx labels.idx out", "claims the shape"),
        ("idx images.idx few.idx out", "6 images, but"),
        ("idx images.idx labels.idx raw_lmdb", "exists already"),
        ("idx images.idx labels.idx absent/out", "Cannot write"),
        ("images list.txt out", '"0.png"'),
        ("images bad.txt out --encoded", '"net.prototxt" is not an image'),
        ("mean uneven out", "no mean image"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(run, folder, line, cause):
    whole = (folder / "images.idx").read_bytes()
    (folder / "short.idx").write_bytes(whole[:-1])
    (folder / "short.gz").write_bytes(gzip.compress(whole)[:-30])
    (folder / "huge.idx").write_bytes(struct.pack(">4I", 0x803, 6, 2**31, 2**31))
    (folder / "few.idx").write_bytes(struct.pack(">2I", 0x801, 1) + b"\0")
    (folder / "bad.txt").write_text("images/0.png 0\nnet.prototxt 1\n")
    run("convert images mixed.txt uneven --root images")
    before = sorted(os.listdir())
    assert cause in run(f"convert {line}", status=1).err
    assert sorted(os.listdir()) == before
