"""Your first gradient operator

ReluGradient(Y, dY) -> dX. Where Relu let a number through, the gradient goes back through too.

    self.inputs()     the list [Y, dY], numpy arrays of one shape
    self.output(0)    dX, which holds old numbers, and may be the very same array as dY

Check:  python -m exercises check grad-relu
Stuck:  python -m exercises hint grad-relu
"""

import numpy as np


class ReluGradient:  # Your methods go into the real class, which has the rest.
    """dX = dY where Y > 0, and 0 elsewhere."""

    def run(self) -> None:
        y, dy = self.inputs()
        np.multiply(dy, y > 0, out=self.output(0))
