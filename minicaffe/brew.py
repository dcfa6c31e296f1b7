"""Layers. Each function adds a layer's operator to a model's net, and makes its parameters.

Keywords that a function does not name, such as `stride` and `pad`, become the operator's arguments.
One that a call leaves out is taken from the model's `arg_scope`, if it is there.

A parameter is named after the layer's output: "conv1_w" and "conv1_b" for "conv1". With
`share="conv1"`, another layer uses those same parameters. `weight_init` and `bias_init` say how
they start: a fill's name, such as `"MSRAFill"`, or a name and its arguments, such as
`("GaussianFill", {"std": 0.01})`. By default weights are an `XavierFill`, and biases are 0.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, cast

import numpy as np

from minicaffe.blob import BlobName, text
from minicaffe.core import BlobReference, ScopedBlobReference
from minicaffe.errors import NetError, module_getattr, quote
from minicaffe.help import typed
from minicaffe.model_helper import Initializer, ModelHelper
from minicaffe.schema import HINTS, SCHEMAS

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
if not TYPE_CHECKING:  # a type checker would take it to mean that every name exists
    __getattr__ = module_getattr(__name__, __all__)

_Helper = TypeVar("_Helper", bound=Callable[..., object])


def _constant(value: float) -> Initializer:
    return "ConstantFill", {"value": float(value)}


_XAVIER: Initializer = ("XavierFill", {})
_ZEROS = _constant(0)
# What an `arg_scope` may hold besides operators' arguments. `_scoped` adds the helpers' own.
_SCOPED = {*HINTS, "device_option", "engine"}


def _add(
    model: ModelHelper, op_type: str, inputs: Any, outputs: Any, **arguments: Any
) -> BlobReference:
    """Add an operator with those of the model's defaults that it takes. Return its first output."""
    for name in model.arg_scope.keys() - _SCOPED:
        if not any(name in {*SCHEMAS.Get(op).args, *SCHEMAS.Get(op).fixed} for op in SCHEMAS):
            raise NetError(f"The model's arg_scope has {quote(name)}, which no layer takes.")
    about = SCHEMAS.Get(op_type).about
    # The call's own `strides` takes the place of the model's `stride`, and the other way round.
    rivals = {rival for name in arguments.keys() & about.keys() for rival in about[name].unless}
    rivals |= {name for name, arg in about.items() if arguments.keys() & set(arg.unless)}
    known = {*about, "order", "device_option", "engine"} - rivals
    defaults = {name: value for name, value in model.arg_scope.items() if name in known}
    result = getattr(model.net, op_type)(inputs, outputs, **{**defaults, **arguments})
    first: BlobReference = result[0] if isinstance(result, tuple) else result
    return first


def _scoped(helper: _Helper) -> _Helper:
    """Let the model's `arg_scope` supply the helper's own parameters, such as `weight_init`."""
    names = [name for name in inspect.signature(helper).parameters if name != "arguments"]
    _SCOPED.update(names)

    @functools.wraps(helper)
    def call(model: ModelHelper, *args: Any, **arguments: Any) -> object:
        not_placed = names[len(args) + 1 :]
        scoped = {key: value for key, value in model.arg_scope.items() if key in not_placed}
        return helper(model, *args, **(scoped | arguments))

    return cast(_Helper, call)


def _stem(model: ModelHelper, blob_out: BlobName, share: BlobName | None) -> BlobReference:
    """Return the name that a layer's parameters' names start with."""
    stem = ScopedBlobReference(blob_out if share is None else share)
    if share is not None and not any(stem + end in model.params for end in ("_w", "_s", "_scale")):
        raise NetError(f"The model has no layer {quote(stem)} with parameters to share.")
    return stem


def _hidden(blob_out: BlobName, suffix: str) -> BlobName:
    """Name an output that only the backward pass has a use for."""
    name = f"_{text(blob_out)}{suffix}"
    return BlobReference(name) if isinstance(blob_out, BlobReference) else name


@_scoped
def fc(
    model: ModelHelper,
    blob_in: BlobName,
    blob_out: BlobName,
    dim_in: int,
    dim_out: int,
    weight_init: Initializer | None = None,
    bias_init: Initializer | None = None,
    share: BlobName | None = None,
    **arguments: Unpack[typed.FC],
) -> BlobReference:
    """`FC`, a fully connected layer, from `dim_in` values to `dim_out`. It also takes `axis`."""
    stem = _stem(model, blob_out, share)
    w = model.create_param(stem + "_w", [dim_out, dim_in], weight_init or _XAVIER)
    b = model.create_param(stem + "_b", [dim_out], bias_init or _ZEROS, "bias")
    return _add(model, "FC", [blob_in, w, b], blob_out, **arguments)


