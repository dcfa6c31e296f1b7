"""Let two tensors use one memory

This is how a batch of images is seen as a matrix without a copy. Take the other tensor's storage,
and keep your own dims. Raise a BlobError if the two have different sizes, or are on different
devices, or if the other has no memory.

    self.size(), self._dims     the number of elements, and the dims; `other` has them too
    self.context.device         a name such as "CPU". One device may have many contexts.
    other._written()            returns its storage, or raises a BlobError if it has none
    self._use(storage)          makes a storage ours

Check:  python -m exercises check tensor-share
Stuck:  python -m exercises hint tensor-share
"""

from minicaffe.errors import BlobError


class Tensor:  # Your methods go into the real class, which has the rest.

    def ShareData(self, other: "Tensor[ArrayT]") -> None:
        """Use another tensor's memory as our own, with our own dims. The sizes must be equal."""
        if other.size() != self.size():
            raise BlobError(
                f"Cannot share data between dims {other.dims()} and {self._dims}: the sizes "
                "differ. Call ResizeLike first."
            )
        if other.context.device != self.context.device:
            raise BlobError("Tensors on different devices cannot share data. Use CopyFrom.")
        self._use(other._written())
