"""Build LayerNorm from small operators, and let the builder derive its backward step."""

import mycaffe
import numpy as np

x = np.array([[1, 2, 4, 9], [0, -3, 1, 1]], np.float32)
dy = np.array([[1, 0, 0, 2], [0, 1, -1, 0]], np.float32)
net = mycaffe.Net("layer norm")


def row_means(name: str) -> str:
    return str(net.Scale(net.ReduceSum(name, f"{name}_sum", axes=[1]), f"{name}_mean", scale=1 / 4))


centred = net.Sub(["x", row_means("x")], "centred")
variance = row_means(net.Mul([centred, centred], "squares"))
epsilon = net.GivenTensorFill([], "epsilon", shape=[], values=[1e-5])
y = net.Div([centred, net.Sqrt(net.Add([variance, epsilon], "padded"), "std")], "y")
for op in net.Proto().op:
    print(f"    {op.type}({', '.join(op.input)}) -> {op.output[0]}")

gradient_of = net.AddGradientOperators([net.Mul([y, "dy"], "loss")])
mycaffe.FeedBlob("x", x)
mycaffe.FeedBlob("dy", dy)
mycaffe.RunNetOnce(net)
print(f"\nThe gradient of x, by your builder:\n{mycaffe.FetchBlob(gradient_of['x']).round(4)}")

n, std = mycaffe.FetchBlob("y"), mycaffe.FetchBlob("std")
by_hand = (dy - dy.mean(1, keepdims=True) - n * (dy * n).mean(1, keepdims=True)) / std
print(f"\nAnd by the formula of stage 15:\n{by_hand.round(4)}")
