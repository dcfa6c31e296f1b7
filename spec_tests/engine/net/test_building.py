"""NET-1 to NET-3, and NET-5: building a net, and the inputs that it needs."""

import pytest

from minicaffe import core, workspace
from minicaffe.blob import BlobStore
from minicaffe.errors import FileError, NetError
from minicaffe.net import create_net
from minicaffe.op import make_op
from minicaffe.proto import caffe2_pb2
from minicaffe.proto.caffe2_pb2 import NetDef
from spec_tests.engine.helpers import DOUBLING
from spec_tests.engine.net.helpers import sums
from spec_tests.harness.running import floats, refused


@pytest.mark.spec("NET-3")
def test_a_net_keeps_its_own_copy_of_the_definition():
    store, definition = BlobStore(), NetDef(op=sums("xx>y"))
    store.FeedBlob("x", floats(1))
    net = create_net(definition, store)
    definition.op[0].output[0] = "z"
    assert net.definition.op[0].output == ["y"]


@pytest.mark.spec("NET-5", "OP-8")
def test_a_missing_input_is_explained_and_nothing_is_created():
    store, ops = (
        BlobStore(),
        [make_op("Relu", ["x"], ["hidden"]), make_op("Relu", ["hiden"], ["y"])],
    )
    store.FeedBlob("x", floats(1))
    with refused(
        'Relu(hiden) -> y, operator 1 of net "n"', '"hiden"', '"hidden"', "param_init_net"
    ):
        create_net(NetDef(name="n", op=ops), store)
    assert store.Blobs() == ["x"]


@pytest.mark.spec("NET-5")
def test_an_operator_cannot_be_its_own_source():
    with refused('"x"', "does not exist"):
        create_net(NetDef(op=sums("x>x")), BlobStore())


@pytest.mark.spec("NET-5")
def test_a_promised_output_must_be_written():
    ops = [make_op("ConstantFill", [], ["y"])]
    create_net(NetDef(op=ops, external_output=["y"]), BlobStore())
    with refused('"n"', '"z"', error=NetError):
        create_net(NetDef(name="n", op=ops, external_output=["y", "z"]), BlobStore())


@pytest.mark.spec("NET-3")
def test_what_is_not_a_net_is_refused():
    with refused("Net", "'doubling'", error=TypeError):
        workspace.RunNetOnce("doubling")
    with refused("bytes", "NetDef", error=FileError):
        workspace.RunNetOnce(DOUBLING.SerializeToString()[:-1])


@pytest.mark.spec("NET-1")
def test_a_clone_is_a_separate_net_under_another_name(net):
    net.Relu("x", "y")
    clone = net.Clone("a clone")
    clone.Tanh("y", "z")
    assert (str(clone), len(clone.Proto().op), len(net.Proto().op)) == ("a clone", 2, 1)
    assert clone.Proto().external_input == ["x"]


@pytest.mark.spec("NET-1")
def test_appending_a_net_brings_its_inputs_and_outputs(net):
    other = core.Net("other")
    other.AddExternalOutput(other.Relu("x", "y"))
    assert net.AppendNet(other) is net
    assert (net.Proto().external_input, net.Proto().external_output) == (["x"], ["y"])
    assert net.AddExternalInput("x", "z") == ("x", "z")
    assert net.Proto().external_input == ["x", "z"]


@pytest.mark.spec("NET-1", "NET-2")
def test_what_is_not_an_operator_is_an_attribute_error_everywhere(net, model):
    assert (core.IsOperator("Relu"), core.IsOperator("Reluu")) == (True, False)
    for owner in (net, model, net.Relu("x", "y")):
        with refused(type(owner).__name__, "Reluu", '"Relu"', error=AttributeError):
            owner.Reluu()
    with refused('"AddGradientOperators"', error=AttributeError):
        net.AddGradientOperator(["y"])
    with refused('"x"', "no net", error=NetError):
        core.BlobReference("x").Relu([], "y")


@pytest.mark.spec("NET-2")
def test_made_up_names_never_repeat_also_inside_a_scope(net):
    with core.NameScope("s"):
        names = [*net.Split("x", 2), net.Split("x"), net.Split("x"), *net.Split("x", 2)]
    suffixes = [":0", ":1", "_2", "_3", "_4:0", "_4:1"]
    assert names == [f"s/{net.Name()}/Split{suffix}" for suffix in suffixes]


@pytest.mark.spec("NET-2")
def test_a_scope_can_be_reset_or_empty_and_ends_even_with_an_error():
    with pytest.raises(KeyError), core.NameScope("a"), core.DeviceScope(core.DeviceOption(1)):
        with core.NameScope("b", reset=True), core.NameScope(""):
            assert core.ScopedBlobReference("x") == "b/x"
        raise KeyError
    assert core.CreateOperator("Relu", "x", []) == caffe2_pb2.OperatorDef(
        input=["x"], name="", type="Relu"
    )
