"""Send the gradient to the winner

A pixel won a window if it equals that window's y. Windows may overlap, so one can win several.

    self.inputs()               [x, y, dy]: the forward pass's input and output, and y's gradient
    self.output(0)              dx, which has x's shape and holds old numbers
    self.cells()                as in pool-max; the cells come in row order
    follows_caffe(self.args)    True if only the first winner of each window gets the gradient

Check:  python -m exercises check pool-max-gradient
Stuck:  python -m exercises hint pool-max-gradient
"""

import numpy as np
from minicaffe.operators.shapes import follows_caffe


class MaxPoolGradient:  # Your methods go into the real class, which has the rest.
    """Each window's gradient goes to its maximum.

    If several pixels tie, Caffe2 gives it in full to each, and Caffe to the first in row order.
    """

    def run(self) -> None:
        (x, y, dy), dx = self.inputs(), self.output(0)
        first_only = follows_caffe(self.args)
        unclaimed = np.ones(y.shape, bool)
        dx.fill(0)
        for outputs, pixels in self.cells():
            wins = x[:, :, *pixels] == y[:, :, *outputs]
            if first_only:
                wins &= unclaimed[:, :, *outputs]
                unclaimed[:, :, *outputs] ^= wins
            dx[:, :, *pixels] += dy[:, :, *outputs] * wins
