"""Given, for the compiler's demos: a training step of your GPT, and ways to measure a net."""

import math
from collections.abc import Sequence
from typing import Any

import compiler
import mycaffe
import mytorch
import numpy as np


class TrainingStep:
    """The loss of a small GPT and its parameters' gradients, as one net in single assignment."""

    def __init__(self, blocks: int) -> None:
        model = mytorch.GPT(20, 32, 16, 2, blocks)
        text = np.random.default_rng(0).integers(0, 20, (8, 33))
        arrays = text[:, :-1], text[:, 1:].ravel()

        def loss(tokens: Any, labels: Any) -> Any:
            return mytorch.cross_entropy(model(tokens).reshape(-1, 20), labels)

        self.graph = compiler.trace(loss, *map(mytorch.tensor, arrays))
        for name, array in zip(self.graph.inputs, arrays, strict=True):
            mycaffe.FeedBlob(name, array)
        net, self.loss = self.graph.net, self.graph.outputs[0]
        self.forward = mycaffe.NetFromOps("forward", list(net.Proto().op))
        self.outside = outside(net)
        gradient_of = net.AddGradientOperators([self.loss])
        self.outputs = [self.loss, *(gradient_of[x] for x in self.outside if x in gradient_of)]
        self.net = compiler.single_assignment(net, self.outputs)


def outside(net: mycaffe.Net) -> list[str]:
    """Return the blobs that a net reads and does not write."""
    ops = net.Proto().op
    return sorted({x for op in ops for x in op.input} - {y for op in ops for y in op.output})


def size(name: str) -> int:
    """Return a blob's bytes, at four for each number."""
    return 4 * math.prod(mycaffe.BlobShape(name)) if mycaffe.HasBlob(name) else 0


def memory(net: mycaffe.Net) -> list[int]:
    """Run a net, and return the bytes that its own blobs hold after each operator."""
    sizes: dict[str, int] = {}
    totals = []
    for op in net.Proto().op:
        mycaffe.RunOperatorOnce(op)
        sizes |= {name: size(name) for name in [*op.output, *sizes.keys() & set(op.input)]}
        totals.append(sum(sizes.values()))
    for name in sizes:
        mycaffe.DeleteBlob(name)
    return totals


def moved(net: mycaffe.Net) -> int:
    """Run a net, and return the bytes that its operators read and wrote."""
    mycaffe.RunNetOnce(net)
    return sum(size(name) for op in net.Proto().op for name in {*op.input, *op.output})


def draw(title: str, totals: Sequence[int], top: int) -> None:
    """Plot memory from the first operator to the last. Twelve rows stand for `top` bytes."""
    heights = [12 * part.max() / top for part in np.array_split(np.array(totals), 64)]
    print(f"\n{title}: the peak is {max(totals) / 1e6:.1f} MB")
    for row in reversed(range(math.ceil(max(heights) - 0.1))):
        cells = ("#" if h > row + 0.6 else "." if h > row + 0.1 else " " for h in heights)
        band = f"{row * top / 12e6:4.1f} to {(row + 1) * top / 12e6:4.1f}"
        print(f"{band} |{''.join(cells)}".rstrip())
    print(f"{'MB':>12} +{' the operators, in order ':-^64}")
