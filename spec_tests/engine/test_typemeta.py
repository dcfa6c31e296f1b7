"""TypeMeta: an element type as a value."""

import numpy as np
import pytest

from minicaffe.errors import BlobError, RegistryError
from minicaffe.proto.caffe2_pb2 import TensorProto
from minicaffe.tensor import Tensor, as_elements
from minicaffe.typemeta import TypeMeta
from spec_tests.harness.running import refused


@pytest.mark.spec("TYPE-2")
def test_a_string_tensor_starts_with_empty_strings_and_holds_utf8():
    assert Tensor([2]).mutable_data(str).tolist() == [b"", b""]
    assert Tensor([1, 2], np.array(["é", b"b"], object)).data().tolist() == [["é".encode(), b"b"]]
    with refused("strings", "int", error=BlobError):
        Tensor([1], np.array([1], object))


@pytest.mark.spec("TYPE-2")
def test_a_tensor_constructs_its_objects_and_the_last_owner_destroys_them(own_types):
    events = []
    TypeMeta.Register(list, ctor=lambda: events.append("made") or [], dtor=events.append)
    owner, sharer = Tensor([2]), Tensor([2])
    owner.mutable_data(list)[1].append("second")
    sharer.ShareData(owner)
    del owner
    assert events == ["made", "made"]
    del sharer
    assert events == ["made", "made", [], ["second"]]


@pytest.mark.spec("TYPE-2", "TENSOR-3")
def test_copy_from_copies_objects_with_their_type_s_copier(own_types):
    TypeMeta.Register(list, copy=lambda item: [*item, "copied"])
    source, target = Tensor([1, 2]), Tensor()
    source.mutable_data(list)[0, 1].append("b")
    target.CopyFrom(source)
    assert target.data().tolist() == [[["copied"], ["b", "copied"]]]


NUMBERS = [
    ("float16", 2, TensorProto.FLOAT16),
    ("float32", 4, TensorProto.FLOAT),
    ("float64", 8, TensorProto.DOUBLE),
    ("int8", 1, TensorProto.INT8),
    ("int16", 2, TensorProto.INT16),
    ("int32", 4, TensorProto.INT32),
    ("int64", 8, TensorProto.INT64),
    ("uint8", 1, TensorProto.UINT8),
    ("uint16", 2, TensorProto.UINT16),
    ("bool", 1, TensorProto.BOOL),
]


class Box:
    def __init__(self, contents="new"):
        self.contents = contents


def objects(*items):
    return np.array(items, object)


@pytest.mark.spec("TYPE-1", "TYPE-2")
@pytest.mark.parametrize(("name", "itemsize", "data_type"), NUMBERS, ids=[n[0] for n in NUMBERS])
def test_a_number_type_has_a_name_a_size_and_a_data_type(name, itemsize, data_type):
    meta = TypeMeta.Make(np.dtype(name))
    assert (meta.name, str(meta), meta.itemsize) == (name, name, itemsize)
    assert (meta.dtype, meta.data_type) == (np.dtype(name), data_type)
    assert TypeMeta.FromDataType(data_type) == meta
    assert (meta.ctor, meta.copy, meta.dtor) == (None, None, None)


@pytest.mark.spec("TYPE-1")
def test_every_spelling_of_a_type_gives_the_same_meta():
    meta = TypeMeta.Make(np.float32)
    for spelling in (meta, "float32", "f4", np.dtype(np.float32), np.dtype(">f4")):
        assert TypeMeta.Make(spelling) is meta
    assert TypeMeta.Make(float) is TypeMeta.Make(np.float64)


@pytest.mark.spec("TYPE-1")
def test_different_types_differ_even_at_one_size(own_types):
    metas = [*(TypeMeta.Make(name) for name, _, _ in NUMBERS), TypeMeta.Make(str)]
    metas += [TypeMeta.Register(Box), TypeMeta.Register(type("Crate", (), {}))]
    assert len(set(metas)) == len(metas)
    assert len({meta.id for meta in metas}) == len(metas)
    assert sorted(meta.id for meta in metas[:-2]) == list(range(len(metas) - 2))


@pytest.mark.spec("TYPE-2")
@pytest.mark.parametrize(
    "spelling", [str, bytes, "string", np.dtype("U3"), np.dtype("S3"), np.dtype(object)], ids=str
)
def test_all_text_is_the_string_type(spelling):
    meta = TypeMeta.Make(spelling)
    assert meta is TypeMeta.FromDataType(TensorProto.STRING)
    assert (meta.name, meta.dtype, meta.ctor()) == ("string", object, b"")


@pytest.mark.spec("TYPE-2")
@pytest.mark.parametrize(("kind", "name"), [(np.dtype("u4"), "uint32"), (Box, "Box")])
def test_an_unknown_type_is_refused_with_the_known_ones(kind, name):
    with refused(name, "float32, float64", error=BlobError):
        TypeMeta.Make(kind)


@pytest.mark.spec("TYPE-2")
@pytest.mark.parametrize("data_type", [TensorProto.UNDEFINED, 99])
def test_an_unknown_data_type_is_refused(own_types, data_type):
    TypeMeta.Register(Box)
    with refused(str(data_type), error=BlobError):
        TypeMeta.FromDataType(data_type)


@pytest.mark.spec("TYPE-2")
def test_a_class_can_be_registered_once(own_types):
    meta = TypeMeta.Register(Box)
    assert TypeMeta.Make(Box) is meta
    assert (meta.name, meta.dtype, meta.data_type) == ("Box", object, TensorProto.UNDEFINED)
    with refused("Box", "already", error=RegistryError):
        TypeMeta.Register(Box)


@pytest.mark.spec("TYPE-1")
@pytest.mark.parametrize(
    ("ctor", "contents"), [(None, "new"), (lambda: Box(7), 7)], ids=["class", "own"]
)
def test_constructing_puts_a_new_object_in_each_place(own_types, ctor, contents):
    items = objects(None, None)
    TypeMeta.Register(Box, ctor).construct_items(items)
    assert [item.contents for item in items] == [contents] * 2
    assert items[0] is not items[1]


@pytest.mark.spec("TYPE-1")
def test_destroying_calls_the_destructor_on_each(own_types):
    destroyed, items = [], objects(Box(), Box())
    TypeMeta.Register(Box, dtor=destroyed.append).destroy_items(items)
    assert destroyed == list(items)


@pytest.mark.spec("TYPE-1")
def test_copying_makes_new_objects_and_destroys_those_that_it_replaces(own_types):
    destroyed, source, target = [], objects(Box(1), Box(2)), objects(Box("old"), Box("older"))
    TypeMeta.Register(Box, dtor=destroyed.append).copy_items(source, target)
    assert [item.contents for item in target] == [1, 2]
    assert target[0] is not source[0]
    assert [item.contents for item in destroyed] == ["old", "older"]


@pytest.mark.spec("TYPE-1")
def test_numbers_need_no_constructing_and_are_copied_as_they_are():
    meta, source, target = TypeMeta.Make(np.int32), np.array([1, 2]), np.array([3, 4])
    meta.construct_items(source)
    meta.destroy_items(source)
    meta.copy_items(source, target)
    assert target.tolist() == [1, 2]


@pytest.mark.spec("TYPE-2")
def test_strings_keep_their_shape():
    array, _ = as_elements([["a"], ["é"]])
    assert array.tolist() == [[b"a"], ["é".encode()]]
