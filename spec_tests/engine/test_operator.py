"""Operator: what the base class does for a body, and how a user adds one."""

import numpy as np
import pytest

import minicaffe
from minicaffe import core, workspace
from minicaffe.blob import BlobStore
from minicaffe.context import CPUContext
from minicaffe.errors import BlobError, DeviceError, OperatorError, RegistryError
from minicaffe.gradient import GRADIENT_MAKERS, gradient_of
from minicaffe.op import (
    FAST_OPERATORS,
    OPERATORS,
    Operator,
    Port,
    PortableOperator,
    create_operator,
    implements,
    make_op,
    operator,
    same_as_input,
)
from minicaffe.proto.caffe2_pb2 import NetDef
from minicaffe.registry import Registry
from minicaffe.schema import SCHEMAS
from minicaffe.tensor import Tensor
from spec_tests.harness.running import assert_same, floats, refused

pytestmark = pytest.mark.usefixtures("own_operators")


class Elsewhere(CPUContext):
    device_type = "ELSEWHERE"


@pytest.fixture
def store():
    store = BlobStore()
    store.FeedBlob("x", floats(1, 2))
    return store


@pytest.fixture
def create(store):
    """Register an operator from its body, and create it, reading x and writing y."""

    def create(body, name="MyOp", inputs=("X",), shape=same_as_input, **schema):
        cls = type(name, (Operator,), {"run": body})
        operator(name, inputs=inputs, outputs=["Y"], shape=shape, **schema)(cls)
        return create_operator(make_op(name, ["x"], ["y"]), store)

    return create


def negate(self):
    np.negative(self.input(0), out=self.output(0))


@pytest.mark.spec("OP-2")
def test_an_operator_is_created_once_and_run_many_times(store, create):
    op = create(negate)
    assert store.Blobs() == ["x", "y"]
    for x in (floats(1, 2), floats([3], [4], [5]), np.array([6.0])):
        store.FeedBlob("x", x)
        assert op.Run() is True
        assert_same(store.FetchBlob("y"), -x)


@pytest.mark.spec("OP-2", "TENSOR-2")
def test_an_output_keeps_its_memory_between_runs(store, create):
    op = create(negate)
    op.Run()
    memory = store.GetBlob("y").Get(Tensor).data()
    store.FeedBlob("x", floats(7))
    op.Run()
    assert memory[0] == -7


@pytest.mark.spec("OP-2")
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


@pytest.mark.spec("OP-3")
def test_shapes_that_were_refused_are_checked_again(store, create):
    def pairs_only(args, inputs):
        if inputs[0].dims != (2,):
            raise OperatorError("Not a pair.")
        return inputs

    op = create(negate, shape=pairs_only)
    op.Run()
    store.FeedBlob("x", floats(1))
    for _ in range(2):
        with refused("Not a pair."):
            op.Run()
    store.FeedBlob("x", floats(3, 4))
    op.Run()
    assert store.FetchBlob("y").tolist() == [-3, -4]


@pytest.mark.spec("OP-3")
def test_new_values_of_a_dims_input_are_new_shapes(store, create):
    def shape(args, inputs):
        return [inputs[0].like(inputs[0].values)]

    op = create(lambda self: self.output(0).fill(0), inputs=[Port("X", "dims")], shape=shape)
    for dims in [(2, 3), (4, 1)]:
        store.FeedBlob("x", np.array(dims))
        op.Run()
        assert store.FetchBlob("y").shape == dims


@pytest.mark.spec("OP-2")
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
def test_without_a_shape_function_a_body_must_size_its_outputs(store, create):
    create(lambda self: self.output(0, [1], np.float32).fill(3), shape=None).Run()
    assert store.FetchBlob("y") == 3
    with refused("shape function", "dims", error=OperatorError):
        create(negate, "MyOther", shape=None).Run()


@pytest.mark.spec("OP-2")
def test_operators_share_working_space_by_name(create):
    first, second = create(negate), create(negate, "MyOther")
    space = first.scratch("a", (2, 3), np.float64)
    assert (space.shape, space.dtype) == ((2, 3), np.float64)
    assert np.shares_memory(space, second.scratch("a", (4,), np.float64))
    assert not np.shares_memory(space, first.scratch("b", (4,), np.float64))


