"""pycaffe's `NetSpec`: writing a prototxt by calling a function for each layer.

`layers.ReLU(bottom)` computes nothing. It returns a `Top`, which remembers the call that made it.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from minicaffe.errors import NetError, prefixed, quote, suggest
from minicaffe.proto import caffe_pb2
from minicaffe.proto.caffe_pb2 import LayerParameter, NetParameter

# The block that a layer's plain keywords go into: "convolution_param" for "ConvolutionParameter".
BLOCKS = {f.message_type.name: f.name for f in LayerParameter.DESCRIPTOR.fields if f.message_type}


@dataclass(eq=False)
class Top:
    """One output of a layer."""

    fn: "Function"
    n: int

    def to_proto(self) -> NetParameter:
        """Return the net that computes this top."""
        return to_proto(self)


class Function:
    """One call of a layer. `ntop` and `in_place` say what its tops are, and are not settings."""

    def __init__(self, type_name: str, inputs: tuple[Top, ...], params: dict[str, Any]) -> None:
        if not all(isinstance(bottom, Top) for bottom in inputs):
            raise TypeError(f"Each bottom of {type_name} must be one top of another layer.")
        self.type_name, self.inputs, self.params = type_name, inputs, params
        self.in_place = params.pop("in_place", False)
        self.tops = tuple(Top(self, n) for n in range(params.pop("ntop", 1)))


def call(type_name: str, /, *bottoms: Top, **settings: Any) -> Any:
    """Describe a layer. Return its top, a tuple of several, or the call itself if it has none."""
    function = Function(type_name, bottoms, settings)
    return function.tops[0] if len(function.tops) == 1 else function.tops or function


def assign(message: Any, name: str, value: Any) -> None:
    """Set a field. A dict fills a block, and a repeated field takes a list or a single value."""
    if name not in (fields := message.DESCRIPTOR.fields_by_name):
        raise NetError(f"There is no setting {quote(name)}.{suggest(name, fields)}")
    target = getattr(message, name)
    if hasattr(target, "extend"):
        for item in value if isinstance(value, list | tuple | np.ndarray) else [value]:
            fill(target.add(), item) if isinstance(item, dict) else target.append(item)
    elif isinstance(value, dict):
        fill(target, value)
    else:
        setattr(message, name, value)


def fill(message: Any, values: Mapping[str, Any]) -> None:
    """Set several fields."""
    for name, value in values.items():
        assign(message, name, value)


def write(ends: Iterable[Top | Function], names: dict[Top | Function, str]) -> NetParameter:
    """List the layers that some tops need, each after those that it reads."""
    layers: dict[Function, LayerParameter] = {}
    counts: Counter[str] = Counter()

    def name_of(item: Top | Function, type_name: str) -> str:
        if item not in names:
            counts[type_name] += 1
            names[item] = f"{type_name}{counts[type_name]}"
        return names[item]

    def add(function: Function) -> LayerParameter:
        if function not in layers:
            kind, bottoms = function.type_name, [add(x.fn).top[x.n] for x in function.inputs]
            tops = bottoms if function.in_place else [name_of(top, kind) for top in function.tops]
            name = name_of(function.tops[0] if function.tops else function, kind)
            layer = layers[function] = LayerParameter(
                name=name, type=kind, bottom=bottoms, top=tops
            )
            block = getattr(layer, BLOCKS.get(f"{kind}Parameter", ""), layer)
            try:
                for key, value in function.params.items():
                    is_shared = hasattr(layer, key) and not hasattr(block, key)
                    assign(layer if is_shared else block, key, value)
            except (NetError, AttributeError, TypeError, ValueError) as error:
                raise prefixed(error, f"layer {quote(name)}, {key}: ", NetError) from error
        return layers[function]

    for end in ends:
        if not isinstance(end, Top | Function):
            raise NetError(f"{quote(names.get(end, end))} must be one top of a layer.")
        add(end.fn if isinstance(end, Top) else end)
    return NetParameter(layer=layers.values())


def to_proto(*tops: Top) -> NetParameter:
    """Return the net that computes some tops. Its layers are named by their types, and numbered."""
    return write(tops, {})


class NetSpec:
    """Gives tops their names: `n.relu1 = layers.ReLU(n.data)`, or `n["relu1"] = ...`."""

    tops: dict[str, Any]

    def __init__(self) -> None:
        vars(self)["tops"] = {}

    def __setitem__(self, name: str, top: Top | Function) -> None:
        self.tops[name] = top

    def __getitem__(self, name: str) -> Any:
        return self.tops[name]

    def __delitem__(self, name: str) -> None:
        del self.tops[name]

    __setattr__, __delattr__ = __setitem__, __delitem__

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("tops", ()):
            raise AttributeError(f"The net has no top {quote(name)}.")
        return self.tops[name]

    def to_proto(self) -> NetParameter:
        """Return the net. Its `str` is the prototxt."""
        return write(self.tops.values(), {top: name for name, top in self.tops.items()})


class Parameters:
    """The values of enums: `params.Pooling.MAX` is `caffe_pb2.PoolingParameter.MAX`."""

    def __getattr__(self, name: str) -> Any:
        return getattr(caffe_pb2, f"{name}Parameter")

    def __dir__(self) -> list[str]:
        return [name.removesuffix("Parameter") for name in BLOCKS if name.endswith("Parameter")]


params = Parameters()
