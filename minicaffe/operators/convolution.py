"""Convolution, as im2col and gemm.

Three products are all there is. With the patches of X as the columns of `col`, and each filter as
a row of W:  Y = W·col,  dW = dY·colᵀ,  and dcol = Wᵀ·dY, which col2im folds back into dX.
A transposed convolution uses the same three, with the roles of X and Y exchanged.
"""

from collections.abc import Iterator

from minicaffe.context import Buffer
from minicaffe.errors import OperatorError, quote
from minicaffe.gradient import ForwardOp, gradient_of
from minicaffe.im2col import Piece, Window, pieces
from minicaffe.op import Arg, Arguments, Port, PortableOperator, TensorInfo, make_op, operator
from minicaffe.operators.backward import backward_of
from minicaffe.operators.linear import NO_INPUT_GRADIENT
from minicaffe.operators.shapes import (
    NCHW,
    Infos,
    around,
    convention,
    expect_dims,
    expect_images,
    expect_size,
)
from minicaffe.operators.windows import SLIDING, fit_window, read_setting, read_window, spellings
from minicaffe.proto.caffe2_pb2 import OperatorDef

ARGS = {
    **spellings("kernel", int, "The window's size. It must be that of W, which is the default."),
    **spellings("dilation", 1, "The distance from one cell of the kernel to the next."),
    **SLIDING,
    **convention("a Conv's kernel may overhang a small image"),
    "group": Arg(1, "How many separate convolutions share out the channels and filters.", least=1),
    "no_bias": Arg(False, "Says that there is no b. Leaving b out is enough."),
    **NO_INPUT_GRADIENT,
}
TRANSPOSE_ARGS = {name: arg for name, arg in ARGS.items() if name != "legacy_pad"}
TRANSPOSE_ARGS |= spellings("adj", 0, "Rows and columns to add at the end of Y.", least=0)
INPUTS: list[str | Port] = ["X", "W", Port("b", optional=True)]


def conv_geometry(args: Arguments, x: TensorInfo, w: TensorInfo) -> tuple[Window, TensorInfo]:
    """Check X against W, and return the window and a description of Y."""
    expect_images(x)
    expect_images(w)
    window, group = read_window(args, default_kernel=w.dims[2:]), args.get_int("group")
    if window.kernel != w.dims[2:]:
        raise OperatorError(f"The kernel is {window.kernel}, which does not fit {w}.")
    if w.dims[0] % group:
        raise OperatorError(f"group={group} must divide the first axis of {w}.")
    transposed = args.definition.type.startswith("ConvTranspose")
    expected = w.dims[0] if transposed else w.dims[1] * group
    if x.dims[1] != expected:
        raise OperatorError(
            f"{x} has {x.dims[1]} channels, but {w} expects {expected} with group={group}.\n"
            f"  Create {quote(w.name)} with dim_in={x.dims[1]}."
        )
    if transposed:
        return window, x.like([x.dims[0], w.dims[1] * group, *_transposed_size(args, window, x)])
    window, size = fit_window(args, window, (x.dims[2], x.dims[3]), pooling=False)
    return window, x.like([x.dims[0], w.dims[0], *size])


def _transposed_size(args: Arguments, window: Window, x: TensorInfo) -> list[int]:
    """Return the size of the image that a convolution would have reduced to X's."""
    extra = read_setting(args, "adj", (0, 0))
    size = [
        (x.dims[2 + axis] - 1) * window.stride[axis] - window.room(axis, 0) + extra[axis]
        for axis in (0, 1)
    ]
    if min(*size, *x.dims[2:]) < 1:
        raise OperatorError(f"The pads {window.pads} leave nothing of the output for {x}.")
    return size


def conv_shape(args: Arguments, inputs: Infos) -> Infos:
    x, w, *bias = inputs
    _, y = conv_geometry(args, x, w)
    for b in bias:
        expect_size(b, y.dims[1], ", one for each output channel")
        if args.get_bool("no_bias"):
            raise OperatorError(f"It has no_bias, and also the bias {b}. Leave one of them out.")
    return [y]


def conv_gradient_shape(args: Arguments, inputs: Infos) -> Infos:
    x, w, dy = inputs
    expect_dims(dy, conv_geometry(args, x, w)[1].dims)
    return [w, x] if args.get_bool("no_bias") else [w, x.like(dy.dims[1:2]), x]