@pytest.mark.spec("OP-2", "BLOB-1")
def test_an_object_port_takes_a_blob_of_any_type(store, create):
    op = create(lambda self: self.input_blobs[0].Get(list).append(1), inputs=[Port("X", "object")])
    store.GetBlob("x").Reset([])
    op.Run()
    assert store.GetBlob("x").Get(list) == [1]


@pytest.mark.spec("OP-8")
def test_a_tensor_port_refuses_a_blob_of_another_type(store, create):
    store.FeedBlob("x", "text")
    with refused("MyOp(x) -> y", '"x"', "bytes", "Tensor", error=BlobError):
        create(negate).Run()


@pytest.mark.spec("OP-8")
@pytest.mark.parametrize("contents", [None, Tensor([2])], ids=["empty", "unwritten"])
def test_an_input_that_was_never_written_is_named(store, create, contents):
    store.GetBlob("x").Reset(contents)
    with refused('"x"', "never written", "param_init_net", error=OperatorError):
        create(negate).Run()


@pytest.mark.spec("CTX-2")
def test_an_input_on_another_device_is_refused_with_the_copy_to_make(store, create):
    on_cpu = create(negate)
    with refused('"x" is on CPU', "needed on ELSEWHERE", "CopyCPUToGPU", error=OperatorError):
        type(on_cpu)(on_cpu.definition, store, Elsewhere()).Run()
    store.GetBlob("x").Reset(Tensor([1], floats(1), Elsewhere()))
    with refused('"x" is on ELSEWHERE', "needed on CPU", "CopyGPUToCPU", error=OperatorError):
        on_cpu.Run()


@pytest.mark.spec("CTX-2")
def test_outputs_are_on_the_operator_s_device_unless_their_port_says_host(store):
    ports = {"inputs": [Port("X", host=True)], "outputs": ["Y", Port("Z", host=True)]}

    @operator("MyOp", shape=same_as_input, **ports)
    class MyOp(Operator):
        def run(self):
            self.outputs()

    MyOp(make_op("MyOp", ["x"], ["y", "z"]), store, Elsewhere()).Run()
    assert [store.GetBlob(n).Get(Tensor).context.device for n in "yz"] == ["ELSEWHERE", "CPU"]


@pytest.mark.spec("OP-8")
def test_running_out_of_memory_names_the_output(store, create):
    class Full(Elsewhere):
        def New(self, meta, count):
            raise DeviceError("Full.")

    op = create(negate, inputs=[Port("X", host=True)])
    with refused('"y"', "(2,)", "Full.", error=DeviceError):
        type(op)(op.definition, store, Full()).Run()


@pytest.mark.spec("OP-8")
def test_any_exception_in_a_body_becomes_ours_and_keeps_its_cause(create):
    with refused(error=OperatorError) as caught:
        create(lambda self: {}["key"]).Run()
    assert str(caught.value) == "MyOp(x) -> y:\n  KeyError: 'key'"
    assert isinstance(caught.value.__cause__, KeyError)


@pytest.mark.spec("OP-8")
def test_an_error_says_where_in_which_net(store, create):
    definition, net = create(lambda self: 1 / 0).definition, NetDef(name="big")
    with refused('MyOp(x) -> y, operator 3 of net "big":'):
        create_operator(definition, store, net, 3).Run()
    with refused('MyOp(x, x) -> nothing, operator 0 of net "big":', "given 2"):
        create_operator(make_op("MyOp", ["x", "x"], []), store, net)


@pytest.mark.spec("OP-8")
def test_a_name_in_an_error_cannot_command_a_terminal(store):
    with refused("\\x1b[2J张") as caught:
        create_operator(make_op("Relu", ["\x1b[2J张"], ["y"]), store)
    assert "\x1b" not in str(caught.value)


@pytest.mark.spec("CTX-2", "CTX-3")
def test_an_operator_s_option_overrides_its_net_s_field_by_field(store):
    net, op = NetDef(device_option={"random_seed": 1, "node_name": "n"}), make_op("Relu", "x", "y")

    def draw(index):
        return create_operator(op, store, net, index).context.rng.random()

    assert draw(0) == draw(0) != draw(1)
    op.device_option.random_seed = 2
    option = create_operator(op, store, net).context.option
    assert (option.random_seed, option.node_name) == (2, "n")
    assert draw(0) == draw(1) == CPUContext(op.device_option).rng.random()


