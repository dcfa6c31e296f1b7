"""Operator: one step of a computation, made from an `OperatorDef`.

Everything that a net does is an operator: the forward pass, the backward pass, initialisation,
the parameter update, the checkpoint. All have one interface, so a net can run them without
knowing what any of them is. A subclass writes `run`, which is only the arithmetic. The base class
finds the blobs, has the schema check the inputs, and gives each output its size.
"""

import inspect
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Any, Generic, TypeVar, cast

from minicaffe.blob import Blob, BlobStore
from minicaffe.context import HOST, ArrayT, Buffer, Context, create_context
from minicaffe.errors import DeviceError, OperatorError, prefixed, printable, quote, suggest
from minicaffe.proto.caffe2_pb2 import DeviceOption, NetDef, OperatorDef
from minicaffe.registry import Registry, is_built_in
from minicaffe.schema import (
    SCHEMAS,
    Arg,
    Arguments,
    OperatorRegistry,
    OpSchema,
    Port,
    ShapeFunction,
    TensorInfo,
    make_op,
    port_at,
    same_as_input,
)
from minicaffe.tensor import Tensor
from minicaffe.typemeta import Array, TypeLike

__all__ = [
    "OperatorBase",
    "Operator",
    "PortableOperator",
    "operator",
    "implements",
    "OPERATORS",
    "create_operator",
    "check_inputs_exist",
    "describe",
    "place_in",
    "heading",
    "make_op",
    "Arg",
    "Arguments",
    "Port",
    "TensorInfo",
    "same_as_input",
]

# Each run of an operator happens inside `with observer(operator):`, for each observer in this list.
# It is empty unless someone is profiling or debugging, with `minicaffe.observers`.
OBSERVERS: list[Callable[["OperatorBase[Any]"], AbstractContextManager[object]]] = []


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
        self.place = place
        # Inputs whose values are a shape, as Reshape's second is. New values there need a reshape.
        self._dims_inputs = [
            blob
            for index, blob in enumerate(self.input_blobs)
            if port_at(self.schema.inputs, index).kind == "dims"
        ]
        # An output lives on the operator's device, unless its port is always on the host.
        self._output_contexts: list[Context[Any]] = [
            HOST if port_at(self.schema.outputs, index).on_host else context
            for index in range(len(self.output_blobs))
        ]
        self._checked_inputs: list[object] | None = None  # their layouts at the last reshape
        self._outputs: list[TensorInfo] | None = None  # the shapes and types that follow from them
        self.setup()

    def Run(self) -> bool:
        """Run the operator once. Any error gets the operator's name put in front of it."""
        try:
            if OBSERVERS:
                with ExitStack() as watching:
                    for observer in list(OBSERVERS):
                        watching.enter_context(observer(self))
                    self._run_on_device()
            else:
                self._run_on_device()
        except Exception as error:
            raise prefixed(error, heading(self.definition, self.place), OperatorError) from error
        return True

    def _run_on_device(self) -> None:
        with self.context.SwitchToDevice():
            self._reshape_if_needed()
            self.run()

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
                return cast(ArrayT, held.data())  # the usual case: it fits from the run before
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

        A tensor's layout is its dims, type and device. It is None if there is no written tensor,
        and then nothing tells us that the input is the same, so it is checked on every run.
        """
        layouts: list[object] = [getattr(blob.value, "layout", None) for blob in self.input_blobs]
        for blob in self._dims_inputs:
            layouts.append(blob.fetch().tolist())
        if layouts != self._checked_inputs or None in layouts:
            self._checked_inputs = None  # so that if a check fails, the next run checks again
            described = [self._check_input(*pair) for pair in enumerate(self.input_blobs)]
            self._outputs = self.schema.infer(self.args, described)
            self.reshape()
            self._checked_inputs = layouts

    def _check_input(self, index: int, blob: Blob) -> TensorInfo:
        """Return an input's shape and type. Refuse one that is empty, or on the wrong device."""
        if blob.value is None or (isinstance(blob.value, Tensor) and blob.value.layout is None):
            raise OperatorError(
                f"{quote(blob.name)} exists but was never written. Feed it, load it, or run the "
                "net that fills it (for a parameter, the model's param_init_net)."
            )
        port = port_at(self.schema.inputs, index)
        if port.kind == "object":
            return TensorInfo((), name=blob.name)
        tensor, needed_on = blob.Get(Tensor), (HOST if port.on_host else self.context).device
        # Nothing moves by itself. A copy is an operator, one of whose two ports is on the host.
        if tensor.context.device != needed_on:
            legs = {"CopyGPUToCPU": tensor.context.device, "CopyCPUToGPU": needed_on}
            copy = " and ".join(name for name, gpu in legs.items() if gpu != HOST.device)
            raise OperatorError(
                f"{quote(blob.name)} is on {tensor.context.device}, but is needed on {needed_on}. "
                f"Bring it over with {copy}, or feed it with that device's option."
            )
        values = tuple(tensor.data().ravel().tolist()) if port.kind == "dims" else None
        return TensorInfo(tensor.dims(), tensor.meta(), blob.name, values)


