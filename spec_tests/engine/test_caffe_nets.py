"""The operators that only Caffe's layers and fillers use."""

import numpy as np
import pytest

from spec_tests.harness.running import assert_close, assert_same, floats, normal


@pytest.mark.spec("CAFFE-4")
@pytest.mark.cpu
@pytest.mark.usefixtures("seeded")
@pytest.mark.parametrize("leading", [(), (5, 1)])
def test_a_bilinear_fill_is_a_tent_whatever_axes_come_before_it(run, leading):
    tent = floats(0.25, 0.75, 0.75, 0.25)
    expected = np.broadcast_to(np.outer(tent, tent), (*leading, 4, 4))
    assert_same(run("BilinearFill", shape=expected.shape), expected)


@pytest.mark.spec("CAFFE-4")
@pytest.mark.cpu
@pytest.mark.usefixtures("seeded")
def test_the_values_that_a_sparse_fill_keeps_have_its_mean(run):
    values = run("SparseGaussianFill", shape=[400], mean=3.0, std=0.0, density=0.5)
    assert set(values) == {0, 3}


@pytest.mark.spec("CAFFE-4")
@pytest.mark.cpu
@pytest.mark.usefixtures("seeded")
def test_a_unitball_s_draws_start_from_0(run):
    """Even draws from 0 to 1 have a mean of ½, so the shares reach from 0 to twice their mean."""
    shares = run("PositiveUnitballFill", shape=[1, 4000]) * 4000
    assert_close([shares.min(), shares.max()], [0, 2], atol=0.1)


@pytest.mark.spec("CAFFE-6")
@pytest.mark.cpu
def test_a_crop_starts_at_0_by_default(run, rng):
    x = normal(rng, 2, 3, 4)
    assert_same(run("Crop", [x, x[:, :, :3]]), x[:, :, :3])
