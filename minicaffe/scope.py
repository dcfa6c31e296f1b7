"""Naming while a graph is written: a prefix or a device for a block of code, and fresh names."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from minicaffe.proto.caffe2_pb2 import DeviceOption

__all__ = ["NameScope", "DeviceScope", "CurrentNameScope", "CurrentDeviceScope"]

_prefix: ContextVar[str] = ContextVar("name scope", default="")
_device: ContextVar[DeviceOption | None] = ContextVar("device scope", default=None)


def CurrentNameScope() -> str:
    """Return the prefix that blob names get now: "" or, say, "tower/"."""
    return _prefix.get()


def CurrentDeviceScope() -> DeviceOption | None:
    """Return the device option that new operators get now, if there is one."""
    return _device.get()


@contextmanager
def NameScope(prefix: str, reset: bool = False) -> Iterator[None]:
    """Put "prefix/" before each blob name that is given as a string. Scopes nest unless `reset`."""
    outer = "" if reset else _prefix.get()
    token = _prefix.set(f"{outer}{prefix}/" if prefix else outer)
    try:
        yield
    finally:
        _prefix.reset(token)


@contextmanager
def DeviceScope(scope: DeviceOption) -> Iterator[None]:
    """Give this device option to each operator that is made, and each blob that is fed."""
    option = DeviceOption()
    option.CopyFrom(scope)
    token = _device.set(option)
    try:
        yield
    finally:
        _device.reset(token)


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
