"""Give your builder nets that reuse a name, and compare its gradients with measured ones."""

import mycaffe
import numpy as np

NETS = [
    [("Mul", ["x", "x"], "h"), ("Sigmoid", ["h"], "h")],
    [("Mul", ["x", "x"], "h"), ("Sum", ["h", "x"], "h"), ("Relu", ["h"], "h")],
    [("Sigmoid", ["x"], "h"), ("Sum", ["h", "x"], "h")],
    [("Sum", ["x", "x"], "h"), ("Mul", ["h", "x"], "h")],
]


def run(net: mycaffe.Net, x: float, result: str) -> float:
    mycaffe.FeedBlob("x", np.array([x], np.float32))
    mycaffe.RunNetOnce(net)
    return float(mycaffe.FetchBlob(result)[0])


for steps in NETS:
    net = mycaffe.Net("example")
    for op_type, inputs, output in steps:
        getattr(net, op_type)(inputs, output)
        print(f"{op_type}({', '.join(inputs)}) -> {output}")
    measured = (run(net, 1.01, "h") - run(net, 0.99, "h")) / 0.02
    try:
        gradient_of = net.AddGradientOperators(["h"])
    except Exception as error:
        print(f"    refused: {error}\n")
    else:
        computed = run(net, 1, gradient_of["x"])
        print(f"    at x = 1, your gradient is {computed:.3f} and nudging gives {measured:.3f}\n")
