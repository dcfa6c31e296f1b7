"""Nets: building a NetDef, naming things, and running it."""

import numpy as np
import pytest

from spec_tests.harness.running import (
    arguments,
    assert_close,
    feed,
    floats,
    normal,
    refused,
    wiring,
)


@pytest.fixture
def net(impl):
    return impl.core.Net("net")


@pytest.mark.spec("NET-1")
def test_a_call_appends_an_operator_to_the_net_def(impl, net):
    assert isinstance(net.Proto(), impl.caffe2_pb2.NetDef)
    net.GaussianFill([], ["x"], std=2.0, shape=[2, 3])
    net.Relu("x", "y")
    assert wiring(net.Proto().op) == ["GaussianFill() -> x", "Relu(x) -> y"]
    assert arguments(net.Proto().op[0]) == {"std": 2.0, "shape": [2, 3]}


@pytest.mark.spec("NET-1")
def test_net_names_are_made_unique(impl):
    names = [impl.core.Net(name).Proto().name for name in ["a twin"] * 3 + ["a twin_1"]]
    assert names == ["a twin", "a twin_1", "a twin_2", "a twin_1_1"]


@pytest.mark.spec("NET-1")
def test_blobs_read_before_they_are_written_are_external_inputs(net):
    net.FC(["x", "w", "b"], "h")
    net.Sum(["h", "z", "x"], "y")
    assert list(net.Proto().external_input) == ["x", "w", "b", "z"]


@pytest.mark.spec("NET-1")
def test_a_misspelt_operator_is_an_attribute_error_with_a_suggestion(net):
    with refused("Sigmoidd", "Sigmoid", error=AttributeError):
        net.Sigmoidd("x", "y")


@pytest.mark.spec("NET-1")
def test_a_net_wraps_a_copy_of_a_net_def_and_appends_another(impl, net):
    net.Relu("x", "h")
    tail = impl.core.Net("tail")
    tail.Tanh("h", "y")
    whole = impl.core.Net(net.Proto())
    whole.AppendNet(tail)
    assert wiring(whole.Proto().op) == ["Relu(x) -> h", "Tanh(h) -> y"]
    assert list(whole.Proto().external_input) == ["x"]
    assert len(net.Proto().op) == 1


@pytest.mark.spec("NET-2")
def test_a_call_returns_nothing_one_reference_or_a_tuple(impl, net):
    assert net.Print("x", []) is None
    y = net.Relu("x", ["y"])
    assert isinstance(y, impl.core.BlobReference)
    assert y.Net() is net
    assert net.Split("x", ["a", "b"]) == ("a", "b")


@pytest.mark.spec("NET-2")
def test_a_reference_stands_for_its_name(impl):
    x = impl.core.BlobReference("x")
    assert (str(x), repr(x)) == ("x", 'BlobReference("x")')
    assert x == "x"
    assert x != "y"
    assert x == impl.core.BlobReference("x")
    assert {"x": 1}[x] == 1
    assert (str(x + "_w"), str("my_" + x)) == ("x_w", "my_x")


@pytest.mark.spec("NET-2")
def test_an_operator_called_on_a_reference_takes_it_as_first_input(net):
    x = net.ConstantFill([], "x", shape=[2, 3])
    x.FC(["w", "b"], ["y"], axis=1)
    net.FC([x, "w", "b"], ["y"], axis=1)
    assert net.Proto().op[1] == net.Proto().op[2]


@pytest.mark.spec("NET-2")
def test_outputs_that_are_left_out_or_counted_are_named_after_the_net(net):
    name = net.Proto().name
    assert [str(net.Relu("x")), str(net.Relu("x"))] == [f"{name}/Relu", f"{name}/Relu_2"]
    assert net.Split("x", 2) == (f"{name}/Split:0", f"{name}/Split:1")


@pytest.mark.spec("NET-2")
def test_a_name_scope_prefixes_strings_but_not_references(impl, net):
    x = net.Relu("in", "x")
    with impl.core.NameScope("outer"):
        with impl.core.NameScope("inner"):
            net.Add([x, "b"], "y")
        net.Relu(x, "y")
    net.Relu(x, "y")
    assert wiring(net.Proto().op)[1:] == [
        "Add(x, outer/inner/b) -> outer/inner/y",
        "Relu(x) -> outer/y",
        "Relu(x) -> y",
    ]


@pytest.mark.spec("NET-3")
def test_building_computes_nothing(impl, net):
    net.ConstantFill([], "x", shape=[2]).Relu([], "y")
    assert impl.workspace.Blobs() == []


@pytest.mark.spec("NET-3")
@pytest.mark.parametrize("form", ["net", "proto", "bytes", "parsed"])
def test_a_net_runs_the_same_in_every_form(impl, net, form):
    net.GivenTensorFill([], "x", shape=[2], values=[-1.0, 2.0]).Relu([], "y")
    data = net.Proto().SerializeToString()
    parsed = impl.caffe2_pb2.NetDef.FromString(data)
    impl.workspace.RunNetOnce({"net": net, "proto": net.Proto(), "bytes": data}.get(form, parsed))
    assert impl.workspace.FetchBlob("y").tolist() == [0, 2]


