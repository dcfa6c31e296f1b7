"""Copy patches into columns

Fill all of `col`, which holds old numbers. Loop only over the cells of the kernel.

It is easier with `col` seen as six axes, which is a view:

    col.reshape(channels, *window.kernel, *piece.shape)    (C, kh, kw, images, rows, columns)

    piece.images           a range: the piece has the images X[piece.images.start : piece.images.stop]
    array.swapaxes(0, 1)   a view with the first two axes exchanged
    for i, j, outputs, pixels in window.taps(height, width, piece.rows, piece.columns):
        (i, j) is a cell of the kernel, `pixels` two slices of an image's (H, W), and `outputs` two
        slices of the piece's (rows, columns). height and width are X's.

Check:  python -m exercises check conv-im2col
Stuck:  python -m exercises hint conv-im2col
"""

from minicaffe.im2col import Piece, Window
from minicaffe.typemeta import Array


def im2col(X: Array, window: Window, piece: Piece, col: Array) -> None:
    """Copy the patch under each window position of a piece into a column of `col`.

    X is (N, C, H, W). `col` has C·kh·kw rows, in that order, and `piece.size` columns, ordered by
    image, row and column. Where the window is over the padding, it gets 0.
    """
    _, channels, height, width = X.shape
    patches = col.reshape(channels, *window.kernel, *piece.shape)  # (C, kh, kw, n, rows, columns)
    images = X[piece.images.start : piece.images.stop].swapaxes(0, 1)  # (C, n, H, W)
    for i, j, outputs, pixels in window.taps(height, width, piece.rows, piece.columns):
        cell, visited = patches[:, i, j], images[:, :, *pixels]
        if visited.shape != cell.shape:
            cell.fill(0)
        cell[:, :, *outputs] = visited
