"""Writing graphs. Nothing here computes: each call only adds to a protobuf.

net = core.Net("example")
y = net.FC(["x", "w", "b"], "y").Relu([], "y")
print(net.Proto())
"""

import functools
import numbers
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from minicaffe import db as C  # the original keeps create_db and Mode under this name
from minicaffe import net_drawer
from minicaffe.blob import BlobName, text
from minicaffe.errors import NetError, module_getattr, quote, warn, why_missing
from minicaffe.gradient import GetGradientForOp, GradientWrapper, backward_pass
from minicaffe.help.typed import NetOperators, described
from minicaffe.net import NetLike, net_definition
from minicaffe.op import make_op
from minicaffe.operators.python import Function, token_for
from minicaffe.proto import caffe2_pb2
from minicaffe.proto.caffe2_pb2 import NetDef, OperatorDef, TensorProto
from minicaffe.schema import SCHEMAS
from minicaffe.scope import (
    CurrentDeviceScope,
    CurrentNameScope,
    DeviceScope,
    NameScope,
    UniqueNames,
)

__all__ = [
    "Net",
    "BlobReference",
    "ScopedBlobReference",
    "CreateOperator",
    "IsOperator",
    "DataType",
    "DeviceOption",
    "DeviceScope",
    "NameScope",
    "GetGradientForOp",
    "GradientWrapper",
    "GradientRegistry",
    "GlobalInit",
    "C",
]
if not TYPE_CHECKING:  # a type checker would take it to mean that every name exists
    __getattr__ = module_getattr(__name__, __all__)

Names: TypeAlias = BlobName | Iterable[BlobName]

# DataType.FLOAT, DataType.INT32, ...: the values of `dtype` in a fill, and of `to` in a Cast.
DataType = TensorProto


def DeviceOption(
    device_type: int, device_id: int = 0, random_seed: int | None = None
) -> caffe2_pb2.DeviceOption:
    """Name a device, `caffe2_pb2.CPU` or `caffe2_pb2.CUDA`, and perhaps a seed."""
    return caffe2_pb2.DeviceOption(
        device_type=device_type, device_id=device_id, random_seed=random_seed
    )


def GlobalInit(args: Sequence[str]) -> None:
    """Caffe2 programs start with this. A log level is accepted, and other flags get a warning."""
    for flag in args[1:]:
        if not flag.startswith(("--caffe2_log_level", "--minloglevel")):
            warn(f"GlobalInit ignores {flag!r}: minicaffe has none of Caffe2's flags.")


def IsOperator(op_type: str) -> bool:
    """Say whether there is an operator of that name."""
    return op_type in SCHEMAS


