"""Learn y = 2·x0 - 3·x1 + 1 from examples, with numpy alone."""

import numpy as np

x = np.random.default_rng(0).standard_normal((64, 2))
target = x @ [[2.0], [-3.0]] + 1
w, b = np.zeros((1, 2)), np.zeros(1)

for _ in range(100):
    y = x @ w.T + b  # forward: the loss is the mean of (y - target)² / 2
    y_grad = (y - target) / len(x)  # backward: derivatives, worked out on paper
    w_grad, b_grad = y_grad.T @ x, y_grad.sum(axis=0)
    w -= 0.1 * w_grad  # update
    b -= 0.1 * b_grad

print("w =", w.round(2), " b =", b.round(2))
