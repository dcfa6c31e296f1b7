"""NextBatch: examples from a reader, cropped, flipped, centred and stacked.

The reader sits in a blob, and so does its place in the data. Two nets that share the blob take
turns, and a net that is created anew carries on where the last one stopped.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from minicaffe.errors import OperatorError, quote
from minicaffe.op import Arg, Port, PortableOperator, operator
from minicaffe.tensor import checked_dims
from minicaffe.typemeta import Array

Example = Sequence[Any]  # an array or a number for each output; an image comes first


class Reader:
    """An endless supply of examples. `mean` is an image to subtract from each, or None."""

    def __init__(
        self, source: str, start: Callable[[], Iterator[Example]], mean: Array | None = None
    ) -> None:
        self.source, self.mean = source, mean
        self._start = start
        self._examples = start()

    def read(self) -> Example:
        """Return the next example."""
        try:
            return next(self._examples)
        except BaseException:
            self._examples = self._start()  # A generator that has raised is finished.
            raise


@operator(
    "NextBatch",
    inputs=[Port("reader", "object")],
    outputs=[Port("batch", repeated=True)],
    args={
        "batch_size": Arg(int, "Required: how many examples to stack.", least=1),
        "scale": Arg(1.0, "What the first output is multiplied by, last of all."),
        "mean_values": Arg(list[float], "What to subtract from each channel of the first output."),
        "crop_size": Arg(0, "The side of a square to cut from each image, if not 0.", least=0),
        "random_crop": Arg(False, "Whether that square is anywhere, and not in the middle."),
        "mirror": Arg(False, "Whether to flip half of the images, chosen at random."),
    },
)
class NextBatch(PortableOperator):
    """Stack a reader's next `batch_size` examples, as float32. The batch is made on the host."""

    def setup(self) -> None:
        self.batch_size = self.args.get_int("batch_size")
        self.crop_size = self.args.get_int("crop_size")
        self.mirror = self.args.get_bool("mirror")

    def run(self) -> None:
        batches = self.stack(self.input_blobs[0].Get(Reader))
        if self.args.has("mean_values"):
            means = np.array(self.args.get_floats("mean_values"), np.float32)
            batches[0] -= means.reshape(-1, 1, 1)
        batches[0] *= self.args.get_float("scale")
        for index in range(len(self.output_blobs)):
            batch = batches[index]
            self.context.Copy(batch.size, batch, self.output_like(index, batch))

    def stack(self, reader: Reader) -> list[Array]:
        """Read a batch. Its first example decides its shapes, so they may change between runs."""
        first = reader.read()
        # A batch that is too large should fail now, and not after it has all been read.
        shapes = [np.shape(value) for value in (self.transform(first[0], reader), *first[1:])]
        batches = [np.empty(checked_dims((self.batch_size, *one)), np.float32) for one in shapes]
        examples = [first, *(reader.read() for _ in range(self.batch_size - 1))]
        images, *others = zip(*examples, strict=True)
        columns = [[self.transform(image, reader) for image in images], *others]
        for batch, column in zip(batches, columns, strict=True):
            try:
                batch[...] = column
            except ValueError as error:
                found = list(dict.fromkeys(map(np.shape, column)))
                raise OperatorError(
                    f"{quote(reader.source)} has examples of shapes {found[0]} and {found[-1]}, "
                    "which cannot share a batch. Resize them, crop them, or use a batch_size of 1."
                ) from error
        return batches

    def transform(self, image: Array, reader: Reader) -> Array:
        """Centre, crop and flip one image. The mean is of whole images, so it goes first."""
        if reader.mean is not None:
            if image.shape != reader.mean.shape:
                raise OperatorError(
                    f"The mean image is {reader.mean.shape}, but an image in "
                    f"{quote(reader.source)} is {image.shape}. Make the mean from this data, or "
                    "use mean_value."
                )
            image = image - reader.mean
        if self.crop_size:
            anywhere = self.context.rng if self.args.get_bool("random_crop") else None
            image = crop(image, self.crop_size, anywhere)
        if self.mirror and self.context.rng.random() < 0.5:
            image = image[..., ::-1]
        return image


def crop(image: Array, size: int, anywhere: np.random.Generator | None) -> Array:
    """Cut a square out of an image: at random if there is a generator, else from the middle."""
    spare = (image.shape[-2] - size, image.shape[-1] - size)
    if min(spare) < 0:
        raise OperatorError(f"A crop_size of {size} does not fit an image of shape {image.shape}.")
    top, left = (anywhere.integers(room + 1) if anywhere else room // 2 for room in spare)
    return image[..., top : top + size, left : left + size]
