"""One net that starts on the CPU, computes on the (emulated) GPU, and comes back."""

import os

import numpy as np

from minicaffe import core, workspace
from minicaffe.proto import caffe2_pb2

os.environ["MINICAFFE_CUDA"] = "emulate"
workspace.FeedBlob("x", np.array([[1, 2, 3], [4, 5, 6]], np.float32))

net = core.Net("there_and_back")
with core.DeviceScope(core.DeviceOption(caffe2_pb2.CUDA)):
    net.CopyCPUToGPU("x", "x_gpu")
    net.MatMul(["x_gpu", "x_gpu"], "y_gpu", trans_b=True)
    net.CopyGPUToCPU("y_gpu", "y")
workspace.RunNetOnce(net)

for name in workspace.Blobs():
    print(f"{name:6}", workspace.current().GetBlob(name).value)
print(workspace.FetchBlob("y"))
