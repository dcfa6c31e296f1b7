"""The way out: a trained net as an ONNX model, or its weights as named arrays.

    export.save(caffe.Net("deploy.prototxt", "weights.caffemodel", caffe.TEST), "model.onnx")

ONNX describes a net as we do, with a list of operators and the names of their inputs and outputs.
So exporting is translating one list into another: `source.py` finds the list, `graph.py` walks it,
and `nodes.py` is the table that says what each of our operators becomes.
"""

import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from minicaffe.blob import BlobName
from minicaffe.errors import FileError, quote
from minicaffe.export import detection, nodes  # noqa: F401  (importing them fills the table)
from minicaffe.export.graph import Graph, Node, exports
from minicaffe.export.source import Model, Shapes, Source, weights_of
from minicaffe.formats.files import FilePath, atomic_write
from minicaffe.typemeta import Array

__all__ = ["save", "to_onnx", "exports", "Node"]


def to_onnx(model: Model, inputs: Shapes | None = None, outputs: Iterable[BlobName] = ()) -> Any:
    """Return a model's forward pass as an `onnx.ModelProto`.

    `model` is a `caffe.Net`; a pair (init net, predict net); or a `ModelHelper` or a `core.Net`
    whose parameters are in the current workspace. `inputs` gives the shapes of inputs, where the
    model does not. `outputs` names the blobs to return, if those are not the net's own outputs.
    """
    return Graph(Source(model, inputs or {}, outputs)).to_onnx()


def save(
    model: Model, path: FilePath, inputs: Shapes | None = None, outputs: Iterable[BlobName] = ()
) -> None:
    """Write what `to_onnx` returns to a ".onnx" file, or only the weights to a ".npz" file."""
    if wants_arrays(path):
        if inputs or outputs:
            raise FileError("A .npz file holds only weights, so it takes no inputs or outputs.")
        save_arrays(weights_of(model), path)
    else:
        save_onnx(to_onnx(model, inputs, outputs), path)


def wants_arrays(path: FilePath) -> bool:
    """Say which of the two formats a file's name asks for."""
    if Path(path).suffix.lower() not in (".onnx", ".npz"):
        raise FileError(f'{quote(path)} must end in ".onnx" or, for weights alone, in ".npz".')
    return Path(path).suffix.lower() == ".npz"


def save_onnx(exported: Any, path: FilePath) -> None:
    """Write an ONNX model, whole or not at all."""
    with atomic_write(path) as temporary:
        temporary.write_bytes(exported.SerializeToString())


def save_arrays(arrays: Mapping[str, Array], path: FilePath) -> None:
    """Write a file for `np.load`. `np.savez` would refuse an array that is named "file"."""
    with atomic_write(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)
