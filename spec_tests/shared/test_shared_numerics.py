"""What a formula on random inputs does not show: ties, extremes, side outputs and refusals."""

import numpy as np
import pytest

from spec_tests.harness.running import assert_close, assert_same, feed, floats, normal, refused
from spec_tests.shared import formulas


def ints(*values):
    return np.array(values, np.int32)


@pytest.fixture
def backward(impl, device_option):
    """The first output of an operator on x, and x's gradient when that output's is `upstream`."""

    def backward(type, x, upstream, outputs=("y",), **args):
        feed(impl, device_option, x=x, upstream=upstream)
        net = impl.core.Net("backward")
        getattr(net, type)("x", list(outputs), device_option=device_option, **args)
        net.AddExternalInput("upstream")
        gradients = net.AddGradientOperators({"y": "upstream"})
        impl.workspace.RunNetOnce(net)
        return impl.workspace.FetchBlob("y"), impl.workspace.FetchBlob(gradients["x"])

    return backward


@pytest.mark.spec("NUM-6")
def test_every_tied_maximum_gets_the_whole_gradient(backward):
    x = floats([3, 1], [3, 2]).reshape(1, 1, 2, 2)
    _, gradient = backward("MaxPool", x, floats([[[5]]]), kernel=2)
    assert gradient.ravel().tolist() == [5, 0, 5, 0]


@pytest.mark.spec("NUM-6")
def test_padding_never_wins_a_maximum(run):
    x = np.full((1, 1, 2, 3), -4, np.float32)
    assert_same(run("MaxPool", [x], kernel=2, pad=1), np.full((1, 1, 3, 4), -4, np.float32))


@pytest.mark.spec("NUM-6")
def test_count_include_pad_divides_by_the_whole_window(run):
    y = run("AveragePool", [floats([[[8]]])], kernel=2, pad=1, count_include_pad=1)
    assert_same(y, np.full((1, 1, 2, 2), 2, np.float32))


@pytest.mark.spec("NUM-7")
def test_relu_passes_nan_on(run):
    assert_same(run("Relu", [floats(np.nan, -1, 2)]), floats(np.nan, 0, 2))


@pytest.mark.spec("NUM-7")
def test_relu_has_no_slope_at_zero(backward):
    _, gradient = backward("Relu", floats(-1, 0, 0.25), floats(5, 6, 7))
    assert gradient.tolist() == [0, 0, 7]


@pytest.mark.spec("NUM-7")
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_sigmoid_and_tanh_saturate_without_overflow(run):
    assert_close(run("Sigmoid", [floats(-1000, 0, 1000)]), [0, 0.5, 1])
    assert_close(run("Tanh", [floats(-1000, 0, 1000)]), [-1, 0, 1])


@pytest.mark.spec("NUM-8")
def test_softmax_is_stable_row_by_row(run):
    y = run("Softmax", [floats([1000, 1000, 0], [-1000, -2000, -1000])])
    assert_close(y, [[0.5, 0.5, 0], [0.5, 0, 0.5]])


@pytest.mark.spec("NUM-9")
@pytest.mark.parametrize(("args", "kept"), [({}, 0.5), ({"ratio": 0.2}, 0.8)], ids=["half", "0.2"])
def test_dropout_drops_at_random_and_scales_the_rest(
    impl, backward, device_option, rng, args, kept
):
    device_option.random_seed = 3
    x, upstream = normal(rng, 100, 80), normal(rng, 100, 80)
    y, gradient = backward("Dropout", x, upstream, ["y", "mask"], is_test=0, **args)
    mask = impl.workspace.FetchBlob("mask")
    assert mask.dtype == bool
    assert mask.mean() == pytest.approx(kept, abs=0.02)
    assert_close(y, x * mask / kept)
    assert_close(gradient, upstream * mask / kept)


@pytest.mark.spec("NUM-9")
def test_dropout_at_test_time_changes_nothing(backward, rng):
    x, upstream = normal(rng, 3, 4), normal(rng, 3, 4)
    y, gradient = backward("Dropout", x, upstream, is_test=1)
    assert_same(y, x)
    assert_same(gradient, upstream)


@pytest.mark.spec("NUM-10")
def test_lrn_with_only_a_size_changes_nothing(run, rng):
    x = normal(rng, 2, 5, 3, 4)
    assert_close(run("LRN", [x], size=3), x)


@pytest.mark.spec("NUM-10")
def test_lrn_s_second_output_is_the_base_of_its_divisor(run, rng):
    x = normal(rng, 2, 5, 3, 4)
    y, scale = run("LRN", [x], 2, size=3, alpha=0.5, beta=0.75)
    assert_close(y * scale**0.75, x)


