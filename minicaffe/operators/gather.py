"""Gather: looking rows up in a table, which is how a word's number becomes its vector."""

import numpy as np

from minicaffe.errors import OperatorError, quote
from minicaffe.gradient import ForwardOp, gradient_of
from minicaffe.op import Arg, Arguments, Operator, Port, make_op, operator
from minicaffe.operators.shapes import Infos, around, axis_of, expect_dims
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.typemeta import Array

INDICES = Port("indices", "label")
ARGS = {
    "axis": Arg(0, "The axis of `data` that the indices count along."),
    "wrap_indices": Arg(bool, "Whether -1 is the last place. Unless given, it is on axis 0 only."),
    "dense_gradient": Arg(False, "Set it for real Caffe2. Here the gradient is always dense."),
}


def port_order(args: Arguments) -> tuple[int, int, int]:
    """Return which inputs are the data, the indices and dY. SparseToDense has the data last."""
    return (2, 0, 1) if args.definition.type == "SparseToDense" else (0, 1, 2)


def lowest_index(args: Arguments, length: int) -> int:
    """Return the lowest index that is allowed."""
    wraps = args.get_bool("wrap_indices") if args.has("wrap_indices") else not args.get_int("axis")
    return -length if wraps else 0


def gather_shape(args: Arguments, inputs: Infos) -> Infos:
    data, indices, *dy = (inputs[i] for i in port_order(args)[: len(inputs)])
    axis = axis_of(data, args.get_int("axis"))
    dims = (*data.dims[:axis], *indices.dims, *data.dims[axis + 1 :])
    for info in dy:
        expect_dims(info, dims)
    return [data if dy else data.like(dims)]


@operator(
    "Gather",
    inputs=[Port("data", "tensor"), INDICES],
    outputs=[Port("Y", "tensor")],
    args=ARGS,
    fixed={"match_outer": 0},
    shape=gather_shape,
)
class Gather(Operator):
    """Y = data[indices]. The axes of `indices` take the place of `axis`."""

    def indices(self, length: int) -> Array:
        """Return the indices, after checking that each is a place on an axis of this length."""
        port, lowest = port_order(self.args)[1], lowest_index(self.args, length)
        indices = self.input(port)
        if (wrong := indices[(indices < lowest) | (indices >= length)]).size:
            name = quote(self.definition.input[port])
            raise OperatorError(f"{name} holds {wrong[0]}, not from {lowest} to {length - 1}.")
        return indices

    def run(self) -> None:
        data, axis = self.input(0), self.args.get_int("axis")
        data.take(self.indices(data.shape[axis]), axis, out=self.output(0), mode="wrap")


@gradient_of("Gather")
def gather_gradient(op: ForwardOp) -> list[OperatorDef]:
    """SparseToDense(indices, dY, data) on axis 0, or BatchGatherGradient(data, indices, dY)."""
    data, indices, dy = op.input_for_shape(0), op.input(1), op.output_grad(0)
    if op.args.get_int("axis") == 0:
        return [make_op("SparseToDense", [indices, dy, data], [op.input_grad(0)])]
    return [make_op("BatchGatherGradient", [data, indices, dy], [op.input_grad(0)])]


@operator(
    "SparseToDense", inputs=[INDICES, "dY", "data"], outputs=["dX"], args=ARGS, shape=gather_shape
)
@operator(
    "BatchGatherGradient",
    inputs=["data", INDICES, "dY"],
    outputs=["dX"],
    args=ARGS,
    shape=gather_shape,
)
class GatherGradient(Gather):
    """Zeros in the shape of `data`, with each row of dY added at the place that its index names."""

    def run(self) -> None:
        dy, dx = self.input(port_order(self.args)[2]), self.output(0)
        outer, length, inner = around(dx.shape, self.args.get_int("axis"))
        rows = np.add.outer(np.arange(outer) * length, self.indices(length) % max(length, 1))
        dx.fill(0)
        if inner >= 512:  # for long rows, a turn of Python's loop costs less than their indices
            for row, values in zip(rows.ravel().tolist(), dy.reshape(-1, inner), strict=True):
                dx.reshape(-1, inner)[row] += values
            return
        # Unlike +=, `add.at` counts an index each time that it appears. It is fastest on one axis.
        np.add.at(dx.ravel(), np.add.outer(rows * inner, np.arange(inner)).ravel(), dy.ravel())
