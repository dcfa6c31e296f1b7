"""OP-8: an error names the operator, the blob, the cause and the remedy."""

import numpy as np
import pytest

from minicaffe import math_functions, workspace
from minicaffe.context import HOST
from minicaffe.errors import BlobError, DeviceError, MinicaffeError, OperatorError
from minicaffe.gradient import backward_pass
from minicaffe.op import Port, create_operator, make_op
from minicaffe.proto.caffe2_pb2 import NetDef
from minicaffe.tensor import Tensor
from spec_tests.engine.helpers import Elsewhere, assert_readable, negate
from spec_tests.harness.running import floats, refused


@pytest.mark.spec("OP-8")
@pytest.mark.usefixtures("own_operators")
def test_a_tensor_port_refuses_a_blob_of_another_type(store, create):
    store.FeedBlob("x", "text")
    with refused("MyOp(x) -> y", '"x"', "bytes", "Tensor", error=BlobError):
        create(negate).Run()


@pytest.mark.spec("OP-8")
@pytest.mark.usefixtures("own_operators")
@pytest.mark.parametrize("contents", [None, Tensor([2])], ids=["empty", "unwritten"])
def test_an_input_that_was_never_written_is_named(store, create, contents):
    store.GetBlob("x").Reset(contents)
    with refused('"x"', "never written", "param_init_net", error=OperatorError):
        create(negate).Run()


@pytest.mark.spec("OP-8")
@pytest.mark.usefixtures("own_operators")
def test_running_out_of_memory_names_the_output(store, create):
    class Full(Elsewhere):
        def New(self, meta, count):
            raise DeviceError("Full.")

    op = create(negate, inputs=[Port("X", host=True)])
    with refused('"y"', "(2,)", "Full.", error=DeviceError):
        type(op)(op.definition, store, Full()).Run()


@pytest.mark.spec("OP-8")
@pytest.mark.usefixtures("own_operators")
def test_any_exception_in_a_body_becomes_ours_and_keeps_its_cause(create):
    with refused("MyOp(x) -> y", "KeyError", "'key'", error=OperatorError) as caught:
        create(lambda self: {}["key"]).Run()
    assert isinstance(caught.value.__cause__, KeyError)


@pytest.mark.spec("OP-8")
@pytest.mark.usefixtures("own_operators")
def test_an_error_says_where_in_which_net(store, create):
    definition, net = create(lambda self: 1 / 0).definition, NetDef(name="big")
    with refused("MyOp(x) -> y", "operator 3", '"big"'):
        create_operator(definition, store, net, 3).Run()
    with refused("MyOp(x, x) -> nothing", "operator 0", '"big"', "given 2"):
        create_operator(make_op("MyOp", ["x", "x"], []), store, net)


@pytest.mark.spec("OP-8")
@pytest.mark.usefixtures("own_operators")
def test_a_name_in_an_error_cannot_command_a_terminal(store):
    with refused("\\x1b[2J张") as caught:
        create_operator(make_op("Relu", ["\x1b[2J张"], ["y"]), store)
    assert "\x1b" not in str(caught.value)


def op(type, inputs, outputs, **args):
    return make_op(type, inputs.split(), outputs.split(), **args)


def run(*definition, **args):
    workspace.RunOperatorOnce(op(*definition, **args))


def differentiate(*ops):
    backward_pass(ops, {"loss": None})


def read_only():
    array = floats(1)
    array.flags.writeable = False
    return array


