"""The images that come with minicaffe: a sample of Zalando's Fashion-MNIST (see LICENSE here)."""

from importlib import resources
from typing import Literal

import numpy as np

from minicaffe.typemeta import Array

__all__ = ["fashion_mnist", "CLASSES"]

CLASSES = (
    *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
    *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
)


def fashion_mnist(part: Literal["train", "test"]) -> tuple[Array, Array]:
    """Return 4,000 training or 1,000 test images, and their labels.

    The images are float32 of shape (N, 1, 28, 28), from 0 to just under 1. The labels are int32,
    and index `CLASSES`.
    """
    if part not in ("train", "test"):
        raise ValueError(f'The parts are "train" and "test", not {part!r}.')
    with (
        (resources.files(__name__) / "fashion_mnist.npz").open("rb") as file,
        np.load(file) as data,
    ):
        images, labels = data[f"{part}_images"], data[f"{part}_labels"]
    return images.astype(np.float32) / 256, labels.astype(np.int32)
