"""Stage 23: from a Python function to a net, with guards."""

import numpy as np
import pytest

from spec_tests.modern import memory
from spec_tests.modern.eager import expect_tensor
from spec_tests.modern.formulas import normal, numbers
from spec_tests.modern.graphs import ops_of, outside
from spec_tests.part_one.driving import describe
from spec_tests.part_one.expecting import expect, expect_close, expect_equal, expect_error, trying

pytestmark = pytest.mark.spec("MODERN-23")


def run(fw, graph, *arrays):
    expect_equal(len(graph.inputs), len(arrays), "the number of inputs", blame="trace")
    for name, array in zip(graph.inputs, arrays, strict=True):
        fw.FeedBlob(name, array)
    fw.RunNetOnce(graph.net)
    return [fw.FetchBlob(name) for name in graph.outputs]


def test_a_trace_is_a_net_that_works_on_other_numbers(fw, mytorch, compiler):
    old, new = numbers(a=(2, 3), b=3), numbers(1, a=(2, 3), b=3)
    with trying("trace(lambda a, b: (a - b).tanh() * b, ...), run on new numbers", new):
        examples = [mytorch.tensor(x) for x in old.values()]
        graph = compiler.trace(lambda a, b: (a - b).tanh() * b, *examples)
        note = f"Your trace is:\n{describe(ops_of(graph.net))}"
        (y,) = run(fw, graph, *new.values())
        expect_close(y, np.tanh(new["a"] - new["b"]) * new["b"], "the output", note, "trace")
        note = "Feeding the graph has changed the example. Trace on copies."
        expect_tensor(examples[0], old["a"], "the example a", note, "trace")


def test_one_tensor_as_two_examples_and_several_results(fw, mytorch, compiler):
    new = numbers(a=2, b=2)
    with trying("trace(lambda a, b: (a - b, b, a * a), x, x), run on two arrays", new):
        x = mytorch.tensor([1.0, 2.0])
        graph = compiler.trace(lambda a, b: (a - b, b, a * a), x, x)
        (a, b), note = new.values(), "Each argument needs a name of its own."
        expect_close(np.array(run(fw, graph, a, b)), [a - b, b, a * a], "outputs", note, "trace")


def test_numbers_and_tensors_made_inside_become_fills(fw, mytorch, compiler):
    def f(x):
        return (1 - x) * mytorch.tensor([10.0, 20.0])

    with trying("trace(lambda x: (1 - x) * tensor([10.0, 20.0]), ...), run in a new workspace"):
        graph = compiler.trace(f, mytorch.tensor([0.0, 0.0]))
        ops = ops_of(graph.net)
        note = f"Record a GivenTensorFill for each constant. Your trace is:\n{describe(ops)}"
        expect_equal(outside(graph.net), set(graph.inputs), "the blobs from outside", note, "trace")
        fw.SwitchWorkspace("elsewhere", True)
        (y,) = run(fw, graph, np.array([2, 3], np.float32))
        expect_close(y, [-10, -40], "with x = [2, 3], the output", note, "trace")


def test_a_constant_keeps_its_dtype(fw, mytorch, compiler):
    def f(x):
        return mytorch.tensor(np.array([100_000_001.0])) - x

    shown = "trace(lambda x: tensor(np.array([100_000_001.0])) - x, ...)"
    with trying(f"{shown}, run on x = np.array([100_000_000.0])"):
        graph = compiler.trace(f, mytorch.tensor(np.zeros(1)))
        (y,) = run(fw, graph, np.array([100_000_000.0]))
        note = "The constant is a float64, and float32 loses its last digit. Give the fill a dtype."
        expect_close(y, [1], "the output", note, "trace")


def test_a_graph_keeps_the_tensors_that_it_captured(fw, mytorch, compiler):
    note = "When w's tensor went, so did its blob. The graph must hold on to the tensor."
    with trying("graph = trace(lambda x: x * w, ...)\ndel w"):
        with memory.counting() as collect:
            held = [mytorch.tensor([3.0])]
            graph = compiler.trace(lambda x: x * held[0], mytorch.tensor([1.0]))
            held.clear()
            collect()
        gone = [name for name in outside(graph.net) - set(graph.inputs) if not fw.HasBlob(name)]
        expect(not gone, "w's blob to be there", f"no {gone}", note, "trace")
        expect_close(run(fw, graph, np.array([2], np.float32))[0], [6], "the output", note, "trace")