class Convolution(PortableOperator):
    """The three products. X is (N, C, H, W), W is (M, C / group, kh, kw), Y is (N, M, OH, OW)."""

    def reshape(self) -> None:
        x, w = (TensorInfo(self.input(index).shape) for index in (0, 1))
        self.window, _ = conv_geometry(self.args, x, w)
        self.group = self.args.get_int("group")
        # Each group is a convolution of its own, of M filters with K weights each.
        self.M, self.K = w.dims[0] // self.group, w.dims[1] * w.dims[2] * w.dims[3]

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

    def to_matrix(self, y: Buffer, piece: Piece, matrix: Buffer) -> None:
        """Copy a piece of Y into a matrix with a row for each channel: im2col of single pixels."""
        self.math.im2col(y, Window(), piece, matrix)

    def add_to_images(self, matrix: Buffer, piece: Piece, y: Buffer) -> None:
        """The other way: add such a matrix to its piece of Y."""
        self.math.col2im(matrix, Window(), piece, y)

    def each_piece(self, y: Buffer) -> Iterator[tuple[Piece, Buffer, Buffer]]:
        """Yield blocks of Y, each with room for its patches and for its outputs as matrices."""
        images, _, height, width = y.shape
        limit = self.context.scratch_limit // (self.group * max(self.K, self.M, 1))
        for piece in pieces(images, height, width, limit):
            col = self.scratch("col", (self.group * self.K, piece.size), y.dtype)
            yield piece, col, self.scratch("out", (self.group * self.M, piece.size), y.dtype)

    def each_group(self) -> Iterator[tuple[slice, slice]]:
        """Yield each group's rows of W and of Y, and its rows of `col`."""
        for g in range(self.group):
            yield slice(g * self.M, (g + 1) * self.M), slice(g * self.K, (g + 1) * self.K)

    def bias_gradient(self, dy: Buffer) -> Buffer | None:
        """Write db, if there is one, and return the output that is left for dX, if any."""
        others = self.outputs()[1:]
        if others and not self.args.get_bool("no_bias"):
            self.math.sum_channels(*around(dy.shape, 1), dy, others.pop(0))
        return others[0] if others else None


@operator("Conv", inputs=INPUTS, outputs=["Y"], args=ARGS, fixed=NCHW, shape=conv_shape)
class Conv(Convolution):
    """Slide each filter of W over the images X, and add b. W is (out, in / group, kh, kw)."""

    # A tuned stand-in runs instead of this class, unless `minicaffe.use_fast_paths(False)`.
    def run(self) -> None:
        x, w, *bias = self.inputs()
        self.convolve(x, w, self.output(0), *bias)


@gradient_of("Conv")
@gradient_of("ConvTranspose")
def conv_gradient(op: ForwardOp) -> list[OperatorDef]:
    """ConvGradient(X, W, dY) -> dW, db, dX. db needs a bias, and dX may be switched off."""
    outputs = [op.input_grad(index) for index in range(1, op.num_inputs)]
    if not op.args.get_bool("no_gradient_to_input"):
        outputs.append(op.input_grad(0))
    inputs = [op.input(0), op.input(1), op.output_grad(0)]
    no_bias = op.num_inputs == 2 or None
    return [make_op(f"{op.definition.type}Gradient", inputs, outputs, no_bias=no_bias)]


@backward_of("Conv", "X W dY -> dW [db] [dX]", conv_gradient_shape)
class ConvGradient(Convolution):
    """The gradients of Conv. With `no_bias`, the outputs are dW and dX."""

    # A tuned stand-in runs instead of this class, unless `minicaffe.use_fast_paths(False)`.
    def run(self) -> None:
        x, w, dy = self.inputs()
        self.weight_gradient(x, dy, self.output(0))
        if (dx := self.bias_gradient(dy)) is not None:
            self.input_gradient(w, dy, dx)


@operator(
    "ConvTranspose",
    inputs=INPUTS,
    outputs=["Y"],
    args=TRANSPOSE_ARGS,
    fixed={**NCHW, "legacy_pad": 0},
    shape=conv_shape,
)
class ConvTranspose(Convolution):
    """Conv in reverse: each pixel of X stamps a filter on Y. W is (in, out / group, kh, kw)."""

    # A tuned stand-in runs instead of this class, unless `minicaffe.use_fast_paths(False)`.
    def run(self) -> None:
        (x, w, *bias), y = self.inputs(), self.output(0)
        self.input_gradient(w, x, y)
        if bias:
            self.math.add_bias(*around(y.shape, 1), bias[0], y)


@backward_of("ConvTranspose", "X W dY -> dW [db] [dX]", conv_gradient_shape)
class ConvTransposeGradient(Convolution):
    """The gradients of ConvTranspose. dX is an ordinary convolution of dY."""

    # A tuned stand-in runs instead of this class, unless `minicaffe.use_fast_paths(False)`.
    def run(self) -> None:
        x, w, dy = self.inputs()
        self.weight_gradient(dy, x, self.output(0))
        if (dx := self.bias_gradient(dy)) is not None:
            self.convolve(dy, w, dx)
