"""Train queries and keys to look two tokens back, and draw the weights of the attention."""

import numpy as np
from mytorch import Adam, Parameter, scaled_dot_product_attention, tensor

LENGTH, random = 8, np.random.default_rng(0)
q, k = (Parameter(tensor(random.standard_normal((LENGTH, 6), np.float32) / 4)) for _ in range(2))


def draw(title: str) -> None:
    # If the values are the rows of the identity matrix, the result is the weights themselves.
    identity = tensor(np.eye(LENGTH, dtype=np.float32))
    weights = scaled_dot_product_attention(q, k, identity, is_causal=True).numpy()
    print(f"{title}\n    key  {''.join(f'{j:5}' for j in range(LENGTH))}")
    for i, row in enumerate(weights):
        print(f"query {i}  {''.join(f'{w:5.0%}' if w >= 0.005 else '    .' for w in row)}")


draw("At first, each token takes about the mean of those that it may see.\n")
optimizer = Adam([q, k], lr=0.1)
for _ in range(150):
    values = random.standard_normal((LENGTH, 16), np.float32)
    wanted = values[np.maximum(np.arange(LENGTH) - 2, 0)]
    error = scaled_dot_product_attention(q, k, tensor(values), is_causal=True) - tensor(wanted)
    optimizer.zero_grad()
    (error * error).mean().backward()
    optimizer.step()
draw("\nAfter it has been trained to repeat the value from two tokens back:\n")
