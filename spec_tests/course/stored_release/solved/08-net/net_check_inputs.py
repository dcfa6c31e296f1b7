"""Check the wiring before anything runs

`existing` has the names of the workspace's blobs; do not change it. Go through the operators as a
run would, keeping track of which names exist so far.

A net may also promise some outputs. If one of those does not exist by the end, raise a NetError
that mentions it.

    definition.op                           the OperatorDefs; each has .input and .output
    definition.external_output              the promised names
    check_inputs_exist(op, known, place)    raises the error if op reads a name not in `known`
    place_in(definition, index)             the `place` for that: ', operator 3 of net "train"'
    definition.name, quote(name)            for your own message

Check:  python -m exercises check net-check-inputs
Stuck:  python -m exercises hint net-check-inputs
"""

from collections.abc import Iterable
from minicaffe.errors import NetError, quote
from minicaffe.op import check_inputs_exist, place_in
from minicaffe.proto.caffe2_pb2 import NetDef


def check_inputs(definition: NetDef, existing: Iterable[str]) -> None:
    """Refuse a net in which an operator reads a blob that neither exists nor is written before."""
    known = set(existing)
    for index, op in enumerate(definition.op):
        check_inputs_exist(op, known, place_in(definition, index))
        known.update(op.output)
    for name in definition.external_output:
        if name not in known:
            raise NetError(f"Net {quote(definition.name)} never writes its output {quote(name)}.")
