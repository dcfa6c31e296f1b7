"""Nets that run: their checks, their schedules, their timing and their shapes."""

import _thread
import itertools
import threading

import pytest

from minicaffe import net as net_module
from minicaffe.blob import BlobStore
from minicaffe.errors import NetError, OperatorError, RegistryError
from minicaffe.net import NET_TYPES, DAGNet, SimpleNet, create_net, dependencies, infer_shapes
from minicaffe.op import Operator, Port, TensorInfo, make_op, operator
from minicaffe.proto.caffe2_pb2 import NetDef
from spec_tests.harness.running import floats, refused

PATIENCE = 10  # seconds that a thread waits for another before the test fails


@pytest.fixture
def calling(own_operators):
    """Make a net whose operators call functions. A step is (inputs, outputs, function)."""
    functions = []
    anything = [Port("blobs", "object", optional=True, repeated=True)]

    @operator("MyCall", inputs=anything, outputs=anything, args={"index": int})
    class MyCall(Operator):
        def run(self):
            functions[self.args.get_int("index")]()
            for blob in self.output_blobs:
                blob.Reset("written")

    def calling(*steps, **fields):
        functions[:] = [function for _, _, function in steps]
        ops = [make_op("MyCall", *step[:2], index=i) for i, step in enumerate(steps)]
        return create_net(NetDef(op=ops, **fields), BlobStore())

    return calling


def sums(*steps):
    return [make_op("Sum", *step.split(">")) for step in steps]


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


@pytest.mark.spec("NET-3")
def test_a_net_keeps_its_own_copy_of_the_definition():
    store, definition = BlobStore(), NetDef(op=sums("xx>y"))
    store.FeedBlob("x", floats(1))
    net = create_net(definition, store)
    definition.op[0].output[0] = "z"
    assert net.definition.op[0].output == ["y"]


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


@pytest.mark.spec("NET-6")
@pytest.mark.parametrize(("each", "expected"), [(True, [7000, 2000, 5000]), (False, [7000])])
def test_a_benchmark_gives_mean_milliseconds_without_the_warm_up(
    calling, monkeypatch, each, expected
):
    ticks, durations = [100], itertools.chain([50] * 3, itertools.repeat(5))
    monkeypatch.setattr(net_module.time, "perf_counter", lambda: sum(ticks))
    net = calling(
        ("", "", lambda: ticks.append(2)), ("", "", lambda: ticks.append(next(durations)))
    )
    assert net.Benchmark(3, 2, each) == expected
    assert ticks.count(2) == 3 + 2 + 2 * each


@pytest.mark.spec("NET-6")
def test_a_benchmark_needs_one_timed_run_but_no_warm_up(calling):
    assert len(calling().Benchmark(0, 1, True)) == 1
    for runs in [(-1, 1), (0, 0)]:
        with refused("timed runs", error=NetError):
            calling().Benchmark(*runs, False)


@pytest.mark.spec("NET-6")
def test_a_blob_whose_shape_cannot_be_told_is_left_out():
    inputs = {"x": TensorInfo((2, 3)), "old": TensorInfo((1,))}
    ops = [make_op("Sum", *blobs) for blobs in [("x", "a"), ("au", "b"), ("b", ["old"])]]
    assert infer_shapes(NetDef(op=ops), inputs) == {"x": inputs["x"], "a": inputs["x"]}
    assert list(inputs) == ["x", "old"]


@pytest.mark.spec("NET-6")
def test_inference_finds_shapes_that_do_not_fit():
    inputs = {"x": TensorInfo((2, 3)), "y": TensorInfo((4,))}
    with refused('Sum(a, y) -> b, operator 1 of net "n"', '"y" of shape (4,)', error=OperatorError):
        infer_shapes(NetDef(name="n", op=sums("x>a", "ay>b")), inputs)
