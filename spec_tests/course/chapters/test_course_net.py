"""Chapter 8: nets and their scheduling."""

import threading
import time
from types import SimpleNamespace

import pytest

from minicaffe.errors import NetError, OperatorError
from minicaffe.net import check_inputs, create_net, dependencies, infer_shapes
from minicaffe.schema import TensorInfo
from minicaffe.workspace import Workspace
from spec_tests.course.chapters.expecting import expect, floats, raises, step
from spec_tests.course.chapters.operating import net, op


def created(definition, **values):
    workspace = Workspace()
    for name, value in values.items():
        workspace.FeedBlob(name, floats(value))
    return workspace, create_net(definition, workspace)


def waits(*ops):
    return dependencies(net(*ops).op)


def dims_of(known):
    return {name: info.dims for name, info in known.items()}


def order_of_finishing(*ops, slow):
    """Run stand-ins for the operators as a DAGNet. The slow one lets all others go that can."""
    _, dag = created(net(*ops, type="dag"), x=[1])
    finished, last_is_done = [], threading.Event()

    def stand_in(index):
        def run():
            if index == slow:
                last_is_done.wait(0.2)
            time.sleep(0.01 * index)
            finished.append(index)
            if index == len(ops) - 1:
                last_is_done.set()
            return True

        return SimpleNamespace(Run=run)

    dag.operators[:] = map(stand_in, range(len(ops)))
    dag.Run()
    return finished


@pytest.mark.spec("NET-4")
class TestNetSimple:
    def test_each_operator_runs_once_in_order(self):
        ws, simple = created(net("Sum(x, one) -> x", "Mul(x, two) -> x"), x=[3], one=[1], two=[2])
        expect(simple.Run(), True)
        expect(ws.FetchBlob("x"), [8])
        simple.Run()
        expect(ws.FetchBlob("x"), [18])

    def test_an_error_reaches_the_caller_and_earlier_results_stay(self):
        ws, simple = created(net("Relu(x) -> y", "Sum(y, pair) -> z"), x=[3], pair=[1, 2])
        with raises(OperatorError):
            simple.Run()
        expect(ws.FetchBlob("y"), [3])


@pytest.mark.spec("NET-5")
class TestNetCheckInputs:
    @step("the inputs")
    def test_an_input_may_exist_already_or_be_written_earlier(self):
        existing = ["x"]
        check_inputs(net("Split(x) -> a, b", "Sum(x, a, b) -> y"), existing)
        expect(existing, ["x"], "The caller's names may only be read.")

    def test_one_that_is_written_only_later_is_refused_with_its_place(self):
        with raises(OperatorError, "late", "operator 1"):
            check_inputs(net("Relu(x) -> a", "Relu(late) -> b", "Relu(x) -> late"), ["x"])

    def test_an_operator_cannot_supply_its_own_input(self):
        with raises(OperatorError):
            check_inputs(net("Relu(x) -> x"), [])

    @step("the promised outputs")
    def test_a_promised_output_must_exist_by_the_end(self):
        check_inputs(net("Relu(x) -> y", external_output=["x", "y"]), ["x"])
        with raises(NetError, "prob"):
            check_inputs(net("Relu(x) -> y", external_output=["y", "prob"]), ["x"])