class BlobReference(NetOperators):
    """A blob's name, and the net that it came from. It equals, and hashes as, the name.

    Arithmetic on references, as in `a + b` or `2 * a`, adds an operator to their net, and returns
    its output. Adding a string makes another name: `a + "_grad"`.
    """

    __array_ufunc__ = None  # so that numpy leaves `np.float32(2) * a` to us
    _version: int | None = None  # if a net returned it: how often the name had been written afresh

    def __init__(self, name: BlobName, net: "Net | None" = None) -> None:
        self._name, self._net = text(name), net

    def Net(self) -> "Net | None":
        """Return the net that the blob came from."""
        return self._net

    def __getattr__(self, op_type: str) -> Callable[..., Any]:
        """`x.FC([w, b], "y")` is `net.FC([x, w, b], "y")`."""
        check_is_operator(self, op_type)

        def add(inputs: Names = (), outputs: "Names | int | None" = None, **arguments: Any) -> Any:
            if self._net is None:
                raise NetError(f"{self!r} belongs to no net, so there is none to add {op_type} to.")
            net, named = self._net, outputs
            # A parameter changes, so what reads it must run on every step. A fill does not read it.
            if net.step_net and self in net.parameters and not op_type.endswith("Fill"):
                net = net.step_net
                if isinstance(outputs, Iterable | BlobReference):
                    named = references(outputs)
                    self._refuse_to_update(op_type, self in named)
            return getattr(net, op_type)([self, *references(inputs)], named, **arguments)

        return described(add, op_type)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, str | bytes | BlobReference) and self._name == text(other)

    def __hash__(self) -> int:
        return hash(self._name)

    def __add__(self, other: "Operand | str") -> "BlobReference":
        if isinstance(other, str | bytes):
            return BlobReference(self._name + text(other), self._net)
        return self._apply("Add", other, lambda number: {"shift": number})

    def __radd__(self, other: str | float) -> "BlobReference":
        if isinstance(other, str):
            return BlobReference(other + self._name, self._net)
        return self + other

    def __sub__(self, other: "Operand") -> "BlobReference":
        return self._apply("Sub", other, lambda number: {"shift": -number})

    def __rsub__(self, other: float) -> "BlobReference":
        return self._apply("", other, lambda number: {"scale": -1.0, "shift": number})

    def __mul__(self, other: "Operand") -> "BlobReference":
        return self._apply("Mul", other, lambda number: {"scale": number})

    __rmul__ = __mul__

    def __truediv__(self, other: "Operand") -> "BlobReference":
        return self._apply("Div", other, lambda number: {"scale": 1 / number})

    def __rtruediv__(self, other: float) -> "BlobReference":
        return self**-1 * other

    def __pow__(self, other: float) -> "BlobReference":
        return self._apply("", other, lambda number: {"power": number})

    def __matmul__(self, other: "BlobReference") -> "BlobReference":
        return self._apply("BatchMatMul", other, None)

    def __neg__(self) -> "BlobReference":
        return self * -1

    def _refuse_to_update(self, op_type: str, is_update: bool) -> None:
        if is_update and self._net and self._net.step_net:
            raise NetError(
                f"Should {quote(self)} change once, or on every step? Build an optimizer, or name "
                f"the net: model.param_init_net.{op_type}(...) or model.net.{op_type}(...)."
            )

    def _augmented(self, other: Any) -> Any:
        """`a -= b` means `a = a - b`, which would leave a parameter as it is."""
        self._refuse_to_update("Sub", not isinstance(other, str))
        return NotImplemented

    __iadd__ = __isub__ = __imul__ = __itruediv__ = _augmented

    def _apply(
        self, op_type: str, other: object, as_power: Callable[[float], dict[str, float]] | None
    ) -> "BlobReference":
        """Add `op_type` for another blob. For a number add a Power: (scale·x + shift)^power."""
        operands, arguments = [self], {}
        if op_type and isinstance(other, BlobReference):
            operands.append(other)
        elif as_power and isinstance(other, numbers.Real):
            op_type, arguments = "Power", as_power(float(other))
        else:
            raise TypeError(f"{self!r} cannot take part in that arithmetic with {other!r:.80}.")
        nets = {blob._net.step_net or blob._net for blob in operands if blob._net is not None}
        if len(nets) != 1:
            raise NetError(
                f"{' and '.join(map(repr, operands))} must belong to one net, for {op_type} to be "
                f"added to. Name the net: net.{op_type}(...)."
            )
        result: BlobReference = getattr(nets.pop(), op_type)(operands, **arguments)
        return result

    def __str__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f'BlobReference("{self._name}")'


Operand: TypeAlias = BlobReference | float


def ScopedBlobReference(name: BlobName, net: "Net | None" = None) -> BlobReference:
    """Put the current name scope before a string. A reference has its scope already."""
    if isinstance(name, BlobReference):
        return name if net is None else BlobReference(name, net)
    return BlobReference(CurrentNameScope() + text(name), net)


def references(names: Names) -> list[BlobReference]:
    """Turn one name, or several, into a list of scoped references."""
    several = isinstance(names, Iterable) and not isinstance(names, str | bytes)
    items: Any = names if several else [names]
    return [ScopedBlobReference(name) for name in items]


def check_is_operator(owner: object, name: str) -> None:
    """Raise an `AttributeError` unless a name is an operator's, and suggest what was meant."""
    if name not in SCHEMAS:
        kind = next(cls for cls in type(owner).__mro__ if cls.__module__.startswith("minicaffe."))
        why = why_missing(name, [*SCHEMAS, *dir(type(owner))], "operators", kind.__name__)
        raise AttributeError(f"{type(owner).__name__} has no method or operator {name}.{why}")


