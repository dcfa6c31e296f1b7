# Written by tools/generate_stubs.py from the operators' schemas. Do not edit.
# ruff: noqa
# fmt: off
from collections.abc import Callable, Iterable
from math import inf
from typing import Any, Literal, SupportsFloat, SupportsIndex, TypeAlias, TypedDict, Unpack

import numpy as np

from minicaffe.blob import BlobName
from minicaffe.core import BlobReference
from minicaffe.proto.caffe2_pb2 import Argument, DeviceOption

Names: TypeAlias = BlobName | Iterable[Any]  # mypy takes [blob, "w"] for a list of objects
Outputs: TypeAlias = Names | int | None
# None leaves an argument out.
Int: TypeAlias = SupportsIndex | None
Flag: TypeAlias = SupportsIndex | np.bool_ | None
Float: TypeAlias = SupportsFloat | None
Text: TypeAlias = str | bytes | None
Ints: TypeAlias = Iterable[SupportsIndex] | None
Floats: TypeAlias = Iterable[SupportsFloat] | None
Texts: TypeAlias = Iterable[str | bytes] | None

def described(function: Callable[..., Any], op_type: str) -> Callable[..., Any]: ...

class Options(TypedDict, total=False):
    """What every operator takes. Those from `algo` on are Caffe2's hints, which change nothing."""
    name: str
    control_input: Names | None
    device_option: DeviceOption | None
    arg: Iterable[Argument]
    engine: str | None
    random_seed: int | None
    algo: object
    convolution_transform_strategy: object
    cudnn_exhaustive_search: object
    cudnn_state: object
    deterministic: object
    enable_tensor_core: object
    exhaustive_search: object
    float16_compute: object
    order: object
    run_once: object
    shared_buffer: object
    use_cudnn: object
    ws_nbytes_limit: object

class FC(Options, total=False):
    axis: Int
    axis_w: Int
    no_gradient_to_input: Flag

class Conv(Options, total=False):
    dilation: Int
    dilations: Ints
    dilation_h: Int
    dilation_w: Int
    stride: Int
    strides: Ints
    stride_h: Int
    stride_w: Int
    pad: Int
    pads: Ints
    pad_t: Int
    pad_l: Int
    pad_b: Int
    pad_r: Int
    legacy_pad: Int
    convention: Text
    no_gradient_to_input: Flag

class ConvTranspose(Options, total=False):
    dilation: Int
    dilations: Ints
    dilation_h: Int
    dilation_w: Int
    stride: Int
    strides: Ints
    stride_h: Int
    stride_w: Int
    pad: Int
    pads: Ints
    pad_t: Int
    pad_l: Int
    pad_b: Int
    pad_r: Int
    convention: Text
    group: Int
    no_bias: Flag
    no_gradient_to_input: Flag
    adj: Int
    adjs: Ints
    adj_h: Int
    adj_w: Int
    legacy_pad: object

class MaxPool(Options, total=False):
    kernel: Int
    kernels: Ints
    kernel_h: Int
    kernel_w: Int
    stride: Int
    strides: Ints
    stride_h: Int
    stride_w: Int
    pad: Int
    pads: Ints
    pad_t: Int
    pad_l: Int
    pad_b: Int
    pad_r: Int
    legacy_pad: Int
    convention: Text
    global_pooling: Flag
    dilation: object
    dilations: object
    dilation_h: object
    dilation_w: object

class AveragePool(Options, total=False):
    kernel: Int
    kernels: Ints
    kernel_h: Int
    kernel_w: Int
    stride: Int
    strides: Ints
    stride_h: Int
    stride_w: Int
    pad: Int
    pads: Ints
    pad_t: Int
    pad_l: Int
    pad_b: Int
    pad_r: Int
    legacy_pad: Int
    convention: Text
    global_pooling: Flag
    count_include_pad: Flag
    dilation: object
    dilations: object
    dilation_h: object
    dilation_w: object

class Relu(Options, total=False):
    ...

class Tanh(Options, total=False):
    ...

class Softmax(Options, total=False):
    axis: Int
    convention: Text

class Dropout(Options, total=False):
    ratio: Float
    is_test: Flag

class LRN(Options, total=False):
    size: Int
    alpha: Float
    beta: Float
    bias: Float

class SpatialBN(Options, total=False):
    epsilon: Float
    momentum: Float
    num_batches: object

class Concat(Options, total=False):
    axis: Int
    add_axis: Flag

class Sum(Options, total=False):
    ...

class Accuracy(Options, total=False):
    axis: Int
    convention: Text
    top_k: Int
    ignore_label: Int

class LearningRate(Options, total=False):
    policy: Text
    gamma: Float
    power: Float
    stepsize: Int
    stepvalues: Ints
    max_iter: Int
    allow_lr_injection: Literal[False, 0] | None
    lars: Literal[False, 0] | None
    rowWise: Literal[False, 0] | None
    enableRAdam: Literal[False, 0] | None

