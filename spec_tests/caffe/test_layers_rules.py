"""The rules that ports of Caffe get wrong, the fillers, and what is refused."""

import tracemalloc

import numpy as np
import pytest

from minicaffe import caffe, core
from minicaffe.errors import MinicaffeError
from minicaffe.gradient_checker import GradientChecker
from spec_tests.caffe.nets import dense, make_net
from spec_tests.recorded.caffe_cases import forced, inputs, layer, repeated


def run(kind, settings, x, phase=caffe.TEST):
    net = make_net(inputs(x=np.shape(x)) + layer(kind, "x", "y", settings), phase)
    return net.forward(x=x)["y"]


@pytest.mark.spec("CAFFE-6")
@pytest.mark.parametrize(
    ("kind", "settings", "size", "expected"),
    [
        ("Convolution", "kernel_size: 3 stride: 2 num_output: 1", 10, 4),
        ("Pooling", "kernel_size: 3 stride: 2", 10, 5),
        ("Pooling", "kernel_size: 3 stride: 2 round_mode: FLOOR", 10, 4),
        ("Pooling", "kernel_size: 3 stride: 2 ceil_mode: false", 10, 4),
        ("Pooling", "kernel_size: 3 stride: 2 ceil_mode: true", 10, 5),
        ("Pooling", "kernel_size: 7 stride: 7", 7, 1),
        ("Pooling", "kernel_size: 2 stride: 2 pad: 1", 5, 3),
        ("Pooling", "kernel_size: 1 stride: 2", 4, 3),
        ("Pooling", "kernel_size: 3 stride: 2", 2, 1),
        ("Convolution", "kernel_size: 3 stride: 2 num_output: 1", 2, 1),
    ],
)
def test_pooling_rounds_up_and_convolution_towards_zero(kind, settings, size, expected):
    y = run(kind, f"{kind.lower()}_param {{ {settings} }}", np.ones((1, 1, size, size)))
    assert y.shape == (1, 1, expected, expected)


@pytest.mark.spec("CAFFE-6")
def test_average_pooling_counts_the_padding_but_not_the_overhang():
    settings = "pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 }"
    y = run("Pooling", settings, np.ones((1, 1, 4, 4)))
    np.testing.assert_allclose(y[0, 0, 0], [4 / 9, 2 / 3, 1 / 3], rtol=1e-6)


@pytest.mark.spec("CAFFE-6")
@pytest.mark.parametrize(
    ("kind", "shape"), [("Convolution", (6, 2, 3, 1)), ("Deconvolution", (4, 3, 3, 1))]
)
def test_the_layout_of_grouped_weights(kind, shape):
    settings = "convolution_param { num_output: 6 group: 2 kernel_h: 3 kernel_w: 1 }"
    net = make_net(inputs(x=[1, 4, 5, 6]) + layer(kind, "x", "y", settings, "conv"))
    assert net.params["conv"][0].data.shape == shape


@pytest.mark.spec("CAFFE-6")
def test_batch_norm_with_a_count_of_zero_has_no_statistics(rng):
    net = make_net(inputs(x=[2, 3]) + layer("BatchNorm", "x", "y", "batch_norm_param { eps: 4 }"))
    net.params["batchnorm_y"][0].data[...] = 5
    x = rng.normal(size=(2, 3))
    np.testing.assert_allclose(net.forward(x=x)["y"], x / 2, rtol=1e-6)
    net.params["batchnorm_y"][1].data[...] = 5  # Variances cannot be sums of no batches.
    with pytest.raises(MinicaffeError, match="count is 0"):
        net.forward()


@pytest.mark.spec("CAFFE-6")
def test_a_tie_counts_against_the_true_class():
    net = make_net(inputs(x=[2, 3], label=[2]) + layer("Accuracy", "x label", "y"))
    assert net.forward(x=[[1, 1, 0], [0, 2, 1]], label=[1, 1])["y"] == 0.5


@pytest.mark.spec("CAFFE-6")
def test_the_second_top_of_softmax_with_loss_is_the_probabilities():
    both = layer("SoftmaxWithLoss", "x label", "loss p", "loss_weight: 1 loss_weight: 0")
    net = make_net(forced(inputs(x=[1, 2], label=[1]) + both))
    found = net.forward(x=np.log([[1, 3]]), label=[1])
    np.testing.assert_allclose(found["p"], [[0.25, 0.75]], rtol=1e-6)
    np.testing.assert_allclose(net.backward()["x"], [[0.25, -0.25]], rtol=1e-5)


