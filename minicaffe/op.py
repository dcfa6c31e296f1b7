"""Operator: one step of a computation, made from an `OperatorDef`.

Everything that a net does is an operator: the forward pass, the backward pass, initialisation,
the parameter update, the checkpoint. All have one interface, so a net can run them without
knowing what any of them is. A subclass writes `run`, which is only the arithmetic. The base class
finds the blobs, has the schema check the inputs, and gives each output its size.
"""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Generic, TypeVar, cast

from minicaffe._support import settings
from minicaffe._support.arguments import Arguments, make_op
from minicaffe._support.definitions import OPERATOR_DEFINITIONS
from minicaffe._support.diagnostics import describe, describe_inputs, heading, place_in
from minicaffe._support.running import dims_inputs, output_contexts, reported
from minicaffe.blob import BlobStore
from minicaffe.context import ArrayT, Buffer, Context, create_context
from minicaffe.errors import DeviceError, OperatorError, prefixed, quote
from minicaffe.proto.caffe2_pb2 import DeviceOption, NetDef, OperatorDef
from minicaffe.registry import Registry
from minicaffe.schema import (
    SCHEMAS,
    Arg,
    OperatorRegistry,
    OpSchema,
    Port,
    ShapeFunction,
    TensorInfo,
    same_as_input,
)
from minicaffe.tensor import Tensor
from minicaffe.typemeta import Array, TypeLike


class OperatorBase(ABC, Generic[ArrayT]):
    """An operator on any one device, whose arrays are of type `ArrayT`.

    It is created once and run many times, so all that can be looked up early is looked up here.
    `place` says where in a net it is, for messages.
    """

    def __init__(
        self, definition: OperatorDef, store: BlobStore, context: Context[ArrayT], place: str = ""
    ) -> None:
        self.definition, self.store, self.context = definition, store, context
        self.math = context.math
        self.schema = SCHEMAS.Get(definition.type)
        self.args = self.schema.verify(definition)
        self.input_blobs = [store.GetBlob(name) for name in definition.input]
        self.output_blobs = [store.CreateBlob(name) for name in definition.output]
        self._place = place
        # Inputs whose values are a shape, as Reshape's second is. New values there need a reshape.
        self._dims_inputs = dims_inputs(self.schema, self.input_blobs)
        self._output_contexts = output_contexts(self.schema, len(self.output_blobs), context)
        self._checked_inputs: list[object] | None = None  # their layouts at the last reshape
        self._outputs: list[TensorInfo] | None = None  # the shapes and types that follow from them
        self.setup()

    @reported  # names this operator in any error, and lets observers watch it
    def Run(self) -> bool:
        """Run the operator once: reshape if needed, then run."""
        with self.context.SwitchToDevice():
            self._reshape_if_needed()
            self.run()
        return True

    def setup(self) -> None:
        """Called once, at creation. Override it to check or convert arguments."""

    def reshape(self) -> None:
        """Called before `run` when the inputs' shapes are new. Work out here what they decide."""

    @abstractmethod
    def run(self) -> None:
        """Compute the outputs from the inputs."""

    def input(self, index: int) -> ArrayT:
        """Return an input's array. Call this before `output`, which may resize the same blob."""
        array: ArrayT = self.input_blobs[index].Get(Tensor).data()
        return array

    def inputs(self) -> list[ArrayT]:
        """Return the array of every input."""
        return [self.input(index) for index in range(len(self.input_blobs))]

    def output(
        self, index: int, dims: Sequence[int] | None = None, kind: "TypeLike | None" = None
    ) -> ArrayT:
        """Return an output's array, to be filled in.

        The schema's shape function has said what it is like. Without one, give `dims` and `kind`,
        which is the type of an element.
        """
        if dims is None or kind is None:
            if self._outputs is None:
                raise OperatorError("With no shape function, output() needs dims and a type.")
            info, held = self._outputs[index], self.output_blobs[index].value
            dims = info.dims if dims is None else dims
            kind = info.meta if kind is None else kind
            wanted = (dims, kind, self._output_contexts[index].device)
            if isinstance(held, Tensor) and held.layout == wanted:
                return cast(ArrayT, held.data())  # as it is on every run but the first
        tensor = self.output_blobs[index].tensor_on(self._output_contexts[index])
        if tensor.dims() != dims:
            tensor.Resize(dims)
        try:
            array: ArrayT = tensor.mutable_data(kind)
        except DeviceError as error:
            name = quote(self.definition.output[index])
            raise prefixed(error, f"No room for {name} of shape {tensor.dims()}. ") from error
        return array

    def output_like(self, index: int, array: Buffer) -> ArrayT:
        """Return an output's array, with the shape and type of another array."""
        return self.output(index, array.shape, array.dtype)

    def outputs(self) -> list[ArrayT]:
        """Return the array of every output."""
        return [self.output(index) for index in range(len(self.output_blobs))]

    def scratch(self, name: str, dims: Sequence[int], kind: TypeLike) -> ArrayT:
        """Return working space. Other operators reuse it, so its values last only for this run."""
        blobs = vars(self.store.scratch)
        key = f"{self.context.device} {name}"
        if key not in blobs:
            blobs[key] = Tensor(context=self.context)
        tensor: Tensor[ArrayT] = blobs[key]
        tensor.Resize(dims)
        return tensor.mutable_data(kind)

    def _reshape_if_needed(self) -> None:
        """Check the inputs and work out the outputs' shapes, unless the inputs are as last time.

        A tensor's layout is its dims, type and device. It is None if there is no written tensor.
        """
        layouts: list[object] = [getattr(blob.value, "layout", None) for blob in self.input_blobs]
        for blob in self._dims_inputs:
            layouts.append(blob.fetch().tolist())
        if layouts != self._checked_inputs or None in layouts:
            self._checked_inputs = None  # so that if a check fails, the next run checks again
            described = describe_inputs(self.schema, self.input_blobs, self.context.device)
            self._outputs = self.schema.infer(self.args, described)
            self.reshape()
            self._checked_inputs = layouts


