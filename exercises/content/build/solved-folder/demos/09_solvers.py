"""Race three solvers on the classifier. Each run of a net is one whole step of training."""

import clothes
import mycaffe
import numpy as np

RATES = {"SGD": -0.02, "momentum": 0.02, "Adam": -0.002}
SHAPES = {"w1": [64, 784], "b1": [64], "w2": [10, 64], "b2": [10]}
images, labels = clothes.load("train")


def build(solver: str) -> tuple[mycaffe.Net, mycaffe.Net]:
    """Return the init net and the training net."""
    init, net = mycaffe.Net("init"), mycaffe.Net(solver)
    h = net.Relu(net.FC(["data", "w1", "b1"], "h"), "h")
    net.SoftmaxWithLoss([net.FC([h, "w2", "b2"], "s"), "labels"], ["p", "loss"])
    gradient_of = net.AddGradientOperators(["loss"])

    one = init.ConstantFill([], "one", shape=[1], value=1.0)
    rate = init.ConstantFill([], "rate", shape=[1], value=RATES[solver])
    for w, shape in SHAPES.items():
        (init.XavierFill if len(shape) > 1 else init.ConstantFill)([], w, shape=shape)
        g, m, v = gradient_of[w], init.ConstantFill(w, f"{w}_m"), init.ConstantFill(w, f"{w}_v")
        if solver == "SGD":
            net.WeightedSum([w, one, g, rate], w)
        elif solver == "momentum":
            net.MomentumSGDUpdate([g, v, rate, w], [g, v, w], momentum=0.9)
        else:
            net.Adam([w, m, v, g, rate, "steps"], [w, m, v])
    net.Iter("steps", "steps")
    return init, net


def feed_batch(start: int) -> None:
    mycaffe.FeedBlob("data", images[start : start + 50])
    mycaffe.FeedBlob("labels", labels[start : start + 50])


for solver in RATES:
    mycaffe.SwitchWorkspace(solver, True)
    init, net = build(solver)
    mycaffe.RunNetOnce(init)
    mycaffe.FeedBlob("steps", np.zeros(1, np.int64))
    feed_batch(0)  # CreateNet wants every input to exist
    mycaffe.CreateNet(net)
    print(solver)
    for epoch in range(1, 5):
        losses = []
        for start in range(0, len(images), 50):
            feed_batch(start)
            mycaffe.RunNet(net.Proto().name)
            losses.append(mycaffe.FetchBlob("loss"))
        loss = float(np.mean(losses))
        print(f"  epoch {epoch}: loss {loss:.2f}", "#" * round(30 * loss))
