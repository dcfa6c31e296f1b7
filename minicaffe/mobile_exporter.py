"""Turning a trained model into the pair of nets that a `Predictor` runs."""

from collections.abc import Iterable
from typing import Any, Protocol

from minicaffe.blob import BlobName, text
from minicaffe.errors import BlobError, NetError, quote
from minicaffe.net import NetLike, net_definition
from minicaffe.op import describe, make_op
from minicaffe.passes import FILLS, flag, from_outside, unread
from minicaffe.proto.caffe2_pb2 import NetDef

__all__ = ["Export"]


class _Source(Protocol):
    """The module `workspace`, or a `Workspace`."""

    def FetchBlob(self, name: str) -> Any: ...


def Export(workspace: _Source, net: NetLike, params: Iterable[BlobName]) -> tuple[NetDef, NetDef]:
    """Return an init net that holds the parameters' present values, and a predict net.

    `net` is a forward pass only. Its other inputs become the predict net's, and unless it has
    external outputs, the blobs that nothing reads become those.
    """
    definition, names = net_definition(net), [text(param) for param in params]
    if any(op.is_gradient_op for op in definition.op):
        raise NetError(f"Net {quote(definition.name)} trains. Export one with no backward pass.")
    predict = NetDef(name=definition.name, op=definition.op, type=definition.type or None)
    for op in predict.op:
        op.ClearField("device_option")
        if op.type in ("Dropout", "SpatialBN") and not flag(op, "is_test"):
            raise NetError(f"{describe(op)} is set up for training. Build it with is_test=True.")
        if op.type == "SpatialBN":
            names += op.input[3:]  # the running statistics, which are not in model.params
    # By-products, such as Reshape's old shape, come last. brew hides its own behind a "_".
    extra = {name for op in predict.op if op.type != "Split" for name in op.output[1:]}
    ends = sorted(unread((op.input, op.output) for op in predict.op), key=extra.__contains__)
    ends = [name for name in ends if not name.rpartition("/")[2].startswith("_")]
    inputs, saved = from_outside(predict.op), dict.fromkeys(names)
    predict.external_input.extend([*(name for name in inputs if name not in saved), *saved])
    predict.external_output.extend(definition.external_output or ends)

    init = NetDef(name=f"{definition.name}_init")
    for name in saved:
        array = workspace.FetchBlob(name)
        if array.dtype.name not in FILLS:
            raise BlobError(
                f"{quote(name)} is {array.dtype}, which an init net cannot hold exactly."
            )
        init.op.append(
            make_op(FILLS[array.dtype.name], [], [name], shape=array.shape, values=array)
        )
    return init, predict
