"""The operator that gathers the examples of Caffe's data layers into batches."""

import itertools

import numpy as np
import pytest

from minicaffe import core, workspace
from minicaffe.formats.datasets import Reader
from spec_tests.harness.running import assert_same, normal, refused


def next_batch(images, mean=None, **args):
    reader = Reader("photos", lambda: itertools.cycle([image] for image in images), mean)
    workspace.current().CreateBlob("reader").Reset(reader)
    op = core.CreateOperator("NextBatch", "reader", "batch", batch_size=len(images), **args)
    workspace.RunOperatorOnce(op)
    return workspace.FetchBlob("batch")


@pytest.mark.spec("FILE-7")
@pytest.mark.cpu
def test_a_crop_may_be_as_large_as_the_image(rng):
    image = normal(rng, 2, 3, 5)
    assert_same(next_batch([image], crop_size=3), image[np.newaxis, :, :, 1:4])


@pytest.mark.spec("FILE-7", "OP-8")
@pytest.mark.cpu
def test_images_that_do_not_fit_their_batch_or_their_mean():
    images = [np.zeros((1, 2, width)) for width in (2, 3, 4)]
    with refused('"photos"', "(1, 2, 2)", "(1, 2, 3)", "Resize", "crop", "batch_size of 1"):
        next_batch(images)
    with refused("mean image", "(1, 2, 3)", '"photos"', "(1, 2, 2)", "mean_value"):
        next_batch(images[:1], mean=images[1])
