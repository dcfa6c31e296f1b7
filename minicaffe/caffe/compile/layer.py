"""LayerBuilder: one layer of a Caffe net, while it is being turned into operators.

In Caffe a layer is a class that owns its weights and has a forward and a backward method. Here it
is a function that reads the layer's settings, asks for parameters and emits operators. It needs no
backward half, because every operator has a gradient already.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from minicaffe.caffe.blob import Blob, Shape
from minicaffe.caffe.compile.fillers import fill
from minicaffe.caffe.compile.settings import block_name, read_block
from minicaffe.caffe.files.prototxt import STOCK_TYPES
from minicaffe.errors import NetError, printable, quote, suggest
from minicaffe.formats.stored import decode_blob
from minicaffe.net import infer_shapes
from minicaffe.op import make_op
from minicaffe.proto.caffe2_pb2 import NetDef, OperatorDef
from minicaffe.proto.caffe_pb2 import TRAIN, FillerParameter, LayerParameter, ParamSpec
from minicaffe.registry import Registry, is_built_in
from minicaffe.schema import TensorInfo
from minicaffe.scope import UniqueNames
from minicaffe.tensor import checked_dims

Count = int | tuple[int, int | None]  # exactly so many, or (at least, at most)


class LayerError(NetError):
    """A layer's type, wiring or settings cannot be used."""


def layer_error(proto: LayerParameter, problem: object) -> LayerError:
    """Make the error for a problem in one layer, which it names."""
    return LayerError(f"layer {quote(proto.name)} ({printable(proto.type)}): {problem}")


@dataclass(frozen=True, eq=False)
class Parameter:
    """A blob that is saved with the weights. Layers that share one hold the same object."""

    blob: str
    shape: Shape
    spec: ParamSpec  # its name, and its lr_mult and decay_mult


@dataclass
class Scope:
    """What the layers of one net have in common while it is being translated."""

    names: UniqueNames = field(default_factory=lambda: UniqueNames(()))
    looking: bool = False  # The net will be shown and not run, so its data may be absent.
    tensors: dict[str, TensorInfo] = field(default_factory=dict)
    shared: dict[str, Parameter] = field(default_factory=dict)  # by their names in the file
    read_blocks: set[str] = field(default_factory=set)  # by the layer that is being translated


