"""Plot the memory of one training step of your GPT, from its first operator to its last."""

import compiler
from measuring import TrainingStep, draw, memory

step = TrainingStep(blocks=4)
net = compiler.remove_unused(step.net, step.outputs)
kept = memory(net)
draw("Keeping every blob", kept, max(kept))
draw("After share_memory", memory(compiler.share_memory(net, step.outputs)), max(kept))
print("\nThe summit is where the backward pass begins.")
