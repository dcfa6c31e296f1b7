"""The table of math functions that each device fills in, and the CPU's own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np

from minicaffe import math_functions as cpu
from minicaffe.im2col import Piece, Window, col2im, im2col
from minicaffe.typemeta import Array


class Buffer(Protocol):
    """Contiguous memory on any device: a numpy array, without its arithmetic."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def size(self) -> int: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def reshape(self, shape: tuple[int, ...], /) -> "Buffer": ...
    def __getitem__(self, rows: slice, /) -> Self: ...


ArrayT = TypeVar("ArrayT", bound=Buffer)


@dataclass(frozen=True)
class MathFunctions(Generic[ArrayT]):
    """A device's math functions. `minicaffe.math_functions` says what each one does."""

    gemm: Callable[[bool, bool, int, int, int, float, ArrayT, ArrayT, float, ArrayT], None]
    gemv: Callable[[bool, int, int, float, ArrayT, ArrayT, float, ArrayT], None]
    axpy: Callable[[int, float | ArrayT, ArrayT, ArrayT], None]
    axpby: Callable[[int, float | ArrayT, ArrayT, float, ArrayT], None]
    scal: Callable[[int, float | ArrayT, ArrayT], None]
    scale: Callable[[int, float | ArrayT, ArrayT, ArrayT], None]
    add_scalar: Callable[[int, float, ArrayT], None]
    dot: Callable[[int, ArrayT, ArrayT], float]
    asum: Callable[[int, ArrayT], float]
    set: Callable[[int, float, ArrayT], None]
    copy: Callable[[int, ArrayT, ArrayT], None]
    add: Callable[[int, ArrayT, ArrayT, ArrayT], None]
    sub: Callable[[int, ArrayT, ArrayT, ArrayT], None]
    mul: Callable[[int, ArrayT, ArrayT, ArrayT], None]
    div: Callable[[int, ArrayT, ArrayT, ArrayT], None]
    maximum: Callable[[int, ArrayT, ArrayT, ArrayT], None]
    exp: Callable[[int, ArrayT, ArrayT], None]
    log: Callable[[int, ArrayT, ArrayT], None]
    abs: Callable[[int, ArrayT, ArrayT], None]
    sqr: Callable[[int, ArrayT, ArrayT], None]
    sqrt: Callable[[int, ArrayT, ArrayT], None]
    sign: Callable[[int, ArrayT, ArrayT], None]
    powx: Callable[[int, ArrayT, float, ArrayT], None]
    add_bias: Callable[[int, int, int, ArrayT, ArrayT], None]
    sum_channels: Callable[[int, int, int, ArrayT, ArrayT], None]
    rng_uniform: Callable[[int, float, float, ArrayT, np.random.Generator], None]
    rng_gaussian: Callable[[int, float, float, ArrayT, np.random.Generator], None]
    rng_bernoulli: Callable[[int, float, ArrayT, np.random.Generator], None]
    im2col: Callable[[ArrayT, Window, Piece, ArrayT], None]
    col2im: Callable[[ArrayT, Window, Piece, ArrayT], None]


CPU_MATH = MathFunctions[Array](
    gemm=cpu.caffe_cpu_gemm,
    gemv=cpu.caffe_cpu_gemv,
    axpy=cpu.caffe_axpy,
    axpby=cpu.caffe_cpu_axpby,
    scal=cpu.caffe_scal,
    scale=cpu.caffe_cpu_scale,
    add_scalar=cpu.caffe_add_scalar,
    dot=cpu.caffe_cpu_dot,
    asum=cpu.caffe_cpu_asum,
    set=cpu.caffe_set,
    copy=cpu.caffe_copy,
    add=cpu.caffe_add,
    sub=cpu.caffe_sub,
    mul=cpu.caffe_mul,
    div=cpu.caffe_div,
    maximum=cpu.caffe_maximum,
    exp=cpu.caffe_exp,
    log=cpu.caffe_log,
    abs=cpu.caffe_abs,
    sqr=cpu.caffe_sqr,
    sqrt=cpu.caffe_sqrt,
    sign=cpu.caffe_cpu_sign,
    powx=cpu.caffe_powx,
    add_bias=cpu.caffe_add_bias,
    sum_channels=cpu.caffe_sum_channels,
    rng_uniform=cpu.caffe_rng_uniform,
    rng_gaussian=cpu.caffe_rng_gaussian,
    rng_bernoulli=cpu.caffe_rng_bernoulli,
    im2col=im2col,
    col2im=col2im,
)