class Operators:
    def Abs(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """Abs(X) -> Y

        Y = |X|.
        """
    def AbsGradient(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """AbsGradient(X, dY) -> dX

        dX = dY times the derivative of Abs.
        """
    def Accuracy(self, inputs: Names = ..., outputs: Outputs = None, *, axis: Int = 1, convention: Text = 'caffe2', top_k: Int = 1, ignore_label: Int = ..., **options: Unpack[Options]) -> Any:
        """Accuracy(X, label: label) -> accuracy, [by_class]

        The share of samples whose label is among their `top_k` scores, overall and by class.

        In a tie, Caffe2 ranks the lower class number first, and Caffe ranks the label last.

        - `axis` (1): The axes from this one on make up the classes.
        - `convention` ('caffe2'): With "caffe", the classes are that axis alone, so that each
          pixel can have a label. It must be "caffe" or "caffe2".
        - `top_k` (1): How many of the best scores count. It must be 1 or more.
        - `ignore_label`: A label whose samples are left out.
        """
    def AdaDeltaUpdate(self, inputs: Names = ..., outputs: Outputs = None, *, decay: Float = 0.95, epsilon: Float = 1e-08, **options: Unpack[Options]) -> tuple[BlobReference, BlobReference, BlobReference]:
        """AdaDeltaUpdate(param, grad_square, step_square, grad, lr) -> param, grad_square, step_square

        param += lr·step, where step = grad·√((step_square + ε) / (grad_square + ε)).

        The two are moving averages: of grad² up to this step, and of step² up to the last one. lr is
        negative.

        - `decay` (0.95): The share of the squares so far that each step keeps.
        - `epsilon` (1e-08): Added to the divisor, so that nothing is divided by 0.
        """
    def Adagrad(self, inputs: Names = ..., outputs: Outputs = None, *, epsilon: Float = 1e-05, decay: Float = 1.0, weight_decay: object = ..., **options: Unpack[Options]) -> tuple[BlobReference, BlobReference]:
        """Adagrad(param, squares, gradient, rate: factor) -> param, squares

        squares = decay·squares + gradient², and param += rate·gradient / (√squares + epsilon).

        - `epsilon` (1e-05): Added to the divisor, so that nothing is divided by 0.
        - `decay` (1.0): The share of the squares so far that each step keeps.
        """
    def Adam(self, inputs: Names = ..., outputs: Outputs = None, *, beta1: Float = 0.9, beta2: Float = 0.999, epsilon: Float = 1e-05, **options: Unpack[Options]) -> tuple[BlobReference, BlobReference, BlobReference]:
        """Adam(param, mean, squares, gradient, rate: factor, iter: counter) -> param, mean, squares

        param += rate·correction·mean / (√squares + epsilon).

        `mean` and `squares` are moving averages of the gradient and of its square, which keep beta1 and
        beta2 of their old values. They start at 0, and correction = √(1 - beta2^t) / (1 - beta1^t)
        makes up for that, where t = iter + 1.

        - `beta1` (0.9): The share of `mean` that each step keeps. It must be 0 or more and below
          1.
        - `beta2` (0.999): The share of the squares so far that each step keeps. It must be 0 or
          more and below 1.
        - `epsilon` (1e-05): Added to the divisor, so that nothing is divided by 0.
        """
    def Add(self, inputs: Names = ..., outputs: Outputs = None, *, broadcast: Flag = False, axis: Int = -1, **options: Unpack[Options]) -> BlobReference:
        """Add(A: number, B: number) -> Y: number

        Y = A + B, broadcast as in numpy; or, with `broadcast=1`, from `axis` on.

        - `broadcast` (False): Whether B is fitted into A, whose shape Y then has.
        - `axis` (-1): With `broadcast`, the axis of A at which B's start. -1 lines up their ends.
        """
    def AddGradient(self, inputs: Names = ..., outputs: Outputs = None, *, broadcast: Flag = False, axis: Int = -1, **options: Unpack[Options]) -> tuple[BlobReference, BlobReference]:
        """AddGradient(dY, A, B) -> dA, dB

        dA = dY and dB = dY, each summed over the axes along which it was broadcast.

        - `broadcast` (False): Whether B is fitted into A, whose shape Y then has.
        - `axis` (-1): With `broadcast`, the axis of A at which B's start. -1 lines up their ends.
        """
    def ArgMax(self, inputs: Names = ..., outputs: Outputs = None, *, axis: Int = -1, keepdims: Flag = True, **options: Unpack[Options]) -> BlobReference:
        """ArgMax(X: number) -> indices: label

        The place of the largest value along `axis`, as int64. The first of equal ones wins.

        - `axis` (-1): The axis to search along.
        - `keepdims` (True): Whether a reduced axis stays, with length 1.
        """
    def AtomicIter(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """AtomicIter(mutex: object, iter: counter) -> iter: counter

        Iter under a lock, so that nets on several threads can share one counter.
        """
    def AveragePool(self, inputs: Names = ..., outputs: Outputs = None, *, kernel: Int = ..., kernels: Ints = ..., kernel_h: Int = ..., kernel_w: Int = ..., stride: Int = 1, strides: Ints = ..., stride_h: Int = 1, stride_w: Int = 1, pad: Int = 0, pads: Ints = ..., pad_t: Int = 0, pad_l: Int = 0, pad_b: Int = 0, pad_r: Int = 0, legacy_pad: Int = 0, convention: Text = 'caffe2', global_pooling: Flag = False, count_include_pad: Flag = False, dilation: object = ..., dilations: object = ..., dilation_h: object = ..., dilation_w: object = ..., **options: Unpack[Options]) -> BlobReference:
        """AveragePool(X) -> Y

        The mean of each window. Padding is not counted, except under Caffe's convention.

        - `kernel`: The window's size, which must be above each pad. It must be 0 or more.
        - `kernels`: [kernel_h, kernel_w]. Each must be 0 or more. Give this or `kernel`.
        - `kernel_h`, `kernel_w`: `kernel` for one axis or side. It must be 0 or more. Give this
          or `kernel` or `kernels`.
        - `stride` (1): How far the window moves at each step. It must be 1 or more.
        - `strides`: [stride_h, stride_w]. Each must be 1 or more. Give this or `stride`.
        - `stride_h`, `stride_w` (1): `stride` for one axis or side. It must be 1 or more. Give
          this or `stride` or `strides`.
        - `pad` (0): Rows and columns to put around the image. It must be 0 or more.
        - `pads`: [pad_t, pad_l, pad_b, pad_r]. Each must be 0 or more. Give this or `pad`.
        - `pad_t`, `pad_l`, `pad_b`, `pad_r` (0): `pad` for one axis or side. It must be 0 or
          more. Give this or `pad` or `pads`.
        - `legacy_pad` (0): 0 pads as given. 1 does not pad, and 2 pads so that the output is the
          input divided by the stride; both refuse pads. 3 is like 0, but rounds the output's size
          up. It must be 0, 1, 2 or 3.
        - `convention` ('caffe2'): With "caffe", a mean counts the padding, and only the first of
          tied maxima gets a gradient. It must be "caffe" or "caffe2".
        - `global_pooling` (False): Make the whole image one window. Without this, give a kernel.
        - `count_include_pad` (False): Whether to divide by the whole kernel.
        """
    def AveragePoolGradient(self, inputs: Names = ..., outputs: Outputs = None, *, kernel: Int = ..., kernels: Ints = ..., kernel_h: Int = ..., kernel_w: Int = ..., stride: Int = 1, strides: Ints = ..., stride_h: Int = 1, stride_w: Int = 1, pad: Int = 0, pads: Ints = ..., pad_t: Int = 0, pad_l: Int = 0, pad_b: Int = 0, pad_r: Int = 0, legacy_pad: Int = 0, convention: Text = 'caffe2', global_pooling: Flag = False, count_include_pad: Flag = False, dilation: object = ..., dilations: object = ..., dilation_h: object = ..., dilation_w: object = ..., **options: Unpack[Options]) -> BlobReference:
        """AveragePoolGradient(X, Y, dY) -> dX

        Each window's gradient is shared equally among its pixels.

        - `kernel`: The window's size, which must be above each pad. It must be 0 or more.
        - `kernels`: [kernel_h, kernel_w]. Each must be 0 or more. Give this or `kernel`.
        - `kernel_h`, `kernel_w`: `kernel` for one axis or side. It must be 0 or more. Give this
          or `kernel` or `kernels`.
        - `stride` (1): How far the window moves at each step. It must be 1 or more.
        - `strides`: [stride_h, stride_w]. Each must be 1 or more. Give this or `stride`.
        - `stride_h`, `stride_w` (1): `stride` for one axis or side. It must be 1 or more. Give
          this or `stride` or `strides`.
        - `pad` (0): Rows and columns to put around the image. It must be 0 or more.
        - `pads`: [pad_t, pad_l, pad_b, pad_r]. Each must be 0 or more. Give this or `pad`.
        - `pad_t`, `pad_l`, `pad_b`, `pad_r` (0): `pad` for one axis or side. It must be 0 or
          more. Give this or `pad` or `pads`.
        - `legacy_pad` (0): 0 pads as given. 1 does not pad, and 2 pads so that the output is the
          input divided by the stride; both refuse pads. 3 is like 0, but rounds the output's size
          up. It must be 0, 1, 2 or 3.
        - `convention` ('caffe2'): With "caffe", a mean counts the padding, and only the first of
          tied maxima gets a gradient. It must be "caffe" or "caffe2".
        - `global_pooling` (False): Make the whole image one window. Without this, give a kernel.
        - `count_include_pad` (False): Whether to divide by the whole kernel.
        """
    def AveragedLoss(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """AveragedLoss(X) -> loss

        The mean of all the elements of X, or 0 if there are none.
        """
    def AveragedLossGradient(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """AveragedLossGradient(X, dloss) -> dX

        Every element of dX is dloss divided by their number.
        """
    def BatchGatherGradient(self, inputs: Names = ..., outputs: Outputs = None, *, axis: Int = 0, wrap_indices: Flag = ..., dense_gradient: Flag = False, **options: Unpack[Options]) -> BlobReference:
        """BatchGatherGradient(data, indices: label, dY) -> dX

        Zeros in the shape of `data`, with each row of dY added at the place that its index names.

        - `axis` (0): The axis of `data` that the indices count along.
        - `wrap_indices`: Whether -1 is the last place. Unless given, it is on axis 0 only.
        - `dense_gradient` (False): Set it for real Caffe2. Here the gradient is always dense.
        """
    def BatchMatMul(self, inputs: Names = ..., outputs: Outputs = None, *, trans_a: Flag = False, trans_b: Flag = False, broadcast: Flag = False, **options: Unpack[Options]) -> BlobReference:
        """BatchMatMul(A, B) -> Y

        Y[i] = A[i]·B[i], for each matrix of two stacks. The last two axes are the matrix.

        - `trans_a` (False): Whether A is stored transposed.
        - `trans_b` (False): Whether B is stored transposed.
        - `broadcast` (False): Follow numpy's `matmul`, with no gradient.
        """
    def BatchNorm(self, inputs: Names = ..., outputs: Outputs = None, *, is_test: Flag = ..., epsilon: Float = 1e-05, momentum: Float = 0.999, **options: Unpack[Options]) -> Any:
        """BatchNorm(X, mean_sum, variance_sum, count) -> Y, [mean_sum], [variance_sum], [count], [saved_inv_std]

        Y = (X - mean) / √(variance + epsilon), with Caffe's record of the statistics.

        Training multiplies three sums by `momentum`, then adds the batch's mean, its variance and 1.
        `is_test` divides the first two sums by the third.

        - `is_test`: Required: whether to use the stored statistics and leave them alone.
        - `epsilon` (1e-05): Added to the variance, so that nothing is divided by 0.
        - `momentum` (0.999): The share of the stored statistics that a training step keeps.
        """
    def BatchNormGradient(self, inputs: Names = ..., outputs: Outputs = None, *, is_test: Flag = ..., epsilon: Float = 1e-05, momentum: Float = 0.999, **options: Unpack[Options]) -> BlobReference:
        """BatchNormGradient(dY, Y, inv_std) -> dX

        The gradient of BatchNorm. With `is_test` it only scales, by variance_sum and count.

        - `is_test`: Required: whether to use the stored statistics and leave them alone.
        - `epsilon` (1e-05): Added to the variance, so that nothing is divided by 0.
        - `momentum` (0.999): The share of the stored statistics that a training step keeps.
        """
    def BilinearFill(self, inputs: Names = ..., outputs: Outputs = None, *, shape: Ints = ..., extra_shape: Ints = ..., input_as_shape: object = ..., **options: Unpack[Options]) -> BlobReference:
        """BilinearFill([like: tensor]) -> Y

        In the last two axes, the kernel with which a ConvTranspose enlarges an image smoothly.

        - `shape`: The dims of Y. They cannot be given together with an input.
        - `extra_shape`: More dims, after those of the input, which it needs.
        """
    def Cast(self, inputs: Names = ..., outputs: Outputs = None, *, to: object = ..., from_type: object = ..., exact: Flag = False, **options: Unpack[Options]) -> BlobReference:
        """Cast(X: tensor) -> Y: tensor

        Y = X as the `DataType` given by `to`. A float becomes an integer by rounding towards 0.

        - `to`: Required: a type of number, as one of `core.DataType` or as its name.
        - `from_type`: The type that the gradient is cast to. By default, that of X.
        - `exact` (False): Whether to refuse a number that is not whole, where `to` is an integer.
        """
    def CastGradient(self, inputs: Names = ..., outputs: Outputs = None, *, to: object = ..., from_type: object = ..., exact: Flag = False, **options: Unpack[Options]) -> BlobReference:
        """CastGradient(dY: tensor, X: tensor) -> dX: tensor

        dX = dY, in the type of X if that is a float.

        - `to`: Required: a type of number, as one of `core.DataType` or as its name.
        - `from_type`: The type that the gradient is cast to. By default, that of X.
        - `exact` (False): Whether to refuse a number that is not whole, where `to` is an integer.
        """
    def Checkpoint(self, inputs: Names = ..., outputs: Outputs = None, *, db: Text = ..., db_type: Text = 'minidb', absolute_path: Flag = False, chunk_size: Int = -1, every: Int = 1, **options: Unpack[Options]) -> None:
        """Checkpoint(iter: counter, [blob…: object]) -> nothing

        Save all the inputs whenever the first is a multiple of `every`. It fills a %d in `db`.

        Another run's file for that step is renamed, and kept. A name with no %d is replaced each time,
        but not by NaN.

        - `db`: Required: the file's name.
        - `db_type` ('minidb'): Its format. "lmdb" can be read, but not written.
        - `absolute_path` (False): Unless set, the name starts from the workspace's root folder.
        - `chunk_size` (-1): Elements to a record. Below 1, it is a million.
        - `every` (1): The number of steps from one save to the next. It must be 1 or more.
        """
    def Clip(self, inputs: Names = ..., outputs: Outputs = None, *, min: Float = -3.4028234663852886e+38, max: Float = 3.4028234663852886e+38, **options: Unpack[Options]) -> BlobReference:
        """Clip(X) -> Y

        Y = X, kept between `min` and `max`.

        - `min` (-3.4028234663852886e+38): The least result.
        - `max` (3.4028234663852886e+38): The greatest result.
        """
    def ClipFactor(self, inputs: Names = ..., outputs: Outputs = None, *, threshold: Float = ..., **options: Unpack[Options]) -> BlobReference:
        """ClipFactor(grad…) -> factor

        factor = min(1, threshold / norm), where norm is the L2 norm of all the inputs together.

        - `threshold`: Required: the largest norm that is left as it is. It must be 0 or more.
        """
    def ClipGradient(self, inputs: Names = ..., outputs: Outputs = None, *, min: Float = -3.4028234663852886e+38, max: Float = 3.4028234663852886e+38, **options: Unpack[Options]) -> BlobReference:
        """ClipGradient(Y, dY) -> dX

        dX = dY times the derivative of Clip.

        - `min` (-3.4028234663852886e+38): The least result.
        - `max` (3.4028234663852886e+38): The greatest result.
        """
    def Concat(self, inputs: Names = ..., outputs: Outputs = None, *, axis: Int = 1, add_axis: Flag = False, **options: Unpack[Options]) -> tuple[BlobReference, BlobReference]:
        """Concat(X…: tensor) -> Y: tensor, sizes: dims

        Join tensors along `axis`, which `add_axis` makes a new one. `sizes` says how to undo it.

        - `axis` (1): The axis along which the parts follow one another.
        - `add_axis` (False): Whether only the whole has that axis, so that the parts are stacked.
        """
    def ConstantFill(self, inputs: Names = ..., outputs: Outputs = None, *, shape: Ints = ..., extra_shape: Ints = ..., value: object = ..., dtype: Int = ..., input_as_shape: object = ..., **options: Unpack[Options]) -> BlobReference:
        """ConstantFill([like: tensor]) -> Y

        Every element is `value`, or 0. With no `dtype`, an integer value gives int64.

        - `shape`: The dims of Y. They cannot be given together with an input.
        - `extra_shape`: More dims, after those of the input, which it needs.
        - `value`: The value of every element.
        - `dtype`: The type of Y, as one of `core.DataType`.
        """
    def ContrastiveLoss(self, inputs: Names = ..., outputs: Outputs = None, *, margin: Float = 1.0, legacy: Flag = False, epsilon: Float = 1e-12, **options: Unpack[Options]) -> BlobReference:
        """ContrastiveLoss(A, B, alike) -> loss

        Half the mean cost of the pairs of rows of A and B, which are a distance d apart.

        A pair that is alike costs d². Any other costs max(margin - d, 0)².

        - `margin` (1.0): How far apart two rows that are not alike should be.
        - `legacy` (False): Whether such a pair costs max(margin - d², 0), as in early Caffe.
        - `epsilon` (1e-12): Added to d where the gradient divides by it.
        """
    def ContrastiveLossGradient(self, inputs: Names = ..., outputs: Outputs = None, *, margin: Float = 1.0, legacy: Flag = False, epsilon: Float = 1e-12, **options: Unpack[Options]) -> tuple[BlobReference, BlobReference]:
        """ContrastiveLossGradient(A, B, alike, dloss) -> dA, dB

        Each pair moves along the line between its rows: together if alike, else apart.

        - `margin` (1.0): How far apart two rows that are not alike should be.
        - `legacy` (False): Whether such a pair costs max(margin - d², 0), as in early Caffe.
        - `epsilon` (1e-12): Added to d where the gradient divides by it.
        """
    def Conv(self, inputs: Names = ..., outputs: Outputs = None, *, kernel: Int = ..., kernels: Ints = ..., kernel_h: Int = ..., kernel_w: Int = ..., dilation: Int = 1, dilations: Ints = ..., dilation_h: Int = 1, dilation_w: Int = 1, stride: Int = 1, strides: Ints = ..., stride_h: Int = 1, stride_w: Int = 1, pad: Int = 0, pads: Ints = ..., pad_t: Int = 0, pad_l: Int = 0, pad_b: Int = 0, pad_r: Int = 0, legacy_pad: Int = 0, convention: Text = 'caffe2', group: Int = 1, no_bias: Flag = False, no_gradient_to_input: Flag = False, **options: Unpack[Options]) -> BlobReference:
        """Conv(X, W, [b]) -> Y

        Slide each filter of W over the images X, and add b. W is (out, in / group, kh, kw).

        - `kernel`: The window's size. It must be that of W, which is the default. It must be 1 or
          more.
        - `kernels`: [kernel_h, kernel_w]. Each must be 1 or more. Give this or `kernel`.
        - `kernel_h`, `kernel_w`: `kernel` for one axis or side. It must be 1 or more. Give this
          or `kernel` or `kernels`.
        - `dilation` (1): The distance from one cell of the kernel to the next. It must be 1 or
          more.
        - `dilations`: [dilation_h, dilation_w]. Each must be 1 or more. Give this or `dilation`.
        - `dilation_h`, `dilation_w` (1): `dilation` for one axis or side. It must be 1 or more.
          Give this or `dilation` or `dilations`.
        - `stride` (1): How far the window moves at each step. It must be 1 or more.
        - `strides`: [stride_h, stride_w]. Each must be 1 or more. Give this or `stride`.
        - `stride_h`, `stride_w` (1): `stride` for one axis or side. It must be 1 or more. Give
          this or `stride` or `strides`.
        - `pad` (0): Rows and columns to put around the image. It must be 0 or more.
        - `pads`: [pad_t, pad_l, pad_b, pad_r]. Each must be 0 or more. Give this or `pad`.
        - `pad_t`, `pad_l`, `pad_b`, `pad_r` (0): `pad` for one axis or side. It must be 0 or
          more. Give this or `pad` or `pads`.
        - `legacy_pad` (0): 0 pads as given. 1 does not pad, and 2 pads so that the output is the
          input divided by the stride; both refuse pads. 3 is like 0, but rounds the output's size
          up. It must be 0, 1, 2 or 3.
        - `convention` ('caffe2'): With "caffe", a Conv's kernel may overhang a small image. It
          must be "caffe" or "caffe2".
        - `group` (1): How many separate convolutions share out the channels and filters. It must
          be 1 or more.
        - `no_bias` (False): Says that there is no b. Leaving b out is enough.
        - `no_gradient_to_input` (False): Whether to leave dX out, to save time.
        """
    def ConvGradient(self, inputs: Names = ..., outputs: Outputs = None, *, kernel: Int = ..., kernels: Ints = ..., kernel_h: Int = ..., kernel_w: Int = ..., dilation: Int = 1, dilations: Ints = ..., dilation_h: Int = 1, dilation_w: Int = 1, stride: Int = 1, strides: Ints = ..., stride_h: Int = 1, stride_w: Int = 1, pad: Int = 0, pads: Ints = ..., pad_t: Int = 0, pad_l: Int = 0, pad_b: Int = 0, pad_r: Int = 0, legacy_pad: Int = 0, convention: Text = 'caffe2', group: Int = 1, no_bias: Flag = False, no_gradient_to_input: Flag = False, **options: Unpack[Options]) -> Any:
        """ConvGradient(X, W, dY) -> dW, [db], [dX]

        The gradients of Conv. With `no_bias`, the outputs are dW and dX.

        - `kernel`: The window's size. It must be that of W, which is the default. It must be 1 or
          more.
        - `kernels`: [kernel_h, kernel_w]. Each must be 1 or more. Give this or `kernel`.
        - `kernel_h`, `kernel_w`: `kernel` for one axis or side. It must be 1 or more. Give this
          or `kernel` or `kernels`.
        - `dilation` (1): The distance from one cell of the kernel to the next. It must be 1 or
          more.
        - `dilations`: [dilation_h, dilation_w]. Each must be 1 or more. Give this or `dilation`.
        - `dilation_h`, `dilation_w` (1): `dilation` for one axis or side. It must be 1 or more.
          Give this or `dilation` or `dilations`.
        - `stride` (1): How far the window moves at each step. It must be 1 or more.
        - `strides`: [stride_h, stride_w]. Each must be 1 or more. Give this or `stride`.
        - `stride_h`, `stride_w` (1): `stride` for one axis or side. It must be 1 or more. Give
          this or `stride` or `strides`.
        - `pad` (0): Rows and columns to put around the image. It must be 0 or more.
        - `pads`: [pad_t, pad_l, pad_b, pad_r]. Each must be 0 or more. Give this or `pad`.
        - `pad_t`, `pad_l`, `pad_b`, `pad_r` (0): `pad` for one axis or side. It must be 0 or
          more. Give this or `pad` or `pads`.
        - `legacy_pad` (0): 0 pads as given. 1 does not pad, and 2 pads so that the output is the
          input divided by the stride; both refuse pads. 3 is like 0, but rounds the output's size
          up. It must be 0, 1, 2 or 3.
        - `convention` ('caffe2'): With "caffe", a Conv's kernel may overhang a small image. It
          must be "caffe" or "caffe2".
        - `group` (1): How many separate convolutions share out the channels and filters. It must
          be 1 or more.
        - `no_bias` (False): Says that there is no b. Leaving b out is enough.
        - `no_gradient_to_input` (False): Whether to leave dX out, to save time.
        """
    def ConvTranspose(self, inputs: Names = ..., outputs: Outputs = None, *, kernel: Int = ..., kernels: Ints = ..., kernel_h: Int = ..., kernel_w: Int = ..., dilation: Int = 1, dilations: Ints = ..., dilation_h: Int = 1, dilation_w: Int = 1, stride: Int = 1, strides: Ints = ..., stride_h: Int = 1, stride_w: Int = 1, pad: Int = 0, pads: Ints = ..., pad_t: Int = 0, pad_l: Int = 0, pad_b: Int = 0, pad_r: Int = 0, convention: Text = 'caffe2', group: Int = 1, no_bias: Flag = False, no_gradient_to_input: Flag = False, adj: Int = 0, adjs: Ints = ..., adj_h: Int = 0, adj_w: Int = 0, legacy_pad: object = ..., **options: Unpack[Options]) -> BlobReference:
        """ConvTranspose(X, W, [b]) -> Y

        Conv in reverse: each pixel of X stamps a filter on Y. W is (in, out / group, kh, kw).

        - `kernel`: The window's size. It must be that of W, which is the default. It must be 1 or
          more.
        - `kernels`: [kernel_h, kernel_w]. Each must be 1 or more. Give this or `kernel`.
        - `kernel_h`, `kernel_w`: `kernel` for one axis or side. It must be 1 or more. Give this
          or `kernel` or `kernels`.
        - `dilation` (1): The distance from one cell of the kernel to the next. It must be 1 or
          more.
        - `dilations`: [dilation_h, dilation_w]. Each must be 1 or more. Give this or `dilation`.
        - `dilation_h`, `dilation_w` (1): `dilation` for one axis or side. It must be 1 or more.
          Give this or `dilation` or `dilations`.
        - `stride` (1): How far the window moves at each step. It must be 1 or more.
        - `strides`: [stride_h, stride_w]. Each must be 1 or more. Give this or `stride`.
        - `stride_h`, `stride_w` (1): `stride` for one axis or side. It must be 1 or more. Give
          this or `stride` or `strides`.
        - `pad` (0): Rows and columns to put around the image. It must be 0 or more.
        - `pads`: [pad_t, pad_l, pad_b, pad_r]. Each must be 0 or more. Give this or `pad`.
        - `pad_t`, `pad_l`, `pad_b`, `pad_r` (0): `pad` for one axis or side. It must be 0 or
          more. Give this or `pad` or `pads`.
        - `convention` ('caffe2'): With "caffe", a Conv's kernel may overhang a small image. It
          must be "caffe" or "caffe2".
        - `group` (1): How many separate convolutions share out the channels and filters. It must
          be 1 or more.
        - `no_bias` (False): Says that there is no b. Leaving b out is enough.
        - `no_gradient_to_input` (False): Whether to leave dX out, to save time.
        - `adj` (0): Rows and columns to add at the end of Y. It must be 0 or more.
        - `adjs`: [adj_h, adj_w]. Each must be 0 or more. Give this or `adj`.
        - `adj_h`, `adj_w` (0): `adj` for one axis or side. It must be 0 or more. Give this or
          `adj` or `adjs`.
        """
    def ConvTransposeGradient(self, inputs: Names = ..., outputs: Outputs = None, *, kernel: Int = ..., kernels: Ints = ..., kernel_h: Int = ..., kernel_w: Int = ..., dilation: Int = 1, dilations: Ints = ..., dilation_h: Int = 1, dilation_w: Int = 1, stride: Int = 1, strides: Ints = ..., stride_h: Int = 1, stride_w: Int = 1, pad: Int = 0, pads: Ints = ..., pad_t: Int = 0, pad_l: Int = 0, pad_b: Int = 0, pad_r: Int = 0, convention: Text = 'caffe2', group: Int = 1, no_bias: Flag = False, no_gradient_to_input: Flag = False, adj: Int = 0, adjs: Ints = ..., adj_h: Int = 0, adj_w: Int = 0, legacy_pad: object = ..., **options: Unpack[Options]) -> Any:
        """ConvTransposeGradient(X, W, dY) -> dW, [db], [dX]

        The gradients of ConvTranspose. dX is an ordinary convolution of dY.

        - `kernel`: The window's size. It must be that of W, which is the default. It must be 1 or
          more.
        - `kernels`: [kernel_h, kernel_w]. Each must be 1 or more. Give this or `kernel`.
        - `kernel_h`, `kernel_w`: `kernel` for one axis or side. It must be 1 or more. Give this
          or `kernel` or `kernels`.
        - `dilation` (1): The distance from one cell of the kernel to the next. It must be 1 or
          more.
        - `dilations`: [dilation_h, dilation_w]. Each must be 1 or more. Give this or `dilation`.
        - `dilation_h`, `dilation_w` (1): `dilation` for one axis or side. It must be 1 or more.
          Give this or `dilation` or `dilations`.
        - `stride` (1): How far the window moves at each step. It must be 1 or more.
        - `strides`: [stride_h, stride_w]. Each must be 1 or more. Give this or `stride`.
        - `stride_h`, `stride_w` (1): `stride` for one axis or side. It must be 1 or more. Give
          this or `stride` or `strides`.
        - `pad` (0): Rows and columns to put around the image. It must be 0 or more.
        - `pads`: [pad_t, pad_l, pad_b, pad_r]. Each must be 0 or more. Give this or `pad`.
        - `pad_t`, `pad_l`, `pad_b`, `pad_r` (0): `pad` for one axis or side. It must be 0 or
          more. Give this or `pad` or `pads`.
        - `convention` ('caffe2'): With "caffe", a Conv's kernel may overhang a small image. It
          must be "caffe" or "caffe2".
        - `group` (1): How many separate convolutions share out the channels and filters. It must
          be 1 or more.
        - `no_bias` (False): Says that there is no b. Leaving b out is enough.
        - `no_gradient_to_input` (False): Whether to leave dX out, to save time.
        - `adj` (0): Rows and columns to add at the end of Y. It must be 0 or more.
        - `adjs`: [adj_h, adj_w]. Each must be 0 or more. Give this or `adj`.
        - `adj_h`, `adj_w` (0): `adj` for one axis or side. It must be 0 or more. Give this or
          `adj` or `adjs`.
        """
    def Copy(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """Copy(X: tensor) -> Y: tensor

        Y = X.
        """
    def CopyCPUToGPU(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """CopyCPUToGPU(X: tensor) -> Y: tensor

        Copy a tensor from the host to the operator's GPU.
        """
    def CopyGPUToCPU(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """CopyGPUToCPU(X: tensor) -> Y: tensor

        Copy a tensor from the operator's GPU to the host.
        """
    def CopyOnDeviceLike(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """CopyOnDeviceLike(X: tensor, like: tensor) -> Y: tensor

        Y = X, on the device of the second input, which must be the operator's.
        """
    def CreateDB(self, inputs: Names = ..., outputs: Outputs = None, *, db: Text = ..., db_type: Text = 'minidb', num_shards: object = ..., shard_id: object = ..., **options: Unpack[Options]) -> BlobReference:
        """CreateDB() -> reader: object

        Open the "minidb" or "lmdb" at `db`, and put a reader for it in a blob.

        Later runs keep that reader, so one net can both open a database and work through it.

        - `db`: Required: the database's path.
        - `db_type` ('minidb'): Its format: "minidb" or "lmdb".
        """
    def CreateMutex(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """CreateMutex() -> mutex: object

        Make a lock, for AtomicIter.
        """
    def Crop(self, inputs: Names = ..., outputs: Outputs = None, *, axis: Int = 2, offsets: Ints = ..., **options: Unpack[Options]) -> BlobReference:
        """Crop(X, like: tensor) -> Y

        Y is the part of X that starts at `offsets` and has the sizes of `like`, from `axis` on.

        The sizes come from a tensor and not an argument, so that one net suits images of any size.

        - `axis` (2): The first axis that is cut. All later ones are too. It must be 0 or more.
        - `offsets`: Where Y starts: one for each axis cut, or for all. By default, 0.
        """
    def CropGradient(self, inputs: Names = ..., outputs: Outputs = None, *, axis: Int = 2, offsets: Ints = ..., **options: Unpack[Options]) -> BlobReference:
        """CropGradient(X, dY) -> dX

        dX is dY inside the window, and 0 outside it.

        - `axis` (2): The first axis that is cut. All later ones are too. It must be 0 or more.
        - `offsets`: Where Y starts: one for each axis cut, or for all. By default, 0.
        """
    def DetectionOutput(self, inputs: Names = ..., outputs: Outputs = None, *, num_classes: Int = ..., background: Int = 0, share_location: Flag = True, code: Text = 'CORNER', use_variances: Flag = True, min_score: Float = -inf, top_k: Int = -1, max_overlap: Float = 0.3, eta: Float = 1.0, keep_top_k: Int = -1, clip: Flag = False, **options: Unpack[Options]) -> BlobReference:
        """DetectionOutput(offsets, scores, priors) -> detections

        A row (image, class, score, left, top, right, bottom) for each object, in (1, 1, rows, 7).

        Rows go by image, and then from the best score down. If nothing at all is found, each
        image gets one row, with -1 for all but its number.

        - `num_classes`: How many classes there are, the background included. It must be 1 or
          more.
        - `background` (0): The class that is never reported, or -1 for none.
        - `share_location` (True): Whether one set of offsets serves all classes.
        - `code` ('CORNER'): What the offsets move. It must be "CORNER", "CENTER_SIZE" or
          "CORNER_SIZE".
        - `use_variances` (True): Whether the offsets are multiplied by the variances.
        - `min_score` (-inf): The score that a box must exceed.
        - `top_k` (-1): How many of a class's best boxes are looked at, or -1 for all.
        - `max_overlap` (0.3): The most that two boxes of a class may overlap. It must be 0 or
          more.
        - `eta` (1.0): What a max_overlap above 0.5 is multiplied by after each box.
        - `keep_top_k` (-1): How many boxes are kept for each image, or -1 for all.
        - `clip` (False): Whether boxes are cut off at the image's edges.
        """
    def Div(self, inputs: Names = ..., outputs: Outputs = None, *, broadcast: Flag = False, axis: Int = -1, **options: Unpack[Options]) -> BlobReference:
        """Div(A: number, B: number) -> Y: number

        Y = A / B, broadcast as in Add. A quotient of integers is rounded towards 0.

        - `broadcast` (False): Whether B is fitted into A, whose shape Y then has.
        - `axis` (-1): With `broadcast`, the axis of A at which B's start. -1 lines up their ends.
        """
    def DivGradient(self, inputs: Names = ..., outputs: Outputs = None, *, broadcast: Flag = False, axis: Int = -1, **options: Unpack[Options]) -> tuple[BlobReference, BlobReference]:
        """DivGradient(dY, A, B, Y) -> dA, dB

        dA = dY / B and dB = -dA·Y, each summed over the axes along which it was broadcast.

        - `broadcast` (False): Whether B is fitted into A, whose shape Y then has.
        - `axis` (-1): With `broadcast`, the axis of A at which B's start. -1 lines up their ends.
        """
    def Dropout(self, inputs: Names = ..., outputs: Outputs = None, *, ratio: Float = 0.5, is_test: Flag = ..., **options: Unpack[Options]) -> Any:
        """Dropout(X) -> Y, [mask: tensor]

        Zero each element with probability `ratio`, and scale the rest by 1 / (1 - ratio).

        The scaling keeps the mean, so that with `is_test` the operator can be the identity.

        - `ratio` (0.5): The share that is dropped. Only with `is_test` may it be 1. It must be 0
          or more.
        - `is_test`: Required: whether to pass X on as it is.
        """
    def DropoutGrad(self, inputs: Names = ..., outputs: Outputs = None, *, ratio: Float = 0.5, is_test: Flag = ..., **options: Unpack[Options]) -> BlobReference:
        """DropoutGrad(dY, [mask: tensor]) -> dX

        dX = dY, masked and scaled just as X was.

        - `ratio` (0.5): The share that is dropped. Only with `is_test` may it be 1. It must be 0
          or more.
        - `is_test`: Required: whether to pass X on as it is.
        """
    def Elu(self, inputs: Names = ..., outputs: Outputs = None, *, alpha: Float = 1.0, **options: Unpack[Options]) -> BlobReference:
        """Elu(X) -> Y

        Y = X where X > 0, and alpha·(exp(X) - 1) elsewhere.

        - `alpha` (1.0): How far below 0 Y can go. A negative one has no gradient.
        """
    def EluGradient(self, inputs: Names = ..., outputs: Outputs = None, *, alpha: Float = 1.0, **options: Unpack[Options]) -> BlobReference:
        """EluGradient(Y, dY) -> dX

        dX = dY times the derivative of Elu.

        - `alpha` (1.0): How far below 0 Y can go. A negative one has no gradient.
        """
    def Exp(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """Exp(X) -> Y

        Y = e to the power X.
        """
    def FC(self, inputs: Names = ..., outputs: Outputs = None, *, axis: Int = 1, axis_w: Int = 1, no_gradient_to_input: Flag = False, **options: Unpack[Options]) -> BlobReference:
        """FC(X, W, b) -> Y

        Y = X·Wᵀ + b. The axes of X from `axis` on make one row, and W is (outputs, inputs).

        - `axis` (1): The axes of X from this one on make one row.
        - `axis_w` (1): The axes of W from this one on make one row.
        - `no_gradient_to_input` (False): Whether to leave dX out, to save time.
        """
    def FCGradient(self, inputs: Names = ..., outputs: Outputs = None, *, axis: Int = 1, axis_w: Int = 1, no_gradient_to_input: Flag = False, **options: Unpack[Options]) -> Any:
        """FCGradient(X, W, dY) -> dW, db, [dX]

        dW = dYᵀ·X; db is the sum of the rows of dY; dX = dY·W.

        - `axis` (1): The axes of X from this one on make one row.
        - `axis_w` (1): The axes of W from this one on make one row.
        - `no_gradient_to_input` (False): Whether to leave dX out, to save time.
        """
    def FCTransposed(self, inputs: Names = ..., outputs: Outputs = None, *, axis: Int = 1, axis_w: Int = 1, no_gradient_to_input: Flag = False, **options: Unpack[Options]) -> BlobReference:
        """FCTransposed(X, W, b) -> Y

        Y = X·W + b: FC's own code, with a gemm that takes W as (inputs, outputs).

        - `axis` (1): The axes of X from this one on make one row.
        - `axis_w` (1): The axes of W from this one on make one row.
        - `no_gradient_to_input` (False): Whether to leave dX out, to save time.
        """
    def FCTransposedGradient(self, inputs: Names = ..., outputs: Outputs = None, *, axis: Int = 1, axis_w: Int = 1, no_gradient_to_input: Flag = False, **options: Unpack[Options]) -> Any:
        """FCTransposedGradient(X, W, dY) -> dW, db, [dX]

        dW = Xᵀ·dY; db is the sum of the rows of dY; dX = dY·Wᵀ.

        - `axis` (1): The axes of X from this one on make one row.
        - `axis_w` (1): The axes of W from this one on make one row.
        - `no_gradient_to_input` (False): Whether to leave dX out, to save time.
        """
    def Flatten(self, inputs: Names = ..., outputs: Outputs = None, *, axis: Int = 1, **options: Unpack[Options]) -> BlobReference:
        """Flatten(X: tensor) -> Y: tensor

        X as a matrix: the axes before `axis` make the rows, and the rest the columns.

        - `axis` (1): The axes from this one on make one row.
        """
    def FlattenToVec(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """FlattenToVec(X: tensor) -> Y: tensor

        X as a vector.
        """
    def Gather(self, inputs: Names = ..., outputs: Outputs = None, *, axis: Int = 0, wrap_indices: Flag = ..., dense_gradient: Flag = False, match_outer: object = ..., **options: Unpack[Options]) -> BlobReference:
        """Gather(data: tensor, indices: label) -> Y: tensor

        Y = data[indices]. The axes of `indices` take the place of `axis`.

        - `axis` (0): The axis of `data` that the indices count along.
        - `wrap_indices`: Whether -1 is the last place. Unless given, it is on axis 0 only.
        - `dense_gradient` (False): Set it for real Caffe2. Here the gradient is always dense.
        """
    def GaussianFill(self, inputs: Names = ..., outputs: Outputs = None, *, shape: Ints = ..., extra_shape: Ints = ..., mean: Float = 0.0, std: Float = 1.0, input_as_shape: object = ..., **options: Unpack[Options]) -> BlobReference:
        """GaussianFill([like: tensor]) -> Y

        Normal draws with the given `mean` and `std`.

        - `shape`: The dims of Y. They cannot be given together with an input.
        - `extra_shape`: More dims, after those of the input, which it needs.
        - `mean` (0.0): The mean of the draws.
        - `std` (1.0): Their deviation. It must be 0 or more.
        """
    def Gelu(self, inputs: Names = ..., outputs: Outputs = None, *, fast_gelu: Flag = False, **options: Unpack[Options]) -> BlobReference:
        """Gelu(X) -> Y

        Y = X times the chance that a normal draw is below X: a smooth Relu.

        - `fast_gelu` (False): Use GPT-2's tanh form, which is within 0.0005 and faster.
        """
    def GeluGradient(self, inputs: Names = ..., outputs: Outputs = None, *, fast_gelu: Flag = False, **options: Unpack[Options]) -> BlobReference:
        """GeluGradient(dY, X) -> dX

        dX = dY times the derivative of Gelu.

        - `fast_gelu` (False): Use GPT-2's tanh form, which is within 0.0005 and faster.
        """
    def GivenTensorBoolFill(self, inputs: Names = ..., outputs: Outputs = None, *, shape: Ints = ..., extra_shape: Ints = ..., values: Ints = ..., dtype: Int = ..., input_as_shape: object = ..., **options: Unpack[Options]) -> BlobReference:
        """GivenTensorBoolFill([like: tensor]) -> Y

        The elements are `values`, in row-major order. Published weights are stored this way.

        - `shape`: The dims of Y. They cannot be given together with an input.
        - `extra_shape`: More dims, after those of the input, which it needs.
        - `values`: Required: one value for each element.
        - `dtype`: The type of Y, as one of `core.DataType`.
        """
    def GivenTensorDoubleFill(self, inputs: Names = ..., outputs: Outputs = None, *, shape: Ints = ..., extra_shape: Ints = ..., values: Floats = ..., dtype: Int = ..., input_as_shape: object = ..., **options: Unpack[Options]) -> BlobReference:
        """GivenTensorDoubleFill([like: tensor]) -> Y

        The elements are `values`, in row-major order. Published weights are stored this way.

        - `shape`: The dims of Y. They cannot be given together with an input.
        - `extra_shape`: More dims, after those of the input, which it needs.
        - `values`: Required: one value for each element.
        - `dtype`: The type of Y, as one of `core.DataType`.
        """
    def GivenTensorFill(self, inputs: Names = ..., outputs: Outputs = None, *, shape: Ints = ..., extra_shape: Ints = ..., values: Floats = ..., dtype: Int = ..., input_as_shape: object = ..., **options: Unpack[Options]) -> BlobReference:
        """GivenTensorFill([like: tensor]) -> Y

        The elements are `values`, in row-major order. Published weights are stored this way.

        - `shape`: The dims of Y. They cannot be given together with an input.
        - `extra_shape`: More dims, after those of the input, which it needs.
        - `values`: Required: one value for each element.
        - `dtype`: The type of Y, as one of `core.DataType`.
        """
    def GivenTensorInt16Fill(self, inputs: Names = ..., outputs: Outputs = None, *, shape: Ints = ..., extra_shape: Ints = ..., values: Ints = ..., dtype: Int = ..., input_as_shape: object = ..., **options: Unpack[Options]) -> BlobReference:
        """GivenTensorInt16Fill([like: tensor]) -> Y

        The elements are `values`, in row-major order. Published weights are stored this way.

        - `shape`: The dims of Y. They cannot be given together with an input.
        - `extra_shape`: More dims, after those of the input, which it needs.
        - `values`: Required: one value for each element.
        - `dtype`: The type of Y, as one of `core.DataType`.
        """
    def GivenTensorInt64Fill(self, inputs: Names = ..., outputs: Outputs = None, *, shape: Ints = ..., extra_shape: Ints = ..., values: Ints = ..., dtype: Int = ..., input_as_shape: object = ..., **options: Unpack[Options]) -> BlobReference:
        """GivenTensorInt64Fill([like: tensor]) -> Y

        The elements are `values`, in row-major order. Published weights are stored this way.

        - `shape`: The dims of Y. They cannot be given together with an input.
        - `extra_shape`: More dims, after those of the input, which it needs.
        - `values`: Required: one value for each element.
        - `dtype`: The type of Y, as one of `core.DataType`.
        """
    def GivenTensorIntFill(self, inputs: Names = ..., outputs: Outputs = None, *, shape: Ints = ..., extra_shape: Ints = ..., values: Ints = ..., dtype: Int = ..., input_as_shape: object = ..., **options: Unpack[Options]) -> BlobReference:
        """GivenTensorIntFill([like: tensor]) -> Y

        The elements are `values`, in row-major order. Published weights are stored this way.

        - `shape`: The dims of Y. They cannot be given together with an input.
        - `extra_shape`: More dims, after those of the input, which it needs.
        - `values`: Required: one value for each element.
        - `dtype`: The type of Y, as one of `core.DataType`.
        """
    def GivenTensorStringFill(self, inputs: Names = ..., outputs: Outputs = None, *, shape: Ints = ..., extra_shape: Ints = ..., values: Texts = ..., dtype: Int = ..., input_as_shape: object = ..., **options: Unpack[Options]) -> BlobReference:
        """GivenTensorStringFill([like: tensor]) -> Y

        The elements are `values`, in row-major order. Published weights are stored this way.

        - `shape`: The dims of Y. They cannot be given together with an input.
        - `extra_shape`: More dims, after those of the input, which it needs.
        - `values`: Required: one value for each element.
        - `dtype`: The type of Y, as one of `core.DataType`.
        """
    def LRN(self, inputs: Names = ..., outputs: Outputs = None, *, size: Int = ..., alpha: Float = 0.0, beta: Float = 0.0, bias: Float = 1.0, **options: Unpack[Options]) -> Any:
        """LRN(X) -> Y, [scale]

        Y = X / scale^beta, where scale = bias + alpha·(the mean of X² over `size` channels).

        - `size`: Required: how many neighbouring channels count. It must be odd. It must be 1 or
          more.
        - `alpha` (0.0): The weight of their mean square in the scale.
        - `beta` (0.0): The power of the scale by which X is divided.
        - `bias` (1.0): The scale where all of them are 0.
        """
    def LRNGradient(self, inputs: Names = ..., outputs: Outputs = None, *, size: Int = ..., alpha: Float = 0.0, beta: Float = 0.0, bias: Float = 1.0, **options: Unpack[Options]) -> BlobReference:
        """LRNGradient(X, Y, dY) -> dX

        X reaches the loss through its own Y, and through the scale of each of its neighbours.

        - `size`: Required: how many neighbouring channels count. It must be odd. It must be 1 or
          more.
        - `alpha` (0.0): The weight of their mean square in the scale.
        - `beta` (0.0): The power of the scale by which X is divided.
        - `bias` (1.0): The scale where all of them are 0.
        """
    def LabelCrossEntropy(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """LabelCrossEntropy(X, label: label) -> Y

        Y[i] = -log X[i, label[i]], where the rows of X are probabilities.
        """
    def LabelCrossEntropyGradient(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """LabelCrossEntropyGradient(X, label: label, dY) -> dX

        dX = -dY / X at each row's label, and 0 elsewhere.
        """
    def Largest(self, inputs: Names = ..., outputs: Outputs = None, *, k: Int = 1, axis: Int = -1, **options: Unpack[Options]) -> tuple[BlobReference, BlobReference]:
        """Largest(X) -> places, values

        The `k` largest values, from the top down, and their places. A later place wins a tie.

        - `k` (1): How many to find. It must be 1 or more.
        - `axis` (-1): The axis to search along.
        """
    def LayerNorm(self, inputs: Names = ..., outputs: Outputs = None, *, axis: Int = 1, epsilon: Float = 1e-05, elementwise_affine: Flag = False, **options: Unpack[Options]) -> tuple[BlobReference, BlobReference, BlobReference]:
        """LayerNorm(X, [gamma], [beta]) -> Y, mean, std

        Y = (X - mean) / std·gamma + beta, with each row's mean and std = √(variance + epsilon).

        - `axis` (1): The axes from this one on are normalised together, as one row.
        - `epsilon` (1e-05): Added to the variance, so that nothing is divided by 0. It must be 0
          or more.
        - `elementwise_affine` (False): Must be set exactly when gamma and beta are given.
        """
    def LayerNormGradient(self, inputs: Names = ..., outputs: Outputs = None, *, axis: Int = 1, epsilon: Float = 1e-05, elementwise_affine: Flag = False, **options: Unpack[Options]) -> Any:
        """LayerNormGradient(dY, Y, mean, std, X, [gamma]) -> dX, [dgamma], [dbeta]

        dX = (G - mean(G) - N·mean(G·N)) / std, where N is the normalised X and G = dY·gamma.

        - `axis` (1): The axes from this one on are normalised together, as one row.
        - `epsilon` (1e-05): Added to the variance, so that nothing is divided by 0. It must be 0
          or more.
        - `elementwise_affine` (False): Must be set exactly when gamma and beta are given.
        """
    def LeakyRelu(self, inputs: Names = ..., outputs: Outputs = None, *, alpha: Float = 0.01, **options: Unpack[Options]) -> BlobReference:
        """LeakyRelu(X) -> Y

        Y = X where X > 0, and alpha·X elsewhere.

        - `alpha` (0.01): The slope below 0.
        """
    def LeakyReluGradient(self, inputs: Names = ..., outputs: Outputs = None, *, alpha: Float = 0.01, **options: Unpack[Options]) -> BlobReference:
        """LeakyReluGradient(Y, dY) -> dX

        dX = dY times the derivative of LeakyRelu.

        - `alpha` (0.01): The slope below 0.
        """
    def LearningRate(self, inputs: Names = ..., outputs: Outputs = None, *, base_lr: Float = ..., policy: Text = ..., gamma: Float = ..., power: Float = ..., stepsize: Int = ..., stepvalues: Ints = ..., max_iter: Int = ..., **options: Unpack[Options]) -> BlobReference:
        """LearningRate(iter: counter) -> rate

        `base_lr` times a factor that depends on the counter i, by `policy`:

        | policy | factor |
        |---|---|
        | fixed | 1 |
        | step | gamma^(i // stepsize) |
        | multistep | gamma^(how many of `stepvalues` i has reached) |
        | exp | gamma^i |
        | inv | (1 + gamma·i)^-power |
        | poly | (1 - i / max_iter)^power |
        | sigmoid | 1 / (1 + exp(-gamma·(i - stepsize))) |

        - `base_lr`: Required: the rate that the policy's factor multiplies.
        - `policy`: Required. It needs the arguments in its formula. It must be "fixed", "step",
          "multistep", "exp", "inv", "poly" or "sigmoid".
        - `gamma`: How fast the rate changes.
        - `power`: The exponent, for inv and poly.
        - `stepsize`: The steps between drops (at least 1), or the sigmoid's middle.
        - `stepvalues`: The steps at which multistep drops.
        - `max_iter`: The step at which poly reaches 0. It is at least 1.
        """
    def Load(self, inputs: Names = ..., outputs: Outputs = None, *, db: Text = ..., db_type: Text = 'minidb', absolute_path: Flag = False, load_all: Flag = False, allow_incomplete: Flag = False, keep_device: Flag = False, source_blob_names: Texts = ..., **options: Unpack[Options]) -> Any:
        """Load() -> [blob…: object]

        Read the outputs from `db`, or with `load_all` all that it has. A bad file changes no blob.

        A tensor goes where its blob is now, or else to the operator's device.

        - `db`: Required: the file's name.
        - `db_type` ('minidb'): Its format. "lmdb" can be read, but not written.
        - `absolute_path` (False): Unless set, the name starts from the workspace's root folder.
        - `load_all` (False): Whether to load every blob in the file, under its own name.
        - `allow_incomplete` (False): Whether an output that the file lacks is passed over.
        - `keep_device` (False): Whether a tensor goes to the device that it was saved from.
        - `source_blob_names`: Each output's name in the file. Give this or `load_all`.
        """
    def Log(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """Log(X) -> Y

        Y = the natural logarithm of X.
        """
    def MSRAFill(self, inputs: Names = ..., outputs: Outputs = None, *, shape: Ints = ..., extra_shape: Ints = ..., input_as_shape: object = ..., **options: Unpack[Options]) -> BlobReference:
        """MSRAFill([like: tensor]) -> Y

        Normal with std √(2 / fan_out), where fan_out = size / shape[1].

        The 2 makes up for the half of its inputs that a Relu zeroes.

        - `shape`: The dims of Y. They cannot be given together with an input.
        - `extra_shape`: More dims, after those of the input, which it needs.
        """
    def MatMul(self, inputs: Names = ..., outputs: Outputs = None, *, trans_a: Flag = False, trans_b: Flag = False, axis_a: Int = 1, axis_b: Int = 1, **options: Unpack[Options]) -> BlobReference:
        """MatMul(A, B, [like]) -> Y

        Y = A·B, with either factor transposed. Y takes the shape of a third input, if given.

        - `trans_a` (False): Whether A is stored transposed.
        - `trans_b` (False): Whether B is stored transposed.
        - `axis_a` (1): The axes of A from this one on make one row.
        - `axis_b` (1): The axes of B from this one on make one row.
        """
    def Max(self, inputs: Names = ..., outputs: Outputs = None, *, convention: Text = 'caffe2', **options: Unpack[Options]) -> BlobReference:
        """Max(X…) -> Y

        Y = the greatest of the inputs, which have one shape. On a tie each gets the gradient.

        - `convention` ('caffe2'): With "caffe", only the first winner gets the gradient. It must
          be "caffe" or "caffe2".
        """
    def MaxGradient(self, inputs: Names = ..., outputs: Outputs = None, *, convention: Text = 'caffe2', **options: Unpack[Options]) -> Any:
        """MaxGradient(Y, dY, X…) -> dX…

        dX is dY where X won, and 0 elsewhere.

        - `convention` ('caffe2'): With "caffe", only the first winner gets the gradient. It must
          be "caffe" or "caffe2".
        """
    def MaxPool(self, inputs: Names = ..., outputs: Outputs = None, *, kernel: Int = ..., kernels: Ints = ..., kernel_h: Int = ..., kernel_w: Int = ..., stride: Int = 1, strides: Ints = ..., stride_h: Int = 1, stride_w: Int = 1, pad: Int = 0, pads: Ints = ..., pad_t: Int = 0, pad_l: Int = 0, pad_b: Int = 0, pad_r: Int = 0, legacy_pad: Int = 0, convention: Text = 'caffe2', global_pooling: Flag = False, dilation: object = ..., dilations: object = ..., dilation_h: object = ..., dilation_w: object = ..., **options: Unpack[Options]) -> BlobReference:
        """MaxPool(X) -> Y

        The largest value under each window. Padding is never chosen.

        - `kernel`: The window's size, which must be above each pad. It must be 0 or more.
        - `kernels`: [kernel_h, kernel_w]. Each must be 0 or more. Give this or `kernel`.
        - `kernel_h`, `kernel_w`: `kernel` for one axis or side. It must be 0 or more. Give this
          or `kernel` or `kernels`.
        - `stride` (1): How far the window moves at each step. It must be 1 or more.
        - `strides`: [stride_h, stride_w]. Each must be 1 or more. Give this or `stride`.
        - `stride_h`, `stride_w` (1): `stride` for one axis or side. It must be 1 or more. Give
          this or `stride` or `strides`.
        - `pad` (0): Rows and columns to put around the image. It must be 0 or more.
        - `pads`: [pad_t, pad_l, pad_b, pad_r]. Each must be 0 or more. Give this or `pad`.
        - `pad_t`, `pad_l`, `pad_b`, `pad_r` (0): `pad` for one axis or side. It must be 0 or
          more. Give this or `pad` or `pads`.
        - `legacy_pad` (0): 0 pads as given. 1 does not pad, and 2 pads so that the output is the
          input divided by the stride; both refuse pads. 3 is like 0, but rounds the output's size
          up. It must be 0, 1, 2 or 3.
        - `convention` ('caffe2'): With "caffe", a mean counts the padding, and only the first of
          tied maxima gets a gradient. It must be "caffe" or "caffe2".
        - `global_pooling` (False): Make the whole image one window. Without this, give a kernel.
        """
    def MaxPoolGradient(self, inputs: Names = ..., outputs: Outputs = None, *, kernel: Int = ..., kernels: Ints = ..., kernel_h: Int = ..., kernel_w: Int = ..., stride: Int = 1, strides: Ints = ..., stride_h: Int = 1, stride_w: Int = 1, pad: Int = 0, pads: Ints = ..., pad_t: Int = 0, pad_l: Int = 0, pad_b: Int = 0, pad_r: Int = 0, legacy_pad: Int = 0, convention: Text = 'caffe2', global_pooling: Flag = False, dilation: object = ..., dilations: object = ..., dilation_h: object = ..., dilation_w: object = ..., **options: Unpack[Options]) -> BlobReference:
        """MaxPoolGradient(X, Y, dY) -> dX

        Each window's gradient goes to its maximum.

        If several pixels tie, Caffe2 gives it in full to each, and Caffe to the first in row order.

        - `kernel`: The window's size, which must be above each pad. It must be 0 or more.
        - `kernels`: [kernel_h, kernel_w]. Each must be 0 or more. Give this or `kernel`.
        - `kernel_h`, `kernel_w`: `kernel` for one axis or side. It must be 0 or more. Give this
          or `kernel` or `kernels`.
        - `stride` (1): How far the window moves at each step. It must be 1 or more.
        - `strides`: [stride_h, stride_w]. Each must be 1 or more. Give this or `stride`.
        - `stride_h`, `stride_w` (1): `stride` for one axis or side. It must be 1 or more. Give
          this or `stride` or `strides`.
        - `pad` (0): Rows and columns to put around the image. It must be 0 or more.
        - `pads`: [pad_t, pad_l, pad_b, pad_r]. Each must be 0 or more. Give this or `pad`.
        - `pad_t`, `pad_l`, `pad_b`, `pad_r` (0): `pad` for one axis or side. It must be 0 or
          more. Give this or `pad` or `pads`.
        - `legacy_pad` (0): 0 pads as given. 1 does not pad, and 2 pads so that the output is the
          input divided by the stride; both refuse pads. 3 is like 0, but rounds the output's size
          up. It must be 0, 1, 2 or 3.
        - `convention` ('caffe2'): With "caffe", a mean counts the padding, and only the first of
          tied maxima gets a gradient. It must be "caffe" or "caffe2".
        - `global_pooling` (False): Make the whole image one window. Without this, give a kernel.
        """
    def MomentumSGDUpdate(self, inputs: Names = ..., outputs: Outputs = None, *, momentum: Float = 0.0, nesterov: Flag = False, **options: Unpack[Options]) -> tuple[BlobReference, BlobReference, BlobReference]:
        """MomentumSGDUpdate(gradient, velocity, rate: factor, param) -> step, velocity, param

        velocity = momentum·velocity + rate·gradient, and param -= step.

        The step is the new velocity. With `nesterov` it looks ahead: momentum·velocity + rate·gradient
        once more.

        - `momentum` (0.0): The share of the velocity that each step keeps.
        - `nesterov` (False): Whether the step looks ahead.
        """
    def Mul(self, inputs: Names = ..., outputs: Outputs = None, *, broadcast: Flag = False, axis: Int = -1, **options: Unpack[Options]) -> BlobReference:
        """Mul(A: number, B: number) -> Y: number

        Y = A·B element by element, broadcast as in Add.

        - `broadcast` (False): Whether B is fitted into A, whose shape Y then has.
        - `axis` (-1): With `broadcast`, the axis of A at which B's start. -1 lines up their ends.
        """
    def MulGradient(self, inputs: Names = ..., outputs: Outputs = None, *, broadcast: Flag = False, axis: Int = -1, **options: Unpack[Options]) -> tuple[BlobReference, BlobReference]:
        """MulGradient(dY, A, B) -> dA, dB

        dA = dY·B and dB = dY·A, each summed over the axes along which it was broadcast.

        - `broadcast` (False): Whether B is fitted into A, whose shape Y then has.
        - `axis` (-1): With `broadcast`, the axis of A at which B's start. -1 lines up their ends.
        """
    def Negative(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """Negative(X: number) -> Y: number

        Y = -X.
        """
    def NextBatch(self, inputs: Names = ..., outputs: Outputs = None, *, batch_size: Int = ..., scale: Float = 1.0, mean_values: Floats = ..., crop_size: Int = 0, random_crop: Flag = False, mirror: Flag = False, **options: Unpack[Options]) -> Any:
        """NextBatch(reader: object) -> batch…

        Stack a reader's next `batch_size` examples, as float32. The batch is made on the host.

        - `batch_size`: Required: how many examples to stack. It must be 1 or more.
        - `scale` (1.0): What the first output is multiplied by, last of all.
        - `mean_values`: What to subtract from each channel of the first output.
        - `crop_size` (0): The side of a square to cut from each image, if not 0. It must be 0 or
          more.
        - `random_crop` (False): Whether that square is anywhere, and not in the middle.
        - `mirror` (False): Whether to flip half of the images, chosen at random.
        """
    def OpenHDF5(self, inputs: Names = ..., outputs: Outputs = None, *, source: Text = ..., names: Texts = ..., shuffle: Flag = False, **options: Unpack[Options]) -> BlobReference:
        """OpenHDF5() -> reader: object

        Make a reader of the rows of some datasets in a list of HDF5 files, for NextBatch.

        - `source`: Required: the path of the database, or of the list of files.
        - `names`: Required: the datasets to read.
        - `shuffle` (False): Whether each pass through the data is in a new random order.
        """
    def OpenImageList(self, inputs: Names = ..., outputs: Outputs = None, *, source: Text = ..., mean_file: Text = ..., root: Text = '', color: Flag = True, size: Ints = ..., shuffle: Flag = False, random_skip: Int = 0, **options: Unpack[Options]) -> BlobReference:
        """OpenImageList() -> reader: object

        Make a reader of the images and labels that a text file lists, for NextBatch.

        - `source`: Required: the path of the database, or of the list of files.
        - `mean_file`: A .binaryproto of an image to subtract from each.
        - `root` (''): What to put in front of each listed path.
        - `color` (True): Whether to decode to three channels, and not one.
        - `size`: A height and a width to resize each image to.
        - `shuffle` (False): Whether each pass through the data is in a new random order.
        - `random_skip` (0): Start by skipping a random number of images, below this. It must be 0
          or more.
        """
    def OpenLMDB(self, inputs: Names = ..., outputs: Outputs = None, *, source: Text = ..., mean_file: Text = ..., color: Flag = ..., **options: Unpack[Options]) -> BlobReference:
        """OpenLMDB() -> reader: object

        Make a reader of the images and labels in an LMDB, for NextBatch.

        - `source`: Required: the path of the database, or of the list of files.
        - `mean_file`: A .binaryproto of an image to subtract from each.
        - `color`: Decode to three channels or one. By default, as stored.
        """
    def PRelu(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """PRelu(X, slope) -> Y

        A LeakyRelu whose slope is learned: one for each channel, or one for all.
        """
    def PReluGradient(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> tuple[BlobReference, BlobReference]:
        """PReluGradient(Y, dY, X, slope) -> dX, dslope

        dX = dY where X > 0, and slope·dY elsewhere; dslope sums dY·X where X < 0.
        """
    def PositiveUnitballFill(self, inputs: Names = ..., outputs: Outputs = None, *, shape: Ints = ..., extra_shape: Ints = ..., input_as_shape: object = ..., **options: Unpack[Options]) -> BlobReference:
        """PositiveUnitballFill([like: tensor]) -> Y

        Positive random numbers that add up to 1 for each index of the first axis.

        - `shape`: The dims of Y. They cannot be given together with an input.
        - `extra_shape`: More dims, after those of the input, which it needs.
        """
    def Power(self, inputs: Names = ..., outputs: Outputs = None, *, power: Float = 1.0, scale: Float = 1.0, shift: Float = 0.0, **options: Unpack[Options]) -> BlobReference:
        """Power(X) -> Y

        Y = (scale·X + shift) to the `power`.

        - `power` (1.0): The exponent.
        - `scale` (1.0): What X is multiplied by first.
        - `shift` (0.0): What is added to that.
        """
    def PowerGradient(self, inputs: Names = ..., outputs: Outputs = None, *, power: Float = 1.0, scale: Float = 1.0, shift: Float = 0.0, **options: Unpack[Options]) -> BlobReference:
        """PowerGradient(X, dY) -> dX

        dX = dY times the derivative of Power.

        - `power` (1.0): The exponent.
        - `scale` (1.0): What X is multiplied by first.
        - `shift` (0.0): What is added to that.
        """
    def Print(self, inputs: Names = ..., outputs: Outputs = None, *, to_file: Flag = False, limit: Int = 1000, every_n: Int = 1, **options: Unpack[Options]) -> None:
        """Print(X: object) -> nothing

        Show the first `limit` elements of X on every nth run; with `to_file`, add them to X.log.

        - `to_file` (False): Whether to add a line to a file in the workspace's root folder.
        - `limit` (1000): The most elements to show. 0 shows them all.
        - `every_n` (1): The number of runs from one report to the next.
        """
    def PriorBox(self, inputs: Names = ..., outputs: Outputs = None, *, sizes: Floats = ..., variances: Floats = ..., image: Floats = ..., steps: Floats = ..., offset: Float = 0.5, clip: Flag = False, **options: Unpack[Options]) -> BlobReference:
        """PriorBox(features, image) -> priors

        Boxes around each position of a feature map. The output's second row has their variances.

        - `sizes`: The width and the height of each box, in pixels. Each must be 0 or more.
        - `variances`: The four factors for a box's offsets.
        - `image`: The image's width and height. 0 means the input's. Each must be 0 or more.
        - `steps`: The pixels across and down to the next position, or 0 to fit.
        - `offset` (0.5): Where in its step a box's centre lies.
        - `clip` (False): Whether boxes are cut off at the image's edges.
        """
    def PythonGradient(self, inputs: Names = ..., outputs: Outputs = None, *, token: Text = ..., grad_token: Text = ..., pass_workspace: Flag = False, grad_output_indices: Ints = ..., grad_input_indices: Ints = ..., **options: Unpack[Options]) -> Any:
        """PythonGradient([blob…: tensor]) -> [blob…: tensor]

        Call the `grad_f` that was given to `net.Python`.

        - `token`: Required: stands for `f`. `net.Python` makes it.
        - `grad_token`: Stands for `grad_f`. Without it there is no gradient.
        - `pass_workspace` (False): Whether the functions get the workspace as a third argument.
        - `grad_output_indices`: The outputs whose gradients `grad_f` gets, if not all.
        - `grad_input_indices`: The inputs whose gradients it writes, if not all.
        """
    def PythonLayer(self, inputs: Names = ..., outputs: Outputs = None, *, token: Text = ..., propagate_down: Ints = ..., **options: Unpack[Options]) -> Any:
        """PythonLayer([blob…]) -> [blob…]

        Call `reshape` and `forward` of a Caffe Python layer, on its bottoms and parameters.

        - `token`: Stands for the layer's object, which must be in this process.
        - `propagate_down`: For each input, whether its gradient is wanted.
        """
    def PythonLayerGradient(self, inputs: Names = ..., outputs: Outputs = None, *, token: Text = ..., propagate_down: Ints = ..., **options: Unpack[Options]) -> Any:
        """PythonLayerGradient([blob…]) -> [blob…]

        Call `backward` of a Caffe Python layer, which still has the values of its last run.

        - `token`: Stands for the layer's object, which must be in this process.
        - `propagate_down`: For each input, whether its gradient is wanted.
        """
    def RMSPropUpdate(self, inputs: Names = ..., outputs: Outputs = None, *, decay: Float = 0.99, epsilon: Float = 1e-08, **options: Unpack[Options]) -> tuple[BlobReference, BlobReference]:
        """RMSPropUpdate(param, mean_square, grad, lr) -> param, mean_square

        param += lr·grad / (√mean_square + epsilon), once grad² is in the mean. lr is negative.

        - `decay` (0.99): The share of the squares so far that each step keeps.
        - `epsilon` (1e-08): Added to the divisor, so that nothing is divided by 0.
        """
    def ReduceMean(self, inputs: Names = ..., outputs: Outputs = None, *, axes: Ints = ..., keepdims: Flag = True, **options: Unpack[Options]) -> BlobReference:
        """ReduceMean(X) -> Y

        The mean of X along `axes`. The mean of nothing is 0.

        - `axes`: The axes to reduce. Without any, all are.
        - `keepdims` (True): Whether a reduced axis stays, with length 1.
        """
    def ReduceMeanGradient(self, inputs: Names = ..., outputs: Outputs = None, *, axes: Ints = ..., keepdims: Flag = True, **options: Unpack[Options]) -> BlobReference:
        """ReduceMeanGradient(dY, X, Y) -> dX

        dX is dY, repeated along the reduced axes. For a mean it is divided by their size.

        - `axes`: The axes to reduce. Without any, all are.
        - `keepdims` (True): Whether a reduced axis stays, with length 1.
        """
    def ReduceSum(self, inputs: Names = ..., outputs: Outputs = None, *, axes: Ints = ..., keepdims: Flag = True, **options: Unpack[Options]) -> BlobReference:
        """ReduceSum(X: number) -> Y: number

        The sum of X along `axes`.

        - `axes`: The axes to reduce. Without any, all are.
        - `keepdims` (True): Whether a reduced axis stays, with length 1.
        """
    def ReduceSumGradient(self, inputs: Names = ..., outputs: Outputs = None, *, axes: Ints = ..., keepdims: Flag = True, **options: Unpack[Options]) -> BlobReference:
        """ReduceSumGradient(dY, X, Y) -> dX

        dX is dY, repeated along the reduced axes. For a mean it is divided by their size.

        - `axes`: The axes to reduce. Without any, all are.
        - `keepdims` (True): Whether a reduced axis stays, with length 1.
        """
    def Relu(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """Relu(X) -> Y

        Y = max(X, 0).
        """
    def ReluGradient(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """ReluGradient(Y, dY) -> dX

        dX = dY where Y > 0, and 0 elsewhere.
        """
    def Reshape(self, inputs: Names = ..., outputs: Outputs = None, *, shape: Ints = ..., axis: Int = 0, num_axes: Int = -1, **options: Unpack[Options]) -> tuple[BlobReference, BlobReference]:
        """Reshape(X: tensor, [shape: dims]) -> Y: tensor, old_shape: dims

        X with the dims `shape`, in which 0 keeps a size and -1 takes what is left.

        - `shape`: The new dims, unless the second input gives them.
        - `axis` (0): The first axis that they replace.
        - `num_axes` (-1): How many axes they replace. -1 means all the rest.
        """
    def ResizeLike(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """ResizeLike(X: tensor, like: tensor) -> Y: tensor

        X with the dims of another tensor of the same size.
        """
    def Save(self, inputs: Names = ..., outputs: Outputs = None, *, db: Text = ..., db_type: Text = 'minidb', absolute_path: Flag = False, chunk_size: Int = -1, **options: Unpack[Options]) -> None:
        """Save(blob…: object) -> nothing

        Write the inputs to the minidb `db`, whole or not at all.

        - `db`: Required: the file's name.
        - `db_type` ('minidb'): Its format. "lmdb" can be read, but not written.
        - `absolute_path` (False): Unless set, the name starts from the workspace's root folder.
        - `chunk_size` (-1): Elements to a record. Below 1, it is a million.
        """
    def Scale(self, inputs: Names = ..., outputs: Outputs = None, *, scale: Float = 1.0, **options: Unpack[Options]) -> BlobReference:
        """Scale(X) -> Y

        Y = scale·X.

        - `scale` (1.0): The factor.
        """
    def Sigmoid(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """Sigmoid(X) -> Y

        Y = 1 / (1 + exp(-X)).
        """
    def SigmoidCrossEntropy(self, inputs: Names = ..., outputs: Outputs = None, *, normalization: Text = 'batch_size', ignore_label: Int = ..., **options: Unpack[Options]) -> BlobReference:
        """SigmoidCrossEntropy(X, targets) -> loss

        loss = -Σ t·log(p) + (1 - t)·log(1 - p), normalised, with p = sigmoid(X). t is constant.

        - `normalization` ('batch_size'): What the sum is divided by: the weight of the labels
          that count, the number of labels, the number of rows, or nothing. It must be "valid",
          "full", "batch_size" or "none".
        - `ignore_label`: A label whose samples are left out.
        """
    def SigmoidCrossEntropyGradient(self, inputs: Names = ..., outputs: Outputs = None, *, normalization: Text = 'batch_size', ignore_label: Int = ..., **options: Unpack[Options]) -> BlobReference:
        """SigmoidCrossEntropyGradient(X, targets, dloss) -> dX

        dX = (sigmoid(X) - targets)·dloss, over the same divisor.

        - `normalization` ('batch_size'): What the sum is divided by: the weight of the labels
          that count, the number of labels, the number of rows, or nothing. It must be "valid",
          "full", "batch_size" or "none".
        - `ignore_label`: A label whose samples are left out.
        """
    def SigmoidGradient(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """SigmoidGradient(Y, dY) -> dX

        dX = dY·Y·(1 - Y).
        """
    def Softmax(self, inputs: Names = ..., outputs: Outputs = None, *, axis: Int = 1, convention: Text = 'caffe2', **options: Unpack[Options]) -> BlobReference:
        """Softmax(X) -> Y

        Y = exp(X) / the sum of exp(X) over the classes: scores become probabilities.

        - `axis` (1): The axes from this one on make up the classes.
        - `convention` ('caffe2'): With "caffe", the classes are that axis alone, so that each
          pixel can have a label. It must be "caffe" or "caffe2".
        """
    def SoftmaxGradient(self, inputs: Names = ..., outputs: Outputs = None, *, axis: Int = 1, convention: Text = 'caffe2', **options: Unpack[Options]) -> BlobReference:
        """SoftmaxGradient(Y, dY) -> dX

        dX = Y·(dY - the sum of Y·dY over the classes).

        - `axis` (1): The axes from this one on make up the classes.
        - `convention` ('caffe2'): With "caffe", the classes are that axis alone, so that each
          pixel can have a label. It must be "caffe" or "caffe2".
        """
    def SoftmaxWithLoss(self, inputs: Names = ..., outputs: Outputs = None, *, axis: Int = 1, convention: Text = 'caffe2', scale: Float = 1.0, ignore_label: Int = ..., normalization: Text = 'valid', average_by_batch_size: Flag = False, label_prob: object = ..., **options: Unpack[Options]) -> tuple[BlobReference, BlobReference]:
        """SoftmaxWithLoss(X, label: label, [weight]) -> P, loss

        P = softmax(X), and loss = the mean of -log P at each sample's label.

        Doing both in one operator keeps the logarithm finite however wrong the scores are.

        - `axis` (1): The axes from this one on make up the classes.
        - `convention` ('caffe2'): With "caffe", the classes are that axis alone, so that each
          pixel can have a label. It must be "caffe" or "caffe2".
        - `scale` (1.0): What the loss is multiplied by.
        - `ignore_label`: A label whose samples are left out.
        - `normalization` ('valid'): What the sum is divided by: the weight of the labels that
          count, the number of labels, the number of rows, or nothing. It must be "valid", "full",
          "batch_size" or "none". Give this or `average_by_batch_size`.
        - `average_by_batch_size` (False): Caffe2's way to say normalization="batch_size".
        """
    def SoftmaxWithLossGradient(self, inputs: Names = ..., outputs: Outputs = None, *, axis: Int = 1, convention: Text = 'caffe2', scale: Float = 1.0, ignore_label: Int = ..., normalization: Text = 'valid', average_by_batch_size: Flag = False, label_prob: object = ..., **options: Unpack[Options]) -> BlobReference:
        """SoftmaxWithLossGradient(X, label: label, [weight], P, dloss) -> dX

        dX = P with 1 taken off at each label, scaled as the loss was, and by dloss.

        - `axis` (1): The axes from this one on make up the classes.
        - `convention` ('caffe2'): With "caffe", the classes are that axis alone, so that each
          pixel can have a label. It must be "caffe" or "caffe2".
        - `scale` (1.0): What the loss is multiplied by.
        - `ignore_label`: A label whose samples are left out.
        - `normalization` ('valid'): What the sum is divided by: the weight of the labels that
          count, the number of labels, the number of rows, or nothing. It must be "valid", "full",
          "batch_size" or "none". Give this or `average_by_batch_size`.
        - `average_by_batch_size` (False): Caffe2's way to say normalization="batch_size".
        """
    def Softplus(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """Softplus(X) -> Y

        Y = log(1 + exp(X)): a smooth Relu.
        """
    def SoftplusGradient(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """SoftplusGradient(Y, dY) -> dX

        dX = dY times the derivative of Softplus.
        """
    def SparseGaussianFill(self, inputs: Names = ..., outputs: Outputs = None, *, shape: Ints = ..., extra_shape: Ints = ..., density: Float = 1.0, mean: Float = 0.0, std: Float = 1.0, input_as_shape: object = ..., **options: Unpack[Options]) -> BlobReference:
        """SparseGaussianFill([like: tensor]) -> Y

        Normal draws, each of which is kept with the probability `density` and is otherwise 0.

        - `shape`: The dims of Y. They cannot be given together with an input.
        - `extra_shape`: More dims, after those of the input, which it needs.
        - `density` (1.0): The share that is not 0.
        - `mean` (0.0): The mean of the draws.
        - `std` (1.0): Their deviation. It must be 0 or more.
        """
    def SparseToDense(self, inputs: Names = ..., outputs: Outputs = None, *, axis: Int = 0, wrap_indices: Flag = ..., dense_gradient: Flag = False, **options: Unpack[Options]) -> BlobReference:
        """SparseToDense(indices: label, dY, data) -> dX

        Zeros in the shape of `data`, with each row of dY added at the place that its index names.

        - `axis` (0): The axis of `data` that the indices count along.
        - `wrap_indices`: Whether -1 is the last place. Unless given, it is on axis 0 only.
        - `dense_gradient` (False): Set it for real Caffe2. Here the gradient is always dense.
        """
    def SpatialBN(self, inputs: Names = ..., outputs: Outputs = None, *, is_test: Flag = ..., epsilon: Float = 1e-05, momentum: Float = 0.9, num_batches: object = ..., **options: Unpack[Options]) -> Any:
        """SpatialBN(X, scale, bias, mean, variance) -> Y, [mean], [variance], [saved_mean], [saved_inv_std]

        Y = scale·(X - mean) / √(variance + epsilon) + bias, for each channel.

        Training uses the batch's statistics, and moves the running ones 1 - `momentum` of the way
        towards them. `is_test` uses the running ones.

        - `is_test`: Required: whether to use the stored statistics and leave them alone.
        - `epsilon` (1e-05): Added to the variance, so that nothing is divided by 0.
        - `momentum` (0.9): The share of the stored statistics that a training step keeps.
        """
    def SpatialBNGradient(self, inputs: Names = ..., outputs: Outputs = None, *, is_test: Flag = ..., epsilon: Float = 1e-05, momentum: Float = 0.9, num_batches: object = ..., **options: Unpack[Options]) -> tuple[BlobReference, BlobReference, BlobReference]:
        """SpatialBNGradient(X, scale, dY, mean, inv_std) -> dX, dscale, dbias

        The gradients of SpatialBN. With `is_test`, the last input is the running variance.

        - `is_test`: Required: whether to use the stored statistics and leave them alone.
        - `epsilon` (1e-05): Added to the variance, so that nothing is divided by 0.
        - `momentum` (0.9): The share of the stored statistics that a training step keeps.
        """
    def Split(self, inputs: Names = ..., outputs: Outputs = None, *, axis: Int = 1, add_axis: Flag = False, split: Ints = ..., points: Ints = ..., **options: Unpack[Options]) -> Any:
        """Split(X: tensor, [sizes: dims]) -> Y…: tensor

        Cut X along `axis`: into the lengths `split`, at the places `points`, or equally.

        - `axis` (1): The axis along which the parts follow one another.
        - `add_axis` (False): Whether only the whole has that axis, so that the parts are stacked.
        - `split`: The length of each part. A second input may give these instead.
        - `points`: The places at which to cut. Give this or `split`.
        """
    def Sqrt(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """Sqrt(X) -> Y

        Y = √X.
        """
    def SquaredL2Distance(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """SquaredL2Distance(A, B) -> Y

        Y[i] = ½·|A[i] - B[i]|², for each row i. The half cancels in the gradient.
        """
    def SquaredL2DistanceGradient(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> tuple[BlobReference, BlobReference]:
        """SquaredL2DistanceGradient(A, B, dY) -> dA, dB

        dA[i] = dY[i]·(A[i] - B[i]), and dB = -dA.
        """
    def StopGradient(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """StopGradient(X: tensor) -> Y: tensor

        Y = X, but the backward pass treats Y as a constant.
        """
    def Sub(self, inputs: Names = ..., outputs: Outputs = None, *, broadcast: Flag = False, axis: Int = -1, **options: Unpack[Options]) -> BlobReference:
        """Sub(A: number, B: number) -> Y: number

        Y = A - B, broadcast as in Add.

        - `broadcast` (False): Whether B is fitted into A, whose shape Y then has.
        - `axis` (-1): With `broadcast`, the axis of A at which B's start. -1 lines up their ends.
        """
    def SubGradient(self, inputs: Names = ..., outputs: Outputs = None, *, broadcast: Flag = False, axis: Int = -1, **options: Unpack[Options]) -> tuple[BlobReference, BlobReference]:
        """SubGradient(dY, A, B) -> dA, dB

        dA = dY and dB = -dY, each summed over the axes along which it was broadcast.

        - `broadcast` (False): Whether B is fitted into A, whose shape Y then has.
        - `axis` (-1): With `broadcast`, the axis of A at which B's start. -1 lines up their ends.
        """
    def Sum(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """Sum(X…) -> Y

        Y = the sum of any number of tensors of one shape.
        """
    def Summarize(self, inputs: Names = ..., outputs: Outputs = None, *, to_file: Flag = False, **options: Unpack[Options]) -> Any:
        """Summarize(X: object) -> [summary]

        The min, max, mean and standard deviation of X; with `to_file`, added to X.summary.

        - `to_file` (False): Whether to add a line to a file in the workspace's root folder.
        """
    def Tanh(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """Tanh(X) -> Y

        Y = tanh(X).
        """
    def TanhGradient(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """TanhGradient(Y, dY) -> dX

        dX = dY·(1 - Y²).
        """
    def Threshold(self, inputs: Names = ..., outputs: Outputs = None, *, threshold: Float = 0.0, **options: Unpack[Options]) -> BlobReference:
        """Threshold(X) -> Y

        Y = 1 where X > threshold, and 0 elsewhere.

        - `threshold` (0.0): Where Y steps up.
        """
    def ThresholdGradient(self, inputs: Names = ..., outputs: Outputs = None, *, threshold: Float = 0.0, **options: Unpack[Options]) -> BlobReference:
        """ThresholdGradient(Y, dY) -> dX

        dX = dY times the derivative of Threshold.

        - `threshold` (0.0): Where Y steps up.
        """
    def Tile(self, inputs: Names = ..., outputs: Outputs = None, *, tiles: Int = ..., axis: Int = ..., **options: Unpack[Options]) -> BlobReference:
        """Tile(X: tensor, [tiles: dims], [axis: dims]) -> Y: tensor

        `tiles` copies of X, one after another along `axis`.

        - `tiles`: How many copies there are. An input may give it instead. It must be 0 or more.
        - `axis`: The axis that grows. An input may give it instead.
        """
    def TileGradient(self, inputs: Names = ..., outputs: Outputs = None, *, tiles: Int = ..., axis: Int = ..., **options: Unpack[Options]) -> BlobReference:
        """TileGradient(dY, [tiles: dims], [axis: dims]) -> dX

        dX is the sum of the gradients of the copies.

        - `tiles`: How many copies there are. An input may give it instead. It must be 0 or more.
        - `axis`: The axis that grows. An input may give it instead.
        """
    def TotalLoss(self, inputs: Names = ..., outputs: Outputs = None, *, weights: Floats = ..., **options: Unpack[Options]) -> BlobReference:
        """TotalLoss([loss…]) -> total

        total = the sum of all elements of each input, times its weight. It is for reports only.

        - `weights`: Required: one weight for each input.
        """
    def Transpose(self, inputs: Names = ..., outputs: Outputs = None, *, axes: Ints = ..., **options: Unpack[Options]) -> BlobReference:
        """Transpose(X: tensor) -> Y: tensor

        X with its axes in the order `axes`, or else reversed.

        - `axes`: The axis of X that goes in each place. It names each once.
        """
    def UniformFill(self, inputs: Names = ..., outputs: Outputs = None, *, shape: Ints = ..., extra_shape: Ints = ..., min: Float = 0.0, max: Float = 1.0, input_as_shape: object = ..., **options: Unpack[Options]) -> BlobReference:
        """UniformFill([like: tensor]) -> Y

        Draws that are spread evenly from `min` to `max`.

        - `shape`: The dims of Y. They cannot be given together with an input.
        - `extra_shape`: More dims, after those of the input, which it needs.
        - `min` (0.0): The least value.
        - `max` (1.0): The greatest: not below min.
        """
    def WeightDecay(self, inputs: Names = ..., outputs: Outputs = None, *, decay: Float = ..., norm: Text = 'L2', **options: Unpack[Options]) -> BlobReference:
        """WeightDecay(grad, param) -> grad

        grad += decay·param, or with `norm="L1"` decay·sign(param): the gradient of a penalty.

        - `decay`: Required: the weight of the penalty.
        - `norm` ('L2'): Whether squares or absolute values are penalised. It must be "L1" or
          "L2".
        """
    def WeightedSum(self, inputs: Names = ..., outputs: Outputs = None, *, grad_on_w: Flag = False, **options: Unpack[Options]) -> BlobReference:
        """WeightedSum(X…, weight…: factor) -> Y

        Y = w₀·X₀ + w₁·X₁ + …, from the inputs X₀, w₀, X₁, w₁, …

        Plain gradient descent is WeightedSum(param, 1, gradient, -rate) -> param.

        - `grad_on_w` (False): Whether the weights get gradients too.
        """
    def WeightedSumGradient(self, inputs: Names = ..., outputs: Outputs = None, *, grad_on_w: Flag = False, **options: Unpack[Options]) -> Any:
        """WeightedSumGradient(dY, X…, weight…: factor) -> dX…

        dXᵢ = wᵢ·dY, and dwᵢ is the dot product of Xᵢ and dY.

        - `grad_on_w` (False): Whether the weights get gradients too.
        """
    def XavierFill(self, inputs: Names = ..., outputs: Outputs = None, *, shape: Ints = ..., extra_shape: Ints = ..., input_as_shape: object = ..., **options: Unpack[Options]) -> BlobReference:
        """XavierFill([like: tensor]) -> Y

        Uniform within ±√(3 / fan_in), where fan_in = size / shape[0].

        The variance is then 1 / fan_in, so a layer's outputs start about as large as its inputs.

        - `shape`: The dims of Y. They cannot be given together with an input.
        - `extra_shape`: More dims, after those of the input, which it needs.
        """

class NetOperators(Operators):
    def Iter(self, inputs: Names = ..., outputs: Outputs = None, **options: Unpack[Options]) -> BlobReference:
        """Iter(iter: counter) -> iter: counter

        Add 1 to a counter, in place.
        """
    def TensorProtosDBInput(self, inputs: Names = ..., outputs: Outputs = None, *, batch_size: Int = 0, **options: Unpack[Options]) -> Any:
        """TensorProtosDBInput(reader: object) -> batch…: tensor

        Read `batch_size` records of `TensorProtos`, and stack the nth tensor of each in output n.

        The reader starts again at the end.

        - `batch_size` (0): Records to a run. Below 1, one is read and not stacked.
        """
