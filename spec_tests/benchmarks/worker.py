"""One system doing one piece of work, in a process of its own: `worker.py SYSTEM WORK FOLDER`.

It prints its version when it is ready. Then for each clock that it is sent, it works a moment and
prints the median seconds of a step. It runs on the originals too.
The system `export` only leaves the work's net in the folder, for onnxruntime. `minicaffe` runs a
deployed net with its predictor, and `forward` is minicaffe with `net.forward`.
"""

import importlib
import os
import re
import statistics
import subprocess
import sys
import time
import warnings

import nets
import numpy as np

# The rate is tiny so that one batch is never learned: vanishing gradients are slow to multiply.
RATE, MOMENTUM, DECAY = 1e-6, 0.9, 5e-4
TRAINED = {"lenet": (64, 1, 28, 28), "cifar10_quick": (100, 3, 32, 32)}
rng = np.random.RandomState(0)


def write_model(work, folder):
    model = os.path.join(folder, "net.prototxt")
    with open(model, "w") as file:
        file.write(getattr(nets, work)())
    return model


def deployed(caffe, model):
    net = caffe.Net(model, caffe.TEST)
    for name, blobs in net.params.items():
        if name.startswith("batchnorm"):
            blobs[1].data[...], blobs[2].data[...] = 1.5, 1
    return net


def caffe_step(caffe, work, folder, predictor=False):
    """Caffe and minicaffe get the same files and the same calls."""
    model, solver_file = write_model(work, folder), os.path.join(folder, "solver.prototxt")
    if work in TRAINED:
        with open(solver_file, "w") as file:
            file.write(f'net: "{model}" base_lr: {RATE} momentum: {MOMENTUM} weight_decay: {DECAY}')
            file.write(' lr_policy: "fixed" solver_mode: CPU')
        solver = caffe.get_solver(solver_file)
        solver.net.blobs["data"].data[...] = rng.rand(*TRAINED[work])
        solver.net.blobs["label"].data[...] = rng.randint(10, size=TRAINED[work][0])
        return lambda: solver.step(1)
    net = deployed(caffe, model)
    image = rng.rand(*net.blobs["data"].data.shape).astype(np.float32)
    if predictor:
        run = net.predictor().run
        return lambda: run([image])
    return lambda: net.forward(data=image)


def export(work, folder):
    model, weights = write_model(work, folder), os.path.join(folder, "net.caffemodel")
    deployed(importlib.import_module("minicaffe.caffe"), model).save(weights)
    command = ["export", "--model", model, "--weights", weights, os.path.join(folder, "net.onnx")]
    subprocess.run([sys.executable, "-m", "minicaffe", *command], check=True)


