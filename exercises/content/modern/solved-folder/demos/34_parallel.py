"""Count the bytes of your ring, and train stage 1's classifier on several ranks."""

from collections.abc import Generator
from typing import Any

import clothes
import mycaffe
import numpy as np
import parallel
import ranks

ones = np.ones(30_000, np.float32)
rings = [ranks.run(lambda rank, n: parallel.all_reduce(rank, n, ones), n) for n in (2, 4, 8, 16)]
ranks.say(f"The bytes that the busiest rank sends, to add up arrays of {ones.nbytes:,} bytes:\n")
ranks.say(f"{'ranks':>5}{'through rank 0':>16}{'your ring':>12}")
for size, ring in {len(ring): ring for ring in rings}.items():  # mpiexec has only one size
    ranks.say(f"{size:5}{(size - 1) * ones.nbytes:16,}{max(one.bytes_sent for one in ring):12,}")

SHAPES = {"w1": (64, 784), "b1": (64,), "w2": (10, 64), "b2": (10,)}
net = mycaffe.Net("classifier")
net.FC(["x", "w1", "b1"], "a")
net.Relu("a", "h")
net.FC(["h", "w2", "b2"], "scores")
net.SoftmaxWithLoss(["scores", "labels"], ["p", "loss"])
gradient_of = net.AddGradientOperators(["loss"])
for name in SHAPES:
    net.WeightedSum([name, "one", gradient_of[name], "rate"], name)
net = parallel.data_parallel(net, {name: gradient_of[name] for name in SHAPES})
images, labels = clothes.load("train")
test_images, test_labels = clothes.load("test")


def train(rank: int, size: int) -> Generator[Any, Any, str]:
    random = np.random.default_rng(34)  # every rank starts with the same parameters
    for name, shape in SHAPES.items():
        mycaffe.FeedBlob(name, random.normal(0, shape[-1] ** -0.5, shape).astype(np.float32))
    mycaffe.FeedBlob("one", np.ones(1, np.float32))
    mycaffe.FeedBlob("rate", np.full(1, -0.1, np.float32))
    for _ in range(200):
        mine = random.choice(len(images), (size, 16))[rank]  # its own part of the batch
        mycaffe.FeedBlob("x", images[mine])
        mycaffe.FeedBlob("labels", labels[mine])
        yield from parallel.run_net(rank, size, net)
    loss = mycaffe.FetchBlob("loss").item()
    w1, b1, w2, b2 = map(mycaffe.FetchBlob, SHAPES)
    scores = np.maximum(test_images.reshape(-1, 784) @ w1.T + b1, 0) @ w2.T + b2
    return f"{loss:11.3f}{w1.sum():13.5f}{np.mean(scores.argmax(axis=1) == test_labels):10.1%}"


ranks.say("\nAfter 200 steps, in which each rank saw 16 pictures of its own:\n")
ranks.say(f"{'rank':>5}{'last loss':>11}{'sum of w1':>13}{'accuracy':>10}{'bytes sent':>13}")
for rank, outcome in enumerate(ranks.run(train, 4)):
    ranks.say(f"{rank:5}{outcome.result}{outcome.bytes_sent:13,}")
ranks.say("\nThe losses differ, since the pictures do. The parameters are the same on every rank.")