@pytest.mark.spec("CAFFE-6", "CAFFE-2")
@pytest.mark.parametrize(("phase", "own"), [(caffe.TRAIN, ""), (caffe.TEST, "phase: TRAIN")])
def test_dropout_scales_what_it_keeps_and_uses_one_mask_both_ways(phase, own):
    caffe.set_random_seed(1)
    dropout = layer("Dropout", "h", "h", f"dropout_param {{ dropout_ratio: 0.75 }} {own}")
    net = make_net(forced(inputs(x=[50, 80]) + layer("ReLU", "x", "h") + dropout), phase)
    y = net.forward(x=np.ones((50, 80)))["h"].copy()
    assert set(np.unique(y)) == {0, 4}
    assert np.mean(y == 0) == pytest.approx(0.75, abs=0.03)
    np.testing.assert_array_equal(net.backward(h=np.ones((50, 80)))["x"], y)


@pytest.mark.spec("CAFFE-6", "CAFFE-7")
def test_memory_data_cycles_through_the_arrays_that_it_is_given(rng):
    settings = "memory_data_param { batch_size: 2 channels: 1 height: 2 width: 3 }"
    net = make_net(layer("MemoryData", "", "x label", settings))
    with pytest.raises(MinicaffeError, match="set_input_arrays"):
        net.forward()
    x, labels = rng.random((4, 1, 2, 3), np.float32), np.arange(4, dtype=np.float32)
    with pytest.raises(MinicaffeError, match="multiple"):
        net.set_input_arrays(x[:3], labels[:3])
    with pytest.raises(MinicaffeError, match=r"\(1, 2, 3\)"):
        net.set_input_arrays(x.reshape(4, 1, 3, 2), labels)
    net.set_input_arrays(x, labels)
    for start in (0, 2, 0):
        x += 1
        found = net.forward()
        np.testing.assert_array_equal(found["x"], x[start : start + 2])
        np.testing.assert_array_equal(found["label"].ravel(), labels[start : start + 2])


@pytest.mark.spec("CAFFE-6")
def test_dummy_data_draws_random_tops_again_and_fills_constant_ones_once():
    fillers = 'data_filler { type: "uniform" } data_filler { value: 2 }'
    settings = f"dummy_data_param {{ shape {{ dim: 5 }} {fillers} }}"
    net = make_net(layer("DummyData", "", "noise twos", settings))
    noise = net.forward()["noise"].copy()
    net.blobs["twos"].data[0] = 7
    found = net.forward()
    assert (found["noise"] != noise).all()
    assert found["twos"].tolist() == [7, 2, 2, 2, 2]


@pytest.mark.spec("GRAD-5", "CAFFE-6")
@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.parametrize("index", [0, 1])
def test_the_contrastive_gradient_agrees_with_finite_differences(legacy, index, rng):
    op = core.CreateOperator("ContrastiveLoss", ["a", "b", "alike"], "y", margin=2.0, legacy=legacy)
    a = rng.normal(size=(6, 3))
    b = a + rng.normal(size=(6, 3)) * np.array(
        [[0.3], [0.3], [5]] * 2
    )  # inside and past the margin
    alike = np.array([1.0, 1, 1, 0, 0, 0])
    _, gradient, estimate = GradientChecker(1e-6, 1e-6).CheckSimple(op, [a, b, alike], index, [0])
    assert gradient[:5].all() and not gradient[5].any()
    np.testing.assert_allclose(gradient, estimate, rtol=1e-6, atol=1e-6)


def filled(filler, shape=(60, 20, 4, 5)):
    caffe.set_random_seed(3)
    settings = f"shape {{ {repeated('dim', shape)} }} data_filler {{ {filler} }}"
    return make_net(layer("DummyData", "", "w", f"dummy_data_param {{ {settings} }}")).forward()[
        "w"
    ]


@pytest.mark.spec("CAFFE-4")
@pytest.mark.parametrize(
    ("filler", "mean", "std", "uniform"),
    [
        ('type: "uniform" min: 1 max: 4', 2.5, 3 / 12**0.5, True),
        ('type: "gaussian" mean: 2 std: 3', 2, 3, False),
        ('type: "xavier"', 0, (1 / 400) ** 0.5, True),
        ('type: "xavier" variance_norm: FAN_OUT', 0, (1 / 1200) ** 0.5, True),
        ('type: "xavier" variance_norm: AVERAGE', 0, (1 / 800) ** 0.5, True),
        ('type: "msra"', 0, (2 / 400) ** 0.5, False),
        ('type: "msra" variance_norm: FAN_OUT', 0, (2 / 1200) ** 0.5, False),
    ],
)
def test_a_random_filler_has_its_distribution_and_follows_the_seed(filler, mean, std, uniform):
    w = filled(filler)
    assert w.mean() == pytest.approx(mean, abs=std * 0.03)
    assert w.std() == pytest.approx(std, rel=0.03)
    assert (np.abs(w - mean).max() < 1.7321 * std) == uniform
    np.testing.assert_array_equal(filled(filler), w)


