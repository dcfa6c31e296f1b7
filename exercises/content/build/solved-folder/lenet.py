"""LeNet and its training loop, on the framework in mycaffe.py."""

import mycaffe
import numpy as np
from numpy.typing import NDArray

# An image shrinks from 28 to 24, 12, 8 and then 4 pixels a side, so 16 · 4 · 4 values reach fc3.
WEIGHTS = {"conv1": [8, 1, 5, 5], "conv2": [16, 8, 5, 5], "fc3": [120, 256], "fc4": [10, 120]}
RATES = [0.004] * 4 + [0.001] * 2  # one for each epoch
BATCH = 32


def predict_net() -> mycaffe.Net:
    """Return a new net that computes "scores" from "data"."""
    net = mycaffe.Net("lenet")
    x = "data"
    for layer in ("conv1", "conv2"):
        x = net.Conv([x, f"{layer}_w", f"{layer}_b"], layer, kernel=5)
        x = net.MaxPool(x, f"{layer}_pooled", kernel=2, stride=2)
        x = net.Relu(x, f"{layer}_relu")
    x = net.FC([x, "fc3_w", "fc3_b"], "fc3")
    x = net.Relu(x, x)
    net.FC([x, "fc4_w", "fc4_b"], "scores")
    return net


def train(images: NDArray[np.float32], labels: NDArray[np.int32]) -> None:
    """Leave trained parameters in the current workspace."""
    init, net = mycaffe.Net("init"), predict_net()
    params = []
    for layer, shape in WEIGHTS.items():
        params.append(init.XavierFill([], f"{layer}_w", shape=shape))
        params.append(init.ConstantFill([], f"{layer}_b", shape=shape[:1]))

    net.SoftmaxWithLoss(["scores", "label"], ["probabilities", "loss"])
    gradient_of = net.AddGradientOperators(["loss"])
    for param in params:
        state = [param, *(init.ConstantFill(param, f"{param}_{mean}") for mean in "mv")]
        net.Adam([*state, gradient_of[param], "rate", "steps"], state)
    net.Iter("steps", "steps")

    def feed(chosen: NDArray[np.int64], rate: float) -> None:
        mycaffe.FeedBlob("data", images[chosen])
        mycaffe.FeedBlob("label", labels[chosen])
        mycaffe.FeedBlob("rate", np.array([-rate], np.float32))  # Adam adds its step

    mycaffe.RunNetOnce(init)
    mycaffe.FeedBlob("steps", np.zeros(1, np.int64))
    feed(np.arange(BATCH), 0)  # CreateNet wants every input to exist
    mycaffe.CreateNet(net)

    random = np.random.default_rng(0)
    for epoch, rate in enumerate(RATES, start=1):
        losses = []
        for chosen in np.array_split(random.permutation(len(images)), len(images) // BATCH):
            feed(chosen, rate)
            mycaffe.RunNet(net.Proto().name)
            losses.append(mycaffe.FetchBlob("loss"))
        print(f"epoch {epoch}: loss {np.mean(losses):.3f}")
