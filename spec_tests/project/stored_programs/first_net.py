"""A first classifier. Gradients alone change nothing: it learns once an update is added."""

import numpy as np

from minicaffe import model_helper, workspace

# The class of each point is the position of the largest of its first four coordinates.
points = np.random.default_rng(0).standard_normal((64, 10)).astype(np.float32)
workspace.FeedBlob("data", points)
workspace.FeedBlob("label", points[:, :4].argmax(axis=1).astype(np.int32))

# A model is two nets: one fills the parameters, and the other uses them.
model = model_helper.ModelHelper(name="first net")
weights = model.param_init_net.XavierFill([], "weights", shape=[4, 10])
bias = model.param_init_net.ConstantFill([], "bias", shape=[4])
scores = model.net.FC(["data", weights, bias], "scores")
softmax, loss = model.net.SoftmaxWithLoss([scores, "label"], ["softmax", "loss"])
gradients = model.AddGradientOperators([loss])

workspace.RunNetOnce(model.param_init_net)
workspace.CreateNet(model.net)
workspace.RunNet(model.net)
print(f"loss at first: {workspace.FetchBlob(loss):.3f}")
workspace.RunNet(model.net, 200)
print(f"loss with no update: {workspace.FetchBlob(loss):.3f}")

# The update is one more operator for each parameter: p = 1·p - 0.5·gradient.
one = model.net.ConstantFill([], "one", shape=[1], value=1.0)
step = model.net.ConstantFill([], "step", shape=[1], value=-0.5)
for parameter in (weights, bias):
    model.net.WeightedSum([parameter, one, gradients[parameter], step], parameter)

workspace.CreateNet(model.net, overwrite=True)
workspace.RunNet(model.net, 200)
print(f"loss with an update: {workspace.FetchBlob(loss):.3f}")
