"""NUM-17 and NUM-18: learning rates and parameter updates."""

import math

import numpy as np
import pytest

from minicaffe import core, workspace
from minicaffe.proto.caffe2_pb2 import NetDef
from spec_tests.engine.helpers import once
from spec_tests.harness.running import assert_close, assert_same, feed, refused


@pytest.mark.spec("NUM-17")
@pytest.mark.usefixtures("on_both_paths")
def test_an_int32_counter_counts(impl):
    feed(impl, steps=np.int32([5]))
    assert_same(once("Iter", ["steps"], ["steps"])[0], np.int32([6]))


@pytest.mark.spec("NUM-17", "NUM-19")
@pytest.mark.usefixtures("on_both_paths")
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
@pytest.mark.usefixtures("on_both_paths")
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


@pytest.mark.spec("NUM-17", "OP-4", "OP-8")
def test_a_bad_policy_is_reported_before_the_net_runs():
    net = NetDef(
        name="n", op=[core.CreateOperator("LearningRate", "i", "r", base_lr=1, policy="?")]
    )
    with refused("policy"):
        workspace.CreateNet(net, input_blobs=["i"])
