"""Reading and writing weights and solver states.

Weights are a NetParameter whose layers carry their blobs. In HDF5 they are the datasets
/data/<layer>/<index>. A reader goes by a file's contents, and a writer by the suffix ".h5".
"""

import filecmp
import io
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from minicaffe.caffe.files.upgrade import V0_REFUSAL, type_name
from minicaffe.errors import FileError, printable, quote, require
from minicaffe.formats.files import FilePath, atomic_write, read_bytes
from minicaffe.formats.kinds import DAMAGED, Kind, identify, prefixed_with_path, wrong_kind
from minicaffe.formats.stored import StoredBlob, decode_blob, encode_blob, open_hdf5, split
from minicaffe.proto import wire
from minicaffe.proto.caffe_pb2 import LayerParameter, NetParameter, SolverState, V1LayerParameter
from minicaffe.tensor import checked_dims
from minicaffe.typemeta import Array

MAX_BLOBS_IN_A_LAYER = 1000


@dataclass(frozen=True)
class StoredLayer:
    """A layer's saved parameters. In HDF5, one that it shares and does not own is None."""

    name: str
    type: str
    blobs: list[StoredBlob | None]


@dataclass(frozen=True)
class State:
    """What a solver needs to carry on. `weights` is the path of the weights that go with it."""

    iteration: int
    weights: str
    history: list[StoredBlob]
    current_step: int
    type: str  # of the solver, or "" in a file that does not say


def read_weights(path: FilePath) -> list[StoredLayer]:
    """Return the layers of a weights file that have parameters, in the file's order."""
    if is_hdf5(path, Kind.WEIGHTS):
        return read_hdf5_weights(path)
    layers = []
    with prefixed_with_path(path, DAMAGED):
        _, fields = split(NetParameter, read_bytes(path), "layers", "layer")
        old = [split(V1LayerParameter, layer, "blobs") for layer in fields["layers"]]
        new = [split(LayerParameter, layer, "blobs") for layer in fields["layer"]]
    if any(layer.HasField("layer") for layer, _ in old):
        raise FileError(f"{quote(path)} cannot be used: {V0_REFUSAL}.")
    both: list[tuple[Any, Any]] = [*old, *new]
    for layer, views in both:
        kind = type_name(layer.type) if isinstance(layer.type, int) else text(layer.type)
        with prefixed_with_path(path, f" cannot be used, at layer {quote(text(layer.name))}"):
            layers.append(StoredLayer(text(layer.name), kind, [*map(decode_blob, views["blobs"])]))
    return [layer for layer in layers if layer.blobs]


def text(field: str | bytes) -> str:
    """Return a string field as text. Protobuf gives bytes for one that is not UTF-8."""
    return field if isinstance(field, str) else field.decode(errors="replace")


def write_weights(
    path: FilePath,
    net: NetParameter,
    arrays: Sequence[Sequence[Array]],
    diffs: Sequence[Sequence[Array]] | None = None,
    hdf5: bool = False,
) -> None:
    """Save a net with its parameters: `arrays[i]`, and `diffs[i]`, belong to `net.layer[i]`."""
    if hdf5 or Path(path).suffix == ".h5":
        names = [layer.name for layer in net.layer]
        counts = Counter(name for name, blobs in zip(names, arrays, strict=True) if len(blobs))
        with new_hdf5(path) as file:
            file.create_group("data")
            for name, contents in [("data", arrays), ("diff", diffs)]:
                for index, blobs in enumerate(contents or []):
                    if len(blobs):
                        is_only = counts[names[index]] == 1
                        add_datasets(layer_group(file, name, names[index], index, is_only), blobs)
        return

    with atomic_write(path) as temporary, temporary.open("wb") as file:
        file.write(NetParameter(name=net.name).SerializeToString())
        for index, original in enumerate(net.layer):
            layer = LayerParameter()
            layer.CopyFrom(original)
            layer.ClearField("blobs")
            parts = [layer.SerializeToString()]
            for slot, array in enumerate(arrays[index]):
                blob = encode_blob(array, diffs[index][slot] if diffs else None)
                parts.append(wire.encode_field(LayerParameter.BLOBS_FIELD_NUMBER, blob))
            file.write(wire.encode_field(NetParameter.LAYER_FIELD_NUMBER, b"".join(parts)))


def read_state(path: FilePath) -> State:
    """Read a solver state, and find the weights that go with it."""
    if is_hdf5(path, Kind.STATE):
        with open_hdf5(path) as file, prefixed_with_path(path):
            iteration, step = (int(read_dataset(file[n]).item()) for n in ("iter", "current_step"))
            weights = os.fsdecode(file["learned_net"][()] if "learned_net" in file else "")
            group, kind = file["history"], str(file.attrs.get("type", ""))
            history = [StoredBlob(read_dataset(group[str(i)])) for i in range(len(group))]
    else:
        with prefixed_with_path(path, DAMAGED):
            state, views = split(SolverState, read_bytes(path), "history", "type")
            history = [decode_blob(blob) for blob in views["history"]]
        iteration, step, weights = state.iter, state.current_step, os.fsdecode(state.learned_net)
        kind = text(b"".join(views["type"]))
    if not (0 <= iteration < 2**31 and 0 <= step < 2**31):
        raise FileError(f"{quote(path)}{DAMAGED}: it is at iteration {iteration}, step {step}.")
    return State(iteration, weights and find_weights(Path(path), weights), history, step, kind)


