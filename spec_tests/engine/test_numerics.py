"""The operators' corners that are ours alone: Caffe's rules, empty tensors, and small options."""

import math

import numpy as np
import pytest

import minicaffe
from minicaffe import core, workspace
from minicaffe.context import CPUContext
from minicaffe.tensor import Tensor
from minicaffe.typemeta import TypeMeta
from spec_tests.engine.test_finite_differences import DIFFERENTIABLE, run_backward
from spec_tests.harness.running import assert_close, assert_same, feed, floats, normal, wiring
from spec_tests.shared import formulas

CAFFE = {"convention": "caffe"}


@pytest.fixture(autouse=True, params=[True, False], ids=["tuned", "plain"])
def on_both_paths(request, monkeypatch):
    monkeypatch.setattr(minicaffe._support.settings, "fast_paths", request.param)


def once(type, inputs, outputs, **args):
    workspace.RunOperatorOnce(core.CreateOperator(type, inputs, outputs, **args))
    return workspace.FetchBlobs(outputs)


@pytest.mark.spec("NUM-1", "OP-4")
@pytest.mark.parametrize(
    ("type", "inputs", "args", "expected"),
    [
        ("ConstantFill", [floats(1, 2)], {"extra_shape": [3]}, np.zeros((2, 3), np.float32)),
        ("ConstantFill", [np.ones(2)], {"value": 0.5, "shape": []}, np.full(2, 0.5)),
        ("ConstantFill", [np.ones(2, int)], {}, floats(0, 0)),
        ("ConstantFill", [], {"value": 3, "dtype": 1}, np.array(3, np.float32)),
        ("ConstantFill", [], {"shape": [1], "dtype": 4}, np.array([b""], object)),
        ("ConstantFill", [], {"shape": [1], "dtype": 4, "value": "a"}, np.array([b"a"], object)),
        ("GivenTensorFill", [], {"shape": [2], "values": [1, 2]}, floats(1, 2)),
        ("GivenTensorFill", [], {"shape": [1], "values": [2], "dtype": 2}, np.int32([2])),
        ("GivenTensorDoubleFill", [], {"shape": [1], "values": [0.5]}, np.array([0.5])),
        ("GivenTensorInt16Fill", [], {"shape": [1], "values": [-3]}, np.int16([-3])),
        ("GivenTensorBoolFill", [], {"shape": [2], "values": [1, 0]}, np.array([True, False])),
        ("GivenTensorStringFill", [], {"shape": [1], "values": ["a"]}, np.array([b"a"], object)),
    ],
)
def test_fills(impl, type, inputs, args, expected):
    feed(impl, **dict(zip("x", inputs, strict=False)))
    assert_same(once(type, ["x"] * len(inputs), ["y"], **args)[0], expected)


@pytest.mark.spec("NUM-2", "CTX-3")
@pytest.mark.parametrize("type", ["UniformFill", "GaussianFill", "XavierFill", "MSRAFill"])
def test_a_random_fill_in_place_keeps_float64_and_follows_the_global_seed(run, type):
    def fill():
        minicaffe.seed(4)
        return run(type, [np.zeros((2, 3))], ["in0"])

    assert_same(fill(), fill())
    assert fill().dtype == np.float64
    assert len(set(fill().ravel())) == 6


@pytest.mark.spec("CTX-3")
def test_two_fills_under_one_net_seed_differ():
    net = core.Net("seeded")
    net.Proto().device_option.random_seed = 1
    blobs = [net.GaussianFill([], name, shape=[3]) for name in "ab"]
    workspace.RunNetOnce(net)
    assert not np.array_equal(*workspace.FetchBlobs(blobs))


@pytest.mark.spec("NUM-3", "NUM-4")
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
def test_global_pooling_ignores_the_kernel_of_0_that_converted_models_have(run, rng):
    x = normal(rng, 2, 3, 4, 5)
    y = run("AveragePool", [x], global_pooling=1, kernel=0, stride=1, pad=0, legacy_pad=3)
    assert_close(y, x.mean(axis=(2, 3), keepdims=True))


