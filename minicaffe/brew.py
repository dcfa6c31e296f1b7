"""Layers. Each function adds a layer's operator to a model's net, and its parameters to the rest.

Keywords that a function does not name, such as `stride` and `pad`, become the operator's arguments.
A parameter is named after the layer's output: "conv1_w" and "conv1_b" for "conv1".
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from minicaffe._support.names import BlobName, text
from minicaffe.core import BlobReference, ScopedBlobReference
from minicaffe.errors import NetError, quote
from minicaffe.model_helper import Initializer, ModelHelper
from minicaffe.schema import SCHEMAS

__all__ = [
    "fc",
    "conv",
    "conv_transpose",
    "max_pool",
    "average_pool",
    "relu",
    "tanh",
    "softmax",
    "dropout",
    "lrn",
    "spatial_bn",
    "layer_norm",
    "concat",
    "sum",
    "accuracy",
    "iter",
    "db_input",
]


def _constant(value: float) -> Initializer:
    return "ConstantFill", {"value": float(value)}


_XAVIER: Initializer = ("XavierFill", {})
_ZEROS = _constant(0)


def _add(
    model: ModelHelper, op_type: str, inputs: Any, outputs: Any, **arguments: Any
) -> BlobReference:
    """Add an operator with those of the model's defaults that it takes. Return its first output."""
    known = [*SCHEMAS.Get(op_type).args, "order", "device_option"]
    defaults = {name: value for name, value in model.arg_scope.items() if name in known}
    result = getattr(model.net, op_type)(inputs, outputs, **{**defaults, **arguments})
    first: BlobReference = result[0] if isinstance(result, tuple) else result
    return first


def _hidden(blob_out: BlobName, suffix: str) -> BlobName:
    """Name an output that only the backward pass has a use for."""
    name = f"_{text(blob_out)}{suffix}"
    return BlobReference(name) if isinstance(blob_out, BlobReference) else name


def fc(
    model: ModelHelper,
    blob_in: BlobName,
    blob_out: BlobName,
    dim_in: int,
    dim_out: int,
    weight_init: Initializer | None = None,
    bias_init: Initializer | None = None,
    **arguments: Any,
) -> BlobReference:
    """A fully connected layer from `dim_in` values to `dim_out`."""
    out = ScopedBlobReference(blob_out)
    w = model.create_param(out + "_w", [dim_out, dim_in], weight_init or _XAVIER)
    b = model.create_param(out + "_b", [dim_out], bias_init or _ZEROS, "bias")
    return _add(model, "FC", [blob_in, w, b], out, **arguments)


