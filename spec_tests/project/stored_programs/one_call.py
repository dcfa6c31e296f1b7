"""Trace the functions that the first and the second RunNet go through."""

import sys
from itertools import zip_longest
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
runs: list[list[str]] = []


def trace(frame: FrameType, event: str, _: object) -> None:
    if event == "call" and frame.f_code.co_name in SHOWN:
        runs[-1].append("  " * len(stack) + frame.f_code.co_qualname)
        stack.append(frame)
    elif event == "return" and stack and stack[-1] is frame:
        stack.pop()


for title in ("THE FIRST RUN", "THE SECOND RUN"):
    runs.append([title])
    sys.setprofile(trace)
    workspace.RunNet(net)
    sys.setprofile(None)

for first, second in zip_longest(*runs, fillvalue=""):
    print(f"{first:38}{second}")
print("y =", workspace.FetchBlob("y").tolist())