@dataclass(eq=False)
class LayerBuilder:
    """What a layer function is given: a layer's settings and blobs, and its operators so far.

    `bottoms` and `tops` name the engine's blobs. A top never has a bottom's name, even where the
    file works in place, so a layer function need not think about overwriting.
    """

    proto: LayerParameter
    bottoms: list[str] = field(default_factory=list)
    tops: list[str] = field(default_factory=list)
    scope: Scope = field(default_factory=Scope, repr=False)
    parameters: list[Parameter] = field(default_factory=list)
    parameter_shapes: list[Shape] = field(default_factory=list)
    init_operators: list[OperatorDef] = field(default_factory=list)
    emitted: list[OperatorDef] = field(default_factory=list)
    # What runs: the operators in `emitted`, made to work in place where they can.
    operators: list[OperatorDef] = field(default_factory=list)
    # A layer function clears this if a second run on the same bottoms would not be harmless.
    repeatable: bool = True
    # The parameters' memory, once the layer is part of a `Net`.
    blobs: list[Blob] = field(default_factory=list)
    _python: Any = field(default=None, repr=False)  # what runs a Python layer's object

    @property
    def name(self) -> str:
        """The layer's name in the file."""
        return self.proto.name

    @property
    def type(self) -> str:
        """The layer's type, such as "Convolution"."""
        return self.proto.type

    @property
    def training(self) -> bool:
        """Whether the layer's own phase, or else its net's, is TRAIN."""
        return self.proto.phase == TRAIN

    @property
    def bottom_shapes(self) -> list[Shape]:
        """The shape of each bottom, at the input size that the file gives."""
        return [self.shape(blob) for blob in self.bottoms]

    @property
    def top_shapes(self) -> list[Shape]:
        """The shape of each top, at the input size that the file gives."""
        return [self.shape(blob) for blob in self.tops]

    def settings(self, block: str, /, **fields: object) -> Any:
        """Read a block of the layer's own settings, such as `upsample_param`, as a message.

        Each field is given by its default, or by its type alone. A dict describes a nested block,
        a tuple of words an enum whose default is the first, and a list of one description a
        repeated field. A field in the file that is not described is an error.
        """
        texts = [text for text in self.proto.own_blocks if block_name(text) == block]
        texts += [f"{block} {{ {v} }}" for f, v in self.proto.ListFields() if f.name == block]
        self.scope.read_blocks.update(texts)
        return read_block("\n".join(texts), block, fields)

    def shape(self, blob: str) -> Shape:
        """Return a blob's shape. Use it to size parameters, and not in an operator's arguments."""
        return self.scope.tensors[blob].dims

    def axis(self, axis: int) -> int:
        """Check an axis of the first bottom, and count it from the front if it is negative."""
        shape = self.shape(self.bottoms[0])
        if not -len(shape) <= axis < len(shape):
            raise LayerError(f"Its bottom has the shape {shape}, and so no axis {axis}.")
        return axis % len(shape)

    def temporary(self, role: str) -> str:
        """Name a new blob, for a value that is not a top."""
        return self.scope.names.new(f"{self.name}_{role}")

    def declare(self, blob: str, shape: Iterable[int]) -> None:
        """State the shape of a float32 blob that cannot be inferred."""
        self.scope.tensors[blob] = TensorInfo(checked_dims(shape), name=blob)

    def emit(
        self, op_type: str, inputs: Sequence[str], outputs: Sequence[str], **arguments: object
    ) -> str:
        """Append an operator, infer its outputs' shapes, and return its first output."""
        op = make_op(op_type, inputs, outputs, **arguments)
        infer([op], self.scope.tensors)
        self.emitted.append(op)
        return outputs[0]

    def compute(self, op_type: str, *inputs: str, **arguments: object) -> str:
        """Append an operator whose one output is a new temporary blob, and return that blob."""
        return self.emit(op_type, inputs, [self.temporary(op_type.lower())], **arguments)

    def emit_init(
        self, op_type: str, inputs: Sequence[str], outputs: Sequence[str], **arguments: object
    ) -> None:
        """Append an operator that runs once, when the net is made."""
        self.init_operators.append(make_op(op_type, inputs, outputs, **arguments))

    def emit_source(
        self, op_type: str, inputs: Sequence[str], shapes: Sequence[Shape], **arguments: object
    ) -> None:
        """Append an operator that brings in data: its outputs are the tops, of these shapes."""
        for top, shape in zip(self.tops, shapes, strict=True):
            self.declare(top, shape)
        self.emitted.append(make_op(op_type, inputs, self.tops, **arguments))

    def parameter(
        self, shape: Sequence[int], filler: FillerParameter, role: str = "w", learned: bool = True
    ) -> str:
        """Give the layer its next parameter, and return the blob's name."""
        index, shape = len(self.parameters), checked_dims(shape)
        spec = ParamSpec() if learned else ParamSpec(lr_mult=0)
        if index < len(self.proto.param):
            spec.CopyFrom(self.proto.param[index])
        if not learned and spec.lr_mult != 0:
            raise LayerError("Its parameters cannot be learned: each param needs lr_mult: 0.")

        if spec.name in self.scope.shared:
            parameter = self.scope.shared[spec.name]
            _join(parameter, spec, shape)
        else:
            parameter = Parameter(self.temporary(role), shape, spec)
            self.declare(parameter.blob, shape)
            self.init_operators.append(self._first_values(parameter, index, filler))
            if spec.name:
                self.scope.shared[spec.name] = parameter
        self.parameters.append(parameter)
        self.parameter_shapes.append(shape)
        if parameter.shape == shape:
            return parameter.blob
        outputs = [self.temporary(role), self.temporary("old_shape")]
        return self.emit("Reshape", [parameter.blob], outputs, shape=shape)

    def _first_values(self, new: Parameter, index: int, filler: FillerParameter) -> OperatorDef:
        """Fill a parameter: with the values in the layer's `blobs`, or else by its filler."""
        if index >= len(self.proto.blobs):
            return fill(new.blob, new.shape, filler)
        given = decode_blob(self.proto.blobs[index].SerializeToString())
        if not given.fits(new.shape):
            raise LayerError(f"Its blob {index} has shape {given.values.shape}, not {new.shape}.")
        return make_op("GivenTensorFill", [], [new.blob], shape=new.shape, values=given.values)


