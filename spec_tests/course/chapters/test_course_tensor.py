"""Chapter 1: TypeMeta and Tensor."""

import numpy as np
import pytest

from minicaffe.context import CPUContext
from minicaffe.errors import BlobError
from minicaffe.proto.caffe2_pb2 import TensorProto
from minicaffe.tensor import Tensor
from minicaffe.typemeta import FLOAT32, TypeMeta
from spec_tests.course.chapters.expecting import (
    expect,
    expect_no_more_steps,
    floats,
    python_steps,
    raises,
)


class OtherDevice(CPUContext):
    device_type = "OTHER"


def type_with(ctor=None, dtor=None):
    return TypeMeta("thing", -1, np.dtype(object), TensorProto.UNDEFINED, ctor=ctor, dtor=dtor)


@pytest.mark.spec("TENSOR-1")
class TestTensorSize:
    def test_the_size_is_the_product_of_the_dims(self):
        expect(Tensor([2, 3]).size(), 6)
        expect(Tensor([64, 3, 28, 5]).size(), 26880)
        expect(Tensor([7]).size(), 7)

    def test_an_axis_of_length_0_leaves_no_elements(self):
        expect(Tensor([4, 0, 3]).size(), 0)

    def test_no_dims_means_one_element(self):
        expect(Tensor([]).size(), 1)

    def test_the_size_is_a_python_int(self):
        expect(type(Tensor([2, 3]).size()), int)
        expect(type(Tensor([]).size()), int)


@pytest.mark.spec("TYPE-2")
class TestTypemetaLookup:
    def test_each_number_from_a_file_finds_its_type(self):
        expect(TypeMeta.FromDataType(TensorProto.FLOAT), FLOAT32)
        expect(TypeMeta.FromDataType(TensorProto.INT32), TypeMeta.Make(np.int32))
        expect(TypeMeta.FromDataType(TensorProto.DOUBLE), TypeMeta.Make(np.float64))
        expect(TypeMeta.FromDataType(TensorProto.FLOAT16), TypeMeta.Make(np.float16))
        expect(TypeMeta.FromDataType(TensorProto.STRING), TypeMeta.Make(str))

    def test_an_unknown_number_is_refused(self):
        with raises(BlobError, "99"):
            TypeMeta.FromDataType(99)

    def test_undefined_finds_nothing_even_when_a_user_has_registered_a_class(self):
        TypeMeta.Register(type("Mine", (), {}))
        with raises(BlobError):
            TypeMeta.FromDataType(TensorProto.UNDEFINED)


@pytest.mark.spec("TYPE-1")
class TestTypemetaLifetimes:
    def test_each_place_gets_a_new_object_of_its_own(self):
        items = np.empty(3, object)
        type_with(ctor=dict).construct_items(items)
        expect(items.tolist(), [{}, {}, {}])
        items[0]["seen"] = True
        expect(items.tolist(), [{"seen": True}, {}, {}])

    def test_an_element_may_be_a_list(self):
        items = np.empty(2, object)
        type_with(ctor=lambda: [7]).construct_items(items)
        expect(items.tolist(), [[7], [7]])

    def test_each_object_is_destroyed_once(self):
        destroyed = []
        type_with(dtor=destroyed.append).destroy_items(np.array(["a", "b", "c"], object))
        expect(sorted(destroyed), ["a", "b", "c"])

    def test_numbers_are_left_alone(self):
        items = floats([1, 2])
        FLOAT32.construct_items(items)
        FLOAT32.destroy_items(items)
        expect(items, [1, 2])

    @pytest.mark.parametrize("method", ["construct_items", "destroy_items"])
    def test_numbers_are_not_even_looped_over(self, method):
        small = python_steps(getattr(FLOAT32, method), np.zeros(2, np.float32))
        large = python_steps(getattr(FLOAT32, method), np.zeros(1000, np.float32))
        expect_no_more_steps(large, small)


