"""NUM-19: Caffe's rules, where an argument asks for them."""

import math

import numpy as np
import pytest

from spec_tests.engine.numerics.helpers import CAFFE
from spec_tests.harness.running import assert_close, floats


@pytest.mark.spec("NUM-19")
@pytest.mark.usefixtures("on_both_paths")
@pytest.mark.parametrize(("args", "old"), [({}, 0.999), ({"momentum": 0.5}, 0.5)])
def test_batch_norm_keeps_caffe_s_three_sums(run, args, old):
    inputs = [floats([1], [2], [6]), floats(100), floats(200), floats(50)]
    sums = run("BatchNorm", inputs, ["y", "in1", "in2", "in3", "s"], is_test=0, **args)[1:4]
    assert_close(sums, [[100 * old + 3], [200 * old + 7], [50 * old + 1]])


@pytest.mark.spec("NUM-19")
@pytest.mark.usefixtures("on_both_paths")
def test_batch_norm_that_has_seen_nothing_takes_its_statistics_for_zero(run):
    y = run("BatchNorm", [floats([2]), floats(5), floats(0), floats(0)], is_test=1)
    assert_close(y, [[2 / math.sqrt(1e-5)]])


@pytest.mark.spec("NUM-19")
@pytest.mark.usefixtures("on_both_paths")
def test_caffe_s_loss_stops_at_the_smallest_float(run):
    _, loss = run("SoftmaxWithLoss", [floats([1000, 0]), np.array([1])], 2, **CAFFE)
    assert_close(loss, 126 * math.log(2))


@pytest.mark.spec("NUM-19")
@pytest.mark.cpu
def test_only_the_first_of_three_tied_maxima_gets_caffe_s_gradient(run):
    y, dy, xs = floats(5, 5), floats(1, 2), [floats(5, 0), floats(0, 5), floats(5, 5)]
    gradients = run("MaxGradient", [y, dy, *xs], 3, convention="caffe")
    assert [dx.tolist() for dx in gradients] == [[1, 0], [0, 2], [0, 0]]
