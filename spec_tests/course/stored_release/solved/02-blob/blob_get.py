"""Read a blob as the type you expect

An instance of a subclass counts as a `kind`. Get returns the object itself, not a copy. Its error
must mention the blob's name, the type that it holds and the type that was asked for.

    self.value         the object, or None if the blob is empty
    self.name          the blob's name; quote(self.name) puts it in quotes for a message
    self.TypeName()    the name of the type that it holds, or "nothing"
    kind.__name__      the name of a class

Check:  python -m exercises check blob-get
Stuck:  python -m exercises hint blob-get
"""

from minicaffe.blob import T
from minicaffe.errors import BlobError, quote


class Blob:  # Your methods go into the real class, which has the rest.

    def IsType(self, kind: type) -> bool:
        """Say whether the blob holds a `kind`. An empty blob holds no type at all."""
        return self.value is not None and isinstance(self.value, kind)

    def Get(self, kind: type[T]) -> T:
        """Return the object, or raise a `BlobError` that names its type and `kind`."""
        if self.value is None or not isinstance(self.value, kind):
            raise BlobError(
                f"Blob {quote(self.name)} holds {self.TypeName()}, not {kind.__name__}."
            )
        return self.value