@pytest.mark.spec("NUM-6")
def test_a_padded_window_as_large_as_the_image_is_not_global(run, rng):
    x = normal(rng, 1, 2, 3, 3)
    assert_close(
        run("MaxPool", [x], kernel=3, pad=1), formulas.pool(np.max, x, (3, 3), pads=[1] * 4)
    )


@pytest.mark.spec("NUM-6", "NUM-19")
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
@pytest.mark.parametrize(
    ("args", "expected"), [({}, [0, 12, 0, 5, 12, 7]), (CAFFE, [0, 12, 0, 0, 0, 0])]
)
def test_tied_maxima_in_overlapping_windows(run, args, expected):
    x = floats([1, 3, 2], [3, 3, 3]).reshape(1, 1, 2, 3)
    dx = run("MaxPoolGradient", [x, floats([[[3, 3]]]), floats([[[5, 7]]])], kernel=2, **args)
    assert dx.ravel().tolist() == expected


@pytest.mark.spec("NUM-7")
@pytest.mark.cpu
def test_at_zero_a_leaky_unit_has_its_lower_slope(run):
    zero, dy = floats([0]), floats([8])
    assert run("LeakyReluGradient", [zero, dy], alpha=0.25) == 2
    assert run("PReluGradient", [zero, dy, zero, floats(0.25)], 2) == [2, 0]


@pytest.mark.spec("NUM-9")
def test_dropout_without_a_mask_and_with_nothing_to_drop(run):
    x = np.ones(1000, np.float32)
    assert set(run("Dropout", [x], is_test=0, ratio=0.75).tolist()) == {0, 4}
    assert_same(run("Dropout", [x], is_test=0, ratio=0), x)
    assert run("Dropout", [x], 2, is_test=1)[1].all()


@pytest.mark.spec("NUM-9", "GRAD-5")
def test_dropout_in_place_passes_the_gradient_check(impl, rng):
    net = core.Net("dropout")
    net.Scale("x", "h").Dropout([], ["h", "mask"], is_test=0, ratio=0.3)[0].Tanh([], "y")
    values = {"x": rng.standard_normal((4, 5))}
    assert (
        impl.gradient_checker.NetGradientChecker.Check(net, ["y"], values, "x", 1e-6, 1e-7) is None
    )


@pytest.mark.spec("NUM-11")
def test_a_batch_of_one_has_a_variance_of_zero(run):
    inputs = [floats([4]), floats(2), floats(3), floats(0), floats(1)]
    outputs = run("SpatialBN", inputs, ["y", "in3", "in4", "m", "s"], is_test=0, momentum=0.5)
    assert outputs[:3] == [3, 2, 0.5]


@pytest.mark.spec("NUM-19")
@pytest.mark.parametrize(("args", "old"), [({}, 0.999), ({"momentum": 0.5}, 0.5)])
def test_batch_norm_keeps_caffe_s_three_sums(run, args, old):
    inputs = [floats([1], [2], [6]), floats(100), floats(200), floats(50)]
    sums = run("BatchNorm", inputs, ["y", "in1", "in2", "in3", "s"], is_test=0, **args)[1:4]
    assert_close(sums, [[100 * old + 3], [200 * old + 7], [50 * old + 1]])


@pytest.mark.spec("NUM-19")
def test_batch_norm_that_has_seen_nothing_takes_its_statistics_for_zero(run):
    y = run("BatchNorm", [floats([2]), floats(5), floats(7), floats(0)], is_test=1)
    assert_close(y, [[2 / math.sqrt(1e-5)]])


@pytest.mark.spec("NUM-19")
def test_caffe_s_loss_stops_at_the_smallest_float(run):
    _, loss = run("SoftmaxWithLoss", [floats([1000, 0]), np.array([1])], 2, **CAFFE)
    assert_close(loss, 126 * math.log(2))


