"""The workspace: blobs and nets by name."""

import numpy as np
import pytest

from spec_tests.harness.running import assert_same, feed, floats, normal, refused


@pytest.fixture
def workspace(impl):
    return impl.workspace


@pytest.fixture
def doubling(impl):
    """A net that doubles x each time that it runs."""
    feed(impl, x=floats(1))
    net = impl.core.Net("doubling")
    net.Scale("x", "x", scale=2.0)
    return net


@pytest.mark.spec("WS-1")
def test_a_workspace_starts_empty_and_lists_what_it_is_fed(workspace):
    assert workspace.Blobs() == []
    assert workspace.HasBlob("x") is False
    assert workspace.FeedBlob("x", floats(1)) is True
    workspace.FeedBlob("y", floats(2))
    assert workspace.HasBlob("x") is True
    assert sorted(workspace.Blobs()) == ["x", "y"]


@pytest.mark.spec("WS-1")
def test_create_blob_makes_a_name_and_keeps_one_that_exists(workspace):
    workspace.FeedBlob("old", floats(3))
    assert workspace.CreateBlob("new") is True
    workspace.CreateBlob("old")
    assert sorted(workspace.Blobs()) == ["new", "old"]
    assert workspace.FetchBlob("old") == 3


@pytest.mark.spec("WS-1")
def test_global_init_is_accepted_and_changes_nothing(workspace):
    workspace.FeedBlob("x", floats(3))
    assert workspace.GlobalInit(["caffe2", "--caffe2_log_level=0"]) is None
    assert workspace.Blobs() == ["x"]


@pytest.mark.spec("WS-1")
def test_blobs_can_be_read_several_at_once_or_as_a_mapping(impl, workspace):
    feed(impl, a=floats(1), b=floats(2, 3))
    assert [x.tolist() for x in workspace.FetchBlobs(["b", "a"])] == [[2, 3], [1]]
    workspace.blobs["c"] = floats(4)
    assert (len(workspace.blobs), "c" in workspace.blobs, "d" in workspace.blobs) == (
        3,
        True,
        False,
    )
    assert sorted(workspace.blobs) == ["a", "b", "c"]
    assert_same(workspace.blobs["c"], floats(4))