def find_weights(state: Path, named: str) -> str:
    """Find the weights that a state names, though the two may have been moved or renamed."""
    state = state.resolve() if state.is_symlink() else state
    beside = state.parent / PureWindowsPath(named).name  # This splits at / and at \.
    namesake = state.with_name(state.name.replace(".solverstate", ".caffemodel"))
    if namesake == beside and os.path.isfile(beside):  # The pair is as it was saved.
        return str(beside)
    found = [str(one) for one in (namesake, beside, named) if one != state and os.path.isfile(one)]
    for other in found[1:]:
        if not filecmp.cmp(found[0], other, shallow=False):
            raise FileError(
                f"{quote(state)} may go with {quote(found[0])} or with {quote(other)}, which "
                "differ. Rename the one that is from another run."
            )
    return found[0] if found else named


def write_state(
    path: FilePath,
    iteration: int,
    weights: FilePath,
    history: Sequence[Array],
    step: int,
    kind: str = "",
) -> None:
    """Save a solver state that names the weights saved with it."""
    if Path(path).suffix == ".h5":
        with new_hdf5(path) as file:
            file["iter"] = np.array([iteration], np.int32)
            file["current_step"] = np.array([step], np.int32)
            file.attrs["type"] = kind
            name = os.fsencode(weights)
            file["learned_net"] = np.array(name, f"S{len(name) + 1}")  # Caffe reads a C string.
            add_datasets(file.create_group("history"), history)
        return

    with atomic_write(path) as temporary, temporary.open("wb") as file:
        file.write(SolverState(iter=iteration, current_step=step).SerializeToString())
        file.write(wire.encode_field(SolverState.LEARNED_NET_FIELD_NUMBER, os.fsencode(weights)))
        for array in history:
            file.write(wire.encode_field(SolverState.HISTORY_FIELD_NUMBER, encode_blob(array)))
        file.write(SolverState(type=kind or None).SerializeToString())


def precise_kind(path: FilePath) -> Kind:
    """Like `identify`, but look inside an HDF5 file for weights or a solver state."""
    if (kind := identify(path)) is Kind.HDF5:
        with open_hdf5(path) as file:
            if "iter" in file and "history" in file:
                return Kind.STATE
            if hasattr(file.get("data"), "visititems"):  # a group; in training data, a dataset
                return Kind.WEIGHTS
    return kind


def is_hdf5(path: FilePath, needed: Kind) -> bool:
    """Refuse a file that is not of the `needed` kind, and say which of the formats it is in."""
    if (kind := precise_kind(path)) is not needed:
        raise wrong_kind(path, kind, needed.value)
    return identify(path) is Kind.HDF5


def layer_group(file: Any, section: str, name: str, index: int, is_only: bool) -> Any:
    """Make the HDF5 group for a layer's parameters. A "/" in a layer's name nests its group.

    A name that is no path, such as "/conv1", or that two layers have, is kept in an attribute.
    """
    is_path = is_only and not re.search(r"(^|/)\.?(/|$)|/\d+(/|$)|^#", name)  # "a/0" is a's blob.
    group = file.require_group(f"{section}/{name if is_path else f'#{index:05}'}")
    if not is_path:
        group.attrs["name"] = name
    return group


def read_hdf5_weights(path: FilePath) -> list[StoredLayer]:
    """Gather the datasets by layer. Release 0.1 put a layer named "/conv1" outside /data."""
    layers: dict[str, StoredLayer] = {}

    def collect(location: str, item: Any) -> None:
        group, _, index = f"/{location}".rpartition("/")
        numbered = index.isdecimal() and int(index) < MAX_BLOBS_IN_A_LAYER
        if hasattr(item, "dtype") and numbered and not location.startswith("diff/"):
            name = item.parent.attrs.get("name", group.removeprefix("/data/"))
            blobs = layers.setdefault(group, StoredLayer(str(name), "", [])).blobs
            blobs.extend([None] * (int(index) + 1 - len(blobs)))
            blobs[int(index)] = StoredBlob(read_dataset(item))
        elif hasattr(item, "dtype") and location.startswith("data/"):
            raise FileError(f"{quote(location)} is not named <layer>/<index>, as Caffe's are")

    with open_hdf5(path) as file, prefixed_with_path(path):
        file.visititems(collect)
    return list(layers.values())


def read_dataset(dataset: Any) -> Array:
    """Read a whole dataset, once its size is known to be sane."""
    checked_dims(dataset.shape)
    return np.asarray(dataset[()], np.float32 if dataset.dtype.kind == "f" else np.int64)


def add_datasets(group: Any, arrays: Iterable[Array]) -> None:
    """Store arrays under the names "0", "1", and so on."""
    for index, array in enumerate(arrays):
        group[str(index)] = np.asarray(array, np.float32)


@contextmanager
def new_hdf5(path: FilePath) -> Iterator[Any]:
    """Build an HDF5 file in memory and then write it: HDF5 itself copes badly with a full disk."""
    contents = io.BytesIO()
    try:
        with require("h5py", extra="data").File(contents, "w") as file:
            yield file
    except (OSError, ValueError) as error:
        raise FileError(f"Cannot write {quote(path)}: {printable(error)}.") from error
    with atomic_write(path) as temporary:
        temporary.write_bytes(contents.getbuffer())
