"""Plot the memory of one training step of your GPT, as it falls twice."""

import compiler
from measuring import TrainingStep, draw, memory

step = TrainingStep(blocks=4)
net = compiler.remove_unused(step.net, step.outputs)
again = compiler.recompute(net, step.outputs, step.loss)

kept = memory(net)
draw("Keeping every blob", kept, max(kept))
draw("After share_memory", memory(compiler.share_memory(net, step.outputs)), max(kept))
draw("With recompute before it", memory(compiler.share_memory(again, step.outputs)), max(kept))
print(f"\nThe price: {len(again.Proto().op)} operators in place of {len(net.Proto().op)}.")
