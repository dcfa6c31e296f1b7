"""Workspace: the owner of every blob and net that exists at run time.

A graph only names its blobs. A workspace is where those names get their meaning, and two nets that
use one name in one workspace use one blob. That is how an init net hands parameters to a training
net, and a training net to a test net. The functions of this module act on the current workspace.
"""

from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from minicaffe import predictor, scope
from minicaffe.blob import BlobName, BlobStore, text
from minicaffe.context import CONTEXTS, create_context
from minicaffe.errors import BlobError, MinicaffeError, NetError, module_getattr, quote, suggest
from minicaffe.net import NetBase, NetLike, create_net, infer_shapes, net_definition
from minicaffe.op import check_inputs_exist, create_operator
from minicaffe.proto import parse
from minicaffe.proto.caffe2_pb2 import CUDA, DeviceOption, OperatorDef
from minicaffe.schema import TensorInfo
from minicaffe.tensor import Tensor
from minicaffe.typemeta import INT32, INT64, Array, TypeMeta

__all__ = [
    "Workspace",
    "Predictor",
    "current",
    "GlobalInit",
    "CurrentWorkspace",
    "Workspaces",
    "SwitchWorkspace",
    "ResetWorkspace",
    "RootFolder",
    "CreateBlob",
    "HasBlob",
    "Blobs",
    "FeedBlob",
    "FetchBlob",
    "FetchBlobs",
    "blobs",
    "RunOperatorOnce",
    "RunOperatorsOnce",
    "RunNetOnce",
    "CreateNet",
    "RunNet",
    "Nets",
    "BenchmarkNet",
    "InferShapesAndTypes",
]


class Workspace(BlobStore):
    """Blobs by name, and nets by name. The base class has the methods for blobs."""

    def __init__(self, root_folder: str = ".") -> None:
        super().__init__(root_folder)
        self.nets: dict[str, NetBase] = {}

    def RunOperatorOnce(self, op: OperatorDef) -> bool:
        """Create an operator, run it, and let it go."""
        check_inputs_exist(op, self.blobs)
        return create_operator(op, self).Run()

    def RunNetOnce(self, net: NetLike) -> bool:
        """Create a net, run it, and let it go. Only the blobs that it wrote stay."""
        return create_net(net_definition(net), self).Run()

    def CreateNet(self, net: NetLike, overwrite: bool = False) -> NetBase:
        """Create a net's operators, and keep the net under its name.

        A net with no name is a `NetError`. So is a name that is taken, unless `overwrite` is set.
        """
        definition = net_definition(net)
        if not definition.name:
            raise NetError("A net needs a name to be kept under. Set one, or use RunNetOnce.")
        if definition.name in self.nets and not overwrite:
            raise NetError(
                f"A net named {quote(definition.name)} already exists. "
                "Pass overwrite=True to replace it."
            )
        self.nets[definition.name] = create_net(definition, self)
        return self.nets[definition.name]

    def GetNet(self, name: str) -> NetBase:
        """Return a net that `CreateNet` made, or raise a `NetError` that lists those it has."""
        if name not in self.nets:
            known = ", ".join(map(quote, self.nets)) or "none"
            raise NetError(
                f"Can't find net {quote(name)}. Call CreateNet first, or use RunNetOnce. "
                f"Created nets: {known}."
            )
        return self.nets[name]

    def RunNet(self, name: str, num_iter: int = 1) -> bool:
        """Run a net that `CreateNet` made, `num_iter` times."""
        net = self.GetNet(name)
        for _ in range(num_iter):
            net.Run()
        return True


# That is the whole concept. The rest of this module is for convenience: it keeps some workspaces by
# name, and each function passes its call on to the current one.
_workspaces = {"default": Workspace()}
_current = "default"


def current() -> Workspace:
    """Return the current workspace itself."""
    return _workspaces[_current]


def GlobalInit(flags: Sequence[str] = ()) -> None:
    """Do nothing. The original set up its logging here."""


