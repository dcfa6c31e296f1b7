"""The bytes that some kernels move, as the emulator counts them."""

import os
from pathlib import Path

import numpy as np

from minicaffe.cuda import Kernel, to_device
from minicaffe.cuda.emulator import last_work
from minicaffe.cuda.math_functions import caffe_gpu_axpy, tiled_gemm

os.environ["MINICAFFE_CUDA"] = "emulate"
source, n = Path("lesson.cu").resolve(), 128
A, B, C = (to_device(np.ones((n, n), np.float32)) for _ in range(3))

for stride in (1, 2, 8):
    Kernel(source, "strided").launch((1, 1), (32, 1, 1), stride, A, C)
    print(f"32 floats at stride {stride}: {last_work().bytes_read} bytes read")

intensities: dict[str, float] = {}


def record(name: str, operations: int) -> None:
    moved = last_work().bytes_read + last_work().bytes_written
    intensities[name] = operations / moved
    print(f"{name}: {moved:,} bytes, {intensities[name]:.2f} operations a byte")


caffe_gpu_axpy(n * n, 2, A, B)
record("axpy", 2 * n**2)
Kernel(source, "naive_gemm").launch((n // 16, n // 16), (16, 16, 1), n, A, B, C)
record("naive gemm", 2 * n**3)
tiled_gemm(False, False, n, n, n, 1, A, B, 0, C)
record("tiled gemm", 2 * n**3)
