"""Stage 27: computing a value twice, so as not to keep it."""

import pytest

from spec_tests.modern.formulas import evaluate, numbers, slopes, step
from spec_tests.modern.graphs import (
    check_on_gpt,
    check_results,
    ops_of,
    peak_bytes,
    returned,
    rewrite,
    tangled,
    tower,
)
from spec_tests.modern.memory import expect_at_most
from spec_tests.part_one.driving import feed, listing, make_net
from spec_tests.part_one.expecting import expect, expect_close, trying

pytestmark = pytest.mark.spec("MODERN-27")
PEER = "minicaffe"
NAME = "recompute"


def recomputed(fw, compiler, steps, also=()):
    """Return the net after the pass, and the name of x's gradient."""
    net = make_net(fw, steps)
    gradient = str(net.AddGradientOperators(["y"])["x"])
    outputs = ["y", gradient, *also]
    return rewrite(compiler, NAME, compiler.single_assignment(net, outputs), outputs, "y"), gradient


def check_gradient(fw, compiler, steps, also=()):
    inputs = numbers(x=2)
    with trying(f"{listing(steps)}\nand its backward pass, then recompute(..., 'y')", inputs):
        net, gradient = recomputed(fw, compiler, steps, also)
        values = evaluate(steps, inputs)
        expected = {name: values[name] for name in ("y", *also)}
        expected[gradient] = slopes(lambda v: evaluate(steps, v)["y"].sum(), inputs, "x")
        check_results(fw, net, inputs, expected, NAME)
        written = [y for op in ops_of(net) for y in op.output]
        note = f"A second copy needs a new name.\n{returned(net)}"
        expect(len(set(written)) == len(written), "each blob written once", "one twice", note, NAME)


def test_a_chain_has_the_same_gradient(fw, compiler):
    names = ["x", *"abcdefgh", "y"]
    check_gradient(fw, compiler, [step("Tanh", *names[i : i + 2]) for i in range(9)], ["b"])


def test_tangled_nets_have_the_same_gradient(fw, compiler):
    for seed in range(8):
        steps, outputs = tangled(seed, 12, sources=["x"], types=("Sum", "Mul", "Tanh", "Scale"))
        check_gradient(fw, compiler, steps, outputs[:1])


def test_random_numbers_are_not_drawn_again(fw, compiler):
    for place in range(4):
        names = ["x", *"abcd"[:place]]
        steps = [step("Scale", *names[i : i + 2], scale=1.0) for i in range(place)]
        steps += [step("XavierFill", "", "r", shape=[2, 3]), step("Mul", f"{names[-1]} r", "e")]
        steps += [step("Scale", x, y, scale=1.0) for x, y in zip("efghijk", "fghijky", strict=True)]
        with trying(f"{listing(steps)}\nand its backward pass, then recompute(..., 'y')"):
            net, gradient = recomputed(fw, compiler, steps)
            x = numbers(x=(2, 3))["x"]
            feed(fw, {"x": x})
            fw.RunNetOnce(net)
            r = fw.FetchBlob("y") / x
            expect_close(fw.FetchBlob(gradient), r, "x's gradient, r", returned(net), NAME)


def check_tower(fw, compiler, layers):
    with trying(
        f"{layers} layers with shortcuts, and their backward pass: recompute, then share_memory"
    ):
        net, inputs, expected = tower(fw, compiler, layers, rows=256)
        outputs = list(expected)
        result = rewrite(compiler, NAME, net, outputs, "loss")
        note = "Compute each value again only once, for all of its readers."
        most = len(ops_of(net)) + 4 * layers + 2
        expect_at_most(len(ops_of(result)), most, "operators", note, NAME)
        before, after = (compiler.share_memory(one, outputs) for one in (net, result))
        check_results(fw, after, inputs, expected, NAME)
        note = (
            "That is half of what share_memory achieves alone. Cut about √n segments, keep "
            "every value that crosses a cut, a shortcut's too, and compute a value again only "
            "just before the backward pass first reads it."
        )
        most = peak_bytes(fw, before, inputs) / 2
        expect_at_most(peak_bytes(fw, after, inputs), most, "bytes in blobs at once", note, NAME)


def test_a_deep_net_needs_half_the_memory_for_one_more_forward_pass(fw, compiler):
    for layers in (32, 36):
        check_tower(fw, compiler, layers)


@pytest.mark.ours
def test_your_gpt_trains_the_same(fw, mytorch, compiler):
    check_on_gpt(fw, mytorch, compiler, NAME, "loss")
