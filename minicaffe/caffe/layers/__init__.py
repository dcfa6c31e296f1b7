"""Caffe's layers, each a function that emits operators. Importing this package registers them.

It is also pycaffe's `layers`: a capitalised name, such as `layers.ReLU`, is for use with `NetSpec`.
"""

import functools
from collections.abc import Callable
from typing import Any

from minicaffe.caffe import net_spec
from minicaffe.caffe.compile.layer import LAYERS
from minicaffe.caffe.layers import (  # noqa: F401
    data,
    detection,
    inputs,
    losses,
    neurons,
    normalization,
    python,
    shaping,
    windows,
)

__all__: list[str] = []


def __dir__() -> list[str]:
    return LAYERS.Keys()


def __getattr__(name: str) -> Callable[..., Any]:
    if not name[:1].isupper():
        raise AttributeError(f"A layer's type starts with a capital letter, unlike {name!r}.")
    return functools.partial(net_spec.call, name)
