"""Trace the functions that the first and the second RunNet go through."""

import sys
from types import FrameType

import numpy as np

import minicaffe
from minicaffe import core, workspace

minicaffe.use_fast_paths(False)
workspace.FeedBlob("x", np.array([[1, 2, 3], [4, 5, 6]], np.float32))
workspace.FeedBlob("w", np.array([[1, 0, 0], [1, 1, 1]], np.float32))
workspace.FeedBlob("b", np.array([10, 20], np.float32))
net = core.Net("one")
net.FC(["x", "w", "b"], "y")
workspace.CreateNet(net)

SHOWN = {"RunNet", "Run", "infer", "fc_shape", "reshape", "run", "input", "output"}
SHOWN |= {"Resize", "mutable_data", "New", "caffe_cpu_gemm", "caffe_add_bias"}
stack: list[FrameType] = []


def trace(frame: FrameType, event: str, _: object) -> None:
    if event == "call" and frame.f_code.co_name in SHOWN:
        print("  " * len(stack) + frame.f_code.co_qualname)
        stack.append(frame)
    elif event == "return" and stack and stack[-1] is frame:
        stack.pop()


for title in ("The first run", "The second run"):
    print(f"{title}\n")
    sys.setprofile(trace)
    workspace.RunNet(net)
    sys.setprofile(None)
    print()
print(workspace.FetchBlob("y"))
