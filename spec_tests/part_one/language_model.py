"""A transformer in plain numpy and float64, one head and one token at a time."""

import numpy as np

from spec_tests.part_one.formulas import gelu, layer_norm, softmax_with_loss


def random_parameters(shapes):
    """No bias is 0 and no factor is 1, so that none can be left out unnoticed."""
    random = np.random.default_rng(15)
    return {name: random.normal(0, 0.5, shape).astype(np.float32) for name, shape in shapes.items()}


def scores_of(parameters, sizes, tokens):
    """Return, for each token of one text, the scores of what follows it."""
    p = {name: np.asarray(value, np.float64) for name, value in parameters.items()}

    def linear(x, name):
        return x @ p[f"{name}_w"].T + p[f"{name}_b"]

    def norm(x, name):
        return layer_norm(x, p[f"{name}_w"], p[f"{name}_b"])[0]

    def attend(q, k, v):
        rows = []
        for t in range(len(q)):
            weights = np.exp(k[: t + 1] @ q[t] / np.sqrt(q.shape[1]))
            rows.append(weights @ v[: t + 1] / weights.sum())
        return np.array(rows)

    x = p["token_table"][tokens] + p["position_table"][: len(tokens)]
    for b in (f"block{number}/" for number in range(sizes.blocks)):
        h = norm(x, b + "norm1")
        parts = [np.hsplit(linear(h, b + name), sizes.heads) for name in ("query", "key", "value")]
        x = x + linear(np.hstack([attend(*head) for head in zip(*parts)]), b + "out")
        x = x + linear(gelu(linear(norm(x, b + "norm2"), b + "up"))[0], b + "down")
    return norm(x, "norm") @ p["token_table"].T + p["scores_b"]


def loss_of(parameters, sizes, windows):
    """Return the mean loss of guessing each token of some texts from those before it."""
    scores = np.vstack([scores_of(parameters, sizes, window[:-1]) for window in windows])
    return softmax_with_loss(scores, windows[:, 1:].ravel())[1]