def onnxruntime_step(onnxruntime, folder):
    """But for the number of threads it has its default settings, so it optimises the graph."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
    session = onnxruntime.InferenceSession(os.path.join(folder, "net.onnx"), options)
    with open(os.path.join(folder, "net.prototxt")) as file:
        shape = [int(size) for size in re.findall(r"dim: (\d+)", file.readline())]
    feed = {session.get_inputs()[0].name: rng.rand(*shape).astype(np.float32)}
    return lambda: session.run(None, feed)


def first_net_step(package):
    """FC, Sigmoid and SoftmaxWithLoss on 16 rows of 100, with the backward pass."""
    workspace = importlib.import_module(package + ".workspace")
    model = importlib.import_module(package + ".model_helper").ModelHelper(name="first")
    workspace.FeedBlob("data", rng.rand(16, 100).astype(np.float32))
    workspace.FeedBlob("label", rng.randint(10, size=16).astype(np.int32))
    model.param_init_net.XavierFill([], "w", shape=[10, 100])
    model.param_init_net.ConstantFill([], "b", shape=[10])
    scores = model.net.Sigmoid(model.net.FC(["data", "w", "b"], "fc"), "scores")
    model.AddGradientOperators([model.net.SoftmaxWithLoss([scores, "label"], ["p", "loss"])[1]])
    workspace.RunNetOnce(model.param_init_net)
    workspace.CreateNet(model.net)
    return lambda: workspace.RunNet(model.name)


def torch_step(torch, work):
    nn = torch.nn
    if work == "lenet":
        layers = [nn.Conv2d(1, 20, 5), nn.MaxPool2d(2), nn.Conv2d(20, 50, 5), nn.MaxPool2d(2)]
        layers += [nn.Flatten(), nn.Linear(800, 500), nn.ReLU(True), nn.Linear(500, 10)]
    else:
        layers = [nn.Conv2d(3, 32, 5, padding=2), nn.MaxPool2d(3, 2, ceil_mode=True), nn.ReLU(True)]
        for width in (32, 64):
            layers += [nn.Conv2d(32, width, 5, padding=2), nn.ReLU(True)]
            layers += [nn.AvgPool2d(3, 2, ceil_mode=True)]
        layers += [nn.Flatten(), nn.Linear(1024, 64), nn.Linear(64, 10)]
    model = nn.Sequential(*layers)
    sgd = torch.optim.SGD(model.parameters(), RATE, MOMENTUM, weight_decay=DECAY)
    images, labels = torch.rand(TRAINED[work]), torch.randint(10, TRAINED[work][:1])

    def step():
        sgd.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        sgd.step()

    return step


def tinygrad_step(tinygrad):
    """LeNet, compiled by TinyJit for the CPU, as tinygrad's own examples train it."""
    nn, Tensor = importlib.import_module("tinygrad.nn"), tinygrad.Tensor
    layers = [nn.Conv2d(1, 20, 5), Tensor.max_pool2d, nn.Conv2d(20, 50, 5), Tensor.max_pool2d]
    layers += [lambda x: x.flatten(1), nn.Linear(800, 500), Tensor.relu, nn.Linear(500, 10)]
    sgd = nn.optim.SGD(nn.state.get_parameters(layers), RATE, MOMENTUM, weight_decay=DECAY)
    images = Tensor(rng.rand(*TRAINED["lenet"]).astype(np.float32)).realize()
    labels = Tensor(rng.randint(10, size=TRAINED["lenet"][0]).astype(np.int32)).realize()

    @tinygrad.TinyJit
    def step():
        with tinygrad.Context(TRAINING=1):
            sgd.zero_grad()
            loss = images.sequential(layers).sparse_categorical_crossentropy(labels).backward()
            return loss.realize(*sgd.schedule_step())

    return lambda: step().item()  # reading the loss waits for the step


def prepare(system, work, folder):
    """Return the system's version, and a function that does one step of the work."""
    package = {"pytorch": "torch", "caffe2": "torch", "forward": "minicaffe"}.get(system, system)
    module = importlib.import_module(package)
    if system == "tinygrad":
        return importlib.import_module("importlib.metadata").version(system), tinygrad_step(module)
    if system == "pytorch":
        return module.__version__, torch_step(module, work)
    if system == "onnxruntime":
        return module.__version__, onnxruntime_step(module, folder)
    if work == "first_net":
        return module.__version__, first_net_step("caffe2.python" if system == "caffe2" else system)
    caffe = importlib.import_module("caffe" if system == "caffe" else "minicaffe.caffe")
    return module.__version__, caffe_step(caffe, work, folder, predictor=system == "minicaffe")


def main(system, work, folder):
    warnings.simplefilter("ignore")
    if system == "export":
        return export(work, folder)
    version, step = prepare(system, work, folder)
    for _ in range(3):
        step()
    print("ready", version, flush=True)
    for line in sys.stdin:
        clock = getattr(time, line.strip())
        times, end = [], time.perf_counter() + 0.25
        while len(times) < 3 or time.perf_counter() < end:
            start = clock()
            step()
            times.append(clock() - start)
        print(statistics.median(times), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
