"""Fills: operators that make a tensor from nothing. An init net is a list of them."""

import math
from collections.abc import Callable

import numpy as np

from minicaffe.errors import OperatorError, quote
from minicaffe.gradient import stops_gradient
from minicaffe.op import Arguments, OperatorClass, Port, PortableOperator, TensorInfo, operator
from minicaffe.operators.shapes import Infos
from minicaffe.schema import Arg, ShapeFunction
from minicaffe.typemeta import BOOL, FLOAT32, FLOAT64, INT16, INT32, INT64, STRING, Array, TypeMeta

SHAPE = {"shape": Arg(list[int], "The dims of Y. They cannot be given together with an input.")}
EXTRA = {"extra_shape": Arg(list[int], "More dims, after those of the input, which it needs.")}
DTYPE = {"dtype": Arg(int, "The type of Y, as one of `core.DataType`.")}
NORMAL = {"mean": Arg(0.0, "The mean of the draws."), "std": Arg(1.0, "Their deviation.", least=0)}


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


def fill(
    name: str, shape: ShapeFunction = fill_shape, **args: Arg
) -> Callable[[OperatorClass], OperatorClass]:
    """`@operator` for a fill, which may take its dims from an input. No gradient goes back."""
    stops_gradient(name)
    return operator(
        name,
        inputs=[Port("like", "tensor", optional=True)],
        outputs=["Y"],
        args=SHAPE | EXTRA | args,
        fixed={"input_as_shape": 0},
        in_place=set() if "values" in args else {(0, 0)},
        shape=shape,
    )


def constant_shape(args: Arguments, inputs: Infos) -> Infos:
    (info,) = fill_shape(args, inputs)
    if args.has("dtype"):
        return [TensorInfo(info.dims, TypeMeta.FromDataType(args.get_int("dtype")))]
    is_integer = args.has("value") and isinstance(args.get("value"), int)
    return [TensorInfo(info.dims, INT64)] if is_integer else [info]


@fill("ConstantFill", constant_shape, value=Arg(object, "The value of every element."), **DTYPE)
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

    @fill(name, given_shape, values=Arg(values, "Required: one value for each element."), **DTYPE)
    class GivenTensorFill(PortableOperator):
        """The elements are `values`, in row-major order. Published weights are stored this way."""

        def run(self) -> None:
            y = self.output(0)
            given: Array = np.array(self.args.get("values"), y.dtype)
            self.context.Copy(y.size, given, y)


_register_given_fill("GivenTensorFill", FLOAT32, list[float])
_register_given_fill("GivenTensorDoubleFill", FLOAT64, list[float])
_register_given_fill("GivenTensorInt16Fill", INT16, list[int])
_register_given_fill("GivenTensorIntFill", INT32, list[int])
_register_given_fill("GivenTensorInt64Fill", INT64, list[int])
_register_given_fill("GivenTensorBoolFill", BOOL, list[int])
_register_given_fill("GivenTensorStringFill", STRING, list[str])


@fill("UniformFill", min=Arg(0.0, "The least value."), max=Arg(1.0, "The greatest: not below min."))
class UniformFill(PortableOperator):
    """Draws that are spread evenly from `min` to `max`."""

    def run(self) -> None:
        y, low, high = self.output(0), self.args.get_float("min"), self.args.get_float("max")
        self.math.rng_uniform(y.size, low, high, y, self.context.rng)


@fill("GaussianFill", fill_shape, **NORMAL)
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


@fill("XavierFill", _weights_shape(1))
class XavierFill(PortableOperator):
    """Uniform within ±√(3 / fan_in), where fan_in = size / shape[0].

    The variance is then 1 / fan_in, so a layer's outputs start about as large as its inputs.
    """

    def run(self) -> None:
        y = self.output(0)
        bound = math.sqrt(3 / (y.size / y.shape[0]))
        self.math.rng_uniform(y.size, -bound, bound, y, self.context.rng)


@fill("MSRAFill", _weights_shape(2))
class MSRAFill(PortableOperator):
    """Normal with std √(2 / fan_out), where fan_out = size / shape[1].

    The 2 makes up for the half of its inputs that a Relu zeroes.
    """

    def run(self) -> None:
        y = self.output(0)
        std = math.sqrt(2 / (y.size / y.shape[1]))
        self.math.rng_gaussian(y.size, 0, std, y, self.context.rng)


class HostFill(PortableOperator):
    """One of Caffe's rarer fills. They run once, so numpy makes the values, on any device."""

    values: Callable[..., Array]  # a subclass's method, from a shape to an array

    def run(self) -> None:
        y = self.output(0)
        self.context.Copy(y.size, np.asarray(self.values(y.shape), y.dtype, order="C"), y)


@fill("SparseGaussianFill", fill_shape, density=Arg(1.0, "The share that is not 0."), **NORMAL)
class SparseGaussianFill(HostFill):
    """Normal draws, each of which is kept with the probability `density` and is otherwise 0."""

    def values(self, shape: tuple[int, ...]) -> Array:
        rng, number = self.context.rng, self.args.get_float
        kept = rng.random(shape, np.float32) < number("density")
        return (rng.standard_normal(shape, np.float32) * number("std") + number("mean")) * kept


@fill("PositiveUnitballFill")
class PositiveUnitballFill(HostFill):
    """Positive random numbers that add up to 1 for each index of the first axis."""

    def values(self, shape: tuple[int, ...]) -> Array:
        draws: Array = 1 - self.context.rng.random(shape, np.float32)
        draws /= draws.sum(axis=tuple(range(1, len(shape))), keepdims=True)
        return draws


@fill("BilinearFill")
class BilinearFill(HostFill):
    """In the last two axes, the kernel with which a ConvTranspose enlarges an image smoothly."""

    def values(self, shape: tuple[int, ...]) -> Array:
        if len(shape) < 2 or shape[-1] != shape[-2]:
            raise OperatorError(f"The shape {shape} does not end in a square.")
        size, zoom = shape[-1], (shape[-1] + 1) // 2
        tent = 1 - np.abs(np.arange(size) - (size - 1) / 2) / zoom
        return np.broadcast_to(np.outer(tent, tent), shape)
