"""Operators that make a tensor out of nothing: constants, given values and random numbers."""

import numpy as np
import pytest

from spec_tests.harness.running import assert_same, floats, normal, refused

FLOAT, INT32, BOOL, INT64, DOUBLE = 1, 2, 5, 10, 13  # TensorProto.DataType


@pytest.mark.spec("NUM-1")
@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ({"shape": [2, 3]}, np.zeros((2, 3), np.float32)),
        ({"shape": [2, 3], "value": -1.5}, np.full((2, 3), -1.5, np.float32)),
        ({"value": 2.0}, np.array(2, np.float32)),
        ({"shape": [0, 3], "value": 2.0}, np.zeros((0, 3), np.float32)),
        ({"shape": [2], "value": 7}, np.array([7, 7], np.int64)),
        ({"shape": [2], "value": 2**40 + 1, "dtype": INT64}, np.full(2, 2**40 + 1, np.int64)),
        ({"shape": [2], "value": 7, "dtype": INT32}, np.array([7, 7], np.int32)),
        ({"shape": [2], "value": True, "dtype": BOOL}, np.array([True, True])),
        ({"shape": [2], "value": 0.5, "dtype": DOUBLE}, np.array([0.5, 0.5])),
    ],
    ids=["zeros", "value", "scalar", "empty", "int", "int64", "int32", "bool", "double"],
)
def test_constant_fill(run, args, expected):
    assert_same(run("ConstantFill", **args), expected)


@pytest.mark.spec("NUM-1")
def test_a_fill_with_an_input_takes_its_shape(run, rng):
    filled = run("ConstantFill", [normal(rng, 3, 2)], value=4.0)
    assert_same(filled, np.full((3, 2), 4, np.float32))


@pytest.mark.spec("NUM-1")
def test_a_fill_refuses_an_input_together_with_a_shape(run):
    with refused("shape"):
        run("ConstantFill", [floats(1, 2)], shape=[3])


@pytest.mark.spec("NUM-1")
@pytest.mark.parametrize(
    ("type", "expected"),
    [
        ("GivenTensorFill", np.arange(6, dtype=np.float32).reshape(2, 3) / 4),
        ("GivenTensorIntFill", np.arange(6, dtype=np.int32).reshape(3, 2) - 2),
        ("GivenTensorInt64Fill", np.arange(6, dtype=np.int64).reshape(1, 6) + 2**60),
    ],
    ids=["float", "int32", "int64"],
)
def test_given_tensor_fill(run, type, expected):
    assert_same(run(type, shape=expected.shape, values=expected.ravel().tolist()), expected)


@pytest.mark.spec("NUM-1")
def test_given_values_must_fill_the_shape(run):
    with refused():
        run("GivenTensorFill", shape=[2, 2], values=[1.0, 2.0, 3.0])


@pytest.fixture
def draw(run, device_option):
    device_option.random_seed = 7
    return run


SHAPE = [50, 20, 4, 5]  # fan-in 400, fan-out 1000


@pytest.mark.spec("NUM-2")
@pytest.mark.parametrize(
    ("type", "args", "mean", "std"),
    [
        ("GaussianFill", {}, 0, 1),
        ("GaussianFill", {"mean": -3.0, "std": 0.5}, -3, 0.5),
        ("MSRAFill", {}, 0, (2 / 1000) ** 0.5),
    ],
    ids=["standard", "given", "msra"],
)
def test_normal_fills(draw, type, args, mean, std):
    values = draw(type, shape=SHAPE, **args)
    assert (values.dtype, list(values.shape)) == (np.float32, SHAPE)
    standard = (values - mean) / std
    assert abs(standard.mean()) < 0.03
    assert abs(standard.std() - 1) < 0.03
    assert abs(np.mean(abs(standard) < 1) - 0.6827) < 0.02


@pytest.mark.spec("NUM-2")
@pytest.mark.parametrize(
    ("type", "args", "low", "high"),
    [
        ("UniformFill", {}, 0, 1),
        ("UniformFill", {"min": -3.0, "max": 5.0}, -3, 5),
        ("XavierFill", {}, -((3 / 400) ** 0.5), (3 / 400) ** 0.5),
    ],
    ids=["unit", "given", "xavier"],
)
def test_uniform_fills(draw, type, args, low, high):
    values = draw(type, shape=SHAPE, **args)
    assert (values.dtype, list(values.shape)) == (np.float32, SHAPE)
    unit = (values - low) / (high - low)
    assert -1e-6 <= unit.min() < 0.002
    assert 0.998 < unit.max() <= 1 + 1e-6
    assert np.quantile(unit, [0.25, 0.5, 0.75]) == pytest.approx([0.25, 0.5, 0.75], abs=0.02)


@pytest.mark.spec("CTX-3")
def test_a_random_seed_repeats_a_fill_and_another_seed_does_not(run, device_option):
    def fill(seed):
        device_option.random_seed = seed
        return run("GaussianFill", shape=[3, 4])

    assert_same(fill(5), fill(5))
    assert not np.array_equal(fill(5), fill(6))


@pytest.mark.spec("CTX-3")
def test_a_net_s_seed_reaches_its_operators_and_each_run_draws_afresh(impl):
    net = impl.core.Net("seeded")
    net.Proto().device_option.random_seed = 11
    net.UniformFill([], "x", shape=[3, 4])

    def two_runs():
        impl.workspace.CreateNet(net, overwrite=True)
        return [impl.workspace.RunNet(net) and impl.workspace.FetchBlob("x") for _ in range(2)]

    first, second = two_runs()
    assert not np.array_equal(first, second)
    np.testing.assert_array_equal(two_runs(), [first, second])