@pytest.mark.spec("NUM-12", "NUM-19")
def test_ignored_samples_have_no_weight_and_all_ignored_is_no_loss(run):
    x, weights = floats([0, 0], [0, 9]), floats(3, 5)
    assert_close(
        run("SoftmaxWithLoss", [x, np.array([1, -1]), weights], 2, ignore_label=-1)[1], math.log(2)
    )
    assert run("SoftmaxWithLoss", [x, np.array([-1, -1])], 2, ignore_label=-1)[1] == 0


@pytest.mark.spec("NUM-12")
def test_cross_entropy_s_gradient_is_finite_at_probability_zero(run):
    dx = run("LabelCrossEntropyGradient", [floats([1, 0]), np.array([1]), floats(1)])
    assert_close(dx, [[0, -1e20]])


@pytest.mark.spec("NUM-12", "NUM-13")
def test_an_empty_batch_has_no_loss_and_no_accuracy(run):
    x, labels = np.zeros((0, 3), np.float32), np.zeros(0, np.int32)
    assert run("SoftmaxWithLoss", [x, labels], 2)[1] == 0
    assert (run("AveragedLoss", [x]), run("Accuracy", [x, labels])) == (0, 0)
    assert run("AveragedLossGradient", [x, floats(1)]).shape == (0, 3)


@pytest.mark.spec("NUM-12")
def test_the_mean_of_one_element(run):
    assert (
        run("AveragedLoss", [floats(3)]) == run("AveragedLossGradient", [floats(9), floats(3)]) == 3
    )


@pytest.mark.spec("NUM-13", "NUM-19")
def test_accuracy_by_pixel_and_by_class_leaves_out_ignored_labels(run):
    winners, labels = np.array([[0, 1, 1], [2, 1, 0]]), np.array([[0, 0, 1], [9, 1, 1]])
    x = np.eye(4, dtype=np.float32)[winners].transpose(0, 2, 1)
    overall, by_class = run("Accuracy", [x, labels], 2, ignore_label=9, **CAFFE)
    assert_close(overall, 3 / 5)
    assert_close(by_class, [1 / 2, 2 / 3, 0, 0])


@pytest.mark.spec("NUM-13", "NUM-19")
def test_caffe_counts_a_tie_against_the_label_and_nan_is_never_right(run):
    label = np.array([[0]])
    assert run("Accuracy", [floats([2, 2, 1]), label], **CAFFE) == 0
    assert run("Accuracy", [floats([2, 2, 1]), label], 2, top_k=2, **CAFFE)[1].tolist() == [1, 0, 0]
    assert run("Accuracy", [floats([np.nan] * 3), label]) == 0


@pytest.mark.spec("NUM-14")
def test_integers_divide_towards_zero(impl):
    feed(impl, a=np.array([7, -7, 7, -6]), b=np.array([2, 2, -2, 3]))
    assert_same(once("Div", ["a", "b"], ["y"])[0], np.array([3, -3, -3, -2]))


@pytest.mark.spec("NUM-15")
def test_an_empty_tensor_is_reshaped_split_and_given_its_old_shape_back(run):
    x = np.zeros((2, 0), np.float32)
    y, old_shape = run("Reshape", [x], 2, shape=[-1, 5])
    assert_same(old_shape, np.array([2, 0], np.int64))
    assert (y.shape, run("Reshape", [y, old_shape], 2)[0].shape) == ((0, 5), (2, 0))
    assert [part.shape for part in run("Split", [floats([1, 2])], 2, split=[0, 2])] == [
        (1, 0),
        (1, 2),
    ]


@pytest.mark.spec("NUM-15")
def test_a_shape_input_keeps_dims_with_0_and_lends_its_type(run, rng):
    y, old_shape = run("Reshape", [normal(rng, 2, 3, 4), np.int32([0, 12])], 2)
    assert (y.shape, old_shape.dtype) == ((2, 12), np.int32)


