"""Make average pooling fast

This is Caffe's C++ put into Python, where it crawls. Rewrite it so that the steps that Python takes
do not grow with the images.

    self.cells(), self.is_global    as in pool-max
    self.areas                      what to divide each window's sum by: (output rows, columns).
                                    It has the rules about padding worked in already.

Check:  python -m exercises check pool-average
Stuck:  python -m exercises hint pool-average
"""

class AveragePool:  # Your methods go into the real class, which has the rest.
    """The mean of each window. Padding is not counted, except under Caffe's convention."""

    def run(self) -> None:
        x, y = self.input(0), self.output(0)
        if self.is_global:
            x.mean(axis=(2, 3), keepdims=True, out=y)
            return
        y.fill(0)
        for outputs, pixels in self.cells():
            y[:, :, *outputs] += x[:, :, *pixels]
        y /= self.areas
