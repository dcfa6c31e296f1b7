"""Pooling on a GPU."""

import numpy as np

from minicaffe.cuda.array import to_device
from minicaffe.cuda.math_functions import window_struct
from minicaffe.cuda.operators.base import CUDAOperator
from minicaffe.op import TensorInfo, implements
from minicaffe.operators.pooling import pool_geometry, window_areas
from minicaffe.operators.shapes import follows_caffe


class Pooling(CUDAOperator):
    file = "pooling.cu"

    def reshape(self) -> None:
        dims = self.input(0).shape
        self.window, self.output_size = pool_geometry(self.args, TensorInfo(dims))
        self.geometry = (window_struct(self.window, dims), *self.output_size)


@implements("MaxPool", "CUDA")
class MaxPool(Pooling):
    def run(self) -> None:
        x, y = self.input(0), self.output(0)
        self.kernel("max_pool")(y.size, *self.geometry, float(np.finfo(x.dtype).min), x, y)


@implements("MaxPoolGradient", "CUDA")
class MaxPoolGradient(Pooling):
    def run(self) -> None:
        inputs, dx, first_only = self.inputs(), self.output(0), follows_caffe(self.args)
        self.kernel("max_pool_gradient")(dx.size, *self.geometry, first_only, *inputs, dx)


@implements("AveragePool", "CUDA")
class AveragePool(Pooling):
    def reshape(self) -> None:
        super().reshape()
        x = self.input(0)
        areas = window_areas(self.args, self.window, (x.shape[2], x.shape[3]), self.output_size)
        self.areas = to_device(areas.astype(x.dtype), x.device.gpu_id)

    def run(self) -> None:
        x, y = self.input(0), self.output(0)
        self.kernel("average_pool")(y.size, *self.geometry, self.areas, x, y)


@implements("AveragePoolGradient", "CUDA")
class AveragePoolGradient(AveragePool):
    def run(self) -> None:
        dy, dx = self.input(2), self.output(0)
        self.kernel("average_pool_gradient")(dx.size, *self.geometry, self.areas, dy, dx)
