"""Look one up, or explain why not

A good message reads: There is no CPU operator "Rleu". Did you mean "Relu"?

    self._entries          a dict from key to entry
    self.kind              what the entries are, such as "CPU operator"
    suggest(key, known)    returns ' Did you mean "..."?' from some known keys, or ""
    quote(key)             puts a key in quotes for a message

Check:  python -m exercises check registry-get
Stuck:  python -m exercises hint registry-get
"""

from minicaffe.errors import RegistryError, quote, suggest
from minicaffe.registry import Entry


class Registry:  # Your methods go into the real class, which has the rest.

    def Get(self, key: str) -> Entry:
        """Return an entry, or raise a `RegistryError` with the kind, the key and near keys."""
        if key not in self._entries:
            nearest = suggest(key, self._entries)
            raise RegistryError(f"There is no {self.kind} {quote(key)}.{nearest}")
        return self._entries[key]
