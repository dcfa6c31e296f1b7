"""Time minicaffe on a GPU, beside PyTorch in the same process if it is installed.

    python -m spec_tests.benchmarks.gpu

A turn queues many calls and then waits for the GPU. We and the peer take turns. A ratio is the
median of the ratios of the rounds; the spread is their quartiles. TF32 is off on both sides.
"""

import argparse
import importlib
import importlib.util
import os
import sys
import time
from functools import partial

import numpy as np

from minicaffe import core, workspace
from minicaffe.cli.demo import training_model
from minicaffe.cuda import math_functions as gpu
from minicaffe.cuda import to_device
from minicaffe.cuda.device import get_device
from minicaffe.errors import DeviceError
from minicaffe.proto import caffe2_pb2

rng = np.random.default_rng(0)


class Bench:
    def __init__(self, rounds, calls):
        self.rounds, self.calls, self.device = rounds, calls, get_device()
        self.torch = importlib.util.find_spec("torch") and importlib.import_module("torch")
        self.torch_device = "cpu" if os.environ.get("MINICAFFE_CUDA") else "cuda"
        if self.torch and self.torch_device == "cuda" and not self.torch.cuda.is_available():
            self.torch = None
        if self.torch:
            self.torch.backends.cuda.matmul.allow_tf32 = False
            self.torch.backends.cudnn.allow_tf32 = False

    def turn(self, call):
        """Return the mean seconds of a call."""
        start = time.perf_counter()
        for _ in range(self.calls):
            call()
        self.device.wait()
        if self.torch and self.torch_device == "cuda":
            self.torch.cuda.synchronize()
        return (time.perf_counter() - start) / self.calls

    def compare(self, title, ours, peer_name, peer, target, peer_share=1.0):
        """Print a row. `peer_share` scales the peer's time to the same amount of work."""
        calls = [ours, peer] if peer else [ours]
        # The first round compiles and warms up.
        times = np.array([[self.turn(call) for call in calls] for _ in range(self.rounds + 1)])[1:]
        cells = [title, f"{np.median(times[:, 0]) * 1e3:.3f} ms", "no peer", "", ""]
        if peer:
            theirs = times[:, 1] * peer_share
            low, ratio, high = np.percentile(times[:, 0] / theirs, [25, 50, 75])
            cells[2] = f"{peer_name} {np.median(theirs) * 1e3:.3f} ms"
            cells[3:] = f"{ratio:.2f} ({low:.2f} to {high:.2f})", f"{target:.2f}"
        print("|", " | ".join(cells), "|", flush=True)

    def tensors(self, *arrays):
        return [self.torch.from_numpy(array).to(self.torch_device) for array in arrays]


def gemm(bench, n):
    matrices = rng.standard_normal((3, n, n), np.float32)
    A, B, C = map(to_device, matrices)
    peer = None
    if bench.torch:
        a, b, c = bench.tensors(*matrices)
        peer = partial(bench.torch.matmul, a, b, out=c)
    ours = partial(gpu.caffe_gpu_gemm, False, False, n, n, n, 1, A, B, 0, C)
    bench.compare(f"gemm, {n}³", ours, "PyTorch", peer, 1.05)


def elementwise(bench, n):
    """80% of a copy's bandwidth is 1.25 times its time, for the same number of bytes."""
    a, b, y = (to_device(rng.random(n, np.float32) + 0.5) for _ in range(3))
    # Each function's arguments, and how many arrays it reads and writes. A copy has 2.
    work = {"set": ((1, y), 1), "scal": ((1, y), 2), "add_scalar": ((0, y), 2)}
    work.update(axpy=((1e-3, a, y), 3), axpby=((1, a, 0.5, y), 3), powx=((a, -0.75, y), 2))
    work.update(dict.fromkeys(["add", "sub", "mul", "div"], ((a, b, y), 3)))
    work.update(dict.fromkeys(["exp", "log", "abs", "sqr"], ((a, y), 2)))
    copy = partial(gpu.caffe_copy, n, a, y)
    for name, (arguments, arrays) in work.items():
        ours = partial(getattr(gpu, f"caffe_gpu_{name}"), n, *arguments)
        bench.compare(f"caffe_gpu_{name}, {n:,} floats", ours, "copy", copy, 1.25, arrays / 2)


def lenet(bench, batch):
    """Forward, backward and a step with Nesterov momentum, on a batch that is on the GPU."""
    images, labels = rng.random((batch, 1, 28, 28), np.float32), rng.integers(10, size=batch)
    with core.DeviceScope(core.DeviceOption(caffe2_pb2.CUDA)):
        model = training_model(iterations=10**9)
        workspace.FeedBlob("data", images)
        workspace.FeedBlob("label", labels)
    workspace.RunNetOnce(model.param_init_net)
    workspace.CreateNet(model.net)
    ours = partial(workspace.RunNet, model.net)
    peer = bench.torch and torch_lenet(bench.torch, *bench.tensors(images, labels))
    bench.compare(f"LeNet training step, batch {batch}", ours, "PyTorch", peer, 1.0)


def torch_lenet(torch, images, labels):
    nn = torch.nn
    layers = [nn.Conv2d(1, 20, 5), nn.MaxPool2d(2), nn.Conv2d(20, 50, 5), nn.MaxPool2d(2)]
    layers += [nn.Flatten(), nn.Linear(800, 500), nn.ReLU(True), nn.Linear(500, 10)]
    model = nn.Sequential(*layers).to(images.device)
    sgd = torch.optim.SGD(model.parameters(), 0.03, momentum=0.9, nesterov=True)

    def step():
        sgd.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        sgd.step()

    return step


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=15, help="turns for each side (15)")
    parser.add_argument("--tiny", action="store_true", help="only see that it runs")
    args = parser.parse_args(argv)
    if args.rounds < 1:
        parser.error("--rounds must be 1 or more")
    if os.environ.get("MINICAFFE_CUDA") and not args.tiny:
        parser.error("the emulator's times say nothing about a GPU; --tiny runs there")
    try:
        bench = Bench(args.rounds, calls=1 if args.tiny else 50)
    except DeviceError as error:
        sys.exit(str(error))
    print("| Work | minicaffe | Peer | Ratio (spread) | Target |\n|---|---|---|---|---|")
    gemm(bench, 40 if args.tiny else 4096)
    elementwise(bench, 1000 if args.tiny else 1 << 26)
    lenet(bench, 2 if args.tiny else 64)
    peer = f"PyTorch {bench.torch.__version__}" if bench.torch else "no PyTorch with CUDA"
    print(f"\nOn {bench.device.name}, {'with' if bench.device.blas else 'without'} cuBLAS; {peer}")


if __name__ == "__main__":
    main()
