"""Differentiate through a `while` and an `if`, which no net could hold."""

import math

from mytorch import Tensor, tensor

print("A square root by Newton's method. Its slope should be 1 / (2 × the root).\n")
print("       x   turns       root      slope   should be")
for number in (2.0, 100.0, 12345.0):
    x = tensor(number, requires_grad=True)
    root, turns = x, 0
    while abs((root * root / x).item() - 1) > 1e-6:
        root, turns = (root + x / root) / 2, turns + 1
    root.backward()
    assert x.grad is not None
    exact = 0.5 / math.sqrt(number)
    print(f"{number:8.0f}{turns:8}{root.item():11.4f}{x.grad.item():11.5f}{exact:12.5f}")


def model(x: Tensor, left: Tensor, right: Tensor) -> Tensor:
    if x.item() < 0:
        return left * x
    return right * x * x


print("\nA model with an `if` learns -3x on the left of zero, and 2x² on the right.\n")
values = [0.0, 0.0]
for step in range(41):
    weights = [tensor(value, requires_grad=True) for value in values]
    for point in (-1.0, -0.5, 0.5, 1.0):  # each takes its own branch, and the gradients add up
        error = model(tensor(point), *weights) - (-3 * point if point < 0 else 2 * point**2)
        (error * error).backward()
    if step % 10 == 0:
        print(f"step {step:2}   left = {values[0]:6.3f}   right = {values[1]:6.3f}")
    values = [(w - 0.05 * w.grad).item() for w in weights if w.grad is not None]
