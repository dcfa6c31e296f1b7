"""Cast, Concat and Split on a GPU."""

import math
from collections.abc import Iterator

import numpy as np

from minicaffe.cuda.array import DeviceArray
from minicaffe.cuda.operators.base import CUDAOperator
from minicaffe.op import implements


@implements("Cast", "CUDA")
@implements("CastGradient", "CUDA")
class Cast(CUDAOperator):
    file = "copy.cu"

    def run(self) -> None:
        x = self.input(0)
        self.kernel("cast")(x.size, x, self.output(0))


class Joining(CUDAOperator):
    """With the axes before `axis` as rows, each part is a band of the whole's columns."""

    file = "copy.cu"

    def bands(
        self, whole: DeviceArray, parts: list[DeviceArray]
    ) -> Iterator[tuple[DeviceArray, int, DeviceArray, int]]:
        """Yield each part and its width, and the whole from that band on and its width."""
        rows = max(math.prod(whole.shape[: self.args.get_int("axis")]), 1)
        rest = whole.reshape((whole.size,))
        for part in parts:
            yield part, part.size // rows, rest, whole.size // rows
            rest = rest[part.size // rows :]


@implements("Concat", "CUDA")
class Concat(Joining):
    def run(self) -> None:
        parts, axis = self.inputs(), self.args.get_int("axis")
        for part, width, band, pitch in self.bands(self.output(0), parts):
            self.kernel("copy_rows")(part.size, width, part, width, band, pitch)
        stacked = self.args.get_bool("add_axis")
        np.asarray(self.output(1))[...] = [1 if stacked else part.shape[axis] for part in parts]


@implements("Split", "CUDA")
class Split(Joining):
    def run(self) -> None:
        for part, width, band, pitch in self.bands(self.input(0), self.outputs()):
            self.kernel("copy_rows")(part.size, width, band, pitch, part, width)
