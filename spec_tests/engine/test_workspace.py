"""The Workspace class, and where the module `workspace` goes beyond the original."""

import gc
import subprocess
import sys
import weakref

import numpy as np
import pytest

from minicaffe import core, workspace
from minicaffe.blob import Blob
from minicaffe.errors import BlobError, FileError, NetError, OperatorError
from minicaffe.op import make_op
from minicaffe.proto.caffe2_pb2 import NetDef
from minicaffe.tensor import Tensor
from minicaffe.workspace import Workspace
from spec_tests.harness.running import assert_same, floats, refused

DOUBLE = make_op("Scale", ["x"], ["x"], scale=2.0)
DOUBLING = NetDef(name="doubling", op=[DOUBLE])


@pytest.fixture
def own():
    own = Workspace()
    own.FeedBlob("x", floats(1))
    return own


@pytest.mark.spec("WS-1")
def test_a_name_has_one_blob():
    own = Workspace()
    blob = own.CreateBlob("b")
    own.FeedBlob("a", floats(1))
    own.FeedBlob("b", floats(2))
    assert isinstance(blob, Blob)
    assert own.CreateBlob("b") is own.GetBlob("b") is blob
    assert (blob.name, own.GetBlob("a").name, own.Blobs()) == ("b", "a", ["b", "a"])
    assert (own.HasBlob("a"), own.HasBlob("c"), own.root_folder) == (True, False, ".")


@pytest.mark.spec("WS-3")
def test_a_missing_blob_is_an_error_with_near_names(own):
    own.CreateBlob("weights")
    with refused("Can't find blob", '"weigths"', '"weights"', error=BlobError):
        own.GetBlob("weigths")


@pytest.mark.spec("WS-1", "WS-4")
def test_a_workspace_of_your_own_runs_operators_and_nets_apart_from_the_current_one(own):
    assert own.RunOperatorOnce(DOUBLE) is own.RunNetOnce(DOUBLING) is True
    assert own.nets == {}
    assert own.CreateNet(DOUBLING) is own.GetNet("doubling")
    assert own.RunNet("doubling") is own.RunNet("doubling", 3) is True
    assert own.FetchBlob("x") == 2**6
    assert (workspace.Blobs(), workspace.Nets()) == ([], [])


@pytest.mark.spec("WS-5")
def test_a_net_is_replaced_only_on_request_and_only_by_one_that_works(own):
    first = own.CreateNet(DOUBLING)
    with refused('"doubling"', "overwrite=True", error=NetError):
        own.CreateNet(DOUBLING)
    with refused('"absent"'):
        own.CreateNet(NetDef(name="doubling", op=[make_op("Relu", ["absent"], ["y"])]), True)
    assert own.GetNet("doubling") is first is not own.CreateNet(DOUBLING, overwrite=True)


@pytest.mark.spec("WS-5")
def test_a_net_needs_a_name_to_be_kept(own):
    with refused("name", "RunNetOnce", error=NetError):
        own.CreateNet(NetDef(op=[DOUBLE]))


@pytest.mark.spec("WS-5")
def test_running_a_net_that_was_not_created_lists_those_that_were(own):
    with refused('"other"', "CreateNet", "nets: none", error=NetError):
        own.RunNet("other")
    own.CreateNet(DOUBLING)
    own.CreateNet(NetDef(name="empty"))
    with refused('"doubling", "empty"', error=NetError):
        own.RunNet("other", 0)


@pytest.mark.spec("WS-5")
def test_allow_fail_turns_a_failed_run_into_false_but_not_a_missing_net():
    workspace.CreateNet(DOUBLING, input_blobs=["x"])
    assert (workspace.Nets(), workspace.RunNet("doubling", allow_fail=True)) == (
        ["doubling"],
        False,
    )
    with refused("never written"):
        workspace.RunNet("doubling")
    with refused('"other"'):
        workspace.RunNet("other", allow_fail=True)


@pytest.mark.spec("OP-2", "NET-5")
def test_operators_run_from_bytes_and_a_missing_input_is_explained():
    with refused("Scale(x) -> x", '"x" does not exist', "Feed", error=OperatorError):
        workspace.RunOperatorOnce(DOUBLE)
    workspace.FeedBlob("x", floats(1))
    assert workspace.RunOperatorsOnce([DOUBLE, DOUBLE.SerializeToString()]) is True
    assert workspace.FetchBlob("x") == 4


@pytest.mark.spec("NET-3")
def test_what_is_not_a_net_is_refused():
    with refused("Net", "'doubling'", error=TypeError):
        workspace.RunNetOnce("doubling")
    with refused("bytes", "NetDef", error=FileError):
        workspace.RunNetOnce(DOUBLING.SerializeToString()[:-1])