@pytest.mark.spec("NUM-16", "TYPE-2")
def test_copy_copies_objects_with_their_type_s_copier(own_types):
    TypeMeta.Register(list, copy=lambda item: [*item, "copied"])
    tensor = workspace.current().CreateBlob("x").GetMutable(Tensor)
    tensor.Resize([1, 1])
    tensor.mutable_data(list)
    assert once("Copy", ["x"], ["y"])[0].tolist() == [[["copied"]]]


@pytest.mark.spec("NUM-16", "GRAD-1")
def test_the_gradient_of_a_cast_and_of_a_copy_between_devices():
    def step(type, **args):
        return core.GetGradientForOp(core.CreateOperator(type, "x", "y", **args), ["dy"]).ops

    assert step("Cast", to=core.DataType.INT32) == []
    (back,) = step("Cast", to=core.DataType.DOUBLE, from_type="float")
    assert (wiring([back]), [(a.name, a.i) for a in back.arg]) == (
        ["Cast(dy) -> x_grad"],
        [("to", core.DataType.FLOAT), ("from_type", core.DataType.DOUBLE)],
    )
    assert wiring(step("CopyCPUToGPU")) == ["CopyGPUToCPU(dy) -> x_grad"]
    assert wiring(step("CopyGPUToCPU")) == ["CopyCPUToGPU(dy) -> x_grad"]


@pytest.mark.spec("NUM-16")
def test_print_shows_the_first_values_of_every_nth_run(impl, capsys):
    feed(impl, x=floats(1, 2, 3))
    net = core.Net("watched")
    net.Print("x", limit=2, every_n=3)
    net.Scale("x", "x", scale=2)
    workspace.CreateNet(net)
    workspace.RunNet(net, 5)
    assert capsys.readouterr().out == "x float32 (3,): 1.0, 2.0\nx float32 (3,): 8.0, 16.0\n"


@pytest.mark.spec("NUM-16")
@pytest.mark.parametrize(("args", "count"), [({}, 1000), ({"limit": 0, "every_n": 0}, 1001)])
def test_print_stops_at_a_thousand_values_and_spells_out_control_characters(capsys, args, count):
    workspace.FeedBlob("\x1b", np.full(1001, 7))
    net = core.Net("watched")
    net.Print("\x1b", **args)
    workspace.CreateNet(net)
    workspace.RunNet(net, 2)
    assert capsys.readouterr().out == f"\\x1b int64 (1001,): {', '.join('7' * count)}\n" * 2


@pytest.mark.spec("NUM-16")
def test_reports_are_added_to_files_inside_the_root_folder(tmp_path, capsys):
    own, name = workspace.Workspace(str(tmp_path)), "../a\\b"
    own.FeedBlob(name, floats(1, 3, 5))
    for type in ("Print", "Summarize", "Summarize"):
        own.RunOperatorOnce(core.CreateOperator(type, name, [], to_file=1))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        ".._a_b.log": f"{name} float32 (3,): 1.0, 3.0, 5.0\n",
        ".._a_b.summary": "1.0 5.0 3.0 2.0\n" * 2,
    }
    assert capsys.readouterr().out == ""


@pytest.mark.spec("NUM-16")
def test_summarize_gives_four_numbers_and_prints_nothing(run, capsys):
    assert_same(run("Summarize", [np.array([7.0])]), floats(7, 7, 7, 0))
    assert_close(run("Summarize", [floats(1, 3)]), [1, 3, 2, 2**0.5])
    assert capsys.readouterr().out == ""


@pytest.mark.spec("NUM-17")
def test_an_int32_counter_counts(impl):
    feed(impl, steps=np.int32([5]))
    assert_same(once("Iter", ["steps"], ["steps"])[0], np.int32([6]))


