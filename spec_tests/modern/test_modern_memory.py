"""Stage 26: a value needs memory only while it is live."""

import itertools

import pytest

from spec_tests.modern.formulas import numbers, step
from spec_tests.modern.graphs import (
    check_on_gpt,
    check_pass,
    check_results,
    peak_bytes,
    returned,
    rewrite,
    tangled,
    tower,
)
from spec_tests.modern.memory import expect_at_most
from spec_tests.part_one.expecting import trying
from spec_tests.part_one.formulas import ints

pytestmark = pytest.mark.spec("MODERN-26")
PEER = "minicaffe"
NAME = "share_memory"


def check_peak(fw, compiler, steps, outputs=("y",), note=""):
    """No value has more than 8 bytes. The inputs and outputs may have theirs all the time."""
    inputs = numbers(x=2, z=2)
    lives = [
        (i, max(j for j, later in enumerate(steps) if name in later.inputs + later.outputs))
        for i, one in enumerate(steps)
        for name in one.outputs
        if name not in outputs
    ]
    live = max(sum(first <= i <= last for first, last in lives) for i in range(len(steps)))
    most = 8 * (len(inputs) + len(outputs) + live)

    def is_small(net):
        notes = f"{note}\n{returned(net)}".strip()
        expect_at_most(peak_bytes(fw, net, inputs), most, "bytes in blobs at once", notes, NAME)

    check_pass(fw, compiler, NAME, steps, inputs, outputs, note=note, then=is_small)


def chain(*names):
    return [step("Tanh", x, y) for x, y in itertools.pairwise(names)]


def test_a_chain_needs_two_values_at_a_time(fw, compiler):
    check_peak(fw, compiler, chain("x", *"abcdefg", "y"), note="A blob from outside must stay.")


def test_a_value_lives_until_its_last_reader(fw, compiler):
    steps = [*chain("x", *"abcde"), step("Add", "a e", "f"), step("Mul", "f f", "g")]
    check_peak(fw, compiler, [*steps, *chain(*"ghij"), step("Sub", "j b", "y")])


def test_an_output_lives_to_the_end(fw, compiler):
    check_peak(fw, compiler, chain("x", *"abcdefg", "y"), ["b", "y"])


def test_a_value_that_nothing_reads_is_dead_at_once(fw, compiler):
    note = "If nothing reads a value, its last use is the operator that writes it."
    check_peak(fw, compiler, [step("Exp", "x", name) for name in "abcdefy"], note=note)


def test_a_second_output_that_nothing_reads_is_dead_too(fw, compiler):
    pairs = itertools.pairwise("xabcdefgy")
    steps = [step("Reshape", x, f"{y} old_{y}", shape=[2]) for x, y in pairs]
    check_peak(fw, compiler, steps, note="Nothing reads Reshape's second output.")


def test_values_of_different_shapes_and_an_operator_with_two_outputs(fw, compiler):
    steps = [step("FC", "x w b", "a"), *chain(*"acd"), step("SoftmaxWithLoss", "d n", "p loss")]
    steps += [step("Mul", "p a", "e"), step("Scale", "loss", "y", scale=2.0)]
    inputs = {**numbers(x=(2, 4), w=(3, 4), b=3), "n": ints(2, 0)}
    check_pass(fw, compiler, NAME, steps, inputs, ["e", "y"])


def test_tangled_nets(fw, compiler):
    for seed in range(10):
        check_peak(fw, compiler, *tangled(seed, 14))


def test_a_training_step(fw, compiler):
    with trying("eight layers with shortcuts, and their backward pass"):
        net, inputs, expected = tower(fw, compiler, layers=8, rows=64)
        result = rewrite(compiler, NAME, net, list(expected))
        check_results(fw, result, inputs, expected, NAME)
        most = 0.6 * peak_bytes(fw, net, inputs)
        expect_at_most(peak_bytes(fw, result, inputs), most, "bytes in blobs at once", "", NAME)


@pytest.mark.ours
def test_your_gpt_trains_the_same(fw, mytorch, compiler):
    check_on_gpt(fw, mytorch, compiler, NAME)
