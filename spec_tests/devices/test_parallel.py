"""Stage 34: a ring all-reduce, and a pass that puts it into a training net."""

import math

import numpy as np
import pytest

from spec_tests.devices.measuring import expect_at_most, normal
from spec_tests.part_one.driving import describe, feed, listing, make_net
from spec_tests.part_one.expecting import expect, expect_close, expect_equal, expect_float32, trying
from spec_tests.part_one.formulas import evaluate, floats, ints, numbers, slopes, step

pytestmark = pytest.mark.spec("DEV-5")

PLAIN = [step("FC", "x w b", "scores"), step("SoftmaxWithLoss", "scores labels", "p loss")]
SHARED = [step("FC", "x w b", "h"), step("FC", "h w b", "scores"), PLAIN[1]]
START = {**numbers(1, w=(3, 3), b=3), "rate": floats(0.1), "down": floats(-0.1), "one": floats(1)}
START |= {"w_velocity": 0 * START["w"], "b_velocity": 0 * START["b"], "half": floats(0.5)}
PLACE = (
    "Each AllReduce belongs after its gradient is complete and before it is used. Look for the "
    "first operator that writes the parameter, and go back from there."
)
RING = "In a ring each rank sends 2 (size - 1) pieces, each about 1 / size of the array."


def most_bytes(size, *lengths):
    return sum(2 * (size - 1) * math.ceil(length / size) * 4 for length in lengths)


def check_all_reduce(parallel, ranks, size, shape):
    arrays = [np.round(4 * x) for x in normal(size, *[shape] * size)]
    shown = {f"rank {rank}": array for rank, array in enumerate(arrays)}
    with trying(f"all_reduce on {size} ranks, each with an array of the shape {shape}", shown):
        given = [array.copy() for array in arrays]
        outcomes = ranks.run(lambda rank, size: parallel.all_reduce(rank, size, given[rank]), size)
        for rank, outcome in enumerate(outcomes):
            what, blame = f"the result on rank {rank}", "all_reduce"
            expect_close(outcome.result, np.sum(arrays, axis=0), what, blame=blame)
            expect_float32(outcome.result, what)
            kept = "Pieces that numpy has split off share their array's memory, so += changes it."
            expect_close(given[rank], arrays[rank], f"rank {rank}'s array afterwards", kept, blame)
    return outcomes


def test_every_rank_gets_the_sum(parallel, ranks):
    for size, shape in [(2, (4,)), (3, (6,)), (4, (8,)), (5, (5,)), (1, (3,))]:
        check_all_reduce(parallel, ranks, size, shape)


def test_an_array_of_any_shape(parallel, ranks):
    for size, shape in [(3, (7,)), (4, (2, 5)), (4, (2,)), (3, (1, 2, 4))]:
        check_all_reduce(parallel, ranks, size, shape)


def test_an_array_may_be_a_transposed_view(parallel, ranks):
    x = floats([1, 2, 3], [4, 5, 6])
    note = "A transpose does not lie row by row in memory. array.ravel() still reads it row by row."
    with trying("all_reduce on 2 ranks, each with x.T", {"x": x}):
        for outcome in ranks.run(lambda rank, size: parallel.all_reduce(rank, size, x.copy().T), 2):
            expect_close(outcome.result, 2 * x.T, "the result", note, "all_reduce")


def test_the_sum_has_the_dtype_of_the_arrays(parallel, ranks):
    for x in [ints(1, 2, 3), np.array([0.1, 0.2, 0.3])]:
        with trying(f"all_reduce on 2 ranks, each with x, whose dtype is {x.dtype}", {"x": x}):
            for outcome in ranks.run(lambda *place, x=x: parallel.all_reduce(*place, x.copy()), 2):
                expect_close(outcome.result, 2 * x, "the result", blame="all_reduce")
                got = np.asarray(outcome.result).dtype.name
                expect_equal(got, x.dtype.name, "the result's dtype", blame="all_reduce")


def test_no_rank_sends_more_than_twice_its_array(parallel, ranks):
    for size in (3, 4, 8):
        outcomes = check_all_reduce(parallel, ranks, size, (2, 601))
        with trying(f"all_reduce on {size} ranks, each with 1,202 numbers, which are 4,808 bytes"):
            for rank, outcome in enumerate(outcomes):
                what = f"bytes to be sent by rank {rank}"
                expect_at_most(outcome.bytes_sent, most_bytes(size, 1202), what, RING, "all_reduce")
            # No rank can learn the sum from less than a whole array.
            total, least = sum(outcome.bytes_sent for outcome in outcomes), size * 4808
            note = "The ranks share no variables. They may learn of each other only by messages."
            expect(total >= least, f"at least {least:,} bytes in all", f"{total:,}", note)


