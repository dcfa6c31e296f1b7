"""ModelHelper: the two nets of a model, and the list of what it learns.

Parameters must be made once and used on every step, so a model is two nets that share a workspace.
To the engine a parameter is a blob like any other; only this list tells an optimizer which to move.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from minicaffe import core
from minicaffe.blob import BlobName
from minicaffe.core import BlobReference, Net
from minicaffe.errors import NetError, quote
from minicaffe.help.typed import Operators
from minicaffe.proto import caffe2_pb2

__all__ = ["ModelHelper"]

Initializer = str | tuple[str, Mapping[str, Any]]  # a fill's name, perhaps with its arguments


class ParameterInfo(NamedTuple):
    """A parameter, and the blob that holds its gradient."""

    blob: BlobReference
    grad: BlobReference


class ModelHelper(Operators):
    """`param_init_net`, to run once, and `net`, to run on every step.

    `model.SomeOp(...)` is `model.net.SomeOp(...)`. With `init_params=False` nothing is added to the
    init net, so a test model can use the parameters of a training model.
    """

    def __init__(
        self,
        name: str | None = None,
        init_params: bool = True,
        arg_scope: Mapping[str, Any] | None = None,
    ) -> None:
        self._given_name = name or "model"
        self.net, self.param_init_net = Net(self._given_name), Net(f"{self._given_name}_init")
        # The net's own name, made unique, so that RunNet(model.name) cannot run another's.
        self.name = self.net.Name()
        self.init_params = init_params
        self.arg_scope: dict[str, Any] = {"order": "NCHW", **(arg_scope or {})}
        self.params: list[BlobReference] = []
        self.param_init_net.step_net, self.param_init_net.parameters = self.net, self.params
        self.weights: list[BlobReference] = []
        self.biases: list[BlobReference] = []
        self.grad_map: dict[Any, BlobReference] | None = None
        # Each parameter's gradient. Delete an entry, before building an optimizer, to freeze it.
        self.param_to_grad: dict[Any, BlobReference] = {}
        self._has_decay = False
        self._had_gradient: set[BlobReference] = set()
        self._computed_params: list[BlobReference] = []
        self._shapes: dict[BlobReference, list[int]] = {}

    def create_param(
        self,
        param_name: BlobName,
        shape: Sequence[int],
        initializer: Initializer,
        role: Literal["weight", "bias", "computed"] = "weight",
    ) -> BlobReference:
        """Add a parameter, made by a fill such as `("GaussianFill", {"std": 0.1})`.

        Asking for a name again shares the parameter. A "computed" one is saved, but not learned.
        """
        lists = {"weight": self.weights, "bias": self.biases, "computed": self._computed_params}
        if role not in lists:
            raise NetError(f'role must be "weight", "bias" or "computed", not {quote(role)}.')
        param = core.ScopedBlobReference(param_name, self.param_init_net)
        if param in self._shapes:
            if self._shapes[param] != list(shape):
                raise NetError(
                    f"The parameter {quote(param)} has the shape {self._shapes[param]}, and cannot "
                    f"also have {list(shape)}. Use another name for it."
                )
            return param
        match (initializer, {}) if isinstance(initializer, str) else initializer:
            case (str(fill), Mapping() as arguments):
                if self.init_params:
                    getattr(self.param_init_net, fill)([], param, shape=shape, **arguments)
            case _:
                raise NetError(
                    f'{quote(param)} needs a fill, such as "XavierFill" or ("GaussianFill", '
                    f'{{"std": 0.1}}), and not {initializer!r:.80}.'
                )
        self._shapes[param] = list(shape)
        lists[role].append(param)
        if role != "computed":
            self.params.append(param)
        return param

    def AddParameter(self, param: BlobName) -> None:
        """Have the optimizer learn a blob that you made yourself."""
        self.params.append(core.ScopedBlobReference(param, self.param_init_net))

    def GetParams(self) -> list[BlobReference]:
        """Return the parameters that are learned."""
        return list(self.params)

    def GetComputedParams(self) -> list[BlobReference]:
        """Return those that are not, such as batch normalisation's running statistics."""
        return list(self._computed_params)

    def GetAllParams(self) -> list[BlobReference]:
        """Return both: all that must be saved for the model to run again."""
        return self.params + self._computed_params

    def GetOptimizationParamInfo(self) -> list[ParameterInfo]:
        """Return the parameters that an optimizer would move: those in `param_to_grad`."""
        for param in self.params:  # some may have been added since the last look
            if param in (self.grad_map or {}) and param not in self._had_gradient:
                self._had_gradient.add(param)
                self.param_to_grad[param] = (self.grad_map or {})[param]
        params = set(self.params) - (self._had_gradient - set(self.grad_map or {}))
        return [ParameterInfo(*pair) for pair in self.param_to_grad.items() if pair[0] in params]

    def AddGradientOperators(
        self, ys: Iterable[BlobName] | Mapping[Any, Any], skip: int = 0
    ) -> dict[Any, BlobReference]:
        """Append the backward pass to `net`, as `Net.AddGradientOperators` does."""
        if self.grad_map is not None:
            raise NetError("AddGradientOperators was called already. List all losses in one call.")
        self.grad_map = self.net.AddGradientOperators(ys, skip)
        self.GetOptimizationParamInfo()  # which fills in `param_to_grad`
        return self.grad_map

    def Proto(self) -> caffe2_pb2.NetDef:
        """Return the `NetDef` of `net`."""
        return self.net.Proto()

    def InitProto(self) -> caffe2_pb2.NetDef:
        """Return the `NetDef` of `param_init_net`."""
        return self.param_init_net.Proto()

    def RunAllOnGPU(self, gpu_id: int = 0, use_cudnn: bool = False) -> None:
        """Put both nets on a GPU. `use_cudnn` changes nothing."""
        self.param_init_net.RunAllOnGPU(gpu_id)
        self.net.RunAllOnGPU(gpu_id)

    def Iter(self, blob: BlobName, output: BlobName | None = None) -> Any:
        """Advance a counter. Given one name only, also make the counter, starting at 0."""
        if output is None:
            host = core.DeviceOption(caffe2_pb2.CPU)  # a counter is on the host, for any net
            self.param_init_net.ConstantFill([], blob, shape=[1], value=0, device_option=host)
        return self.net.Iter(blob, output or blob)

    def TensorProtosDBInput(
        self, unused: object, blob_out: Iterable[BlobName], batch_size: int, db: str, db_type: str
    ) -> Any:
        """Open a database in the init net, and read a batch from it on every step."""
        name = f"{self.name}/dbreader_{db}"  # Two models with one reader would each get half.
        reader = self.param_init_net.CreateDB([], name, db=db, db_type=db_type)
        return self.net.TensorProtosDBInput(reader, blob_out, batch_size=batch_size)

    def __getattr__(self, op_type: str) -> Callable[..., Any]:
        core.check_is_operator(self, op_type)
        add: Callable[..., Any] = getattr(self.net, op_type)
        return add

    def _repr_svg_(self) -> str | None:
        """Let a notebook show the model as the graph of its `net`."""
        return self.net._repr_svg_()
