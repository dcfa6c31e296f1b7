"""Count the calls into NVIDIA's libraries that a LeNet step makes, and a pass of each given net.

Usage: python -m spec_tests.cuda.mock.count [DEPLOY.prototxt ...]

Real pycuda runs over the mocks, which count the work and do not compute it.
"""

import os
import sys
import time

import numpy as np

from minicaffe import caffe, core, workspace
from minicaffe.cli import demo
from spec_tests.cuda.mock import counting, install


def lenet_step():
    model = demo.training_model(100)
    model.RunAllOnGPU()
    workspace.RunNetOnce(model.param_init_net)
    workspace.FeedBlob("data", np.zeros((64, 1, 28, 28), np.float32), core.DeviceOption(1))
    workspace.FeedBlob("label", np.zeros(64, np.int32), core.DeviceOption(1))
    workspace.CreateNet(model.net)
    return lambda: workspace.RunNet(model.net)


def forward_pass(path):
    caffe.set_mode_gpu()
    net = caffe.Net(path, caffe.TEST)

    def run():
        net.blobs[net.inputs[0]].data[...] = 1
        net.forward()

    return run


def report(name, run):
    run()  # the first run allocates, and compiles the kernels
    with counting() as counts:
        start = time.process_time()
        run()
        seconds = time.process_time() - start
    print(f"{name}: {counts}, {1000 * seconds:.1f} ms of CPU time")


if __name__ == "__main__":
    os.environ["MOCK_DRY"] = "1"
    install()
    report("LeNet step", lenet_step())
    for path in sys.argv[1:]:
        report(path, forward_pass(path))
