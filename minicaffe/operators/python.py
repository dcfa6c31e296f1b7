"""Operators whose body is the user's Python: a function, or one of Caffe's Python layers.

A `NetDef` cannot hold a function, so it holds a token, and this process keeps the function under
that token. A net from a file can therefore never bring code with it.
"""

import uuid
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from minicaffe.blob import Blob
from minicaffe.context import HOST
from minicaffe.errors import GradientError, OperatorError
from minicaffe.gradient import ForwardOp, gradient_of
from minicaffe.op import Arg, Arguments, Operator, Port, TensorInfo, make_op, operator
from minicaffe.operators.copying import OnHost
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.typemeta import FLOAT32, Array

Function = Callable[..., object]
_functions: dict[str, Function] = {}


def token_for(function: Function) -> str:
    """Keep a function, and return the token that stands for it."""
    token = f"{getattr(function, '__name__', 'function')}:{uuid.uuid4().hex}"
    _functions[token] = function
    return token


class TensorView:
    """What the function gets for each input and output."""

    def __init__(self, blob: Blob) -> None:
        self._blob = blob

    @property
    def data(self) -> Array:
        """The elements themselves, not a copy. An output is float32 until it is fed."""
        tensor = self._blob.tensor_on(HOST)
        array: Array = tensor.mutable_data(tensor.layout.meta if tensor.layout else FLOAT32)
        return array

    @property
    def shape(self) -> tuple[int, ...]:
        """The dims."""
        return self._blob.tensor_on(HOST).dims()

    def reshape(self, shape: Sequence[int]) -> None:
        """Give an output its dims, before writing into `data`."""
        self._blob.tensor_on(HOST).Resize(shape)

    def feed(self, value: Any) -> None:
        """Copy an array into an output."""
        self._blob.feed(np.asarray(value))


PORTS = [Port("blob", "tensor", optional=True, repeated=True)]
ARGS = {
    "token": Arg(str, "Required: stands for `f`. `net.Python` makes it."),
    "grad_token": Arg(str, "Stands for `grad_f`. Without it there is no gradient."),
    "pass_workspace": Arg(False, "Whether the functions get the workspace as a third argument."),
    "grad_output_indices": Arg(list[int], "The outputs whose gradients `grad_f` gets, if not all."),
    "grad_input_indices": Arg(list[int], "The inputs whose gradients it writes, if not all."),
}


@operator(
    "Python", inputs=PORTS, outputs=PORTS, args=ARGS, in_place=set(product(range(8), range(8)))
)
class Python(Operator):
    """Call f(inputs, outputs), or f(inputs, outputs, workspace). `net.Python(f)` makes this."""

    token_argument = "token"

    def setup(self) -> None:
        token = self.args.get_str(self.token_argument)
        if token not in _functions:
            raise OperatorError("Its function is not in this process. Build it with net.Python(f).")
        self.function = _functions[token]

    def run(self) -> None:
        inputs = [TensorView(blob) for blob in self.input_blobs]
        outputs = [TensorView(blob) for blob in self.output_blobs]
        workspace = [self.store] if self.args.get_bool("pass_workspace") else []
        self.function(inputs, outputs, *workspace)


@gradient_of("Python")
def python_gradient(op: ForwardOp) -> list[OperatorDef]:
    """PythonGradient(inputs, outputs, the outputs' gradients) -> the inputs' gradients."""
    if not op.args.has("grad_token"):
        raise GradientError("A loss depends on it, but it has no grad_f: net.Python(f, grad_f).")

    def chosen(name: str, count: int) -> Sequence[int]:
        return op.args.get_ints(name) if op.args.has(name) else range(count)

    inputs = [*map(op.input, range(op.num_inputs)), *map(op.output, range(op.num_outputs))]
    inputs += map(op.output_grad, chosen("grad_output_indices", op.num_outputs))
    outputs = map(op.input_grad, chosen("grad_input_indices", op.num_inputs))
    return [make_op("PythonGradient", inputs, outputs)]


@operator("PythonGradient", inputs=PORTS, outputs=PORTS, args=ARGS)
class PythonGradient(Python):
    """Call the `grad_f` that was given to `net.Python`."""

    token_argument = "grad_token"


# As with the Python operator, a net holds only a token. This has the object that it stands for.
PYTHON_LAYERS: WeakValueDictionary[str, Any] = WeakValueDictionary()
BLOBS = [Port("blob", optional=True, repeated=True)]
LAYER_ARGS = {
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
    args=LAYER_ARGS,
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


@operator("PythonLayerGradient", inputs=BLOBS, outputs=BLOBS, args=LAYER_ARGS)
class PythonLayerGradient(OnHost):
    """Call `backward` of a Caffe Python layer, which still has the values of its last run."""

    def compute(self, *inputs: Array) -> Sequence[Array]:
        return list(layer_of(self.args).backward(inputs, self.args.get_ints("propagate_down")))