@pytest.mark.spec("NET-6")
class TestNetShapes:
    @step("every input is known")
    def test_shapes_flow_from_one_operator_to_the_next(self):
        inputs = {"x": TensorInfo((5, 3)), "w": TensorInfo((2, 3)), "b": TensorInfo((2,))}
        known = infer_shapes(net("FC(x, w, b) -> h", "Relu(h) -> y"), inputs)
        expect(dims_of(known), {"x": (5, 3), "w": (2, 3), "b": (2,), "h": (5, 2), "y": (5, 2)})
        expect(list(inputs), ["x", "w", "b"], "The caller's dict may only be read.")

    def test_an_operator_may_work_in_place(self):
        expect(dims_of(infer_shapes(net("Relu(x) -> x"), {"x": TensorInfo((5,))})), {"x": (5,)})

    @step("unknown blobs")
    def test_what_depends_on_an_unknown_blob_is_left_out(self):
        known = infer_shapes(net("Sum(x, mystery) -> y", "Relu(x) -> z"), {"x": TensorInfo((5,))})
        expect(dims_of(known), {"x": (5,), "z": (5,)})

    def test_a_blob_that_is_overwritten_by_the_unknown_becomes_unknown(self):
        expect(dims_of(infer_shapes(net("Relu(mystery) -> x"), {"x": TensorInfo((5,))})), {})
        expect(dims_of(infer_shapes(net(op("Load() -> x", db="f")), {"x": TensorInfo((5,))})), {})

    @step("saying where an error is")
    def test_shapes_that_do_not_fit_are_refused_with_the_place_and_the_blob(self):
        inputs = {"x": TensorInfo((5,)), "short": TensorInfo((4,))}
        with raises(OperatorError, "operator 1", '"short" of shape (4,)'):
            infer_shapes(net("Relu(x) -> y", "Sum(y, short) -> z"), inputs)


@pytest.mark.spec("NET-4")
class TestNetDependencies:
    @step("read after write")
    def test_a_read_waits_for_the_write_before_it(self):
        expect(waits("Relu(x) -> a", "Relu(x) -> b", "Sum(a, b) -> y"), [set(), set(), {0, 1}])

    @step("write after write")
    def test_a_write_waits_for_the_write_before_it(self):
        expect(waits("Relu(x) -> a", "Relu(y) -> a", "Relu(a) -> z"), [set(), {0}, {1}])

    @step("write after read")
    def test_a_write_waits_for_every_read_of_the_old_value(self):
        expect(waits("Relu(x) -> a", "Relu(x) -> b", "Relu(y) -> x"), [set(), set(), {0, 1}])

    def test_but_not_for_the_reads_of_a_value_that_is_older_still(self):
        expect(waits("Relu(x) -> a", "Relu(y) -> x", "Relu(z) -> x"), [set(), {0}, {1}])

    def test_no_operator_waits_for_itself(self):
        expect(waits("Relu(x) -> x", "Relu(x) -> x", "Relu(x) -> y"), [set(), {0}, {1}])

    def test_an_operator_on_files_runs_alone(self):
        expect(waits("Relu(x) -> a", "Save(w)", "Relu(x) -> b"), [set(), {0}, {1}])


@pytest.mark.spec("NET-4")
class TestNetDag:
    def test_an_operator_waits_for_its_own_parent(self):
        finished = order_of_finishing("Relu(x) -> a", "Relu(x) -> b", "Relu(a) -> c", slow=0)
        order = [index for index in finished if index != 1]
        expect(order, [0, 2], "Operator 2 needs a, so it must run once, after the slow operator 0.")

    def test_an_operator_starts_only_when_all_its_parents_have_finished(self):
        finished = order_of_finishing("Relu(x) -> a", "Relu(x) -> b", "Sum(a, b) -> y", slow=0)
        expect(finished[2:], [2], f"2 must run once, and last, but the order was {finished}.")

    def test_every_operator_runs_once_in_every_run(self):
        ops = ["Sum(x, x) -> a", "Sum(x, x, x) -> b", "Sum(a, b) -> c", "Sum(total, c) -> total"]
        ws, dag = created(net(*ops, type="dag"), x=[1], total=[0])
        dag.Run()
        dag.Run()
        expect(ws.FetchBlob("total"), [10])

    def test_independent_operators_run_at_the_same_time(self):
        _, dag = created(net("Relu(x) -> a", "Relu(x) -> b", type="dag"), x=[1])
        both_are_running = threading.Barrier(2, timeout=5)
        dag.operators[:] = [SimpleNamespace(Run=both_are_running.wait)] * 2
        expect(dag.Run(), True)

    def test_an_error_on_a_thread_reaches_the_caller(self):
        _, dag = created(net("Sum(x, pair) -> y", type="dag"), x=[1], pair=[1, 2])
        with raises(OperatorError):
            dag.Run()
