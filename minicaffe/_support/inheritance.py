"""What a gradient operator takes over from the forward operator that it differentiates."""

from minicaffe._support.definitions import OPERATOR_DEFINITIONS
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.schema import SCHEMAS


def inherit(gradient_op: OperatorDef, op: OperatorDef, has_maker: bool) -> None:
    """Give a gradient operator the forward one's device, engine and the arguments that it shares.

    `has_maker` says whether the gradient operator has a gradient of its own.
    """
    gradient_op.is_gradient_op = True
    if op.HasField("device_option"):
        gradient_op.device_option.CopyFrom(op.device_option)
    if op.engine:
        gradient_op.engine = op.engine
    # ConvGradient shares all of Conv's arguments. Another gradient shares those that it declares.
    wanted = {argument.name for argument in op.arg}
    if not gradient_op.type.startswith(f"{op.type}Grad"):
        wanted &= _declared_by_gradient(gradient_op.type, has_maker)
    wanted -= {argument.name for argument in gradient_op.arg}
    gradient_op.arg.extend(argument for argument in op.arg if argument.name in wanted)


def _declared_by_gradient(op_type: str, has_maker: bool) -> set[str]:
    """Return the arguments of an operator that is written only as a gradient, and else none.

    Its name may say so. Failing that, a user's operator is one if it has no gradient itself.
    """
    is_named_so = op_type.endswith(("Grad", "Gradient", "Backward"))
    is_ordinary = has_maker or OPERATOR_DEFINITIONS.is_built_in(SCHEMAS, op_type)
    if op_type not in SCHEMAS or (is_ordinary and not is_named_so):
        return set()
    return {*SCHEMAS.Get(op_type).args, *SCHEMAS.Get(op_type).fixed}
