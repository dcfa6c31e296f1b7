"""Train the book's transformer on your framework, and read what it writes as it learns."""

import itertools

import attention  # noqa: F401 (importing it adds your operators to mycaffe)
import mycaffe
import numpy as np

from docs.examples.transformer import gpt, opticks

PROMPT = "The Rays of Light "

train, test = opticks.load()
sizes, losses = gpt.Sizes(vocabulary=len(opticks.ALPHABET)), []

net = mycaffe.Net("shown")
gpt.transformer(net, sizes)
print("The first block:")
for op in net.Proto().op:
    if op.output[0].startswith("block0/"):
        print(f"    {op.type}({', '.join(op.input)}) -> {op.output[0]}".replace("block0/", ""))
print()


def sample(length: int) -> str:
    tokens = gpt.write(mycaffe, sizes, opticks.encode(PROMPT))
    return PROMPT + opticks.decode(itertools.islice(tokens, length))


for step, loss in enumerate(gpt.train(mycaffe, sizes, train, steps=1000), start=1):
    losses.append(loss)
    if step in (1, 30, 100, 300, 600, 1000):
        print(f"step {step:4}  loss {np.mean(losses[-20:]):.2f}  {sample(40)}", flush=True)

print(f"\nOn text that it has not seen, its loss is {gpt.evaluate(mycaffe, sizes, test):.2f}.")
print(f"A trigram model's is {opticks.trigram_loss(train, test):.2f}.\n")
print(sample(300))
