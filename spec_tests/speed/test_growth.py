"""Cost against size, counted in function calls and bytes, which a busy machine does not change."""

import cProfile
import gc
import pstats
import sys
import tracemalloc

import numpy as np
import pytest

import minicaffe
from minicaffe import brew, core, optimizer, workspace
from minicaffe.model_helper import ModelHelper

pytestmark = pytest.mark.spec("SPEED-4")


def chain(length, net_type):
    """Return the gradient of x after scaling it `length` times by 1 or -1."""
    net = core.Net("chain")
    net.Proto().type = net_type
    y = "x"
    for index in range(length):
        y = net.Scale(y, scale=-1.0 if index == 0 else 1.0)
    gradients = net.AddGradientOperators([y])
    workspace.FeedBlob("x", np.ones((2, 3), np.float32))
    workspace.RunNetOnce(net)
    return workspace.FetchBlob(gradients["x"])


def calls(function, *arguments):
    profile = cProfile.Profile()
    profile.runcall(function, *arguments)
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize("net_type", ["simple", "dag"])
def test_ten_thousand_operators(net_type):
    np.testing.assert_array_equal(chain(5000, net_type), np.full((2, 3), -1))


def test_ten_times_the_operators_is_ten_times_the_calls():
    assert calls(chain, 1000, "simple") < 11 * calls(chain, 100, "simple")


@pytest.fixture(params=[True, False], ids=["fast", "plain"])
def traced(request):
    before = minicaffe.op.fast_paths
    minicaffe.use_fast_paths(request.param)
    minicaffe.set_num_threads(2)
    tracemalloc.start()
    yield
    tracemalloc.stop()
    minicaffe.set_num_threads(None)
    minicaffe.use_fast_paths(before)


def test_memory_is_flat_from_step_to_step(rng, traced):
    model = ModelHelper()
    x = brew.max_pool(model, brew.conv(model, "x", "conv", 1, 3, kernel=2), "pool", kernel=2)
    _, loss = model.SoftmaxWithLoss([brew.fc(model, x, "fc", 3 * 2 * 3, 4), "label"], 2)
    model.AddGradientOperators([loss])
    optimizer.build_adam(model, 0.01)
    workspace.FeedBlob("x", rng.random((5, 1, 4, 5), np.float32))
    workspace.FeedBlob("label", rng.integers(4, size=5))
    workspace.RunNetOnce(model.param_init_net)
    workspace.CreateNet(model.net)
    used = []
    for _ in range(5):
        workspace.RunNet(model.net, 60)
        gc.collect()
        # Python's attribute cache keeps up to 4,096 of the names that threadpoolctl makes per call.
        (sys._clear_internal_caches if sys.version_info >= (3, 13) else sys._clear_type_cache)()
        used.append(tracemalloc.get_traced_memory()[0])
    # Caches of small objects fill at first. A leak would add an object a step in every stretch.
    assert np.diff(used).min() < 60 * 16


@pytest.mark.parametrize("size", [(700, 800), (5, 600_000)])
def test_a_convolution_needs_far_less_than_its_whole_matrix_of_patches(rng, traced, size):
    workspace.FeedBlob("x", rng.random((1, 2, *size), np.float32))
    workspace.FeedBlob("w", rng.random((1, 2, 5, 5), np.float32))
    before = tracemalloc.get_traced_memory()[0]
    tracemalloc.reset_peak()
    workspace.RunOperatorOnce(core.CreateOperator("Conv", ["x", "w"], "y"))
    extra = tracemalloc.get_traced_memory()[1] - before
    outputs = workspace.FetchBlob("y").nbytes
    assert extra - outputs < 10e6 < 50 * outputs / 10
