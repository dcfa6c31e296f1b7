"""Stage 9: SGD, momentum and Adam, as operators."""

import numpy as np
import pytest

from spec_tests.part_one.driving import (
    create,
    expect_results,
    expect_untouched,
    feed,
    listing,
    make_net,
)
from spec_tests.part_one.expecting import expect_close, expect_equal, trying
from spec_tests.part_one.formulas import floats, numbers, step

pytestmark = pytest.mark.spec("CORE-9")


def check(fw, one, inputs, expected, note=""):
    with trying(str(one), inputs):
        feed(fw, inputs)
        fw.RunOperatorOnce(create(fw, one))
        expect_results(fw, expected, note)
        expect_untouched(fw, inputs, one.outputs)


def test_weighted_sum(fw):
    v = {**numbers(w=(2, 3), g=(2, 3)), "one": floats(1), "rate": floats(-0.1)}
    check(fw, step("WeightedSum", "w one g rate", "w"), v, {"w": v["w"] - 0.1 * v["g"]})
    v = {**numbers(a=2, b=2, c=2), "p": floats(2), "q": floats(-3), "r": floats(0.5)}
    y = 2 * v["a"] - 3 * v["b"] + 0.5 * v["c"]
    check(fw, step("WeightedSum", "a p b q c r", "y"), v, {"y": y})


def test_momentum(fw):
    v = {**numbers(g=3, velocity=3, w=3), "rate": floats(0.1)}
    for arguments in ({"momentum": 0.9}, {}):
        one = step("MomentumSGDUpdate", "g velocity rate w", "g velocity w", **arguments)
        new = arguments.get("momentum", 0) * v["velocity"] + 0.1 * v["g"]
        check(fw, one, v, {"velocity": new, "w": v["w"] - new, "g": new})


def test_an_update_changes_no_blob_but_its_outputs(fw):
    v = {**numbers(g=3, w=3, m=3), "v": floats(0.2, 0.9, 0.4), "rate": floats(-0.1)}
    check(fw, step("MomentumSGDUpdate", "g m rate w", "step m2 w2"), v, {"step": -0.1 * v["g"]})
    one, steps = step("Adam", "w m v g rate steps", "w2 m2 v2"), np.array([0], np.int64)
    check(fw, one, {**v, "steps": steps}, {"m2": 0.9 * v["m"] + 0.1 * v["g"]})


def test_iter_counts(fw):
    check(fw, step("Iter", "steps", "steps"), {"steps": np.array([41], np.int64)}, {"steps": [42]})
    with trying("Iter(steps) -> steps, for an int64"):
        expect_equal(fw.FetchBlob("steps").dtype.name, "int64", "the dtype of steps")


def adam(w, m, v, g, t, beta1=0.9, beta2=0.999, epsilon=1e-5):
    """Return Adam's outputs for a rate of -0.1, and the w that each common slip would give."""
    m, v = beta1 * m + (1 - beta1) * g, beta2 * v + (1 - beta2) * g**2
    correction, divisor = (1 - beta2**t) ** 0.5 / (1 - beta1**t), v**0.5 + epsilon
    slips = {
        "The correction is missing.": w - 0.1 * m / divisor,
        "Add epsilon after the square root.": w - 0.1 * correction * m / (v + epsilon) ** 0.5,
        "The rate is negative, so Adam adds its step.": w + 0.1 * correction * m / divisor,
    }
    return {"m": m, "v": v, "w": w - 0.1 * correction * m / divisor}, slips


def check_adam(fw, state, done, **arguments):
    expected, slips = adam(**state, t=done + 1, **arguments)
    inputs = {**state, "rate": floats(-0.1), "steps": np.array([done], np.int64)}
    one = step("Adam", "w m v g rate steps", "w m v", **arguments)
    with trying(str(one), inputs):
        feed(fw, inputs)
        fw.RunOperatorOnce(create(fw, one))
        expect_results(fw, {name: expected[name] for name in "mv"})
        got = fw.FetchBlob("w")
        known = (note for note, w in slips.items() if np.allclose(got, w, rtol=1e-5))
        other = f"Compare your correction (t is {done + 1} here) and epsilon with the text's."
        expect_results(fw, expected, next(known, other))
        expect_untouched(fw, inputs, one.outputs)


def test_adam(fw):
    fresh = {**numbers(w=3, g=3), "m": floats(0, 0, 0), "v": floats(0, 0, 0)}
    later = {**numbers(1, w=3, g=3, m=3), "v": floats(0.2, 0.9, 0.4)}
    tiny = {**fresh, "g": floats(0, 1e-4, -1e-3)}  # epsilon matters only to gradients this small
    check_adam(fw, fresh, 0)
    check_adam(fw, later, 4)
    check_adam(fw, later, 1, beta1=0.5, beta2=0.75, epsilon=0.25)
    check_adam(fw, tiny, 0)


def test_one_net_does_a_whole_step_of_training(fw):
    inputs = {"w": floats(4, -8), "one": floats(1), "rate": floats(-0.25)}
    calls = 'AddGradientOperators(["loss"])\nWeightedSum(w, one, the gradient of w, rate) -> w'
    with trying(f"Mul(w, w) -> loss\n{calls}\nRunNet(name, 3)", inputs):
        net = make_net(fw, [step("Mul", "w w", "loss")])
        gradient_of = net.AddGradientOperators(["loss"])
        net.WeightedSum(["w", "one", gradient_of["w"], "rate"], ["w"])
        feed(fw, inputs)
        fw.CreateNet(net)
        fw.RunNet(net.Proto().name, 3)
        expect_close(fw.FetchBlob("w"), floats(0.5, -1), "w", "Each step should halve w.")


def test_the_rate_and_the_count_are_read_at_each_step(fw):
    steps = [
        step("MomentumSGDUpdate", "g velocity rate w", "g velocity w"),
        step("Adam", "u m v g rate steps", "u m v"),
    ]
    net = make_net(fw, steps)
    for rate, done in [(0.5, 0), (-0.1, 7)]:
        state = {**numbers(w=3, u=3, g=3, m=3, velocity=3), "v": floats(0.2, 0.9, 0.4)}
        inputs = {**state, "rate": floats(rate), "steps": np.array([done], np.int64)}
        feed(fw, inputs)
        fw.RunNetOnce(net)
    with trying(f"{listing(steps)}\nrun for the second time, with another rate and count", inputs):
        moved = -0.1 * state["g"]
        after, _ = adam(state["u"], state["m"], state["v"], moved, t=8)
        expect_results(fw, {"w": state["w"] - moved, "u": after["w"]})
