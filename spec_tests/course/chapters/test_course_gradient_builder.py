"""Chapter 10: the gradient builder."""

import pytest

from minicaffe.errors import GradientError
from minicaffe.gradient import Builder, GetGradientForOp, GradientNames, backward_pass
from minicaffe.proto.caffe2_pb2 import NetDef
from minicaffe.workspace import Workspace
from spec_tests.course.chapters.expecting import expect, floats, raises, step
from spec_tests.course.chapters.operating import lines, net, op


def backward_step(forward):
    step = GetGradientForOp(forward, ["dy"])
    return lines(step.ops), [gradient.dense for gradient in step.g_input]


def backward(*ops, losses):
    backward_ops, gradients = backward_pass(net(*ops).op, losses)
    return lines(backward_ops), gradients


def gradients_of(*ops, losses=None, **values):
    """Run a net and its backward pass on one-element blobs. Return each fed blob's gradient."""
    workspace, forward = Workspace(), net(*ops).op
    for name, value in values.items():
        workspace.FeedBlob(name, floats([value]))
    backward_ops, names = backward_pass(forward, losses or {"loss": None})
    print("The backward pass:", *lines(backward_ops), sep="\n  ")  # shown if the test fails
    workspace.RunNetOnce(NetDef(op=[*forward, *backward_ops]))
    return {name: workspace.FetchBlob(names[name]).item() for name in values if name in names}


@pytest.mark.spec("GRAD-1")
class TestBuilderRelu:
    def test_relu_reads_its_output(self):
        ops, gradients = backward_step(op("Relu(x) -> y"))
        expect((ops, gradients), (["ReluGradient(y, dy) -> x_grad"], ["x_grad"]))

    def test_so_relu_may_work_in_place(self):
        ops, _ = backward_step(op("Relu(h) -> h"))
        expect(ops, ["ReluGradient(h, dy) -> h_grad"])


@pytest.mark.spec("GRAD-1")
class TestBuilderFc:
    @step("all three gradients")
    def test_one_operator_gives_all_three_gradients(self):
        ops, gradients = backward_step(op("FC(x, w, b) -> y"))
        expect(ops, ["FCGradient(x, w, dy) -> w_grad, b_grad, x_grad"])
        expect(gradients, ["x_grad", "w_grad", "b_grad"])

    @step("leaving dX out")
    def test_the_input_may_go_without(self):
        ops, gradients = backward_step(op("FC(x, w, b) -> y", no_gradient_to_input=True))
        expect(ops, ["FCGradient(x, w, dy) -> w_grad, b_grad"])
        expect(gradients, ["", "w_grad", "b_grad"], "To call input_grad is to promise to write it.")

    @step("FCTransposed")
    def test_the_transposed_operator_has_its_own_gradient(self):
        ops, _ = backward_step(op("FCTransposed(a, v, c) -> y"))
        expect(ops, ["FCTransposedGradient(a, v, dy) -> v_grad, c_grad, a_grad"])


@pytest.mark.spec("GRAD-2")
class TestBuilderNames:
    def test_the_plain_name_is_used_if_it_is_free(self):
        names = GradientNames(taken={"x", "w"})
        expect(names.new("x"), "x_grad")
        expect(names.new("loss", "_autogen_grad"), "loss_autogen_grad")
        expect(names.taken, {"x", "w", "x_grad", "loss_autogen_grad"})

    def test_each_blob_numbers_its_further_names_from_0(self):
        names = GradientNames(taken={"x_grad", "w_part"})
        expect(names.new("x"), "_x_grad_autosplit_0")
        expect(names.new("x"), "_x_grad_autosplit_1")
        expect(names.new("w", "_part"), "_w_part_autosplit_0")

    def test_a_numbered_name_may_be_taken_too(self):
        names = GradientNames(taken={"x_grad", "_x_grad_autosplit_0", "_x_grad_autosplit_1"})
        expect(names.new("x"), "_x_grad_autosplit_2")


@pytest.mark.spec("GRAD-2")
class TestBuilderWalk:
    @step("a chain")
    def test_a_seed_and_then_each_step_in_reverse(self):
        ops, gradients = backward("Relu(x) -> h", "Tanh(h) -> y", losses={"y": None})
        seed = "ConstantFill(y) -> y_autogen_grad"
        tanh = "TanhGradient(y, y_autogen_grad) -> h_grad"
        expect(ops, [seed, tanh, "ReluGradient(h, h_grad) -> x_grad"])
        expect(gradients, {"y": "y_autogen_grad", "h": "h_grad", "x": "x_grad"})

    @step("blobs that are read twice")
    def test_parts_are_added_up_before_the_walk_goes_on(self):
        ops = ["Mul(x, w) -> h", "Mul(h, h) -> loss"]  # loss = (x·w)²
        expect(gradients_of(*ops, x=2, w=3), {"x": 36, "w": 24})

    def test_several_losses_add_up(self):
        ops = ["Mul(x, w) -> a", "Mul(x, v) -> b"]
        expect(gradients_of(*ops, losses={"a": None, "b": None}, x=2, w=3, v=5)["x"], 8)

    @step("a gradient that the caller gives")
    def test_the_name_of_a_given_gradient_is_never_handed_out(self):
        ops, _ = backward("Relu(x) -> y", losses={"y": "x_grad"})
        expect(ops, ["ReluGradient(y, x_grad) -> _x_grad_autosplit_0"])