def infer(operators: Sequence[OperatorDef], known: dict[str, TensorInfo]) -> None:
    """Add the outputs of some operators to the tensors that are known."""
    inputs = {name: known[name] for op in operators for name in op.input if name in known}
    found = infer_shapes(NetDef(op=operators), inputs)
    for op in (op for op in operators if not all(name in found for name in op.output)):
        raise LayerError(f"{op.type} needs a shape function, and inputs that have been written.")
    known.update(found)


def _join(parameter: Parameter, spec: ParamSpec, shape: Shape) -> None:
    """Let one more layer share a parameter, if the two agree about it."""
    same_size = math.prod(shape) == math.prod(parameter.shape)
    if shape != parameter.shape and not (same_size and spec.share_mode == ParamSpec.PERMISSIVE):
        raise LayerError(
            f"It needs the shape {shape}, but the shared param {quote(spec.name)} "
            f"has {parameter.shape}."
        )
    for name in ("lr_mult", "decay_mult"):
        both_say = spec.HasField(name) and parameter.spec.HasField(name)
        if both_say and getattr(spec, name) != getattr(parameter.spec, name):
            raise LayerError(f"The shared param {quote(spec.name)} has two different {name}.")
    parameter.spec.MergeFrom(spec)


LayerFunction = Callable[[LayerBuilder], None]


@dataclass(frozen=True)
class LayerType:
    """An entry of the registry. A loss weighs its first top by 1 unless the file says otherwise."""

    function: LayerFunction
    bottoms: Count
    tops: Count
    loss: bool
    differentiable: bool


LAYERS: Registry[LayerType] = Registry("layer type")
# The layers of stock Caffe that minicaffe does not have.
ABSENT = (
    *("BatchReindex", "Clip", "Filter", "HDF5Output", "Im2col", "InfogainLoss", "LSTM"),
    *("LSTMUnit", "MultinomialLogisticLoss", "Parameter", "RNN", "SPP", "Swish"),
)
STOCK_TYPES.update(ABSENT)


def no_such_layer(name: str) -> str:
    """Say why a type is not in the registry, and what to do about it."""
    if name in ABSENT:
        problem = f"{name} is a layer of stock Caffe that minicaffe does not have."
    else:
        problem = f"minicaffe has no layer of this type.{suggest(name, LAYERS)}"
    return f"{problem} A type can be added with @caffe.layer_type."


def layer_type(
    name: str,
    *,
    bottoms: Count = 1,
    tops: Count = 1,
    loss: bool = False,
    differentiable: bool = True,
) -> Callable[[LayerFunction], LayerFunction]:
    """Make a decorator that registers a function as the translation of a type of layer.

    It replaces any function that had the name, built in or not.
    """

    def register(function: LayerFunction) -> LayerFunction:
        LAYERS.Replace(name, LayerType(function, bottoms, tops, loss, differentiable))
        (STOCK_TYPES.add if is_built_in(function) else STOCK_TYPES.discard)(name)
        return function

    return register
