"""The table of element-wise operators on a GPU. Each CUDA expression in it becomes a kernel."""

import functools

from minicaffe.cuda.kernel import Kernel
from minicaffe.cuda.operators.base import CUDAOperator
from minicaffe.op import implements
from minicaffe.operators.elementwise import TABLE
from minicaffe.schema import SCHEMAS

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
    def run(self) -> None:
        inputs, numbers = self.inputs(), map(self.args.get_float, self.schema.args)
        TableKernel(self.definition.type)(inputs[0].size, *inputs, *numbers, self.output(0))


for operator_name in EXPRESSIONS:
    implements(operator_name, "CUDA")(ElementWise)
