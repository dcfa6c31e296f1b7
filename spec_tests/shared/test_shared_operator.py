"""An operator is a protobuf, checked against its schema and run through one interface."""

import numpy as np
import pytest
from google.protobuf import text_format

from spec_tests.harness.running import arguments, assert_close, feed, floats, normal, refused


@pytest.mark.spec("OP-1")
def test_create_operator_gives_a_protobuf_and_runs_nothing(impl):
    op = impl.core.CreateOperator("Relu", ["X"], ["Y"])
    assert isinstance(op, impl.caffe2_pb2.OperatorDef)
    assert str(op) == 'input: "X"\noutput: "Y"\nname: ""\ntype: "Relu"\n'
    assert impl.workspace.Blobs() == []


@pytest.mark.spec("OP-1")
def test_name_device_and_engine_are_fields_and_not_arguments(impl):
    device = impl.core.DeviceOption(impl.caffe2_pb2.CUDA, 1)
    op = impl.core.CreateOperator("Any", "x", "y", name="n", device_option=device, engine="E", k=3)
    expected = """
        input: "x" output: "y" name: "n" type: "Any" arg { name: "k" i: 3 }
        device_option { device_type: 1 device_id: 1 } engine: "E"
    """
    assert op == text_format.Parse(expected, impl.caffe2_pb2.OperatorDef())


@pytest.mark.spec("OP-1")
@pytest.mark.parametrize(
    ("value", "text"),
    [
        (3, "i: 3"),
        (True, "i: 1"),
        (0.5, "f: 0.5"),
        ("NCHW", 's: "NCHW"'),
        (b"raw", 's: "raw"'),
        ([1, 2], "ints: 1 ints: 2"),
        (range(2), "ints: 0 ints: 1"),
        ((0.5, 2.0), "floats: 0.5 floats: 2"),
        (["a", "b"], 'strings: "a" strings: "b"'),
        (np.array([[1, 2], [3, 4]], np.float32), "floats: [1, 2, 3, 4]"),
        ([], ""),
    ],
    ids=[
        "int",
        "bool",
        "float",
        "str",
        "bytes",
        "ints",
        "range",
        "floats",
        "strings",
        "array",
        "empty",
    ],
)
def test_an_argument_goes_in_the_field_for_its_type(impl, value, text):
    op = impl.core.CreateOperator("Any", [], [], a=value)
    assert list(op.arg) == [text_format.Parse(f'name: "a" {text}', impl.caffe2_pb2.Argument())]


@pytest.mark.spec("OP-1")
def test_arguments_keep_their_order_and_none_is_dropped(impl):
    op = impl.core.CreateOperator("Any", [], [], z=1, gone=None, a=2)
    assert list(arguments(op).items()) == [("z", 1), ("a", 2)]


@pytest.mark.spec("OP-2")
def test_run_operator_once(impl):
    feed(impl, X=floats([-1, 2], [3, -4]))
    assert impl.workspace.RunOperatorOnce(impl.core.CreateOperator("Relu", "X", "Y")) is True
    assert impl.workspace.FetchBlob("Y").tolist() == [[0, 2], [3, 0]]
    assert impl.workspace.FetchBlob("X").tolist() == [[-1, 2], [3, -4]]


@pytest.mark.spec("OP-2")
def test_an_operator_written_by_hand_runs_too(impl):
    feed(impl, X=floats(1, 2))
    op = impl.caffe2_pb2.OperatorDef(type="Scale", input=["X"], output=["Y"])
    op.arg.add(name="scale", f=3)
    impl.workspace.RunOperatorOnce(op)
    assert impl.workspace.FetchBlob("Y").tolist() == [3, 6]


@pytest.mark.spec("OP-2", "REG-2")
def test_an_unknown_type_fails_when_it_is_run(impl):
    op = impl.core.CreateOperator("Reluu", [], ["Y"])
    with refused("Reluu", "CPU"):
        impl.workspace.RunOperatorOnce(op)


@pytest.mark.spec("OP-3")
@pytest.mark.parametrize(
    ("inputs", "outputs"),
    [([], ["y"]), (["x", "x"], ["y"]), (["x"], []), (["x"], ["y", "z"])],
    ids=["no-input", "two-inputs", "no-output", "two-outputs"],
)
def test_the_schema_counts_inputs_and_outputs_when_the_net_is_created(impl, inputs, outputs):
    feed(impl, x=floats(1))
    net = impl.core.Net("counted")
    net.Proto().op.extend([impl.core.CreateOperator("Relu", inputs, outputs)])
    with refused("Relu"):
        impl.workspace.CreateNet(net)


@pytest.mark.spec("OP-3")
@pytest.mark.parametrize(
    ("type", "count", "target", "args"),
    [
        *[(type, 1, 0, {}) for type in ("Relu", "LeakyRelu", "Sigmoid", "Tanh", "StopGradient")],
        *[(type, 2, 0, {}) for type in ("Add", "Sub", "Mul", "Div", "Sum")],
        *[(type, 2, 1, {}) for type in ("Add", "Sub", "Mul")],
        ("Scale", 1, 0, {"scale": 3.0}),
        ("Dropout", 1, 0, {"is_test": 1}),
        ("ConstantFill", 1, 0, {"value": 3.0}),
    ],
)
def test_in_place_gives_the_same_answer(run, rng, type, count, target, args):
    inputs = [normal(rng, 3, 4) for _ in range(count)]
    assert_close(run(type, inputs, [f"in{target}"], **args), run(type, inputs, **args))


