"""Operators that open a data set: each puts a `Reader` into a blob, for NextBatch to read."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial

import numpy as np

from minicaffe.formats import datasets
from minicaffe.formats.stored import read_mean
from minicaffe.op import Port, PortableOperator, operator
from minicaffe.operators.batches import Example, Reader
from minicaffe.schema import Arg

READER = [Port("reader", "object")]
SOURCE = {"source": Arg(str, "Required: the path of the database, or of the list of files.")}
IMAGES = {**SOURCE, "mean_file": Arg(str, "A .binaryproto of an image to subtract from each.")}
SHUFFLE = {"shuffle": Arg(False, "Whether each pass through the data is in a new random order.")}


class OpenReader(PortableOperator):
    """What the operators that open data have in common."""

    @abstractmethod
    def examples(self, source: str) -> Iterator[Example]:
        """Start at the beginning of the data."""

    def shuffler(self) -> np.random.Generator | None:
        """Return the generator to shuffle with, if there is to be shuffling."""
        return self.context.rng if self.args.get_bool("shuffle") else None

    def run(self) -> None:
        source = self.args.get_str("source")
        mean = read_mean(self.args.get_str("mean_file")) if self.args.has("mean_file") else None
        self.output_blobs[0].Reset(Reader(source, partial(self.examples, source), mean))


@operator(
    "OpenLMDB",
    inputs=[],
    outputs=READER,
    args={**IMAGES, "color": Arg(bool, "Decode to three channels or one. By default, as stored.")},
    touches_files=True,
)
class OpenLMDB(OpenReader):
    """Make a reader of the images and labels in an LMDB, for NextBatch."""

    def examples(self, source: str) -> Iterator[Example]:
        color = self.args.get_bool("color") if self.args.has("color") else None
        return datasets.lmdb_examples(source, color)


@operator(
    "OpenImageList",
    inputs=[],
    outputs=READER,
    args={
        **IMAGES,
        "root": Arg("", "What to put in front of each listed path."),
        "color": Arg(True, "Whether to decode to three channels, and not one."),
        "size": Arg(list[int], "A height and a width to resize each image to."),
        **SHUFFLE,
        "random_skip": Arg(0, "Start by skipping a random number of images, below this.", least=0),
    },
    touches_files=True,
)
class OpenImageList(OpenReader):
    """Make a reader of the images and labels that a text file lists, for NextBatch."""

    def examples(self, source: str) -> Iterator[Example]:
        root, color = self.args.get_str("root"), self.args.get_bool("color")
        height, width = self.args.get_ints("size") if self.args.has("size") else (0, 0)
        skip = int(self.context.rng.integers(self.args.get_int("random_skip") or 1))
        return datasets.listed_examples(source, root, color, (height, width), self.shuffler(), skip)


@operator(
    "OpenHDF5",
    inputs=[],
    outputs=READER,
    args={**SOURCE, "names": Arg(list[str], "Required: the datasets to read."), **SHUFFLE},
    touches_files=True,
)
class OpenHDF5(OpenReader):
    """Make a reader of the rows of some datasets in a list of HDF5 files, for NextBatch."""

    def examples(self, source: str) -> Iterator[Example]:
        return datasets.hdf5_examples(source, self.args.get_strs("names"), self.shuffler())
