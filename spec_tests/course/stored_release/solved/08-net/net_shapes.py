"""Work out every shape without running

This is a run with descriptions in place of tensors. Return a new dict with the TensorInfo of each
blob as it is at the end, the inputs included.

An operator's outputs are unknown if any of its inputs is, or if its schema cannot tell. Unknown
blobs are left out, even if they were known before they were overwritten.

    definition.op                  the OperatorDefs; each has .type, .input and .output
    schema = SCHEMAS.Get(op.type)
    args = schema.verify(op)       checks the wiring, and returns the arguments; always call it
    schema.infer(args, infos)      returns a list with a TensorInfo for each output, which has its
                                   .name; or None, in place of the list, if it cannot tell
    info.named(name)               the same description under a name. Name the inputs that you pass
                                   to infer, so that its errors can say which blob is wrong.

Those calls raise a MinicaffeError for a net that cannot work. Catch it, say where it happened, and
raise it again: `raise explain(error, op, place_in(definition, index)) from error`.

Check:  python -m exercises check net-shapes
Stuck:  python -m exercises hint net-shapes
"""

from collections.abc import Mapping
from minicaffe.errors import MinicaffeError
from minicaffe.op import explain, place_in
from minicaffe.proto.caffe2_pb2 import NetDef
from minicaffe.schema import SCHEMAS, TensorInfo


def infer_shapes(definition: NetDef, inputs: Mapping[str, TensorInfo]) -> dict[str, TensorInfo]:
    """Describe every blob of a net from its inputs alone. Those that cannot be told are absent."""
    known = dict(inputs)
    for index, op in enumerate(definition.op):
        try:
            schema = SCHEMAS.Get(op.type)
            args = schema.verify(op)
            outputs = None
            if all(name in known for name in op.input):
                outputs = schema.infer(args, [known[name].named(name) for name in op.input])
        except MinicaffeError as error:
            raise explain(error, op, place_in(definition, index)) from error
        for name in op.output:
            known.pop(name, None)
        known.update({info.name: info for info in outputs or []})
    return known
