"""Three solvers on one small net, and a run that is stopped and resumed."""

import tempfile

import numpy as np

import minicaffe
from minicaffe import brew, core, optimizer, workspace
from minicaffe.data import fashion_mnist
from minicaffe.model_helper import ModelHelper

images, labels = fashion_mnist("train")


def create(solver: str, folder: str) -> ModelHelper:
    """Build a net that trains itself, and saves all its state every 100 steps."""
    minicaffe.seed(0)
    workspace.ResetWorkspace(folder)
    model = ModelHelper(solver)
    hidden = brew.relu(model, brew.fc(model, "x", "hidden", 784, 32), "hidden")
    model.SoftmaxWithLoss([brew.fc(model, hidden, "scores", 32, 10), "label"], ["p", "loss"])
    model.AddGradientOperators(["loss"])
    if solver == "Adam":
        built = optimizer.build_adam(model, 0.005)
    else:
        momentum = 0.9 if solver == "momentum" else 0.0
        built = optimizer.build_sgd(model, 0.03, momentum, policy="inv", gamma=0.001, power=0.75)
    state = ["optimizer_iteration", *model.params, *built.get_auxiliary_parameters().local]
    model.net.Checkpoint(state, [], db="step_%d", every=100)
    workspace.RunNetOnce(model.param_init_net)
    workspace.CreateNet(model.net, input_blobs=["x", "label"])
    return model


def train(model: ModelHelper, steps: range) -> list[float]:
    losses = []
    for step in steps:
        batch = np.random.default_rng(step).choice(len(images), 64)
        workspace.FeedBlob("x", images[batch])
        workspace.FeedBlob("label", labels[batch])
        workspace.RunNet(model.net)
        losses.append(float(workspace.FetchBlob("loss")))
    return losses


with tempfile.TemporaryDirectory() as folder:
    for solver in ("SGD", "momentum", "Adam"):
        means = np.reshape(train(create(solver, folder), range(200)), (4, 50)).mean(axis=1)
        for index, loss in enumerate(means):
            name, bar = "" if index else solver, "#" * round(30 * loss)
            print(f"{name:<10}to step {50 * index + 50:>3}  loss {loss:.2f}  {bar}")
    unbroken = workspace.FetchBlob("scores_w")

    model = create("Adam", folder)
    workspace.RunOperatorOnce(core.CreateOperator("Load", [], [], db="step_100", load_all=True))
    train(model, range(100, 200))
    same = np.array_equal(workspace.FetchBlob("scores_w"), unbroken)
    print(f"\nResumed from the checkpoint at step 100, Adam ends with the same weights: {same}.")
