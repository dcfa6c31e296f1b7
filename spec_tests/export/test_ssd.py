"""The SSD layers find what OpenCV 4 found, in minicaffe and after export."""

import numpy as np
import pytest

from minicaffe import caffe, export
from minicaffe.errors import MinicaffeWarning, NetError
from spec_tests.caffe.nets import make_net
from spec_tests.export import ssd
from spec_tests.export.runtimes import RUNTIMES, sizes

pytestmark = pytest.mark.spec("EXPORT-4")

with np.load(ssd.RECORDING) as archive:
    RECORDED = dict(archive)


def in_minicaffe(net, image):
    net.blobs["data"].reshape(*image.shape)
    return net.forward(data=image)["detection_out"]


def after_export(runtime):
    def run(net, image):
        return runtime(export.to_onnx(net), {"data": image})["detection_out"]

    return pytest.param(run, id=runtime.__name__, marks=pytest.mark.needs("onnx"))


WAYS = [in_minicaffe, *map(after_export, RUNTIMES)]


def opened(text, folder):
    (folder / "net.prototxt").write_text(text)
    return ssd.with_random_weights(folder / "net.prototxt")


def assert_same_rows(found, expected):
    """Two scores that are equal within rounding may come in either order."""
    assert found.shape == (1, 1, *expected.shape) and len(expected) > 10
    np.testing.assert_allclose(found[0, 0, :, :3], expected[:, :3], atol=1e-4)
    distances = np.abs(found[0, 0, :, None] - expected).max(axis=2)
    assert distances.min(axis=0).max() < 1e-4 * np.abs(expected[:, 2:]).max()


@pytest.mark.parametrize("run", WAYS)
@pytest.mark.parametrize("size", range(len(ssd.SHAPES)))
@pytest.mark.parametrize("case", ssd.NETS)
def test_a_small_detector_finds_what_opencv_found(case, size, run, tmp_path):
    found = run(opened(ssd.NETS[case], tmp_path), ssd.image(ssd.SHAPES[size]))
    assert_same_rows(found, RECORDED[f"{case}-{size}"])


@pytest.mark.zoo
@pytest.mark.parametrize("run", WAYS)
@pytest.mark.parametrize("case", ["mobilenet", "mobilenet-every-class"])
def test_mobilenet_ssd_finds_what_opencv_found_in_a_batch_of_two(zoo, run, case, tmp_path):
    assert len(set(RECORDED["mobilenet-every-class"][:, 1])) == 20
    net = opened(ssd.mobilenets(zoo)[case], tmp_path)
    assert_same_rows(run(net, ssd.image(ssd.MOBILENET_SHAPE)), RECORDED[case])


@pytest.mark.parametrize("run", WAYS)
def test_with_nothing_found_each_image_gets_a_row_of_minus_ones(run, tmp_path):
    net = opened(ssd.NETS["usual"].replace("threshold: 0.3", "threshold: 1"), tmp_path)
    assert run(net, ssd.image(ssd.SHAPES[1])).tolist() == [[[[0] + [-1] * 6, [1] + [-1] * 6]]]


@pytest.mark.needs("onnx")
def test_the_number_of_detections_is_declared_free(tmp_path):
    graph = export.to_onnx(opened(ssd.NETS["usual"], tmp_path)).graph
    assert sizes(graph.input[0]) == ["batch", 3, "height", "width"]
    assert sizes(graph.output[0]) == [1, 1, None, 7]


HEAD = """
input: "offsets" input_shape { dim: [1, 12] } input: "scores" input_shape { dim: [1, 3] }
input: "priors" input_shape { dim: [1, 2, 12] }
layer { name: "out" type: "DetectionOutput" bottom: ["offsets", "scores", "priors"] top: "out"
        detection_output_param { num_classes: 1 background_label_id: -1 %s } }
"""
# The second box has an overlap of 0.6 with the first, and the third is apart from both.
THREE = {
    "priors": np.float32([[[0, 0, 1, 0.5, 0, 0, 0.6, 0.5, 0, 0.6, 0.5, 0.8], [0.5] * 12]]),
    "offsets": np.float32([[0] * 8 + [0.4, 0, 0, 1]]),
    "scores": np.float32([[0.9, 0.8, 0.7]]),
}


