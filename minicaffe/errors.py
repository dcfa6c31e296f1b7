"""Everything that minicaffe raises for a mistake of its caller's, or for a bad file.

All of these are `RuntimeError`s, as the original's are. A Python value of the wrong kind, such
as a number for a name, is a `TypeError` or a `ValueError`, as it is anywhere in Python.
"""

import difflib
import functools
import importlib
import inspect
import json
import warnings
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any, NoReturn

__all__ = [
    "MinicaffeError",
    "BlobError",
    "MathError",
    "RegistryError",
    "OperatorError",
    "NetError",
    "GradientError",
    "DeviceError",
    "FileError",
    "MissingExtraError",
    "MinicaffeWarning",
]


class MinicaffeError(RuntimeError):
    """The root of the tree: catch this to catch them all."""


class BlobError(MinicaffeError):
    """A blob or tensor is missing, was never written, or holds another type."""


class MathError(MinicaffeError):
    """A math function was handed a buffer that it cannot use as it is."""


class RegistryError(MinicaffeError):
    """A key is not in a registry, or was registered twice."""


class OperatorError(MinicaffeError):
    """An operator was wired wrongly, or its inputs or arguments do not fit."""


class NetError(MinicaffeError):
    """A net, a model or a workspace was used in a way that cannot work."""


class GradientError(MinicaffeError, ValueError):
    """The backward pass cannot be built, or would be wrong if it were."""


class DeviceError(MinicaffeError):
    """A device is absent, out of memory, or was misused."""


class FileError(MinicaffeError):
    """A file cannot be read or written, or is not what it should be."""


class MissingExtraError(MinicaffeError):
    """An optional package is needed and is not installed."""


class MinicaffeWarning(UserWarning):
    """The result is right, but it was reached in another way than the one that was asked for."""


def warn(message: str) -> None:
    """Give a `MinicaffeWarning` that points at the user's own line, however deep we are."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("minicaffe."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, MinicaffeWarning, stacklevel=level)


def printable(text: object) -> str:
    """Spell out control characters, so that a name cannot send commands to a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(text))


def quote(text: object) -> str:
    """Put a user's name for something in quotes, for a message."""
    return f'"{printable(text)}"'


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the known names nearest to `name`, if any is near."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case)
    if not nearest:
        return ""
    return f" Did you mean {' or '.join(quote(by_lower_case[key]) for key in nearest)}?"


def check_names(names: Iterable[str], known: Collection[str], kind: str = "blob") -> None:
    """Refuse a name of the caller's that a net does not have."""
    for name in names:
        if name not in known:
            raise NetError(f"The net has no {kind} {quote(name)}.{suggest(name, known)}")


def prefixed(
    error: Exception, prefix: str, kind: type[MinicaffeError] = MinicaffeError
) -> MinicaffeError:
    """Return an error that says where another happened: in which operator, layer or file.

    One of our errors keeps its class. Any other becomes a `kind`, and its message names its class.
    """
    if isinstance(error, MinicaffeError):
        return type(error)(f"{prefix}{error}")
    return kind(f"{prefix}{type(error).__name__}: {error}")


def require(module: str, extra: str) -> Any:
    """Import a module that one of minicaffe's extras installs, or say which extra that is."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'This needs "{module}", from the "{extra}" extra. '
            f'In a clone of minicaffe, run: pip install -e ".[{extra}]"'
        ) from error


@functools.cache
def _caffe2_names() -> dict[str, str]:
    """Return the names that Caffe2 has in each place. `record_caffe2_names.py` wrote the file."""
    return dict(json.loads(Path(__file__).with_name("caffe2_names.json").read_bytes()))


def why_missing(name: str, known: Iterable[str], *places: str) -> str:
    """Say whether a name is left out of one of Caffe2's `places`, or is a `known` one misspelt."""
    if name.startswith("_"):
        return ""
    if any(name in _caffe2_names()[place].split() for place in places):
        return f" Caffe2 has {quote(name)}, but minicaffe leaves it out."
    return suggest(name, known)


def module_getattr(module: str, known: Iterable[str]) -> Callable[[str], NoReturn]:
    """Make the `__getattr__` of a module that has a namesake in Caffe2."""

    def missing(name: str) -> NoReturn:
        why = why_missing(name, known, module.rpartition(".")[2])
        raise AttributeError(f"{module} has no attribute {quote(name)}.{why}")

    return missing
