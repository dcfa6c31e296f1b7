"""The solutions of the exercises that ask for a test. Each chapter's file runs its own."""

import numpy as np

from minicaffe.blob import Blob
from minicaffe.op import make_op
from minicaffe.workspace import Workspace


def test_fetch() -> None:
    """Pass if `Blob.fetch` is right, and raise an AssertionError if it is not."""
    fed = np.array([[1, 2, 3], [4, 5, 6]], np.int32)
    blob = Blob("x")
    blob.feed(fed)
    fetched = blob.fetch()
    assert fetched.shape == (2, 3)
    assert fetched.dtype == np.int32
    fetched[0, 0] = 99
    assert blob.fetch().tolist() == fed.tolist()


def test_tanh_gradient() -> None:
    """Pass if the TanhGradient operator is right, and raise an AssertionError if it is not."""
    rng = np.random.default_rng(0)
    x, dy = rng.standard_normal((2, 3, 5))
    workspace = Workspace()
    workspace.FeedBlob("y", np.tanh(x))
    workspace.FeedBlob("dy", dy)
    workspace.RunOperatorOnce(make_op("TanhGradient", ["y", "dy"], ["dx"]))
    slope = (np.tanh(x + 1e-6) - np.tanh(x - 1e-6)) / 2e-6
    assert np.allclose(workspace.FetchBlob("dx"), dy * slope)
