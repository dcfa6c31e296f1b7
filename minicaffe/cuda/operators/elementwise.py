"""Element-wise operators and dropout on a GPU.

A few activations have kernels in kernels/activations.cu. For the other operators, the CUDA
expression in their row of `minicaffe.operators.elementwise.TABLE` is made into a kernel.
"""

import functools

from minicaffe.cuda.array import DeviceArray
from minicaffe.cuda.kernel import Kernel, kernel
from minicaffe.cuda.operators.base import CUDAOperator
from minicaffe.op import implements
from minicaffe.operators import dropout
from minicaffe.operators.elementwise import TABLE
from minicaffe.schema import SCHEMAS

KERNELS = {
    "Relu": "relu",
    "ReluGradient": "relu_gradient",
    "Sigmoid": "sigmoid",
    "SigmoidGradient": "sigmoid_gradient",
    "Tanh": "hyperbolic_tangent",
    "TanhGradient": "hyperbolic_tangent_gradient",
}
TEMPLATE = """#include "common.cuh"
extern "C" __global__ void each(int n, {parameters}, Dtype* result) {{
  GRID_STRIDE_LOOP(i, n) {{
    Dtype {loads};
    result[i] = {expression};
  }}
}}
"""
EXPRESSIONS = {row.name: row.cuda for row in TABLE} | {
    f"{row.name}Gradient": f"dy * ({row.cuda_derivative})" for row in TABLE if row.derivative
}


@functools.cache
class TableKernel(Kernel):
    """An operator's kernel. Its expression sees the arguments, and the inputs in lower case."""

    def __init__(self, op_type: str) -> None:
        super().__init__(op_type, "each")

    def _source(self) -> str:
        schema = SCHEMAS.Get(self.path.name)
        parameters = [f"const Dtype* {port.name}" for port in schema.inputs]
        parameters += [f"Dtype {name}" for name in schema.args]
        loads = ", ".join(f"{port.name.lower()} = {port.name}[i]" for port in schema.inputs)
        expression = EXPRESSIONS[schema.name]
        return TEMPLATE.format(parameters=", ".join(parameters), loads=loads, expression=expression)


class ElementWise(CUDAOperator):
    """One kernel, which takes the size, the operator's inputs, its arguments and its output."""

    file = "activations.cu"

    def setup(self) -> None:
        name = self.definition.type
        self.launch = self.kernel(KERNELS[name]) if name in KERNELS else TableKernel(name)
        self.numbers = [self.args.get_float(name) for name in self.schema.args]

    def run(self) -> None:
        inputs = self.inputs()
        self.launch(inputs[0].size, *inputs, *self.numbers, self.output(0))


for operator_name in KERNELS | EXPRESSIONS:
    implements(operator_name, "CUDA")(ElementWise)


@implements("Dropout", "CUDA")
class Dropout(dropout.Dropout):
    def apply_mask(self, x: DeviceArray, mask: DeviceArray, kept: float, y: DeviceArray) -> None:
        kernel("activations.cu", "apply_mask")(x.size, kept, x, mask, y)


@implements("DropoutGrad", "CUDA")
class DropoutGrad(Dropout, dropout.DropoutGrad):
    """The CPU's gradient, with the kernel above."""