def CreateOperator(
    operator_type: str,
    inputs: Names,
    outputs: Names,
    name: str = "",
    control_input: "Names | None" = None,
    device_option: caffe2_pb2.DeviceOption | None = None,
    arg: Iterable[caffe2_pb2.Argument] = (),
    engine: str | None = None,
    **arguments: Any,
) -> OperatorDef:
    """Return the `OperatorDef` of one operator. Other keywords become its arguments."""
    random_seed = arguments.pop("random_seed", None)
    reads, writes = map(str, references(inputs)), map(str, references(outputs))
    op = make_op(operator_type, reads, writes, **arguments)
    op.name = name
    op.arg.extend(arg)
    op.control_input.extend(map(str, references(control_input or [])))
    if (option := device_option or CurrentDeviceScope()) is not None:
        op.device_option.CopyFrom(option)
    if random_seed is not None:
        op.device_option.random_seed = random_seed
    if engine is not None:
        op.engine = engine
    return op


class GradientRegistry:
    """The original's Python entry to the gradient makers."""

    @staticmethod
    def GetGradientForOp(
        op: OperatorDef, g_output: "Sequence[BlobName | None]"
    ) -> tuple[list[OperatorDef], list[str | None]]:
        """Like `GetGradientForOp`, with each input's gradient as a name or None."""
        ops, wrappers = GetGradientForOp(op, [text(name or "") for name in g_output])
        return ops, [wrapper.dense or None for wrapper in wrappers]

    @staticmethod
    def GetBackwardPass(
        operators: Iterable[OperatorDef], ys: "Iterable[BlobName] | Mapping[Any, Any]"
    ) -> tuple[list[OperatorDef], dict[Any, BlobReference]]:
        """Return what `Net.AddGradientOperators` would append, and each blob's gradient."""
        if isinstance(ys, str | bytes | BlobReference):
            raise TypeError(f"The backward pass takes a list of losses: [{ys!r}].")
        given = ys if isinstance(ys, Mapping) else dict.fromkeys(ys)
        losses = {text(y): None if dy is None else text(dy) for y, dy in given.items()}
        ops, gradients = backward_pass(list(operators), losses)
        return ops, {BlobReference(x): BlobReference(dx) for x, dx in gradients.items()}


# A workspace keeps nets by name, so two nets must never share one.
_net_names = UniqueNames()


