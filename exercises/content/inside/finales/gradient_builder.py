"""Your builder differentiates a net in which the blobs h, w and b are each read twice."""

import numpy as np

from minicaffe import core, workspace
from minicaffe.errors import GradientError
from minicaffe.gradient_checker import finite_differences
from minicaffe.op import describe
from minicaffe.typemeta import Array

net = core.Net("shortcut")
net.Relu(net.FC(["x", "w", "b"], "h"), "h")
net.FC(["h", "w", "b"], "branch")
net.Sum(["h", "branch"], "scores")
net.SoftmaxWithLoss(["scores", "label"], ["p", "loss"])
written = len(net.Proto().op)
gradients = net.AddGradientOperators(["loss"])
for index, op in enumerate(net.Proto().op):
    print({0: "The net:\n", written: "\nWhat your builder added:\n"}.get(index, ""), end="")
    print(f"  {describe(op)}")

rng = np.random.default_rng(1)
workspace.FeedBlob("x", rng.standard_normal((5, 3)))
workspace.FeedBlob("b", rng.standard_normal(3))
workspace.FeedBlob("label", np.array([0, 2, 1, 1, 0], np.int32))


def loss(w: Array) -> float:
    workspace.FeedBlob("w", w)
    workspace.RunNetOnce(net)
    return float(workspace.FetchBlob("loss"))


w = rng.standard_normal((3, 3))
nudged = finite_differences(loss, w, 1e-6)
loss(w)
difference = np.abs(workspace.FetchBlob(gradients["w"]) - nudged).max()
print(f"\nw is read twice, and the sum of its two parts is in {gradients['w']}.")
print(f"That differs from finite differences by at most {difference:.0e}.")

careless = core.Net("careless")
careless.Relu(careless.Tanh("x", "y"), "y")
try:
    careless.AddGradientOperators(["y"])
except GradientError as error:
    print(f"\nTanh(x) -> y and then Relu(y) -> y is refused:\n  {error}")
