"""Operators that take a longer way for speed, against the short way in float64."""

import math

import numpy as np
import pytest

from minicaffe.errors import OperatorError
from minicaffe.op import make_op
from minicaffe.workspace import Workspace
from spec_tests.harness.running import floats, normal, refused

pytestmark = pytest.mark.spec("SPEED-7")
MAGNITUDES = np.logspace(-30, 1.9, 500, dtype=np.float32)
X = np.concatenate([-MAGNITUDES, MAGNITUDES, floats(0, 1e30, np.inf)])


def compute(kind, inputs, outputs="y", **arguments):
    store = Workspace()
    for name, value in zip("abcd", inputs, strict=False):
        store.FeedBlob(name, value)
    store.RunOperatorOnce(make_op(kind, "abcd"[: len(inputs)], outputs, **arguments))
    return store.FetchBlob(outputs[0])


def test_softplus_and_elu_keep_their_digits_near_zero_and_far_from_it():
    x = np.append(X, floats(-np.inf, np.nan))
    exact, y = x.astype(np.float64), np.abs(x)
    with np.errstate(all="ignore"):
        pairs = [
            (compute("Softplus", [x]), np.logaddexp(0, exact)),
            (compute("Elu", [x], alpha=0.5), np.where(x > 0, x, np.expm1(exact) / 2)),
            (compute("SoftplusGradient", [y, np.ones_like(y)]), -np.expm1(-np.abs(exact))),
            (compute("EluGradient", [X, np.ones_like(X)]), np.where(X > 0, 1, X + 1)),
        ]
    for ours, expected in pairs:
        np.testing.assert_allclose(ours, expected, rtol=1e-6)


def test_gelu_keeps_its_digits_far_below_zero():
    x = np.append(X[X > -10], floats(-0.0))
    expected = [value * math.erfc(-value / math.sqrt(2)) / 2 for value in x.tolist()]
    np.testing.assert_allclose(compute("Gelu", [x]), expected, rtol=1e-5)


@pytest.mark.parametrize("output", "ya", ids=["apart", "in-place"])
@pytest.mark.parametrize("slope", [-2.0, 0.0, 0.25, 1.0, 3.0])
def test_a_leaky_relu_takes_any_slope(slope, output):
    x, slopes = np.stack([X, X[::-1]], axis=1), floats(slope, 0.5)
    assert np.array_equal(
        compute("LeakyRelu", [X], output, alpha=slope), np.maximum(X, 0) + slope * np.minimum(X, 0)
    )
    expected = np.maximum(x, 0) + slopes * np.minimum(x, 0)
    assert np.array_equal(compute("PRelu", [x, slopes], output), expected)


@pytest.mark.parametrize(("axis", "k"), [(0, 1), (1, 3), (1, 9), (2, 2)])
def test_the_largest_are_those_of_a_stable_sort(rng, axis, k):
    x = rng.choice(floats(-np.inf, -1, 0, 0, 2, 3, 5, np.nan), (4, 9, 5))
    expected = np.argsort(x, axis, kind="stable").take(-1 - np.arange(k), axis)
    assert np.array_equal(compute("Largest", [x], "pv", k=k, axis=axis), expected)


def test_long_rows_of_a_table_add_up_their_gradients(rng):
    table, rows, dy = normal(rng, 2, 5, 600), np.array([[3, 0], [3, 4]]), normal(rng, 2, 2, 2, 600)
    expected = np.einsum("oijc,ijr->orc", dy, np.eye(5)[rows])
    found = compute("BatchGatherGradient", [table, rows, dy], axis=1)
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize(("convention", "tied"), [("caffe", 0), ("caffe2", 7)])
def test_a_global_maximum_gets_the_gradient(convention, tied):
    x = floats(1, 4, 2, 0, 4, 3, 9, 1, 2, 0, 4, 3).reshape(1, 2, 2, 3)
    y, dy = (floats(*pair).reshape(1, 2, 1, 1) for pair in [(4, 9), (7, 5)])
    dx = compute("MaxPoolGradient", [x, y, dy], global_pooling=1, convention=convention)
    assert dx.ravel().tolist() == [0, 7, 0, 0, tied, 0, 5, 0, 0, 0, 0, 0]


@pytest.mark.spec("NUM-19")
def test_batch_norm_refuses_variances_that_a_count_of_zero_would_hide(rng):
    with refused("count is 0", "to 1", error=OperatorError):
        compute("BatchNorm", [normal(rng, 3, 2), floats(1, 2), floats(3, 4), floats(0)], is_test=1)
