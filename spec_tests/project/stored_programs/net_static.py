"""Write a net, ask about it, turn it into bytes, and only then run it."""

import numpy as np

from minicaffe import core, workspace
from minicaffe.proto.caffe2_pb2 import NetDef

net = core.Net("small")
h = net.FC(["x", "w", "b"], "h")
y = h.Relu([], "y")
print(net.Proto())
print(repr(y), "and the workspace has", workspace.Blobs())

shapes, _ = workspace.InferShapesAndTypes([net], {"x": [1_000_000, 3], "w": [2, 3], "b": [2]})
print("for a million rows, y would be", shapes["y"])

data = net.Proto().SerializeToString()
workspace.FeedBlob("x", np.array([[1, 2, 3]], np.float32))
workspace.FeedBlob("w", np.array([[1, 1, 1], [-1, 0, 0]], np.float32))
workspace.FeedBlob("b", np.zeros(2, np.float32))
workspace.RunNetOnce(NetDef.FromString(data))
print(f"from {len(data)} bytes, y =", workspace.FetchBlob("y"))
