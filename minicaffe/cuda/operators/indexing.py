"""Gather, its gradients and ArgMax on a GPU."""

from minicaffe.cuda.array import DeviceArray
from minicaffe.cuda.operators.base import CUDAOperator
from minicaffe.errors import quote
from minicaffe.op import describe, implements
from minicaffe.operators.gather import lowest_index, port_order
from minicaffe.operators.shapes import around


@implements("Gather", "CUDA")
class Gather(CUDAOperator):
    file = "indexing.cu"

    def launch(self, name: str, n: int, source: DeviceArray) -> None:
        """Launch a kernel that goes from `source` to the output by way of the indices."""
        data_at, indices_at, *_ = port_order(self.args)
        data, indices = self.input(data_at), self.input(indices_at)
        _, length, inner = around(data.shape, self.args.get_int("axis"))
        lowest = lowest_index(self.args, length)
        alarm = data.device.alarm(
            f"{describe(self.definition)}, which ran earlier on the GPU:\n"
            f"  {quote(self.definition.input[indices_at])} holds an index that is not from "
            f"{lowest} to {length - 1}."
        )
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
