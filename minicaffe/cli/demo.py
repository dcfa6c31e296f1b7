"""`minicaffe demo`: build LeNet, train it on pictures of clothes, and test it on others."""

import argparse
from pathlib import Path

import numpy as np

import minicaffe
from minicaffe import brew, core, optimizer, workspace
from minicaffe.cli import options
from minicaffe.cli.progress import Progress
from minicaffe.data import fashion_mnist
from minicaffe.errors import FileError
from minicaffe.formats.files import check_output
from minicaffe.model_helper import ModelHelper

BATCH = 64


def lenet(model: ModelHelper) -> None:
    """Add the layers that turn "data", of shape (N, 1, 28, 28), into ten "scores" an image."""
    # Nothing learns from the gradient of the images, so it is not computed.
    x = brew.conv(model, "data", "conv1", 1, 20, kernel=5, no_gradient_to_input=True)
    x = brew.max_pool(model, x, "pool1", kernel=2, stride=2)  # (N, 20, 12, 12)
    x = brew.conv(model, x, "conv2", 20, 50, kernel=5)
    x = brew.max_pool(model, x, "pool2", kernel=2, stride=2)  # (N, 50, 4, 4)
    x = brew.fc(model, x, "ip1", 50 * 4 * 4, 500)
    x = brew.relu(model, x, x)
    brew.fc(model, x, "scores", 500, 10)


def training_model(iterations: int) -> ModelHelper:
    """Build one net that is a whole step: forward, backward and update."""
    model = ModelHelper("train")
    lenet(model)
    _, loss = model.SoftmaxWithLoss(["scores", "label"], ["softmax", "loss"])
    model.AddGradientOperators([loss])
    # The rate falls in a straight line from 0.03 to 0.
    optimizer.build_sgd(model, 0.03, momentum=0.9, policy="poly", power=1, max_iter=iterations)
    return model


def train(model: ModelHelper, iterations: int, seed: int) -> None:
    """Make the parameters, then feed a random batch and run the net, over and over."""
    images, labels = fashion_mnist("train")
    rng = np.random.default_rng(seed)
    workspace.RunNetOnce(model.param_init_net)
    workspace.CreateNet(model.net, input_blobs=["data", "label"])
    with Progress("training", iterations) as bar:
        for step in range(1, iterations + 1):
            batch = rng.choice(len(images), BATCH, replace=False)
            workspace.FeedBlob("data", images[batch])
            workspace.FeedBlob("label", labels[batch])
            workspace.RunNet(model.net)
            if step % 10 == 0 or step == iterations:
                status = f"loss {workspace.FetchBlob('loss'):.3f}"
                bar.update(step, status)
                if step % 100 == 0 or step == iterations:
                    bar.log(f"step {step}: {status}")


def accuracy() -> float:
    """Score the workspace's parameters on images that they were not trained on."""
    model = ModelHelper("test", init_params=False)
    lenet(model)
    images, labels = fashion_mnist("test")
    guesses = []
    for batch in np.split(images, 10):
        workspace.FeedBlob("data", batch)
        workspace.RunNetOnce(model.net)
        guesses.append(workspace.FetchBlob("scores").argmax(axis=1))
    return float(np.mean(np.concatenate(guesses) == labels))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--iterations", type=options.positive, default=500, help="training steps (500)"
    )
    parser.add_argument("--seed", type=int, default=0, help="for the weights and batches (0)")
    parser.add_argument("--save", metavar="FILE", help="write the weights, for the Load operator")
    options.add_gpu(parser)


def run(args: argparse.Namespace) -> None:
    if args.seed < 0:
        args.wrong_call("--seed must be 0 or more")
    try:
        if args.save is not None:
            check_output(args.save, Path(minicaffe.data.__file__).parent.iterdir())
    except FileError as error:
        args.wrong_call(f"--save needs a file in a folder that exists. {error}")
    minicaffe.seed(args.seed)
    with core.DeviceScope(options.device(args.gpu)):
        model = training_model(args.iterations)
        train(model, args.iterations, args.seed)
        if args.save:
            save = core.CreateOperator("Save", model.params, [], db=args.save, absolute_path=True)
            workspace.RunOperatorOnce(save)
        print(f"test accuracy: {accuracy():.3f}")