@pytest.mark.spec("NUM-11")
@pytest.mark.parametrize(
    ("args", "old"), [({}, 0.9), ({"momentum": 0.25}, 0.25)], ids=["0.9", "0.25"]
)
def test_spatial_bn_keeps_running_statistics(run, rng, args, old):
    x, mean, variance = normal(rng, 2, 3, 2, 2), floats(1, 2, 3), floats(4, 5, 6)
    inputs = [x, floats(1, 1, 1), floats(0, 0, 0), mean, variance]
    outputs = run("SpatialBN", inputs, ["y", "in3", "in4", "m", "s"], is_test=0, **args)
    batch_mean, batch_variance = formulas.channel_statistics(x)
    assert_close(outputs[1], old * mean + (1 - old) * batch_mean)
    assert_close(outputs[2], old * variance + (1 - old) * batch_variance * 8 / 7)
    assert_close(outputs[3], batch_mean)
    assert_close(outputs[4], 1 / np.sqrt(batch_variance + 1e-5))


@pytest.mark.spec("NUM-11")
def test_spatial_bn_s_default_epsilon(run):
    one, zero = floats(1), floats(0)
    assert_close(run("SpatialBN", [floats([1]), one, zero, zero, zero], is_test=1), [[1e-5**-0.5]])


@pytest.mark.spec("NUM-12")
def test_softmax_with_loss_also_gives_the_probabilities(run, rng):
    x = normal(rng, 3, 5)
    assert_close(run("SoftmaxWithLoss", [x, ints(4, 0, 2)], 2)[0], formulas.softmax(x))


@pytest.mark.spec("NUM-12")
def test_softmax_with_loss_is_exact_for_a_confident_mistake(run):
    assert_close(run("SoftmaxWithLoss", [floats([1000, 0]), ints(1)], 2)[1], 1000)


@pytest.mark.spec("NUM-12")
def test_cross_entropy_of_an_impossible_label_is_finite(run):
    assert_close(run("LabelCrossEntropy", [floats([1, 0]), ints(1)]), [-np.log(1e-20)])


@pytest.mark.spec("NUM-13")
@pytest.mark.parametrize(("args", "share"), [({}, 0.25), ({"top_k": 2}, 0.75)], ids=["1", "2"])
def test_accuracy(run, args, share):
    scores = floats([1, 5, 2], [9, 3, 4], [2, 1, 8], [3, 7, 1])
    assert_same(run("Accuracy", [scores, ints(1, 2, 0, 2)], **args), np.array(share, np.float32))


@pytest.mark.spec("NUM-13")
@pytest.mark.parametrize(("label", "share"), [(0, 1), (1, 0)])
def test_accuracy_gives_a_tie_to_the_first_class(run, label, share):
    assert run("Accuracy", [floats([2, 2, 1]), ints(label)]) == share


@pytest.mark.spec("NUM-14")
def test_add_takes_integers(run):
    assert_same(run("Add", [ints(1, 2), ints(10, 20)]), ints(11, 22))


@pytest.mark.spec("NUM-15")
def test_reshape_and_concat_record_what_their_gradients_need(run, rng):
    assert run("Reshape", [normal(rng, 2, 3)], 2, shape=[6])[1].tolist() == [2, 3]
    assert_same(run("Concat", [normal(rng, 2, 3), normal(rng, 2, 1)], 2)[1], ints(3, 1))


@pytest.mark.spec("NUM-15")
def test_reshape_takes_its_shape_from_a_second_input(run, rng):
    x = normal(rng, 2, 6)
    assert_same(run("Reshape", [x, np.array([3, 4], np.int64)], 2)[0], x.reshape(3, 4))


@pytest.mark.spec("NUM-15")
@pytest.mark.parametrize(
    ("sizes", "args", "points", "axis"),
    [
        ([], {}, [2, 4], 1),
        ([], {"split": [1, 3, 2]}, [1, 4], 1),
        ([], {"axis": 0}, [1, 2], 0),
        ([ints(2, 1, 1)], {"axis": 2}, [2, 3], 2),
    ],
    ids=["evenly", "split", "axis", "sizes-input"],
)
def test_split(run, rng, sizes, args, points, axis):
    x = normal(rng, 3, 6, 4)
    for part, expected in zip(run("Split", [x, *sizes], 3, **args), np.split(x, points, axis)):
        assert_same(part, expected)


@pytest.mark.spec("NUM-16")
@pytest.mark.parametrize(
    ("x", "to", "expected"),
    [
        (floats(1.9, -1.9), 2, ints(1, -1)),
        (np.array([0, 255], np.uint8), 1, floats(0, 255)),
        (ints(3, -4), 10, np.array([3, -4], np.int64)),
        (floats(0.5, 2), 13, np.array([0.5, 2])),
    ],
    ids=["truncates", "uint8", "int64", "double"],
)
def test_cast(run, x, to, expected):
    assert_same(run("Cast", [x], to=to), expected)


@pytest.mark.spec("NUM-16")
def test_stop_gradient_passes_its_value_on(run, rng):
    x = normal(rng, 2, 3)
    assert_same(run("StopGradient", [x]), x)


