"""Train small.prototxt through pycaffe's interface."""

import numpy as np

from minicaffe import caffe
from minicaffe.data import fashion_mnist
from minicaffe.proto.caffe_pb2 import SolverParameter

settings = SolverParameter(
    net="small.prototxt",
    base_lr=0.02,
    momentum=0.9,
    lr_policy="fixed",
    average_loss=25,
    random_seed=0,
    solver_mode=SolverParameter.CPU,
)
solver = caffe.get_solver(settings)
images, labels = fashion_mnist("train")

for batch in np.arange(3200).reshape(100, 32):
    solver.net.blobs["data"].data[...] = images[batch]
    solver.net.blobs["label"].data[...] = labels[batch]
    solver.step(1)
    if solver.iter % 25 == 0:
        print(f"step {solver.iter:3}: loss {solver.loss:.2f}")

filters = solver.net.params["conv"][0]
print("data", filters.data.shape, "diff", filters.diff.shape)
