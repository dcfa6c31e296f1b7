"""The earlier import paths of modules and names that have moved. They all still work."""

import pkgutil
import sys
from types import ModuleType

# For each package: an earlier path within it, and today's path within minicaffe.
# A path with a colon names something inside a module.
MOVED = {
    "minicaffe": {
        "arguments": "_support.arguments",
        "extras": "_support.extras",
        "files": "_support.files",
        "images": "_support.images",
        "names": "_support.names",
        "operators.caffe_fills": "operators.fill",
        "operators.crop": "operators.joining",
        "operators.maximum": "operators.arithmetic",
        "serialization": "_support.serialization",
        "settings": "_support.settings",
    },
    "minicaffe.caffe": {
        "backward": "caffe.compile.backward",
        "data_layers": "caffe.layers.data",
        "fillers": "caffe.compile.fillers",
        "kinds": "_support.kinds",
        "layer": "caffe.compile.layer",
        "prototxt": "caffe.files.prototxt",
        "sketch": "caffe.compile.sketch",
        "sources": "_support.datasets",
        "stored": "_support.stored",
        "translate": "caffe.compile.translate",
        "translate.blame": "caffe.compile.layer:layer_error",
        "updates": "caffe.compile.updates",
        "upgrade": "caffe.files.upgrade",
        "weights": "caffe.files.weights",
        "weights.read_mean": "_support.stored:read_mean",
        "weights.write_mean": "_support.stored:write_mean",
    },
    "minicaffe.cuda": {
        "operators.activation": "cuda.operators.elementwise",
        "operators.update": "cuda.operators.stand_ins",
    },
    "minicaffe.cuda.emulator": {"blas": "cuda.emulator.driver"},
}


def keep_old_paths(package: str) -> None:
    """Make each earlier path in a package lead to the same object as today's path."""
    for old, new in MOVED[package].items():
        moved = pkgutil.resolve_name(f"minicaffe.{new}")
        owner, _, name = f"{package}.{old}".rpartition(".")
        setattr(sys.modules[owner], name, moved)
        if isinstance(moved, ModuleType):
            sys.modules[f"{package}.{old}"] = moved
