"""Fillers: the first values of a parameter, as one fill operator.

Caffe's "xavier" and "msra" are not quite the operators of those names, so both become a plain
uniform or normal fill with the right spread.
"""

import math

from minicaffe.errors import NetError, quote, suggest
from minicaffe.op import make_op
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.proto.caffe_pb2 import FillerParameter


def fill(blob: str, shape: tuple[int, ...], filler: FillerParameter) -> OperatorDef:
    """Return the operator that fills a blob as a filler asks."""
    spread = _fan(shape, filler) ** -0.5
    fills: dict[str, tuple[str, dict[str, float]]] = {
        "constant": ("ConstantFill", {"value": filler.value}),
        "uniform": ("UniformFill", {"min": filler.min, "max": filler.max}),
        "gaussian": ("GaussianFill", {"mean": filler.mean, "std": filler.std}),
        "xavier": ("UniformFill", {"min": -math.sqrt(3) * spread, "max": math.sqrt(3) * spread}),
        "msra": ("GaussianFill", {"mean": 0.0, "std": math.sqrt(2) * spread}),
        "positive_unitball": ("PositiveUnitballFill", {}),
        "bilinear": ("BilinearFill", {}),
    }
    if filler.type not in fills:
        raise NetError(f"There is no filler {quote(filler.type)}.{suggest(filler.type, fills)}")
    if filler.type == "bilinear" and (len(shape) != 4 or shape[2] != shape[3]):
        raise NetError(f"The bilinear filler makes square kernels, and not the shape {shape}.")
    op_type, arguments = fills[filler.type]
    if filler.sparse != -1:
        if filler.type != "gaussian" or not shape or not 0 <= filler.sparse <= shape[0]:
            raise NetError("sparse is for the gaussian filler, and at most the number of outputs.")
        op_type, arguments["density"] = "SparseGaussianFill", filler.sparse / max(shape[0], 1)
    return make_op(op_type, [], [blob], shape=shape, **arguments)


def _fan(shape: tuple[int, ...], filler: FillerParameter) -> float:
    """Count the weights that lead into one output, or out of one input, or take their mean."""
    fan_in = math.prod(shape[1:])
    fan_out = math.prod(shape[:1] + shape[2:])
    fans = {filler.FAN_IN: fan_in, filler.FAN_OUT: fan_out, filler.AVERAGE: (fan_in + fan_out) / 2}
    return max(fans[filler.variance_norm], 1)