class Operator(OperatorBase[Array]):
    """An operator for the CPU. Its arrays are numpy's."""


class PortableOperator(OperatorBase[Buffer]):
    """An operator that computes only through `self.math`, and so runs on every device."""


OPERATORS: dict[str, Registry[type[OperatorBase[Any]]]] = {
    "CPU": OperatorRegistry("CPU operator"),
    "CUDA": OperatorRegistry("CUDA operator"),
}
# Tuned stand-ins for some operators. They give the same results, and are harder to read.
FAST_OPERATORS: dict[str, Registry[type[OperatorBase[Any]]]] = {
    device: OperatorRegistry(f"fast {device} operator") for device in OPERATORS
}
fast_paths = os.environ.get("MINICAFFE_PLAIN", "0") in ("", "0")


def use_fast_paths(enabled: bool) -> None:
    """Choose the tuned operators (the default) or the plain ones, for nets created from now.

    Setting the environment variable MINICAFFE_PLAIN to 1 starts a process with the plain ones.
    """
    global fast_paths
    fast_paths = enabled


OperatorClass = TypeVar("OperatorClass", bound=type[OperatorBase[Any]])


def operator(
    name: str,
    *,
    inputs: Sequence[str | Port],
    outputs: Sequence[str | Port],
    args: Mapping[str, object] | None = None,
    fixed: Mapping[str, object] | None = None,
    in_place: Collection[tuple[int, int]] = (),
    updates: Collection[tuple[int, int]] = (),
    shape: ShapeFunction | None = None,
    touches_files: bool = False,
) -> Callable[[OperatorClass], OperatorClass]:
    """Make a class decorator that registers a new type of operator: its schema, and the class.

    The arguments are those of `OpSchema`, and the class's docstring is the description. It
    replaces any operator that had the name, on every device. If that one was built in, its
    gradient goes too.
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
            built_in=is_built_in(cls.run),
        )
        if name in SCHEMAS and SCHEMAS.Get(name).built_in:
            for registry in OperatorRegistry.every:
                registry.discard(name)
        SCHEMAS.Replace(name, schema)
        for device in OPERATORS:
            OPERATORS[device].discard(name)
            if device == "CPU" or issubclass(cls, PortableOperator):
                implements(name, device)(cls)
        return cls

    return register


def implements(name: str, device: str) -> Callable[[OperatorClass], OperatorClass]:
    """Make a class decorator that registers one device's class under an existing schema."""

    def register(cls: OperatorClass) -> OperatorClass:
        # Our GPU classes are loaded late, and are not for an operator that the user has replaced.
        if not SCHEMAS.Get(name).built_in and is_built_in(cls.run):
            return cls
        FAST_OPERATORS[device].discard(name)
        OPERATORS[device].Replace(name, cls)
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
        if fast_paths and definition.type in fast:
            cls = fast.Get(definition.type)
        return cls(definition, store, context, place)
    except Exception as error:
        raise prefixed(error, heading(definition, place), OperatorError) from error


def check_inputs_exist(definition: OperatorDef, known: Collection[str], place: str = "") -> None:
    """Refuse an operator that reads a blob which is not among the known ones."""
    for name in (*definition.input, *definition.control_input):
        if name not in known:
            raise OperatorError(
                f"{heading(definition, place)}The input {quote(name)} does not exist, and no "
                "earlier operator writes it. Feed it first; or, if it is a parameter, run the init "
                "net that makes it: workspace.RunNetOnce(model.param_init_net)."
                + suggest(name, known)
            )


def describe(definition: OperatorDef) -> str:
    """Write an operator on one line: FC(data, w, b) -> fc1."""
    inputs, outputs = ", ".join(definition.input), ", ".join(definition.output)
    return printable(f"{definition.type}({inputs}) -> {outputs or 'nothing'}")


def place_in(net: NetDef | None, index: int) -> str:
    """Say where in a net an operator is."""
    if net is None:
        return ""
    return f", operator {index}" + (f" of net {quote(net.name)}" if net.name else "")


def heading(definition: OperatorDef, place: str = "") -> str:
    """Return the line that goes above an operator's error."""
    return f"{describe(definition)}{place}:\n  "


def clock(operators: Iterable[OperatorBase[Any]]) -> float:
    """Return the time in seconds, once these operators' devices have done all they were given."""
    for one in operators:
        one.context.FinishDeviceComputation()
    return time.perf_counter()
