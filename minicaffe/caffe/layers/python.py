"""Python layers: a class of the user's that computes with numpy, forwards and backwards.

Its tops are the net's own blobs. Its bottoms and parameters are copies on the host, so it finds in
`backward` what it saw in `forward`, whatever later layers have overwritten.
"""

import sys
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from minicaffe import blob as engine
from minicaffe.caffe.blob import Blob, HostView, Shape
from minicaffe.caffe.compile.layer import LayerBuilder, LayerError, layer_type
from minicaffe.context import HOST
from minicaffe.errors import quote
from minicaffe.op import make_op
from minicaffe.operators.python import PYTHON_LAYERS
from minicaffe.proto.caffe_pb2 import FillerParameter, LayerParameter
from minicaffe.schema import TensorInfo
from minicaffe.typemeta import Array


class Blobs(list[Blob]):
    """pycaffe's list of blobs."""

    def add_blob(self, *shape: int) -> None:
        """Append a blob of zeros. In `self.blobs`, it becomes a parameter."""
        self.append(Blob(HostView(engine.Blob(), HOST), HostView(engine.Blob(), HOST)))
        self[-1].reshape(*shape)


class Layer:
    """The base class of Python layers, as in pycaffe.

    A subclass has the methods `setup(bottom, top)`, `reshape(bottom, top)`, `forward(bottom, top)`
    and `backward(top, propagate_down, bottom)`, and is given `param_str`, `phase` and `blobs`.
    """

    def __init__(self, proto: LayerParameter) -> None:
        self.proto, self.name, self.type = proto, proto.name, proto.type


@layer_type("Python", bottoms=(0, None), tops=(0, None))
def python(layer: LayerBuilder) -> None:
    """Run a subclass of `caffe.Layer`, from a module that the program has already imported."""
    settings = layer.proto.python_param
    instance = find_class(settings.module, settings.layer)(layer.proto)
    instance.param_str = instance.param_str_ = settings.param_str  # Fast R-CNN has the underscore.
    instance.phase = layer.proto.phase
    body = layer._python = Body(layer, instance)
    weights = []
    for index, blob in enumerate(body.parameters):
        weights.append(layer.parameter(blob.shape, FillerParameter()))
        is_new = layer.init_operators and layer.init_operators[-1].output == weights[-1:]
        if is_new and index >= len(layer.proto.blobs):  # It starts with what `setup` wrote.
            layer.init_operators.pop()
            layer.emit_init("GivenTensorFill", [], weights[-1:], shape=blob.shape, values=blob.data)
    for top, blob in zip(layer.tops, body.top, strict=True):
        layer.declare(top, blob.shape)
    token = uuid.uuid4().hex
    PYTHON_LAYERS[token] = body
    layer.emitted.append(make_op("PythonLayer", layer.bottoms + weights, layer.tops, token=token))
    layer.repeatable = False


def find_class(module_name: str, name: str) -> Any:
    """Find a layer's class. Nothing is imported: a file alone must not be able to run code."""
    module, main = sys.modules.get(module_name), sys.modules.get("__main__")
    if module is None and Path(getattr(main, "__file__", "")).stem == module_name != "":
        module = main  # The running script holds its own layers.
    if module is None:
        raise LayerError(
            f"The module {quote(module_name)} has not been imported, and minicaffe never imports "
            "code that a file names. If you trust it, import it in your program first, or name "
            "it on the command line with --layers."
        )
    found = vars(module).get(name)
    if not (isinstance(found, type) and issubclass(found, Layer) and found is not Layer):
        raise LayerError(
            f"{quote(module_name)} has no subclass of caffe.Layer named {quote(name)}."
        )
    return found


class Body:
    """A Python layer's object, with the blobs that its methods are given."""

    def __init__(self, layer: LayerBuilder, instance: Any) -> None:
        self.instance, self.bottom, self.top, self.parameters = instance, Blobs(), Blobs(), Blobs()
        for shape in layer.bottom_shapes:
            self.bottom.add_blob(*shape)
        for index, name in enumerate(layer.proto.top):
            self.top.add_blob(0)
            if name in layer.proto.bottom:  # In place, the top and the bottom are one blob.
                self.top[index] = self.bottom[index]
        self.names = list(zip(layer.proto.top, layer.tops, strict=True))
        self.left: dict[Blob, Array] = {}  # what it wrote in the tops that later layers overwrite
        instance.blobs = self.parameters
        instance.setup(self.bottom, self.top)
        instance.reshape(self.bottom, self.top)

    def join(self, blobs: Mapping[str, Blob]) -> None:
        """Make the tops one with the net's blobs of their names, keeping what `setup` wrote."""
        for top, (name, value) in zip(self.top, self.names, strict=True):
            if top not in self.bottom:
                top.merge_into(blobs[name])
                self.left |= {top: top.data.copy()} if value != name else {}

    def call(self, method: str, *arguments: object) -> None:
        """Call a method. Meanwhile `self.blobs` are our copies, and not the net's parameters."""
        outside, self.instance.blobs = self.instance.blobs, self.parameters
        try:
            getattr(self.instance, method)(*arguments)
        finally:
            self.instance.blobs = outside

    def reshape(self, inputs: Sequence[TensorInfo]) -> list[Shape]:
        """Return the shapes of the tops, given those of the bottoms."""
        for blob, info in zip(self.bottom, inputs, strict=False):
            blob.reshape(*info.dims)
        self.call("reshape", self.bottom, self.top)
        return [blob.shape for blob in self.top]

    def forward(self, inputs: Sequence[Array]) -> tuple[list[Array], list[Array]]:
        """Return the tops and the parameters, given the bottoms and the parameters."""
        for blob, values in zip(self.bottom + self.parameters, inputs, strict=True):
            blob.assign(values)
        self.call("reshape", self.bottom, self.top)
        self.call("forward", self.bottom, self.top)
        self.left = {top: top.data.copy() for top in self.left}
        return [blob.data for blob in self.top], [blob.data for blob in self.parameters]

    def backward(self, gradients: Sequence[Array], wanted: Sequence[int]) -> list[Array]:
        """Return the gradients of the bottoms and the parameters, given those of the tops."""
        for blob in self.parameters:
            blob.diff.fill(0)
        shown = {top: top.data.copy() for top in self.left}
        for top, values in self.left.items():
            top.assign(values)
        for blob, gradient in zip(self.top, gradients, strict=True):
            blob.diff[...] = gradient
        self.call("backward", self.top, list(map(bool, wanted[: len(self.bottom)])), self.bottom)
        for top, values in shown.items():
            top.assign(values)
        return [blob.diff for blob in self.bottom + self.parameters]
