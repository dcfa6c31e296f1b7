"""OP-2: what the base class does for the body of an operator."""

import numpy as np
import pytest

import minicaffe
from minicaffe import workspace
from minicaffe.errors import OperatorError
from minicaffe.op import (
    FAST_OPERATORS,
    Operator,
    Port,
    create_operator,
    heading,
    make_op,
    operator,
    place_in,
)
from minicaffe.proto.caffe2_pb2 import NetDef
from minicaffe.tensor import Tensor
from spec_tests.engine.helpers import DOUBLE, negate
from spec_tests.harness.running import assert_same, floats, refused


@pytest.mark.spec("OP-2", "NET-5")
def test_operators_run_from_bytes_and_a_missing_input_is_explained():
    with refused("Scale(x) -> x", '"x" does not exist', "Feed", error=OperatorError):
        workspace.RunOperatorOnce(DOUBLE)
    workspace.FeedBlob("x", floats(1))
    assert workspace.RunOperatorsOnce([DOUBLE, DOUBLE.SerializeToString()]) is True
    assert workspace.FetchBlob("x") == 4


@pytest.mark.spec("OP-2")
@pytest.mark.usefixtures("own_operators")
def test_an_operator_is_created_once_and_run_many_times(store, create):
    op = create(negate)
    assert store.Blobs() == ["x", "y"]
    for x in (floats(1, 2), floats([3], [4], [5]), np.array([6.0])):
        store.FeedBlob("x", x)
        assert op.Run() is True
        assert_same(store.FetchBlob("y"), -x)


@pytest.mark.spec("OP-2", "TENSOR-2")
@pytest.mark.usefixtures("own_operators")
def test_an_output_keeps_its_memory_between_runs(store, create):
    op = create(negate)
    op.Run()
    memory = store.GetBlob("y").Get(Tensor).data()
    store.FeedBlob("x", floats(7))
    op.Run()
    assert memory[0] == -7


@pytest.mark.spec("OP-2")
@pytest.mark.usefixtures("own_operators")
def test_setup_is_called_once_and_reshape_when_shapes_change(store):
    calls = []

    @operator("MyOp", inputs=["X"], outputs=[])
    class MyOp(Operator):
        def setup(self):
            calls.append("setup")

        def reshape(self):
            calls.append("reshape")

        def run(self):
            calls.append("run")

    op = create_operator(make_op("MyOp", ["x"], []), store)
    for x in (floats(1, 2), floats(3, 4), floats(5)):
        store.FeedBlob("x", x)
        op.Run()
    assert calls == ["setup", "reshape", "run", "run", "reshape", "run"]


@pytest.mark.spec("OP-2")
@pytest.mark.usefixtures("own_operators")
@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (lambda op: op.outputs()[0], floats(1, 1)),
        (lambda op: op.output(0, [3]), floats(1, 1, 1)),
        (lambda op: op.output(0, kind=np.int64), np.ones(2, np.int64)),
        (lambda op: op.output_like(0, np.zeros((1, 3))), np.ones((1, 3))),
    ],
    ids=["inferred", "dims", "type", "like"],
)
def test_a_body_may_size_an_output_itself(store, create, output, expected):
    create(lambda self: output(self).fill(1)).Run()
    assert_same(store.FetchBlob("y"), expected)


@pytest.mark.spec("OP-2")
@pytest.mark.usefixtures("own_operators")
def test_without_a_shape_function_a_body_must_size_its_outputs(store, create):
    create(lambda self: self.output(0, [1], np.float32).fill(3), shape=None).Run()
    assert store.FetchBlob("y") == 3
    with refused("shape function", "dims", error=OperatorError):
        create(negate, "MyOther", shape=None).Run()


@pytest.mark.spec("OP-2")
@pytest.mark.usefixtures("own_operators")
def test_operators_share_working_space_by_name(create):
    first, second = create(negate), create(negate, "MyOther")
    space = first.scratch("a", (2, 3), np.float64)
    assert (space.shape, space.dtype) == ((2, 3), np.float64)
    assert np.shares_memory(space, second.scratch("a", (4,), np.float64))
    assert not np.shares_memory(space, first.scratch("b", (4,), np.float64))


@pytest.mark.spec("OP-2", "BLOB-1")
@pytest.mark.usefixtures("own_operators")
def test_an_object_port_takes_a_blob_of_any_type(store, create):
    op = create(lambda self: self.input_blobs[0].Get(list).append(1), inputs=[Port("X", "object")])
    store.GetBlob("x").Reset([])
    op.Run()
    assert store.GetBlob("x").Get(list) == [1]


@pytest.mark.spec("OP-2")
@pytest.mark.usefixtures("own_operators")
@pytest.mark.parametrize("fast", [True, False])
def test_a_tuned_stand_in_is_used_only_when_fast_paths_are_on(store, create, monkeypatch, fast):
    plain = create(negate)
    FAST_OPERATORS["CPU"].Register("MyOp", type("Tuned", (type(plain),), {}))
    monkeypatch.setattr(minicaffe.op, "fast_paths", not fast)
    minicaffe.use_fast_paths(fast)
    assert type(create_operator(plain.definition, store)).__name__ == ("Tuned" if fast else "MyOp")


@pytest.mark.spec("OP-8")
def test_an_error_s_heading_says_as_much_of_the_place_as_there_is():
    nets = [None, NetDef(), NetDef(name="train")]
    places = ["", ", operator 3", ', operator 3 of net "train"']
    assert [place_in(net, 3) for net in nets] == places
    assert heading(make_op("Relu", "x", "y")) == "Relu(x) -> y:\n  "
