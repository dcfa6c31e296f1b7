"""Train a small convolutional net to tell ten kinds of clothing apart."""

import numpy as np

import minicaffe
from minicaffe import brew, model_helper, optimizer, workspace
from minicaffe.data import fashion_mnist

minicaffe.seed(0)
model = model_helper.ModelHelper("clothes")
small = ("GaussianFill", {"std": 0.01})
brew.conv(model, "x", "conv", 1, 12, kernel=7, stride=2, weight_init=small)  # (N, 12, 11, 11)
brew.relu(model, "conv", "conv")
brew.max_pool(model, "conv", "pool", kernel=3, stride=2)  # (N, 12, 5, 5)
brew.fc(model, "pool", "scores", dim_in=12 * 5 * 5, dim_out=10)
model.SoftmaxWithLoss(["scores", "label"], ["softmax", "loss"])
forward = model.net.Clone("forward")
model.AddGradientOperators(["loss"])
optimizer.build_sgd(model, 0.05, momentum=0.9, policy="poly", power=1, max_iter=400)

workspace.RunNetOnce(model.param_init_net)
workspace.CreateNet(model.net, input_blobs=["x", "label"])
first_filters, losses = workspace.FetchBlob("conv_w"), []
images, labels = fashion_mnist("train")
for batch in np.random.default_rng(0).integers(len(images), size=(400, 32)):
    workspace.FeedBlob("x", images[batch])
    workspace.FeedBlob("label", labels[batch])
    workspace.RunNet(model.net)
    losses.append(float(workspace.FetchBlob("loss")))

images, labels = fashion_mnist("test")
workspace.FeedBlob("x", images)
workspace.FeedBlob("label", labels)
workspace.RunNetOnce(forward)
right = workspace.FetchBlob("scores").argmax(axis=1) == labels
print(f"right on {right.mean():.0%} of {len(right)} images that it was not trained on")