def test_a_captured_tensor_may_be_a_result(fw, mytorch, compiler):
    note = "No operator reads w, but the graph must hold on to it all the same."
    with trying("graph = trace(lambda x: (x + 1, w), ...), where w is [3]\ndel w"):
        with memory.counting() as collect:
            held = [mytorch.tensor([3.0])]
            graph = compiler.trace(lambda x: (x + 1, held[0]), mytorch.tensor([1.0]))
            held.clear()
            collect()
        written = {name for op in ops_of(graph.net) for name in op.output}
        needed = {*outside(graph.net), *graph.outputs} - written - set(graph.inputs)
        gone = [name for name in needed if not fw.HasBlob(name)]
        expect(not gone, "w's blob to be there", f"no {gone}", note, "trace")
        expect_close(run(fw, graph, np.array([1], np.float32))[1], [3], "w", note, "trace")


def test_the_builder_can_differentiate_a_trace(fw, mytorch, compiler):
    x = numbers(x=3)["x"]
    with trying("trace(lambda x: (x * x * 2).sum(), ...).net.AddGradientOperators", {"x": x}):
        graph = compiler.trace(lambda x: (x * x * 2).sum(), mytorch.tensor([0.0, 0.0, 0.0]))
        gradient_of = graph.net.AddGradientOperators(list(graph.outputs))
        run(fw, graph, x)
        expect_close(fw.FetchBlob(gradient_of[graph.inputs[0]]), 4 * x, "the gradient", "", "trace")


def test_what_stops_a_gradient_stops_it_in_the_graph_too(fw, mytorch, compiler):
    def under_no_grad(x):
        with mytorch.no_grad():
            h = x * 1
        return h * x

    cases = {"x.detach() * x": lambda x: x.detach() * x, "h * x": under_no_grad}
    for shown, f in cases.items():
        made = ", where h = x * 1 was made under no_grad" * (f is under_no_grad)
        with trying(f"the builder on the trace of {shown}{made}, for x = [3]"):
            try:
                graph = compiler.trace(f, mytorch.tensor([1.0]))
            except Exception as error:
                if f is under_no_grad and "trace" in str(error):
                    continue
                raise
            gradient_of = graph.net.AddGradientOperators(list(graph.outputs))
            run(fw, graph, np.array([3], np.float32))
            got, note = fw.FetchBlob(gradient_of[graph.inputs[0]]), 'See "Training" in the text.'
            expect_close(got, [3], "x's gradient", note, "trace")


def test_compile_traces_once_for_each_shape(mytorch, compiler):
    calls = []

    def f(x, y):
        calls.append(None)
        return x.sum() / x.shape[0] + y / y.shape[0]

    g, results = compiler.compile(f), []
    shown = "g = compile(lambda x, y: x.sum() / x.shape[0] + y / y.shape[0]), called with lengths"
    lengths = [(2, 2), (2, 2), (3, 2), (2, 3), (2, 2), (3, 2)]
    with trying(f"{shown}\n{lengths}"):
        for seed, (n, m) in enumerate(lengths):
            x, y = numbers(seed, x=n, y=m).values()
            results.append((g(mytorch.tensor(x), mytorch.tensor(y)), x.mean() + y / m))
            note = "A graph holds only for the shapes that it was traced with."
            expect_tensor(*results[-1], f"result {seed + 1}", note, "compile")
        expect_equal(len(calls), 3, "the times that the Python function ran", blame="compile")
        expect_tensor(*results[0], "the first result", "A later call has changed it.", "compile")
    with trying("and then with the lengths (2, 2) again, but in float64"):
        g(mytorch.tensor(np.ones(2)), mytorch.tensor(np.ones(2)))
        expect_equal(len(calls), 4, "the times that it ran", "Guard on dtypes too.", "compile")


def test_a_graph_belongs_to_one_function_and_one_shape(mytorch, compiler):
    shown = "f = compile(lambda x: x.mean(0))\ng = compile(lambda x: x.sum(0))"
    with trying(f"{shown}\neach called on the shapes (2, 3) and (3, 2)"):
        f, g = compiler.compile(lambda x: x.mean(0)), compiler.compile(lambda x: x.sum(0))
        for x in numbers(wide=(2, 3), tall=(3, 2)).values():
            expect_tensor(f(mytorch.tensor(x)), x.mean(0), "f(x)", blame="compile")
            expect_tensor(g(mytorch.tensor(x)), x.sum(0), "g(x)", blame="compile")