def CurrentWorkspace() -> str:
    """Return the name of the current workspace."""
    return _current


def Workspaces() -> list[str]:
    """Return the names of all workspaces."""
    return list(_workspaces)


def SwitchWorkspace(name: str, create_if_missing: bool = False) -> None:
    """Make another workspace current. A missing one is a `NetError`, unless it is to be made."""
    global _current
    if name not in _workspaces:
        if not create_if_missing:
            raise NetError(
                f"There is no workspace {quote(name)}. "
                f"Pass create_if_missing=True to make it.{suggest(name, _workspaces)}"
            )
        _workspaces[name] = Workspace()
    _current = name


def ResetWorkspace(root_folder: str | None = None) -> bool:
    """Replace the current workspace with an empty one, in the same root folder or a new one."""
    if root_folder is not None:
        Path(root_folder).mkdir(parents=True, exist_ok=True)
    current().nets.clear()  # they point back at it, which would keep its memory until a collection
    _workspaces[_current] = Workspace(str(root_folder or RootFolder()))
    for device in CONTEXTS:
        CONTEXTS.Get(device).release_memory()
    return True


def RootFolder() -> str:
    """Return the folder in which `Save`, `Load` and `Checkpoint` look for a relative path."""
    return current().root_folder


def CreateBlob(name: BlobName) -> bool:
    """Make an empty blob, unless there is one of that name."""
    current().CreateBlob(text(name))
    return True


def HasBlob(name: BlobName) -> bool:
    """Say whether there is a blob of that name."""
    return current().HasBlob(text(name))


def Blobs() -> list[str]:
    """Return the names of all blobs."""
    return current().Blobs()


def FeedBlob(
    name: BlobName, arr: Array | str | bytes, device_option: DeviceOption | None = None
) -> bool:
    """Copy an array or a string into a blob, on the given device or else the scope's."""
    current().FeedBlob(text(name), arr, device_option or scope.CurrentDeviceScope())
    return True


def FetchBlob(name: BlobName) -> Any:
    """Return a copy of a blob's array, or its bytes."""
    return current().FetchBlob(text(name))


def FetchBlobs(names: Iterable[BlobName]) -> list[Any]:
    """Return a copy of each of several blobs."""
    return [FetchBlob(name) for name in names]


class _MissingBlob(BlobError, KeyError):
    """A mapping's `get`, `pop` and `setdefault` recognise a missing key by its `KeyError`."""

    __str__ = BlobError.__str__


class _BlobsAsDict(MutableMapping[BlobName, Any]):
    """The current workspace as a dict: `workspace.blobs["x"]` fetches, and assigning feeds."""

    def __getitem__(self, name: BlobName) -> Any:
        try:
            blob = current().GetBlob(text(name))
        except BlobError as error:
            raise _MissingBlob(str(error)) from None
        return blob.fetch()

    def __setitem__(self, name: BlobName, value: Any) -> None:
        FeedBlob(name, value)

    def __delitem__(self, name: BlobName) -> None:
        raise NetError("A net may be holding that blob. Use ResetWorkspace to drop them all.")

    def __contains__(self, name: Any) -> bool:
        return HasBlob(name)

    def __iter__(self) -> Iterator[str]:
        return iter(Blobs())

    def __len__(self) -> int:
        return len(current().blobs)


blobs = _BlobsAsDict()


def RunOperatorOnce(operator: OperatorDef | bytes) -> bool:
    """Create an operator and run it."""
    definition = parse(OperatorDef, operator) if isinstance(operator, bytes) else operator
    return current().RunOperatorOnce(definition)


def RunOperatorsOnce(operators: Iterable[OperatorDef | bytes]) -> bool:
    """Create and run each of several operators, in order."""
    return all(RunOperatorOnce(operator) for operator in operators)


def RunNetOnce(net: NetLike) -> bool:
    """Create a net and run it, keeping nothing but the blobs."""
    return current().RunNetOnce(net)


