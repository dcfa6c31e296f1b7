"""What there is to export: from any kind of model to operators, inputs, constants and outputs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import TypeAlias

import numpy as np

from minicaffe import workspace
from minicaffe.blob import BlobName, BlobStore, text
from minicaffe.caffe.blob import views_kept_current
from minicaffe.caffe.net import Net
from minicaffe.errors import MinicaffeError, NetError, quote, suggest, warn
from minicaffe.model_helper import ModelHelper
from minicaffe.net import NetLike, infer_shapes, net_definition
from minicaffe.predictor import Predictor
from minicaffe.proto.caffe2_pb2 import NetDef, OperatorDef
from minicaffe.schema import TensorInfo
from minicaffe.scope import UniqueNames
from minicaffe.tensor import checked_dims
from minicaffe.typemeta import Array
from minicaffe.workspace import describe_tensors

Model: TypeAlias = Net | NetLike | tuple[NetLike, NetLike]
Shapes: TypeAlias = Mapping[str, Sequence[int]]
Sizes: TypeAlias = list[int | str | None]  # a shape, with a name or None for a size that may vary

# The axes of the inputs that may be free, and other sizes to try for them. A net that enlarges an
# image again often works only for sizes such as 8·k + 1, hence the three.
TRIALS: list[tuple[dict[int, str], list[Callable[[int], int]]]] = [
    ({0: "batch"}, [lambda n: 2 * n + 1]),
    ({2: "height", 3: "width"}, [lambda n: 2 * n, lambda n: 2 * n - 1, lambda n: n + 64]),
]


class Source:
    """The operators that lead to a model's outputs, and what they read from outside."""

    def __init__(self, model: Model, shapes: Shapes, outputs: Iterable[BlobName]) -> None:
        self.shapes = {text(name): checked_dims(shape) for name, shape in shapes.items()}
        steps, self.store, inputs, own_outputs = _open(model, self.shapes)
        self.outputs = [outputs] if isinstance(outputs, str) else list(map(text, outputs))
        self.outputs = list(dict.fromkeys(self.outputs or own_outputs))
        if not self.outputs:
            raise NetError("The net has no outputs. Name the blobs to return, as with --output.")
        blobs = {name for op, _ in steps for name in (*op.input, *op.output)}.union(inputs)
        for name in (*self.outputs, *self.shapes):
            if name not in blobs:
                raise NetError(f"The net has no blob {quote(name)}.{suggest(name, blobs)}")

        # Walk backwards from the outputs. A blob whose shape was given is where that walk stops.
        self.steps: list[tuple[OperatorDef, str]] = []  # each operator, and where it came from
        needed = set(self.outputs)
        cuts = self.shapes.keys() - inputs
        for op, place in reversed(steps):
            if needed.intersection(op.output) - cuts:
                self.steps.append((op, place))
                needed = needed.difference(op.output).union(op.input)
        self.steps.reverse()
        self.inputs = [name for name in dict.fromkeys([*inputs, *self.shapes]) if name in needed]
        self.constants = sorted(needed.difference(self.inputs))

    def parameters(self) -> dict[str, Array]:
        """Return the values of the constants."""
        for name in self.constants:
            if not self.store.HasBlob(name):
                raise NetError(f"{quote(name)} has no values: load it, or run the param_init_net.")
        return {name: self.store.FetchBlob(name) for name in self.constants}

    def infer(self, shapes: Shapes) -> dict[str, TensorInfo] | None:
        """Describe the outputs for inputs of these shapes, or return None if they do not fit."""
        known = describe_tensors(self.store, None, {})
        for name, dims in shapes.items():
            known[name] = known.get(name, TensorInfo(())).like(dims)
        with suppress(MinicaffeError):
            return infer_shapes(NetDef(op=[op for op, _ in self.steps]), known)
        return None

    def free_sizes(self, sample: Mapping[str, Array]) -> tuple[dict[str, Sizes], dict[str, Sizes]]:
        """Return the inputs' and the outputs' sizes. One is free if another fits the net too."""
        shapes = {name: array.shape for name, array in sample.items()}
        usual = self.infer(shapes) or {}
        inputs: dict[str, Sizes] = {name: list(dims) for name, dims in shapes.items()}
        outputs: dict[str, Sizes] = {n: list(usual[n].dims) for n in self.outputs if n in usual}
        for labels, changes in TRIALS:
            # Any input with an axis has a batch, but only one with four has a height and a width.
            names = [n for n, dims in shapes.items() if len(dims) == 4 or (dims and 0 in labels)]
            tried = [(name, axis) for name in names for axis in labels]
            for change in changes:
                other = {name: list(dims) for name, dims in shapes.items()}
                for name, axis in tried:
                    other[name][axis] = change(shapes[name][axis])
                if (found := self.infer(other)) is None:
                    continue
                for name, axis in tried:  # Only the first input's are plain "height" and "width".
                    prefix = "" if name == names[0] else f"{name}_"
                    inputs[name][axis] = prefix + labels[axis]
                for name, sizes in outputs.items():
                    for axis, size in enumerate(found[name].dims):
                        if size != usual[name].dims[axis]:
                            is_batch = axis == 0 and size == other[names[0]][0]
                            sizes[axis] = "batch" if is_batch else None
        return inputs, outputs

    def sample(self) -> dict[str, Array]:
        """Return a random array for each input: of the given shape, the model's, or a guess."""
        known, rng, arrays = describe_tensors(self.store, None, {}), np.random.default_rng(0), {}
        for name in self.inputs:
            own = known.get(name, TensorInfo((0,)))
            dims = self.shapes.get(name, own.dims if own.size else None)
            values = rng.random(self._guess(name) if dims is None else dims)
            arrays[name] = np.asarray(values, own.meta.dtype)
        return arrays

    def _guess(self, name: str) -> tuple[int, ...]:
        """Try rows as long as a parameter's, and then the usual sizes of images."""
        lengths = {n for info in describe_tensors(self.store, None, {}).values() for n in info.dims}
        images = [(1, c, side, side) for c in (3, 1) for side in (224, 227, 299, 32, 28)]
        for dims in [*((1, n) for n in sorted(lengths, reverse=True)), *images]:
            if len(self.inputs) == 1 and self.infer({name: dims}) is not None:
                warn(f"The model gives {quote(name)} no shape. {dims} fits, and is assumed.")
                return dims
        raise NetError(
            f"The model gives the input {quote(name)} no shape. Give one, such as "
            f"--input {name}=1,3,224,224, or in Python inputs={{{name!r}: (1, 3, 224, 224)}}."
        )


