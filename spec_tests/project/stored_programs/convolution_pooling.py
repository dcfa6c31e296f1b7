"""Max pooling and its gradient. The right-hand window has a tie."""

import numpy as np

from minicaffe import core, workspace

workspace.FeedBlob("x", np.array([[[[1.0, 3, 7, 7], [2, 0, 4, 5]]]]))
for convention in ("caffe2", "caffe"):
    net = core.Net("pool")
    net.MaxPool("x", "y", kernel=2, stride=2, convention=convention)
    net.AddGradientOperators(["y"])
    workspace.RunNetOnce(net)
    y, x_grad = workspace.FetchBlobs(["y", "x_grad"])
    print(f"{convention:6}  y = {y[0, 0].tolist()}  x_grad = {x_grad[0, 0].tolist()}")
