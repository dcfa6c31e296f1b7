"""Caffe's rarer fillers. They run once, so each is made on the host and copied to its device."""

from abc import abstractmethod

import numpy as np

from minicaffe.errors import OperatorError
from minicaffe.gradient import stops_gradient
from minicaffe.op import Arguments, PortableOperator, TensorInfo, operator
from minicaffe.operators.shapes import Infos
from minicaffe.typemeta import Array

__all__: list[str] = []

SHAPE = {"shape": list[int]}


def given_shape(args: Arguments, inputs: Infos) -> Infos:
    return [TensorInfo(args.get_ints("shape"))]


class HostFill(PortableOperator):
    """A fill whose values numpy makes."""

    @abstractmethod
    def values(self, shape: tuple[int, ...]) -> Array:
        """Return the values."""

    def run(self) -> None:
        y = self.output(0)
        self.context.Copy(y.size, np.asarray(self.values(y.shape), np.float32, order="C"), y)


@operator(
    "SparseGaussianFill",
    inputs=[],
    outputs=["Y"],
    args={**SHAPE, "mean": 0.0, "std": 1.0, "density": 1.0},
    shape=given_shape,
)
class SparseGaussianFill(HostFill):
    """Normal draws, each of which is kept with the probability `density` and is otherwise 0."""

    def values(self, shape: tuple[int, ...]) -> Array:
        rng, number = self.context.rng, self.args.get_float
        kept = rng.random(shape, np.float32) < number("density")
        return (rng.standard_normal(shape, np.float32) * number("std") + number("mean")) * kept


@operator("PositiveUnitballFill", inputs=[], outputs=["Y"], args=SHAPE, shape=given_shape)
class PositiveUnitballFill(HostFill):
    """Positive random numbers that add up to 1 for each index of the first axis."""

    def values(self, shape: tuple[int, ...]) -> Array:
        draws: Array = 1 - self.context.rng.random(shape, np.float32)
        draws /= draws.sum(axis=tuple(range(1, len(shape))), keepdims=True)
        return draws


@operator("BilinearFill", inputs=[], outputs=["Y"], args=SHAPE, shape=given_shape)
class BilinearFill(HostFill):
    """In the last two axes, the kernel with which a ConvTranspose enlarges an image smoothly."""

    def values(self, shape: tuple[int, ...]) -> Array:
        if len(shape) < 2 or shape[-1] != shape[-2]:
            raise OperatorError(f"The shape {shape} does not end in a square.")
        size, zoom = shape[-1], (shape[-1] + 1) // 2
        tent = 1 - np.abs(np.arange(size) - (size - 1) / 2) / zoom
        return np.broadcast_to(np.outer(tent, tent), shape)


stops_gradient("SparseGaussianFill", "PositiveUnitballFill", "BilinearFill")