@pytest.mark.spec("REG-1")
def test_one_class_serves_every_table():
    tables = [SCHEMAS, GRADIENT_MAKERS, OPERATORS["CPU"], OPERATORS["CUDA"]]
    assert {type(table) for table in tables} == {Registry}


@pytest.mark.spec("REG-1", "OP-6")
def test_an_operator_s_name_is_taken_once(create):
    with refused('"Relu"', "already", error=RegistryError):
        create(negate, "Relu")


@pytest.mark.spec("REG-1", "REG-2")
def test_a_numpy_operator_is_on_the_cpu_until_another_device_implements_it(create):
    cls = type(create(negate))
    with refused("CUDA", '"MyOp"', error=RegistryError):
        OPERATORS["CUDA"].Get("MyOp")
    assert implements("MyOp", "CUDA")(cls) is cls is OPERATORS["CUDA"].Get("MyOp")
    with refused('"MyTypo"', error=RegistryError):
        implements("MyTypo", "CUDA")(cls)


@pytest.mark.spec("REG-2")
def test_an_unknown_operator_is_refused_with_the_device_and_near_names(store):
    with refused("CPU", '"Sigmod"', '"Sigmoid"', error=RegistryError):
        create_operator(make_op("Sigmod", ["x"], ["y"]), store)


@pytest.mark.spec("OP-2")
@pytest.mark.parametrize("fast", [True, False])
def test_a_tuned_stand_in_is_used_only_when_fast_paths_are_on(store, create, monkeypatch, fast):
    plain = create(negate)
    FAST_OPERATORS["CPU"].Register("MyOp", type("Tuned", (type(plain),), {}))
    monkeypatch.setattr(minicaffe._support.settings, "fast_paths", not fast)
    minicaffe.use_fast_paths(fast)
    assert type(create_operator(plain.definition, store)).__name__ == ("Tuned" if fast else "MyOp")


@pytest.mark.spec("OP-3", "OP-6")
def test_the_decorator_makes_the_schema():
    settings = {"args": {"k": 1}, "fixed": {"f": 0}, "in_place": {(0, 0)}, "updates": {(0, 1)}}

    @operator("MyOp", inputs=["X"], outputs=[Port("Y", "label")], touches_files=True, **settings)
    class MyOp(Operator):
        """First line.

        Second line.
        """

    schema = SCHEMAS.Get("MyOp")
    assert (schema.inputs, schema.outputs) == ([Port("X")], [Port("Y", "label")])
    assert (schema.doc, schema.touches_files) == ("First line.\n\nSecond line.", True)
    assert {name: getattr(schema, name) for name in settings} == settings


@pytest.mark.spec("OP-3")
def test_every_operator_has_a_description_and_runs_on_the_cpu():
    assert [name for name in SCHEMAS if not SCHEMAS.Get(name).doc] == []
    assert set(SCHEMAS) - set(OPERATORS["CPU"]) <= {"CopyCPUToGPU", "CopyGPUToCPU"}


@pytest.mark.spec("OP-6")
def test_a_user_s_portable_operator_and_gradient_train_on_any_device(device_option):
    @operator("MyExp", inputs=["X"], outputs=["Y"], shape=same_as_input)
    class MyExp(PortableOperator):
        def run(self):
            self.math.exp(self.input(0).size, *self.inputs(), self.output(0))

    @gradient_of("MyExp")
    def my_exp_gradient(op):
        return [make_op("Mul", [op.output(0), op.output_grad(0)], [op.input_grad(0)])]

    net = core.Net("user")
    with core.DeviceScope(device_option):
        net.AddGradientOperators([net.MyExp("x", "y").Scale([], "z", scale=2.0)])
    workspace.FeedBlob("x", floats(0, 1), device_option)
    workspace.RunNetOnce(net)
    assert workspace.FetchBlob("x_grad") == pytest.approx([2, 2 * np.e])
    assert OPERATORS["CUDA"].Get("MyExp") is MyExp
