"""Read the code that your compiler writes, and count the bytes that it saves."""

import compiler
import mycaffe
import numpy as np
from measuring import TrainingStep, moved
from mytorch import gelu, tensor

x = np.linspace(-3, 3, 250_000, dtype=np.float32)
graph = compiler.trace(gelu, tensor(x))
mycaffe.FeedBlob(graph.inputs[0], x)
for op in compiler.fuse(graph.net, graph.outputs).Proto().op:
    if op.type == "Fused":
        print(f"gelu is one function of {len(op.input)} inputs, x and the constants:")
        for number, formula in enumerate(mycaffe.Arguments(op)["formulas"], start=len(op.input)):
            print(f"    v{number} = {formula}")

step = TrainingStep(blocks=2)
nets = {
    "gelu, of 1 MB": (graph.net, graph.outputs),
    "your GPT, forward": (step.forward, [step.loss]),
    "a training step": (compiler.remove_unused(step.net, step.outputs), step.outputs),
}
print(f"\n{'':20}{'operators':>14}{'MB moved':>18}")
for title, (net, outputs) in nets.items():
    fused = compiler.fuse(net, outputs)
    counts = f"{len(net.Proto().op):7} ->{len(fused.Proto().op):4}"
    print(f"{title:20}{counts}{moved(net) / 1e6:10.1f} ->{moved(fused) / 1e6:5.1f}")
print("\nTraining gains less: a value that a backward step reads must exist whole.")
