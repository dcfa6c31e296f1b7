"""Blobs, an operator and a net: the three things that every other program is made of."""

import numpy as np

from minicaffe import core, workspace

# A workspace holds blobs by name. Arrays are copied in, and copied out.
workspace.FeedBlob("x", np.array([[-1, 2, -3], [4, -5, 6]], dtype=np.float32))

# An operator is a description, and making one computes nothing.
relu = core.CreateOperator("Relu", ["x"], ["positive"])
print(relu)
workspace.RunOperatorOnce(relu)
print("positive:", workspace.FetchBlob("positive").tolist())

# A net is a list of such descriptions. Each call appends one, and returns its output's name.
net = core.Net("row sums")
weights = net.ConstantFill([], "weights", shape=[1, 3], value=1.0)
bias = net.ConstantFill([], "bias", shape=[1], value=0.5)
net.FC(["positive", weights, bias], "sums")

# CreateNet turns the descriptions into operators, once. RunNet runs them, as often as you like.
workspace.CreateNet(net)
workspace.RunNet(net)
print("sums:", workspace.FetchBlob("sums").tolist())

# Another workspace shares nothing with the first.
workspace.SwitchWorkspace("scratch", create_if_missing=True)
print("blobs in scratch:", workspace.Blobs())
workspace.SwitchWorkspace("default")
print("blobs in default:", sorted(workspace.Blobs()))
