"""What there is to export: from any kind of model to operators, inputs, constants and outputs.

To the engine a weight is a blob like any other. So an input is what the model declares to be one,
or what the caller names. Where neither tells, we ask.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import takewhile
from typing import TypeAlias

from minicaffe import passes, workspace
from minicaffe.blob import BlobName, BlobStore, text
from minicaffe.caffe.blob import views_kept_current
from minicaffe.caffe.net import Net
from minicaffe.context import HOST
from minicaffe.errors import NetError, check_names, quote
from minicaffe.model_helper import ModelHelper
from minicaffe.net import NetLike, net_definition
from minicaffe.op import create_operator, make_op
from minicaffe.predictor import Predictor
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.proto.caffe_pb2 import LayerParameter
from minicaffe.schema import SCHEMAS, TensorInfo, port_at
from minicaffe.scope import UniqueNames
from minicaffe.tensor import Tensor, checked_dims
from minicaffe.typemeta import FLOAT32, INT32, Array, TypeLike, TypeMeta

Model: TypeAlias = Net | NetLike | tuple[NetLike, NetLike]
Shapes: TypeAlias = Mapping[str, Sequence[int] | None]
Types: TypeAlias = Mapping[str, TypeLike]

WEIGHT_PORTS = ("W", "b", "slope", "scale", "bias", "mean", "variance", "gamma", "beta", "shape")
HOW = "such as --input {0}=1,3,224,224, or in Python inputs={{{0!r}: (1, 3, 224, 224)}}"


class Source:
    """The operators that lead to a model's outputs, and the blobs that they read from outside."""

    def __init__(self, model: Model, shapes: Shapes, outputs: Iterable[BlobName]) -> None:
        self._shapes = {text(name): shape for name, shape in shapes.items()}
        self._is_pair = isinstance(model, tuple)
        given = [name for name, shape in self._shapes.items() if shape is not None]
        self._store, ops, own_outputs = _open(model, given)
        wanted = [outputs] if isinstance(outputs, str) else list(map(text, outputs))
        self.outputs = list(dict.fromkeys(wanted or own_outputs))
        if not self.outputs:
            raise NetError("The net has no outputs. Name the blobs to return, as with --output.")
        self.known = workspace.describe_tensors(self._store, None, {})
        check_names([*self._shapes, *self.outputs], {*passes.blobs_of(ops), *self.known})
        self.ops = [ops[index] for index in passes.needed(ops, self.outputs)]
        self._last_read = {name: i for i, op in enumerate(self.ops) for name in op.input}
        self._written = {name for op in self.ops for name in op.output}
        outside = dict.fromkeys(passes.from_outside([*self.ops, OperatorDef(input=self.outputs)]))

        declared = [name for name in outside if name not in self.known]
        if isinstance(model, Net):
            declared, layers = model.inputs, model.runner.plan.layers
            used = [one for one in layers if any(p.blob in outside for p in one.parameters)]
            model.runner.require_weights(used, publishing=True)
        elif isinstance(model, ModelHelper):
            made = {*passes.blobs_of(model.InitProto().op), *map(text, model.GetAllParams())}
            declared = [name for name in outside if name not in made]
        inputs = [name for name in declared if name not in self._shapes or name in given] + given
        self.inputs = [name for name in dict.fromkeys(inputs) if name in outside]
        self.constants = sorted(outside.keys() - self.inputs)
        readers = {
            op.input[0] for op in self.ops if op.type == "NextBatch"
        }  # refused by name later
        for name in sorted(set(self.constants) - readers - self.known.keys()):
            raise NetError(f"{quote(name)} has no values: load it, or run the param_init_net.")

    def describe_inputs(self, types: Types) -> dict[str, TensorInfo]:
        """Return each input's shape and type, or ask for what neither model nor caller gave."""
        # Caffe2's exporters put zeros in the init net for each input.
        for name in self.constants if self._is_pair else ():
            if not (name in self._shapes or self.value(name).any() or self.is_read_as_weight(name)):
                raise NetError(
                    f"The init net fills {quote(name)} with zeros, as it would for an input. If it "
                    f"is one, give its shape, {HOW.format(name)}. If it is a weight, say "
                    f"--constant {name}, or give None for its shape."
                )
        if not self.inputs:
            raise NetError(f"The model declares no input. Name each, {HOW.format('data')}.")
        types = {text(name): kind for name, kind in types.items()}
        check_names(types, self.inputs, "input")
        described = {}
        for name in self.inputs:
            own = None if self._is_pair else self.known.get(name)
            dims = self._shapes.get(name, own.dims if own and own.size else None)
            if dims is None:
                raise NetError(
                    f"The input {quote(name)} has no shape. Give one, {HOW.format(name)}."
                )
            is_index = "indices" in self._ports(name)
            meta = own.meta if own else INT32 if is_index else FLOAT32
            described[name] = TensorInfo(checked_dims(dims), TypeMeta.Make(types.get(name, meta)))
        return described

    def is_read_as_weight(self, name: str) -> bool:
        """Say whether an operator reads a blob as its weights, its bias or its statistics."""
        return not self._ports(name).isdisjoint(WEIGHT_PORTS)

    def _ports(self, name: str) -> set[str]:
        """Return what a blob is to the operators that read it, by their schemas."""
        reads = [(op, i) for op in self.ops for i, blob in enumerate(op.input) if blob == name]
        return {port_at(SCHEMAS.Get(op.type).inputs, index).name for op, index in reads}

    def value(self, name: str) -> Array:
        """Return a constant. On the CPU it is the model's own memory, and not a copy."""
        tensor = self._store.GetBlob(name).Get(Tensor)
        array: Array = tensor.data() if tensor.context.device == HOST.device else tensor.to_numpy()
        return array

    def start(self, inputs: Mapping[str, Array]) -> BlobStore:
        """Return blobs for one run on the CPU. Constants are shared, unless the run writes them."""
        store = BlobStore()
        for name in self.constants:
            tensor = self._store.GetBlob(name).Get(Tensor)
            if tensor.context.device == HOST.device and name not in self._written:
                store.CreateBlob(name).Reset(tensor)
            else:
                store.FeedBlob(name, tensor.to_numpy())
        for name, array in inputs.items():
            store.FeedBlob(name, array)
        return store

    def step(self, index: int, store: BlobStore) -> None:
        """Run one operator, and let go of the blobs that no later one reads."""
        op = self.ops[index]
        create_operator(op, store).Run()
        for name in set(op.input).difference(op.output, self.outputs):
            if self._last_read[name] == index:
                del store.blobs[name]


