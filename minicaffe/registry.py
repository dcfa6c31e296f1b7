"""Registry: a table from names to implementations.

A graph is data, and names its operators with strings. A registry is what turns "Relu" into code.
Each implementation enters itself when its module is imported, so the engine keeps no list of
them, and a user's file can add to it as easily as ours do. `import minicaffe` imports the
operators that are built in. Each has a class for the CPU, and most have one for the GPU too.
"""

from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from minicaffe.errors import RegistryError, quote, suggest

__all__ = ["Registry"]

Entry = TypeVar("Entry")


class Registry(Generic[Entry]):
    """Entries by key. `kind` says what they are, for messages: "CPU operator", say."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._entries: dict[str, Entry] = {}

    def Register(self, key: str, entry: Entry) -> None:
        """Add an entry. A key that is taken is a `RegistryError`, and keeps its entry."""
        if key in self._entries:
            raise RegistryError(f"The {self.kind} {quote(key)} is already registered.")
        self._entries[key] = entry

    def Replace(self, key: str, entry: Entry) -> None:
        """Add an entry, in place of any that has its key. Decorators such as `@operator` do so."""
        self._entries[key] = entry

    def Get(self, key: str) -> Entry:
        """Return an entry, or raise a `RegistryError` with the kind, the key and near keys."""
        if key not in self._entries:
            nearest = suggest(key, self._entries)
            raise RegistryError(f"There is no {self.kind} {quote(key)}.{nearest}")
        return self._entries[key]

    def Has(self, key: str) -> bool:
        """Say whether a key is registered."""
        return key in self._entries

    def Keys(self) -> list[str]:
        """Return every key, sorted."""
        return sorted(self._entries)

    def discard(self, key: str) -> None:
        """Remove an entry, if there is one."""
        self._entries.pop(key, None)

    def entry(self, key: str) -> Callable[[Entry], Entry]:
        """Make a decorator that registers what it decorates under `key`, and returns it."""

        def decorate(entry: Entry) -> Entry:
            self.Register(key, entry)
            return entry

        return decorate

    def __contains__(self, key: str) -> bool:
        return self.Has(key)

    def __iter__(self) -> Iterator[str]:
        return iter(self.Keys())


def is_built_in(function: Callable[..., object]) -> bool:
    """Say whether a function that is registered is minicaffe's own, and not a user's."""
    return str(getattr(function, "__module__", "")).startswith("minicaffe.")
