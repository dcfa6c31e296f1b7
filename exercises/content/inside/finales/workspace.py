"""Heat spreads along a rod: one net sets things up, and another is run over and over."""

import numpy as np

from minicaffe import core, workspace

LENGTH = 64

# At each step, each place keeps half of its heat and gives a quarter to each neighbour.
spread = np.eye(LENGTH) / 2 + np.eye(LENGTH, k=1) / 4 + np.eye(LENGTH, k=-1) / 4
init = core.Net("init")
init.GivenTensorFill([], "spread", shape=[LENGTH, LENGTH], values=spread)
init.ConstantFill([], "zeros", shape=[LENGTH], value=0.0)
step = core.Net("step")
step.FC(["heat", "spread", "zeros"], "next")
step.Copy("next", "heat")

workspace.RunNetOnce(init)
workspace.CreateNet(step, input_blobs=["heat"])
heat = np.zeros((1, LENGTH), np.float32)
heat[0, 14:20] = heat[0, 38:50] = 1
workspace.FeedBlob("heat", heat)

steps = 0
for more in (0, 1, 2, 4, 8, 16, 32, 64, 128, 256):
    workspace.RunNet(step, more)
    steps += more
    rod = "".join(" .:-=+*#%@"[int(value * 9.99)] for value in workspace.FetchBlob("heat")[0])
    print(f"after {steps:>3} steps  |{rod}|")
print(f"\nThe workspace has the blobs {workspace.Blobs()} and the nets {workspace.Nets()}.")
