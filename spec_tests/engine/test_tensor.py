"""Tensor: dims, an element type, and memory that comes late and stays."""

import copy
import pickle

import numpy as np
import pytest

from minicaffe.context import CPUContext
from minicaffe.errors import BlobError
from minicaffe.tensor import Tensor
from minicaffe.typemeta import TypeMeta
from spec_tests.harness.running import assert_same, refused

VALUES = np.arange(6, dtype=np.float32)


class CountingContext(CPUContext):
    """Notes each allocation."""

    def __init__(self):
        super().__init__()
        self.allocations = []

    def New(self, meta, count):
        self.allocations.append((meta.name, count))
        return super().New(meta, count)


class Elsewhere(CPUContext):
    """A second device, which notes each copy that it is asked for."""

    device_type = "ELSEWHERE"
    copies = 0

    def Copy(self, count, source, target):
        self.copies += 1
        super().Copy(count, source, target)


@pytest.mark.spec("TENSOR-1")
def test_a_tensor_has_dims_a_size_and_a_type(context):
    tensor = Tensor([2, 3], VALUES, context)
    assert (tensor.dims(), tensor.size(), tensor.nbytes()) == ((2, 3), 6, 24)
    assert tensor.meta() is TypeMeta.Make(np.float32)
    assert_same(tensor.to_numpy(), VALUES.reshape(2, 3))


@pytest.mark.spec("TENSOR-1")
def test_values_are_copied_in_row_major_order():
    values = VALUES.reshape(3, 2).copy()
    tensor = Tensor([2, 3], values.T)
    values[...] = 0
    assert tensor.data().tolist() == [[0, 2, 4], [1, 3, 5]]
    assert tensor.data().flags.c_contiguous


@pytest.mark.spec("TENSOR-1")
def test_no_dims_means_one_element_and_a_new_tensor_has_none():
    assert_same(Tensor([], [2.5]).data(), np.array(2.5))
    assert (Tensor().dims(), Tensor().size()) == ((0,), 0)


@pytest.mark.spec("TENSOR-1")
@pytest.mark.parametrize("dims", [[5], [2, 4]])
def test_values_must_fill_the_dims(dims):
    with refused("6 values", str(tuple(dims)), error=BlobError):
        Tensor(dims, VALUES)


@pytest.mark.spec("TENSOR-1")
def test_what_is_written_through_mutable_data_is_read_through_data():
    tensor = Tensor([2, 3])
    tensor.mutable_data(np.int32)[...] = 7
    tensor.to_numpy()[...] = 8
    assert_same(tensor.data(np.int32), np.full((2, 3), 7, np.int32))


@pytest.mark.spec("TENSOR-1")
def test_a_tensor_describes_itself():
    assert repr(Tensor([2, 3], VALUES)) == "Tensor((2, 3), float32, CPU)"
    assert repr(Tensor([4])) == "Tensor((4,), not written, CPU)"


@pytest.mark.spec("TENSOR-1", "FILE-3")
@pytest.mark.parametrize(
    ("dims", "fact"),
    [
        ([2, -1], "negative"),
        ([2**31], "too large"),
        ([0, 2**16, 2**15], "too large"),
        ([1] * 33, "33"),
    ],
    ids=["negative", "huge", "huge-but-empty", "axes"],
)
def test_impossible_dims_are_refused(dims, fact):
    tensor = Tensor([2, 3], VALUES)
    with refused(fact, error=BlobError):
        tensor.Resize(dims)
    assert tensor.data().shape == (2, 3)


@pytest.mark.spec("TENSOR-1")
@pytest.mark.parametrize(
    "dims", [(2**31 - 1,), (1,) * 32, (0, 2**31 - 1)], ids=["long", "axes", "empty"]
)
def test_the_largest_dims_are_accepted(dims):
    assert Tensor(dims).dims() == dims


@pytest.mark.spec("TENSOR-2")
def test_memory_comes_from_the_context_at_the_first_write():
    context = CountingContext()
    tensor = Tensor([5], context=context)
    tensor.Resize([100, 100])
    tensor.ResizeLike(Tensor([2, 3]))
    assert (context.allocations, tensor.capacity(), tensor.dims()) == ([], 0, (2, 3))
    tensor.mutable_data(np.float32)
    tensor.mutable_data(np.float32)
    assert context.allocations == [("float32", 6)]


