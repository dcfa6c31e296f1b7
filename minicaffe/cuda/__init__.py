"""The GPU: a context, a twin for each math function, and kernels for the other operators.

Importing this registers them, and needs neither a GPU nor pycuda: only making a context or an
array does. From the bottom up:

    driver.py, cublas.py   what we need from NVIDIA's libraries; emulator/ stands in for both
    device.py              one GPU's queue of work (its CUDA stream) and its memory
    array.py, kernel.py    the data, and the code that runs on it (kernels/*.cu)
    math_functions.py      caffe_gpu_gemm and the rest
    context.py, operators/ what the engine sees
"""

from minicaffe.cuda import math_functions, operators  # noqa: F401  (it registers them)
from minicaffe.cuda.array import DeviceArray, to_device
from minicaffe.cuda.context import CUDAContext
from minicaffe.cuda.kernel import Kernel

__all__ = ["CUDAContext", "DeviceArray", "to_device", "Kernel", "math_functions"]
