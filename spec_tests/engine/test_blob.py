"""Blob: a box for one object of any type."""

import numpy as np
import pytest

from minicaffe.blob import Blob
from minicaffe.context import CPUContext
from minicaffe.errors import BlobError
from minicaffe.tensor import Tensor
from spec_tests.harness.running import assert_same, floats, refused

pytestmark = pytest.mark.spec("BLOB-1")


def test_a_new_blob_holds_nothing():
    blob = Blob()
    assert (blob.name, blob.TypeName()) == ("", "nothing")
    assert not blob.IsType(object)
    with refused("nothing", "object", error=BlobError):
        blob.Get(object)


def test_get_returns_the_very_object():
    blob, contents = Blob(), [1, 2]
    blob.Reset(contents)
    assert blob.Get(list) is contents
    assert (blob.IsType(list), blob.IsType(dict), blob.TypeName()) == (True, False, "list")


def test_get_of_another_type_names_the_blob_and_both_types():
    blob = Blob("box")
    blob.Reset([1])
    with refused('"box"', "list", "Tensor", error=BlobError):
        blob.Get(Tensor)
    assert blob.Get(list) == [1]


def test_get_mutable_keeps_an_object_of_that_type():
    blob = Blob()
    blob.GetMutable(list).append(1)
    assert blob.GetMutable(list) == [1]


def test_get_mutable_replaces_an_object_of_another_type():
    blob = Blob()
    blob.Reset([1])
    assert blob.GetMutable(dict) == {}
    assert not blob.IsType(list)


def test_an_object_that_is_false_is_still_held():
    blob = Blob()
    blob.Reset(0)
    assert (blob.IsType(int), blob.Get(int), blob.TypeName()) == (True, 0, "int")


def test_reset_empties_the_blob():
    blob = Blob()
    blob.GetMutable(Tensor)
    blob.Reset()
    assert not blob.IsType(Tensor)


def test_tensor_on_keeps_only_a_tensor_on_that_device():
    class Elsewhere(CPUContext):
        device_type = "ELSEWHERE"

    blob = Blob()
    blob.Reset("not a tensor")
    here = blob.tensor_on(CPUContext())
    assert blob.tensor_on(CPUContext()) is here is blob.Get(Tensor)
    assert blob.tensor_on(Elsewhere()).context.device == "ELSEWHERE"


@pytest.mark.spec("WS-2")
def test_feeding_the_same_shape_reuses_the_memory():
    blob = Blob()
    blob.feed(floats(1, 2))
    memory = blob.Get(Tensor).data()
    blob.feed(floats(3, 4))
    assert memory.tolist() == [3, 4]


@pytest.mark.spec("WS-2")
def test_feeding_puts_the_tensor_on_the_device(device_option, context):
    blob = Blob()
    blob.feed(floats(1, 2))
    blob.feed(floats(3, 4), device_option)
    assert blob.Get(Tensor).context.device == context.device
    assert_same(blob.fetch(), floats(3, 4))


@pytest.mark.spec("WS-3")
@pytest.mark.parametrize(
    ("value", "fact"),
    [([1.0], "list"), (np.zeros(2, np.uint32), "uint32"), (np.array([b"a", 1], object), "int")],
    ids=["list", "uint32", "objects"],
)
def test_a_refused_feed_names_the_blob_and_changes_nothing(value, fact):
    blob = Blob("box")
    blob.feed(floats(1, 2))
    with refused('"box"', fact, error=BlobError):
        blob.feed(value)
    assert_same(blob.fetch(), floats(1, 2))


@pytest.mark.spec("WS-3")
@pytest.mark.parametrize("contents", [None, Tensor([2])], ids=["empty", "unwritten"])
def test_fetching_what_was_never_written_is_an_error(contents):
    blob = Blob("box")
    blob.Reset(contents)
    with refused('"box"', "never written", error=BlobError):
        blob.fetch()
