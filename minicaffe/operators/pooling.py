"""Pooling: shrink each channel by keeping one number for each window.

The loops here go over the cells of the kernel, not the pixels of the image. Each turn handles one
cell for every window of every image at once, as a single strided numpy operation.
"""

from collections.abc import Iterator

import numpy as np

from minicaffe.errors import OperatorError
from minicaffe.im2col import Slices, Window
from minicaffe.op import Arg, Arguments, Operator, TensorInfo, operator
from minicaffe.operators.backward import backward_of
from minicaffe.operators.shapes import NCHW, Infos, convention, expect_images, follows_caffe
from minicaffe.operators.windows import SLIDING, Pair, fit_window, read_window, spellings
from minicaffe.typemeta import Array

ARGS = {
    **spellings("kernel", int, "The window's size, which must be above each pad.", least=0),
    **SLIDING,
    **convention("a mean counts the padding, and only the first of tied maxima gets a gradient"),
    "global_pooling": Arg(False, "Make the whole image one window. Without this, give a kernel."),
}
AVERAGE_ARGS = ARGS | {"count_include_pad": Arg(False, "Whether to divide by the whole kernel.")}
FIXED = {**NCHW, "dilation": 1, "dilations": [1, 1], "dilation_h": 1, "dilation_w": 1}


def pool_geometry(args: Arguments, x: TensorInfo) -> tuple[Window, Pair]:
    """Return the window, and the height and width of the output."""
    expect_images(x)
    size = (x.dims[2], x.dims[3])
    is_global = args.get_bool("global_pooling")
    window = read_window(args, size if is_global else (0, 0))
    if is_global and window != Window(size):
        raise OperatorError(
            f"With global_pooling the window is all of {x}. Give no other kernel, pad or stride."
        )
    if any(pad >= window.kernel[side % 2] for side, pad in enumerate(window.pads)):
        raise OperatorError(f"The pads {window.pads} must be below the kernel {window.kernel}.")
    return fit_window(args, window, size, pooling=True)


def pool_shape(args: Arguments, inputs: Infos) -> Infos:
    x = inputs[0]
    _, size = pool_geometry(args, x)
    return [x.like([*x.dims[:2], *size])]


def window_areas(args: Arguments, window: Window, size: Pair, output_size: Pair) -> Array:
    """Return what each window's sum is divided by.

    Caffe2 counts the pixels under the window. Caffe counts the padding too, but not the overhang
    that rounding the size up adds. `count_include_pad` counts the whole kernel.
    """
    lengths = []
    for axis in (0, 1):
        start = np.arange(output_size[axis]) * window.stride[axis] - window.pads[axis]
        stop = start + window.kernel[axis]
        if follows_caffe(args):
            stop = np.minimum(stop, size[axis] + window.pads[axis + 2])
        elif not args.get_bool("count_include_pad"):
            start, stop = np.maximum(start, 0), np.minimum(stop, size[axis])
        lengths.append(stop - start)
    return np.outer(lengths[0], lengths[1])


class Pooling(Operator):
    """What the four pooling operators share: the window's geometry."""

    def reshape(self) -> None:
        dims = self.input(0).shape
        self.size = (dims[2], dims[3])
        self.window, self.output_size = pool_geometry(self.args, TensorInfo(dims))
        # One window over the whole image would make the loop over cells a loop over pixels.
        self.is_global = self.window.kernel == self.size and not any(self.window.pads)

    def cells(self) -> Iterator[tuple[Slices, Slices]]:
        """For each cell of the kernel, yield the outputs that it feeds and the pixels it reads."""
        rows, columns = range(self.output_size[0]), range(self.output_size[1])
        for _, _, outputs, pixels in self.window.taps(*self.size, rows, columns, idle=False):
            yield outputs, pixels


class Averaging(Pooling):
    """What AveragePool and its gradient share: each window's divisor."""

    def reshape(self) -> None:
        super().reshape()
        if follows_caffe(self.args) and self.args.get_bool("count_include_pad"):
            raise OperatorError('Give count_include_pad or convention="caffe", but not both.')
        areas = window_areas(self.args, self.window, self.size, self.output_size)
        self.areas = areas.astype(self.input(0).dtype)


@operator("MaxPool", inputs=["X"], outputs=["Y"], args=ARGS, fixed=FIXED, shape=pool_shape)
class MaxPool(Pooling):
    """The largest value under each window. Padding is never chosen."""

    # A tuned stand-in runs instead of this class, unless `minicaffe.use_fast_paths(False)`.
    def run(self) -> None:
        x, y = self.input(0), self.output(0)
        if self.is_global:
            x.max(axis=(2, 3), keepdims=True, out=y)
            return
        y.fill(np.finfo(y.dtype).min)
        for outputs, pixels in self.cells():
            best = y[:, :, *outputs]
            np.maximum(best, x[:, :, *pixels], out=best)


@backward_of("MaxPool", "X Y dY -> dX")
class MaxPoolGradient(Pooling):
    """Each window's gradient goes to its maximum.

    If several pixels tie, Caffe2 gives it in full to each, and Caffe to the first in row order.
    """

    # A tuned stand-in runs instead of this class, unless `minicaffe.use_fast_paths(False)`.
    def run(self) -> None:
        (x, y, dy), dx = self.inputs(), self.output(0)
        first_only = follows_caffe(self.args)
        unclaimed = np.ones(y.shape, bool)
        dx.fill(0)
        for outputs, pixels in self.cells():
            wins = x[:, :, *pixels] == y[:, :, *outputs]
            if first_only:
                wins &= unclaimed[:, :, *outputs]
                unclaimed[:, :, *outputs] ^= wins
            dx[:, :, *pixels] += dy[:, :, *outputs] * wins


@operator(
    "AveragePool", inputs=["X"], outputs=["Y"], args=AVERAGE_ARGS, fixed=FIXED, shape=pool_shape
)
class AveragePool(Averaging):
    """The mean of each window. Padding is not counted, except under Caffe's convention."""

    # A tuned stand-in runs instead of this class, unless `minicaffe.use_fast_paths(False)`.
    def run(self) -> None:
        x, y = self.input(0), self.output(0)
        if self.is_global:
            x.mean(axis=(2, 3), keepdims=True, out=y)
            return
        y.fill(0)
        for outputs, pixels in self.cells():
            y[:, :, *outputs] += x[:, :, *pixels]
        y /= self.areas


@backward_of("AveragePool", "X Y dY -> dX")
class AveragePoolGradient(Averaging):
    """Each window's gradient is shared equally among its pixels."""

    # A tuned stand-in runs instead of this class, unless `minicaffe.use_fast_paths(False)`.
    def run(self) -> None:
        share, dx = self.input(2) / self.areas, self.output(0)
        if self.is_global:
            dx[...] = share
            return
        dx.fill(0)
        for outputs, pixels in self.cells():
            dx[:, :, *pixels] += share[:, :, *outputs]
