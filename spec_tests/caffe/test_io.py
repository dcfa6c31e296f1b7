"""caffe.io's pictures, against what pycaffe made of the same files."""

import numpy as np
import pytest

from minicaffe.caffe import io
from minicaffe.errors import BlobError, FileError
from spec_tests.caffe.recorded_files import ANSWERS, FILES, NET

pytestmark = pytest.mark.spec("CAFFE-7", "FILE-6")


def assert_recorded(array, name, tolerance=1e-6):
    assert array.dtype == np.float32 and array.shape == ANSWERS[name].shape
    np.testing.assert_allclose(array, ANSWERS[name], atol=tolerance)


@pytest.mark.parametrize(
    ("name", "file", "color"),
    [
        ("load", "0.png", True),
        ("load_gray", "0.png", False),
        ("load_alpha", "alpha.png", True),
        ("load_gray_as_color", "gray one.png", True),
    ],
)
def test_load_image(name, file, color):
    assert_recorded(io.load_image(FILES / "images" / file, color), name)


def test_load_image_turns_upright_the_photograph_that_pycaffe_leaves_on_its_side():
    upright = io.load_image(FILES / "images" / "sideways.jpg")
    np.testing.assert_allclose(np.rot90(upright), ANSWERS["load_sideways"], atol=0.005)


def test_a_diff_of_another_size_is_refused():
    with pytest.raises(ValueError, match="diff has 5 values, but the data has 6"):
        io.array_to_blobproto(np.zeros((2, 3)), np.zeros(5))


@pytest.mark.parametrize(("name", "order"), [("shrunk", 1), ("grown", 1), ("nearest", 0)])
def test_resize_image(name, order):
    assert_recorded(io.resize_image(ANSWERS["load"], ANSWERS[name].shape[:2], order), name)


def test_oversample():
    image = ANSWERS["load"]
    assert_recorded(io.oversample([image, image[::-1]], (4, 5)), "oversampled", 0)
    with pytest.raises(ValueError, match="8x5 crop does not fit"):
        io.oversample([image], (8, 5))


def test_the_transformer_goes_both_ways_and_leaves_its_input_alone():
    transformer = io.Transformer({"data": (1, 3, 5, 6)})
    transformer.set_transpose("data", (2, 0, 1))
    transformer.set_channel_swap("data", (1, 2, 0))
    transformer.set_raw_scale("data", 255)
    transformer.set_mean("data", np.array([104.0, 117.0, 123.0]))
    transformer.set_input_scale("data", 0.017)
    assert_recorded(transformer.preprocess("data", ANSWERS["load"]), "preprocessed", 1e-5)
    assert_recorded(transformer.deprocess("data", ANSWERS["preprocessed"]), "deprocessed")

    del transformer.channel_swap["data"]
    image = np.ones((5, 6, 3), np.float32)
    transformer.preprocess("data", image)
    assert (image == 1).all()


def test_the_transformer_names_what_does_not_fit():
    transformer = io.Transformer({"data": (1, 3, 5, 6)})
    with pytest.raises(BlobError, match='Did you mean "data"'):
        transformer.set_raw_scale("date", 255)
    with pytest.raises(ValueError, match=r"\(3, 7, 9\) does not fit .* \(3, 5, 6\)"):
        transformer.set_mean("data", np.zeros((3, 7, 9)))
    with pytest.raises(ValueError, match="3 channels"):
        transformer.set_channel_swap("data", (0, 0, 1))
    with pytest.raises(ValueError, match="interp_order"):
        io.resize_image(ANSWERS["load"], (2, 2), 3)


@pytest.mark.spec("FILE-2", "FILE-3")
def test_what_is_no_picture_is_refused(tmp_path):
    (tmp_path / "half.png").write_bytes((FILES / "images" / "0.png").read_bytes()[:120])
    (tmp_path / "program.eps").write_text("%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 1 1\n")
    for path, cause in [
        (NET, "not an image"),
        (tmp_path / "program.eps", "not an image"),
        (tmp_path / "half.png", "damaged image"),
        (tmp_path / "absent.png", "No such file"),
    ]:
        with pytest.raises(FileError, match=f"{path.name}.*{cause}"):
            io.load_image(path)
