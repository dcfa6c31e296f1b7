"""Send a gradient back through many layers, with and without a shortcut round each."""

import mycaffe
import numpy as np


def gradient_through(layers: int, shortcuts: bool) -> float:
    net, x = mycaffe.Net("deep"), "x"
    for n in range(layers):
        y = net.Sigmoid(x, f"sigmoid{n}")
        x = net.Sum([x, y], f"sum{n}") if shortcuts else y  # a shortcut reads x a second time
    gradient_of = net.AddGradientOperators([x])
    mycaffe.FeedBlob("x", np.array([0.5], np.float32))
    mycaffe.RunNetOnce(net)
    return float(mycaffe.FetchBlob(gradient_of["x"])[0])


print("The gradient that reaches the input:\n\nlayers   in a chain   with shortcuts")
for layers in (1, 2, 5, 10, 20):
    print(
        f"{layers:6}{gradient_through(layers, False):13.1e}{gradient_through(layers, True):17.2f}"
    )
print("\nA sigmoid's slope is at most 0.25, and a chain multiplies those slopes.")
print("A shortcut adds a part whose slope is 1.")
