"""Plan: a Caffe net after compiling. It is operators and shapes, with no memory behind them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from minicaffe.caffe.compile.layer import LayerBuilder, Parameter
from minicaffe.proto.caffe2_pb2 import NetDef
from minicaffe.schema import TensorInfo


@dataclass(frozen=True, eq=False)
class Plan:
    """The layers of one net, each with its operators. Other options give another plan.

    A blob that layers overwrite in place holds several *values* in turn. The last of them has the
    blob's name in the file, and each earlier one has a name of its own, such as "h_old".
    """

    name: str
    layers: tuple[LayerBuilder, ...]
    blobs: tuple[str, ...]  # the tops, by their names in the file
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    parameters: tuple[Parameter, ...]
    loss_weights: Mapping[str, float]
    training: bool
    force_backward: bool
    tensors: Mapping[str, TensorInfo]  # the shape and type of every value
    # Each value that does get overwritten, and the blob that holds it until then.
    merged: Mapping[str, str] = field(default_factory=dict)
    # Whether all the values that a backward pass reads are still there after the forward pass.
    keeps_values: bool = True

    def name_for(self, blob: str, role: str) -> str:
        """Name a new blob that goes with another, such as its "diff".

        A role is one word with no underscore, so no two questions get the same answer.
        """
        name = f"{blob}_{role}"
        while name in self.tensors:  # The file happens to use this name.
            name += "_"
        return name

    def forward_net(self) -> NetDef:
        """Return the forward pass."""
        return NetDef(name=self.name, op=[op for layer in self.layers for op in layer.operators])
