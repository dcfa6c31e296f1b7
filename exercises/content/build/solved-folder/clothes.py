"""The pictures that part one learns from. This file is given, and you need not change it.

They are a sample of Zalando's Fashion-MNIST (MIT licence), which is installed with minicaffe. This
file only asks Python where that package is. It does not import it.
"""

import importlib.util
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

NAMES = (
    *("T-shirt", "trousers", "pullover", "dress", "coat"),
    *("sandal", "shirt", "sneaker", "bag", "ankle boot"),
)


def load(part: str) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """Return the 4,000 "train" or the 1,000 "test" images, and their labels.

    The images have the shape (N, 1, 28, 28), with 0 for the background and up to 1 for cloth. The
    labels have the shape (N,), and each is a position in NAMES.
    """
    if part not in ("train", "test"):
        raise ValueError(f'The parts are "train" and "test", not {part!r}.')
    package = importlib.util.find_spec("minicaffe")
    if package is None or package.origin is None:
        raise FileNotFoundError("The pictures come with minicaffe, which this Python cannot find.")
    with np.load(Path(package.origin).parent / "data" / "fashion_mnist.npz") as file:
        images, labels = file[f"{part}_images"], file[f"{part}_labels"]
    return images.astype(np.float32) / 256, labels.astype(np.int32)


def show(pictures: list[NDArray[np.float32]], captions: list[str]) -> None:
    """Print 2-D arrays of one height side by side, with denser characters for larger values."""
    shades, width = " .:-=+*#%@", max(picture.shape[1] for picture in pictures) + 2
    # A character is about twice as tall as it is wide, so it stands for two rows.
    halved = [np.maximum(p[:-1:2], p[1::2]) for p in pictures]
    levels = [np.clip(p / max(p.max(), 1e-9) * 9.99, 0, 9).astype(int) for p in halved]
    for rows in zip(*levels, strict=True):
        print("".join("".join(shades[n] for n in row).ljust(width) for row in rows).rstrip())
    print("".join(caption.ljust(width) for caption in captions).rstrip(), end="\n\n")
