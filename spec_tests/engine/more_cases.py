"""More of the catalogue in shared/cases.py: calls that real Caffe2 lacks or gets wrong."""

import math
from functools import partial

import numpy as np
import pytest

from spec_tests.shared import formulas as f
from spec_tests.shared.cases import IMAGES, Case, deconv, family, labels, loss, positive, spatial_bn

CAFFE = {"convention": "caffe"}
# These have several outputs, are random, or belong to a device or to one of Caffe's layers.
TESTED_ELSEWHERE = {"Python", "Dropout", "CopyCPUToGPU", "CopyGPUToCPU", "ContrastiveLoss"}
TESTED_ELSEWHERE.add("PythonLayer")


def matmul(trans_a, trans_b):
    """Both factors have three axes, and are cut into rows and columns at different places."""

    def formula(a, b):
        a, b = f.as_rows(a, 2), f.as_rows(b, 1)
        return (a.T if trans_a else a) @ (b.T if trans_b else b)

    shapes = [(2, 3, 5) if trans_a else (5, 1, 6), (4, 3, 2) if trans_b else (6, 2, 2)]
    return Case("MatMul", shapes, formula, axis_a=2, trans_a=trans_a, trans_b=trans_b)


def in_test(case):
    case.learns = (0, 1, 2)
    return case


def conv_same(x, w):
    return f.conv(x, w, stride=(1, 2), pads=(1, 1, 2, 2), dilation=(1, 2))


OURS = [
    *family(
        pytest.mark.spec("CAFFE-6"),
        {
            "default": Case("Softplus", [(3, 5)], lambda x: np.log(1 + np.exp(x))),
            "half": Case("Threshold", [(3, 5)], lambda x: 1.0 * (x > 0.5), threshold=0.5),
        },
    ),
    *family(
        pytest.mark.spec("NUM-3"),
        {
            **{f"axes-{a}{b}": matmul(a, b) for a in (0, 1) for b in (0, 1)},
            "axis_b": Case(
                "MatMul", [(3, 4), (2, 2, 5)], lambda a, b: a @ b.reshape(4, 5), axis_b=2
            ),
            "last-axis": Case("FC", [(2, 3, 4), (5, 4), (5,)], partial(f.fc, axis=2), axis=-1),
        },
    ),
    *family(
        pytest.mark.spec("NUM-4"),
        {
            "kernel-from-weights": Case("Conv", [(2, 2, 4, 5), (3, 2, 2, 3)], f.conv),
            "same-dilated": Case(
                "Conv",
                [(1, 2, 5, 6), (3, 2, 4, 3)],
                conv_same,
                strides=[1, 2],
                dilations=[1, 2],
                legacy_pad=2,
            ),
        },
    ),
    *family(
        pytest.mark.spec("NUM-5"),
        {
            "dilation": deconv((4, 3, 2, 2), {"dilation": (2, 3)}, dilations=[2, 3]),
            "adjs": deconv(
                (4, 1, 2, 2), {"stride": (3, 2), "adj": (2, 0)}, strides=[3, 2], adj_h=2
            ),
        },
    ),
    *family(
        pytest.mark.spec("NUM-7"),
        {
            "negative": Case("LeakyRelu", [(3, 5)], lambda x: np.where(x > 0, x, -2 * x), alpha=-2),
            "zero": Case("LeakyRelu", [(3, 5)], lambda x: np.maximum(x, 0), alpha=0),
            "matrix": Case("PRelu", [(4, 3), (3,)], lambda x, s: np.where(x > 0, x, s * x)),
        },
    ),
    *family(
        pytest.mark.spec("NUM-10"),
        {
            "wide": Case(
                "LRN",
                [(2, 3, 1, 2)],
                partial(f.lrn, size=9, alpha=2, beta=0.5),
                size=9,
                alpha=2,
                beta=0.5,
            )
        },
    ),
    *family(
        pytest.mark.spec("NUM-11"),
        {
            "train-2d": spatial_bn((5, 3), 0),
            "test-gradient": in_test(spatial_bn((2, 3, 4), 1, epsilon=0.5)),
        },
    ),
    *family(
        pytest.mark.spec("NUM-12", "OP-7"),
        {
            "int64": loss([(4, 5), lambda rng: rng.integers(5, size=4)], f.softmax_loss),
            "by-batch": loss(
                [(4, 5), labels(5, 4), positive(4)],
                lambda x, y, w: f.softmax_loss(x, y, w) * w.mean(),
                average_by_batch_size=1,
            ),
            "3d": Case(
                "LabelCrossEntropy",
                [positive(2, 3, 5), labels(5, 6)],
                lambda x, y: f.cross_entropy(x.reshape(6, 5), y),
                learns=[0],
            ),
        },
    ),
    *family(
        pytest.mark.spec("NUM-14"),
        {
            "on-weights": Case("WeightedSum", [(3, 4), (1,)] * 2, f.weighted_sum, grad_on_w=1),
            "axis-0": Case("Mul", [(2, 3), (2,)], lambda a, b: a * b[:, None], broadcast=1, axis=0),
            "last-axis": Case("Mul", [(2, 3), (3,)], np.multiply, broadcast=1, axis=1),
            "ones": Case(
                "Mul", [(2, 3), (1, 1, 1)], lambda a, b: a * b.item(), broadcast=1, axis=1
            ),
        },
    ),
    *family(
        pytest.mark.spec("NUM-15"),
        {
            "stack": Case(
                "Concat", [(2, 3)] * 4, lambda *xs: np.stack(xs, 2), 2, axis=2, add_axis=1
            ),
            "unstack": Case("Split", [(2, 3, 4)], lambda x: x[:, 1], 3, result=1, add_axis=1),
            "middle": Case("Split", [(2, 6)], lambda x: x[:, 1:4], 3, result=1, split=[1, 3, 2]),
            "like": Case("ResizeLike", [(2, 6), (4, 3)], lambda x, y: x.reshape(4, 3), learns=[0]),
            "past-the-end": Case("Flatten", [(2, 3)], lambda x: x.reshape(6, 1), axis=2),
            "last-axis": Case("Flatten", [(2, 3, 4)], lambda x: x.reshape(6, 4), axis=-1),
        },
    ),
    *family(
        pytest.mark.spec("NUM-16"),
        {"double": Case("Cast", [(2, 3)], lambda x: x, to="double")},
    ),
]