# Each mistake, and the facts that its message must hold: the names, the cause and the remedy.
MISTAKES = {
    "missing input": (
        lambda: run("Relu", "absent", "y"),
        ["Relu(absent) -> y", '"absent"', "not exist", "Feed", "RunNetOnce(model.param_init_net)"],
    ),
    "unwritten input": (
        lambda: run("Relu", "empty", "y"),
        ["Relu(empty) -> y", '"empty"', "never written", "Feed", "param_init_net"],
    ),
    "integers for floats": (
        lambda: run("Relu", "ints", "y"),
        ["Relu(ints) -> y", '"ints"', "int64", "float32 or float64", "astype(np.float32)", "Cast"],
    ),
    "mixed types": (
        lambda: run("Sum", "x wide", "y"),
        ["Sum(x, wide) -> y", '"x" is float32', '"wide" is float64', "astype(np.float32)"],
    ),
    "unsupported argument": (
        lambda: run("Add", "x x", "y", axis_str="C"),
        ["Add(x, x) -> y", "axis_str", "not supported", "Leave it out"],
    ),
    "second operator of a net": (
        lambda: workspace.RunNetOnce(
            NetDef(name="n", op=[op("Relu", "x", "y"), op("Div", "ints ints", "z")])
        ),
        ["Div(ints, ints) -> z", "operator 1", '"n"', "divided by 0"],
    ),
    "no gradient": (
        lambda: differentiate(op("Accuracy", "x ints", "loss")),
        ["Accuracy(x, ints) -> loss", "no gradient", "StopGradient", "@gradient_of"],
    ),
    "gradient needs an input that is overwritten": (
        lambda: differentiate(op("Mul", "loss x", "loss")),
        ["Mul(loss, x) -> loss", 'input "loss"', "overwrites", "own name"],
    ),
    "loss on a side output": (
        lambda: differentiate(op("LRN", "x", "y loss", size=1)),
        ["LRN(x) -> y, loss", 'output "loss"', "no gradient", "StopGradient"],
    ),
    "unread StopGradient": (
        lambda: differentiate(op("StopGradient", "x", "y"), op("Relu", "x", "loss")),
        ["StopGradient(x) -> y", "Nothing reads", "in place"],
    ),
    "gradient needs a version that is overwritten": (
        lambda: differentiate(op("Tanh", "x", "loss"), op("Scale", "loss", "loss")),
        ["Tanh(x) -> loss", '"loss"', "Scale(loss) -> loss", "overwrites", "own name"],
    ),
    "benchmark of no runs": (
        lambda: workspace.BenchmarkNet("kept", 0, 0, False),
        ["0 or more warm-up", "1 or more timed"],
    ),
    "net without a name": (
        lambda: workspace.CreateNet(NetDef()),
        ["name", "RunNetOnce"],
    ),
    "net's name is taken": (
        lambda: workspace.CreateNet(NetDef(name="kept")),
        ['"kept"', "exists", "overwrite=True"],
    ),
    "deleting a blob": (
        lambda: workspace.blobs.pop("x"),
        ["blob", "ResetWorkspace"],
    ),
    "feeding a list": (
        lambda: workspace.FeedBlob("x", [1.0]),
        ["list", '"x"', "np.array("],
    ),
    "fetching what was never written": (
        lambda: workspace.FetchBlob("empty"),
        ['"empty"', "never written", "Feed"],
    ),
    "sharing with another size": (
        lambda: Tensor([2]).ShareData(Tensor([3])),
        ["(3,)", "(2,)", "ResizeLike"],
    ),
    "reading an unwritten tensor": (
        lambda: Tensor([2]).data(),
        ["never written", "mutable_data"],
    ),
    "host copies what is not its own": (
        lambda: HOST.Copy(1, object(), floats(0)),
        ["CPU", "device memory", "context"],
    ),
    "strided buffer": (
        lambda: math_functions.caffe_set(1, 0, floats(1, 2, 3)[::2]),
        ["not contiguous", "np.ascontiguousarray"],
    ),
    "read-only buffer": (
        lambda: math_functions.caffe_set(1, 0, read_only()),
        ["destination", "read-only"],
    ),
}


@pytest.mark.spec("OP-8")
@pytest.mark.parametrize(("mistake", "facts"), MISTAKES.values(), ids=MISTAKES)
def test_what_a_mistake_says(mistake, facts):
    workspace.blobs.update(x=floats(1), wide=np.ones(1), ints=np.zeros(1, np.int64))
    workspace.CreateNet(NetDef(name="kept"), input_blobs=["empty"])
    with refused(*facts, error=MinicaffeError) as caught:
        mistake()
    assert_readable(caught.value)
