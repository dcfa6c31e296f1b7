"""Train a model that decides for itself how many times to use a layer."""

import clothes
import numpy as np
from mytorch import Adam, Linear, Module, Tensor, cross_entropy, no_grad, tensor


class Thinker(Module):
    def __init__(self) -> None:
        super().__init__()
        self.look, self.think, self.answer = Linear(784, 48), Linear(48, 48), Linear(48, 10)
        self.turns = 0

    def forward(self, x: Tensor) -> Tensor:
        h, self.turns = self.look(x).relu(), 0
        while True:
            h, self.turns = h + self.think(h).tanh(), self.turns + 1
            scores = self.answer(h)
            lead = np.diff(np.sort(scores.numpy())[:, -2:]).mean()  # of the best over the next
            if lead > 2 or self.turns == 4:
                return scores


model = Thinker()
for name, parameter in model.named_parameters():
    print(f"{name:16}{parameter.shape}")
print()

images, labels = clothes.load("train")
optimizer, random = Adam(model.parameters(), lr=0.003), np.random.default_rng(0)
for step in range(301):
    batch = random.integers(0, len(images), 64)
    loss = cross_entropy(model(tensor(images[batch].reshape(64, -1))), tensor(labels[batch]))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 50 == 0:
        print(f"step {step:3}   loss {loss.item():.2f}   turns of the loop: {model.turns}")

images, labels = clothes.load("test")
with no_grad():
    guesses = model(tensor(images.reshape(len(images), -1))).numpy().argmax(axis=1)
print(f"\nIt gets {np.mean(guesses == labels):.0%} of the test pictures right.")