@pytest.fixture
def traced(monkeypatch):
    """Print the builder's state around each call of add_up. A failure shows what was printed."""
    add_up = Builder.add_up

    def tracing(builder, index):
        values, written = dict.fromkeys(builder.reads[index]), len(builder.backward)
        before = {value: list(builder.parts[value]) for value in values}
        print(f"add_up({index}), for {lines(builder.ops)[index]}")
        for value in values:
            first = builder.first_reader[value]
            print(f"    {value.name}: first reader {first}, parts {before[value]}")
        add_up(builder, index)
        emitted = lines(builder.backward[written:])
        print(f"    You emitted {' and '.join(emitted) or 'nothing'}.")
        for value in (value for value in values if emitted and len(before[value]) > 1):
            parts, gradient = builder.parts[value], builder.gradients.get(value.name)
            print(f"    {value.name}: parts {parts}, gradient {gradient!r}")

    monkeypatch.setattr(Builder, "add_up", tracing)


@pytest.mark.spec("GRAD-3")
@pytest.mark.usefixtures("traced")
class TestBuilderSum:
    @step("adding up two parts")
    def test_a_blob_with_one_reader_needs_no_sum(self):
        ops, _ = backward("Relu(x) -> y", losses={"y": "dy"})
        expect(ops, ["ReluGradient(y, dy) -> x_grad"])

    def test_two_parts_get_a_sum(self):
        ops, _ = backward("Relu(x) -> a", "Tanh(x) -> b", losses={"a": "da", "b": "db"})
        expect([line.split("(")[0] for line in ops], ["TanhGradient", "ReluGradient", "Sum"])
        terms, outputs = ops[-1].removeprefix("Sum(").split(") -> ")
        expect(sorted(terms.split(", ")), ["_x_grad_autosplit_0", "x_grad"])
        expect(len(outputs.split(", ")), 1, "The Sum must have one output.")

    @step("recording the sum")
    def test_the_sum_is_the_gradient_of_the_blob(self):
        ops = ["Mul(x, w) -> h", "Mul(h, x) -> loss"]  # loss = x²·w
        expect(gradients_of(*ops, x=2, w=3), {"x": 12, "w": 4}, "Was the sum recorded as a part?")

    def test_the_sum_is_what_goes_further_back(self):
        ops = ["Mul(x, w) -> h", "Mul(h, h) -> loss"]  # loss = (x·w)²
        note = "The sum must be the only name left in the list of the parts of h."
        expect(gradients_of(*ops, x=2, w=3), {"x": 36, "w": 24}, note)

    @step("one Sum however many parts there are")
    def test_three_readers_make_one_sum_after_the_last_of_their_steps(self):
        forward = ["Relu(x) -> a", "Relu(x) -> b", "Relu(x) -> c"]
        ops, _ = backward(*forward, losses={"a": "da", "b": "db", "c": "dc"})
        expect([line.split("(")[0] for line in ops], ["ReluGradient"] * 3 + ["Sum"])

    def test_a_gradient_that_two_blobs_share_is_not_overwritten(self):
        ops = ["Mul(x, w) -> h", "Sum(x, v, h) -> loss"]  # Sum hands one blob to x, v and h
        expect(gradients_of(*ops, x=2, w=3, v=5), {"x": 4, "w": 2, "v": 1})

    def test_all_the_parts_may_be_shared(self):
        expect(gradients_of("Sum(x, x, v) -> loss", x=2, v=5), {"x": 2, "v": 1})
        ops = ["Mul(x, w) -> h", "Sum(h, h) -> loss"]  # loss = 2·x·w
        expect(gradients_of(*ops, x=2, w=3), {"x": 6, "w": 4})


@pytest.mark.spec("GRAD-4")
class TestBuilderOverwrites:
    @step("an input that is overwritten")
    def test_a_gradient_that_needs_an_overwritten_input_is_refused(self):
        with raises(GradientError, "image"):
            backward("FC(image, w, b) -> y", "Relu(z) -> image", losses={"y": "dy"})

    def test_overwriting_what_no_gradient_reads_is_fine(self):
        backward("Relu(x) -> y", "Relu(z) -> x", losses={"y": "dy"})

    @step("an output that is overwritten")
    def test_and_so_is_one_that_needs_an_overwritten_output(self):
        with raises(GradientError, "hidden"):
            backward("Tanh(x) -> hidden", "Relu(hidden) -> hidden", losses={"hidden": "d"})

    def test_an_operator_that_works_in_place_may_read_its_own_output(self):
        backward("FC(x, w, b) -> h", "Relu(h) -> h", losses={"h": "dh"})
