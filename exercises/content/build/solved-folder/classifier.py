"""A classifier of clothes in plain numpy, with its backward pass written by hand."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Params = dict[str, Array]


def scores(params: Params, x: Array) -> Array:
    """Return one row of class scores for each row of x."""
    hidden = np.maximum(x @ params["w1"].T + params["b1"], 0)
    result: Array = hidden @ params["w2"].T + params["b2"]
    return result


def loss_and_gradients(params: Params, x: Array, labels: Array) -> tuple[float, Params]:
    """Return the mean loss of a batch, and its gradient with respect to each parameter."""
    rows = np.arange(len(x))

    # Forward. The backward pass needs h and p, so they are kept.
    h = np.maximum(x @ params["w1"].T + params["b1"], 0)
    s = h @ params["w2"].T + params["b2"]
    s = s - s.max(axis=1, keepdims=True)  # changes no probability, and keeps exp from overflowing
    log_p = s - np.log(np.exp(s).sum(axis=1, keepdims=True))
    loss = -log_p[rows, labels].mean()

    # Backward: the same steps, from the last to the first.
    ds = np.exp(log_p)
    ds[rows, labels] -= 1
    ds /= len(x)
    dh = ds @ params["w2"]
    da = dh * (h > 0)
    return float(loss), {"w1": da.T @ x, "b1": da.sum(axis=0), "w2": ds.T @ h, "b2": ds.sum(axis=0)}


def train(x: Array, labels: Array) -> Params:
    """Learn the parameters by stochastic gradient descent."""
    random = np.random.default_rng(0)
    inputs, hidden, classes, batch = x.shape[1], 64, 10, 50
    params = {
        "w1": random.normal(0, inputs**-0.5, (hidden, inputs)).astype(np.float32),
        "b1": np.zeros(hidden, np.float32),
        "w2": random.normal(0, hidden**-0.5, (classes, hidden)).astype(np.float32),
        "b2": np.zeros(classes, np.float32),
    }
    for _ in range(10):
        for chosen in np.array_split(random.permutation(len(x)), len(x) // batch):
            _, gradients = loss_and_gradients(params, x[chosen], labels[chosen])
            for name in params:
                params[name] -= 0.1 * gradients[name]
    return params
