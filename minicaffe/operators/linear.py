"""Matrix products. A fully connected layer is one gemm, and its gradient is two more."""

from dataclasses import replace
from typing import Any

import numpy as np

from minicaffe.errors import GradientError, OperatorError, quote
from minicaffe.gradient import ForwardOp, gradient_of
from minicaffe.math_functions import CblasNoTrans, CblasTrans
from minicaffe.op import Arguments, Operator, Port, PortableOperator, make_op, operator
from minicaffe.operators.arithmetic import broadcast_dims
from minicaffe.operators.backward import backward_of
from minicaffe.operators.shapes import Dims, Infos, as_matrix, axis_of, expect_dims, expect_size
from minicaffe.proto.caffe2_pb2 import OperatorDef
from minicaffe.schema import Arg, TensorInfo
from minicaffe.threads import one_blas_thread

NO_INPUT_GRADIENT = {"no_gradient_to_input": Arg(False, "Whether to leave dX out, to save time.")}
FC_ARGS = {
    "axis": Arg(1, "The axes of X from this one on make one row."),
    "axis_w": Arg(1, "The axes of W from this one on make one row."),
    **NO_INPUT_GRADIENT,
}


def fc_output(args: Arguments, x: TensorInfo, w: TensorInfo) -> TensorInfo:
    """Check that the rows of X are as long as W expects, and describe Y."""
    transposed = args.definition.type.startswith("FCTransposed")
    axis = axis_of(x, args.get_int("axis"))
    _, given = as_matrix(x.dims, axis)
    outputs, expected = as_matrix(w.dims, axis_of(w, args.get_int("axis_w")))
    if transposed:
        outputs, expected = expected, outputs
    if given != expected:
        fitting = [given, outputs] if transposed else [outputs, given]
        fix = f"Feed the size that it was made for, or give it shape {fitting} (dim_in={given})."
        if w.dims[:2] == (1, 1) and w.dims[3:] == (given,):  # as Caffe once stored a matrix
            fix = "Reshape it to its last two axes, or pass axis_w=3."
        raise OperatorError(
            f"{quote(x.name)} has {given} values per row, shape {x.dims}, but {quote(w.name)} "
            f"expects {expected}, shape {w.dims}.\n  {fix}"
        )
    return x.like([*x.dims[:axis], outputs])


def fc_shape(args: Arguments, inputs: Infos) -> Infos:
    x, w, b = inputs
    y = fc_output(args, x, w)
    expect_size(b, y.dims[-1], f", one for each output of {w}")
    return [y]


def fc_gradient_shape(args: Arguments, inputs: Infos) -> Infos:
    x, w, dy = inputs
    expect_dims(dy, fc_output(args, x, w).dims)
    return [w, x.like(dy.dims[-1:]), x]


@operator("FC", inputs=["X", "W", "b"], outputs=["Y"], args=FC_ARGS, shape=fc_shape)
class FC(PortableOperator):
    """Y = X·Wᵀ + b. The axes of X from `axis` on make one row, and W is (outputs, inputs)."""

    # A tuned stand-in runs instead of this class, unless `minicaffe.use_fast_paths(False)`.
    def reshape(self) -> None:
        self.rows, self.row_length = as_matrix(self.input(0).shape, self.args.get_int("axis"))

    def run(self) -> None:
        x, w, b = self.inputs()
        y = self.output(0)
        M, N, K = self.rows, b.size, self.row_length  # X is M×K, W is N×K, Y is M×N
        self.math.gemm(CblasNoTrans, CblasTrans, M, N, K, 1, x, w, 0, y)
        self.math.add_bias(M, N, 1, b, y)


@gradient_of("FC")
@gradient_of("FCTransposed")
def fc_gradient(op: ForwardOp) -> list[OperatorDef]:
    """FCGradient(X, W, dY) -> dW, db, dX. `no_gradient_to_input` leaves dX out."""
    outputs = [op.input_grad(1), op.input_grad(2)]
    if not op.args.get_bool("no_gradient_to_input"):
        outputs.append(op.input_grad(0))
    inputs = [op.input(0), op.input(1), op.output_grad(0)]
    return [make_op(f"{op.definition.type}Gradient", inputs, outputs)]


