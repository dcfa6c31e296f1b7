"""A registry of your own, and a look into one of the engine's."""

import math
from collections.abc import Callable

from minicaffe.errors import RegistryError
from minicaffe.op import OPERATORS
from minicaffe.registry import Registry

SHAPES: Registry[Callable[[float], float]] = Registry("shape")


@SHAPES.entry("Circle")
def circle_area(radius: float) -> float:
    return math.pi * radius**2


print(SHAPES.Keys(), f"{SHAPES.Get('Circle')(2):.2f}")
print(OPERATORS["CPU"].Get("Relu"))
try:
    OPERATORS["CPU"].Get("ReLU")
except RegistryError as error:
    print(error)
