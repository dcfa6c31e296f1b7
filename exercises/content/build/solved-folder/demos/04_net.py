"""Build the classifier of stage 1 as two nets, and run it with random weights."""

import clothes
import mycaffe

init = mycaffe.Net("init")
init.XavierFill([], "w1", shape=[64, 784])
init.ConstantFill([], "b1", shape=[64])
init.XavierFill([], "w2", shape=[10, 64])
init.ConstantFill([], "b2", shape=[10])

net = mycaffe.Net("classifier")
a = net.FC(["data", "w1", "b1"], "a")
h = net.Relu(a, "h")
s = net.FC([h, "w2", "b2"], "s")
net.SoftmaxWithLoss([s, "labels"], ["p", "loss"])

images, labels = clothes.load("test")
mycaffe.FeedBlob("data", images[:100])
mycaffe.FeedBlob("labels", labels[:100])
mycaffe.RunNetOnce(init)
mycaffe.CreateNet(net)
mycaffe.RunNet(net.Proto().name)

for op in [*init.Proto().op, *net.Proto().op]:
    line = f"{op.type}({', '.join(op.input)}) -> {', '.join(op.output)}"
    print(f"{line:42}", *(mycaffe.FetchBlob(name).shape for name in op.output))
print("\nThe first picture's probabilities:", *(f"{p:.2f}" for p in mycaffe.FetchBlob("p")[0]))
print(f"The loss: {mycaffe.FetchBlob('loss').item():.2f}")
