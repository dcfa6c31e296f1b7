"""Count a tensor's elements

A tensor with the dims (2, 3) has 6 elements. Return that number, as an int, for any dims.

    self._dims    a tuple of ints. It is () for a tensor that is just one number.

Check:  python -m exercises check tensor-size
Stuck:  python -m exercises hint tensor-size
"""

import math


class Tensor:  # Your methods go into the real class, which has the rest.

    def size(self) -> int:
        """Return the number of elements: the product of the dims, which is 1 for no dims."""
        return math.prod(self._dims)
