"""Write the test that catches a bad fetch

Write a test, with plain `assert`, of this promise: after blob.feed(array), blob.fetch() returns an
array with the same shape, dtype and values. It is a copy: changing it does not change the blob.

The checker runs your test on the real fetch, where it must pass, and then on three faulty ones,
where it must fail. Choose an input that gives a bug nowhere to hide.

    blob = Blob("x")      makes an empty blob
    blob.feed(array)      copies a numpy array in
    blob.fetch()          is what you are testing

Check:  python -m exercises check blob-test
Stuck:  python -m exercises hint blob-test
"""

import numpy as np
from minicaffe.blob import Blob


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
