"""The edges of the operators that a transformer is made of. cases.py has their usual calls."""

import numpy as np
import pytest

from spec_tests.harness.running import (
    assert_close,
    assert_same,
    feed,
    floats,
    normal,
    refused,
    wiring,
)
from spec_tests.shared import formulas

spec = pytest.mark.spec


@spec("NUM-20", "NUM-21", "NUM-22", "NUM-23", "NUM-24")
@pytest.mark.parametrize(
    ("type", "inputs", "outputs", "args", "backward"),
    [
        ("Exp", "a", "y", {}, ["Mul(y, dy) -> a_grad"]),
        ("Log", "a", "y", {}, ["Div(dy, a) -> a_grad"]),
        ("Sqrt", "a", "y", {}, ["Scale(dy) -> a_grad", "Div(a_grad, y) -> a_grad"]),
        ("Abs", "a", "y", {}, ["AbsGradient(a, dy) -> a_grad"]),
        ("Clip", "a", "y", {}, ["ClipGradient(y, dy) -> a_grad"]),
        ("Elu", "a", "y", {}, ["EluGradient(y, dy) -> a_grad"]),
        ("Gelu", "a", "y", {}, ["GeluGradient(dy, a) -> a_grad"]),
        ("ReduceMean", "a", "y", {}, ["ReduceMeanGradient(dy, a, y) -> a_grad"]),
        ("Tile", "abc", "y", {}, ["TileGradient(dy, b, c) -> a_grad"]),
        ("Gather", "ab", "y", {"dense_gradient": 1}, ["SparseToDense(b, dy, a) -> a_grad"]),
        ("Gather", "ab", "y", {"axis": 1}, ["BatchGatherGradient(a, b, dy) -> a_grad"]),
        ("BatchMatMul", "ab", "y", {}, ["BatchMatMul(dy, b) -> a_grad",
                                        "BatchMatMul(a, dy) -> b_grad"]),
        ("LayerNorm", "a", "yms", {}, ["LayerNormGradient(dy, y, m, s, a) -> a_grad"]),
    ],
)  # fmt: skip
def test_the_backward_operators(impl, type, inputs, outputs, args, backward):
    net = impl.core.Net("backward")
    getattr(net, type)(list(inputs), list(outputs), **args)
    net.AddGradientOperators(["y"])
    assert [op.replace("y_autogen_grad", "dy") for op in wiring(net.Proto().op[2:])] == backward


@spec("NUM-20")
def test_slopes_at_the_corners_and_integers(run):
    x, ones = floats(-1, 0, 1, 2), floats(1, 1, 1, 1)
    assert_close(run("AbsGradient", [x, ones]), floats(-1, 0, 1, 1))
    assert_close(run("ClipGradient", [x, ones], min=-1.0, max=2.0), floats(0, 1, 1, 0))
    assert_same(run("Negative", [np.array([2, -3], np.int32)]), np.array([-2, 3], np.int32))


@spec("NUM-20")
@pytest.mark.parametrize("fast", [0, 1])
def test_gelu_on_a_large_tensor_and_far_from_0(run, rng, fast):
    x, formula = normal(rng, 3, 12_001), formulas.fast_gelu if fast else formulas.gelu
    x[-1, -2:] = -1e4, 1e4
    assert_close(run("Gelu", [x], fast_gelu=fast), formula(x.astype(np.float64)))
    assert_close(run("GeluGradient", [np.ones_like(x), x], fast_gelu=fast)[-1, -2:], floats(0, 1))


@spec("NUM-21")
def test_arg_max(run):
    x = floats([1, 7, 7], [9, 2, 8])
    assert_same(run("ArgMax", [x]), np.array([[1], [0]], np.int64))
    assert_same(run("ArgMax", [x], axis=0, keepdims=0), np.array([1, 0, 1], np.int64))


@spec("NUM-21")
@pytest.mark.cpu
def test_integer_sums_empty_means_and_tiles_from_inputs(run):
    x = np.array([[1, 2, 3], [4, 5, 6]], np.int32)
    assert_same(run("ReduceSum", [x], axes=[1, 1]), np.array([[6], [15]], np.int32))
    assert_same(run("ReduceMean", [np.ones((0, 2), np.float32)], axes=[0]), floats([0, 0]))
    assert_same(run("Tile", [x, np.array([2]), np.array([1])]), np.hstack([x, x]))
    with refused("axis"):
        run("Tile", [x], tiles=2)


@spec("NUM-22")
def test_negative_indices_and_those_past_the_end(run):
    x, last = floats([1, 2, 3], [4, 5, 6]), np.array([-1])
    assert_same(run("Gather", [x, last]), x[1:])
    assert_same(run("Gather", [x, last], axis=1, wrap_indices=1), x[:, 2:])
    assert_same(run("Gather", [x, np.array(1)]), x[1])
    for indices, axis in [(last, 1), (np.array([0, 2]), 0), (np.array([-3]), 0)]:
        with refused():
            run("Gather", [x, indices], axis=axis)


@spec("NUM-24")
def test_layer_norm_s_mean_and_deviation(run, rng):
    x = normal(rng, 2, 3, 5) + 3
    _, mean, std = run("LayerNorm", [x], 3, axis=2, epsilon=0.5)
    assert_close(mean, x.mean(axis=2, keepdims=True))
    assert_close(std, np.sqrt(x.var(axis=2, keepdims=True) + 0.5))


@spec("MODEL-2")
def test_brew_layer_norm(impl, rng):
    model, x = impl.model_helper.ModelHelper(name="norm"), normal(rng, 2, 3, 5)
    outputs = impl.brew.layer_norm(model, "x", "y", [5], 2, initial_scale=2.0, initial_bias=0.5)
    names = [*outputs, *model.weights, *model.biases]
    assert list(map(str, names)) == ["y", "y_mean", "y_std", "y_scale", "y_bias"]
    feed(impl, x=x / 100)
    impl.workspace.RunNetOnce(model.param_init_net)
    impl.workspace.RunNetOnce(model.net)
    assert_close(impl.workspace.FetchBlob("y"), formulas.layer_norm(x / 100, 2, 0.5, 2, 1e-4))


@spec("MODEL-3")
@pytest.mark.parametrize("limit", [0.5, 1000.0])
@pytest.mark.parametrize("build", ["build_sgd", "build_adagrad", "build_adam"])
def test_max_gradient_norm_scales_the_step(impl, rng, build, limit):
    x, w = normal(rng, 4, 5), normal(rng, 3, 5)

    def step(**options):
        model = impl.model_helper.ModelHelper(name="clipped")
        model.AddGradientOperators([impl.brew.fc(model, "x", "y", 5, 3)])
        getattr(impl.optimizer, build)(model, 0.5, **options)
        impl.workspace.RunNetOnce(model.param_init_net)
        feed(impl, x=x, y_w=w)
        impl.workspace.RunNetOnce(model.net)
        return impl.workspace.FetchBlob("y_w") - w

    norm = np.sqrt(3 * (x.sum(axis=0) ** 2).sum() + 3 * 4**2)  # every element of dY is 1
    assert_close(step(max_gradient_norm=limit), step() * min(1, limit / norm))


@spec("NUM-20")
def test_a_large_tensor_in_place_has_the_function_applied_once(run, rng):
    x = normal(rng, 7, 10_003)
    assert_close(run("Exp", [x], ["in0"]), np.exp(x))
