"""NextBatch: examples from a reader, cropped, flipped, centred and stacked.

The reader sits in a blob, and so does its place in the data. Two nets that share the blob take
turns, and a net that is created anew carries on where the last one stopped.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from minicaffe.errors import OperatorError, quote
from minicaffe.formats.datasets import Example as Example
from minicaffe.formats.datasets import Reader as Reader
from minicaffe.op import Arg, Port, PortableOperator, operator
from minicaffe.tensor import checked_dims
from minicaffe.typemeta import Array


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

    def run(self) -> None:
        reader, count = self.input_blobs[0].Get(Reader), self.args.get_int("batch_size")
        (first,) = reader.read(1)
        shapes, side = [np.shape(value) for value in first], self.args.get_int("crop_size")
        shapes[0] = (*shapes[0][:-2], side, side) if side else shapes[0]
        # A batch that is too large should fail now, and not after it has all been read.
        sizes = [checked_dims((count, *shape)) for shape in shapes]
        columns = list(zip(first, *reader.read(count - 1), strict=True))
        for index, column in enumerate(columns[: len(self.output_blobs)]):
            output = self.output(index, sizes[index], np.float32)
            batch = output if isinstance(output, np.ndarray) else np.empty(sizes[index], "f4")
            for row, value in enumerate(column if index else self.transformed(column, reader)):
                if getattr(value, "shape", ()) != shapes[index]:
                    raise OperatorError(
                        f"{quote(reader.source)} has examples of shapes {shapes[index]} and "
                        f"{value.shape}, which cannot share a batch. Resize them, crop them, or "
                        "use a batch_size of 1."
                    )
                batch[row] = value
            if index == 0 and self.args.has("mean_values"):
                batch -= np.array(self.args.get_floats("mean_values"), "f4").reshape(-1, 1, 1)
            if index == 0 and (scale := self.args.get_float("scale")) != 1:
                batch *= scale
            if batch is not output:
                self.context.Copy(batch.size, batch, output)

    def transformed(self, images: Sequence[Array], reader: Reader) -> Iterator[Array]:
        """Centre, crop and flip each image. The mean is of whole images, so it goes first."""
        side, anywhere = self.args.get_int("crop_size"), self.args.get_bool("random_crop")
        mirror, mean = self.args.get_bool("mirror"), reader.mean
        # One call for the whole batch is much faster than three for each image.
        draws = self.context.rng.random((len(images), 3 * (mirror or bool(side and anywhere))))
        for image, draw in zip(images, draws.tolist(), strict=True):
            if mean is not None and image.shape != mean.shape:
                raise OperatorError(
                    f"The mean image is {mean.shape}, but an image in {quote(reader.source)} is "
                    f"{image.shape}. Make the mean from this data, or use mean_value."
                )
            image = image if mean is None else image - mean
            image = crop(image, side, draw[1:] if anywhere else None) if side else image
            yield image[..., ::-1] if mirror and draw[0] < 0.5 else image


def crop(image: Array, side: int, place: Sequence[float] | None) -> Array:
    """Cut a square out of an image: from the middle, or where two numbers from 0 to 1 say."""
    down, across = image.shape[-2] - side, image.shape[-1] - side
    if down < 0 or across < 0:
        raise OperatorError(f"A crop_size of {side} does not fit an image of shape {image.shape}.")
    top = int(place[0] * (down + 1)) if place else down // 2
    left = int(place[1] * (across + 1)) if place else across // 2
    return image[..., top : top + side, left : left + side]
