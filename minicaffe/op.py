"""Operator: one step of a computation, made from an `OperatorDef`.

Everything that a net does is an operator: the forward pass, the backward pass, initialisation,
the parameter update, the checkpoint. All have one interface, so a net can run them without
knowing what any of them is. A subclass writes `run`, and the base class does the rest: it finds
the blobs, has the schema check the inputs, sizes the outputs, and explains a failure.
"""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Generic, TypeVar

from minicaffe._support import settings
from minicaffe._support.arguments import Arguments, make_op
from minicaffe.blob import Blob, BlobStore
from minicaffe.context import HOST, ArrayT, Buffer, Context, create_context
from minicaffe.errors import DeviceError, MinicaffeError, OperatorError, printable, quote, suggest
from minicaffe.proto.caffe2_pb2 import DeviceOption, NetDef, OperatorDef
from minicaffe.registry import Registry
from minicaffe.schema import (
    SCHEMAS,
    OpSchema,
    Port,
    ShapeFunction,
    TensorInfo,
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
    "create_operator",
    "OPERATORS",
    "Arguments",
    "Port",
    "TensorInfo",
    "make_op",
    "same_as_input",
]


class OperatorBase(ABC, Generic[ArrayT]):
    """An operator on any one device, whose arrays are of type `ArrayT`."""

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
        self._dims_inputs = [
            blob
            for index, blob in enumerate(self.input_blobs)
            if port_at(self.schema.inputs, index).kind == "dims"
        ]
        self._output_contexts = [
            HOST if port_at(self.schema.outputs, index).on_host else context
            for index in range(len(self.output_blobs))
        ]
        self._checked_inputs: list[object] | None = None
        self._outputs: list[TensorInfo] | None = None
        self.setup()

    def setup(self) -> None:
        """Called once, at creation. Override it to check or convert arguments."""

    def reshape(self) -> None:
        """Called before `run` when the inputs' shapes are new. Override it to plan the work."""

    @abstractmethod
    def run(self) -> None:
        """Compute the outputs from the inputs."""

    def Run(self) -> bool:
        """Run the operator, first checking its inputs if they are not as they were last time."""
        try:
            with self.context.SwitchToDevice():
                inputs = self._input_layouts()
                if inputs != self._checked_inputs or None in inputs:
                    self._checked_inputs = None
                    self._outputs = self.schema.infer(self.args, self._describe_inputs())
                    self.reshape()
                    self._checked_inputs = inputs
                self.run()
        except Exception as error:
            raise explain(error, self.definition, self._place) from error
        return True

    def input(self, index: int) -> ArrayT:
        """Return an input's array. Read inputs before outputs, which may resize them."""
        array: ArrayT = self.input_blobs[index].Get(Tensor).data()
        return array

    def inputs(self) -> list[ArrayT]:
        """Return the array of every input."""
        return [self.input(index) for index in range(len(self.input_blobs))]

    def output(
        self, index: int, dims: Sequence[int] | None = None, kind: "TypeLike | None" = None
    ) -> ArrayT:
        """Return an output's array, to be filled in.

        The schema's shape function has said what it is like. Without one, give `dims` and `kind`.
        """
        if dims is None or kind is None:
            if self._outputs is None:
                raise OperatorError("With no shape function, output() needs dims and a type.")
            info = self._outputs[index]
            dims, kind = info.dims if dims is None else dims, info.meta if kind is None else kind
        tensor = self.output_blobs[index].tensor_on(self._output_contexts[index])
        if tensor.dims() != dims:
            tensor.Resize(dims)
        try:
            array: ArrayT = tensor.mutable_data(kind)
        except DeviceError as error:
            name = quote(self.definition.output[index])
            raise DeviceError(f"No room for {name} of shape {tensor.dims()}. {error}") from error
        return array

    def output_like(self, index: int, array: Buffer) -> ArrayT:
        """Return an output's array, with the shape and type of another array."""
        return self.output(index, array.shape, array.dtype)

    def outputs(self) -> list[ArrayT]:
        """Return the array of every output."""
        return [self.output(index) for index in range(len(self.output_blobs))]

    def scratch(self, name: str, dims: Sequence[int], kind: TypeLike) -> ArrayT:
        """Return working space. Other operators use the same, so it lasts only for this run."""
        blobs = vars(self.store.scratch)
        key = f"{self.context.device} {name}"
        if key not in blobs:
            blobs[key] = Tensor(context=self.context)
        tensor: Tensor[ArrayT] = blobs[key]
        tensor.Resize(dims)
        return tensor.mutable_data(kind)

    def _input_layouts(self) -> list[object]:
        """Return all that the shape function could depend on. What is no tensor gives None."""
        layouts: list[object] = [getattr(blob.value, "layout", None) for blob in self.input_blobs]
        for blob in self._dims_inputs:
            layouts.append(blob.fetch().tolist())
        return layouts

    def _describe_inputs(self) -> list[TensorInfo]:
        ports = [port_at(self.schema.inputs, index) for index in range(len(self.input_blobs))]
        return [self._describe(*pair) for pair in zip(self.input_blobs, ports, strict=True)]

    def _describe(self, blob: Blob, port: Port) -> TensorInfo:
        if blob.value is None or getattr(blob.value, "layout", True) is None:
            raise OperatorError(
                f"{quote(blob.name)} exists but was never written. Feed it, load it, or run the "
                "net that fills it (for a parameter, the model's param_init_net)."
            )
        if port.kind == "object":
            return TensorInfo((), name=blob.name)
        tensor = blob.Get(Tensor)
        here, there = HOST.device if port.on_host else self.context.device, tensor.context.device
        if there != here:
            copy = "CopyGPUToCPU" if here == HOST.device else "CopyCPUToGPU"
            raise OperatorError(
                f"{quote(blob.name)} is on {there}, but is needed on {here}. "
                f"Bring it over with {copy}, or feed it with that device's option."
            )
        values = tuple(tensor.data().ravel().tolist()) if port.kind == "dims" else None
        return TensorInfo(tensor.dims(), tensor.meta(), blob.name, values)


