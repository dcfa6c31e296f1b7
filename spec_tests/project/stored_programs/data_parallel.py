"""Train LeNet on several processes, each of which takes a share of every batch.

    mpiexec -n 2 python data_parallel.py

The framework needs no change: averaging the gradients is just one more operator.
"""

import argparse

import numpy as np
from mpi4py import MPI

import minicaffe
from minicaffe import brew, optimizer, workspace
from minicaffe.data import fashion_mnist
from minicaffe.model_helper import ModelHelper
from minicaffe.op import Operator, operator, same_as_input

BATCH = 64
world = MPI.COMM_WORLD


@operator("Allreduce", inputs=["X"], outputs=["X"], updates={(0, 0)}, shape=same_as_input)
class Allreduce(Operator):
    """Replace X, in every process, by its mean over all of them."""

    def run(self) -> None:
        x = self.output(0)
        world.Allreduce(MPI.IN_PLACE, x, MPI.SUM)
        x /= world.size


def build() -> ModelHelper:
    model = ModelHelper("lenet")
    x = brew.conv(model, "data", "conv1", 1, 20, kernel=5, no_gradient_to_input=True)
    x = brew.max_pool(model, x, "pool1", kernel=2, stride=2)
    x = brew.conv(model, x, "conv2", 20, 50, kernel=5)
    x = brew.max_pool(model, x, "pool2", kernel=2, stride=2)
    x = brew.relu(model, brew.fc(model, x, "ip1", 800, 500), "ip1")
    x = brew.fc(model, x, "ip2", 500, 10)
    _, loss = model.SoftmaxWithLoss([x, "label"], ["softmax", "loss"])
    model.AddGradientOperators([loss])
    # Between the backward pass and the update, every process gets the whole batch's gradient.
    for blob in [loss, *model.param_to_grad.values()]:
        model.Allreduce(blob, blob)
    optimizer.build_sgd(model, 0.01, momentum=0.9)
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description="Train LeNet on several processes.")
    parser.add_argument("--steps", type=int, default=100)
    steps = parser.parse_args().steps
    if BATCH % world.size:
        parser.error(f"{world.size} processes cannot share a batch of {BATCH} equally")

    minicaffe.set_num_threads(1)  # the processes are the parallelism
    minicaffe.seed(0)  # so that all start from the same weights, which then stay the same
    model = build()
    workspace.RunNetOnce(model.param_init_net)
    workspace.CreateNet(model.net, input_blobs=["data", "label"])
    images, labels = fashion_mnist("train")
    rng = np.random.default_rng(0)
    for step in range(1, steps + 1):
        share = rng.choice(len(images), BATCH, replace=False)[world.rank :: world.size]
        workspace.FeedBlob("data", images[share])
        workspace.FeedBlob("label", labels[share])
        workspace.RunNet(model.net)
        if world.rank == 0:
            print(f"step {step}: loss {workspace.FetchBlob('loss'):.6f}")


if __name__ == "__main__":
    main()
