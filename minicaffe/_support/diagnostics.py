"""The checks whose only job is a good error message, and the wording of where an error is."""

from collections.abc import Collection, Sequence

from minicaffe.blob import Blob
from minicaffe.context import HOST
from minicaffe.errors import GradientError, OperatorError, printable, quote, suggest
from minicaffe.proto.caffe2_pb2 import NetDef, OperatorDef
from minicaffe.schema import OpSchema, Port, TensorInfo, port_at
from minicaffe.tensor import Tensor


def describe(definition: OperatorDef) -> str:
    """Write an operator on one line: FC(data, w, b) -> fc1."""
    inputs, outputs = ", ".join(definition.input), ", ".join(definition.output)
    return printable(f"{definition.type}({inputs}) -> {outputs or 'nothing'}")


def place_in(net: NetDef | None, index: int) -> str:
    """Say where in a net an operator is."""
    return "" if net is None else f", operator {index} of net {quote(net.name)}"


def heading(definition: OperatorDef, place: str = "") -> str:
    """Return the line that goes above an operator's error."""
    return f"{describe(definition)}{place}:\n  "


def check_inputs_exist(definition: OperatorDef, known: Collection[str], place: str = "") -> None:
    """Refuse an operator that reads a blob which is not among the known ones."""
    for name in definition.input:
        if name not in known:
            raise OperatorError(
                f"{heading(definition, place)}The input {quote(name)} does not exist, and no "
                "earlier operator writes it. Feed it first; or, if it is a parameter, run the init "
                "net that makes it: workspace.RunNetOnce(model.param_init_net)."
                + suggest(name, known)
            )


def describe_inputs(schema: OpSchema, blobs: Sequence[Blob], device: str) -> list[TensorInfo]:
    """Return each input's shape and type. Refuse one that is empty, or on the wrong device."""
    return [_describe(blob, port_at(schema.inputs, i), device) for i, blob in enumerate(blobs)]


def _describe(blob: Blob, port: Port, device: str) -> TensorInfo:
    if blob.value is None or getattr(blob.value, "layout", True) is None:
        raise OperatorError(
            f"{quote(blob.name)} exists but was never written. Feed it, load it, or run the "
            "net that fills it (for a parameter, the model's param_init_net)."
        )
    if port.kind == "object":
        return TensorInfo((), name=blob.name)
    tensor = blob.Get(Tensor)
    here, there = HOST.device if port.on_host else device, tensor.context.device
    if there != here:
        copy = "CopyGPUToCPU" if here == HOST.device else "CopyCPUToGPU"
        raise OperatorError(
            f"{quote(blob.name)} is on {there}, but is needed on {here}. "
            f"Bring it over with {copy}, or feed it with that device's option."
        )
    values = tuple(tensor.data().ravel().tolist()) if port.kind == "dims" else None
    return TensorInfo(tensor.dims(), tensor.meta(), blob.name, values)


def check_inputs_survive(op: OperatorDef, needed: Collection[str]) -> None:
    """Refuse an operator that overwrites an input whose values its own gradient needs."""
    for name in op.output:
        if name in needed:
            raise GradientError(
                f"{heading(op)}Its gradient needs the input {quote(name)}, which it overwrites. "
                "Give the output its own name."
            )


def check_none_ignored(op: OperatorDef, ignored: Sequence[str]) -> None:
    """Refuse an operator whose gradient maker ignored the gradients of these outputs."""
    if ignored:
        raise GradientError(
            f"{heading(op)}A loss depends on the output {quote(ignored[0])}, through which this "
            "operator passes no gradient. Compute that value with another operator, or use "
            "StopGradient."
        )


def check_stop_is_used(op: OperatorDef, is_read: bool) -> None:
    """Refuse a StopGradient whose output nobody reads: it stops nothing, so it is a mistake."""
    if op.type == "StopGradient" and not is_read and op.input != op.output:
        raise GradientError(
            f"Nothing reads the output of {describe(op)}, so it stops nothing. "
            "Use that output from there on, or work in place."
        )
