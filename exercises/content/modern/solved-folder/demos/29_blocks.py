"""Measure attention's memory as the text grows, and compile your GPT with every pass."""

import tracemalloc
from collections.abc import Callable
from typing import Any

import compiler
import numpy as np
from mytorch import GPT, Tensor, scaled_dot_product_attention, tensor


def peak(function: Callable[..., Any], *inputs: Tensor) -> float:
    """Return the most megabytes that a compiled function uses, once it has been traced."""
    function(*inputs)
    tracemalloc.start()
    function(*inputs)
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return megabytes


def attend(x: Tensor) -> Tensor:
    return scaled_dot_product_attention(x, x, x, is_causal=True)


random = np.random.default_rng(0)
plain = compiler.compile(attend, [compiler.share_memory])
blocked = compiler.compile(attend, [compiler.fuse_attention, compiler.share_memory])
print("tokens      plain    in blocks")
for length in (128, 256, 512, 1024):
    x = tensor(random.standard_normal((1, length, 16), np.float32))
    print(f"{length:6}{peak(plain, x):8.2f} MB{peak(blocked, x):10.2f} MB")
print("Twice the tokens take four times the memory, or in blocks at most twice.")

model, tokens = GPT(50, 512, 32, 4, 2), tensor(random.integers(0, 50, (1, 512)))
passes = [compiler.fold_constants, compiler.merge_repeats, compiler.fuse_attention, compiler.fuse]
traced, best = compiler.compile(model), compiler.compile(model, [*passes, compiler.share_memory])
print(f"\nYour GPT on 512 tokens takes {peak(traced, tokens):.1f} MB as it was traced,")
print(f"and {peak(best, tokens):.1f} MB after your passes.")
print(f"Its scores differ by {np.abs(best(tokens).numpy() - traced(tokens).numpy()).max():.0e}.")
