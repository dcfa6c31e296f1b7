"""NUM-3 to NUM-11: products, convolution, pooling, activations, dropout and normalization."""

import math

import numpy as np
import pytest

from minicaffe import core, workspace
from minicaffe.context import CPUContext
from spec_tests.engine.catalogue import DIFFERENTIABLE, run_backward
from spec_tests.engine.numerics.helpers import CAFFE, gradients_of
from spec_tests.harness.running import assert_close, assert_same, floats, normal
from spec_tests.shared import formulas


@pytest.mark.spec("NUM-3", "NUM-4")
@pytest.mark.usefixtures("on_both_paths")
@pytest.mark.parametrize("name", ["FC-plain", "Conv-plain", "Conv-no-bias", "ConvTranspose-plain"])
def test_no_gradient_to_input_leaves_the_others_as_they_were(impl, rng, name):
    (case,) = next(parameter.values for parameter in DIFFERENTIABLE if parameter.id == name)
    inputs, short = case.arrays(rng, np.float32), case.net(impl)
    upstream = normal(rng, *case.formula(*inputs).shape)
    short.Proto().op[0].arg.add(name="no_gradient_to_input", i=1)
    gradients = run_backward(impl, short, "out0", inputs, upstream)
    assert "in0" not in gradients
    actual = workspace.FetchBlobs(gradients.values())
    run_backward(impl, case.net(impl), "out0", inputs, upstream)
    for pair in zip(actual, workspace.FetchBlobs(gradients.values()), strict=True):
        assert_close(*pair)


@pytest.mark.spec("NUM-4", "MATH-7")
@pytest.mark.usefixtures("on_both_paths")
@pytest.mark.parametrize("limit", [1, 150, 1000])
@pytest.mark.parametrize("name", ["Conv-group", "Conv-lists", "ConvTranspose-lists"])
def test_a_convolution_in_small_pieces_is_the_same(impl, rng, monkeypatch, name, limit):
    (case,) = next(parameter.values for parameter in DIFFERENTIABLE if parameter.id == name)
    inputs = case.arrays(rng, np.float64)
    upstream = rng.standard_normal(case.formula(*inputs).shape)

    def answers():
        run_backward(impl, case.net(impl), "out0", inputs, upstream)
        return workspace.FetchBlobs(["out0", "in0_grad", "in1_grad"])

    whole = answers()
    monkeypatch.setattr(CPUContext, "scratch_limit", limit)
    for pair in zip(answers(), whole, strict=True):
        assert_close(*pair)


@pytest.mark.spec("NUM-6")
@pytest.mark.usefixtures("on_both_paths")
def test_global_pooling_ignores_the_kernel_of_0_that_converted_models_have(run, rng):
    x = normal(rng, 2, 3, 4, 5)
    y = run("AveragePool", [x], global_pooling=1, kernel=0, stride=1, pad=0, legacy_pad=3)
    assert_close(y, x.mean(axis=(2, 3), keepdims=True))


@pytest.mark.spec("NUM-6")
@pytest.mark.usefixtures("on_both_paths")
def test_a_padded_window_as_large_as_the_image_is_not_global(run, rng):
    x = normal(rng, 1, 2, 3, 3)
    assert_close(
        run("MaxPool", [x], kernel=3, pad=1), formulas.pool(np.max, x, (3, 3), pads=[1] * 4)
    )


@pytest.mark.spec("NUM-6", "NUM-19")
@pytest.mark.usefixtures("on_both_paths")
@pytest.mark.parametrize(
    ("size", "args", "expected"),
    [
        ((5, 4), {"kernel": 2, "stride": 2, "pad": 1}, (3, 3)),
        ((5, 4), {"kernel": 2, "stride": 2, "pad": 1, **CAFFE}, (3, 3)),
        ((4, 4), {"kernels": [1, 2], "stride": 2, "pads": [0, 1, 0, 1]}, (3, 3)),
        ((4, 4), {"kernels": [1, 2], "stride": 2, "pads": [0, 1, 0, 1], **CAFFE}, (2, 3)),
        ((4, 5), {"kernel": 1, "stride": 2, **CAFFE}, (3, 3)),
    ],
)
def test_rounding_up_drops_a_last_window_that_starts_in_the_padding(run, size, args, expected):
    y = run("MaxPool", [np.ones((1, 1, *size), np.float32)], legacy_pad=3, **args)
    assert y.shape[2:] == expected


@pytest.mark.spec("NUM-6", "NUM-19")
@pytest.mark.usefixtures("on_both_paths")
@pytest.mark.parametrize(
    ("args", "expected"), [({}, [0, 12, 0, 5, 12, 7]), (CAFFE, [0, 12, 0, 0, 0, 0])]
)
def test_tied_maxima_in_overlapping_windows(run, args, expected):
    x = floats([1, 3, 2], [3, 3, 3]).reshape(1, 1, 2, 3)
    dx = run("MaxPoolGradient", [x, floats([[[3, 3]]]), floats([[[5, 7]]])], kernel=2, **args)
    assert dx.ravel().tolist() == expected


@pytest.mark.spec("NUM-7")
@pytest.mark.usefixtures("on_both_paths")
@pytest.mark.cpu
def test_at_zero_a_leaky_unit_has_its_lower_slope(run):
    zero, dy = floats([0]), floats([8])
    assert run("LeakyReluGradient", [zero, dy], alpha=0.25) == 2
    assert run("PReluGradient", [zero, dy, zero, floats(0.25)], 2) == [2, 0]