def conv(
    model: ModelHelper,
    blob_in: BlobName,
    blob_out: BlobName,
    dim_in: int,
    dim_out: int,
    kernel: int | Sequence[int],
    weight_init: Initializer | None = None,
    bias_init: Initializer | None = None,
    group: int = 1,
    no_bias: bool = False,
    **arguments: Any,
) -> BlobReference:
    """A convolution from `dim_in` channels to `dim_out`. `kernel` is a size, or (height, width)."""
    out = ScopedBlobReference(blob_out)
    if group < 1 or dim_in % group:
        raise NetError(f"In {quote(out)}, group={group} does not divide dim_in={dim_in}.")
    kernels = list(kernel) if isinstance(kernel, Sequence) else [kernel, kernel]
    shape = [dim_out, dim_in // group, *kernels]
    inputs = [blob_in, model.create_param(out + "_w", shape, weight_init or _XAVIER)]
    if not no_bias:
        inputs.append(model.create_param(out + "_b", [dim_out], bias_init or _ZEROS, "bias"))
    arguments["kernels" if isinstance(kernel, Sequence) else "kernel"] = kernel
    return _add(model, "Conv", inputs, out, group=None if group == 1 else group, **arguments)


def conv_transpose(
    model: ModelHelper,
    blob_in: BlobName,
    blob_out: BlobName,
    dim_in: int,
    dim_out: int,
    kernel: int,
    weight_init: Initializer | None = None,
    bias_init: Initializer | None = None,
    **arguments: Any,
) -> BlobReference:
    """A transposed convolution, which with a stride enlarges its images."""
    out = ScopedBlobReference(blob_out)
    w = model.create_param(out + "_w", [dim_in, dim_out, kernel, kernel], weight_init or _XAVIER)
    b = model.create_param(out + "_b", [dim_out], bias_init or _ZEROS, "bias")
    return _add(model, "ConvTranspose", [blob_in, w, b], out, kernel=kernel, **arguments)


def max_pool(
    model: ModelHelper, blob_in: BlobName, blob_out: BlobName, **arguments: Any
) -> BlobReference:
    """The largest value in each window: give `kernel` and `stride`."""
    return _add(model, "MaxPool", blob_in, blob_out, **arguments)


def average_pool(
    model: ModelHelper, blob_in: BlobName, blob_out: BlobName, **arguments: Any
) -> BlobReference:
    """The mean of each window: give `kernel` and `stride`, or `global_pooling=True`."""
    return _add(model, "AveragePool", blob_in, blob_out, **arguments)


def relu(
    model: ModelHelper, blob_in: BlobName, blob_out: BlobName, **arguments: Any
) -> BlobReference:
    """max(x, 0)."""
    return _add(model, "Relu", blob_in, blob_out, **arguments)


def tanh(
    model: ModelHelper, blob_in: BlobName, blob_out: BlobName, **arguments: Any
) -> BlobReference:
    """tanh(x)."""
    return _add(model, "Tanh", blob_in, blob_out, **arguments)


def softmax(
    model: ModelHelper, blob_in: BlobName, blob_out: BlobName | None = None, **arguments: Any
) -> BlobReference:
    """Scores to probabilities."""
    return _add(model, "Softmax", blob_in, blob_out, **arguments)


def dropout(
    model: ModelHelper, blob_in: BlobName, blob_out: BlobName, **arguments: Any
) -> BlobReference:
    """Dropout. `is_test` must be given; `ratio` is 0.5 unless it is."""
    if "is_test" not in {**model.arg_scope, **arguments}:
        raise NetError(f"The dropout {quote(blob_out)} needs is_test=False or is_test=True.")
    return _add(model, "Dropout", blob_in, [blob_out, _hidden(blob_out, "_mask")], **arguments)


def lrn(
    model: ModelHelper, blob_in: BlobName, blob_out: BlobName, **arguments: Any
) -> BlobReference:
    """Local response normalisation: give `size`, `alpha` and `beta`."""
    return _add(model, "LRN", blob_in, [blob_out, _hidden(blob_out, "_scale")], **arguments)


def spatial_bn(
    model: ModelHelper,
    blob_in: BlobName,
    blob_out: BlobName,
    dim_in: int,
    init_scale: float = 1.0,
    init_bias: float = 0.0,
    is_test: bool | None = None,
    **arguments: Any,
) -> BlobReference:
    """Batch normalisation of `dim_in` channels. `is_test` defaults to the model's, or to False."""
    if is_test is None:
        is_test = model.arg_scope.get("is_test", False)
    out, shape = ScopedBlobReference(blob_out), [dim_in]
    scale = model.create_param(out + "_s", shape, _constant(init_scale))
    bias = model.create_param(out + "_b", shape, _constant(init_bias), "bias")
    mean = model.create_param(out + "_rm", shape, _ZEROS, "computed")
    variance = model.create_param(out + "_riv", shape, _constant(1), "computed")
    outputs = [out] if is_test else [out, mean, variance, out + "_sm", out + "_siv"]
    inputs = [blob_in, scale, bias, mean, variance]
    return _add(model, "SpatialBN", inputs, outputs, is_test=is_test, **arguments)


def layer_norm(
    model: ModelHelper,
    blob_in: BlobName,
    blob_out: BlobName,
    dim_in: int | Sequence[int],
    axis: int = 1,
    epsilon: float = 1e-4,
    initial_scale: float = 1.0,
    initial_bias: float = 0.0,
) -> tuple[BlobReference, BlobReference, BlobReference]:
    """`LayerNorm` of the axes from `axis` on, whose dims are `dim_in`. Returns (y, mean, std)."""
    out, shape = ScopedBlobReference(blob_out), np.ravel(dim_in).tolist()
    scale = model.create_param(out + "_scale", shape, _constant(initial_scale))
    bias = model.create_param(out + "_bias", shape, _constant(initial_bias), "bias")
    arguments = {"axis": axis, "epsilon": epsilon, "elementwise_affine": True}
    outputs = [out, out + "_mean", out + "_std"]
    y = _add(model, "LayerNorm", [blob_in, scale, bias], outputs, **arguments)
    return y, y + "_mean", y + "_std"


def concat(
    model: ModelHelper, blobs_in: Iterable[BlobName], blob_out: BlobName, **arguments: Any
) -> BlobReference:
    """Join blobs along their channels, or along `axis`."""
    outputs = [blob_out, _hidden(blob_out, "_concat_dims")]
    return _add(model, "Concat", blobs_in, outputs, **arguments)


def sum(
    model: ModelHelper, blob_in: Iterable[BlobName], blob_out: BlobName, **arguments: Any
) -> BlobReference:
    """Add blobs of one shape."""
    return _add(model, "Sum", blob_in, blob_out, **arguments)


def accuracy(
    model: ModelHelper, blob_in: Iterable[BlobName], blob_out: BlobName, **arguments: Any
) -> BlobReference:
    """The share of right answers, from [scores, labels]."""
    return _add(model, "Accuracy", blob_in, blob_out, **arguments)


def iter(model: ModelHelper, blob_out: BlobName) -> BlobReference:
    """A counter that goes up by 1 on every step."""
    counter: BlobReference = model.Iter(blob_out)
    return counter


def db_input(
    model: ModelHelper, blobs_out: Iterable[BlobName], batch_size: int, db: str, db_type: str
) -> Any:
    """A batch from a database of `TensorProtos` on every step."""
    return model.TensorProtosDBInput([], blobs_out, batch_size, db, db_type)