def caffe_average(x):
    """Windows of 3 at stride 2 over 7×6 with pads of 1: the last column's window is 2 wide."""
    sums = f.pool(np.sum, x, (3, 3), (2, 2), (1, 1, 1, 1), math.ceil)
    return sums / np.outer([3, 3, 3, 3], [3, 3, 3, 2])


def pixel_softmax(x):
    return np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)


PIXEL_LABELS = np.array([[0, 2, 9], [9, 1, 3]], np.int32)  # 9 is ignored


def pixel_loss(divisor, **args):
    def formula(x, labels):
        counted = [(n, labels[n, i], i) for n, i in np.argwhere(labels != 9)]
        return -sum(np.log(pixel_softmax(x)[place]) for place in counted) / divisor

    return loss([(2, 4, 3), lambda rng: PIXEL_LABELS], formula, ignore_label=9, **CAFFE, **args)


def power(power=1, scale=1, shift=0):
    return lambda x: (scale * x + shift) ** power


def reshape(result, **args):
    return Case("Reshape", [(2, 3, 4)], lambda x: x.reshape(result), outputs=2, **args)


BATCH_NORM_INPUTS = [(2, 3, 4), (3,), positive(3), positive(1)]
CAFFES = {
    "caffe": Case(
        "AveragePool", [IMAGES], caffe_average, kernel=3, stride=2, pad=1, legacy_pad=3, **CAFFE
    ),
    "max:caffe": Case(
        "MaxPool", [IMAGES], partial(f.pool, np.max, kernel=(3, 2)), kernels=[3, 2], **CAFFE
    ),
    "overhang": Case(
        "Conv",
        [(2, 2, 2, 5), (3, 2, 3, 3)],
        partial(f.conv, stride=(2, 2), pads=(0, 0, 1, 0)),
        stride=2,
        **CAFFE,
    ),
    "pixels": Case("Softmax", [(2, 3, 4)], pixel_softmax, **CAFFE),
    "valid": pixel_loss(4),
    "full": pixel_loss(6, normalization="full"),
    "batch_size": pixel_loss(2, normalization="batch_size"),
    "none": pixel_loss(1, normalization="none"),
    "train": Case(
        "BatchNorm",
        BATCH_NORM_INPUTS,
        lambda x, *sums: f.batch_norm(x, 1, 0),
        outputs=["out0", "in1", "in2", "in3", "saved"],
        learns=[0],
        is_test=0,
    ),
    "test": Case(
        "BatchNorm",
        BATCH_NORM_INPUTS,
        lambda x, mean, variance, n: f.normalize(x, 1, 0, mean / n, variance / n, 0.5),
        learns=[0],
        is_test=1,
        epsilon=0.5,
    ),
    "plain": Case("FCTransposed", [(4, 5), (5, 3), (3,)], lambda x, w, b: x @ w + b),
    "default": Case("Power", [(3, 4)], power()),
    "line": Case("Power", [(3, 4)], power(1, 2, 3), scale=2, shift=3),
    "root": Case("Power", [positive(3, 4)], power(0.5, 3, 2), power=0.5, scale=3, shift=2),
    "constant": Case("Power", [(3, 4)], power(0.5, 0, 0), power=0.5, scale=0),
    "from-axis": reshape((2, 4, 3), shape=[4, -1], axis=1),
    "one-axis": reshape((2, 3, 1, 4), shape=[0, 1], axis=1, num_axes=1),
    "new-axis": reshape((2, 3, 4, 1), shape=[1], axis=-1, num_axes=0),
    "points": Case("Split", [(2, 6)], lambda x: x[:, 1:4], 3, result=1, points=[1, 4]),
    "three": Case("Max", [(3, 4)] * 3, lambda *xs: np.max(xs, axis=0)),
    "window": Case(
        "Crop",
        [(2, 5, 6), (2, 3, 2)],
        lambda x, _: x[:, 1:4, 3:5],
        learns=[0],
        axis=1,
        offsets=[1, 3],
    ),
    "batch": Case(
        "SigmoidCrossEntropy",
        [(3, 4), lambda rng: rng.random((3, 4))],
        lambda x, t: (np.log1p(np.exp(x)) - t * x).sum() / 3,
        learns=[0],
        normalization="batch_size",
    ),
}

CASES = [*OURS, *family(pytest.mark.spec("NUM-19"), CAFFES)]
