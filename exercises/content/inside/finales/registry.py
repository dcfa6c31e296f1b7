"""What went through your registry while minicaffe was imported, and a tiny engine of your own."""

import textwrap
from collections.abc import Callable

from minicaffe.errors import RegistryError
from minicaffe.gradient import GRADIENT_MAKERS
from minicaffe.net import NET_TYPES
from minicaffe.op import OPERATORS
from minicaffe.registry import Registry

print("While minicaffe was imported, these were registered through your code:\n")
for title, keys in (
    ("net types", NET_TYPES.Keys()),
    ("operators", OPERATORS["CPU"].Keys()),
    ("gradients", GRADIENT_MAKERS.Keys()),
):
    print(textwrap.shorten(f"{len(keys)} {title}: {', '.join(keys)}", 96, placeholder=" ..."))

STEPS: Registry[Callable[[float], float]] = Registry("step")


@STEPS.entry("Double")
def double(x: float) -> float:
    return 2 * x


@STEPS.entry("Square")
def square(x: float) -> float:
    return x * x


# The program is data, and the loop that runs it knows none of its steps.
value = 3.0
print(f"\nA calculator with a registry of its own, starting from {value:g}:")
try:
    for name in ["Double", "Square", "Double", "Sqaure"]:
        value = STEPS.Get(name)(value)
        print(f"{name} -> {value:g}")
except RegistryError as error:
    print(error)
