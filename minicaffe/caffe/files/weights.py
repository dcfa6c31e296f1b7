"""Reading and writing weights and solver states.

Weights are a NetParameter whose layers carry their blobs. In HDF5 they are the datasets
/data/<layer>/<index>. A reader goes by a file's contents, and a writer by the suffix ".h5".
"""

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from minicaffe.caffe.files.upgrade import V0_REFUSAL, type_name
from minicaffe.errors import FileError, prefixed, printable, quote, require, warn
from minicaffe.formats.files import FilePath, atomic_write, read_bytes, same_file
from minicaffe.formats.kinds import DAMAGED, Kind, identify, prefixed_with_path, wrong_kind
from minicaffe.formats.stored import StoredBlob, check_shape, encode_blob, float32_blob, open_hdf5
from minicaffe.proto import wire
from minicaffe.proto.caffe_pb2 import LayerParameter, NetParameter, SolverState, V1LayerParameter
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


def read_weights(path: FilePath) -> list[StoredLayer]:
    """Return the layers of a weights file that have parameters, in the file's order."""
    if is_hdf5(path, Kind.WEIGHTS):
        layers = read_hdf5_weights(path)
    else:
        contents = read_bytes(path)
        with prefixed_with_path(path, DAMAGED):
            fields = by_number(contents)
        old_layers = fields.get(NetParameter.LAYERS_FIELD_NUMBER, [])
        with prefixed_with_path(path):
            layers = [decode_layer(layer, V1LayerParameter) for layer in old_layers]
            for layer in fields.get(NetParameter.LAYER_FIELD_NUMBER, []):
                layers.append(decode_layer(layer, LayerParameter))
    return [layer for layer in layers if layer.blobs]


def write_weights(
    path: FilePath,
    net: NetParameter,
    arrays: Sequence[Sequence[Array]],
    diffs: Sequence[Sequence[Array]] | None = None,
    hdf5: bool = False,
) -> None:
    """Save a net with its parameters: `arrays[i]`, and `diffs[i]`, belong to `net.layer[i]`."""
    if hdf5 or Path(path).suffix == ".h5":
        with new_hdf5(path) as file:
            for name, contents in [("data", arrays), ("diff", diffs)]:
                if contents is not None:
                    group = file.create_group(name)
                    for layer, blobs in zip(net.layer, contents, strict=True):
                        if len(blobs):
                            add_datasets(group.create_group(layer.name), blobs)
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
    """Read a solver state. Its weights are looked for beside it, and then where it says."""
    if is_hdf5(path, Kind.STATE):
        with open_hdf5(path) as file, prefixed_with_path(path):
            iteration, step = (int(read_dataset(file[n]).item()) for n in ("iter", "current_step"))
            weights = file["learned_net"][()] if "learned_net" in file else b""
            weights = os.fsdecode(weights)
            group = file["history"]
            history = [StoredBlob(read_dataset(group[str(i)])) for i in range(len(group))]
    else:
        contents = read_bytes(path)
        with prefixed_with_path(path, DAMAGED):
            fields = by_number(contents)
            iteration = integer(fields, SolverState.ITER_FIELD_NUMBER)
            step = integer(fields, SolverState.CURRENT_STEP_FIELD_NUMBER)
            weights = os.fsdecode(string(fields, SolverState.LEARNED_NET_FIELD_NUMBER))
            blobs = fields.get(SolverState.HISTORY_FIELD_NUMBER, [])
            history = [float32_blob(blob) for blob in blobs]
    if not (0 <= iteration < 2**31 and 0 <= step < 2**31):
        raise FileError(f"{quote(path)}{DAMAGED}: it is at iteration {iteration}, step {step}.")

    return State(iteration, weights and _find_weights(Path(path), weights), history, step)


def _find_weights(state: Path, named: str) -> str:
    """Find the weights that a state names, though the two may have been moved or renamed."""
    state = state.resolve() if state.is_symlink() else state
    beside = state.parent / PureWindowsPath(named).name  # This splits at / and at \.
    namesake = state.with_name(state.name.replace(".solverstate", ".caffemodel"))
    # A later run may have written to the place that the state names, so that place comes last.
    found = next((path for path in (namesake, beside) if path != state and path.is_file()), None)
    if found is None or same_file(found, named):
        return named
    if os.path.isfile(named) or not same_file(found, beside):
        warn(f"The state names {quote(named)}, but the weights beside it are used: {quote(found)}.")
    return str(found)


