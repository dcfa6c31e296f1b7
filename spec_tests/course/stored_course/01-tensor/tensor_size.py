"""Count a tensor's elements

A tensor with the dims (2, 3) has 6 elements. Return that number, as an int, for any dims.

    self._dims    a tuple of ints. It is () for a single number, such as a loss.

Check:  python -m exercises check tensor-size
Stuck:  python -m exercises hint tensor-size
"""


class Tensor:  # What you write here goes into the real Tensor, which has the rest.
    """An n-dimensional array in contiguous, row-major memory from a context.

    `values`, if given, are copied in. There must be as many as `dims` ask for.
    """

    def size(self) -> int:
        """Return the number of elements: the product of the dims, which is 1 for no dims."""
        count = 1
        for dim in self._dims:
            count *= dim
        return count
