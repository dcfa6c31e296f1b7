"""NextBatch: examples from a reader, cropped, flipped, centred and stacked.

The reader sits in a blob, and so does its place in the data. Two nets that share the blob take
turns, and a net that is created anew carries on where the last one stopped.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np

from minicaffe.errors import OperatorError, quote
from minicaffe.op import Port, PortableOperator, operator
from minicaffe.tensor import checked_dims
from minicaffe.typemeta import Array

__all__: list[str] = []

Example = Sequence[Array | int]  # one value for each output; an image, if there is one, is first


class Reader:
    """An endless supply of examples. `mean` is an image to subtract from each, or None."""

    def __init__(
        self, source: str, start: Callable[[], Iterator[Example]], mean: Array | None = None
    ) -> None:
        self.source, self.mean = source, mean
        self._start = start
        self._examples = start()

    def take(self, count: int) -> list[Example]:
        """Return the next examples."""
        try:
            return list(islice(self._examples, count))
        except BaseException:
            self._examples = self._start()  # A generator that has raised is finished.
            raise


@operator(
    "NextBatch",
    inputs=[Port("reader", "object")],
    outputs=[Port("batch", repeated=True)],
    args={
        "batch_size": int,
        "scale": 1.0,
        "mean_values": list[float],
        "crop_size": 0,
        "random_crop": False,
        "mirror": False,
    },
)
class NextBatch(PortableOperator):
    """Stack a reader's next `batch_size` examples, as float32. The batch is made on the host.

    The first output is (pixel - mean) * `scale`. With `crop_size`, it is a square from the middle
    of each image, or from anywhere with `random_crop`. With `mirror`, half are flipped at random.
    """

    def run(self) -> None:
        reader = self.input_blobs[0].Get(Reader)
        examples = reader.take(self.args.get_int("batch_size"))
        columns = [[example[i] for example in examples] for i in range(len(self.output_blobs))]
        first = self.transform([np.asarray(image) for image in columns[0]], reader)
        for index, batch in enumerate([first, *(stack(rest, reader) for rest in columns[1:])]):
            self.context.Copy(batch.size, batch, self.output_like(index, batch))

    def transform(self, images: list[Array], reader: Reader) -> Array:
        """Return images, each (channels, height, width), as one batch."""
        rng = self.context.rng
        if reader.mean is not None:
            # The mean is of whole images, so it goes before the crop.
            check_mean(images, reader.mean, reader.source)
            images = [image - reader.mean for image in images]
        if size := self.args.get_int("crop_size"):
            anywhere = rng if self.args.get_bool("random_crop") else None
            images = [crop(image, size, anywhere) for image in images]
        if self.args.get_bool("mirror"):
            images = [image[..., ::-1] if rng.random() < 0.5 else image for image in images]

        batch = stack(images, reader)
        if self.args.has("mean_values"):
            batch -= np.array(self.args.get_floats("mean_values"), np.float32).reshape(-1, 1, 1)
        batch *= self.args.get_float("scale")
        return batch


def check_mean(images: Sequence[Array], mean: Array, source: str) -> None:
    """Refuse a mean image that is not of the images' shape."""
    for image in images:
        if image.shape != mean.shape:
            raise OperatorError(
                f"The mean image is {mean.shape}, but an image in {quote(source)} is "
                f"{image.shape}. Make the mean from this data, or use mean_value."
            )


def crop(image: Array, size: int, anywhere: np.random.Generator | None) -> Array:
    """Cut a square out of an image: at random if there is a generator, else from the middle."""
    spare = (image.shape[-2] - size, image.shape[-1] - size)
    if min(spare) < 0:
        raise OperatorError(f"A crop_size of {size} does not fit an image of shape {image.shape}.")
    top, left = (anywhere.integers(room + 1) if anywhere else room // 2 for room in spare)
    return image[..., top : top + size, left : left + size]


def stack(values: Sequence[Array | int], reader: Reader) -> Array:
    """Put values of one shape side by side, along a new first axis."""
    checked_dims((len(values), *np.shape(values[0])))
    try:
        return np.array(values, np.float32)
    except ValueError as error:
        shapes = list(dict.fromkeys(np.shape(value) for value in values))
        raise OperatorError(
            f"{quote(reader.source)} has examples of shapes {shapes[0]} and {shapes[-1]}, which "
            "cannot share a batch. Resize them, crop them, or use a batch_size of 1."
        ) from error