@pytest.mark.spec("TENSOR-2")
def test_memory_is_kept_while_the_tensor_fits():
    context = CountingContext()
    tensor = Tensor([2, 3], VALUES, context)
    tensor.Resize([2, 2])
    assert (tensor.data().tolist(), tensor.capacity()) == ([[0, 1], [2, 3]], 6)
    tensor.Resize([3, 2])
    assert_same(tensor.mutable_data(np.float32), VALUES.reshape(3, 2))
    assert len(context.allocations) == 1


@pytest.mark.spec("TENSOR-2")
def test_outgrowing_the_memory_drops_it():
    tensor = Tensor([6], VALUES)
    tensor.Resize([7])
    assert tensor.capacity() == 0
    with refused("never written", error=BlobError):
        tensor.data()
    assert tensor.mutable_data(np.float32).shape == (7,)


@pytest.mark.spec("TENSOR-2")
@pytest.mark.parametrize("read", [Tensor.data, Tensor.meta, Tensor.to_numpy])
def test_reading_before_writing_is_an_error(read):
    with refused("never written", "mutable_data", error=BlobError):
        read(Tensor([2, 3]))


@pytest.mark.spec("TENSOR-2")
def test_reading_as_another_type_is_an_error_that_names_both():
    with refused("holds float32, not int32", error=BlobError):
        Tensor([6], VALUES).data(np.int32)


@pytest.mark.spec("TENSOR-2")
def test_writing_as_another_type_takes_new_memory():
    tensor = Tensor([6], VALUES)
    old = tensor.data()
    assert not np.shares_memory(tensor.mutable_data(np.int32), old)
    assert tensor.meta().name == "int32"


@pytest.mark.spec("TENSOR-3")
def test_shared_data_is_one_memory_under_each_tensor_s_own_dims():
    owner, sharer = Tensor([2, 3], VALUES), Tensor([3, 2])
    sharer.ShareData(owner)
    sharer.mutable_data(np.float32)[2, 0] = 40
    assert owner.data().tolist() == [[0, 1, 2], [3, 40, 5]]
    assert sharer.data().shape == (3, 2)


@pytest.mark.spec("TENSOR-3")
def test_shared_memory_outlives_its_first_owner():
    owner, sharer = Tensor([6], VALUES), Tensor([6])
    sharer.ShareData(owner)
    owner.Resize([100])
    owner.mutable_data(np.float32)[...] = 0
    del owner
    assert_same(sharer.data(), VALUES)


@pytest.mark.spec("TENSOR-3")
def test_sharing_needs_equal_sizes_one_device_and_something_to_share():
    with refused("(6,)", "(2, 2)", "ResizeLike", error=BlobError):
        Tensor([2, 2]).ShareData(Tensor([6], VALUES))
    with refused("devices", "CopyFrom", error=BlobError):
        Tensor([6], context=Elsewhere()).ShareData(Tensor([6], VALUES))
    with refused("never written", error=BlobError):
        Tensor([6]).ShareData(Tensor([6]))


@pytest.mark.spec("TENSOR-3")
def test_copy_from_takes_dims_type_and_values_but_not_the_memory(context):
    source, there, back = Tensor([2, 3], VALUES), Tensor([1], [7], context), Tensor()
    there.CopyFrom(source)
    source.mutable_data(np.float32)[...] = 0
    back.CopyFrom(there)
    assert_same(back.data(), VALUES.reshape(2, 3))


@pytest.mark.spec("TENSOR-3")
def test_a_copy_between_host_and_device_is_the_device_s_work():
    device = Elsewhere()
    there = Tensor(context=device)
    there.CopyFrom(Tensor([6], VALUES))
    assert device.copies == 1
    Tensor().CopyFrom(there)
    assert device.copies == 2


@pytest.mark.spec("TENSOR-3")
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("values", [VALUES, np.array([b"a", b"", b"b"] * 2, object)])
def test_a_copy_or_a_pickle_has_the_values_in_memory_of_its_own(duplicate, values):
    original, sharing = Tensor([2, 3], values), Tensor([6])
    sharing.ShareData(original)
    twin, twin_sharing = duplicate([original, sharing])
    assert twin.meta() is original.meta()
    twin.data()[0, 0] = values[5]
    assert twin.mutable_data(values.dtype).ravel().tolist() == [values[5], *values[1:]]
    assert (twin_sharing.data()[0], original.data()[0, 0]) == (values[5], values[0])
    assert duplicate(Tensor([4])).layout is None
