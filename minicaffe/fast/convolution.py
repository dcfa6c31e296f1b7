"""The convolution operators, over whichever of the two fast methods suits their shapes."""

import numpy as np

from minicaffe.context import Buffer
from minicaffe.fast import rows
from minicaffe.fast.columns import Columns
from minicaffe.fast.rows import Rows
from minicaffe.fast.views import Scratch
from minicaffe.op import FAST_OPERATORS, OPERATORS
from minicaffe.operators.convolution import Convolution
from minicaffe.threads import PASS, thread_count


class FastConvolution(Convolution):
    """Replaces the three products. The operators that are made of them stay as they are."""

    def reshape(self) -> None:
        super().reshape()
        self._method: Columns | Rows | None = None

    def method(self, x: Buffer, y: Buffer) -> Columns | Rows:
        """Plan the work, once for each set of shapes and number of threads."""
        threads = thread_count(y.size // self.M * self.K * (self.M + PASS))
        if self._method is None or self._method.threads != threads:
            w, scratch = self.input(1).shape, Scratch(self.store.scratch)
            # Under Caffe's rounding, or a transposed convolution's `adj`, the sizes may not tally.
            exact = all(self.window.room(a, x.shape[2 + a]) + 1 == y.shape[2 + a] for a in (0, 1))
            if exact and rows.suits(self.window, w, y.shape, self.group):
                self._method = Rows(self.window, w, y.shape, threads, scratch)
            else:
                self._method = Columns(self.window, w, y.shape, self.group, threads, scratch)
        return self._method

    def convolve(self, x: Buffer, w: Buffer, y: Buffer, bias: Buffer | None = None) -> None:
        if not (x.size and y.size):
            return super().convolve(x, w, y, bias)
        b = None if bias is None else np.asarray(bias)
        return self.method(x, y).convolve(np.asarray(x), np.asarray(w), b, np.asarray(y))

    def weight_gradient(self, x: Buffer, dy: Buffer, dw: Buffer) -> None:
        if not (x.size and dy.size):
            return super().weight_gradient(x, dy, dw)
        return self.method(x, dy).weight_gradient(*map(np.asarray, (x, dy, dw)))

    def input_gradient(self, w: Buffer, dy: Buffer, dx: Buffer) -> None:
        if not (dx.size and dy.size):
            return super().input_gradient(w, dy, dx)
        return self.method(dx, dy).input_gradient(*map(np.asarray, (w, dy, dx)))


for _name in ("Conv", "ConvGradient", "ConvTranspose", "ConvTransposeGradient"):
    _plain = OPERATORS["CPU"].Get(_name)
    FAST_OPERATORS["CPU"].Register(_name, type(_name, (FastConvolution, _plain), {}))
