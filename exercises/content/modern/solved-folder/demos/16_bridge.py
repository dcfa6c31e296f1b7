"""Rewrite a training net so that it reports on itself, without knowing what its operators do."""

from typing import Any

import mycaffe
import numpy as np
from numpy.typing import NDArray


def report(x: NDArray[Any], label: str) -> list[NDArray[Any]]:
    print(f"{label:48}{x.shape!s:10}{np.abs(x).mean():8.3f}")
    return []


mycaffe.RegisterOperator("Report", report)

net = mycaffe.Net("classifier")
hidden = net.Relu(net.FC(["x", "w", "b"], "a"), "h")
net.SoftmaxWithLoss([hidden, "labels"], ["p", "loss"])
net.AddGradientOperators(["loss"])

ops = []
for op in net.Proto().op:
    ops.append(op)
    ops += [mycaffe.CreateOperator("Report", y, [], label=f"{op.type} -> {y}") for y in op.output]

random = np.random.default_rng(0)
for name, shape in {"x": (5, 8), "w": (3, 8), "b": (3,)}.items():
    mycaffe.FeedBlob(name, random.standard_normal(shape, np.float32))
mycaffe.FeedBlob("labels", np.array([0, 2, 1, 1, 0], np.int32))
print(f"{'':48}{'shape':10}mean size")
mycaffe.RunNetOnce(mycaffe.NetFromOps("talkative", ops))
