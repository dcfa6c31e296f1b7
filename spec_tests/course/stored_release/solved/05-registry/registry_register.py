"""Add an entry, once

The error for a key that is taken must mention the key. An entry may be any object, even 0 or None.

    self._entries    a dict from key to entry
    self.kind        what the entries are, such as "CPU operator"
    quote(key)       puts a key in quotes for a message

Check:  python -m exercises check registry-register
Stuck:  python -m exercises hint registry-register
"""

from minicaffe.errors import RegistryError, quote
from minicaffe.registry import Entry


class Registry:  # Your methods go into the real class, which has the rest.

    def Register(self, key: str, entry: Entry) -> None:
        """Add an entry. A key that is taken is a `RegistryError`: nothing is ever replaced."""
        if key in self._entries:
            raise RegistryError(f"The {self.kind} {quote(key)} is already registered.")
        self._entries[key] = entry