@pytest.mark.spec("TENSOR-2")
class TestTensorResize:
    def test_resizing_sets_the_dims_and_allocates_nothing(self):
        tensor = Tensor()
        tensor.Resize([2, 3])
        expect(tensor.dims(), (2, 3))
        expect(tensor.capacity(), 0)

    def test_memory_of_exactly_the_right_size_is_kept(self):
        tensor = Tensor([2, 3], floats([1, 2, 3, 4, 5, 6]))
        tensor.Resize([3, 2])
        expect(tensor.capacity(), 6)
        expect(tensor.data(), [[1, 2], [3, 4], [5, 6]], "Was _use called, to renew the view?")

    def test_memory_is_kept_on_shrinking_and_on_growing_back(self):
        tensor = Tensor([5], floats([1, 2, 3, 4, 5]))
        tensor.Resize([2])
        expect(tensor.capacity(), 5)
        expect(tensor.data(), [1, 2])
        tensor.Resize([4])
        expect(tensor.capacity(), 5)
        expect(tensor.data(), [1, 2, 3, 4])

    def test_memory_that_is_too_small_is_dropped(self):
        tensor = Tensor([2], floats([1, 2]))
        tensor.Resize([3])
        expect(tensor.capacity(), 0)
        expect(tensor.layout, None, "Was _use called?")

    def test_bad_dims_are_refused(self):
        with raises(BlobError):
            Tensor().Resize([2, -1])


@pytest.mark.spec("TENSOR-2")
class TestTensorMutableData:
    def test_the_first_call_allocates(self):
        tensor = Tensor([2, 3])
        array = tensor.mutable_data(np.float32)
        expect((np.shape(array), tensor.capacity(), tensor.meta()), ((2, 3), 6, FLOAT32))
        array[...] = 7
        expect(tensor.data(), [[7, 7, 7], [7, 7, 7]])

    @pytest.mark.parametrize("kind", [np.float32, "float32", FLOAT32])
    def test_a_second_call_gives_the_same_memory(self, kind):
        tensor = Tensor([3])
        first = tensor.mutable_data(np.float32)
        expect(np.shares_memory(first, tensor.mutable_data(kind)), True)

    def test_roomy_memory_is_reused(self):
        tensor = Tensor([4], floats([1, 2, 3, 4]))
        tensor.Resize([2])
        expect(tensor.mutable_data(np.float32), [1, 2])
        expect(tensor.capacity(), 4)

    def test_another_type_gets_new_memory(self):
        tensor = Tensor([3])
        tensor.mutable_data(np.float32)
        expect(tensor.mutable_data(np.int32).dtype, np.dtype(np.int32))
        expect(tensor.meta().name, "int32")

    def test_memory_comes_from_the_context(self):
        context, asked = OtherDevice(), []
        context.New = lambda meta, count: asked.append(count) or np.empty(count, meta.dtype)
        Tensor([2, 3], context=context).mutable_data(np.float32)
        expect(asked, [6])


@pytest.mark.spec("TENSOR-3")
class TestTensorShare:
    def test_two_tensors_see_one_memory_under_their_own_dims(self):
        flat, square = Tensor([4], floats([1, 2, 3, 4])), Tensor([2, 2])
        square.ShareData(flat)
        expect(square.data(), [[1, 2], [3, 4]])
        square.mutable_data(np.float32)[1, 0] = 9
        expect(flat.data(), [1, 2, 9, 4])

    @pytest.mark.parametrize("dims", [[3], [5]])
    def test_another_size_is_refused(self, dims):
        with raises(BlobError):
            Tensor(dims).ShareData(Tensor([4], floats([1, 2, 3, 4])))

    def test_another_device_is_refused(self):
        with raises(BlobError):
            Tensor([2], context=OtherDevice()).ShareData(Tensor([2], floats([1, 2])))

    def test_two_contexts_may_be_of_one_device(self):
        tensor = Tensor([2], context=CPUContext())
        tensor.ShareData(Tensor([2], floats([1, 2]), CPUContext()))
        expect(tensor.data(), [1, 2])

    def test_a_tensor_with_no_memory_has_nothing_to_share(self):
        with raises(BlobError):
            Tensor([2]).ShareData(Tensor([2]))
