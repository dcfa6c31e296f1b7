"""loss = x·tanh(x) reads x twice."""

import numpy as np

from minicaffe import core, workspace
from minicaffe.op import describe

net = core.Net("fan_out")
net.Tanh("x", "t")
net.Mul(["x", "t"], "loss")
gradients = net.AddGradientOperators(["loss"])
for op in net.Proto().op:
    print(describe(op))

x = np.array([0.5])
workspace.FeedBlob("x", x)
workspace.RunNetOnce(net)
print("the net:     ", workspace.FetchBlob(gradients["x"]).round(6))
print("product rule:", (np.tanh(x) + x * (1 - np.tanh(x) ** 2)).round(6))
