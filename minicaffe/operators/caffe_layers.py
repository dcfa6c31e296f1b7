"""What Caffe's BNLL, Threshold and ArgMax layers need beyond the elementary operators."""

from collections.abc import Sequence

import numpy as np

from minicaffe.errors import OperatorError
from minicaffe.gradient import stops_gradient
from minicaffe.op import Arguments, PortableOperator, operator
from minicaffe.operators.elementwise import TABLE, Row, define
from minicaffe.operators.shapes import Infos, axis_of
from minicaffe.schema import Arg
from minicaffe.typemeta import Array

for _row in [
    Row(
        "Softplus", "Y = log(1 + exp(X)): a smooth Relu.",
        lambda x: np.logaddexp(x, 0), "(x > 0 ? x : 0) + log1p(exp(-fabs(x)))",
        "SoftplusGradient Y dY", lambda y: -np.expm1(-y), "-expm1(-y)",
    ),
    Row(
        "Threshold", "Y = 1 where X > threshold, and 0 elsewhere.", np.greater, "x > threshold",
        "ThresholdGradient Y dY", lambda y, _: 0, "0", {"threshold": Arg(0.0, "Where Y steps up.")},
    ),
]:  # fmt: skip
    TABLE.append(_row)
    define(_row)


class OnHost(PortableOperator):
    """An operator that computes with numpy on any device, by copying to the host and back."""

    def compute(self, *inputs: Array) -> Sequence[Array]:
        raise NotImplementedError

    def run(self) -> None:
        for index, result in enumerate(self.compute(*(b.fetch() for b in self.input_blobs))):
            self.context.Copy(result.size, result.ravel(), self.output_like(index, result))


def largest_shape(args: Arguments, inputs: Infos) -> Infos:
    x, k, axis = inputs[0], args.get_int("k"), axis_of(inputs[0], args.get_int("axis"))
    if k > x.dims[axis]:
        raise OperatorError(f"Axis {axis} of {x} has fewer than the top {k} values.")
    return [x.like([*x.dims[:axis], k, *x.dims[axis + 1 :]])] * 2


@operator(
    "Largest",
    inputs=["X"],
    outputs=["places", "values"],
    args={"k": Arg(1, "How many to find.", least=1), "axis": Arg(-1, "The axis to search along.")},
    shape=largest_shape,
)
class Largest(OnHost):
    """The `k` largest values, from the top down, and their places. A later place wins a tie."""

    def compute(self, *inputs: Array) -> Sequence[Array]:
        x, axis, ranks = inputs[0], self.args.get_int("axis"), np.arange(self.args.get_int("k"))
        places = np.argsort(x, axis, kind="stable").take(-1 - ranks, axis)
        return places.astype(x.dtype), np.take_along_axis(x, places, axis)


stops_gradient("Largest")
