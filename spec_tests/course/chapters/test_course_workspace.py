"""Chapter 7: Workspace."""

import numpy as np
import pytest

from minicaffe.errors import BlobError, NetError, OperatorError
from minicaffe.workspace import Workspace
from spec_tests.course.chapters.expecting import expect, floats, raises
from spec_tests.course.chapters.operating import net, op

DOUBLE = op("Scale(x) -> x", scale=2.0)


def workspace_with(**values):
    workspace = Workspace()
    for name, value in values.items():
        workspace.FeedBlob(name, floats(value))
    return workspace


@pytest.mark.spec("WS-5")
class TestWorkspaceRunOnce:
    def test_an_operator_runs_once_on_the_workspaces_blobs(self):
        ws = workspace_with(x=[1, 2])
        expect(ws.RunOperatorOnce(op("Scale(x) -> x", scale=3.0)), True)
        expect(ws.FetchBlob("x"), [3, 6])

    def test_a_missing_input_is_refused_with_advice(self):
        with raises(OperatorError, "ghost", "Feed it first"):
            Workspace().RunOperatorOnce(op("Relu(ghost) -> y"))

    def test_a_net_runs_once_and_only_its_blobs_stay(self):
        ws = workspace_with(x=[1, -2])
        expect(ws.RunNetOnce(net("Sum(x, x) -> y", "Relu(y) -> x", name="n")), True)
        expect(ws.FetchBlob("x"), [2, 0])
        expect(list(ws.nets), [])

    def test_a_net_may_come_as_bytes(self):
        ws = workspace_with(x=[1, -2])
        ws.RunNetOnce(net("Relu(x) -> y").SerializeToString())
        expect(ws.FetchBlob("y"), [1, 0])


@pytest.mark.spec("WS-5")
class TestWorkspaceCreateNet:
    def test_the_net_is_kept_under_its_name_and_returned_but_not_run(self):
        ws = workspace_with(x=[1])
        created = ws.CreateNet(net(DOUBLE, name="double").SerializeToString())
        expect(ws.nets, {"double": created})
        expect(ws.FetchBlob("x"), [1])
        created.Run()
        expect(ws.FetchBlob("x"), [2])

    @pytest.mark.parametrize("overwrite", [False, True])
    def test_a_net_with_no_name_is_refused(self, overwrite):
        with raises(NetError):
            workspace_with(x=[1]).CreateNet(net("Relu(x) -> y"), overwrite)

    def test_a_taken_name_is_refused_before_anything_changes(self):
        ws = workspace_with(x=[1])
        first = ws.CreateNet(net("Relu(x) -> y", name="twin"))
        with raises(NetError, "twin"):
            ws.CreateNet(net("Relu(x) -> z", name="twin"))
        expect((ws.nets, ws.Blobs()), ({"twin": first}, ["x", "y"]))

    def test_overwrite_replaces_a_net(self):
        ws = workspace_with(x=[1])
        ws.CreateNet(net("Relu(x) -> y", name="n"), overwrite=True)
        ws.CreateNet(net("Relu(x) -> z", name="n"), overwrite=True)
        expect(list(ws.nets["n"].definition.op[0].output), ["z"])


@pytest.mark.spec("WS-5")
class TestWorkspaceRunNet:
    def test_a_created_net_is_found_by_name(self):
        ws = workspace_with(x=[1])
        created = ws.CreateNet(net(DOUBLE, name="double"))
        expect(ws.GetNet("double"), created)

    @pytest.mark.parametrize("times", [1, 3, 0])
    def test_it_runs_as_often_as_asked(self, times):
        ws = workspace_with(x=[1])
        ws.CreateNet(net(DOUBLE, name="double"))
        expect(ws.RunNet("double", times), True)
        expect(ws.FetchBlob("x"), [2**times])

    def test_a_missing_net_is_refused_with_the_names_that_there_are(self):
        ws = workspace_with(x=[1])
        ws.CreateNet(net(DOUBLE, name="double"))
        with raises(NetError, "triple", "double"):
            ws.GetNet("triple")
        with raises(NetError, "triple"):
            ws.RunNet("triple")
        with raises(NetError, "triple"):
            ws.RunNet("triple", 0)


@pytest.mark.spec("WS-2")
class TestWorkspaceStale:
    def test_a_created_net_sees_what_is_fed_afterwards(self):
        ws = Workspace()
        ws.FeedBlob("x", floats([1, -2]))
        ws.CreateNet(net("Relu(x) -> y", name="n"))
        ws.FeedBlob("x", floats([-3, 4]))
        ws.RunNet("n")
        expect(ws.FetchBlob("y"), [0, 4])

    def test_a_refused_value_makes_no_blob(self):
        ws = Workspace()
        with raises(BlobError):
            ws.FeedBlob("x", np.array([1j]))
        expect(ws.Blobs(), [])