def test_compile_returns_a_tuple_if_the_function_does(mytorch, compiler):
    with trying("compile(lambda x: (x + 1,))(tensor([1.0]))"):
        got = compiler.compile(lambda x: (x + 1,))(mytorch.tensor([1.0]))
        expect(isinstance(got, tuple) and len(got) == 1, "a tuple of one", repr(got), "", "compile")
        expect_tensor(got[0], [2], "its member", blame="compile")


def test_a_compiled_function_sees_a_parameter_change(mytorch, compiler):
    with trying("g = compile(lambda x: x * w)\ng([2])\nw.copy_([5])\ng([2])"):
        w, x = mytorch.Parameter(mytorch.tensor([3.0])), mytorch.tensor([2.0])
        g = compiler.compile(lambda x: x * w)
        expect_tensor(g(x), [6], "with w = [3], the result", blame="compile")
        with mytorch.no_grad():
            w.copy_(mytorch.tensor([5.0]))
        expect_tensor(g(x), [10], "the result", "A captured tensor is no constant.", "compile")
        expect_tensor(w, [5], "w", blame="compile")


def test_a_tensor_that_the_function_keeps_is_left_alone(mytorch, compiler):
    kept = []

    def f(x):
        kept.append(x + 1)
        return kept[-1] * 2

    with trying("f keeps x + 1 in a list. It is compiled, and called with [1] and then [5]"):
        g, note = compiler.compile(f), "Give the graph's own blobs names that no tensor has."
        for number in (1.0, 5.0):
            g(mytorch.tensor([number]))
        try:
            got = kept[0].numpy().tolist()
        except Exception as error:
            got = str(error)
        expect_equal(got, [2], "the kept tensor", note, "trace")


def test_a_compiled_function_leaves_no_blob_behind(fw, mytorch, compiler):
    x, w = mytorch.tensor([1.0]), mytorch.tensor([2.0])
    with trying("compile(lambda x: (x * w + 1).exp())(x), with neither kept"):
        before = set(fw.Blobs())
        with memory.counting() as collect:
            compiler.compile(lambda x: (x * w + 1).exp())(x)
            collect()
        note = "After a run, delete the blobs that were fed, and those that the net wrote."
        expect_equal(sorted(set(fw.Blobs()) - before), [], "the new blobs", note, "compile")


def test_detach_and_a_compiled_function_may_be_traced(mytorch, compiler):
    with trying("inner = compile(lambda x: x * 2)\ncompile(lambda x: inner(x) + x.detach())"):
        inner = compiler.compile(lambda x: x * 2)
        g = compiler.compile(lambda x: inner(x) + x.detach())
        for number in (1.0, 5.0):
            expect_tensor(
                g(mytorch.tensor([number])), [3 * number], f"g([{number}])", "", "compile"
            )


def test_a_branch_on_a_value_is_refused(mytorch, compiler):
    x = mytorch.tensor([1.0, 2.0])
    for source in ("x if x.sum().item() > 0 else -x", "x if x.sum() else -x", "x * x.numpy()[0]"):
        with trying(f"compile(lambda x: {source})(x)"):
            g = compiler.compile(eval(f"lambda x: {source}"))
            expect_error(g, x, naming="trace", blame="trace")
        with trying("x.sum().item(), after a refusal", advice="End the recording in a `finally`."):
            expect_equal(x.sum().item(), 3, "the sum", blame="trace")


def test_the_passes_are_applied_in_order_and_once(fw, mytorch, compiler):
    applied = []

    def appending(op_type):
        def improve(net, outputs):
            applied.append(op_type)
            extra = fw.CreateOperator(op_type, outputs[0], outputs[0])
            return fw.NetFromOps("longer", [*ops_of(net), extra])

        return improve

    with trying("compile(lambda x: -x, [a pass that appends Relu, one that appends Exp]), twice"):
        g = compiler.compile(lambda x: -x, [appending("Relu"), appending("Exp")])
        for _ in range(2):
            expect_tensor(g(mytorch.tensor([1.0, -1.0])), [1, np.e], "g([1, -1])", blame="compile")
        expect_equal(applied, ["Relu", "Exp"], "the passes that ran", blame="compile")


def test_a_compiled_gpt_gives_the_same_scores(mytorch, compiler):
    with trying("compile(GPT(7, 6, 8, 2, 2)), on three texts"):
        model = mytorch.GPT(7, 6, 8, 2, 2)
        g = compiler.compile(model)
        for seed, length in enumerate([4, 4, 6]):
            tokens = mytorch.tensor(np.abs(normal(seed, t=(2, length))["t"] * 2).astype(int) % 7)
            expect_tensor(g(tokens), model(tokens).numpy(), "the scores", blame="compile")
