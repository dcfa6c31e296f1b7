"""The convolution that you wrote in Python, running on the kernels that you wrote in CUDA."""

import numpy as np

from minicaffe import core, workspace
from minicaffe.cuda import to_device
from minicaffe.cuda.math_functions import caffe_gpu_axpy, caffe_gpu_dot, tiled_gemm
from minicaffe.data import fashion_mnist
from minicaffe.proto import caffe2_pb2
from minicaffe.typemeta import Array

images, labels = fashion_mnist("test")
blur = np.array([[[[1, 2, 1], [2, 4, 2], [1, 2, 1]]]], np.float32) / 16


def convolve(device: int) -> Array:
    with core.DeviceScope(core.DeviceOption(device)):
        workspace.FeedBlob("x", images[labels == 9][:1])
        workspace.FeedBlob("w", blur)
        workspace.FeedBlob("b", np.array([0.02], np.float32))
        workspace.RunOperatorOnce(core.CreateOperator("Conv", ["x", "w", "b"], "y", pad=1))
    result: Array = workspace.FetchBlob("y")[0, 0]
    return result


on_cpu, on_gpu = convolve(caffe2_pb2.CPU), convolve(caffe2_pb2.CUDA)
print(f"{'A boot, blurred on the CPU':<32}And by your im2col and add_bias")
for pair in zip(on_cpu[::2], on_gpu[::2], strict=True):
    print(
        "    ".join("".join(" .:-=+*#%@"[int(v)] for v in np.clip(12 * row, 0, 9)) for row in pair)
    )

difference = to_device(on_gpu)
caffe_gpu_axpy(784, -1, to_device(on_cpu), difference)
distance = caffe_gpu_dot(784, difference, difference) ** 0.5
print(f"\nBy your axpy and your block sum, the distance between the two is {distance:.1g}.")

square = to_device(np.zeros((28, 28), np.float32))
tiled_gemm(False, True, 28, 28, 28, 1, to_device(on_gpu), to_device(on_gpu), 0, square)
agrees = np.allclose(square.get(), on_gpu @ on_gpu.T, atol=1e-3)
print(f"Your mended gemm agrees with numpy: {agrees}.")
