"""Train a model, put it in two files, forget it, and predict from the files alone."""

import tempfile
from pathlib import Path

import clothes
import mycaffe
import numpy as np


def train_and_save(folder: Path) -> None:
    net = mycaffe.Net("one layer")
    net.FC(["data", "w", "b"], "scores")
    (folder / "net").write_bytes(net.Proto().SerializeToString())  # before training is added

    net.SoftmaxWithLoss(["scores", "labels"], ["p", "loss"])
    gradient_of = net.AddGradientOperators(["loss"])
    for name in ("w", "b"):
        net.WeightedSum([name, "one", gradient_of[name], "rate"], name)
    first = {"w": np.zeros((10, 784)), "b": np.zeros(10), "one": [1], "rate": [-0.05]}
    for name, value in first.items():
        mycaffe.FeedBlob(name, np.array(value, np.float32))
    images, labels = clothes.load("train")
    for start in [*range(0, len(images), 50)] * 5:
        mycaffe.FeedBlob("data", images[start : start + 50])
        mycaffe.FeedBlob("labels", labels[start : start + 50])
        mycaffe.RunNetOnce(net)
    mycaffe.RunOperatorOnce(mycaffe.CreateOperator("Save", ["w", "b"], [], db=f"{folder}/weights"))


def load_and_predict(folder: Path) -> None:
    images, labels = clothes.load("test")
    mycaffe.RunOperatorOnce(mycaffe.CreateOperator("Load", [], ["w", "b"], db=f"{folder}/weights"))
    mycaffe.FeedBlob("data", images)
    mycaffe.RunNetOnce((folder / "net").read_bytes())
    right = (mycaffe.FetchBlob("scores").argmax(axis=1) == labels).sum()
    print(f"From the files alone, it gets {right} of 1,000 right. Three rows of its weights:\n")
    classes, w = (1, 7, 9), mycaffe.FetchBlob("w").reshape(10, 28, 28)
    clothes.show([w[n] for n in classes], [clothes.NAMES[n] for n in classes])


with tempfile.TemporaryDirectory() as temporary:
    train_and_save(Path(temporary))
    for path in sorted(Path(temporary).iterdir()):
        print(f"{path.name}: {path.stat().st_size:,} bytes, beginning {path.read_bytes()[:48]!r}")
    mycaffe.ResetWorkspace()
    print("\nBlobs after the reset:", mycaffe.Blobs())
    load_and_predict(Path(temporary))
