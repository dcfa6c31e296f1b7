"""pycaffe's `caffe.draw`: a picture of a net's layers."""

from collections.abc import Iterable
from pathlib import Path

from minicaffe import net_drawer
from minicaffe.caffe.files.upgrade import upgrade_net
from minicaffe.formats.files import FilePath, atomic_write
from minicaffe.proto.caffe2_pb2 import NetDef, OperatorDef
from minicaffe.proto.caffe_pb2 import LayerParameter, NetParameter

__all__ = ["draw_net", "draw_net_to_file"]


def as_operators(layers: Iterable[LayerParameter]) -> list[OperatorDef]:
    """Write layers as if they were operators, which is what `net_drawer` draws."""
    return [OperatorDef(type=x.type, name=x.name, input=x.bottom, output=x.top) for x in layers]


def draw_net(
    caffe_net: NetParameter, rankdir: str, ext: str = "png", phase: int | None = None
) -> bytes:
    """Return a picture, or DOT text for "dot" or "raw". With no phase, every layer is drawn."""
    layers = [
        layer
        for layer in upgrade_net(caffe_net).layer
        if phase is None
        or phase in {rule.phase for rule in layer.include}
        or not (layer.include or phase in {rule.phase for rule in layer.exclude})
    ]
    dot = net_drawer.to_dot(NetDef(name=caffe_net.name, op=as_operators(layers)), rankdir=rankdir)
    return net_drawer.render(dot, ext)


def draw_net_to_file(
    caffe_net: NetParameter, filename: FilePath, rankdir: str = "LR", phase: int | None = None
) -> None:
    """Write a picture in the format that the file's name ends in."""
    picture = draw_net(caffe_net, rankdir, Path(filename).suffix[1:].lower(), phase)
    with atomic_write(filename) as temporary:
        temporary.write_bytes(picture)
