"""Which operators must wait for which."""

import numpy as np

from minicaffe import core, workspace
from minicaffe.net import dependencies
from minicaffe.op import describe

net = core.Net("branches")
net.Scale("x", "a", scale=2.0)
net.Relu("a", "left")
net.Tanh("a", "right")
net.Scale("x", "a", scale=10.0)  # uses the name "a" again
net.Sum(["left", "right", "a"], "y")

for index, waits_for in enumerate(dependencies(net.Proto().op)):
    print(f"{index}  {describe(net.Proto().op[index]):26} waits for {sorted(waits_for)}")

workspace.FeedBlob("x", np.array([-1, 1], np.float32))
for net_type in ("simple", "dag"):
    net.Proto().type = net_type
    workspace.RunNetOnce(net)
    print(f"{net_type:6}", workspace.FetchBlob("y").round(3))
