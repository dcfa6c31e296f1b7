"""Fills: operators that make a tensor from nothing. An init net is a list of them."""

import math

import numpy as np

from minicaffe.errors import OperatorError, quote
from minicaffe.gradient import stops_gradient
from minicaffe.op import Arguments, Port, PortableOperator, TensorInfo, operator
from minicaffe.operators.shapes import Infos
from minicaffe.schema import ShapeFunction
from minicaffe.typemeta import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT16,
    INT32,
    INT64,
    STRING,
    Array,
    TypeMeta,
)

LIKE = [Port("like", "tensor", optional=True)]
SHAPE = {"shape": list[int], "extra_shape": list[int]}
FIXED = {"input_as_shape": 0}


def fill_shape(args: Arguments, inputs: Infos) -> Infos:
    """The dims are `shape`, or an input's. The type is float32, or float64 if that input is."""
    if not inputs:
        if args.has("extra_shape"):
            raise OperatorError("extra_shape extends the shape of an input, and there is none.")
        return [TensorInfo(args.get_ints("shape") if args.has("shape") else ())]
    if args.has("shape") and args.get_ints("shape"):
        raise OperatorError(f"Give either a shape or an input to take it from ({inputs[0]}).")
    extra = args.get_ints("extra_shape") if args.has("extra_shape") else ()
    return [TensorInfo(inputs[0].dims + extra, FLOAT64 if inputs[0].meta is FLOAT64 else FLOAT32)]


def constant_shape(args: Arguments, inputs: Infos) -> Infos:
    (info,) = fill_shape(args, inputs)
    if args.has("dtype"):
        return [TensorInfo(info.dims, TypeMeta.FromDataType(args.get_int("dtype")))]
    is_integer = args.has("value") and isinstance(args.get("value"), int)
    return [TensorInfo(info.dims, INT64)] if is_integer else [info]


@operator(
    "ConstantFill",
    inputs=LIKE,
    outputs=["Y"],
    args={**SHAPE, "value": object, "dtype": int},
    fixed=FIXED,
    in_place={(0, 0)},
    shape=constant_shape,
)
class ConstantFill(PortableOperator):
    """Every element is `value`, or 0. With no `dtype`, an integer value gives int64."""

    def run(self) -> None:
        y = self.output(0)
        if y.dtype == object:
            text = self.args.get_str("value") if self.args.has("value") else ""
            self.context.Copy(y.size, np.full(y.size, text.encode(), object), y)
            return
        read = self.args.get_float if y.dtype.kind == "f" else self.args.get_int
        self.math.set(y.size, read("value") if self.args.has("value") else 0, y)


def _register_given_fill(name: str, default: TypeMeta, values: object) -> None:
    def given_shape(args: Arguments, inputs: Infos) -> Infos:
        (info,) = fill_shape(args, inputs)
        count = len(args.get("values"))
        if count != info.size:
            output = quote(args.definition.output[0])
            raise OperatorError(f"{count} values do not fill {output} of shape {info.dims}.")
        meta = TypeMeta.FromDataType(args.get_int("dtype")) if args.has("dtype") else default
        return [TensorInfo(info.dims, meta)]

    args = {**SHAPE, "values": values, "dtype": int}

    @operator(name, inputs=LIKE, outputs=["Y"], args=args, fixed=FIXED, shape=given_shape)
    class GivenTensorFill(PortableOperator):
        """The elements are `values`, in row-major order. Published weights are stored this way."""

        def run(self) -> None:
            y = self.output(0)
            given: Array = np.array(self.args.get("values"), y.dtype)
            self.context.Copy(y.size, given, y)

    stops_gradient(name)


_register_given_fill("GivenTensorFill", FLOAT32, list[float])
_register_given_fill("GivenTensorDoubleFill", FLOAT64, list[float])
_register_given_fill("GivenTensorInt16Fill", INT16, list[int])
_register_given_fill("GivenTensorIntFill", INT32, list[int])
_register_given_fill("GivenTensorInt64Fill", INT64, list[int])
_register_given_fill("GivenTensorBoolFill", BOOL, list[int])
_register_given_fill("GivenTensorStringFill", STRING, list[str])


@operator(
    "UniformFill",
    inputs=LIKE,
    outputs=["Y"],
    args={**SHAPE, "min": 0.0, "max": 1.0},
    fixed=FIXED,
    in_place={(0, 0)},
    shape=fill_shape,
)
class UniformFill(PortableOperator):
    """Draws that are spread evenly from `min` to `max`."""

    def run(self) -> None:
        y, low, high = self.output(0), self.args.get_float("min"), self.args.get_float("max")
        self.math.rng_uniform(y.size, low, high, y, self.context.rng)


@operator(
    "GaussianFill",
    inputs=LIKE,
    outputs=["Y"],
    args={**SHAPE, "mean": 0.0, "std": 1.0},
    fixed=FIXED,
    in_place={(0, 0)},
    shape=fill_shape,
)
class GaussianFill(PortableOperator):
    """Normal draws with the given `mean` and `std`."""

    def run(self) -> None:
        y, mean, std = self.output(0), self.args.get_float("mean"), self.args.get_float("std")
        self.math.rng_gaussian(y.size, mean, std, y, self.context.rng)


def _weights_shape(axes: int) -> ShapeFunction:
    def shape(args: Arguments, inputs: Infos) -> Infos:
        (info,) = fill_shape(args, inputs)
        if len(info.dims) < axes or info.size == 0:
            raise OperatorError(f"The shape {info.dims} needs {axes} or more axes, none of them 0.")
        return [info]

    return shape


@operator(
    "XavierFill",
    inputs=LIKE,
    outputs=["Y"],
    args=SHAPE,
    fixed=FIXED,
    in_place={(0, 0)},
    shape=_weights_shape(1),
)
class XavierFill(PortableOperator):
    """Uniform within ±√(3 / fan_in), where fan_in = size / shape[0].

    The variance is then 1 / fan_in, so a layer's outputs start about as large as its inputs.
    """

    def run(self) -> None:
        y = self.output(0)
        bound = math.sqrt(3 / (y.size / y.shape[0]))
        self.math.rng_uniform(y.size, -bound, bound, y, self.context.rng)


@operator(
    "MSRAFill",
    inputs=LIKE,
    outputs=["Y"],
    args=SHAPE,
    fixed=FIXED,
    in_place={(0, 0)},
    shape=_weights_shape(2),
)
class MSRAFill(PortableOperator):
    """Normal with std √(2 / fan_out), where fan_out = size / shape[1].

    The 2 makes up for the half of its inputs that a Relu zeroes.
    """

    def run(self) -> None:
        y = self.output(0)
        std = math.sqrt(2 / (y.size / y.shape[1]))
        self.math.rng_gaussian(y.size, 0, std, y, self.context.rng)


stops_gradient("ConstantFill", "UniformFill", "GaussianFill", "XavierFill", "MSRAFill")
