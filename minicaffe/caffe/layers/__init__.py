"""Caffe's layers, each a function that emits operators. Importing this package registers them."""

from minicaffe.caffe.layers import (  # noqa: F401
    data,
    detection,
    inputs,
    losses,
    neurons,
    normalization,
    shaping,
    windows,
)

__all__: list[str] = []