def _open(
    model: Model, shapes: Shapes
) -> tuple[list[tuple[OperatorDef, str]], BlobStore, list[str], list[str]]:
    """Return a model's operators with their places, its blobs, its inputs and its outputs."""
    if isinstance(model, Net):
        layers = model.runner.plan.layers
        # `emitted` is the form in which every value has a name of its own.
        places = [(one, f"layer {quote(one.name)} ({one.type}): ") for one in layers]
        steps = [(op, place) for layer, place in places for op in layer.emitted]
        with views_kept_current():  # so that a GPU has what the user wrote into `data`
            for name in model.inputs:
                model.blobs[name].values.allocated()
        # Some published nets silence their result, and so have no outputs.
        silenced = [name for one in layers if one.type == "Silence" for name in one.bottoms]
        return steps, model.runner.store, model.inputs, model.outputs or silenced
    net = net_definition(model[1] if isinstance(model, tuple) else model)
    ops = list(takewhile(_is_forward, net.op))
    outside: dict[str, None] = {}
    unread: dict[str, None] = {}
    written: set[str] = set()
    for op in ops:
        outside.update((name, None) for name in op.input if name not in written)
        unread = {name: None for name in unread if name not in op.input}
        written.update(op.output)
        # Later outputs are by-products, such as a mask, unless the operator cuts its input up.
        unread.update(dict.fromkeys(op.output if op.type == "Split" else op.output[:1]))
    store = Predictor(*model)._store if isinstance(model, tuple) else workspace.current()
    known = describe_tensors(store, None, {})
    inputs = [name for name in outside if name not in known or name in shapes]
    if isinstance(model, ModelHelper):
        made = [name for op in model.InitProto().op for name in op.output]
        inputs = [name for name in outside if name not in (*made, *model.GetAllParams())]
    inputs = inputs or list(outside)[:1]
    for name in inputs if isinstance(model, tuple) else ():
        if name in known and known[name].size == 1:  # An init net made it only so that it exists.
            store.GetBlob(name).Reset()
    return [(op, "") for op in ops], store, inputs, list(net.external_output or unread)


def _is_forward(op: OperatorDef) -> bool:
    """The backward pass starts with the fill that seeds it, or else with a gradient operator."""
    return not (op.is_gradient_op or any(name.endswith("_autogen_grad") for name in op.output))


def weights_of(model: Model) -> dict[str, Array]:
    """Return a model's parameters by name."""
    if isinstance(model, Net):
        layers, blobs = model.runner.plan.layers, model.runner.blobs
        return by_layer((one.name, [blobs[p.blob].data for p in one.parameters]) for one in layers)
    return Source(model, {}, ()).parameters()


def by_layer(layers: Iterable[tuple[str, Sequence[Array | None]]]) -> dict[str, Array]:
    """Name Caffe's parameters by their layer and their position in it: "conv1.0", "conv1.1"."""
    names = UniqueNames()  # since two layers may have one name
    return {
        names.new(f"{layer}.{index}"): array
        for layer, arrays in layers
        for index, array in enumerate(arrays)
        if array is not None
    }
