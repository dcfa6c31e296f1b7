"""The fully connected layer

With M samples of K numbers each and N outputs, X is M×K, W is N×K, b has N elements and Y is M×N.
X may have more axes, as a batch of images does; the math functions do not mind.

    self.inputs()                 the list [X, W, b]; b.size is N
    self.output(0)                Y, which holds old numbers
    self.rows, self.row_length    M and K
    self.math.gemm(TransA, TransB, M, N, K, alpha, A, B, beta, C)
    self.math.add_bias(outer, channels, inner, b, Y)
    CblasTrans, CblasNoTrans      BLAS's names for True and False

Use only self.math for the arithmetic, and it will run on a GPU too.

Check:  python -m exercises check op-fc
Stuck:  python -m exercises hint op-fc
"""

from minicaffe.math_functions import CblasNoTrans, CblasTrans


class FC:  # Your methods go into the real class, which has the rest.
    """Y = X·Wᵀ + b. The axes of X from `axis` on make one row, and W is (outputs, inputs)."""

    def run(self) -> None:
        x, w, b = self.inputs()
        y = self.output(0)
        M, N, K = self.rows, b.size, self.row_length  # X is M×K, W is N×K, Y is M×N
        self.math.gemm(CblasNoTrans, CblasTrans, M, N, K, 1, x, w, 0, y)
        self.math.add_bias(M, N, 1, b, y)
