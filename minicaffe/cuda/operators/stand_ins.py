"""Tuned stand-ins for operators that also run on a GPU as they are, but in many more launches.

A launch costs Python some microseconds however little it does, and in a small net that is most of
a step's time. `minicaffe.use_fast_paths(False)` leaves these out.
"""

import dataclasses
from collections.abc import Iterator
from typing import Any

from minicaffe.cuda.math_functions import batched_gemm
from minicaffe.cuda.operators.base import CUDAOperator
from minicaffe.im2col import Piece, Window
from minicaffe.op import FAST_OPERATORS
from minicaffe.operators import convolution
from minicaffe.operators.shapes import around
from minicaffe.schema import SCHEMAS


class MomentumSGDUpdate(CUDAOperator):
    """The commonest update, in one launch where the plain operator makes five."""

    file = "update.cu"

    def setup(self) -> None:
        self.rule = (self.args.get_float("momentum"), self.args.get_bool("nesterov"))

    def run(self) -> None:
        inputs = self.inputs()
        self.kernel("momentum_update")(inputs[0].size, *self.rule, *inputs, *self.outputs())


class BatchedConvolution(convolution.Convolution):
    """Multiplies the matrices of all groups, or of all images, in one call to cuBLAS."""

    def reshape(self) -> None:
        super().reshape()
        group = self.group  # a function that held `self` would delay the freeing of its blobs

        def gemm(*args: Any) -> None:
            batched_gemm(group, args[:2], args[2:5], *args[5:])

        self.math = dataclasses.replace(self.math, gemm=gemm)

    def each_group(self) -> Iterator[tuple[slice, slice]]:
        """Treat all the groups as one, since this operator's gemm takes them all."""
        yield slice(None), slice(None)

    def convolve(self, x: Any, w: Any, y: Any, bias: Any = None) -> None:
        """Give each image a matrix of patches of its own, so that the products are Y itself."""
        images, _, height, width = y.shape
        at_once = self.context.scratch_limit // max(self.group * self.K * height * width, 1)
        if at_once == 0 or min(images, self.group) > 1:  # a batch has only one stride
            super().convolve(x, w, y, bias)
            return
        piece = Piece(range(1), range(height), range(width))
        sizes = self.M, piece.size, self.K
        for start in range(0, images, at_once):
            col = some = x[start : start + at_once]
            batch = some.shape[0] * self.group
            # Where the patches are X's own pixels, X is that matrix already.
            if self.window != Window() or x.shape[2:] != y.shape[2:]:
                col = self.scratch("col", (batch, self.K, piece.size), y.dtype)
                as_one_image = some.reshape((1, some.shape[0] * x.shape[1], *x.shape[2:]))
                self.math.im2col(as_one_image, self.window, piece, col)
            batched_gemm(batch, (False, False), sizes, 1, w, col, 0, y[start:], self.group == 1)
        if bias is not None:
            self.math.add_bias(*around(y.shape, 1), bias, y)


STAND_INS: dict[str, Any] = {"MomentumSGDUpdate": MomentumSGDUpdate}
for name in ("Conv", "ConvGradient", "ConvTranspose", "ConvTransposeGradient"):
    STAND_INS[name] = type(name, (BatchedConvolution, getattr(convolution, name)), {})
for name, stand_in in STAND_INS.items():
    if SCHEMAS.Get(name).built_in:  # the user may have replaced it before this late import
        FAST_OPERATORS["CUDA"].Register(name, stand_in)
