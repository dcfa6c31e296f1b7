"""NUM-12 and NUM-13: losses and accuracy."""

import math

import numpy as np
import pytest

from spec_tests.engine.numerics.helpers import CAFFE
from spec_tests.harness.running import assert_close, floats


@pytest.mark.spec("NUM-12", "NUM-19")
@pytest.mark.usefixtures("on_both_paths")
def test_ignored_samples_have_no_weight_and_all_ignored_is_no_loss(run):
    x, weights = floats([0, 0], [0, 9]), floats(3, 5)
    assert_close(
        run("SoftmaxWithLoss", [x, np.array([1, -1]), weights], 2, ignore_label=-1)[1], math.log(2)
    )
    assert run("SoftmaxWithLoss", [x, np.array([-1, -1])], 2, ignore_label=-1)[1] == 0


@pytest.mark.spec("NUM-12")
@pytest.mark.usefixtures("on_both_paths")
def test_cross_entropy_s_gradient_is_finite_at_probability_zero(run):
    dx = run("LabelCrossEntropyGradient", [floats([1, 0]), np.array([1]), floats(1)])
    assert_close(dx, [[0, -1e20]])


@pytest.mark.spec("NUM-12", "NUM-13")
@pytest.mark.usefixtures("on_both_paths")
def test_an_empty_batch_has_no_loss_and_no_accuracy(run):
    x, labels = np.zeros((0, 3), np.float32), np.zeros(0, np.int32)
    assert run("SoftmaxWithLoss", [x, labels], 2)[1] == 0
    assert (run("AveragedLoss", [x]), run("Accuracy", [x, labels])) == (0, 0)
    assert run("AveragedLossGradient", [x, floats(1)]).shape == (0, 3)


@pytest.mark.spec("NUM-12")
@pytest.mark.usefixtures("on_both_paths")
def test_the_mean_of_one_element(run):
    assert (
        run("AveragedLoss", [floats(3)]) == run("AveragedLossGradient", [floats(9), floats(3)]) == 3
    )


@pytest.mark.spec("NUM-13", "NUM-19")
@pytest.mark.usefixtures("on_both_paths")
def test_accuracy_by_pixel_and_by_class_leaves_out_ignored_labels(run):
    winners, labels = np.array([[0, 1, 1], [2, 1, 0]]), np.array([[0, 0, 1], [9, 1, 1]])
    x = np.eye(4, dtype=np.float32)[winners].transpose(0, 2, 1)
    overall, by_class = run("Accuracy", [x, labels], 2, ignore_label=9, **CAFFE)
    assert_close(overall, 3 / 5)
    assert_close(by_class, [1 / 2, 2 / 3, 0, 0])


@pytest.mark.spec("NUM-13", "NUM-19")
@pytest.mark.usefixtures("on_both_paths")
def test_caffe_counts_a_tie_against_the_label_and_nan_is_never_right(run):
    label = np.array([[0]])
    assert run("Accuracy", [floats([2, 2, 1]), label], **CAFFE) == 0
    assert run("Accuracy", [floats([2, 2, 1]), label], 2, top_k=2, **CAFFE)[1].tolist() == [1, 0, 0]
    assert run("Accuracy", [floats([np.nan] * 3), label]) == 0
