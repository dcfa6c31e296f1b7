"""Allocate at the last moment

Return the tensor's elements so that the caller can write them. Allocate only if there is no
memory, or if it is of another type. You need not check its size: Resize has seen to that.

    TypeMeta.Make(kind)              the one TypeMeta for np.float32, "float32" and the like
    self._storage                    the memory, or None; self._storage.meta is its TypeMeta
    self.context.New(meta, count)    allocates a flat array of `count` elements on our device
    _Storage(array, meta)            wraps such an array, and constructs its elements
    self._use(storage)               makes a storage ours
    self.size(), self.data()         the number of elements; the elements, in the shape of the dims

Check:  python -m exercises check tensor-mutable-data
Stuck:  python -m exercises hint tensor-mutable-data
"""

from minicaffe.context import ArrayT
from minicaffe.tensor import _Storage
from minicaffe.typemeta import TypeLike, TypeMeta


class Tensor:  # Your methods go into the real class, which has the rest.

    def mutable_data(self, kind: TypeLike) -> ArrayT:
        """Return the elements, for writing. This allocates, unless memory of that type is there."""
        meta = TypeMeta.Make(kind)
        if self._storage is None or self._storage.meta is not meta:
            self._use(_Storage(self.context.New(meta, self.size()), meta))
        return self.data()
