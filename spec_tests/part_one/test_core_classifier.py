"""Stage 1: a classifier in plain numpy. It uses no framework, so only ours is tested."""

import numpy as np
import pytest

from spec_tests.part_one.expecting import expect, expect_close, expect_equal, show, trying
from spec_tests.part_one.formulas import evaluate, ints, numbers, sample, slopes, step

pytestmark = [pytest.mark.spec("CORE-1"), pytest.mark.ours]
FILE = "classifier.py"
MODEL = [
    step("FC", "x w1 b1", "a"),
    step("Relu", "a", "h"),
    step("FC", "h w2 b2", "s"),
    step("SoftmaxWithLoss", "s labels", "p loss"),
]
CALL = "loss_and_gradients(params, x, labels)"


def example(factor=1, labels=(2, 0, 1, 2, 2)):
    params = numbers(3, w1=(4, 2), b1=4, w2=(3, 4), b2=3)
    params["w2"] *= factor
    x, labels = numbers(4, x=(5, 2))["x"], ints(*labels)
    inputs = {name: value.copy() for name, value in {**params, "x": x, "labels": labels}.items()}
    return params, x, labels, inputs


def on_the_way(param, inputs):
    """Show the gradient that a parameter's is made from, for the learner to compare with theirs."""
    blob, later_steps = ("s", MODEL[3:]) if param.endswith("2") else ("a", MODEL[1:])
    slope = slopes(
        lambda values: evaluate(later_steps, values)["loss"], evaluate(MODEL, inputs), blob
    )
    return f"Print your d{blob}, which should be\n{show(slope)}"


def test_the_scores_follow_the_formula(answer):
    params, x, _, inputs = example()
    for rows in (5, 1):
        with trying("scores(params, x)", {**params, "x": x[:rows]}):
            expect_close(answer.scores(params, x[:rows]), evaluate(MODEL, inputs)["s"][:rows], "s")


def test_the_loss_is_the_mean_over_the_batch(answer):
    params, x, labels, inputs = example()
    with trying(CALL, inputs):
        loss, _ = answer.loss_and_gradients(params, x, labels)
        expect_close(loss, evaluate(MODEL, inputs)["loss"], "loss")


def test_huge_scores_give_a_finite_loss_and_gradients(answer):
    params, x, labels, inputs = example(factor=1000)
    with trying(CALL, inputs), np.errstate(all="ignore"):
        loss, gradients = answer.loss_and_gradients(params, x, labels)
        note = 'See "Keeping exp in range" in the text.'
        expect_close(loss, evaluate(MODEL, inputs)["loss"], "loss", note)
        for name, value in gradients.items():
            expect(np.isfinite(value).all(), f"a finite gradient of {name}", show(value), note)


def check_gradients(answer, params, x, labels, inputs):
    with trying(CALL, inputs):
        _, gradients = answer.loss_and_gradients(params, x, labels)
        for name in ("b2", "w2", "b1", "w1"):  # in the order of the backward pass
            expect(name in gradients, f"a gradient under the key {name!r}", repr(list(gradients)))
            slope = slopes(lambda values: evaluate(MODEL, values)["loss"], inputs, name)
            expect_close(
                gradients[name], slope, f"the gradient of {name}", on_the_way(name, inputs)
            )
        note = "Only `train` may change the parameters."
        expect_equal(sorted(params), ["b1", "b2", "w1", "w2"], "sorted(params)", note)
        for name, value in params.items():
            expect_close(value, inputs[name], name, note)


def test_the_gradients_are_the_slopes_of_the_loss(answer):
    check_gradients(answer, *example())


def test_a_batch_need_not_have_every_class(answer):
    check_gradients(answer, *example(labels=(1, 0, 1, 1, 0)))


def test_it_learns_to_tell_clothes_apart(answer):
    (images, labels), (new_images, new_labels) = sample("train"), sample("test")
    with trying("train(x, labels) on 4,000 pictures, then scores on 1,000 others"):
        params = answer.train(images.reshape(-1, 784), labels)
        guesses = np.argmax(answer.scores(params, new_images.reshape(-1, 784)), axis=1)
        accuracy = np.mean(guesses == new_labels)
        note = "Print the loss as it trains. It should start near 2.3 and fall to about 0.5."
        expect(accuracy >= 0.75, "an accuracy of 0.75 or more", f"{accuracy:.3f}", note, "train")
