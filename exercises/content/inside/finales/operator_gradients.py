"""Write a backward pass by hand, check it by finite differences, and train a net with it."""

import numpy as np

from minicaffe import core, workspace
from minicaffe.data import fashion_mnist
from minicaffe.gradient_checker import finite_differences
from minicaffe.math_functions import caffe_axpy
from minicaffe.typemeta import Array

net = core.Net("by hand")
net.FC(["x", "w1", "b1"], "h")
net.Relu("h", "h")
net.FC(["h", "w2", "b2"], "scores")
net.SoftmaxWithLoss(["scores", "label"], ["p", "loss"])
net.SoftmaxWithLossGradient(["scores", "label", "p", "one"], "d_scores")
net.FCGradient(["h", "w2", "d_scores"], ["d_w2", "d_b2", "d_h"])
net.ReluGradient(["h", "d_h"], "d_h")
net.FCGradient(["x", "w1", "d_h"], ["d_w1", "d_b1"])

rng = np.random.default_rng(0)
shapes = {"w1": (32, 784), "b1": (32,), "w2": (10, 32), "b2": (10,)}
weights = {name: rng.normal(0, 0.05, shape) for name, shape in shapes.items()}
images, labels = fashion_mnist("train")


def run(x: Array, label: Array, **changed: Array) -> float:
    """Run both passes, in float64, and return the loss."""
    blobs = {"x": x.astype(np.float64), "label": label, "one": np.array(1.0), **weights, **changed}
    for name, value in blobs.items():
        workspace.FeedBlob(name, value)
    workspace.RunNetOnce(net)
    return float(workspace.FetchBlob("loss"))


nudged = finite_differences(lambda b1: run(images[:8], labels[:8], b1=b1), weights["b1"], 1e-6)
run(images[:8], labels[:8])
print("The first layer's bias gradient")
print("  by finite differences:", nudged[:5].round(6))
print("  by your operators:    ", workspace.FetchBlob("d_b1")[:5].round(6), end="\n\n")

for step in range(401):
    batch = rng.choice(len(images), 64)
    loss = run(images[batch], labels[batch])
    for name, value in weights.items():
        caffe_axpy(value.size, -0.1, workspace.FetchBlob(f"d_{name}"), value)
    if step % 40 == 0:
        print(f"step {step:>3}  loss {loss:.2f}  {'#' * round(25 * loss)}")

tests, answers = fashion_mnist("test")
run(tests, answers)
right = np.mean(workspace.FetchBlob("scores").argmax(axis=1) == answers)
print(f"\nIt gets {right:.0%} of 1,000 new pictures right.")
print("The backward pass here was written by hand. The next chapter builds it automatically.")
