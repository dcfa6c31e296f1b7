"""The gradients of FC

FCGradient(X, W, dY) -> dW, db, dX. X is M×K, W is N×K and dY is M×N. Each gradient has the shape of
the thing that it is the gradient of. The third output may be absent: nobody needs the images'.

    self.inputs()                 the list [X, W, dY]
    self.output(i)                dW, db or dX, holding old numbers; db.size is N
    len(self.output_blobs)        2 or 3
    self.rows, self.row_length    M and K
    self.math.gemm(TransA, TransB, rows, columns, depth, alpha, A, B, beta, C)
        C = alpha·op(A)·op(B) + beta·C, where C is rows × columns and `depth` is summed over.
        op transposes if its flag is True (CblasTrans), and not if it is False (CblasNoTrans).
    self.math.sum_channels(outer, channels, inner, X, y)
        sees X as (outer, channels, inner), and sums away all but the middle axis

Check:  python -m exercises check grad-fc
Stuck:  python -m exercises hint grad-fc
"""

from minicaffe.math_functions import CblasNoTrans, CblasTrans


class FCGradient:  # Your methods go into the real class, which has the rest.
    """dW = dYᵀ·X; db is the sum of the rows of dY; dX = dY·W."""

    def run(self) -> None:
        x, w, dy = self.inputs()
        dw, db = self.output(0), self.output(1)
        M, N, K = self.rows, db.size, self.row_length  # X is M×K, W is N×K, dY is M×N
        self.math.gemm(CblasTrans, CblasNoTrans, N, K, M, 1, dy, x, 0, dw)
        self.math.sum_channels(M, N, 1, dy, db)
        if len(self.output_blobs) > 2:
            self.math.gemm(CblasNoTrans, CblasNoTrans, M, K, N, 1, dy, w, 0, self.output(2))
