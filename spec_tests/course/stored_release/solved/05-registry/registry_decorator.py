"""Let code register itself

In `@registry.entry("name")` there are two calls. The first, to this method, gets the key and
returns a function. Python then calls that function with the class or function being decorated,
and binds the name to whatever it returns.

    self.Register(key, entry)    your first exercise

Check:  python -m exercises check registry-decorator
Stuck:  python -m exercises hint registry-decorator
"""

from collections.abc import Callable
from minicaffe.registry import Entry


class Registry:  # Your methods go into the real class, which has the rest.

    def entry(self, key: str) -> Callable[[Entry], Entry]:
        """Make a decorator that registers what it decorates under `key`, and returns it."""
        def decorate(entry: Entry) -> Entry:
            self.Register(key, entry)
            return entry

        return decorate
