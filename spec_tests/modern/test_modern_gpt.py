"""Stage 22: a whole GPT, whose backward pass nobody writes."""

import numpy as np
import pytest

from docs.examples.transformer import gpt, opticks
from docs.examples.transformer.eager_gpt2 import eager_name
from spec_tests.modern.eager import check_function, check_module, expect_tensor, set_parameters
from spec_tests.modern.formulas import numbers
from spec_tests.part_one import language_model
from spec_tests.part_one.expecting import expect, expect_close, trying
from spec_tests.part_one.formulas import gelu

pytestmark = pytest.mark.spec("MODERN-22")
PEER = "torch"
SIZES = gpt.Sizes(vocabulary=7, context=5, width=6, heads=2, blocks=2)


def test_embedding(mytorch):
    def formula(values):
        return np.float64(values["weight"])[values["x"]]

    inputs = {"x": np.array([[2, 0, 2], [1, 3, 2]]), **numbers(weight=(4, 2))}
    module = mytorch.Embedding(4, 2)
    check_module(mytorch, "Embedding(4, 2)", module, formula, inputs, blame="Embedding")


def test_layer_norm(mytorch):
    def formula(values):
        x = np.float64(values["x"])
        n = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return n * values["weight"] + values["bias"]

    with trying("LayerNorm(2) as it starts, on [[0.0, 0.01]]"):
        x = np.array([[0, 0.01]], np.float32)
        y, note = mytorch.LayerNorm(2)(mytorch.tensor(x)), "0.00001 is added before the root."
        expect_tensor(y, formula({"x": x, "weight": 1, "bias": 0}), "y", note, "LayerNorm.forward")
    inputs, module = numbers(x=(2, 2, 4), weight=4, bias=4), mytorch.LayerNorm(4)
    check_module(mytorch, "LayerNorm(4)", module, formula, inputs, blame="LayerNorm")


def test_layer_norm_of_a_row_that_is_far_from_zero(mytorch):
    with trying("LayerNorm(2) as it starts, on [[10000.0, 10002.0]]"):
        y = mytorch.LayerNorm(2)(mytorch.tensor([[10000.0, 10002.0]]))
        note = "Subtract the mean before you square. float32 keeps only seven digits of x × x."
        expect_tensor(y, [[-1, 1]], "y", note, "LayerNorm.forward")


def test_gelu(mytorch):
    check_function(
        mytorch,
        "y = gelu(x)",
        lambda tensors: mytorch.gelu(tensors["x"]),
        lambda values: gelu(np.float64(values["x"]))[0],
        numbers(x=(2, 4)),
        blame="gelu",
    )


def test_the_scores_and_the_gradients_of_a_gpt(mytorch):
    values = language_model.random_parameters(gpt.parameter_shapes(SIZES))
    values["scores_b"][:] = 0
    names = {name: eager_name(name) for name in values if name != "scores_b"}
    text = np.random.default_rng(22).integers(0, 7, (2, 5))
    with trying(f"GPT{tuple(SIZES)}(tokens), with random parameters", {"tokens": text[:, :-1]}):
        model = mytorch.GPT(*SIZES)
        own = set_parameters(mytorch, model, {names[name]: values[name] for name in names}, "GPT")
        scores = model(mytorch.tensor(text[:, :-1]))
        expected = [language_model.scores_of(values, SIZES, row) for row in text[:, :-1]]
        note = "Compare with the text line by line: the positions, both shortcuts, the last norm."
        expect_tensor(scores, np.array(expected), "scores", note, "GPT.forward")
        mytorch.cross_entropy(scores.reshape(-1, 7), mytorch.tensor(text[:, 1:].ravel())).backward()
        # One slope for each parameter, along a random direction, costs two runs of the formula.
        for name, ours in names.items():
            way = np.random.default_rng(0).normal(size=values[name].shape)
            nudged = ({**values, name: values[name] + h * way} for h in (1e-6, -1e-6))
            up, down = (language_model.loss_of(one, SIZES, text) for one in nudged)
            note, what = "Is a value taken out with numpy() or detach()?", f"the slope of {ours}"
            expect(
                own[ours].grad is not None, f"a gradient for {ours}", "None", note, "GPT.forward"
            )
            got = np.sum(own[ours].grad.numpy() * way)
            expect_close(got, (up - down) / 2e-6, what, note, "GPT.forward", tolerance=2e-3)


def test_it_begins_to_learn_the_opticks(mytorch):
    train, test = (tokens.astype(np.int64) for tokens in opticks.load())
    random, letters = np.random.default_rng(0), len(opticks.ALPHABET)

    def loss_on(text, batch):
        windows = text[random.integers(0, len(text) - 5, (batch, 1)) + np.arange(5)]
        scores = model(mytorch.tensor(windows[:, :-1])).reshape(-1, letters)
        return mytorch.cross_entropy(scores, mytorch.tensor(windows[:, 1:].ravel()))

    with trying(f"GPT({letters}, 4, 32, 2, 1), trained by Adam with lr=0.005 on 100 batches of 64"):
        model = mytorch.GPT(letters, 4, 32, 2, 1)
        first, note = loss_on(test, 64).item(), "Both tables start with a spread of 0.02."
        spreads = [float(one.weight.numpy().std()) for one in (model.tokens, model.positions)]
        is_small = all(0.01 < spread < 0.04 for spread in spreads)
        expect(is_small, "tables whose std() is near 0.02", str(spreads), note, "GPT")
        expected = f"a first loss near log {letters} = {np.log(letters):.2f}"
        expect(abs(first - np.log(letters)) < 0.2, expected, f"{first:.2f}", note, "GPT")
        optimizer = mytorch.Adam(model.parameters(), lr=0.005)
        for _ in range(100):
            optimizer.zero_grad()
            loss_on(train, 64).backward()
            optimizer.step()
        last, note = loss_on(test, 512).item(), "Knowing only how common each letter is gives 3.0."
        expect(last < 2.85, "a loss under 2.85 on unseen text", f"{last:.2f}", note, "GPT")