@backward_of("FC", "X W dY -> dW db [dX]", fc_gradient_shape)
class FCGradient(FC):
    """dW = dYᵀ·X; db is the sum of the rows of dY; dX = dY·W."""

    # A tuned stand-in runs instead of this class, unless `minicaffe.use_fast_paths(False)`.
    def run(self) -> None:
        x, w, dy = self.inputs()
        dw, db = self.output(0), self.output(1)
        M, N, K = self.rows, db.size, self.row_length  # X is M×K, W is N×K, dY is M×N
        self.math.gemm(CblasTrans, CblasNoTrans, N, K, M, 1, dy, x, 0, dw)
        self.math.sum_channels(M, N, 1, dy, db)
        if len(self.output_blobs) > 2:
            self.math.gemm(CblasNoTrans, CblasNoTrans, M, K, N, 1, dy, w, 0, self.output(2))


@operator("FCTransposed", inputs=["X", "W", "b"], outputs=["Y"], args=FC_ARGS, shape=fc_shape)
class FCTransposed(FC):
    """Y = X·W + b: FC's own code, with a gemm that takes W as (inputs, outputs)."""

    # A tuned stand-in runs instead of this class, unless `minicaffe.use_fast_paths(False)`.
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        gemm = self.math.gemm

        def with_w_transposed(trans_a: bool, trans_b: bool, M: int, N: int, *rest: Any) -> None:
            K, alpha, a, b, beta, c = rest
            if trans_a:  # the product is dW, and the transpose of Aᵀ·B is Bᵀ·A
                gemm(CblasTrans, CblasNoTrans, N, M, K, alpha, b, a, beta, c)
            else:  # B is W
                gemm(CblasNoTrans, not trans_b, M, N, K, alpha, a, b, beta, c)

        self.math = replace(self.math, gemm=with_w_transposed)


@backward_of("FCTransposed", "X W dY -> dW db [dX]", fc_gradient_shape)
class FCTransposedGradient(FCTransposed, FCGradient):
    """dW = Xᵀ·dY; db is the sum of the rows of dY; dX = dY·Wᵀ."""

    # A tuned stand-in runs instead of this class, unless `minicaffe.use_fast_paths(False)`.


TRANSPOSES = {
    "trans_a": Arg(False, "Whether A is stored transposed."),
    "trans_b": Arg(False, "Whether B is stored transposed."),
}


def factor_sizes(args: Arguments, dims: tuple[int, ...], side: str) -> tuple[int, int]:
    """Return the rows and columns of MatMul's factor "a" or "b", after any transpose."""
    rows, columns = as_matrix(dims, args.get_int(f"axis_{side}"))
    return (columns, rows) if args.get_bool(f"trans_{side}") else (rows, columns)


def check_product(a: TensorInfo, size_a: Dims, b: TensorInfo, size_b: Dims) -> None:
    """Refuse two matrices unless the first has as many columns as the second has rows."""
    (M, K), (rows, N) = size_a, size_b
    if rows != K:
        raise OperatorError(
            f"Cannot multiply {a}, taken as {M}×{K}, by {b}, taken as {rows}×{N}. "
            "Does one of them need trans_a=1 or trans_b=1?"
        )


def matmul_shape(args: Arguments, inputs: Infos) -> Infos:
    a, b, *like = inputs
    axis_of(a, args.get_int("axis_a"))
    axis_of(b, args.get_int("axis_b"))
    (M, K), (rows, N) = factor_sizes(args, a.dims, "a"), factor_sizes(args, b.dims, "b")
    check_product(a, (M, K), b, (rows, N))
    for info in like:
        expect_size(info, M * N)
    return like or [a.like([M, N])]


@operator(
    "MatMul",
    inputs=["A", "B", Port("like", optional=True)],
    outputs=["Y"],
    args={
        **TRANSPOSES,
        "axis_a": Arg(1, "The axes of A from this one on make one row."),
        "axis_b": Arg(1, "The axes of B from this one on make one row."),
    },
    shape=matmul_shape,
)
class MatMul(PortableOperator):
    """Y = A·B, with either factor transposed. Y takes the shape of a third input, if given."""

    # A tuned stand-in runs instead of this class, unless `minicaffe.use_fast_paths(False)`.
    def run(self) -> None:
        a, b = self.input(0), self.input(1)
        M, K = factor_sizes(self.args, a.shape, "a")
        _, N = factor_sizes(self.args, b.shape, "b")
        trans_a, trans_b = self.args.get_bool("trans_a"), self.args.get_bool("trans_b")
        self.math.gemm(trans_a, trans_b, M, N, K, 1, a, b, 0, self.output(0))