class Operator(OperatorBase[Array]):
    """An operator for the CPU. Its arrays are numpy's."""


class PortableOperator(OperatorBase[Buffer]):
    """An operator that computes only through `self.math`, and so runs on every device."""


OPERATORS: dict[str, Registry[type[OperatorBase[Any]]]] = {
    "CPU": Registry("CPU operator"),
    "CUDA": Registry("CUDA operator"),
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

    The arguments are those of `OpSchema`, and the class's docstring is the description.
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
        SCHEMAS.Register(name, schema)
        for device in OPERATORS if issubclass(cls, PortableOperator) else ["CPU"]:
            OPERATORS[device].Register(name, cls)
        return cls

    return register


def implements(name: str, device: str) -> Callable[[OperatorClass], OperatorClass]:
    """Make a class decorator that registers another device's class under an existing schema."""

    def register(cls: OperatorClass) -> OperatorClass:
        OPERATORS[device].Register(SCHEMAS.Get(name).name, cls)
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
        # One seed for a whole net must not give every fill in it the same numbers.
        stream = 0 if definition.device_option.HasField("random_seed") else index
        context = create_context(option, stream)
        cls = OPERATORS[context.device_type].Get(definition.type)
        fast = FAST_OPERATORS[context.device_type]
        if settings.fast_paths and definition.type in fast:
            cls = fast.Get(definition.type)
        return cls(definition, store, context, place)
    except Exception as error:
        raise explain(error, definition, place) from error


def check_inputs_exist(definition: OperatorDef, known: Collection[str], place: str = "") -> None:
    """Refuse an operator that reads a blob which is not among the known ones."""
    for name in definition.input:
        if name not in known:
            problem = OperatorError(
                f"The input {quote(name)} does not exist, and no earlier operator writes it. "
                "Feed it first; or, if it is a parameter, run the init net that makes it: "
                f"workspace.RunNetOnce(model.param_init_net).{suggest(name, known)}"
            )
            raise explain(problem, definition, place)


def place_in(net: NetDef | None, index: int) -> str:
    """Say where an operator is, for a message."""
    return "" if net is None else f", operator {index} of net {quote(net.name)}"


def describe(definition: OperatorDef) -> str:
    """Write an operator on one line: FC(data, w, b) -> fc1."""
    inputs, outputs = ", ".join(definition.input), ", ".join(definition.output)
    return printable(f"{definition.type}({inputs}) -> {outputs or 'nothing'}")


def explain(error: Exception, definition: OperatorDef, place: str = "") -> MinicaffeError:
    """Put the operator that failed in front of an error, which keeps its class if it is ours."""
    heading = f"{describe(definition)}{place}:\n  "
    if isinstance(error, MinicaffeError):
        return type(error)(f"{heading}{error}")
    return OperatorError(f"{heading}{type(error).__name__}: {error}")