def CreateNet(net: NetLike, overwrite: bool = False, input_blobs: Iterable[BlobName] = ()) -> bool:
    """Create a net for `RunNet`. `input_blobs` are inputs that will be fed later."""
    for name in [input_blobs] if isinstance(input_blobs, str) else input_blobs:
        CreateBlob(name)
    current().CreateNet(net, overwrite)
    return True


def _created(net: str | NetLike) -> NetBase:
    """Find a created net by its name, or by its definition if that is still what was created."""
    if isinstance(net, str):
        return current().GetNet(net)
    definition = net_definition(net)
    created = current().GetNet(definition.name)
    if definition != created.definition:
        raise NetError(
            f"Net {quote(definition.name)} has changed since it was created. "
            "Create it again, with CreateNet(net, overwrite=True)."
        )
    return created


def RunNet(name: str | NetLike, num_iter: int = 1, allow_fail: bool = False) -> bool:
    """Run a created net `num_iter` times. With `allow_fail`, a failed run returns False."""
    net_name = _created(name).definition.name  # a missing net is an error even with allow_fail
    try:
        return current().RunNet(net_name, num_iter)
    except MinicaffeError:
        if allow_fail:
            return False
        raise


def Nets() -> list[str]:
    """Return the names of all created nets."""
    return list(current().nets)


def BenchmarkNet(
    name: str | NetLike, warmup_runs: int, main_runs: int, run_individual: bool
) -> list[float]:
    """Return a created net's mean milliseconds a run, followed if asked by each operator's."""
    return _created(name).Benchmark(warmup_runs, main_runs, run_individual)


def InferShapesAndTypes(
    nets: Iterable[NetLike],
    blob_dimensions: Mapping[Any, Sequence[int]] | None = None,
    blob_types: Mapping[Any, int] | None = None,
) -> tuple[dict[str, list[int]], dict[str, int]]:
    """Return each blob's shape and `DataType`, without running anything.

    The inputs are those in `blob_dimensions`, float32 unless `blob_types` says otherwise, or else
    the tensors of the current workspace.
    """
    known = describe_tensors(current(), blob_dimensions, blob_types or {})
    for net in nets:
        known = infer_shapes(net_definition(net), known)
    shapes = {name: list(info.dims) for name, info in known.items()}
    return shapes, {name: info.meta.data_type for name, info in known.items()}


def describe_tensors(
    store: BlobStore, shapes: Mapping[Any, Sequence[int]] | None, types: Mapping[Any, int]
) -> dict[str, TensorInfo]:
    """Describe the tensors whose shapes are given, or else all those of a store."""
    known = {text(name): TensorInfo(tuple(dims)) for name, dims in (shapes or {}).items()}
    for name, blob in store.blobs.items() if shapes is None else ():
        if isinstance(blob.value, Tensor) and blob.value.layout is not None:
            dims, meta, _ = blob.value.layout
            could_be_dims = meta in (INT32, INT64) and len(dims) == 1
            values = tuple(blob.fetch().tolist()) if could_be_dims else None
            known[name] = TensorInfo(dims, meta, values=values)
    for name, data_type in ((text(name), kind) for name, kind in types.items()):
        if name not in known:
            raise BlobError(f"{quote(name)} is given a type but no shape.{suggest(name, known)}")
        known[name] = replace(known[name], meta=TypeMeta.FromDataType(data_type))
    return known


class Predictor(predictor.Predictor):
    """A saved model as a function. An input that is never passed is read from the workspace."""

    def __init__(self, init_net: NetLike, predict_net: NetLike) -> None:
        super().__init__(init_net, predict_net, outer=current())


has_gpu_support: bool  # whether a GPU can be used

if not TYPE_CHECKING:  # a type checker would take it to mean that every name exists

    def __getattr__(name: str) -> bool:
        """Python calls this for a name that the module lacks, so no GPU is sought until asked."""
        if name != "has_gpu_support":
            module_getattr(__name__, __all__)(name)
        try:
            create_context(DeviceOption(device_type=CUDA))
        except MinicaffeError:
            return False
        return True