@pytest.mark.spec("NUM-17", "NUM-19")
@pytest.mark.parametrize(
    ("policy", "args", "step", "factor"),
    [
        ("multistep", {"stepvalues": [2, 5], "gamma": 0.5}, 4, 0.5),
        ("multistep", {"stepvalues": [2, 5], "gamma": 0.5}, 5, 0.25),
        ("sigmoid", {"stepsize": 4, "gamma": -0.5}, 7, 1 / (1 + math.exp(1.5))),
        ("poly", {"max_iter": 4, "power": 0.5}, 7, 0),
        ("step", {"stepsize": 1, "gamma": 0.5}, 3, 0.125),
    ],
)
def test_more_learning_rates(impl, policy, args, step, factor):
    feed(impl, steps=np.array([step]))
    (rate,) = once("LearningRate", ["steps"], ["rate"], base_lr=3, policy=policy, **args)
    assert_close(rate, 3 * factor)


@pytest.mark.spec("NUM-18", "OP-3")
@pytest.mark.parametrize(
    ("type", "shapes", "updated"),
    [
        ("MomentumSGDUpdate", [(3,), (3,), (1,), (3,)], [0, 1, 3]),
        ("Adagrad", [(3,), (3,), (3,), (1,)], [0, 1]),
        ("Adam", [(3,), (3,), (3,), (3,), (1,)], [0, 1, 2]),
    ],
)
def test_an_update_out_of_place_gives_the_same_and_spares_its_inputs(
    impl, rng, type, shapes, updated
):
    inputs = {f"in{i}": rng.random(shape) for i, shape in enumerate(shapes)}
    inputs |= {"steps": np.array([2])} if type == "Adam" else {}
    args = {"momentum": 0.5} if type == "MomentumSGDUpdate" else {}
    feed(impl, **inputs)
    apart = once(type, list(inputs), [f"out{i}" for i in updated], **args)
    assert all(np.array_equal(workspace.FetchBlob(name), x) for name, x in inputs.items())
    assert_close(apart, once(type, list(inputs), [f"in{i}" for i in updated], **args))


@pytest.mark.spec("OP-6")
def test_a_python_operator_in_place_and_with_only_some_gradients(impl):
    def scale(inputs, outputs):
        outputs[0].data[...] = inputs[0].data * 2

    def pick(inputs, outputs):
        outputs[0].feed([0])
        outputs[1].feed(inputs[1].data)

    def pick_gradient(inputs, outputs):
        assert (len(inputs), len(outputs)) == (5, 1)
        outputs[0].feed(inputs[4].data * 3)

    net = core.Net("python")
    net.Python(scale)("x", "x")
    net.Python(pick, pick_gradient, grad_output_indices=[1], grad_input_indices=[1])(
        ["x", "z"], ["a", "b"]
    )
    assert set(net.AddGradientOperators(["b"])) == {"b", "z"}
    feed(impl, x=np.array([1, 2]), z=floats(5))
    workspace.RunNetOnce(net)
    assert_same(workspace.FetchBlob("x"), np.array([2, 4]))
    assert workspace.FetchBlob("z_grad") == 3


@pytest.mark.spec("MATH-7")
def test_layers_are_made_of_the_math_functions(impl, rng, monkeypatch):
    monkeypatch.setattr(minicaffe._support.settings, "fast_paths", False)
    calls, real = [], CPUContext.math

    class Spy:
        def __getattr__(self, name):
            return lambda *args: calls.append((name, args)) or getattr(real, name)(*args)

    def calls_of(type, shapes, outputs, *names):
        calls.clear()
        feed(impl, **{f"in{i}": normal(rng, *shape) for i, shape in enumerate(shapes)})
        once(type, [f"in{i}" for i in range(len(shapes))], outputs)
        return [call for call in calls if call[0] in names]

    monkeypatch.setattr(CPUContext, "math", Spy())
    assert len(calls_of("FC", [(4, 5), (3, 5), (3,)], ["y"], "gemm")) == 1
    convolution = calls_of("Conv", [(6, 2, 5, 4), (3, 2, 2, 2)], ["y"], "im2col", "gemm")
    assert [name for name, _ in convolution] == ["im2col", "gemm"]
    ((_, args),) = calls_of(
        "SquaredL2DistanceGradient", [(2, 3), (2, 3), (2,)], ["a", "b"], "axpby"
    )
    assert args[3] == 0