def stack_dims(args: Arguments, a: Dims, b: Dims) -> tuple[Dims, Dims]:
    """Return the dims of BatchMatMul's factors after any transpose. A vector gains an axis."""

    def stack(dims: Dims, side: str) -> Dims:
        if len(dims) == 1:
            return (1, *dims) if side == "a" else (*dims, 1)
        return (*dims[:-2], dims[-1], dims[-2]) if args.get_bool(f"trans_{side}") else dims

    return stack(a, "a"), stack(b, "b")


def batch_matmul_shape(args: Arguments, inputs: Infos) -> Infos:
    a, b = inputs
    fewest = min(len(a.dims), len(b.dims))
    alike = fewest > 1 and a.dims[:-2] == b.dims[:-2]
    if fewest == 0 or not (alike or args.get_bool("broadcast")):
        raise OperatorError(
            f"{a} and {b} must be stacks of matrices, alike but for their last two axes. "
            "broadcast=1 lets them differ, but then there is no gradient."
        )
    (*stack_a, M, K), (*stack_b, rows, N) = stack_dims(args, a.dims, b.dims)
    check_product(a, (M, K), b, (rows, N))
    stack = broadcast_dims(a, tuple(stack_a), b, tuple(stack_b))
    # A vector loses the axis that it gained, and two vectors give one number.
    matrix = [size for size, factor in ((M, a), (N, b)) if len(factor.dims) > 1]
    return [a.like([*stack, *matrix] or [1])]


@operator(
    "BatchMatMul",
    inputs=["A", "B"],
    outputs=["Y"],
    args={**TRANSPOSES, "broadcast": Arg(False, "Follow numpy's `matmul`, with no gradient.")},
    shape=batch_matmul_shape,
)
class BatchMatMul(Operator):
    """Y[i] = A[i]·B[i], for each matrix of two stacks. The last two axes are the matrix."""

    def run(self) -> None:
        (a, b), y = self.inputs(), self.output(0)
        a = a.swapaxes(-1, -2) if self.args.get_bool("trans_a") and a.ndim > 1 else a
        b = b.swapaxes(-1, -2) if self.args.get_bool("trans_b") and b.ndim > 1 else b
        y = y.reshape(()) if a.ndim == b.ndim == 1 else y
        with one_blas_thread():
            np.matmul(a, b, out=y)


@gradient_of("MatMul")
@gradient_of("BatchMatMul")
def matmul_gradient(op: ForwardOp) -> list[OperatorDef]:
    """dA = dY·Bᵀ and dB = Aᵀ·dY, rearranged for a factor that is stored transposed."""
    a, b, dy = op.input(0), op.input(1), op.output_grad(0)
    trans_a, trans_b = op.args.get_bool("trans_a"), op.args.get_bool("trans_b")
    batched = op.definition.type == "BatchMatMul"
    if batched and op.args.get_bool("broadcast"):
        raise GradientError("With broadcast=1 it has no gradient. Use FC, or Tile the smaller one.")
    axis_a, axis_b = (None, None) if batched else map(op.args.get_int, ("axis_a", "axis_b"))

    def product(inputs: list[str], index: int, **arguments: int | None) -> OperatorDef:
        given = {name: value for name, value in arguments.items() if value is not False}
        like = [] if batched else [op.input(index)]
        return make_op(op.definition.type, inputs + like, [op.input_grad(index)], **given)

    if trans_a:
        da = product([b, dy], 0, trans_a=trans_b, trans_b=True, axis_a=axis_b)
    else:
        da = product([dy, b], 0, trans_b=not trans_b, axis_b=axis_b)
    if trans_b:
        db = product([dy, a], 1, trans_a=True, trans_b=trans_a, axis_b=axis_a)
    else:
        db = product([a, dy], 1, trans_a=not trans_a, axis_a=axis_a)
    return [da, db]
