"""Describe an operator, and then run it."""

import numpy as np

from minicaffe import core, workspace

op = core.CreateOperator("LeakyRelu", ["x"], ["y"], alpha=0.5)
print(op)

workspace.FeedBlob("x", np.array([-2, 0, 3], np.float32))
print("before:", workspace.Blobs())
workspace.RunOperatorOnce(op)
print("after: ", workspace.Blobs(), workspace.FetchBlob("y"))
