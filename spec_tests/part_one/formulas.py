"""Small inputs, and the mathematics that gives the expected values, in float64."""

from typing import NamedTuple

import numpy as np

from spec_tests.harness.requirements import ROOT


class Step(NamedTuple):
    """An operator, as the tests describe it to any framework."""

    type: str
    inputs: list
    outputs: list
    arguments: dict

    def __str__(self):
        parts = [*self.inputs, *(f"{key}={value!r}" for key, value in self.arguments.items())]
        return f"{self.type}({', '.join(parts)}) -> {', '.join(self.outputs)}"


def step(op_type, inputs, outputs, **arguments):
    """step("Mul", "a b", "y") is Mul(a, b) -> y."""
    return Step(op_type, inputs.split(), outputs.split(), arguments)


def numbers(seed=0, **shapes):
    """Return an array for each name. Its numbers have one decimal, and none is zero or repeated."""
    random, arrays = np.random.default_rng(seed), {}
    for name, shape in shapes.items():
        size = int(np.prod(shape))
        top = max(15, size)
        tenths = random.choice(np.arange(1, top + 1), size, replace=False)
        signs = random.permutation(np.resize([1, -1], size))
        arrays[name] = (tenths * signs / 10).astype(np.float32).reshape(shape)
    return arrays


def floats(*values):
    return np.array(values, np.float32)


def ints(*values):
    return np.array(values, np.int32)


def sample(part):
    """Return the images and the labels that clothes.load gives a learner."""
    with np.load(ROOT / "minicaffe" / "data" / "fashion_mnist.npz") as file:
        images, labels = file[f"{part}_images"], file[f"{part}_labels"]
    return images.astype(np.float32) / 256, labels.astype(np.int32)


def softmax_with_loss(scores, labels):
    log_p = scores - np.logaddexp.reduce(scores, axis=1)[:, None]
    return [np.exp(log_p), -np.mean([row[int(label)] for row, label in zip(log_p, labels)])]


def windows(x, kernel, stride=1, pad=0):
    """Return each window of each image, with the shape (N, C, H_out, W_out, kernel, kernel)."""
    x = np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)])
    every = np.lib.stride_tricks.sliding_window_view(x, (kernel, kernel), axis=(2, 3))
    return every[:, :, ::stride, ::stride]


def layer_norm(x, gamma, beta, **_):
    mean, std = x.mean(axis=1, keepdims=True), np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
    return [(x - mean) / std * gamma + beta, mean, std]


def gelu(x, **_):
    return [x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2]


FORMULAS = {
    "Relu": lambda x: [np.where(x > 0, x, 0)],
    "Sigmoid": lambda x: [1 / (1 + np.exp(-x))],
    "Scale": lambda x, scale=1.0: [scale * x],
    "Sum": lambda *terms: [np.sum(terms, axis=0)],
    "Mul": lambda a, b: [a * b],
    "FC": lambda x, w, b: [np.einsum("nk,mk->nm", x.reshape(len(x), -1), w) + b],
    "SoftmaxWithLoss": softmax_with_loss,
    "ConstantFill": lambda *x, shape=(), value=0.0: [np.full(x[0].shape if x else shape, value)],
    "Conv": lambda x, w, b, **window: [
        np.einsum("ncijuv,mcuv->nmij", windows(x, **window), w) + b[:, None, None]
    ],
    "MaxPool": lambda x, **window: [windows(x, **window).max(axis=(4, 5))],
    "Gather": lambda table, indices, **_: [table[indices.astype(int)]],
    "Reshape": lambda x, shape: [x.reshape(shape), np.array(x.shape)],
    "Transpose": lambda x, axes: [x.transpose(axes)],
    "Concat": lambda *xs, axis: [np.concatenate(xs, axis), np.array([x.shape[axis] for x in xs])],
    "BatchMatMul": lambda a, b, trans_b=0: [
        np.einsum("...ik,...jk->...ij" if trans_b else "...ik,...kj->...ij", a, b)
    ],
    "Softmax": lambda x, axis: [np.exp(x - np.logaddexp.reduce(x, axis, keepdims=True))],
    "LayerNorm": layer_norm,
    "Gelu": gelu,
}


def evaluate(steps, inputs):
    """Return every blob as it is after the steps."""
    blobs = {name: np.asarray(value, np.float64) for name, value in inputs.items()}
    for one in steps:
        results = FORMULAS[one.type](*(blobs[name] for name in one.inputs), **one.arguments)
        blobs.update(zip(one.outputs, results))
    return blobs


def slopes(loss, inputs, name, nudge=1e-6):
    """Measure the gradient of loss(inputs) with respect to one input, by central differences."""
    x = inputs[name].astype(np.float64)
    gradient = np.zeros(x.shape)
    for place in np.ndindex(x.shape):
        change = np.zeros(x.shape)
        change[place] = nudge
        rise = loss({**inputs, name: x + change}) - loss({**inputs, name: x - change})
        gradient[place] = rise / (2 * nudge)
    return gradient
