"""Softmax in three passes over blocks that fit in the cache, with no temporaries."""

import numpy as np

from minicaffe.op import FAST_OPERATORS
from minicaffe.operators.elementwise import BLOCK
from minicaffe.operators.softmax import Softmax


@FAST_OPERATORS["CPU"].entry("Softmax")
class FastSoftmax(Softmax):
    """Finding each row's largest score is the slowest pass, and moderate scores do not need it."""

    def run(self) -> None:
        scores, results = self.input(0).reshape(self.layout), self.output(0).reshape(self.layout)
        rows, shift = max(4 * BLOCK // max(scores[:1].size, 1), 1), False
        for start in range(0, len(scores) if scores.size else 0, rows):
            x, y = scores[start : start + rows], results[start : start + rows]
            if not shift:
                total = np.einsum("oci->oi", np.exp(x, out=y))
                shift = not 1e-5 < total.min() <= total.max() < 1e30
            if shift:
                np.subtract(x, x.max(axis=1, keepdims=True), out=y)
                total = np.einsum("oci->oi", np.exp(y, out=y))
            y /= total[:, np.newaxis]
