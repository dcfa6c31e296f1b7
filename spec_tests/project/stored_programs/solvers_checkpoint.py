"""Stop after 10 of 20 steps and resume, with and without the optimizer's own state."""

import tempfile

import numpy as np

import minicaffe
from minicaffe import brew, core, model_helper, optimizer, workspace
from minicaffe.data import fashion_mnist

model = model_helper.ModelHelper("resumable")
brew.fc(model, "x", "y", dim_in=784, dim_out=10)
model.SoftmaxWithLoss(["y", "label"], ["softmax", "loss"])
model.AddGradientOperators(["loss"])
state = optimizer.build_sgd(model, 0.02, momentum=0.9).get_auxiliary_parameters()
everything = [*model.params, *state.local, *state.shared]
images, labels = fashion_mnist("test")


def start_afresh(folder: str) -> None:
    minicaffe.seed(0)
    workspace.ResetWorkspace(folder)
    workspace.FeedBlob("x", images[:100])
    workspace.FeedBlob("label", labels[:100])
    workspace.RunNetOnce(model.param_init_net)
    workspace.CreateNet(model.net)


with tempfile.TemporaryDirectory() as folder:
    start_afresh(folder)
    workspace.RunNet(model.net, 10)
    workspace.RunOperatorOnce(core.CreateOperator("Save", everything, [], db="step10.minidb"))
    workspace.RunNet(model.net, 10)
    unbroken = workspace.FetchBlob("y_w")

    for names in (model.params, everything):
        start_afresh(folder)
        workspace.RunOperatorOnce(core.CreateOperator("Load", [], names, db="step10.minidb"))
        workspace.RunNet(model.net, 10)
        print("loaded:", *names)
        print("  same weights at step 20:", np.array_equal(workspace.FetchBlob("y_w"), unbroken))
