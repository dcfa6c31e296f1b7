"""Print a graph, and get your GPT's scores from one."""

import compiler
import numpy as np
from mytorch import GPT, Tensor, tensor


def standardise(x: Tensor) -> Tensor:
    centred = x - x.mean()
    return centred / (centred * centred).mean().sqrt()


graph = compiler.trace(standardise, tensor([1.0, 2.0, 6.0]))
print(f"standardise, from {graph.inputs} to {graph.outputs}:")
for op in graph.net.Proto().op:
    print(f"    {op.type}({', '.join(op.input)}) -> {', '.join(op.output)}")

model, random = GPT(50, 16, 32, 4, 2), np.random.default_rng(0)


def scores_of(tokens: Tensor) -> Tensor:
    print("    (Python runs, and is traced)")
    return model(tokens)


print("\nYour GPT, compiled:")
compiled = compiler.compile(scores_of)
for length in (8, 8, 12, 8):
    tokens = tensor(random.integers(0, 50, (1, length)))
    difference = np.abs(compiled(tokens).numpy() - model(tokens).numpy()).max()
    print(f"    for {length:2} new tokens, it differs from eager code by {difference}")

print("\nA branch on a value:")
try:
    compiler.compile(lambda x: x if x.sum().item() > 0 else -x)(tensor([1.0]))
except Exception as error:
    print(f"    {error}")
