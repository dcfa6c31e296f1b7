"""What went through your registry while minicaffe was imported, and a tiny engine of your own."""

import textwrap
from collections.abc import Callable

from minicaffe.errors import RegistryError
from minicaffe.gradient import GRADIENT_MAKERS
from minicaffe.net import NET_TYPES
from minicaffe.op import OPERATORS
from minicaffe.registry import Registry

for table in (NET_TYPES.Keys(), OPERATORS["CPU"].Keys()):
    print(textwrap.fill(" ".join(table), 96, max_lines=6, placeholder=" ..."), end="\n\n")
print(f"{len(OPERATORS['CPU'].Keys())} operators and {len(GRADIENT_MAKERS.Keys())} gradients.\n")

STEPS: Registry[Callable[[float], float]] = Registry("step")


@STEPS.entry("Double")
def double(x: float) -> float:
    return 2 * x


@STEPS.entry("Square")
def square(x: float) -> float:
    return x * x


# The program is data, and the loop that runs it knows none of its steps.
value = 3.0
try:
    for name in ["Double", "Square", "Double", "Sqaure"]:
        value = STEPS.Get(name)(value)
        print(f"{name} -> {value:g}")
except RegistryError as error:
    print(error)
