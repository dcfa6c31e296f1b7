"""Scopes: a prefix for names, and a device, that hold for a block of graph-building code."""

from collections.abc import Iterator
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
