"""Cut the sample that minicaffe ships from the whole of Fashion-MNIST.

    python tools/make_sample.py FOLDER

FOLDER holds the four gzipped idx files; Debian's dataset-fashion-mnist package has them. The
sample is the first 4,000 training images and the first 1,000 test images.
"""

import gzip
import sys
from pathlib import Path

import numpy as np

TARGET = Path(__file__).resolve().parent.parent / "minicaffe" / "data" / "fashion_mnist.npz"


def main(folder: Path) -> None:
    def read(name: str, header: int, count: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, count, header)

    np.savez_compressed(
        TARGET,
        train_images=read("train-images-idx3-ubyte.gz", 16, 4000 * 784).reshape(-1, 1, 28, 28),
        train_labels=read("train-labels-idx1-ubyte.gz", 8, 4000),
        test_images=read("t10k-images-idx3-ubyte.gz", 16, 1000 * 784).reshape(-1, 1, 28, 28),
        test_labels=read("t10k-labels-idx1-ubyte.gz", 8, 1000),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