@pytest.mark.spec("OP-3")
@pytest.mark.parametrize(
    ("type", "shapes", "args"),
    [
        ("FC", [(2, 3), (3, 3), (3,)], {}),
        ("MatMul", [(3, 3), (3, 3)], {}),
        ("Conv", [(1, 1, 2, 2), (1, 1, 1, 1)], {"kernel": 1}),
        ("MaxPool", [(1, 1, 2, 2)], {"kernel": 1}),
        ("LRN", [(1, 3, 2, 2)], {"size": 3}),
        ("Transpose", [(3, 3)], {}),
    ],
)
def test_in_place_is_refused_where_it_would_be_wrong(run, rng, type, shapes, args):
    with refused(type):
        run(type, [normal(rng, *shape) for shape in shapes], ["in0"], **args)


@pytest.mark.spec("OP-4")
@pytest.mark.filterwarnings("error::UserWarning")
def test_engine_hints_change_nothing(run, rng):
    inputs = [normal(rng, 1, 2, 4, 3), normal(rng, 3, 2, 2, 2)]
    hints = {"order": "NCHW", "use_cudnn": True, "exhaustive_search": False, "run_once": 0}
    hinted = run("Conv", inputs, kernel=2, engine="CUDNN", cudnn_exhaustive_search=False, **hints)
    assert_close(hinted, run("Conv", inputs, kernel=2))


@pytest.mark.spec("OP-6")
def test_a_python_function_is_an_operator(impl):
    def square(inputs, outputs):
        outputs[0].feed(inputs[0].data ** 2)

    net = impl.core.Net("python")
    net.Python(square)(["x"], ["y"])
    feed(impl, x=floats(2, -3))
    impl.workspace.RunNetOnce(net)
    assert impl.workspace.FetchBlob("y").tolist() == [4, 9]


@pytest.mark.spec("OP-6")
def test_a_python_operator_has_a_gradient(impl):
    def square(inputs, outputs):
        outputs[0].reshape(inputs[0].shape)
        outputs[0].data[...] = inputs[0].data ** 2

    def square_gradient(inputs, outputs):
        x, y, y_gradient = (tensor.data for tensor in inputs)
        outputs[0].feed(2 * y / x * y_gradient)

    net = impl.core.Net("python")
    net.Python(square, square_gradient)(["x"], ["y"]).AveragedLoss([], "loss")
    net.AddGradientOperators(["loss"])
    feed(impl, x=floats(2, -3))
    impl.workspace.RunNetOnce(net)
    assert impl.workspace.FetchBlob("x_grad").tolist() == [2, -3]


@pytest.mark.spec("OP-6")
def test_a_python_operator_may_ask_for_the_workspace(impl):
    def peek(inputs, outputs, workspace):
        outputs[0].feed(workspace.blobs["elsewhere"].fetch() + 1)

    net = impl.core.Net("python")
    net.Python(peek, pass_workspace=True)([], ["y"])
    feed(impl, elsewhere=floats(4))
    impl.workspace.RunNetOnce(net)
    assert impl.workspace.FetchBlob("y") == 5


@pytest.mark.spec("OP-8")
def test_a_failure_is_a_runtime_error_that_names_the_operator_and_its_blobs(impl, rng):
    feed(impl, pixels=normal(rng, 2, 5), weights=normal(rng, 3, 4), bias=normal(rng, 3))
    with refused("FC", "pixels", "weights", "scores"):
        impl.workspace.RunOperatorOnce(
            impl.core.CreateOperator("FC", ["pixels", "weights", "bias"], "scores")
        )


@pytest.mark.spec("CTX-2")
def test_a_device_scope_marks_the_operators_built_inside_it(impl):
    gpu = impl.core.DeviceOption(impl.caffe2_pb2.CUDA, 1)
    cpu = impl.core.DeviceOption(impl.caffe2_pb2.CPU)
    net = impl.core.Net("placed")
    with impl.core.DeviceScope(gpu):
        net.Relu("x", "a")
        net.Relu("x", "b", device_option=cpu)
        with impl.core.DeviceScope(cpu):
            net.Relu("x", "c")
        net.Relu("x", "d")
    net.Relu("x", "e")
    assert [op.device_option.device_type for op in net.Proto().op] == [1, 0, 0, 1, 0]
    assert net.Proto().op[0].device_option == gpu
    assert not net.Proto().op[4].HasField("device_option")


@pytest.mark.spec("CTX-2")
def test_an_operator_s_device_wins_over_its_net_s(impl):
    net = impl.core.Net("placed")
    net.Proto().device_option.device_type = impl.caffe2_pb2.CUDA
    net.ConstantFill([], "x", value=2.0, device_option=impl.core.DeviceOption(impl.caffe2_pb2.CPU))
    impl.workspace.RunNetOnce(net)
    assert impl.workspace.FetchBlob("x") == 2