@pytest.mark.spec("NET-3")
def test_a_net_def_put_together_by_hand_runs(impl):
    by_hand = impl.caffe2_pb2.NetDef(name="by hand")
    by_hand.op.add(type="Mul", input=["x", "x"], output=["y"])
    feed(impl, x=floats(2, -3))
    impl.workspace.CreateNet(by_hand)
    impl.workspace.RunNet("by hand")
    assert impl.workspace.FetchBlob("y").tolist() == [4, 9]


@pytest.mark.spec("NET-4")
@pytest.mark.parametrize("type", ["simple", "dag"])
def test_every_net_type_keeps_reads_and_writes_in_order(impl, net, type):
    net.Proto().type, net.Proto().num_workers = type, 3
    net.ConstantFill([], "x", shape=[1], value=1.0)
    net.Scale("x", "before", scale=10.0)  # reads after a write
    net.ConstantFill([], "x", shape=[1], value=2.0)  # writes after a read
    net.ConstantFill([], "x", shape=[1], value=3.0)  # writes after a write
    net.Add(["before", "x"], "y")
    impl.workspace.CreateNet(net)
    for _ in range(20):
        impl.workspace.RunNet(net)
        assert impl.workspace.FetchBlob("y") == 13


@pytest.mark.spec("NET-4", "REG-2")
def test_an_unknown_net_type_is_refused(impl, net):
    net.Proto().type = "dagg"
    net.ConstantFill([], "x")
    with refused():
        impl.workspace.CreateNet(net)


@pytest.mark.spec("NET-5")
def test_a_missing_input_is_reported_before_anything_runs(impl, net):
    feed(impl, x=floats(1))
    net.Scale("x", "x", scale=2.0)
    net.Add(["x", "absent"], "y")
    with refused("absent"):
        impl.workspace.RunNetOnce(net)
    assert impl.workspace.FetchBlob("x") == 1


@pytest.mark.spec("NET-5")
def test_input_shapes_may_change_between_runs(impl, net, rng):
    w, b = normal(rng, 3, 4), normal(rng, 3)
    feed(impl, w=w, b=b)
    net.FC(["x", "w", "b"], "h").Tanh([], "y")
    impl.workspace.CreateNet(net, input_blobs=["x"])
    for rows in (2, 7, 1, 2):
        x = normal(rng, rows, 4)
        feed(impl, x=x)
        impl.workspace.RunNet(net)
        assert_close(impl.workspace.FetchBlob("y"), np.tanh(x @ w.T + b))


@pytest.mark.spec("NET-5", "OP-8")
def test_a_failure_midway_keeps_earlier_results_and_the_net_runs_again(impl, net):
    feed(impl, x=floats(-1, 2), z=floats(1, 2, 3))
    net.Relu("x", "h").Add("z", "y")
    impl.workspace.CreateNet(net)
    with refused("Add"):
        impl.workspace.RunNet(net)
    assert impl.workspace.FetchBlob("h").tolist() == [0, 2]
    feed(impl, z=floats(10, 20))
    impl.workspace.RunNet(net)
    assert impl.workspace.FetchBlob("y").tolist() == [10, 22]


@pytest.mark.spec("NET-6")
def test_benchmark_net_gives_the_total_and_then_each_operator(impl, net):
    feed(impl, x=floats(1))
    net.Scale("x", "x", scale=2.0).Relu([], "y")
    impl.workspace.CreateNet(net)
    times = impl.workspace.BenchmarkNet(net.Proto().name, 1, 2, True)
    assert len(times) == 3
    assert min(times) >= 0
    assert impl.workspace.FetchBlob("x") >= 2**3


@pytest.mark.spec("NET-6")
def test_shapes_are_inferred_from_given_dimensions_without_running(impl, net):
    net.Conv(["x", "w"], "c", kernel=3).MaxPool([], "p", kernel=2, stride=2).Flatten([], "y")
    shapes, types = impl.workspace.InferShapesAndTypes(
        [net], {"x": [2, 3, 8, 6], "w": [5, 3, 3, 3]}
    )
    assert [shapes[name] for name in "cpy"] == [[2, 5, 6, 4], [2, 5, 3, 2], [2, 30]]
    assert types["y"] == impl.core.DataType.FLOAT
    assert impl.workspace.Blobs() == []


@pytest.mark.spec("NET-6")
def test_shapes_are_inferred_from_the_workspace_and_across_nets(impl, net, rng):
    init = impl.core.Net("init")
    init.XavierFill([], "w", shape=[3, 5])
    init.ConstantFill([], "b", shape=[3])
    net.FC(["x", "w", "b"], "y").Cast([], "whole", to=impl.core.DataType.INT32)
    feed(impl, x=normal(rng, 4, 5))
    shapes, types = impl.workspace.InferShapesAndTypes([init, net])
    assert (shapes["w"], shapes["y"], types["whole"]) == ([3, 5], [4, 3], impl.core.DataType.INT32)
    assert impl.workspace.Blobs() == ["x"]
