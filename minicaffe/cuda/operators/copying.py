"""The operators that move or pick values on a GPU: Cast, Concat, Split, Gather and ArgMax."""

import math
from collections.abc import Iterator

import numpy as np

from minicaffe.cuda.array import DeviceArray
from minicaffe.cuda.operators.base import CUDAOperator
from minicaffe.op import implements
from minicaffe.operators.copying import NOT_WHOLE
from minicaffe.operators.gather import lowest_index, port_order
from minicaffe.operators.shapes import around


@implements("Cast", "CUDA")
@implements("CastGradient", "CUDA")
class Cast(CUDAOperator):
    file = "copy.cu"

    def run(self) -> None:
        x, y = self.input(0), self.output(0)
        is_checked = self.args.get_bool("exact") and y.dtype.kind != "f"
        self.kernel("cast")(x.size, x, y, self.alarm(0, NOT_WHOLE) if is_checked else None)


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


@implements("Gather", "CUDA")
class Gather(CUDAOperator):
    file = "indexing.cu"

    def launch(self, name: str, n: int, source: DeviceArray) -> None:
        """Launch a kernel that goes from `source` to the output by way of the indices."""
        data_at, indices_at, *_ = port_order(self.args)
        data, indices = self.input(data_at), self.input(indices_at)
        _, length, inner = around(data.shape, self.args.get_int("axis"))
        lowest = lowest_index(self.args, length)
        alarm = self.alarm(indices_at, f"holds an index that is not from {lowest} to {length - 1}.")
        lookup = (length, inner, indices.size, lowest)  # struct Lookup
        self.kernel(name)(n, lookup, indices, source, self.output(0), alarm)

    def run(self) -> None:
        self.launch("take", self.output(0).size, self.input(0))


@implements("SparseToDense", "CUDA")
@implements("BatchGatherGradient", "CUDA")
class GatherGradient(Gather):
    def run(self) -> None:
        dy, dx = self.input(port_order(self.args)[2]), self.output(0)
        outer, _, inner = around(dx.shape, self.args.get_int("axis"))
        self.math.set(dx.size, 0, dx)
        self.launch("add_at", outer * inner, dy)


@implements("ArgMax", "CUDA")
class ArgMax(CUDAOperator):
    file = "indexing.cu"

    def run(self) -> None:
        x, y = self.input(0), self.output(0)
        self.kernel("arg_max")(y.size, *around(x.shape, self.args.get_int("axis"))[1:], x, y)