def plain_update(net, name, gradient):
    net.WeightedSum([name, "one", gradient, "down"], [name])


def update_in_two_operators(net, name, gradient):
    net.WeightedSum([f"{name}_velocity", "half", gradient, "rate"], [f"{name}_velocity"])
    net.Sub([name, f"{name}_velocity"], [name])


def update_that_overwrites_the_gradient(net, name, gradient):
    blobs = [gradient, f"{name}_velocity", "rate", name]
    net.MomentumSGDUpdate(blobs, [*blobs[:2], name], momentum=0.5)


def update_and_then_shrink(net, name, gradient):
    update_that_overwrites_the_gradient(net, name, gradient)
    net.Scale([name], [name], scale=0.9)


def on_one_machine(steps, batch, momentum, shrink):
    """Return the parameters after two steps on the whole batch."""
    blobs, velocities = {**START, **batch}, {"w": 0, "b": 0}
    for _ in range(2):
        for name in velocities:
            gradient = slopes(lambda values: evaluate(steps, values)["loss"], blobs, name)
            velocities[name] = momentum * velocities[name] + 0.1 * gradient
        blobs |= {name: shrink * (blobs[name] - velocity) for name, velocity in velocities.items()}
    return {name: blobs[name] for name in velocities}


def check_training(fw, parallel, ranks, steps, update, momentum=0.5, size=3, shrink=1):
    batch = {
        "x": numbers(2, x=(12, 3))["x"] / 4,
        "labels": ints(2, 0, 1, 1, 0, 0, 2, 1, 2, 2, 0, 2),
    }
    net = make_net(fw, steps)
    gradient_of = net.AddGradientOperators(["loss"])
    gradients = {name: gradient_of[name] for name in ("w", "b")}
    for name, gradient in gradients.items():
        update(net, name, gradient)
    before = describe(net.Proto().op)

    def program(rank, size):
        feed(fw, {**START, **{name: np.split(x, size)[rank] for name, x in batch.items()}})
        for _ in range(2):
            yield from parallel.run_net(rank, size, new)
        return {name: fw.FetchBlob(name) for name in gradients}

    with trying(f"data_parallel(net, {gradients}) and two steps on {size} ranks, for\n{before}"):
        new = parallel.data_parallel(net, dict(gradients))
        after = describe(net.Proto().op)
        expect(after == before, "the old net to be left as it was", after, blame="data_parallel")
        note = f"Your new net is:\n{describe(new.Proto().op)}"
        found = sum(op.type == "AllReduce" for op in new.Proto().op)
        expect(found > 0, "operators of the type AllReduce", "none", note, "data_parallel")
        expected = on_one_machine(steps, batch, momentum, shrink)
        for rank, outcome in enumerate(ranks.run(program, size)):
            for name, value in expected.items():
                what = f"on rank {rank}, as on one machine with the whole batch, {name}"
                expect_close(outcome.result[name], value, what, f"{PLACE}\n{note}", "data_parallel")
            what, once = f"bytes to be sent by rank {rank}", f"Send each gradient once.\n{note}"
            most = 2 * most_bytes(size, 9, 3)
            expect_at_most(outcome.bytes_sent, most, what, once, "data_parallel")


def test_run_net_gives_every_rank_the_mean(fw, parallel, ranks):
    steps = [
        step("Scale", "x", "g", scale=2.0),
        step("AllReduce", "g", "g"),
        step("Relu", "g", "y"),
    ]
    x = numbers(x=(3, 2, 2))["x"]

    def program(rank, size):
        fw.FeedBlob("x", x[rank])
        yield from parallel.run_net(rank, size, net)
        return fw.FetchBlob("y")

    with trying(f"run_net on 3 ranks, for\n{listing(steps)}", {"x on each rank": x}):
        net = make_net(fw, steps)
        for rank, outcome in enumerate(ranks.run(program, 3)):
            expected = np.maximum(2 * x.mean(axis=0), 0)
            expect_close(outcome.result, expected, f"y on rank {rank}", blame="run_net")
            expect_float32(outcome.result, "y")


def test_the_ranks_train_as_one_machine_would(fw, parallel, ranks):
    for size in (2, 3, 1):
        check_training(fw, parallel, ranks, PLAIN, plain_update, 0, size)


def test_a_parameter_that_is_read_twice(fw, parallel, ranks):
    check_training(fw, parallel, ranks, SHARED, plain_update, 0)


def test_updates_with_momentum(fw, parallel, ranks):
    check_training(fw, parallel, ranks, PLAIN, update_in_two_operators)
    check_training(fw, parallel, ranks, SHARED, update_that_overwrites_the_gradient)


def test_a_parameter_that_is_written_twice(fw, parallel, ranks):
    check_training(fw, parallel, ranks, PLAIN, update_and_then_shrink, shrink=0.9)
