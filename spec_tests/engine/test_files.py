"""The operator that gathers the examples of Caffe's data layers into batches."""

import signal

import numpy as np
import pytest

from minicaffe import core, workspace
from minicaffe.formats.datasets import Reader
from spec_tests.harness.running import assert_same, normal, refused


def next_batch(images, mean=None, **args):
    reader = Reader("photos", lambda: [[image[None]] for image in images], mean)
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


@pytest.mark.spec("FILE-7")
def test_ctrl_c_while_a_reader_waits_for_data_does_not_send_it_back_to_the_start():
    def one_round():
        yield [[0, 1]]
        signal.raise_signal(signal.SIGINT)
        yield [[2, 3]]

    reader = Reader("numbers", one_round)
    assert list(reader.read(2)) == [[[0, 1]]]
    with pytest.raises(KeyboardInterrupt):
        list(reader.read(1))
    assert list(reader.read(3)) == [[[2, 3]], [[0]]]
