"""Convolution as a gemm

Fill y, which holds old numbers. Each piece takes three steps:

1. im2col copies its patches from x into `col`.
2. gemm writes W·col into `out`, a matrix with a row for each filter and a column for each position.
3. self.add_to_images(out, piece, y) adds that matrix to its place in y.

When all the pieces are done, add the bias, if there is one.

With `group` above 1, the channels are divided into groups, each with filters of its own, and step 2
is one gemm for each group. Usually there is just one.

    for piece, col, out in self.each_piece(y):     col and out are empty working space
    for filters, patches in self.each_group():     two slices of rows, for one group's matrices:
        w[filters]      self.M × self.K            the group's filters, of K weights each
        col[patches]    self.K × piece.size
        out[filters]    self.M × piece.size
    self.window                                    the convolution's own window
    self.math.im2col(X, window, piece, col)
    self.math.gemm(TransA, TransB, rows, columns, depth, alpha, A, B, beta, C)
                                                   as in grad-fc; each flag is True or False
    self.math.set(count, value, Y)                 fills a buffer; y.size is its count
    self.math.add_bias(outer, channels, inner, b, Y)
    around(y.shape, 1)                             gives (outer, channels, inner) for that

Check:  python -m exercises check conv-forward
Stuck:  python -m exercises hint conv-forward
"""

from minicaffe.context import Buffer
from minicaffe.operators.shapes import around


class Convolution:  # Your methods go into the real class, which has the rest.

    def convolve(self, x: Buffer, w: Buffer, y: Buffer, bias: Buffer | None = None) -> None:
        """Y = W·im2col(X) + bias, one piece and one group at a time."""
        self.math.set(y.size, 0, y)
        for piece, col, out in self.each_piece(y):
            self.math.im2col(x, self.window, piece, col)
            for filters, patches in self.each_group():
                sizes = self.M, piece.size, self.K  # (M × K)·(K × positions)
                self.math.gemm(False, False, *sizes, 1, w[filters], col[patches], 0, out[filters])
            self.add_to_images(out, piece, y)
        if bias is not None:
            self.math.add_bias(*around(y.shape, 1), bias, y)
