"""The way out: a trained net as an ONNX model, or its weights as named arrays.

    export.save(caffe.Net("deploy.prototxt", "weights.caffemodel", caffe.TEST), "model.onnx")

ONNX describes a net as we do, with a list of operators and the names of their inputs and outputs.
So exporting is translating one list into another: `source.py` finds the list, `graph.py` walks it,
`nodes.py` is the table that says what each operator becomes, and `check.py` tests the result.
"""

import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from minicaffe.blob import BlobName
from minicaffe.errors import FileError, quote, require
from minicaffe.export import detection, nodes  # noqa: F401  (importing them fills the table)
from minicaffe.export.check import Axes, write_checked
from minicaffe.export.graph import Node, exports
from minicaffe.export.source import Model, Shapes, Source, Types, weights_of
from minicaffe.formats.files import FilePath, atomic_write
from minicaffe.typemeta import Array

__all__ = ["save", "to_onnx", "exports", "Node"]


def save(
    model: Model,
    path: FilePath,
    inputs: Shapes | None = None,
    outputs: Iterable[BlobName] = (),
    *,
    types: Types | None = None,
    free: Axes | None = None,
) -> None:
    """Write a model's forward pass to a ".onnx" file, or only its weights to a ".npz" file.

    `model` is a `caffe.Net`; a pair (init net, predict net); or a `ModelHelper` or a `core.Net`
    whose parameters are in the current workspace. `inputs` gives the shapes of inputs, and `types`
    their numpy types, where the model does not. A shape of None says that a blob is a constant.
    `outputs` names the blobs to return, if those are not the net's own outputs.

    `free` names the axes that may have any size, as in `{"ids": ["batch", "length"]}`, with None
    for one that is fixed. `{}` fixes them all. By default the batch and an image's size are free
    if the net allows. Nothing is written unless onnxruntime gives the same outputs as we do.
    """
    if not wants_arrays(path):
        write_checked(Source(model, inputs or {}, outputs), path, types or {}, free)
    elif inputs or outputs or types or free:
        raise FileError("A .npz file holds only weights, so it takes no inputs or outputs.")
    else:
        save_arrays(weights_of(model), path)


def to_onnx(
    model: Model, inputs: Shapes | None = None, outputs: Iterable[BlobName] = (), **options: Any
) -> Any:
    """Return what `save` would write, as an `onnx.ModelProto`. It takes the same options."""
    with TemporaryDirectory() as folder:
        save(model, path := Path(folder, "model.onnx"), inputs, outputs, **options)
        return require("onnx", extra="onnx").load(path)


def wants_arrays(path: FilePath) -> bool:
    """Say which of the two formats a file's name asks for."""
    if Path(path).suffix.lower() not in (".onnx", ".npz"):
        raise FileError(f'{quote(path)} must end in ".onnx" or, for weights alone, in ".npz".')
    return Path(path).suffix.lower() == ".npz"


def save_arrays(arrays: Mapping[str, Array], path: FilePath) -> None:
    """Write a file for `np.load`. `np.savez` would refuse an array that is named "file"."""
    with atomic_write(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)