def _open(model: Model, inputs: Collection[str]) -> tuple[BlobStore, list[OperatorDef], list[str]]:
    """Return a model's blobs, its outputs, and CPU copies of its operators, cut at the inputs."""
    if isinstance(model, Net):
        with views_kept_current():  # so that a GPU has what the user wrote into `data`
            for name in model.inputs:
                model.blobs[name].values.allocated()
        # In `emitted` each value has a name of its own. An input is the first value of its blob.
        layers, ops, first = model.runner.plan.layers, [], dict[str, str]()
        for layer in layers:
            ops += [
                _copy(op, f"layer {quote(layer.name)} ({layer.type}): ") for op in layer.emitted
            ]
            first = dict(zip(layer.proto.top, layer.tops, strict=False)) | first
        values = {name: first.get(name, name) for name in inputs}
        cut(ops, values.values())
        ops[:0] = [make_op("Copy", [a], [b]) for a, b in values.items() if a != b]
        return model.runner.store, ops, caffe_outputs([layer.proto for layer in layers])
    net = net_definition(model[1] if isinstance(model, tuple) else model)
    ops = [_copy(op, "") for op in takewhile(_is_forward, net.op)]
    # Later outputs are by-products, such as a mask, unless the operator cuts its input up.
    ends = passes.unread(
        (op.input, op.output if op.type == "Split" else op.output[:1]) for op in ops
    )
    cut(ops, inputs)
    store = Predictor(*model)._store if isinstance(model, tuple) else workspace.current()
    return store, ops, list(net.external_output or ends)


def _copy(op: OperatorDef, place: str) -> OperatorDef:
    return OperatorDef(type=op.type, input=op.input, output=op.output, arg=op.arg, debug_info=place)


def _is_forward(op: OperatorDef) -> bool:
    """The backward pass starts with the fill that seeds it, or else with a gradient operator."""
    return not (op.is_gradient_op or any(name.endswith("_autogen_grad") for name in op.output))


def cut(ops: Iterable[OperatorDef], inputs: Iterable[str]) -> None:
    """Have some blobs come from outside. What works on one in place afterwards stays."""
    left = set(inputs)
    for op in ops:
        left.difference_update(op.input)
        made = left.intersection(op.output)
        op.output[:] = [f"{name} (cut off)" if name in made else name for name in op.output]
        left -= made


def caffe_outputs(layers: Sequence[LayerParameter]) -> list[str]:
    """The last layer's come first: OpenCV 4 returned that one, and OpenCV 5 returns the first."""
    ends = passes.unread((layer.bottom, layer.top) for layer in layers)
    last = [layer.top for layer in layers if ends and ends[-1] in layer.top]
    # Some published nets silence their result, and so have no outputs.
    silenced = [name for layer in layers if layer.type == "Silence" for name in layer.bottom]
    return sorted(ends, key=lambda name: name not in last[-1]) or silenced


def weights_of(model: Model) -> dict[str, Array]:
    """Return a model's parameters by name."""
    if isinstance(model, Net):
        layers, blobs = model.runner.plan.layers, model.runner.blobs
        model.runner.require_weights(layers, publishing=True)
        return by_layer((one.name, [blobs[p.blob].data for p in one.parameters]) for one in layers)
    source = Source(model, {}, ())
    return {name: source.value(name) for name in source.constants}


def by_layer(layers: Iterable[tuple[str, Sequence[Array | None]]]) -> dict[str, Array]:
    """Name Caffe's parameters by their layer and their position in it: "conv1.0", "conv1.1"."""
    names = UniqueNames()  # since two layers may have one name
    return {
        names.new(f"{layer}.{index}"): array
        for layer, arrays in layers
        for index, array in enumerate(arrays)
        if array is not None
    }