class Operator(OperatorBase[Array]):
    """An operator for the CPU. Its arrays are numpy's."""


class PortableOperator(OperatorBase[Buffer]):
    """An operator that computes only through `self.math`, and so runs on every device."""


OPERATORS: dict[str, Registry[type[OperatorBase[Any]]]] = {
    "CPU": OperatorRegistry("CPU operator"),
    "CUDA": OperatorRegistry("CUDA operator"),
}
# Tuned stand-ins for some operators. `minicaffe.use_fast_paths(False)` leaves them out.
FAST_OPERATORS: dict[str, Registry[type[OperatorBase[Any]]]] = {
    device: Registry(f"fast {device} operator") for device in OPERATORS
}

OperatorClass = TypeVar("OperatorClass", bound=type[OperatorBase[Any]])


def operator(
    name: str,
    *,
    inputs: Sequence[str | Port],
    outputs: Sequence[str | Port],
    args: Mapping[str, object] | None = None,
    fixed: Mapping[str, int | str | None] | None = None,
    in_place: Collection[tuple[int, int]] = (),
    updates: Collection[tuple[int, int]] = (),
    shape: ShapeFunction | None = None,
    touches_files: bool = False,
) -> Callable[[OperatorClass], OperatorClass]:
    """Make a class decorator that registers a new type of operator: its schema, and the class.

    The arguments are those of `OpSchema`, and the class's docstring is the description. Using
    a name again replaces your earlier operator.
    """

    def ports(items: Sequence[str | Port]) -> list[Port]:
        return [Port(item) if isinstance(item, str) else item for item in items]

    def register(cls: OperatorClass) -> OperatorClass:
        schema = OpSchema(
            name=name,
            inputs=ports(inputs),
            outputs=ports(outputs),
            args=args or {},
            fixed=fixed or {},
            in_place=in_place,
            updates=updates,
            shape=shape,
            touches_files=touches_files,
            doc=inspect.cleandoc(cls.__doc__ or ""),
        )
        earlier = OPERATORS["CPU"].Get(name) if name in OPERATORS["CPU"] else None
        OPERATOR_DEFINITIONS.withdraw(name)
        OPERATOR_DEFINITIONS.define(SCHEMAS, name, schema)
        for device, classes in OPERATORS.items():
            FAST_OPERATORS[device].discard(name)
            if device == "CPU" or issubclass(cls, PortableOperator):
                OPERATOR_DEFINITIONS.define(classes, name, cls)
            elif name in classes and classes.Get(name) is earlier:
                classes.discard(name)  # the class that this one replaces ran on every device
        return cls

    return register


def implements(name: str, device: str) -> Callable[[OperatorClass], OperatorClass]:
    """Make a class decorator that registers another device's class under an existing schema."""

    def register(cls: OperatorClass) -> OperatorClass:
        OPERATOR_DEFINITIONS.define(OPERATORS[device], SCHEMAS.Get(name).name, cls)
        return cls

    return register


def create_operator(
    definition: OperatorDef, store: BlobStore, net: NetDef | None = None, index: int = 0
) -> OperatorBase[Any]:
    """Turn a definition into an operator. `net` and `index` say where in a net it is, if it is."""
    place = place_in(net, index)
    try:
        # The operator's own device option overrides its net's, field by field.
        option = DeviceOption()
        if net is not None:
            option.MergeFrom(net.device_option)
        option.MergeFrom(definition.device_option)
        # One seed for a whole net must not give all of its operators the same random numbers.
        generator_index = 0 if definition.device_option.HasField("random_seed") else index
        context = create_context(option, generator_index)
        cls = OPERATORS[context.device_type].Get(definition.type)
        fast = FAST_OPERATORS[context.device_type]
        if settings.fast_paths and definition.type in fast:
            cls = fast.Get(definition.type)
        return cls(definition, store, context, place)
    except Exception as error:
        raise prefixed(error, heading(definition, place), OperatorError) from error


__all__ = ["OperatorBase", "Operator", "PortableOperator", "operator", "implements", "OPERATORS"]
__all__ += ["create_operator", "describe", "make_op"]
__all__ += ["Arg", "Arguments", "Port", "TensorInfo", "same_as_input"]
