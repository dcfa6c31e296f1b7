"""Write a shape function

Return a list with one TensorInfo for each output, with the first input's dims and type. If another
input has other dims, raise an OperatorError that mentions it and the first input.

    inputs                    a TensorInfo for each input; there is at least one
    info.dims                 a tuple
    info.like(dims)           a new TensorInfo with the type of `info`
    f"{info}"                 reads: "x" of shape (2, 3)
    args.definition.output    the names of the operator's outputs

Check:  python -m exercises check op-same-shape
Stuck:  python -m exercises hint op-same-shape
"""

from collections.abc import Sequence
from minicaffe.arguments import Arguments
from minicaffe.errors import OperatorError
from minicaffe.schema import TensorInfo


def same_as_input(args: Arguments, inputs: Sequence[TensorInfo]) -> list[TensorInfo]:
    """The shape function of an element-wise operator: all inputs and outputs are alike."""
    for other in inputs[1:]:
        if other.dims != inputs[0].dims:
            raise OperatorError(f"{inputs[0]} and {other} must have the same shape.")
    return [inputs[0].like(inputs[0].dims)] * len(args.definition.output)