@pytest.mark.spec("CAFFE-4")
def test_sparse_gaussian_keeps_a_share_of_the_weights():
    w = filled('type: "gaussian" std: 2 sparse: 15')
    assert np.mean(w != 0) == pytest.approx(15 / 60, abs=0.01)
    assert w[w != 0].std() == pytest.approx(2, rel=0.05)


@pytest.mark.spec("CAFFE-4")
def test_positive_unitball_rows_sum_to_one():
    w = filled('type: "positive_unitball"')
    assert w.min() >= 0 and w.std() > 0
    np.testing.assert_allclose(w.sum(axis=(1, 2, 3)), 1, rtol=1e-5)


@pytest.mark.spec("CAFFE-4")
@pytest.mark.parametrize(
    "edge", [[0.5, 1, 0.5], [0.25, 0.75, 0.75, 0.25], np.array([1, 3, 5, 5, 3, 1]) / 6]
)
def test_bilinear_kernels_are_symmetric(edge):
    shape = (2, 3, len(edge), len(edge))
    expected = np.broadcast_to(np.outer(edge, edge), shape)
    np.testing.assert_allclose(filled('type: "bilinear"', shape), expected, rtol=1e-6)


@pytest.mark.spec("CAFFE-4")
@pytest.mark.parametrize(
    ("kind", "settings", "values"),
    [
        ("InnerProduct", "inner_product_param { num_output: 2 bias_filler { value: 3 } }", [0, 3]),
        ("Scale", "scale_param { bias_term: true }", [1, 0]),
        ("Scale", "scale_param { filler { } }", [0]),
        ("Bias", "", [0]),
        ("PReLU", "", [0.25]),
    ],
)
def test_where_parameters_start(kind, settings, values):
    net = make_net(inputs(x=[2, 3]) + layer(kind, "x", "y", settings, "it"))
    assert [np.unique(blob.data).item() for blob in net.params["it"]] == values


def convolution(settings):
    return "Convolution", "x", "y", f"convolution_param {{ num_output: 4 {settings} }}"


def filler(settings):
    inner = f"num_output: 2 weight_filler {{ {settings} }}"
    return "InnerProduct", "x", "y", f"inner_product_param {{ {inner} }}"


