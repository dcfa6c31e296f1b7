"""Operators that open a data set: each puts a `Reader` into a blob, for NextBatch to read."""

from collections.abc import Callable, Iterator

from minicaffe.formats import datasets
from minicaffe.formats.datasets import Block, Reader
from minicaffe.formats.stored import read_mean
from minicaffe.op import Port, PortableOperator, operator
from minicaffe.schema import Arg

READER = [Port("reader", "object")]
SOURCE = {"source": Arg(str, "Required: the path of the database, or of the list of files.")}
IMAGES = {**SOURCE, "mean_file": Arg(str, "A .binaryproto of an image to subtract from each.")}
SHUFFLE = {"shuffle": Arg(False, "Whether each pass through the data is in a new random order.")}


def hand_over(op: PortableOperator, one_round: Callable[[], Iterator[Block]]) -> None:
    """Put a reader into an operator's output."""
    mean = read_mean(op.args.get_str("mean_file")) if op.args.has("mean_file") else None
    op.output_blobs[0].Reset(Reader(op.args.get_str("source"), one_round, mean))


@operator(
    "OpenLMDB",
    inputs=[],
    outputs=READER,
    args={**IMAGES, "color": Arg(bool, "Decode to three channels or one. By default, as stored.")},
    touches_files=True,
)
class OpenLMDB(PortableOperator):
    """Make a reader of the images and labels in an LMDB, for NextBatch."""

    def run(self) -> None:
        color = self.args.get_bool("color") if self.args.has("color") else None
        hand_over(self, lambda: datasets.lmdb_pass(self.args.get_str("source"), color))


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
class OpenImageList(PortableOperator):
    """Make a reader of the images and labels that a text file lists, for NextBatch."""

    def run(self) -> None:
        entries = datasets.read_image_list(self.args.get_str("source"))
        root, color = self.args.get_str("root"), self.args.get_bool("color")
        height, width = self.args.get_ints("size") if self.args.has("size") else (0, 0)
        shuffle = self.context.rng if self.args.get_bool("shuffle") else None
        skips = iter([self.context.rng.integers(self.args.get_int("random_skip") or 1)])

        def one_round() -> Iterator[Block]:
            for index in datasets.order(len(entries), shuffle)[next(skips, 0) % len(entries) :]:
                name, label = entries[index]
                image = datasets.read_image(datasets.join(root, name), color, (height, width))
                yield image[None], [label]

        hand_over(self, one_round)


@operator(
    "OpenHDF5",
    inputs=[],
    outputs=READER,
    args={**SOURCE, "names": Arg(list[str], "Required: the datasets to read."), **SHUFFLE},
    touches_files=True,
)
class OpenHDF5(PortableOperator):
    """Make a reader of the rows of some datasets in a list of HDF5 files, for NextBatch."""

    def run(self) -> None:
        source, names = self.args.get_str("source"), self.args.get_strs("names")
        shuffle = self.context.rng if self.args.get_bool("shuffle") else None
        hand_over(self, lambda: datasets.hdf5_pass(source, names, shuffle))
