"""Caffe on minicaffe's engine: `from minicaffe import caffe` stands in for `import caffe`.

Nothing here computes. `files/` reads Caffe's files as messages, and `compile/` turns messages into
a plan, with one function from `layers/` for each type of layer. `runner` gives a plan its memory,
and the other modules are pycaffe's interface.
"""

from minicaffe import proto
from minicaffe.caffe import draw, io, layers
from minicaffe.caffe.blob import Blob
from minicaffe.caffe.classifier import Classifier
from minicaffe.caffe.compile.layer import LAYERS, LayerBuilder, LayerError, layer_type
from minicaffe.caffe.layers.python import Layer
from minicaffe.caffe.mode import set_device, set_mode_cpu, set_mode_gpu, set_random_seed
from minicaffe.caffe.net import Net
from minicaffe.caffe.net_spec import NetSpec, params, to_proto
from minicaffe.caffe.solver import (
    AdaDeltaSolver,
    AdaGradSolver,
    AdamSolver,
    NesterovSolver,
    Reporter,
    RMSPropSolver,
    SGDSolver,
    Solver,
    get_solver,
)
from minicaffe.proto.caffe_pb2 import TEST, TRAIN

__all__ = [
    "TRAIN",
    "TEST",
    "Net",
    "Blob",
    "io",
    "proto",
    "set_mode_cpu",
    "set_mode_gpu",
    "set_device",
    "set_random_seed",
    "get_solver",
    "Solver",
    "Reporter",
    "SGDSolver",
    "NesterovSolver",
    "AdaGradSolver",
    "RMSPropSolver",
    "AdaDeltaSolver",
    "AdamSolver",
    "layer_type",
    "layer_type_list",
    "LayerBuilder",
    "Layer",
    "LayerError",
    "Classifier",
    "NetSpec",
    "layers",
    "params",
    "to_proto",
    "draw",
]
_ABSENT = """Detector NCCL Timer has_nccl init_log log set_multiprocess set_solver_count
    set_solver_rank solver_count solver_rank coord_map"""


def layer_type_list() -> list[str]:
    """Return the name of every type of layer in the registry."""
    return LAYERS.Keys()


def __getattr__(name: str) -> object:
    if name in _ABSENT.split():
        raise AttributeError(f"caffe.{name} is a part of pycaffe that minicaffe does not have.")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
