"""The Workspace class, and where the module `workspace` goes beyond the original."""

import gc
import subprocess
import sys
import weakref

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from minicaffe import core, workspace
from minicaffe.blob import Blob
from minicaffe.errors import BlobError, MinicaffeError, NetError
from minicaffe.op import make_op
from minicaffe.proto.caffe2_pb2 import NetDef
from minicaffe.tensor import Tensor
from minicaffe.workspace import Workspace
from spec_tests.engine.helpers import DOUBLE, DOUBLING
from spec_tests.engine.random_graphs import quick
from spec_tests.harness.running import assert_same, floats, refused


@pytest.mark.spec("WS-2", "BLOB-1")
def test_feeding_the_same_shape_reuses_the_memory():
    blob = Blob()
    blob.feed(floats(1, 2))
    memory = blob.Get(Tensor).data()
    blob.feed(floats(3, 4))
    assert memory.tolist() == [3, 4]


@pytest.mark.spec("WS-2", "BLOB-1")
def test_feeding_puts_the_tensor_on_the_device(device_option, context):
    blob = Blob()
    blob.feed(floats(1, 2))
    blob.feed(floats(3, 4), device_option)
    assert blob.Get(Tensor).context.device == context.device
    assert_same(blob.fetch(), floats(3, 4))


@pytest.mark.spec("WS-3", "BLOB-1")
@pytest.mark.parametrize(
    ("value", "fact"),
    [([1.0], "list"), (np.zeros(2, np.uint32), "uint32"), (np.array([b"a", 1], object), "int")],
    ids=["list", "uint32", "objects"],
)
def test_a_refused_feed_names_the_blob_and_changes_nothing(value, fact):
    blob = Blob("box")
    blob.feed(floats(1, 2))
    with refused('"box"', fact, error=BlobError):
        blob.feed(value)
    assert_same(blob.fetch(), floats(1, 2))


@pytest.mark.spec("WS-3", "BLOB-1")
@pytest.mark.parametrize("contents", [None, Tensor([2])], ids=["empty", "unwritten"])
def test_fetching_what_was_never_written_is_an_error(contents):
    blob = Blob("box")
    blob.Reset(contents)
    with refused('"box"', "never written", error=BlobError):
        blob.fetch()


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
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed == "default ['default'] .\n"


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


@pytest.mark.spec("WS-4")
def test_resetting_reports_success():
    assert workspace.ResetWorkspace() is True


names = st.sampled_from(["a", "b", "c"])


class WorkspacesAsDicts(RuleBasedStateMachine):
    """The model: each workspace is a dict from names to lists, or to None if never written."""

    def __init__(self):
        super().__init__()
        self.models = {name: {} for name in ("other", "default")}
        for name in self.models:
            self.switch(name)
            workspace.ResetWorkspace()

    @rule(name=st.sampled_from(["default", "other"]))
    def switch(self, name):
        workspace.SwitchWorkspace(name, True)
        self.model = self.models[name]

    @rule()
    def reset(self):
        workspace.ResetWorkspace()
        self.model.clear()

    @rule(name=names, values=st.lists(st.integers(-9, 9), max_size=3))
    def feed(self, name, values):
        workspace.FeedBlob(name, floats(*values))
        self.model[name] = values

    @rule(name=names)
    def feed_badly(self, name):
        with pytest.raises(BlobError):
            workspace.FeedBlob(name, np.zeros(1, complex))

    @rule(name=names)
    def create(self, name):
        workspace.CreateBlob(name)
        self.model.setdefault(name, None)

    @rule(source=names, result=names)
    def negate(self, source, result):
        op = core.CreateOperator("Scale", source, result, scale=-1.0)
        if self.model.get(source) is not None:
            workspace.RunOperatorOnce(op)
            self.model[result] = [-value for value in self.model[source]]
            return
        with pytest.raises(MinicaffeError):
            workspace.RunOperatorOnce(op)
        if source in self.model:  # the operator was created, and so was its output
            self.model.setdefault(result, None)

    @invariant()
    def agrees_with_the_model(self):
        assert sorted(workspace.Blobs()) == sorted(self.model)
        for name in "abc":
            if self.model.get(name) is None:
                with pytest.raises(BlobError):
                    workspace.FetchBlob(name)
            else:
                assert workspace.FetchBlob(name).tolist() == self.model[name]


@pytest.mark.spec("WS-1", "WS-2", "WS-3", "WS-4")
def test_any_sequence_of_workspace_calls_acts_like_dicts():
    run_state_machine_as_test(
        WorkspacesAsDicts, settings=settings(quick, max_examples=25, stateful_step_count=20)
    )


@pytest.mark.spec("WS-1")
def test_blobs_has_a_mappings_defaults():
    assert workspace.blobs.get("absent", 5) == 5
    assert workspace.blobs.setdefault("x", "text") == "text"
    assert workspace.blobs.get("x", 5) == b"text"
    with pytest.raises(BlobError, match=r'^Can.t find blob: "absent"'):
        workspace.blobs["absent"]


@pytest.mark.spec("WS-5")
def test_input_blobs_may_be_one_name():
    workspace.CreateNet(NetDef(name="n", op=[make_op("Relu", ["data"], ["y"])]), input_blobs="data")
    assert workspace.Blobs() == ["data", "y"]


@pytest.mark.spec("WS-1")
def test_has_gpu_support_says_whether_an_operator_can_run_there():
    on_gpu = core.CreateOperator("ConstantFill", [], "x", device_option=core.DeviceOption(1))
    try:
        ran = workspace.RunOperatorOnce(on_gpu)
    except MinicaffeError:
        ran = False
    assert workspace.has_gpu_support is ran
    assert not hasattr(workspace, "has_gpu_suport")
