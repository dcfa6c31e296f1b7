"""Translating as much of a net as can be known, in order to look at it.

A layer is passed over if its type is unknown, if its data is absent, or if it reads the top of such
a layer. It stays in the plan, with no operators.
"""

from collections.abc import Mapping

from minicaffe.caffe.blob import Shape
from minicaffe.caffe.compile.layer import LAYERS, LayerBuilder, LayerType, no_such_layer
from minicaffe.caffe.compile.translate import Translator
from minicaffe.caffe.files.prototxt import STOCK_TYPES
from minicaffe.errors import FileError, MissingExtraError, check_names, quote
from minicaffe.proto.caffe_pb2 import LayerParameter, NetParameter, Phase

ANY_TYPE = LayerType(lambda layer: None, (0, None), (0, None), loss=False, differentiable=False)


class Sketcher(Translator):
    """Makes a plan that is not for running. `shapes` are the user's, for tops that hold data."""

    def __init__(
        self, net: NetParameter, phase: Phase.ValueType, shapes: Mapping[str, Shape]
    ) -> None:
        super().__init__(net, phase)
        self.scope.looking, self._shapes = True, shapes
        self.reasons: dict[str, None] = {}  # why sizes are unknown, in order and each once
        check_names(shapes, [top for x in self.chosen if not x.bottom for top in x.top], "input")

    def type_of(self, proto: LayerParameter) -> LayerType:
        return ANY_TYPE if _why_unknown(proto) else super().type_of(proto)

    def build(self, layer: LayerBuilder, kind: LayerType) -> None:
        why = _why_unknown(layer.proto)
        reason = why and f"layers of type {quote(layer.type)}. {why}"
        try:
            if not reason and all(bottom in self.scope.tensors for bottom in layer.bottoms):
                super().build(layer, kind)
        except (FileError, MissingExtraError) as error:
            reason = f"data of {quote(layer.name)}. {error}"
        for name, top in zip(layer.proto.top, layer.tops, strict=False):
            if name in self._shapes and not layer.bottoms:
                layer.declare(top, self._shapes[name])
        tops = zip(layer.proto.top, layer.tops, strict=False)
        flags = [f"--input {name}=SHAPE" for name, top in tops if top not in self.scope.tensors]
        if reason and flags:
            advice = "" if layer.bottoms else f" You can give {' '.join(flags)}."
            self.reasons[reason + advice] = None


def is_known(layer: LayerBuilder) -> bool:
    """Say whether a sketch has the shapes of a layer's tops."""
    return all(top in layer.scope.tensors for top in layer.tops)


def _why_unknown(proto: LayerParameter) -> str:
    """Say why a layer cannot be looked into, or return "" if it can."""
    if proto.type in STOCK_TYPES:
        if proto.type == "Python":
            return "Only its code could tell, and looking at a net runs no Python layer."
        if proto.type == "WindowData":
            return "minicaffe does not have this layer of stock Caffe."
        if proto.type == "Pooling" and len(proto.top) == 2:
            return "minicaffe's Pooling has no second top, the mask of where each maximum was."
    # A type such as "Relu" is a mistake and not a fork's, so the translation may refuse it.
    return "" if proto.type.lower() in map(str.lower, LAYERS) else no_such_layer(proto.type)