class Net(NetOperators):
    """A `NetDef` being written. `net.SomeOp(inputs, outputs, **arguments)` appends an operator.

    That returns a `BlobReference` for one output, a tuple for several, and None for none. Leave
    `outputs` out, or give their number, to have names made up.
    """

    # For a model's init net, the net that runs on every step. What reads a parameter goes there.
    step_net: "Net | None" = None
    parameters: Sequence[BlobReference] = ()

    def __init__(self, name_or_proto: str | NetDef) -> None:
        self._proto = NetDef()
        if isinstance(name_or_proto, NetDef):
            self._proto.CopyFrom(name_or_proto)
        else:
            self._proto.name = name_or_proto
        self._proto.name = _net_names.new(self._proto.name)
        self._defined = set(self._proto.external_input)
        self._ops_seen = 0
        self._versions: Counter[str] = Counter()
        self._next_number: dict[str, int] = {}

    def Proto(self) -> NetDef:
        """Return the `NetDef` itself, not a copy."""
        return self._proto

    def Name(self) -> str:
        """Return the net's name, which no other `Net` of this process has."""
        return self._proto.name

    def BlobIsDefined(self, blob: BlobName) -> bool:
        """Say whether a blob is an external input, or the output of an operator."""
        # Operators may have been appended to the protobuf directly since the last look.
        for op in self._proto.op[self._ops_seen :]:
            self._defined.update(op.output)
        self._ops_seen = len(self._proto.op)
        return text(blob) in self._defined

    def NextName(self, prefix: str = "blob") -> str:
        """Return a name that the net does not use yet: "net/prefix", "net/prefix_2"..."""
        base = name = f"{self.Name()}/{prefix}"
        while any(self.BlobIsDefined(ScopedBlobReference(name + end)) for end in ("", ":0")):
            self._next_number[base] = self._next_number.get(base, 1) + 1
            name = f"{base}_{self._next_number[base]}"
        return name

    def AddExternalInput(self, *inputs: BlobName) -> Any:
        """Declare blobs that come from outside the net, and return them as an operator would."""
        for name in map(text, inputs):
            if not self.BlobIsDefined(name):
                self._proto.external_input.append(name)
                self._defined.add(name)
        return self._result(map(text, inputs))

    def AddExternalOutput(self, *outputs: BlobName) -> None:
        """Declare the blobs that are the net's results."""
        self._proto.external_output.extend(map(text, outputs))

    def AppendNet(self, net: NetLike) -> "Net":
        """Append the operators and external outputs of another net."""
        other = net_definition(net)
        for op in list(other.op):
            self._append(op)
        self.AddExternalOutput(*other.external_output)
        return self

    def Clone(self, name: str) -> "Net":
        """Return a copy under another name."""
        proto = NetDef()
        proto.CopyFrom(self._proto)
        proto.name = name
        return Net(proto)

    def RunAllOnGPU(self, gpu_id: int = 0, use_cudnn: bool = False) -> None:
        """Make CUDA the device of every operator that has none. `use_cudnn` changes nothing."""
        self._proto.device_option.MergeFrom(DeviceOption(caffe2_pb2.CUDA, gpu_id))

    def AddGradientOperators(
        self, ys: "Iterable[BlobName] | Mapping[Any, Any]", skip: int = 0
    ) -> dict[Any, BlobReference]:
        """Append the backward pass, and return the map from each blob to its gradient.

        `ys` lists the losses, or maps each to the blob that holds its gradient (None means 1).
        The first `skip` operators are left out.
        """
        ops, gradients = GradientRegistry.GetBackwardPass(self._proto.op[skip:], ys)
        self._proto.op.extend(ops)
        return {BlobReference(x, self): BlobReference(dx, self) for x, dx in gradients.items()}

    def Python(
        self,
        f: Function,
        grad_f: Function | None = None,
        pass_workspace: bool = False,
        grad_output_indices: Sequence[int] | None = None,
        grad_input_indices: Sequence[int] | None = None,
    ) -> Callable[..., Any]:
        """Make an operator of a function: `net.Python(f)(inputs, outputs)`.

        `f(inputs, outputs)` reads `inputs[i].data` and calls `outputs[i].feed(array)`. `grad_f` is
        given the inputs, the outputs and the outputs' gradients, and writes the inputs' gradients.
        """
        return functools.partial(
            self._add,
            "Python",
            token=token_for(f),
            grad_token=grad_f and token_for(grad_f),
            pass_workspace=pass_workspace,
            grad_output_indices=grad_output_indices,
            grad_input_indices=grad_input_indices,
        )

    def __getattr__(self, op_type: str) -> Callable[..., Any]:
        check_is_operator(self, op_type)
        return described(lambda *args, **kwargs: self._add(op_type, *args, **kwargs), op_type)

    def _add(
        self, op_type: str, inputs: Names, outputs: "Names | int | None" = None, **arguments: Any
    ) -> Any:
        if outputs is None:
            outputs = self.NextName(op_type) if SCHEMAS.Get(op_type).outputs else []
        elif isinstance(outputs, int):
            base = self.NextName(op_type)
            outputs = [f"{base}:{index}" for index in range(outputs)]
        for blob in (reads := references(inputs)):
            if blob._net is self and blob._version not in (None, self._versions[str(blob)]):
                raise NetError(
                    f"A later operator has overwritten {quote(blob)}. Give its output another "
                    "name. To use a brew layer's weights twice, also name that layer in share=."
                )
        op = CreateOperator(op_type, reads, named := references(outputs), **arguments)
        self._append(op)
        # Earlier references go out of date, unless the operator works in place or was handed one.
        self._versions.update({str(blob) for blob in named if blob._version is None} - {*op.input})
        return self._result(op.output)

    def _append(self, op: OperatorDef) -> None:
        self.AddExternalInput(*op.input)
        self._proto.op.append(op)

    def _result(self, names: Iterable[str]) -> Any:
        blobs = tuple(BlobReference(name, self) for name in names)
        for blob in blobs:
            blob._version = self._versions[str(blob)]
        return blobs[0] if len(blobs) == 1 else blobs or None

    def __str__(self) -> str:
        return self.Name()

    def _repr_svg_(self) -> str | None:
        """Let a notebook show the net as its graph."""
        return net_drawer.to_svg(self._proto)
