"""One convolution three ways: by loops, by im2col and a product, and by the operator."""

import numpy as np

from minicaffe import core, workspace
from minicaffe.im2col import Piece, Window, col2im, im2col

x = np.array([[[[1.0, 2, 0, 1], [3, 5, 1, 0], [0, 4, 2, 6]]]])  # (1, 1, 3, 4)
w = np.array([[[[1.0, 0], [0, -1]]]])  # one filter of 2×2

loops = [(x[0, :, i : i + 2, j : j + 2] * w[0]).sum() for i in range(2) for j in range(3)]
print("loops:   ", np.array(loops))

window, everywhere = Window(kernel=(2, 2)), Piece(range(1), rows=range(2), columns=range(3))
col = np.empty((4, 6))
im2col(x, window, everywhere, col)
print("W·col:   ", (w.reshape(1, 4) @ col).ravel())

workspace.FeedBlob("x", x)
workspace.FeedBlob("w", w)
workspace.RunOperatorOnce(core.CreateOperator("Conv", ["x", "w"], "y", kernel=2))
print("operator:", workspace.FetchBlob("y").ravel())
print(f"col:\n{col}")

uses = np.zeros_like(x)
col2im(np.ones_like(col), window, everywhere, uses)
print(f"col2im of ones:\n{uses[0, 0]}")
