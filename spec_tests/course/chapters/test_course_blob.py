"""Chapter 2: Blob."""

import pytest

from minicaffe.blob import Blob, BlobStore
from minicaffe.errors import BlobError
from spec_tests.course.chapters import solved_tests
from spec_tests.course.chapters.expecting import expect, raises


def blob_holding(value):
    blob = Blob("box")
    blob.Reset(value)
    return blob


@pytest.mark.spec("BLOB-1")
class TestBlobGet:
    def test_a_blob_knows_what_it_holds(self):
        blob = blob_holding([1, 2])
        expect((blob.IsType(list), blob.IsType(dict)), (True, False))

    def test_a_subclass_counts(self):
        blob = blob_holding(KeyError("a kind of Exception"))
        expect(blob.IsType(Exception), True)
        expect(blob.Get(Exception) is blob.value, True)

    def test_an_empty_list_is_something(self):
        expect(blob_holding([]).IsType(list), True)
        expect(blob_holding([]).Get(list), [])

    def test_an_empty_blob_holds_no_type_at_all(self):
        expect(Blob("box").IsType(object), False)
        with raises(BlobError):
            Blob("box").Get(object)

    def test_get_returns_the_object_itself(self):
        items = [1, 2]
        expect(blob_holding(items).Get(list) is items, True)

    def test_the_wrong_type_is_refused_with_the_name_and_both_types(self):
        with raises(BlobError, "box", "list", "dict"):
            blob_holding([1, 2]).Get(dict)


@pytest.mark.spec("BLOB-1")
class TestBlobGetMutable:
    def test_an_empty_blob_gets_a_new_object_and_keeps_it(self):
        blob = Blob("box")
        expect(blob.GetMutable(list), [])
        blob.GetMutable(list).append(5)
        expect(blob.value, [5])

    @pytest.mark.parametrize("items", [[1, 2], []])
    def test_an_object_of_that_type_stays(self, items):
        expect(blob_holding(items).GetMutable(list) is items, True)

    def test_an_object_of_another_type_is_replaced(self):
        blob = blob_holding([1, 2])
        expect(blob.GetMutable(dict), {})
        expect(blob.value, {})


@pytest.mark.spec("WS-1")
class TestBlobStore:
    def test_a_new_blob_is_empty_and_knows_its_name(self):
        store = BlobStore()
        blob = store.CreateBlob("w")
        expect(store.Blobs(), ["w"])
        expect(type(blob), Blob)
        expect((blob.name, blob.value), ("w", None))

    def test_one_name_is_always_one_blob(self):
        store = BlobStore()
        blob = store.CreateBlob("w")
        store.CreateBlob("b")
        expect(store.CreateBlob("w") is blob, True)
        expect(store.GetBlob("w") is blob, True)

    def test_a_missing_blob_is_refused_with_a_near_name(self):
        store = BlobStore()
        store.CreateBlob("weights")
        with raises(BlobError, "wieghts", "weights"):
            store.GetBlob("wieghts")
        expect(store.Blobs(), ["weights"])


@pytest.mark.spec("WS-2")
class TestBlobTest:
    def test_a_fetch_is_a_faithful_copy(self):
        solved_tests.test_fetch()
