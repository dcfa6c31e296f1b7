"""What Caffe's ArgMax and Python layers need beyond the elementary operators."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from minicaffe.errors import OperatorError
from minicaffe.gradient import ForwardOp, gradient_of, stops_gradient
from minicaffe.op import Arg, Arguments, Port, PortableOperator, TensorInfo, make_op, operator
from minicaffe.operators.shapes import Infos, axis_of
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.typemeta import Array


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


# As with the Python operator, a net holds only a token. This has the object that it stands for.
PYTHON_LAYERS: WeakValueDictionary[str, Any] = WeakValueDictionary()
BLOBS = [Port("blob", optional=True, repeated=True)]
ARGS = {
    "token": Arg(str, "Stands for the layer's object, which must be in this process."),
    "propagate_down": Arg(list[int], "For each input, whether its gradient is wanted."),
}


def layer_of(args: Arguments) -> Any:
    if (layer := PYTHON_LAYERS.get(args.get_str("token"))) is None:
        raise OperatorError("Its layer is not in this process. Build the net with caffe.Net.")
    return layer


@operator(
    "PythonLayer",
    inputs=BLOBS,
    outputs=BLOBS,
    args=ARGS,
    shape=lambda args, inputs: list(map(TensorInfo, layer_of(args).reshape(inputs))),
)
class PythonLayer(OnHost):
    """Call `reshape` and `forward` of a Caffe Python layer, on its bottoms and parameters."""

    def _reshape_if_needed(self) -> None:
        """The layer is asked for its shapes in each run, when it can see its bottoms' values."""

    def compute(self, *inputs: Array) -> Sequence[Array]:
        tops, parameters = layer_of(self.args).forward(inputs)
        for index, values in enumerate(parameters, len(inputs) - len(parameters)):
            self.context.Copy(values.size, values, self.input(index))  # `forward` may change them
        return list(tops)


@gradient_of("PythonLayer")
def python_layer_gradient(op: ForwardOp) -> list[OperatorDef]:
    """PythonLayerGradient(the outputs' gradients) -> the inputs' gradients."""
    gradients = map(op.output_grad, range(op.num_outputs))
    return [make_op("PythonLayerGradient", gradients, map(op.input_grad, range(op.num_inputs)))]


@operator("PythonLayerGradient", inputs=BLOBS, outputs=BLOBS, args=ARGS)
class PythonLayerGradient(OnHost):
    """Call `backward` of a Caffe Python layer, which still has the values of its last run."""

    def compute(self, *inputs: Array) -> Sequence[Array]:
        return list(layer_of(self.args).backward(inputs, self.args.get_ints("propagate_down")))