@pytest.mark.spec("NUM-16")
@pytest.mark.ours
def test_print_shows_the_name_and_the_values(impl, capfd):
    feed(impl, height=floats(1.5, -2.25))
    impl.workspace.RunOperatorOnce(impl.core.CreateOperator("Print", ["height"], []))
    printed = "".join(capfd.readouterr())
    assert [word for word in ("height", "1.5", "-2.25") if word not in printed] == []


def zeros(*shape):
    return np.zeros(shape, np.float32)


def refusal(mark, name, type, inputs, outputs=1, **args):
    return pytest.param(type, inputs, outputs, args, marks=mark, id=f"{type}-{name}")


PRODUCT, CONV = pytest.mark.spec("NUM-3", "OP-8"), pytest.mark.spec("NUM-4", "OP-8")
LABELS, TYPES = pytest.mark.spec("NUM-12", "OP-7"), pytest.mark.spec("OP-7")
SUMS, SHAPES = pytest.mark.spec("NUM-14", "OP-8"), pytest.mark.spec("NUM-15", "OP-8")
REFUSALS = [
    refusal(PRODUCT, "width", "FC", [zeros(2, 5), zeros(3, 4), zeros(3)]),
    refusal(PRODUCT, "bias", "FC", [zeros(2, 4), zeros(3, 4), zeros(2)]),
    refusal(PRODUCT, "inner", "MatMul", [zeros(2, 5), zeros(4, 3)]),
    refusal(CONV, "channels", "Conv", [zeros(1, 3, 5, 5), zeros(2, 4, 3, 3)], kernel=3),
    refusal(CONV, "kernel", "Conv", [zeros(1, 3, 5, 5), zeros(2, 3, 3, 3)], kernel=2),
    refusal(CONV, "bias", "Conv", [zeros(1, 3, 5, 5), zeros(2, 3, 3, 3), zeros(3)], kernel=3),
    refusal(CONV, "small", "Conv", [zeros(1, 3, 2, 5), zeros(2, 3, 3, 3)], kernel=3),
    refusal(CONV, "group", "Conv", [zeros(1, 4, 5, 5), zeros(3, 2, 3, 3)], kernel=3, group=2),
    refusal(pytest.mark.spec("NUM-6"), "no-kernel", "MaxPool", [zeros(1, 1, 4, 4)]),
    refusal(pytest.mark.spec("NUM-6"), "pad", "MaxPool", [zeros(1, 1, 4, 4)], kernel=2, pad=2),
    refusal(
        [pytest.mark.spec("NUM-7"), pytest.mark.cpu],
        "slopes",
        "PRelu",
        [zeros(2, 3, 2, 2), zeros(2)],
    ),
    refusal(pytest.mark.spec("NUM-9"), "is_test", "Dropout", [zeros(2)], 2),
    refusal(pytest.mark.spec("NUM-9"), "ratio", "Dropout", [zeros(2)], 2, is_test=0, ratio=1.0),
    refusal(LABELS, "high", "SoftmaxWithLoss", [zeros(2, 3), ints(0, 3)], 2),
    refusal(LABELS, "negative", "SoftmaxWithLoss", [zeros(2, 3), ints(-1, 0)], 2),
    refusal(LABELS, "count", "SoftmaxWithLoss", [zeros(2, 3), ints(0, 1, 2)], 2),
    refusal(LABELS, "high", "LabelCrossEntropy", [zeros(2, 3), ints(0, 3)]),
    refusal(LABELS, "float", "LabelCrossEntropy", [zeros(2, 3), zeros(2)]),
    refusal(LABELS, "shapes", "SquaredL2Distance", [zeros(2, 3), zeros(2, 4)]),
    refusal(TYPES, "mixed", "Add", [zeros(2), np.zeros(2)]),
    refusal(TYPES, "half", "FC", [np.zeros((2, 4), np.float16), zeros(3, 4), zeros(3)]),
    refusal(SUMS, "shapes", "Add", [zeros(2, 3), zeros(2)]),
    refusal(SUMS, "broadcast", "Sum", [zeros(2, 3), zeros(3)]),
    refusal(SUMS, "weight", "WeightedSum", [zeros(2, 3), zeros(3)]),
    refusal(SHAPES, "size", "Reshape", [zeros(2, 3)], 2, shape=[4]),
    refusal(SHAPES, "two-unknowns", "Reshape", [zeros(2, 3)], 2, shape=[-1, -1]),
    refusal(SHAPES, "remainder", "Reshape", [zeros(2, 3)], 2, shape=[4, -1]),
    refusal(SHAPES, "rows", "Concat", [zeros(2, 3), zeros(4, 3)], 2),
    refusal(SHAPES, "uneven", "Split", [zeros(2, 5)], 2),
    refusal(SHAPES, "total", "Split", [zeros(2, 5)], 2, split=[1, 3]),
    refusal(SHAPES, "axes", "Transpose", [zeros(2, 5)], axes=[0, 0]),
]


@pytest.mark.parametrize(("type", "inputs", "outputs", "args"), REFUSALS)
def test_inputs_that_do_not_fit_are_refused(run, type, inputs, outputs, args):
    with refused():
        run(type, inputs, outputs, **args)