@pytest.mark.spec("NUM-9")
@pytest.mark.usefixtures("on_both_paths")
def test_dropout_without_a_mask_and_with_nothing_to_drop(run):
    x = np.ones(1000, np.float32)
    assert set(run("Dropout", [x], is_test=0, ratio=0.75).tolist()) == {0, 4}
    assert_same(run("Dropout", [x], is_test=0, ratio=0), x)
    assert run("Dropout", [x], 2, is_test=1)[1].all()


@pytest.mark.spec("NUM-9", "GRAD-5")
@pytest.mark.usefixtures("on_both_paths")
def test_dropout_in_place_passes_the_gradient_check(impl, rng):
    net = core.Net("dropout")
    net.Scale("x", "h").Dropout([], ["h", "mask"], is_test=0, ratio=0.3)[0].Tanh([], "y")
    values = {"x": rng.standard_normal((4, 5))}
    assert (
        impl.gradient_checker.NetGradientChecker.Check(net, ["y"], values, "x", 1e-6, 1e-7) is None
    )


@pytest.mark.spec("NUM-11")
@pytest.mark.usefixtures("on_both_paths")
def test_a_batch_of_one_has_a_variance_of_zero(run):
    inputs = [floats([4]), floats(2), floats(3), floats(0), floats(1)]
    outputs = run("SpatialBN", inputs, ["y", "in3", "in4", "m", "s"], is_test=0, momentum=0.5)
    assert outputs[:3] == [3, 2, 0.5]


@pytest.mark.spec("NUM-5")
@pytest.mark.cpu
def test_a_transposed_convolution_of_one_pixel(run):
    x, w = np.full((1, 1, 1, 1), 2, np.float32), np.full((1, 1, 1, 1), 3, np.float32)
    assert_same(run("ConvTranspose", [x, w]), x * w)


@pytest.mark.spec("NUM-4", "GRAD-1")
@pytest.mark.cpu
@pytest.mark.parametrize("inputs", ["xw", "xwb"])
def test_a_convolution_s_inputs_say_whether_it_has_a_bias(rng, inputs):
    for name, shape in {"x": (1, 1, 2, 3), "w": (1, 1, 1, 1), "b": (1,)}.items():
        workspace.FeedBlob(name, normal(rng, *shape))
    net = core.Net("biased")
    net.Conv(list(inputs), "y", no_bias=0)
    net.AddGradientOperators(["y"])
    workspace.RunNetOnce(net)
    assert workspace.FetchBlob("x_grad").shape == (1, 1, 2, 3)
    assert workspace.blobs.get("b_grad") == (6 if "b" in inputs else None)


@pytest.mark.spec("NUM-7")
@pytest.mark.cpu
def test_a_leaky_relu_of_slope_0_works_in_place():
    workspace.FeedBlob("x", floats(-1, 2))
    net = core.Net("in_place")
    net.LeakyRelu("x", "x", alpha=0.0)
    gradients = net.AddGradientOperators(["x"])
    workspace.RunNetOnce(net)
    assert workspace.FetchBlob(gradients["x"]).tolist() == [0, 1]


@pytest.mark.spec("NUM-9")
@pytest.mark.cpu
@pytest.mark.usefixtures("seeded")
def test_dropout_without_a_mask_keeps_its_input_s_type(run):
    assert set(run("Dropout", [np.ones(200, np.float32)], is_test=0)) == {0, 2}


@pytest.mark.spec("NUM-11")
@pytest.mark.cpu
def test_the_running_variance_of_two_values_is_unbiased(run):
    inputs = [floats([1], [3]), floats(1), floats(0), floats(0), floats(0)]
    outputs = run("SpatialBN", inputs, ["y", "in3", "in4", "m", "s"], is_test=0, momentum=0.0)
    assert (outputs[1].tolist(), outputs[2].tolist()) == ([2], [2])


@pytest.mark.spec("NUM-4")
@pytest.mark.cpu
def test_same_padding_centres_a_wide_kernel(run):
    x, w = floats([[[1, 2, 3]]]), floats([[[1, 0, 0, 0, 0]]])
    assert_same(run("Conv", [x, w], legacy_pad=2), floats([[[0, 0, 1]]]))


@pytest.mark.spec("NUM-3")
@pytest.mark.cpu
def test_a_transposed_layer_may_leave_out_its_input_s_gradient(run, rng):
    x, w, dy = normal(rng, 2, 3), normal(rng, 3, 4), normal(rng, 2, 4)
    dw, db = run("FCTransposedGradient", [x, w, dy], 2)
    assert_close(dw, x.T @ dy)
    assert_close(db, dy.sum(axis=0))


@pytest.mark.spec("NUM-3")
@pytest.mark.cpu
def test_the_gradient_of_a_transposed_factor_when_the_other_has_three_axes(rng):
    a, b = normal(rng, 6, 5), normal(rng, 2, 3, 4)
    net = core.Net("product")
    net.MatMul(["a", "b"], "y", trans_a=1, axis_b=2)
    assert_close(gradients_of(net, "y", a=a, b=b)["a"], b.reshape(6, 4) @ np.ones((4, 5)))


@pytest.mark.spec("NUM-20")
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-12)])
def test_gelu_keeps_its_digits_even_where_it_is_tiny(run, dtype, tolerance):
    x = np.linspace(-9, 9, 1001).astype(dtype)
    expected = [value * math.erfc(-value / math.sqrt(2)) / 2 for value in x.tolist()]
    np.testing.assert_allclose(run("Gelu", [x]), expected, rtol=tolerance)
