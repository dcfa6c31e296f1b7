"""NextBatch: examples from a reader, cropped, flipped, centred and stacked.

The reader sits in a blob, and so does its place in the data. Two nets that share the blob take
turns, and a net that is created anew carries on where the last one stopped.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from minicaffe.errors import OperatorError, quote
from minicaffe.formats.datasets import Reader
from minicaffe.op import Arg, Port, PortableOperator, operator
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
        side, done = self.args.get_int("crop_size"), 0
        batches: list[Array] = []
        for block in reader.read(count):
            shapes = [np.shape(column[0]) for column in block[: len(self.output_blobs)]]
            shapes[0] = (*shapes[0][:-2], side, side) if side else shapes[0]
            # The first example decides the shapes, so they may change between runs.
            batches = batches or [self.room(i, (count, *one)) for i, one in enumerate(shapes)]
            for index, (batch, shape) in enumerate(zip(batches, shapes, strict=True)):
                if shape != batch.shape[1:]:
                    raise OperatorError(
                        f"{quote(reader.source)} has examples of shapes {batch.shape[1:]} and "
                        f"{shape}, which cannot share a batch. Resize them, crop them, or use "
                        "a batch_size of 1."
                    )
                if index > 0:
                    batch[done : done + len(block[0])] = block[index]
            self.transform(block[0], batches[0][done : done + len(block[0])], reader)
            done += len(block[0])
        for index, batch in enumerate(batches):
            if not isinstance(output := self.output_like(index, batch), np.ndarray):
                self.context.Copy(batch.size, batch, output)

    def room(self, index: int, shape: tuple[int, ...]) -> Array:
        """Return where to stack a batch: in the output itself, unless that is on another device."""
        output = self.output(index, shape, np.float32)
        return output if isinstance(output, np.ndarray) else np.empty(shape, np.float32)

    def transform(self, images: Array, rows: Array, reader: Reader) -> None:
        """Crop, flip, centre and scale some images, into some rows of the batch."""
        mean = reader.mean
        if mean is not None and images.shape[1:] != mean.shape:
            raise OperatorError(
                f"The mean image is {mean.shape}, but an image in {quote(reader.source)} is "
                f"{images.shape[1:]}. Make the mean from this data, or use mean_value."
            )
        side, mirror = self.args.get_int("crop_size"), self.args.get_bool("mirror")
        if side > min(images.shape[-2:]):
            raise OperatorError(f"A crop_size of {side} does not fit images of {images[0].shape}.")
        parts = self.parts(images, rows, mirror) if side or mirror else [(rows, images, ...)]
        for target, source, window in parts:
            # The mean is of whole images, so it is cropped and flipped with them.
            target[...] = source[window] if mean is None else source[window] - mean[window]
        if self.args.has("mean_values"):
            rows -= np.array(self.args.get_floats("mean_values"), np.float32).reshape(-1, 1, 1)
        if (scale := self.args.get_float("scale")) != 1:
            rows *= scale

    def parts(self, images: Array, rows: Array, mirror: bool) -> Iterator[tuple[Array, Array, Any]]:
        """Yield each row, backwards if it is to be flipped, its image, and the index of a crop."""
        height, width = rows.shape[-2:]
        spare = np.subtract(images.shape[-2:], (height, width))
        low, high = (0 * spare, spare) if self.args.get_bool("random_crop") else [spare // 2] * 2
        draws = self.context.rng.integers([*low, 0], [*high, mirror], (len(rows), 3), endpoint=True)
        for row, image, (top, left, flip) in zip(rows, images, draws.tolist(), strict=True):
            window = (..., slice(top, top + height), slice(left, left + width))
            yield row[..., ::-1] if flip else row, image, window
