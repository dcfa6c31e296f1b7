"""Your first operator

Fill the output. It may be the very same array as the input.

    self.input(0)     X, a numpy array of any shape; only read it
    self.output(0)    Y, an array of that shape, which holds old numbers

Check:  python -m exercises check op-relu
Stuck:  python -m exercises hint op-relu
"""

import numpy as np


class Relu:  # Your methods go into the real class, which has the rest.
    """Y = max(X, 0)."""

    def run(self) -> None:
        np.maximum(self.input(0), 0, out=self.output(0))
