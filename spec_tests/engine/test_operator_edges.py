"""The operators at the edges of what they accept: smallest sizes, defaults, and exact limits."""

import functools
import itertools

import numpy as np
import pytest

import minicaffe
from minicaffe import core, workspace
from minicaffe.operators.batches import Reader
from spec_tests.harness.running import arguments, assert_close, assert_same, floats, normal, refused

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


@pytest.mark.spec("NUM-19")
def test_only_the_first_of_three_tied_maxima_gets_caffe_s_gradient(run):
    y, dy, xs = floats(5, 5), floats(1, 2), [floats(5, 0), floats(0, 5), floats(5, 5)]
    gradients = run("MaxGradient", [y, dy, *xs], 3, convention="caffe")
    assert [dx.tolist() for dx in gradients] == [[1, 0], [0, 2], [0, 0]]


@pytest.mark.spec("NUM-16")
def test_print_shows_every_nth_run(capsys):
    workspace.FeedBlob("x", floats(1))
    net = core.Net("printing")
    net.Print("x", [], every_n=4)
    workspace.CreateNet(net)
    workspace.RunNet(net, 9)
    assert capsys.readouterr().out == "x float32 (1,): 1.0\n" * 3


@pytest.mark.spec("NUM-15")
@pytest.mark.parametrize(("axis", "shape"), [(0, (1, 6)), (-2, (1, 6)), (2, (6, 1))])
def test_flatten_at_either_end(run, rng, axis, shape):
    x = normal(rng, 2, 3)
    assert_same(run("Flatten", [x], axis=axis), x.reshape(shape))


@pytest.mark.spec("NUM-15")
def test_a_given_shape_s_0_is_literal_only_for_an_empty_tensor_and_without_a_minus_1(run):
    empty = np.zeros((3, 0), np.float32)
    assert run("Reshape", [empty, np.array([0, 1])], 2)[0].shape == (0, 1)
    assert run("Reshape", [empty, np.array([0, -1])], 2)[0].shape == (3, 0)
    with refused("(-2, 3) may have one -1"):
        run("Reshape", [floats(1)], 2, shape=[-2, 3])


@pytest.mark.spec("NUM-4")
def test_same_padding_centres_a_wide_kernel(run):
    x, w = floats([[[1, 2, 3]]]), floats([[[1, 0, 0, 0, 0]]])
    assert_same(run("Conv", [x, w], legacy_pad=2), floats([[[0, 0, 1]]]))


@pytest.mark.spec("NUM-3")
def test_a_transposed_layer_may_leave_out_its_input_s_gradient(run, rng):
    x, w, dy = normal(rng, 2, 3), normal(rng, 3, 4), normal(rng, 2, 4)
    dw, db = run("FCTransposedGradient", [x, w, dy], 2)
    assert_close(dw, x.T @ dy)
    assert_close(db, dy.sum(axis=0))


def gradients_of(net, loss, **arrays):
    workspace.blobs.update(arrays)
    names = net.AddGradientOperators([loss])
    workspace.RunNetOnce(net)
    return {blob: workspace.FetchBlob(name) for blob, name in names.items()}


@pytest.mark.spec("NUM-3")
def test_the_gradient_of_a_transposed_factor_when_the_other_has_three_axes(rng):
    a, b = normal(rng, 6, 5), normal(rng, 2, 3, 4)
    net = core.Net("product")
    net.MatMul(["a", "b"], "y", trans_a=1, axis_b=2)
    assert_close(gradients_of(net, "y", a=a, b=b)["a"], b.reshape(6, 4) @ np.ones((4, 5)))


@pytest.mark.spec("NUM-14")
def test_a_weighted_sum_in_place_has_a_gradient():
    net = core.Net("weighted")
    net.WeightedSum(["x", "w"], "x")
    assert gradients_of(net, "x", x=floats(1, 2), w=floats(3))["x"].tolist() == [3, 3]


@pytest.mark.spec("OP-6")
def test_a_python_operator_s_token_starts_with_its_function_s_name():
    def widen(inputs, outputs):
        outputs[0].reshape([2])
        outputs[0].data[...] = 1

    net = core.Net("named")
    net.Python(widen)([], "y")
    net.Python(functools.partial(widen))([], "y")
    tokens = [arguments(op)["token"] for op in net.Proto().op]
    assert [token.split(b":")[0] for token in tokens] == [b"widen", b"function"]
    workspace.RunNetOnce(net)
    assert_same(workspace.FetchBlob("y"), floats(1, 1))