@pytest.mark.spec("WS-2")
def test_a_name_may_be_bytes_or_a_reference_but_not_a_number():
    workspace.FeedBlob("张".encode(), b"\xff")
    assert workspace.HasBlob(core.BlobReference("张"))
    assert workspace.FetchBlob("张") == b"\xff"
    with refused("string", "7", error=TypeError):
        workspace.FetchBlob(7)


@pytest.mark.spec("WS-2")
@pytest.mark.parametrize("dtype", ["f4", "f8", "i2"])
def test_a_big_endian_array_is_read_rightly(device_option, dtype):
    workspace.FeedBlob("x", np.array([[1, 2, 3]], f">{dtype}"), device_option)
    assert_same(workspace.FetchBlob("x"), np.array([[1, 2, 3]], dtype))


@pytest.mark.spec("WS-2", "CTX-2")
def test_feeding_follows_the_device_scope_unless_told_otherwise():
    with core.DeviceScope(core.DeviceOption(3)):
        with refused("OPENGL"):
            workspace.FeedBlob("x", floats(1))
        assert workspace.FeedBlob("x", floats(1), core.DeviceOption(0))


@pytest.mark.spec("WS-3")
def test_a_refused_feed_makes_no_blob_and_one_never_written_cannot_be_fetched():
    with refused("list", "np.array", error=BlobError):
        workspace.FeedBlob("x", [1.0])
    assert workspace.Blobs() == []
    workspace.CreateBlob("x")
    with refused('"x"', "never written", error=BlobError):
        workspace.FetchBlob("x")


@pytest.mark.spec("WS-1")
def test_a_blob_cannot_be_deleted_from_under_a_net():
    workspace.blobs["x"] = floats(1)
    with refused("ResetWorkspace", error=NetError):
        del workspace.blobs["x"]


@pytest.mark.spec("WS-4")
def test_a_process_starts_in_the_default_workspace():
    code = (
        "from minicaffe.workspace import *; print(CurrentWorkspace(), Workspaces(), RootFolder())"
    )
    assert subprocess.check_output([sys.executable, "-c", code]) == b"default ['default'] .\n"


@pytest.mark.spec("WS-4")
def test_a_misspelt_workspace_is_an_error_with_near_names():
    with refused('"defualt"', '"default"', "create_if_missing=True", error=NetError):
        workspace.SwitchWorkspace("defualt")


@pytest.mark.spec("WS-4")
@pytest.mark.parametrize("type", ["simple", "dag"])
def test_reset_frees_the_memory_at_once(type):
    workspace.FeedBlob("x", floats(1))
    workspace.CreateNet(NetDef(name="n", op=[DOUBLE], type=type))
    memory = weakref.ref(workspace.current().GetBlob("x").Get(Tensor).data().base)
    gc.disable()  # a cycle would keep the memory until some later collection
    try:
        workspace.ResetWorkspace()
        assert memory() is None
    finally:
        gc.enable()


@pytest.mark.spec("WS-4")
def test_reset_makes_a_new_root_folder_and_otherwise_keeps_the_old(tmp_path):
    root = tmp_path / "runs" / "first"
    try:
        for _ in range(2):
            workspace.ResetWorkspace(str(root))
        workspace.ResetWorkspace()
        assert (workspace.RootFolder(), root.is_dir()) == (str(root), True)
    finally:
        workspace.ResetWorkspace(".")


@pytest.mark.spec("NET-6")
def test_benchmark_net_takes_a_net_and_counts_its_runs():
    workspace.FeedBlob("x", floats(1))
    workspace.CreateNet(DOUBLING)
    assert len(workspace.BenchmarkNet(DOUBLING, 2, 3, False)) == 1
    assert workspace.FetchBlob("x") == 2**5


@pytest.mark.spec("NET-6")
def test_inference_from_given_dims_ignores_the_workspace_and_takes_types():
    workspace.FeedBlob("other", floats(1))
    inferred = workspace.InferShapesAndTypes([DOUBLING], {"x": (2,)}, {"x": core.DataType.DOUBLE})
    assert inferred == ({"x": [2]}, {"x": core.DataType.DOUBLE})


@pytest.mark.spec("NET-6")
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_inference_reads_a_shape_from_the_workspace_and_passes_over_other_blobs(dtype):
    workspace.FeedBlob("x", np.zeros(6))
    workspace.FeedBlob("shape", np.array([3, 2], dtype))
    workspace.FeedBlob("text", "a")
    workspace.current().CreateBlob("unwritten").GetMutable(Tensor)
    net = NetDef(op=[make_op("Reshape", ["x", "shape"], ["y", "old"])])
    shapes, _ = workspace.InferShapesAndTypes([net])
    assert shapes == {"x": [6], "shape": [2], "y": [3, 2], "old": [1]}
