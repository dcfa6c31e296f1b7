"""NET-4: the net types, and the order in which each runs its operators."""

import _thread
import threading

import pytest
from hypothesis import given

from minicaffe import core, workspace
from minicaffe.blob import BlobStore
from minicaffe.errors import OperatorError, RegistryError
from minicaffe.net import NET_TYPES, DAGNet, SimpleNet, create_net, dependencies
from minicaffe.op import make_op
from minicaffe.proto.caffe2_pb2 import NetDef
from spec_tests.engine.net.helpers import sums
from spec_tests.engine.random_graphs import build, fresh_inputs, graphs, quick
from spec_tests.harness.running import refused

PATIENCE = 10  # seconds that a thread waits for another before the test fails


@pytest.mark.spec("NET-4")
@pytest.mark.parametrize(("name", "cls"), [("", SimpleNet), ("simple", SimpleNet), ("dag", DAGNet)])
def test_the_type_picks_the_class_and_an_empty_net_runs(name, cls):
    net = create_net(NetDef(type=name), BlobStore())
    assert (type(net), net.Run()) == (cls, True)


@pytest.mark.spec("NET-4", "REG-1", "REG-2")
def test_net_types_come_from_a_registry_that_users_can_add_to(own_operators):
    with refused("net type", '"dagg"', '"dag"', error=RegistryError):
        create_net(NetDef(type="dagg"), BlobStore())
    cls = NET_TYPES.entry("MyNet")(type("MyNet", (SimpleNet,), {}))
    assert type(create_net(NetDef(type="MyNet"), BlobStore())) is cls


@pytest.mark.spec("NET-4")
def test_a_simple_net_runs_in_order(calling):
    order = []
    calling(*[("", "", lambda i=i: order.append(i)) for i in range(4)]).Run()
    assert order == [0, 1, 2, 3]


@pytest.mark.spec("NET-4")
@pytest.mark.parametrize(
    ("steps", "parents"),
    [
        (["x>a", "x>b"], [[], []]),
        (["x>a", "a>b"], [[], [0]]),
        (["x>a", "x>b", "y>x"], [[], [], [0, 1]]),
        (["x>a", "y>a"], [[], [0]]),
        (["a>a", "a>a", "a>b"], [[], [0], [1]]),
        (["x>a", "y>x", "z>x"], [[], [0], [1]]),
    ],
    ids=[
        "independent",
        "read-after-write",
        "write-after-read",
        "write-after-write",
        "in-place",
        "once",
    ],
)
def test_what_each_operator_waits_for(steps, parents):
    assert [sorted(earlier) for earlier in dependencies(sums(*steps))] == parents


@pytest.mark.spec("NET-4")
def test_a_control_input_is_waited_for():
    ops = sums("x>a", "x>b")
    ops[1].control_input.append("a")
    assert dependencies(ops) == [set(), {0}]


@pytest.mark.spec("NET-4")
def test_an_operator_that_touches_a_file_runs_alone():
    ops = [*sums("x>a", "x>b"), make_op("Save", ["z"], []), *sums("x>c")]
    assert dependencies(ops) == [set(), set(), {0, 1}, {2}]


@pytest.mark.spec("NET-4")
@pytest.mark.parametrize(("workers", "count"), [(0, 4), (6, 6)])
def test_a_dag_runs_independent_operators_at_once(calling, workers, count):
    everyone = threading.Barrier(count, timeout=PATIENCE)
    assert calling(*[("", "", everyone.wait)] * count, type="dag", num_workers=workers).Run()


@pytest.mark.spec("NET-4")
def test_a_dag_with_one_worker_uses_one_thread(calling):
    threads = []
    steps = [("", "", lambda: threads.append(threading.get_ident()))] * 100
    calling(*steps, type="dag", num_workers=1).Run()
    assert (len(threads), len(set(threads))) == (100, 1)


@pytest.mark.spec("NET-4")
def test_a_dag_waits_for_every_parent(calling):
    order, quick_done = [], threading.Event()

    def slow():
        quick_done.wait(PATIENCE)
        order.append("slow")

    steps = [("", "a", slow), ("", "b", lambda: None), ("b", "c", quick_done.set)]
    calling(*steps, ("ab", "d", lambda: order.append("last")), type="dag").Run()
    assert order == ["slow", "last"]


@pytest.mark.spec("NET-4")
@pytest.mark.parametrize(
    ("trouble", "error"),
    [(lambda: 1 / 0, OperatorError), (_thread.interrupt_main, KeyboardInterrupt)],
    ids=["error", "ctrl-c"],
)
def test_a_stopped_dag_leaves_no_thread_running_and_runs_again(calling, trouble, error):
    events, troubles, started = [], [trouble], threading.Event()

    def slow():
        started.set()
        threading.Event().wait(0.1 if not events else 0)
        events.append("slow finished")

    def stop_once():
        started.wait(PATIENCE)
        if troubles:
            troubles.pop()()

    steps = [("", "a", slow), ("", "b", stop_once), ("ab", "c", lambda: events.append("last"))]
    net = calling(*steps, type="dag")
    with pytest.raises(error):
        net.Run()
    assert events == ["slow finished"]
    net.Run()
    assert events == ["slow finished", "slow finished", "last"]


@pytest.mark.spec("NET-4")
def test_each_thread_has_its_own_working_space():
    store, seen = BlobStore(), []
    store.scratch.mine = True
    thread = threading.Thread(target=lambda: seen.append(vars(store.scratch)))
    thread.start()
    thread.join()
    assert (seen, store.root_folder) == ([{}], ".")


@pytest.mark.spec("NET-4")
def test_a_dag_starts_an_operator_while_an_unrelated_one_is_still_running():
    released, waits = threading.Event(), []
    net = core.Net("overlapping")
    net.Python(lambda inputs, outputs: waits.append(released.wait(10)))([], "slow")
    net.ConstantFill([], "first")
    net.Python(lambda inputs, outputs: released.set())("first", "second")
    net.Proto().type = "dag"
    workspace.RunNetOnce(net)
    assert waits == [True]


@pytest.mark.spec("NET-4")
@quick
@given(steps=graphs())
def test_dag_gives_exactly_what_simple_gives(impl, steps):
    def blobs_after(type):
        fresh_inputs(impl)
        net = build(steps)
        net.Proto().type = type
        workspace.RunNetOnce(net)
        return {name: workspace.FetchBlob(name).tolist() for name in workspace.Blobs()}

    assert blobs_after("dag") == blobs_after("simple")


@pytest.mark.spec("NET-5")
def test_a_control_input_that_names_no_blob_is_refused(net):
    workspace.FeedBlob("x", "any blob")
    net.Relu("x", "first")
    net.Relu("x", "second", control_input="frist")
    with refused('"frist"', '"first"', "operator 1"):
        workspace.RunNetOnce(net)
