"""The ways in which a caller may name a blob or hand over a net, and making up new names."""

from collections import Counter
from collections.abc import Iterable
from typing import Protocol, TypeAlias, TypeVar

from google.protobuf.message import DecodeError, Message

from minicaffe.errors import FileError
from minicaffe.proto.caffe2_pb2 import NetDef

__all__ = ["BlobName", "NetLike"]


class _Reference(Protocol):
    """A `core.BlobReference`."""

    def Net(self) -> object: ...


class _NetBuilder(Protocol):
    """A `core.Net` or a `ModelHelper`."""

    def Proto(self) -> NetDef: ...


BlobName: TypeAlias = str | bytes | _Reference
NetLike: TypeAlias = NetDef | bytes | _NetBuilder
MessageT = TypeVar("MessageT", bound=Message)


def text(name: BlobName) -> str:
    """Return a blob's name as a string."""
    if isinstance(name, bytes):
        return name.decode()
    if isinstance(name, str) or hasattr(name, "Net"):
        return str(name)
    raise TypeError(f"A blob is named by a string or a BlobReference, not by {name!r:.80}.")


def net_definition(net: NetLike) -> NetDef:
    """Return the `NetDef` of a net, parsing it if it came as bytes."""
    if isinstance(net, NetDef):
        return net
    if isinstance(net, bytes):
        return parse(NetDef, net)
    if hasattr(net, "Proto"):
        return net.Proto()
    raise TypeError(f"Expected a Net, a NetDef or its bytes, not {net!r:.80}.")


def parse(kind: type[MessageT], data: bytes) -> MessageT:
    """Parse a message from its bytes."""
    try:
        return kind.FromString(data)
    except DecodeError as error:
        raise FileError(f"These {len(data):,} bytes are not a whole {kind.__name__}.") from error


class UniqueNames:
    """Hands out "n", then "n_1", "n_2"..., and never a name that is taken."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)
        self._last_number: Counter[str] = Counter()

    def new(self, wanted: str) -> str:
        """Return the wanted name if it is free, and otherwise that name with a number."""
        name = wanted
        while name in self._taken:
            self._last_number[wanted] += 1
            name = f"{wanted}_{self._last_number[wanted]}"
        self._taken.add(name)
        return name
