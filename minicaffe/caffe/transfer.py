"""Moving weights: from a file into a net, from a net into a file, and from one net to another.

Layers are matched by name alone, which is what makes fine-tuning work: a renamed layer keeps its
filler's values. Everything is checked before anything is changed.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from minicaffe.caffe.blob import views_kept_current
from minicaffe.caffe.compile.layer import LayerBuilder
from minicaffe.caffe.files.weights import StoredLayer, read_weights, write_weights
from minicaffe.caffe.runner import Runner
from minicaffe.errors import FileError, NetError, quote, warn
from minicaffe.formats.files import FilePath
from minicaffe.formats.stored import StoredBlob
from minicaffe.interrupts import uninterrupted
from minicaffe.proto.caffe_pb2 import NetParameter
from minicaffe.typemeta import Array

MOST_NAMES_IN_A_WARNING = 20


Source = TypeVar("Source", LayerBuilder, StoredLayer)


def _by_name(
    layers: Sequence[LayerBuilder], sources: Iterable[Source]
) -> Iterator[tuple[LayerBuilder, Source]]:
    """Pair layers that have parameters with sources. Namesakes are paired in order."""
    waiting: dict[str, deque[Source]] = defaultdict(deque)
    for source in sources:
        waiting[source.name].append(source)
    for layer in layers:
        if layer.parameters and waiting[layer.name]:
            yield layer, waiting[layer.name].popleft()


def load_weights(runners: Sequence[Runner], paths: Sequence[FilePath]) -> None:
    """Copy the weights in some files into some nets, and name the layers that get none."""
    values: dict[tuple[Runner, str], Array] = {}
    for path in paths:
        stored = read_weights(path)
        for runner in runners:
            for layer, source in _by_name(runner.plan.layers, stored):
                values.update({(runner, blob): array for blob, array in _fit(layer, source, path)})
    with uninterrupted(), views_kept_current():
        for (runner, blob), array in values.items():
            runner.context.Copy(array.size, array, runner.blobs[blob].values.tensor.data())

    left_out, uncounted = [], []
    for runner in runners:
        for layer in runner.plan.layers:
            arrays = [values.get((runner, parameter.blob)) for parameter in layer.parameters]
            if any(array is None for array in arrays):
                left_out.append(layer.name)
            if layer.type == "BatchNorm" and _ignores_statistics(arrays):
                uncounted.append(layer.name)
    files = " or ".join(map(quote, paths))
    _warn_of_layers(f"{files} has no weights for these layers, which keep theirs: ", left_out)
    problem = "These BatchNorm layers were saved with a count of 0, as NVIDIA's fork does, "
    _warn_of_layers(problem + "so their means and variances count as 0: ", uncounted)


def _fit(layer: LayerBuilder, source: StoredLayer, path: FilePath) -> Iterator[tuple[str, Array]]:
    """Check a layer's stored parameters, and give each with the name of its blob."""
    blobs: list[StoredBlob | None] = list(source.blobs)
    # In HDF5, Caffe leaves out a shared parameter wherever another layer has saved it.
    blobs += [None] * (len(layer.parameters) - len(blobs))
    absent = [p for p, blob in zip(layer.parameters, blobs, strict=False) if blob is None]

    def misfit(problem: str) -> FileError:
        return FileError(
            f"{quote(path)} gives layer {quote(layer.name)} {problem}. "
            "To train that layer afresh, rename it in the prototxt."
        )

    if len(blobs) > len(layer.parameters) or not all(p.spec.name for p in absent):
        raise misfit(f"{len(source.blobs)} blob(s), but the net has {len(layer.parameters)}")
    for parameter, shape, blob in zip(layer.parameters, layer.parameter_shapes, blobs, strict=True):
        if blob is None:
            continue
        if not blob.fits(shape):
            raise misfit(f"the shape {blob.values.shape}, but the net needs {shape}")
        yield parameter.blob, blob.values


def _ignores_statistics(arrays: Sequence[Array | None]) -> bool:
    _, variance, count = arrays
    return variance is not None and count is not None and bool(variance.any() and not count.any())


def _warn_of_layers(message: str, names: Sequence[str]) -> None:
    """Warn about some layers, if there are any."""
    if not (names := list(dict.fromkeys(names))):
        return
    shown = ", ".join(map(quote, names[:MOST_NAMES_IN_A_WARNING]))
    hidden = len(names) - MOST_NAMES_IN_A_WARNING
    more = f" and {hidden} more" if hidden > 0 else ""
    warn(f"{message}{shown}{more}.")


def save_weights(runner: Runner, path: FilePath, diffs: bool = False, hdf5: bool = False) -> None:
    """Write a net's layers and parameters. A shared parameter is saved in each of its layers."""

    def arrays(kind: str) -> list[list[Array]]:
        return [
            [
                getattr(runner.blobs[parameter.blob], kind).reshape(shape)
                for parameter, shape in zip(layer.parameters, layer.parameter_shapes, strict=True)
            ]
            for layer in runner.plan.layers
        ]

    net = NetParameter(name=runner.plan.name, layer=[one.proto for one in runner.plan.layers])
    write_weights(path, net, arrays("data"), arrays("diff") if diffs else None, hdf5)


def share_weights(runner: Runner, other: Runner) -> None:
    """Make one net use the same memory as another's parameters."""
    pairs = list(
        _by_name(runner.plan.layers, [layer for layer in other.plan.layers if layer.parameters])
    )
    for layer, source in pairs:
        if layer.parameter_shapes != source.parameter_shapes:
            raise NetError(
                f"Layer {quote(layer.name)} cannot share weights: it has the shapes "
                f"{layer.parameter_shapes} in one net and {source.parameter_shapes} in the other."
            )
    if runner.context.device != other.context.device:
        raise NetError("Nets on different devices cannot share weights.")
    with uninterrupted():
        for layer, source in pairs:
            for ours, theirs in zip(layer.parameters, source.parameters, strict=True):
                view = other.blobs[theirs.blob].values
                runner.store.GetBlob(ours.blob).Reset(view.tensor)
                runner.blobs[ours.blob].values = view
