"""Every tuned operator against the plain one that it stands in for."""

import cProfile
import os
import pstats
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

import minicaffe
from minicaffe import core, threads
from minicaffe.errors import OperatorError
from minicaffe.fast import columns, pooling, rows
from minicaffe.op import FAST_OPERATORS, OPERATORS, create_operator
from minicaffe.workspace import Workspace

examples = settings(
    max_examples=120, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
seeds = st.integers(0, 2**32 - 1)
conventions = st.sampled_from(["caffe", "caffe2"])


def pair(least, most):
    return st.tuples(st.integers(least, most), st.integers(least, most))


@pytest.fixture
def small_limits(monkeypatch):
    """Let small tensors be cut into blocks and shared among threads, as large ones are."""
    monkeypatch.setattr(threads, "LEAST_SHARE", 1)
    monkeypatch.setattr(columns, "LEAST_COLUMNS", 2)
    monkeypatch.setattr(rows, "COLUMNS", 12)
    monkeypatch.setattr(rows, "LEAST_DEPTH", 1)
    monkeypatch.setattr(pooling, "BLOCK", 200)
    return monkeypatch


def forward_and_backward(op, inputs, fast):
    """Run an operator and its gradient, twice so that stale working space would show."""
    minicaffe.use_fast_paths(fast)
    workspace = Workspace()
    for name, value in zip(op.input, inputs, strict=True):
        workspace.FeedBlob(name, value)
    workspace.RunOperatorOnce(op)
    y = workspace.FetchBlob("y")
    workspace.FeedBlob("dy", np.random.default_rng(1).standard_normal(y.shape).astype(y.dtype))
    backward, gradients = core.GradientRegistry.GetGradientForOp(op, ["dy"])
    for each in [*backward, op, *backward]:
        workspace.RunOperatorOnce(each)
    return [workspace.FetchBlob(name) for name in ["y", *gradients] if name]


def assert_same(op, inputs):
    try:
        plain = forward_and_backward(op, inputs, fast=False)
    except OperatorError as error:
        assume(not any(words in str(error) for words in ("not fit", "below the", "leave nothing")))
        raise
    tolerance = 1e-10 if inputs[0].dtype == np.float64 else 2e-5
    for ours, expected in zip(forward_and_backward(op, inputs, fast=True), plain, strict=True):
        assert (ours.shape, ours.dtype) == (expected.shape, expected.dtype)
        scale = np.abs(expected[np.abs(expected) < 1e30]).max(initial=1)
        np.testing.assert_allclose(ours, expected, rtol=0, atol=tolerance * scale)


@pytest.mark.spec("SPEED-1")
@pytest.mark.parametrize("kind", ["Conv", "ConvTranspose", "Conv with a stride of 1"])
@examples
@given(data=st.data(), seed=seeds, count=st.integers(1, 3), convention=conventions)
def test_convolution(small_limits, kind, data, seed, count, convention):
    small_limits.setattr(columns, "CACHED", data.draw(st.sampled_from([1, 40, 400, 10**6])))
    minicaffe.set_num_threads(count)
    simple, rng = "stride" in kind, np.random.default_rng(seed)
    group = 1 if simple else data.draw(st.integers(1, 4))
    (channels, filters), kernel = data.draw(pair(1, 4)), data.draw(pair(1, 4))
    x = rng.standard_normal(
        (data.draw(st.integers(0, 5)), group * channels, *data.draw(pair(1, 9)))
    )
    sizes = (group * channels, filters) if kind == "ConvTranspose" else (group * filters, channels)
    inputs = [x, rng.standard_normal((*sizes, *kernel)), rng.standard_normal(group * filters)]
    inputs = inputs[: data.draw(st.integers(2, 3))]
    arguments = {"pads": data.draw(pair(0, 3)) + data.draw(pair(0, 3)), "convention": convention}
    if not simple:
        arguments.update(strides=data.draw(pair(1, 3)), dilations=data.draw(pair(1, 2)))
    if kind == "ConvTranspose":
        arguments.update(adjs=data.draw(pair(0, 1)))
    names = ["x", "w", "b"][: len(inputs)]
    assert_same(core.CreateOperator(kind.split()[0], names, "y", group=group, **arguments), inputs)


@pytest.mark.spec("SPEED-1")
@pytest.mark.parametrize("kind", ["MaxPool", "AveragePool"])
@examples
@given(data=st.data(), seed=seeds, count=st.integers(1, 3), convention=conventions)
def test_pooling(small_limits, kind, data, seed, count, convention):
    small_limits.setattr(pooling, "LARGEST_SIDE", data.draw(st.sampled_from([0, 100])))
    minicaffe.set_num_threads(count)
    kernel, shape = (
        data.draw(pair(1, 4) | pair(1, 8)),
        (data.draw(st.integers(0, 3)), 3, *data.draw(pair(1, 12))),
    )
    stride = data.draw(st.just(kernel) | pair(1, 4))
    mode = data.draw(st.sampled_from([0, 2, 3]))
    pads = [0 if mode == 2 else data.draw(st.integers(0, size - 1)) for size in kernel * 2]
    # Few values, so that windows have ties; and none is 0, so that padding cannot hide.
    x = np.random.default_rng(seed).choice([-3.0, -2.0, -1.0, 5.0], shape)
    arguments = {"kernels": kernel, "strides": stride, "pads": pads, "legacy_pad": mode}
    assert_same(core.CreateOperator(kind, "x", "y", convention=convention, **arguments), [x])


@pytest.mark.spec("SPEED-1")
@pytest.mark.parametrize(
    ("kind", "shapes", "arguments"),
    [
        ("Conv", [(37, 20, 12, 14), (30, 20, 5, 4), (30,)], {}),
        ("Conv", [(9, 3, 33, 31), (24, 3, 5, 5), (24,)], {"pad": 2}),
        ("Conv", [(1, 96, 13, 11), (200, 96, 3, 3)], {"pad": 1}),
        ("Conv", [(1, 70, 57, 55), (70, 1, 3, 3)], {"pad": 1, "stride": 2, "group": 70}),
        ("Conv", [(1, 40, 50, 45), (90, 40, 1, 1), (90,)], {}),
        ("ConvTranspose", [(30, 12, 9, 10), (12, 20, 3, 4), (20,)], {"pad": 1}),
        ("MaxPool", [(21, 30, 32, 34)], {"kernel": 3, "stride": 2, "legacy_pad": 3}),
        ("AveragePool", [(51, 30, 16, 18)], {"kernel": 2, "stride": 2}),
        ("FC", [(70, 500), (300, 500), (300,)], {}),
        ("FCTransposed", [(300, 500), (500, 70), (70,)], {}),
        ("MatMul", [(500, 70), (300, 500)], {"trans_a": 1, "trans_b": 1}),
        ("Add", [(2, 5, 17, 19), (5,)], {"broadcast": 1, "axis": 1}),
        ("Mul", [(2, 5, 17, 19), (5,)], {"broadcast": 1, "axis": 1}),
        ("AveragePool", [(2, 3, 140, 31)], {"kernel": 5, "stride": 2, "pad": 1}),
        ("MaxPool", [(2, 3, 30, 41)], {"kernels": [17, 19], "convention": "caffe"}),
        ("Relu", [(7, 11)], {}),
        ("Relu", [(3, 64, 28, 20)], {}),
        ("Softmax", [(300, 1001)], {}),
    ],
)
def test_at_real_sizes_in_float32(rng, monkeypatch, kind, shapes, arguments):
    monkeypatch.setattr(threads, "LEAST_SHARE", 1_000_000)
    minicaffe.set_num_threads(2)
    op = core.CreateOperator(kind, ["x", "w", "b"][: len(shapes)], "y", **arguments)
    assert_same(op, [rng.standard_normal(shape).astype(np.float32) for shape in shapes])


@pytest.mark.spec("SPEED-1")
@pytest.mark.parametrize("kind", ["Relu", "MaxPool", "AveragePool"])
@pytest.mark.parametrize("convention", ["caffe", "caffe2"])
def test_infinities_and_nan_stay_where_the_plain_code_has_them(rng, kind, convention):
    x = rng.choice([np.nan, np.inf, -np.inf, -np.inf, -np.inf, -np.inf, 1, -2], (2, 3, 9, 12))
    window = {} if kind == "Relu" else {"kernel": 2, "pad": 1, "convention": convention}
    op = core.CreateOperator(kind, "x", "y", **window)
    fast, plain = (forward_and_backward(op, [x], fast) for fast in (True, False))
    np.testing.assert_allclose(fast[0], plain[0], rtol=1e-12)
    np.testing.assert_allclose(fast[1], plain[1], atol=1e-12)


@pytest.mark.spec("SPEED-1")
@pytest.mark.parametrize(("kind", "count"), [("BatchNorm", [(1,)]), ("SpatialBN", [(5,), (5,)])])
def test_normalising_large_images_leaves_numpys_buffer_as_it_was(rng, kind, count):
    inputs = [rng.random(shape) + 0.5 for shape in [(2, 5, 17, 19), (5,), (5,), *count]]
    before = np.getbufsize()
    assert_same(core.CreateOperator(kind, list("xabcd")[: len(inputs)], "y", is_test=1), inputs)
    assert np.getbufsize() == before


@pytest.mark.spec("SPEED-1")
@pytest.mark.parametrize("shape", [(), (0, 3), (7, 11), (300, 200)])
@pytest.mark.parametrize("outputs", ["pms", "PMS"], ids=["in place", "apart"])
def test_adam(rng, shape, outputs):
    values = {name: np.asarray(rng.random(shape), np.float32) for name in "pmsg"}
    values.update(r=np.float32([-0.3]), i=np.int64([4]))
    op = core.CreateOperator("Adam", list(values), list(outputs), beta1=0.7, beta2=0.8, epsilon=0.1)

    def results(fast):
        minicaffe.use_fast_paths(fast)
        workspace = Workspace()
        for name, value in values.items():
            workspace.FeedBlob(name, value)
        workspace.RunOperatorOnce(op)
        return [workspace.FetchBlob(name) for name in outputs]

    np.testing.assert_allclose(results(True), results(False), atol=1e-6)


@pytest.mark.spec("SPEED-1")
def test_one_infinite_gradient_reaches_only_its_own_window(rng):
    minicaffe.use_fast_paths(True)
    workspace, dy = Workspace(), np.ones((1, 1, 3, 4))
    dy[0, 0, 2, 3] = np.inf
    for name, value in {"x": rng.random((1, 1, 6, 8)), "y": dy, "dy": dy}.items():
        workspace.FeedBlob(name, value)
    workspace.RunOperatorOnce(
        core.CreateOperator("AveragePoolGradient", ["x", "y", "dy"], "dx", kernel=2, stride=2)
    )
    np.testing.assert_array_equal(workspace.FetchBlob("dx"), dy.repeat(2, 2).repeat(2, 3) / 4)


@pytest.mark.spec("SPEED-1", "SPEED-4")
@pytest.mark.parametrize("kind", ["MaxPool", "AveragePool"])
def test_a_kernel_100_000_wide(rng, kind):
    minicaffe.use_fast_paths(True)
    workspace, x = Workspace(), np.sort(rng.random((1, 2, 1, 250_000)))
    workspace.FeedBlob("x", x)
    profile = cProfile.Profile()
    profile.runcall(
        workspace.RunOperatorOnce, core.CreateOperator(kind, "x", "y", kernels=[1, 100_000])
    )
    sums = np.cumsum(np.insert(x, 0, 0, axis=3), axis=3)
    means = (sums[..., 100_000:] - sums[..., :-100_000]) / 100_000
    expected = x[..., 99_999:] if kind == "MaxPool" else means
    np.testing.assert_allclose(workspace.FetchBlob("y"), expected, rtol=1e-9)
    assert pstats.Stats(profile).total_calls < 100_000


@pytest.mark.spec("SPEED-2")
@pytest.mark.parametrize("fast", [True, False])
def test_the_setting_chooses_the_class(fast):
    minicaffe.use_fast_paths(fast)
    workspace = Workspace()
    workspace.CreateBlob("x")
    created = create_operator(core.CreateOperator("Relu", "x", "y"), workspace)
    assert type(created) is (FAST_OPERATORS if fast else OPERATORS)["CPU"].Get("Relu")


@pytest.mark.spec("SPEED-2")
def test_each_fast_operator_extends_a_plain_one():
    assert len(FAST_OPERATORS["CPU"].Keys()) > 10
    for name in FAST_OPERATORS["CPU"]:
        assert OPERATORS["CPU"].Get(name) in FAST_OPERATORS["CPU"].Get(name).__mro__[1:]


@pytest.mark.spec("SPEED-2")
@pytest.mark.parametrize(("value", "expected"), [("1", "False"), ("0", "True")])
def test_the_environment_variable_sets_it(value, expected):
    program = "import minicaffe; print(minicaffe.op.fast_paths)"
    environment = {**os.environ, "MINICAFFE_PLAIN": value}
    output = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert output.strip() == expected