def write_state(
    path: FilePath, iteration: int, weights: FilePath, history: Sequence[Array], current_step: int
) -> None:
    """Save a solver state that names the weights saved with it."""
    if Path(path).suffix == ".h5":
        with new_hdf5(path) as file:
            file["iter"] = np.array([iteration], np.int32)
            file["current_step"] = np.array([current_step], np.int32)
            name = os.fsencode(weights)
            file["learned_net"] = np.array(name, f"S{len(name) + 1}")  # Caffe reads a C string.
            add_datasets(file.create_group("history"), history)
        return

    with atomic_write(path) as temporary, temporary.open("wb") as file:
        file.write(SolverState(iter=iteration, current_step=current_step).SerializeToString())
        file.write(wire.encode_field(SolverState.LEARNED_NET_FIELD_NUMBER, os.fsencode(weights)))
        for array in history:
            file.write(wire.encode_field(SolverState.HISTORY_FIELD_NUMBER, encode_blob(array)))


def by_number(message: wire.Bytes) -> dict[int, list[memoryview]]:
    """Sort the values in a message by field number."""
    values: dict[int, list[memoryview]] = {}
    for field in wire.fields(message):
        values.setdefault(field.number, []).append(field.value)
    return values


def integer(fields: dict[int, list[memoryview]], number: int) -> int:
    """Return an optional integer field. If it was written twice, the last counts."""
    return wire.decode_varint(fields[number][-1])[0] if number in fields else 0


def string(fields: dict[int, list[memoryview]], number: int) -> bytes:
    """Return an optional string field."""
    return bytes(fields[number][-1]) if number in fields else b""


def decode_layer(
    message: memoryview, schema: type[LayerParameter | V1LayerParameter]
) -> StoredLayer:
    """Pick the name, type and blobs out of a layer. The rest, a fork's fields too, is skipped."""
    fields = by_number(message)
    name = string(fields, schema.NAME_FIELD_NUMBER).decode(errors="replace")
    if schema is LayerParameter:
        layer_type = string(fields, schema.TYPE_FIELD_NUMBER).decode(errors="replace")
    elif V1LayerParameter.LAYER_FIELD_NUMBER in fields:
        raise FileError(V0_REFUSAL)
    else:
        layer_type = type_name(integer(fields, schema.TYPE_FIELD_NUMBER))
    try:
        blobs = fields.get(schema.BLOBS_FIELD_NUMBER, [])
        return StoredLayer(name, layer_type, [float32_blob(blob) for blob in blobs])
    except FileError as error:
        raise prefixed(error, f"in layer {quote(name)}, ") from error


def precise_kind(path: FilePath) -> Kind:
    """Like `identify`, but look inside an HDF5 file for weights or a solver state."""
    kind = identify(path)
    if kind is Kind.HDF5:
        with open_hdf5(path) as file:
            if "history" in file:
                return Kind.STATE
            if hasattr(file.get("data"), "visititems"):  # a group; in training data, a dataset
                return Kind.WEIGHTS
    return kind


def is_hdf5(path: FilePath, needed: Kind) -> bool:
    """Refuse a file that is not of the `needed` kind, and say which of the formats it is in."""
    kind = precise_kind(path)
    if kind is not needed:
        raise wrong_kind(path, kind, needed.value)
    return identify(path) is Kind.HDF5


def read_hdf5_weights(path: FilePath) -> list[StoredLayer]:
    """Gather the datasets under /data by layer. A "/" in a layer's name nests its group."""
    layers: dict[str, list[StoredBlob | None]] = {}

    def collect(location: str, item: Any) -> None:
        if hasattr(item, "dtype"):
            name, _, index = location.rpartition("/")
            if not (index.isdecimal() and int(index) < MAX_BLOBS_IN_A_LAYER):
                raise FileError(f"{quote(location)} is not named <layer>/<index>, as Caffe's are")
            blobs = layers.setdefault(name, [])
            blobs.extend([None] * (int(index) + 1 - len(blobs)))
            blobs[int(index)] = StoredBlob(read_dataset(item))

    with open_hdf5(path) as file, prefixed_with_path(path):
        file["data"].visititems(collect)
    return [StoredLayer(name, "", blobs) for name, blobs in layers.items()]


def read_dataset(dataset: Any) -> Array:
    """Read a whole dataset, once its size is known to be sane."""
    check_shape(dataset.shape)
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
    except ValueError as error:
        raise FileError(
            f"Cannot write {quote(path)}: {printable(error)}. "
            "In HDF5, each layer with parameters needs a name of its own."
        ) from error
    with atomic_write(path) as temporary:
        temporary.write_bytes(contents.getbuffer())
