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
from minicaffe.caffe.runner import Runner, listed
from minicaffe.errors import FileError, NetError, quote, warn
from minicaffe.formats.files import FilePath
from minicaffe.formats.stored import StoredBlob
from minicaffe.interrupts import uninterrupted
from minicaffe.proto.caffe_pb2 import NetParameter
from minicaffe.typemeta import Array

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


def load_weights(runners: Sequence[Runner], paths: Sequence[FilePath], whole: bool = False) -> None:
    """Copy the weights in some files into some nets, and name the layers that get none.

    If the files are meant to be the `whole` of a net, such a layer is an error.
    """
    values: dict[tuple[Runner, str], Array] = {}
    needy = [(one, layer) for one in runners for layer in one.plan.layers if layer.parameters]
    for path in paths:
        stored = read_weights(path)
        pairs = [(one, *pair) for one in runners for pair in _by_name(one.plan.layers, stored)]
        if needy and not pairs:
            raise FileError(
                f"{quote(path)} has no weights for any of {listed(layer for _, layer in needy)}. "
                "Layers are matched by name, and `minicaffe show` lists those of a file."
            )
        for runner, layer, source in pairs:
            values.update({(runner, blob): array for blob, array in _fit(layer, source, path)})
    left_out = [x for one, x in needy if any((one, p.blob) not in values for p in x.parameters)]
    problem = f"{' or '.join(map(quote, paths))} has no weights for {listed(left_out)}"
    if left_out and whole:
        raise FileError(f"{problem}, so it is from another net. To fine-tune it, use --weights.")
    with uninterrupted(), views_kept_current():
        for (runner, blob), array in values.items():
            runner.context.Copy(array.size, array, runner.blobs[blob].values.tensor.data())
            runner.blobs[blob].from_filler = False
    for runner in runners:
        mark_missing(runner)
    if left_out:
        warn(f"{problem}. Training starts those afresh, and a TEST net needs them written.")


def mark_missing(runner: Runner) -> None:
    """From now on, count as missing the weights that are still a filler's.

    A prototxt can also state weights in full: as `blobs`, or as a frozen bilinear filler.
    """
    for layer in (one for one in runner.plan.layers if one.parameters):
        first, blob = layer.parameters[0], runner.blobs[layer.parameters[0].blob]
        is_bilinear = any(op.type == "BilinearFill" for op in layer.init_operators)
        if layer.proto.blobs or (is_bilinear and first.spec.lr_mult == 0):
            blob.from_filler = False
        blob.required = True
        blob.from_filler = blob.missing  # Asking notes the values, so that a change can be told.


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
    if layer.type == "BatchNorm" and [b and b.values.any() for b in blobs[1:]] == [True, False]:
        raise FileError(
            f"{quote(path)} gives layer {quote(layer.name)} statistics with a count of 0, so Caffe "
            "would drop them. NVIDIA's fork saves plain means and variances in that way: in its "
            "files, set the third blob of each BatchNorm to 1."
        )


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
    sources = [layer for layer in other.plan.layers if layer.parameters]
    pairs = list(_by_name(runner.plan.layers, sources))
    for layer, source in pairs:
        if layer.parameter_shapes != source.parameter_shapes:
            raise NetError(
                f"Layer {quote(layer.name)} cannot share weights: it has the shapes "
                f"{layer.parameter_shapes} in one net and {source.parameter_shapes} in the other."
            )
    if runner.context.device != other.context.device:
        raise NetError("Nets on different devices cannot share weights.")
    for layer, source in pairs:
        for ours, theirs in zip(layer.parameters, source.parameters, strict=True):
            blob, shared = runner.blobs[ours.blob], other.blobs[theirs.blob]
            runner.store.GetBlob(ours.blob).Reset(shared.values.tensor)
            blob.values = shared.values
            blob.from_filler = not other.plan.training and shared.missing
            blob._checksum = shared._checksum
    mark_missing(runner)