@pytest.mark.parametrize(("eta", "scores"), [(1, [0.9, 0.8, 0.7]), (0.8, [0.9, 0.7])])
def test_eta_lowers_the_threshold_after_each_box(eta, scores):
    net = make_net(HEAD % f"nms_param {{ nms_threshold: 0.7 eta: {eta} }}")
    assert net.forward(**THREE)["out"][0, 0, :, 2] == pytest.approx(scores)


@pytest.mark.parametrize("run", [None, pytest.param(RUNTIMES[0], marks=pytest.mark.needs("onnx"))])
@pytest.mark.parametrize(("encoded", "variance"), [("false", 0.5), ("true", 1)])
def test_corner_size_moves_corners_by_a_share_of_the_box(run, encoded, variance):
    net = make_net(HEAD % f"code_type: CORNER_SIZE variance_encoded_in_target: {encoded}")
    found = run(export.to_onnx(net), THREE) if run else net.forward(**THREE)
    moved = [0 + 0.4 * variance * 0.5, 0.6, 0.5, 0.8 + 1 * variance * 0.2]
    assert found["out"][0, 0, -1, 3:] == pytest.approx(moved)


@pytest.mark.parametrize(
    "run", [None, *(pytest.param(r, marks=pytest.mark.needs("onnx")) for r in RUNTIMES)]
)
@pytest.mark.parametrize(
    ("setting", "second", "boxes"),
    [
        ("clip: true", [0.2, 0.6, 1.5, 1.1], [[0, 0, 1, 0.5], [0.2, 0.6, 1, 1]]),
        ("clip: true", [-4, 0, 1, 0.4], [[0, 0, 1, 0.5]]),  # It overlaps much only once it is cut.
        ("", [1, 0, 0, 0.5], [[0, 0, 1, 0.5], [1, 0, 0, 0.5]]),  # Its corners are swapped.
    ],
)
def test_boxes_are_clipped_before_they_are_compared_and_never_turned(run, setting, second, boxes):
    net = make_net(HEAD % f"confidence_threshold: 0.75 {setting}")
    inputs = {**THREE, "priors": THREE["priors"].copy()}
    inputs["priors"][0, 0, 4:8] = second
    found = run(export.to_onnx(net), inputs) if run else net.forward(**inputs)
    np.testing.assert_allclose(found["out"][0, 0, :, 3:], boxes, atol=1e-6)


@pytest.mark.needs("onnx")
def test_a_threshold_that_changes_is_not_exported():
    with pytest.raises(NetError, match=r'(?s)layer "out".*eta'):
        export.to_onnx(make_net(HEAD % "nms_param { nms_threshold: 0.7 eta: 0.9 }"))


def test_a_request_to_show_or_save_is_warned_of():
    with pytest.warns(MinicaffeWarning, match='"out"'):
        make_net(HEAD % 'save_output_param { output_directory: "results" }')


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("min_size: 8 max_size: 15", "", "needs a min_size"),
        ("aspect_ratio: 2", "aspect_ratio: 0", "above 0"),
        ("max_size: 15", "max_size: [15, 20]", "one max_size for each"),
        ("variance: 0.25", "", "4 variances"),
        ("num_classes: 4", "num_classes: 5", "each image, box and class"),
        ("share_location: true", "share_location: false", "four for each box"),
        ('bottom: "priors"', 'bottom: "conv"', "as PriorBox writes it"),
    ],
)
def test_settings_that_do_not_fit_are_refused(old, new, cause):
    with pytest.raises(caffe.LayerError, match=cause):
        make_net(ssd.NETS["usual"].replace(old, new))
