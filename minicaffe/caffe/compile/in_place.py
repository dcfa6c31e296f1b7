"""Saving memory, by letting an operator overwrite an input that nothing else needs."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from minicaffe.caffe.compile.plan import Plan
from minicaffe.errors import GradientError
from minicaffe.gradient import backward_pass
from minicaffe.passes import rewired
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.schema import SCHEMAS


def work_in_place(plan: Plan, keep_values: bool) -> Plan:
    """Return a plan whose values share blobs. `keep_values` spares those that gradients read."""
    reads = Counter(name for layer in plan.layers for op in layer.emitted for name in op.input)
    # Parameters and the tops of data layers have no writer here, so they are never overwritten.
    inner = [op for layer in plan.layers if layer.bottoms for op in layer.emitted]
    writers = {name: op for op in inner for name in op.output if name not in op.input}
    visible = set(plan.blobs)

    def can_merge(op: OperatorDef, old: str, new: str) -> bool:
        is_last_use = old in writers and old not in visible and reads[old] == 1
        fits = is_last_use and plan.tensors[old] == plan.tensors[new]
        return fits and not (keep_values and _gradient_needs(old, new, [writers[old], op]))

    # Going backwards, each input takes the name that its output has been given already.
    merged: dict[str, str] = {}
    for op in reversed(inner):
        inputs, outputs = dict(enumerate(op.input)), dict(enumerate(op.output))
        for i, j in sorted(SCHEMAS.Get(op.type).in_place):
            if i in inputs and j in outputs and can_merge(op, inputs[i], outputs[j]):
                new = outputs.pop(j)
                merged[inputs.pop(i)] = merged.get(new, new)
    layers = tuple(
        replace(layer, operators=[renamed(op, merged) for op in layer.emitted])
        for layer in plan.layers
    )
    return replace(plan, layers=layers, merged=merged, keeps_values=keep_values)


def _gradient_needs(old: str, new: str, writer_and_reader: list[OperatorDef]) -> bool:
    """Ask the gradient builder whether it would object if `new` overwrote `old`."""
    try:
        backward_pass([renamed(op, {old: new}) for op in writer_and_reader], {new: None})
    except GradientError:
        return True
    return False


def renamed(op: OperatorDef, names: Mapping[str, str]) -> OperatorDef:
    """Return a copy of an operator in which some blobs have other names."""
    return rewired(op, *([names.get(x, x) for x in side] for side in (op.input, op.output)))
