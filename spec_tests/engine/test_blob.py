"""Blob: a box for one object of any type."""

import pytest

from minicaffe.blob import Blob
from minicaffe.context import CPUContext
from minicaffe.errors import BlobError
from minicaffe.tensor import Tensor
from spec_tests.harness.running import refused


@pytest.mark.spec("BLOB-1")
def test_a_new_blob_holds_nothing():
    blob = Blob()
    assert (blob.name, blob.TypeName()) == ("", "nothing")
    assert not blob.IsType(object)
    with refused("nothing", "object", error=BlobError):
        blob.Get(object)


@pytest.mark.spec("BLOB-1")
def test_get_returns_the_very_object():
    blob, contents = Blob(), [1, 2]
    blob.Reset(contents)
    assert blob.Get(list) is contents
    assert (blob.IsType(list), blob.IsType(dict), blob.TypeName()) == (True, False, "list")


@pytest.mark.spec("BLOB-1")
def test_get_of_another_type_names_the_blob_and_both_types():
    blob = Blob("box")
    blob.Reset([1])
    with refused('"box"', "list", "Tensor", error=BlobError):
        blob.Get(Tensor)
    assert blob.Get(list) == [1]


@pytest.mark.spec("BLOB-1")
def test_get_mutable_keeps_an_object_of_that_type():
    blob = Blob()
    blob.GetMutable(list).append(1)
    assert blob.GetMutable(list) == [1]


@pytest.mark.spec("BLOB-1")
def test_get_mutable_replaces_an_object_of_another_type():
    blob = Blob()
    blob.Reset([1])
    assert blob.GetMutable(dict) == {}
    assert not blob.IsType(list)


@pytest.mark.spec("BLOB-1")
def test_an_object_that_is_false_is_still_held():
    blob = Blob()
    blob.Reset(0)
    assert (blob.IsType(int), blob.Get(int), blob.TypeName()) == (True, 0, "int")


@pytest.mark.spec("BLOB-1")
def test_reset_empties_the_blob():
    blob = Blob()
    blob.GetMutable(Tensor)
    blob.Reset()
    assert not blob.IsType(Tensor)


@pytest.mark.spec("BLOB-1")
def test_tensor_on_keeps_only_a_tensor_on_that_device():
    class Elsewhere(CPUContext):
        device_type = "ELSEWHERE"

    blob = Blob()
    blob.Reset("not a tensor")
    here = blob.tensor_on(CPUContext())
    assert blob.tensor_on(CPUContext()) is here is blob.Get(Tensor)
    assert blob.tensor_on(Elsewhere()).context.device == "ELSEWHERE"
