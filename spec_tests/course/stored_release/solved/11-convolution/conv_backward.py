"""Its two gradients

Both have the two loops of conv-forward, over self.each_piece(dy) and self.each_group(). dw and dx
hold old numbers.

    self.to_matrix(dy, piece, out)             copies a piece of dY into `out`; both need that
    self.math.col2im(col, window, piece, X)    adds into X
    self.math.set, im2col and gemm, and self.window, are as in conv-forward

`col` and `out` arrive empty, so weight_gradient must call im2col itself. gemm's flags are True or
False.

For one group:

    w[filters], dw[filters]    self.M × self.K
    col[patches]               self.K × piece.size
    out[filters]               self.M × piece.size

Check:  python -m exercises check conv-backward
Stuck:  python -m exercises hint conv-backward
"""

from minicaffe.context import Buffer


class Convolution:  # Your methods go into the real class, which has the rest.

    def weight_gradient(self, x: Buffer, dy: Buffer, dw: Buffer) -> None:
        """dW = dY·im2col(X)ᵀ, summed over the pieces."""
        self.math.set(dw.size, 0, dw)
        for piece, col, out in self.each_piece(dy):
            self.math.im2col(x, self.window, piece, col)
            self.to_matrix(dy, piece, out)
            for filters, patches in self.each_group():
                sizes = self.M, self.K, piece.size  # (M × positions)·(positions × K)
                self.math.gemm(False, True, *sizes, 1, out[filters], col[patches], 1, dw[filters])

    def input_gradient(self, w: Buffer, dy: Buffer, dx: Buffer) -> None:
        """dX = col2im(Wᵀ·dY)."""
        self.math.set(dx.size, 0, dx)
        for piece, col, out in self.each_piece(dy):
            self.to_matrix(dy, piece, out)
            for filters, patches in self.each_group():
                sizes = self.K, piece.size, self.M  # (K × M)·(M × positions)
                self.math.gemm(True, False, *sizes, 1, w[filters], out[filters], 0, col[patches])
            self.math.col2im(col, self.window, piece, dx)
