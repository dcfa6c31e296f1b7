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
from spec_tests.engine.helpers import Elsewhere, negate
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
    with refused(error=OperatorError) as caught:
        create(lambda self: {}["key"]).Run()
    assert str(caught.value) == "MyOp(x) -> y:\n  KeyError: 'key'"
    assert isinstance(caught.value.__cause__, KeyError)


@pytest.mark.spec("OP-8")
@pytest.mark.usefixtures("own_operators")
def test_an_error_says_where_in_which_net(store, create):
    definition, net = create(lambda self: 1 / 0).definition, NetDef(name="big")
    with refused('MyOp(x) -> y, operator 3 of net "big":'):
        create_operator(definition, store, net, 3).Run()
    with refused('MyOp(x, x) -> nothing, operator 0 of net "big":', "given 2"):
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


MISTAKES = {
    "missing input": (
        lambda: run("Relu", "absent", "y"),
        'Relu(absent) -> y:\n  The input "absent" does not exist, and no earlier operator writes '
        "it. Feed it first; or, if it is a parameter, run the init net that makes it: "
        "workspace.RunNetOnce(model.param_init_net).",
    ),
    "unwritten input": (
        lambda: run("Relu", "empty", "y"),
        'Relu(empty) -> y:\n  "empty" exists but was never written. Feed it, load it, or run the '
        "net that fills it (for a parameter, the model's param_init_net).",
    ),
    "integers for floats": (
        lambda: run("Relu", "ints", "y"),
        'Relu(ints) -> y:\n  "ints" is int64, but must be float32 or float64. '
        "Feed it as array.astype(np.float32), or add a Cast.",
    ),
    "mixed types": (
        lambda: run("Sum", "x wide", "y"),
        'Sum(x, wide) -> y:\n  "x" is float32 but "wide" is float64, and types cannot be mixed. '
        "Convert one of them; numpy makes float64 unless told array.astype(np.float32).",
    ),
    "unsupported argument": (
        lambda: run("Add", "x x", "y", axis_str="C"),
        "Add(x, x) -> y:\n  axis_str=b'C' is not supported. Leave it out.",
    ),
    "second operator of a net": (
        lambda: workspace.RunNetOnce(
            NetDef(name="n", op=[op("Relu", "x", "y"), op("Div", "ints ints", "z")])
        ),
        'Div(ints, ints) -> z, operator 1 of net "n":\n  An integer was divided by 0.',
    ),
    "no gradient": (
        lambda: differentiate(op("Accuracy", "x ints", "loss")),
        "Accuracy(x, ints) -> loss:\n  A loss depends on this operator, which has no gradient. "
        "Put a StopGradient after it, or register one with @gradient_of.",
    ),
    "gradient needs an input that is overwritten": (
        lambda: differentiate(op("Mul", "loss x", "loss")),
        'Mul(loss, x) -> loss:\n  Its gradient needs the input "loss", which it overwrites. '
        "Give the output its own name.",
    ),
    "loss on a side output": (
        lambda: differentiate(op("LRN", "x", "y loss", size=1)),
        'LRN(x) -> y, loss:\n  A loss depends on the output "loss", through which this operator '
        "passes no gradient. Compute that value with another operator, or use StopGradient.",
    ),
    "unread StopGradient": (
        lambda: differentiate(op("StopGradient", "x", "y"), op("Relu", "x", "loss")),
        "Nothing reads the output of StopGradient(x) -> y, so it stops nothing. "
        "Use that output from there on, or work in place.",
    ),
    "gradient needs a version that is overwritten": (
        lambda: differentiate(op("Tanh", "x", "loss"), op("Scale", "loss", "loss")),
        'The gradient of Tanh(x) -> loss needs "loss", but Scale(loss) -> loss overwrites that '
        "version of it. Give the second operator's output its own name.",
    ),
    "benchmark of no runs": (
        lambda: workspace.BenchmarkNet("kept", 0, 0, False),
        "A benchmark needs 0 or more warm-up runs and 1 or more timed runs.",
    ),
    "net without a name": (
        lambda: workspace.CreateNet(NetDef()),
        "A net needs a name to be kept under. Set one, or use RunNetOnce.",
    ),
    "net's name is taken": (
        lambda: workspace.CreateNet(NetDef(name="kept")),
        'A net named "kept" already exists. Pass overwrite=True to replace it.',
    ),
    "deleting a blob": (
        lambda: workspace.blobs.pop("x"),
        "A net may be holding that blob. Use ResetWorkspace to drop them all.",
    ),
    "feeding a list": (
        lambda: workspace.FeedBlob("x", [1.0]),
        'Cannot feed list to "x". '
        "Feed a string or a numpy array, such as np.array(value, dtype=np.float32).",
    ),
    "fetching what was never written": (
        lambda: workspace.FetchBlob("empty"),
        'Blob "empty" exists but was never written. Feed it, or run the net that computes it.',
    ),
    "sharing with another size": (
        lambda: Tensor([2]).ShareData(Tensor([3])),
        "Cannot share data between dims (3,) and (2,): the sizes differ. Call ResizeLike first.",
    ),
    "reading an unwritten tensor": (
        lambda: Tensor([2]).data(),
        "The tensor was never written at this size: call mutable_data first.",
    ),
    "host copies what is not its own": (
        lambda: HOST.Copy(1, object(), floats(0)),
        "The CPU cannot reach device memory: copy with the device's context.",
    ),
    "strided buffer": (
        lambda: math_functions.caffe_set(1, 0, floats(1, 2, 3)[::2]),
        "A buffer is not contiguous. np.ascontiguousarray makes a copy that is.",
    ),
    "read-only buffer": (
        lambda: math_functions.caffe_set(1, 0, read_only()),
        "The destination is read-only.",
    ),
}


@pytest.mark.spec("OP-8")
@pytest.mark.parametrize(("mistake", "says"), MISTAKES.values(), ids=MISTAKES)
def test_what_a_mistake_says(mistake, says):
    workspace.blobs.update(x=floats(1), wide=np.ones(1), ints=np.zeros(1, np.int64))
    workspace.CreateNet(NetDef(name="kept"), input_blobs=["empty"])
    with pytest.raises(MinicaffeError) as caught:
        mistake()
    assert str(caught.value) == says