@pytest.mark.spec("CAFFE-6", "FILE-2", "FILE-3")
@pytest.mark.parametrize(
    ("description", "cause"),
    [
        (("Upsample", "x", "y", ""), "Upsample"),
        (("Exp", "x", "y", "exp_param { base: 0 }"), "base"),
        (("Log", "x", "y", "log_param { base: 1 }"), "base"),
        (("Tile", "x", "y", ""), "tiles"),
        (("Reduction", "x", "y", "reduction_param { axis: 4 }"), "axis"),
        (("ArgMax", "x", "y", "argmax_param { axis: 1 top_k: 4 }"), "top 4"),
        (("ArgMax", "x", "y", "argmax_param { top_k: 0 }"), "k"),
        (("Embed", "v", "y", "embed_param { num_output: 2 }"), "input_dim"),
        (("HingeLoss", "v x", "y", ""), "2 labels"),
        (
            (
                "Pooling",
                "x",
                "y",
                "pooling_param { kernel_size: 2 ceil_mode: true round_mode: CEIL }",
            ),
            "both",
        ),
        (("Relu", "x", "y", ""), 'mean "ReLU"'),
        (("ReLU", "xx", "y", ""), '"xx"'),
        (("ReLU", "x x", "y", ""), "1 bottom"),
        (("ReLU", "x", "", ""), "1 top"),
        (("ReLU", "x", "v", ""), '"v"'),
        (("ReLU", "x", "y", "param { }"), "param"),
        (("ReLU", "x", "y", "loss_weight: 1 loss_weight: 1"), "loss_weight"),
        (("ReLU", "x", "y", "propagate_down: true propagate_down: true"), "propagate_down"),
        (("Eltwise", "x x", "y", "propagate_down: [true, false]"), "propagate_down.*Split"),
        (("ReLU", "x", "y", "include { phase: TEST } exclude { stage: 'a' }"), "exclude"),
        (convolution("kernel_size: 3 stride: 0"), "stride"),
        (convolution("kernel_size: 3 stride_h: 2"), "stride"),
        (convolution("kernel_size: 3 dilation: 0"), "dilation"),
        (convolution(""), "kernel"),
        (convolution("kernel_size: 3 kernel_h: 3 kernel_w: 3"), "kernel"),
        (convolution("kernel_size: [3, 3, 3]"), "kernel_size"),
        (convolution("kernel_size: 9"), "kernel|window"),
        (convolution("kernel_size: 1 group: 0"), "group"),
        (convolution("kernel_size: 1 group: 2"), "group"),
        (convolution("kernel_size: 1 axis: 2"), "axis"),
        (convolution("kernel_size: 1 pad: 2000000000"), "elements"),
        (("Convolution", "v", "y", "convolution_param { num_output: 1 kernel_size: 1 }"), "axes"),
        (("Convolution", "x", "y", "convolution_param { kernel_size: 1 }"), "num_output"),
        (("InnerProduct", "x", "y", "inner_product_param { num_output: 2000000000 }"), "elements"),
        (("InnerProduct", "x", "y", "inner_product_param { num_output: 1 axis: 4 }"), "axis"),
        (("InnerProduct", "x", "y", ""), "num_output"),
        (("Input", "", "y", "input_param { shape { dim: 65536 dim: 32768 } }"), "elements"),
        (("Input", "", "y", "input_param { shape { dim: -1 } }"), "negative"),
        (("Pooling", "x", "y", "pooling_param { kernel_size: 2 stride: 0 }"), "stride"),
        (("Pooling", "x", "y", "pooling_param { kernel_size: 2 pad: 2 }"), "pad"),
        (("Pooling", "x", "y", "pooling_param { kernel_size: 2 pool: STOCHASTIC }"), "STOCHASTIC"),
        (("Pooling", "x", "y mask", "pooling_param { kernel_size: 2 }"), "1 top"),
        (("Pooling", "x", "y", "pooling_param { global_pooling: true stride: 2 }"), "global"),
        (("LRN", "x", "y", "lrn_param { local_size: 4 }"), "odd"),
        (("BatchNorm", "x", "y", "param { lr_mult: 1 }"), "lr_mult"),
        (("Dropout", "x", "y", "phase: TRAIN dropout_param { dropout_ratio: 1 }"), "ratio"),
        (("Scale", "x", "y", "scale_param { num_axes: 4 }"), "num_axes"),
        (("Scale", "x v", "y", ""), "shape"),
        (("Eltwise", "x v", "y", ""), "shape"),
        (("Eltwise", "x v", "y", "eltwise_param { operation: PROD }"), "shape"),
        (("Eltwise", "x x", "y", "eltwise_param { coeff: 2 }"), "coeff"),
        (("Slice", "x", "y z", ""), "2 parts"),
        (("Slice", "x", "y z", "slice_param { slice_point: [1, 2] }"), "slice_point"),
        (("Crop", "x x", "y", "crop_param { offset: 1 }"), "offset"),
        (("Reshape", "x", "y", "reshape_param { shape { dim: 7 dim: -1 } }"), "shape"),
        (("SoftmaxWithLoss", "x v", "y", ""), "label"),
        (("EuclideanLoss", "x v", "y", ""), "shape"),
        (filler('type: "Xavier"'), 'mean "xavier"'),
        (filler('type: "xavier" sparse: 2'), "sparse"),
        (filler('type: "bilinear"'), "bilinear"),
    ],
)
def test_a_bad_layer_is_refused_by_name_before_anything_is_allocated(description, cause):
    text = inputs(x=[2, 3, 5, 6], v=[2, 1]) + dense("x", "big", 200_000)
    tracemalloc.start()
    try:
        with pytest.raises(MinicaffeError, match=f'(?s)layer "bad".*({cause})'):
            make_net(text + layer(*description, name="bad"))
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.spec("CAFFE-6")
def test_dropout_ignores_its_ratio_in_testing():
    assert run("Dropout", "dropout_param { dropout_ratio: 1 }", [2, 3]).tolist() == [2, 3]


@pytest.mark.spec("CAFFE-6", "FILE-2")
@pytest.mark.parametrize("wrong", [-1, 3])
@pytest.mark.parametrize(
    "text",
    [
        layer("HingeLoss", "x label", "y"),
        layer("Embed", "label", "y", "embed_param { input_dim: 3 num_output: 2 }"),
    ],
    ids=["HingeLoss", "Embed"],
)
def test_a_label_or_an_index_out_of_range_is_an_error(text, wrong):
    with pytest.raises(MinicaffeError, match=f"holds {wrong}, not from 0 to 2"):
        make_net(inputs(x=[1, 3], label=[1]) + text).forward(x=[1, 2, 3], label=[wrong])


@pytest.mark.spec("CAFFE-2", "FILE-2")
def test_a_net_that_needs_a_stage_says_so():
    source = layer("Input", "", "x", 'include { stage: "deploy" }', "in")
    advice = '"in" was left out by its rule include { stage: "deploy" }.*--stage'
    with pytest.raises(MinicaffeError, match=advice):
        make_net(source + layer("ReLU", "x", "y"))
    with pytest.raises(MinicaffeError, match=advice):
        make_net(source)
