"""The operators at the edges of what they accept: smallest sizes, defaults, and exact limits."""

import itertools

import numpy as np
import pytest

import minicaffe
from minicaffe import core, workspace
from minicaffe.operators.batches import Reader
from spec_tests.harness.running import assert_close, assert_same, floats, normal, refused

pytestmark = pytest.mark.cpu


@pytest.fixture(autouse=True)
def seeded():
    minicaffe.seed(1)


@pytest.mark.spec("CAFFE-4")
@pytest.mark.parametrize("leading", [(), (5, 1)])
def test_a_bilinear_fill_is_a_tent_whatever_axes_come_before_it(run, leading):
    tent = floats(0.25, 0.75, 0.75, 0.25)
    expected = np.broadcast_to(np.outer(tent, tent), (*leading, 4, 4))
    assert_same(run("BilinearFill", shape=expected.shape), expected)


@pytest.mark.spec("CAFFE-4")
def test_the_values_that_a_sparse_fill_keeps_have_its_mean(run):
    values = run("SparseGaussianFill", shape=[400], mean=3.0, std=0.0, density=0.5)
    assert set(values) == {0, 3}


@pytest.mark.spec("CAFFE-4")
def test_a_unitball_s_draws_start_from_0(run):
    """Even draws from 0 to 1 have a mean of ½, so the shares reach from 0 to twice their mean."""
    shares = run("PositiveUnitballFill", shape=[1, 4000]) * 4000
    assert_close([shares.min(), shares.max()], [0, 2], atol=0.1)


@pytest.mark.spec("SOLVER-1")
def test_a_total_loss_has_its_inputs_type_and_is_0_without_any(run):
    assert_same(run("TotalLoss", [np.array([1.0, 2.0])], weights=[2]), np.array(6.0))
    assert_same(run("TotalLoss", weights=[]), np.array(0, np.float32))


@pytest.mark.spec("SOLVER-1")
@pytest.mark.parametrize(("threshold", "factor"), [(0, 0), (1, 0.2), (5, 1), (6, 1)])
def test_the_clip_factor_of_a_gradient_of_length_5(run, threshold, factor):
    result = run("ClipFactor", [np.array([3.0, 4.0])], threshold=threshold)
    assert result.dtype == np.float64
    assert_close(result, [factor])


@pytest.mark.spec("SOLVER-1")
@pytest.mark.parametrize(("norm", "expected"), [("L2", [2.5, -1]), ("L1", [1.5, 0.5])])
def test_weight_decay_by_each_norm(run, norm, expected):
    decayed = run("WeightDecay", [floats(1, 1), floats(3, -4)], ["in0"], decay=0.5, norm=norm)
    assert decayed.tolist() == expected


@pytest.mark.spec("CAFFE-6")
def test_a_crop_starts_at_0_by_default(run, rng):
    x = normal(rng, 2, 3, 4)
    assert_same(run("Crop", [x, x[:, :, :3]]), x[:, :, :3])


@pytest.mark.spec("NUM-5")
def test_a_transposed_convolution_of_one_pixel(run):
    x, w = np.full((1, 1, 1, 1), 2, np.float32), np.full((1, 1, 1, 1), 3, np.float32)
    assert_same(run("ConvTranspose", [x, w]), x * w)


@pytest.mark.spec("NUM-4", "GRAD-1")
@pytest.mark.parametrize("no_bias", [0, 1])
def test_a_convolution_s_inputs_say_whether_it_has_a_bias(rng, no_bias):
    """The argument no_bias is the gradient's. One left on the forward operator is overruled."""
    for name, shape in {"x": (1, 1, 2, 3), "w": (1, 1, 1, 1), "b": (1,)}.items():
        workspace.FeedBlob(name, normal(rng, *shape))
    net = core.Net("biased")
    net.Conv(["x", "w", "b"], "y", no_bias=no_bias)
    net.AddGradientOperators(["y"])
    workspace.RunNetOnce(net)
    assert workspace.FetchBlob("b_grad").tolist() == [6]


@pytest.mark.spec("NUM-7")
def test_a_leaky_relu_of_slope_0_works_in_place():
    workspace.FeedBlob("x", floats(-1, 2))
    net = core.Net("in_place")
    net.LeakyRelu("x", "x", alpha=0.0)
    gradients = net.AddGradientOperators(["x"])
    workspace.RunNetOnce(net)
    assert workspace.FetchBlob(gradients["x"]).tolist() == [0, 1]


@pytest.mark.spec("NUM-9")
def test_dropout_without_a_mask_keeps_its_input_s_type(run):
    assert set(run("Dropout", [np.ones(200, np.float32)], is_test=0)) == {0, 2}


@pytest.mark.spec("NUM-11")
def test_the_running_variance_of_two_values_is_unbiased(run):
    inputs = [floats([1], [3]), floats(1), floats(0), floats(0), floats(0)]
    outputs = run("SpatialBN", inputs, ["y", "in3", "in4", "m", "s"], is_test=0, momentum=0.0)
    assert (outputs[1].tolist(), outputs[2].tolist()) == ([2], [2])


@pytest.mark.spec("NUM-16")
def test_the_gradient_of_a_cast_from_integers_stays_a_float(run):
    assert_same(run("CastGradient", [floats(0.5), np.array([1])], to="float"), floats(0.5))


@pytest.mark.spec("MODEL-5")
def test_an_absolute_path_is_not_in_the_root_folder(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    workspace.ResetWorkspace("root")
    run("Save", [floats(1)], 0, db="outside", absolute_path=1)
    run("Save", [floats(1)], 0, db="inside")
    found = sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*side"))
    assert found == ["outside", "root/inside"]
    with pytest.raises(RuntimeError, match=r"  source_blob_names must have one name for each "):
        run("Load", db="inside", source_blob_names=["a", "b"])


def next_batch(images, mean=None, **args):
    reader = Reader("photos", lambda: itertools.cycle([image] for image in images), mean)
    workspace.current().CreateBlob("reader").Reset(reader)
    op = core.CreateOperator("NextBatch", "reader", "batch", batch_size=len(images), **args)
    workspace.RunOperatorOnce(op)
    return workspace.FetchBlob("batch")


@pytest.mark.spec("FILE-7")
def test_a_crop_may_be_as_large_as_the_image(rng):
    image = normal(rng, 2, 3, 5)
    assert_same(next_batch([image], crop_size=3), image[np.newaxis, :, :, 1:4])


@pytest.mark.spec("FILE-7", "OP-8")
def test_images_that_do_not_fit_their_batch_or_their_mean():
    images = [np.zeros((1, 2, width)) for width in (2, 3, 4)]
    with refused(
        '  "photos" has examples of shapes (1, 2, 2) and (1, 2, 4), which cannot share a batch. '
        "Resize them, crop them, or use a batch_size of 1."
    ):
        next_batch(images)
    with refused(
        'The mean image is (1, 2, 3), but an image in "photos" is (1, 2, 2). '
        "Make the mean from this data, or use mean_value."
    ):
        next_batch(images[:1], mean=images[1])
