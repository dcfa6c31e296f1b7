"""Train your GPT on Newton's Opticks, and read what it writes as it learns."""

import math
from typing import Any

import numpy as np
from mytorch import GPT, Adam, Tensor, cross_entropy, no_grad, tensor

from docs.examples.transformer import gpt, opticks

STEPS, CONTEXT, LETTERS = 500, 12, len(opticks.ALPHABET)
train, test = opticks.load()
model, random = GPT(LETTERS, CONTEXT, 48, 4, 1), np.random.default_rng(0)
print(f"It has {sum(math.prod(p.shape) for p in model.parameters()):,} parameters.\n")


def loss_on(text: Any, batch: int) -> Tensor:
    windows = text[random.integers(0, len(text) - CONTEXT, (batch, 1)) + np.arange(CONTEXT + 1)]
    scores = model(tensor(windows[:, :-1]))
    return cross_entropy(scores.reshape(-1, LETTERS), tensor(windows[:, 1:].ravel()))


def write(length: int) -> str:
    tokens = opticks.encode("The Rays of ").tolist()
    for _ in range(length):
        scores = model(tensor(np.array([tokens[-CONTEXT:]])))
        tokens.append(gpt.choose(scores.numpy()[0, -1], 0.6, random))
    return opticks.decode(tokens)


optimizer = Adam(model.parameters(), lr=0.004)
for step in range(STEPS + 1):
    if step % (STEPS // 5) == 0:
        with no_grad():
            print(f"step {step:4}  loss {loss_on(test, 200).item():.2f}  {write(50)}", flush=True)
    optimizer.zero_grad()
    loss_on(train, 32).backward()
    optimizer.step()

print("\nThe losses are on pages that it has not seen. Raise STEPS, and it goes on improving.")