@_scoped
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
    share: BlobName | None = None,
    **arguments: Unpack[typed.Conv],
) -> BlobReference:
    """`Conv`, from `dim_in` channels to `dim_out`. `kernel` is a size, or (height, width).

    It also takes `stride` (1), `pad` (0) and `dilation` (1), or `strides`, `pads` and `dilations`.
    `group` cuts the channels into so many separate convolutions.
    """
    stem = _stem(model, blob_out, share)
    if group < 1 or dim_in % group:
        raise NetError(f"In {quote(blob_out)}, group={group} does not divide dim_in={dim_in}.")
    kernels = list(kernel) if isinstance(kernel, Sequence) else [kernel, kernel]
    shape = [dim_out, dim_in // group, *kernels]
    inputs = [blob_in, model.create_param(stem + "_w", shape, weight_init or _XAVIER)]
    if not no_bias:
        inputs.append(model.create_param(stem + "_b", [dim_out], bias_init or _ZEROS, "bias"))
    for name in (name for name in arguments if name.startswith("kernel")):
        raise NetError(f"In {quote(blob_out)}, give kernel=(height, width) in place of {name}.")
    size = {"kernels" if isinstance(kernel, Sequence) else "kernel": kernel}
    grouping = {} if group == 1 else {"group": group}
    return _add(model, "Conv", inputs, blob_out, **grouping, **arguments, **size)


@_scoped
def conv_transpose(
    model: ModelHelper,
    blob_in: BlobName,
    blob_out: BlobName,
    dim_in: int,
    dim_out: int,
    kernel: int,
    weight_init: Initializer | None = None,
    bias_init: Initializer | None = None,
    share: BlobName | None = None,
    **arguments: Unpack[typed.ConvTranspose],
) -> BlobReference:
    """`ConvTranspose`, which enlarges images by `stride`. It also takes `pad`, `adj`, `no_bias`."""
    stem = _stem(model, blob_out, share)
    w = model.create_param(stem + "_w", [dim_in, dim_out, kernel, kernel], weight_init or _XAVIER)
    inputs = [blob_in, w]
    if not {**model.arg_scope, **arguments}.get("no_bias"):
        inputs.append(model.create_param(stem + "_b", [dim_out], bias_init or _ZEROS, "bias"))
    return _add(model, "ConvTranspose", inputs, blob_out, kernel=kernel, **arguments)


def max_pool(
    model: ModelHelper, blob_in: BlobName, blob_out: BlobName, **arguments: Unpack[typed.MaxPool]
) -> BlobReference:
    """`MaxPool`: give `kernel`, `stride` (1) and `pad` (0), or `global_pooling=True`."""
    return _add(model, "MaxPool", blob_in, blob_out, **arguments)


def average_pool(
    model: ModelHelper,
    blob_in: BlobName,
    blob_out: BlobName,
    **arguments: Unpack[typed.AveragePool],
) -> BlobReference:
    """`AveragePool`: give `kernel`, `stride` (1) and `pad` (0), or `global_pooling=True`."""
    return _add(model, "AveragePool", blob_in, blob_out, **arguments)


def relu(
    model: ModelHelper, blob_in: BlobName, blob_out: BlobName, **arguments: Unpack[typed.Relu]
) -> BlobReference:
    """`Relu`: max(x, 0)."""
    return _add(model, "Relu", blob_in, blob_out, **arguments)


def tanh(
    model: ModelHelper, blob_in: BlobName, blob_out: BlobName, **arguments: Unpack[typed.Tanh]
) -> BlobReference:
    """`Tanh`, which squeezes each value to between -1 and 1."""
    return _add(model, "Tanh", blob_in, blob_out, **arguments)


def softmax(
    model: ModelHelper,
    blob_in: BlobName,
    blob_out: BlobName | None = None,
    **arguments: Unpack[typed.Softmax],
) -> BlobReference:
    """`Softmax`: scores to probabilities, over the axes from `axis` (1) on."""
    return _add(model, "Softmax", blob_in, blob_out, **arguments)


def dropout(
    model: ModelHelper, blob_in: BlobName, blob_out: BlobName, **arguments: Unpack[typed.Dropout]
) -> BlobReference:
    """`Dropout`. Give `is_test`. `ratio` is 0.5 by default."""
    if "is_test" not in {**model.arg_scope, **arguments}:
        raise NetError(f"The dropout {quote(blob_out)} needs is_test=False or is_test=True.")
    return _add(model, "Dropout", blob_in, [blob_out, _hidden(blob_out, "_mask")], **arguments)


def lrn(
    model: ModelHelper, blob_in: BlobName, blob_out: BlobName, **arguments: Unpack[typed.LRN]
) -> BlobReference:
    """`LRN`, local response normalisation: give `size`, `alpha`, `beta`, and perhaps `bias`."""
    return _add(model, "LRN", blob_in, [blob_out, _hidden(blob_out, "_scale")], **arguments)


@_scoped
def spatial_bn(
    model: ModelHelper,
    blob_in: BlobName,
    blob_out: BlobName,
    dim_in: int,
    init_scale: float = 1.0,
    init_bias: float = 0.0,
    is_test: bool | None = None,
    share: BlobName | None = None,
    **arguments: Unpack[typed.SpatialBN],
) -> BlobReference:
    """`SpatialBN`, batch normalisation, of `dim_in` channels. Also: `epsilon`, `momentum`.

    A test model needs `is_test=True`, here or in its `arg_scope`. Without it, the layer trains.
    """
    if is_test is None and not model.init_params:
        raise NetError(
            f"{quote(blob_out)} needs is_test=True to test, or is_test=False to train and "
            "overwrite its statistics, since the model has init_params=False."
        )
    out, stem = ScopedBlobReference(blob_out), _stem(model, blob_out, share)
    shape = [dim_in]
    scale = model.create_param(stem + "_s", shape, _constant(init_scale))
    bias = model.create_param(stem + "_b", shape, _constant(init_bias), "bias")
    mean = model.create_param(stem + "_rm", shape, _ZEROS, "computed")
    variance = model.create_param(stem + "_riv", shape, _constant(1), "computed")
    outputs = [out] if is_test else [out, mean, variance, out + "_sm", out + "_siv"]
    inputs = [blob_in, scale, bias, mean, variance]
    return _add(model, "SpatialBN", inputs, outputs, is_test=bool(is_test), **arguments)


@_scoped
def layer_norm(
    model: ModelHelper,
    blob_in: BlobName,
    blob_out: BlobName,
    dim_in: int | Sequence[int],
    axis: int = 1,
    epsilon: float = 1e-4,
    initial_scale: float = 1.0,
    initial_bias: float = 0.0,
    share: BlobName | None = None,
) -> tuple[BlobReference, BlobReference, BlobReference]:
    """`LayerNorm` of the axes from `axis` on, whose dims are `dim_in`. Returns (y, mean, std)."""
    out, stem = ScopedBlobReference(blob_out), _stem(model, blob_out, share)
    shape = np.ravel(dim_in).tolist()
    scale = model.create_param(stem + "_scale", shape, _constant(initial_scale))
    bias = model.create_param(stem + "_bias", shape, _constant(initial_bias), "bias")
    arguments = {"axis": axis, "epsilon": epsilon, "elementwise_affine": True}
    outputs = [out, out + "_mean", out + "_std"]
    y = _add(model, "LayerNorm", [blob_in, scale, bias], outputs, **arguments)
    return y, y + "_mean", y + "_std"


def concat(
    model: ModelHelper,
    blobs_in: Iterable[BlobName],
    blob_out: BlobName,
    **arguments: Unpack[typed.Concat],
) -> BlobReference:
    """`Concat`: join blobs along their channels, or along `axis`."""
    outputs = [blob_out, _hidden(blob_out, "_concat_dims")]
    return _add(model, "Concat", blobs_in, outputs, **arguments)


def sum(
    model: ModelHelper,
    blob_in: Iterable[BlobName],
    blob_out: BlobName,
    **arguments: Unpack[typed.Sum],
) -> BlobReference:
    """`Sum`: add blobs of one shape."""
    return _add(model, "Sum", blob_in, blob_out, **arguments)


def accuracy(
    model: ModelHelper,
    blob_in: Iterable[BlobName],
    blob_out: BlobName,
    **arguments: Unpack[typed.Accuracy],
) -> BlobReference:
    """`Accuracy`: the share of right answers, from [scores, labels]. It also takes `top_k`."""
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
