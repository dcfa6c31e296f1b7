"""A small classifier, before and after AddGradientOperators."""

from minicaffe import core
from minicaffe.op import describe

net = core.Net("classifier")
net.FC(["x", "w", "b"], "h")
net.Sigmoid("h", "scores")
net.SoftmaxWithLoss(["scores", "label"], ["softmax", "loss"])

gradients = net.AddGradientOperators(["loss"])
for index, op in enumerate(net.Proto().op):
    print(index, describe(op))
print("the gradient of w is in", gradients["w"])
