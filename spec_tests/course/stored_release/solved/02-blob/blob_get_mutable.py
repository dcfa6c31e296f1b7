"""Open a blob for writing

The writer of a blob does not care what was there before, but reusing it saves an allocation.

    self.value                         the object, or None; you may assign to it
    self.IsType(kind), self.Get(kind)  from the last exercise
    kind()                             makes a new object of that class

Check:  python -m exercises check blob-get-mutable
Stuck:  python -m exercises hint blob-get-mutable
"""

from minicaffe.blob import T


class Blob:  # Your methods go into the real class, which has the rest.

    def GetMutable(self, kind: type[T]) -> T:
        """Return the object if it is a `kind`; otherwise replace it with a new `kind()`."""
        if not self.IsType(kind):
            self.value = kind()
        return self.Get(kind)
