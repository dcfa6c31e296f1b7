"""Have your builder write the backward pass of three layers, and train them."""

import clothes
import mycaffe
import numpy as np

init, net = mycaffe.Net("init"), mycaffe.Net("three layers")
x, params = "data", []
for n, shape in enumerate([[64, 784], [32, 64], [10, 32]], start=1):
    w, b = (
        init.XavierFill([], f"w{n}", shape=shape),
        init.ConstantFill([], f"b{n}", shape=shape[:1]),
    )
    params += [w, b]
    x = net.FC([x, w, b], f"a{n}")
    if n < 3:
        x = net.Relu(x, f"h{n}")
net.SoftmaxWithLoss([x, "labels"], ["p", "loss"])

given = len(net.Proto().op)
gradient_of = net.AddGradientOperators(["loss"])
for number, op in enumerate(net.Proto().op):
    if number == given:
        print("\nYour builder added:")
    print(f"{op.type}({', '.join(op.input)}) -> {', '.join(op.output)}")
print()

images, labels = clothes.load("train")
mycaffe.RunNetOnce(init)
for epoch in range(1, 7):
    losses = []
    for start in range(0, len(images), 50):
        mycaffe.FeedBlob("data", images[start : start + 50])
        mycaffe.FeedBlob("labels", labels[start : start + 50])
        mycaffe.RunNetOnce(net)
        losses.append(mycaffe.FetchBlob("loss"))
        for name in params:
            step = 0.1 * mycaffe.FetchBlob(gradient_of[name])
            mycaffe.FeedBlob(name, mycaffe.FetchBlob(name) - step)
    print(f"epoch {epoch}: loss {np.mean(losses):.2f}", "#" * round(30 * float(np.mean(losses))))
