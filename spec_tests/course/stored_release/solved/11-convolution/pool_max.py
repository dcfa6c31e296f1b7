"""Keep the largest of each window

x = self.input(0) and y = self.output(0) are (N, C, height, width). y holds old numbers: fill it.

    for outputs, pixels in self.cells():    one turn for each cell of the kernel
        x[:, :, *pixels]      what that cell sees, in every window at once
        y[:, :, *outputs]     those windows' results: a view, of the same shape
    self.is_global            True if one window covers the whole image. The loop gives the right
                              answer then too, so a short cut for that case is optional.

Check:  python -m exercises check pool-max
Stuck:  python -m exercises hint pool-max
"""

import numpy as np


class MaxPool:  # Your methods go into the real class, which has the rest.
    """The largest value under each window. Padding is never chosen."""

    def run(self) -> None:
        x, y = self.input(0), self.output(0)
        if self.is_global:
            x.max(axis=(2, 3), keepdims=True, out=y)
            return
        y.fill(np.finfo(y.dtype).min)
        for outputs, pixels in self.cells():
            best = y[:, :, *outputs]
            np.maximum(best, x[:, :, *pixels], out=best)