@pytest.mark.spec("WS-2", "TYPE-2")
@pytest.mark.parametrize(
    "dtype",
    ["float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "uint16", "bool"],
)
def test_feed_and_fetch_keep_type_shape_and_values(workspace, device_option, rng, dtype):
    x = rng.integers(0, 100, (2, 3, 4)).astype(dtype)
    workspace.FeedBlob("x", x, device_option)
    assert_same(workspace.FetchBlob("x"), x)


@pytest.mark.spec("WS-2")
@pytest.mark.parametrize(
    "view",
    [
        np.transpose,
        np.asfortranarray,
        lambda x: x[::-1, ::2],
        lambda x: x[:0],
        lambda x: x[1, 2, ...],
    ],
    ids=["transposed", "fortran", "strided", "empty", "scalar"],
)
def test_any_memory_layout_is_read_rightly(workspace, device_option, rng, view):
    x = view(normal(rng, 3, 5))
    workspace.FeedBlob("x", x, device_option)
    fetched = workspace.FetchBlob("x")
    assert_same(fetched, x)
    assert fetched.flags.c_contiguous


@pytest.mark.spec("WS-2")
def test_feed_and_fetch_both_copy(workspace):
    x = floats(1, 2)
    workspace.FeedBlob("x", x)
    x[0] = 10
    workspace.FetchBlob("x")[1] = 20
    assert workspace.FetchBlob("x").tolist() == [1, 2]


@pytest.mark.spec("WS-2")
def test_feeding_again_may_change_type_and_shape(workspace):
    workspace.FeedBlob("x", floats(1, 2, 3))
    workspace.FeedBlob("x", np.array([[4]], np.int64))
    assert_same(workspace.FetchBlob("x"), np.array([[4]], np.int64))


@pytest.mark.spec("WS-2", "TYPE-2")
def test_text_comes_back_as_utf8_bytes(workspace):
    workspace.FeedBlob("word", "张量")
    workspace.FeedBlob("words", np.array([["a", "张量"]]))
    assert workspace.FetchBlob("word") == "张量".encode()
    assert_same(workspace.FetchBlob("words"), np.array([[b"a", "张量".encode()]], object))


@pytest.mark.spec("WS-2")
def test_a_blob_reference_serves_as_a_name(impl, workspace):
    workspace.FeedBlob(impl.core.BlobReference("x"), floats(5))
    assert workspace.Blobs() == ["x"]
    assert workspace.FetchBlob(impl.core.BlobReference("x")) == 5


@pytest.mark.spec("WS-3")
def test_fetching_a_missing_blob_is_an_error_that_names_it(workspace):
    with refused("unicorn"):
        workspace.FetchBlob("unicorn")
    assert workspace.Blobs() == []


@pytest.mark.spec("WS-3")
@pytest.mark.parametrize(
    "value",
    [np.zeros(2, np.uint32), np.zeros(2, np.complex64), np.array([1, 2], object), [1.0], 1.5, None],
    ids=["uint32", "complex", "objects", "list", "float", "none"],
)
def test_what_is_not_a_tensor_is_refused(workspace, value):
    with refused():
        workspace.FeedBlob("x", value)


@pytest.mark.spec("WS-4")
def test_workspaces_share_nothing(workspace):
    assert workspace.CurrentWorkspace() == "default"
    workspace.FeedBlob("x", floats(1))
    assert workspace.SwitchWorkspace("other", True) is None
    assert (workspace.CurrentWorkspace(), workspace.Blobs()) == ("other", [])
    assert {"default", "other"} <= set(workspace.Workspaces())
    workspace.FeedBlob("x", floats(2))
    workspace.SwitchWorkspace("default")
    assert workspace.FetchBlob("x") == 1
    workspace.SwitchWorkspace("other", create_if_missing=True)
    assert workspace.FetchBlob("x") == 2


@pytest.mark.spec("WS-4")
def test_switching_to_a_missing_workspace_must_be_asked_for(workspace):
    with refused("create_if_missing"):
        workspace.SwitchWorkspace("nowhere")
    assert workspace.CurrentWorkspace() == "default"
    assert "nowhere" not in workspace.Workspaces()


@pytest.mark.spec("WS-4")
def test_reset_drops_blobs_and_nets(workspace, doubling):
    workspace.CreateNet(doubling)
    assert workspace.ResetWorkspace() is True
    assert workspace.Blobs() == []
    with refused(doubling.Proto().name):
        workspace.RunNet(doubling)


@pytest.mark.spec("WS-4")
def test_reset_spares_the_other_workspaces(workspace):
    workspace.FeedBlob("x", floats(1))
    workspace.SwitchWorkspace("other", True)
    workspace.ResetWorkspace()
    assert workspace.CurrentWorkspace() == "other"
    workspace.SwitchWorkspace("default")
    assert workspace.Blobs() == ["x"]


@pytest.mark.spec("WS-5")
def test_run_net_once_keeps_no_net(workspace, doubling):
    assert workspace.RunNetOnce(doubling) is True
    assert workspace.FetchBlob("x") == 2
    with refused(doubling.Proto().name):
        workspace.RunNet(doubling.Proto().name)


@pytest.mark.spec("WS-5")
def test_create_net_runs_nothing_and_run_net_runs_n_times(workspace, doubling):
    assert workspace.CreateNet(doubling) is True
    assert workspace.FetchBlob("x") == 1
    assert workspace.RunNet(doubling) is True
    assert workspace.FetchBlob("x") == 2
    workspace.RunNet(doubling.Proto().name, 3)
    workspace.RunNet(doubling, num_iter=0)
    assert workspace.FetchBlob("x") == 16


@pytest.mark.spec("WS-5")
def test_a_net_is_built_once_unless_it_is_overwritten(workspace, doubling):
    workspace.CreateNet(doubling)
    doubling.Scale("x", "x", scale=5.0)
    with refused("overwrite"):
        workspace.CreateNet(doubling)
    workspace.RunNet(doubling.Name())
    assert workspace.FetchBlob("x") == 2
    workspace.CreateNet(doubling, overwrite=True)
    workspace.RunNet(doubling)
    assert workspace.FetchBlob("x") == 20


@pytest.mark.spec("WS-5")
def test_create_net_makes_the_outputs_and_the_inputs_that_it_is_told_of(impl, workspace):
    net = impl.core.Net("later")
    net.Relu("x", "y")
    workspace.CreateNet(net, input_blobs=["x"])
    assert sorted(workspace.Blobs()) == ["x", "y"]
    workspace.FeedBlob("x", floats(-1, 2))
    workspace.RunNet(net)
    assert workspace.FetchBlob("y").tolist() == [0, 2]
