"""Find where the memory goes, and what a long text would cost, without computing anything."""

import math
from collections import Counter

import compiler
import mycaffe
from measuring import TrainingStep

step = TrainingStep(blocks=2)
shapes = compiler.infer_shapes(step.forward, {x: mycaffe.BlobShape(x) for x in step.outside})
counts = Counter(shapes[op.output[0]] for op in step.forward.Proto().op)
print("The largest values in your GPT's forward pass, for 8 texts of 32 tokens:\n")
for shape in sorted(counts, key=math.prod, reverse=True)[:5]:
    print(f"    {counts[shape]:3} of the shape {shape!s:16}{4 * math.prod(shape):10,} bytes each")

net = mycaffe.Net("attention")
match = net.BatchMatMul(["q", "k"], "match", trans_b=1)
net.BatchMatMul([net.Softmax(match, "weights", axis=2), "v"], "y")
print("\nOne layer's attention, with 12 heads of 64 numbers:\n")
print("     tokens      the result     the weights     multiplications")
for length in (100, 1000, 10_000):
    shapes = compiler.infer_shapes(net, dict.fromkeys("qkv", (12, length, 64)))
    y, weights = (math.prod(shapes[name]) for name in ("y", "weights"))
    print(f"{length:11,}{4 * y / 1e6:13,.1f} MB{4 * weights / 1e6:13,.1f} MB{128 * weights:20.1e}")
