"""The operators that only Caffe's solvers use."""

import numpy as np
import pytest

from spec_tests.harness.running import assert_close, assert_same, floats


@pytest.mark.spec("SOLVER-1")
@pytest.mark.cpu
def test_a_total_loss_has_its_inputs_type_and_is_0_without_any(run):
    assert_same(run("TotalLoss", [np.array([1.0, 2.0])], weights=[2]), np.array(6.0))
    assert_same(run("TotalLoss", weights=[]), np.array(0, np.float32))


@pytest.mark.spec("SOLVER-1")
@pytest.mark.cpu
@pytest.mark.parametrize(("threshold", "factor"), [(0, 0), (1, 0.2), (5, 1), (6, 1)])
def test_the_clip_factor_of_a_gradient_of_length_5(run, threshold, factor):
    result = run("ClipFactor", [np.array([3.0, 4.0])], threshold=threshold)
    assert result.dtype == np.float64
    assert_close(result, [factor])


@pytest.mark.spec("SOLVER-1")
@pytest.mark.cpu
@pytest.mark.parametrize(("norm", "expected"), [("L2", [2.5, -1]), ("L1", [1.5, 0.5])])
def test_weight_decay_by_each_norm(run, norm, expected):
    decayed = run("WeightDecay", [floats(1, 1), floats(3, -4)], ["in0"], decay=0.5, norm=norm)
    assert decayed.tolist() == expected
