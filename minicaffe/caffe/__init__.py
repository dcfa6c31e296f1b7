"""Caffe on minicaffe's engine: `from minicaffe import caffe` stands in for `import caffe`.

Nothing here computes. `layers/` turns each layer into operators, `translate` and `backward` join
them into a forward and a backward pass, `updates` does the same for a solver, and `net` and
`solver` put pycaffe's interface in front.
"""

from minicaffe import proto
from minicaffe.caffe import data_layers, io, layers  # noqa: F401 (the layers register themselves)
from minicaffe.caffe.blob import Blob
from minicaffe.caffe.compile.layer import LAYERS, Layer, LayerError, layer_type
from minicaffe.caffe.mode import set_device, set_mode_cpu, set_mode_gpu, set_random_seed
from minicaffe.caffe.net import Net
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
    "Layer",
    "LayerError",
]


def layer_type_list() -> list[str]:
    """Return the name of every type of layer in the registry."""
    return LAYERS.Keys()
