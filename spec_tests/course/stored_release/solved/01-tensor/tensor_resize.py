"""Change the dims without allocating

Store the new dims. Keep the memory if it has room for the new size, and let it go if it has not.

    checked_dims(dims)    returns the dims as a tuple; raises a BlobError for negative ones
    self._dims            where the dims are stored
    self.size()           the number of elements that self._dims ask for
    self.capacity()       how many elements the memory has room for: 0 if there is none
    self._storage         the memory, or None
    self._use(storage)    sets self._storage, and renews the view of it that data() returns, which
                          has the shape self._dims. Pass None for no memory. It must be called
                          whenever the dims or the storage change.

Check:  python -m exercises check tensor-resize
Stuck:  python -m exercises hint tensor-resize
"""

from collections.abc import Iterable
from minicaffe.tensor import checked_dims


class Tensor:  # Your methods go into the real class, which has the rest.

    def Resize(self, dims: Iterable[int]) -> None:
        """Set the dims. This never allocates: memory is kept if the tensor fits, else dropped."""
        self._dims = checked_dims(dims)
        self._use(self._storage if self.size() <= self.capacity() else None)
