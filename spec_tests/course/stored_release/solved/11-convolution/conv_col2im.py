"""Fold the columns back

This is your im2col with the copy turned round. The shapes are the same, and so are the helpers:
window.kernel, window.taps, piece.shape, piece.images, piece.rows and piece.columns.

("Adjoint" is the mathematician's word for that.)

Add to what X holds. Do not clear it: the caller does that once, and then calls this for each piece.

Check:  python -m exercises check conv-col2im
Stuck:  python -m exercises hint conv-col2im
"""

from minicaffe.im2col import Piece, Window
from minicaffe.typemeta import Array


def col2im(col: Array, window: Window, piece: Piece, X: Array) -> None:
    """Add each value of `col` to the pixel of X that `im2col` would have copied it from.

    Patches overlap, so a pixel gets the sum over all the patches that it is in. That makes this
    the adjoint of `im2col`, and so its gradient.
    """
    _, channels, height, width = X.shape
    patches = col.reshape(channels, *window.kernel, *piece.shape)
    images = X[piece.images.start : piece.images.stop].swapaxes(0, 1)
    for i, j, outputs, pixels in window.taps(height, width, piece.rows, piece.columns):
        images[:, :, *pixels] += patches[:, i, j, :, *outputs]
