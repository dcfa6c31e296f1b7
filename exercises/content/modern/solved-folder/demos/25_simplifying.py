"""Count the operators in one training step of your GPT, after each pass."""

import compiler
import mycaffe
import numpy as np
from measuring import TrainingStep

step = TrainingStep(blocks=2)
net = step.net
mycaffe.RunNetOnce(net)
before = [mycaffe.FetchBlob(name) for name in step.outputs]

print(f"{'as traced, with its backward pass':36}{len(net.Proto().op):4} operators")
for name in ("remove_unused", "fold_constants", "merge_repeats"):
    net = getattr(compiler, name)(net, step.outputs)
    print(f"{'after ' + name:36}{len(net.Proto().op):4} operators")

for name in step.outputs:
    mycaffe.DeleteBlob(name)
mycaffe.RunNetOnce(net)
pairs = zip(step.outputs, before, strict=True)
change = max(np.abs(mycaffe.FetchBlob(name) - old).max() for name, old in pairs)
print(f"\nThe largest change in the loss and the {len(before) - 1} gradients is {change}.")
