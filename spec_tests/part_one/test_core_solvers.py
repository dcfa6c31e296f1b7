"""Stage 9: SGD, momentum and Adam, as operators."""

import numpy as np
import pytest

from spec_tests.part_one.driving import create, expect_results, expect_untouched, feed, make_net
from spec_tests.part_one.expecting import expect_close, trying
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


def test_iter_counts(fw):
    check(fw, step("Iter", "steps", "steps"), {"steps": np.array([41], np.int64)}, {"steps": [42]})


def test_adam(fw):
    fresh = {**numbers(w=3, g=3), "m": floats(0, 0, 0), "v": floats(0, 0, 0)}
    later = {**numbers(1, w=3, g=3, m=3), "v": floats(0.2, 0.9, 0.4)}
    tiny = {**fresh, "g": floats(0, 1e-4, -1e-3)}  # epsilon matters only to gradients this small
    chosen = {"beta1": 0.5, "beta2": 0.75, "epsilon": 0.25}
    for state, done, arguments in [
        (fresh, 0, {}),
        (later, 4, {}),
        (later, 1, chosen),
        (tiny, 0, {}),
    ]:
        settings = {"beta1": 0.9, "beta2": 0.999, "epsilon": 1e-5, **arguments}
        (beta1, beta2, epsilon), t = settings.values(), done + 1
        m = beta1 * state["m"] + (1 - beta1) * state["g"]
        v = beta2 * state["v"] + (1 - beta2) * state["g"] ** 2
        w = state["w"] - 0.1 * (1 - beta2**t) ** 0.5 / (1 - beta1**t) * m / (v**0.5 + epsilon)
        inputs = {**state, "rate": floats(-0.1), "steps": np.array([done], np.int64)}
        one = step("Adam", "w m v g rate steps", "w m v", **arguments)
        check(fw, one, inputs, {"m": m, "v": v, "w": w}, f"t is steps + 1, which is {t} here.")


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
