"""The gradient that starts it all

SoftmaxWithLossGradient(X, label, [weight,] P, dloss) -> dX. For each sample and class,

    dX = (P - 1 if the class is the sample's label, else P) · factor · dloss · the sample's weight

dloss is this operator's dY: the slope of the net's final loss in this one. Usually it is 1.

Caffe can label every pixel of an image, so P and dX are seen as three axes, (outer, classes, inner),
and there are outer × inner samples. For a plain batch, outer is the batch size and inner is 1.

    self.input(-2), self.input(-1)    P, and dloss, whose one number is .item(); only read them
    self.output(0)                    dX, holding old numbers
    array.reshape(self.layout)        a view of P or dX as (outer, classes, inner)
    labels, weights, factor = self.weighted_labels(len(self.input_blobs) == 5)
        labels     ints, (outer, inner)
        weights    (outer, inner), or None if every sample counts 1
        factor     what the forward pass multiplied its sum by: usually 1 / the batch size
    view[self.outer, labels, self.inner]
        picks each sample's element at its label; you can assign to it, or use -=.
        (self.outer and self.inner are ready-made arrays of indices, not sizes.)

Check:  python -m exercises check grad-loss
Stuck:  python -m exercises hint grad-loss
"""

import numpy as np


class SoftmaxWithLossGradient:  # Your methods go into the real class, which has the rest.
    """dX = P with 1 taken off at each label, scaled as the loss was, and by dloss."""

    def run(self) -> None:
        labels, weights, factor = self.weighted_labels(len(self.input_blobs) == 5)
        factor *= self.input(-1).item()
        dx = self.output(0).reshape(self.layout)
        np.multiply(self.input(-2).reshape(self.layout), factor, out=dx)
        dx[self.outer, labels, self.inner] -= factor
        if weights is not None:
            dx *= weights[:, np.newaxis]
