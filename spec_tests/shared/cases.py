"""A catalogue of operator calls, each with the formula for its answer.

Several tests walk through it: outputs against the formula, gradients against finite differences,
and inferred shapes against real ones. No two dimensions are equal where a mix-up could hide.
"""

import math
from functools import partial

import numpy as np
import pytest

from spec_tests.shared import formulas as f

WITHOUT_CUDA = {"PRelu", "Max", "Crop", "SigmoidCrossEntropy"}  # in either pass


def positive(*shape):
    return lambda rng: rng.uniform(0.5, 2, shape)


def labels(classes, *shape):
    return lambda rng: rng.integers(classes, size=shape).astype(np.int32)


class Case:
    """One call. An input is a shape, filled with normal numbers, or a function of a generator."""

    def __init__(self, type, inputs, formula, outputs=1, result=0, learns=None, **args):
        self.type, self.inputs, self.formula, self.args = type, inputs, formula, args
        self.outputs = [f"out{i}" for i in range(outputs)] if isinstance(outputs, int) else outputs
        self.result = result  # the output that the formula gives
        self.learns = range(len(inputs)) if learns is None else learns  # inputs with a gradient

    def arrays(self, rng, dtype):
        made = [make(rng) if callable(make) else rng.standard_normal(make) for make in self.inputs]
        return [np.asarray(x, dtype) if x.dtype.kind == "f" else x for x in made]

    def net(self, impl, device_option=None):
        net = impl.core.Net("case")
        if device_option is not None:
            net.Proto().device_option.CopyFrom(device_option)
        inputs = [f"in{i}" for i in range(len(self.inputs))]
        getattr(net, self.type)(inputs, self.outputs, **self.args)
        return net


def family(mark, cases):
    """Parameters with IDs like Conv-group. What precedes a colon only keeps a name unique."""
    for name, case in cases.items():
        marks = [mark, pytest.mark.cpu] if case.type in WITHOUT_CUDA else [mark]
        yield pytest.param(case, id=f"{case.type}-{name.split(':')[-1]}", marks=marks)


IMAGES = (2, 4, 7, 6)
STRIDED = {"stride": (2, 2), "pads": (1, 1, 1, 1)}
max_pool, average_pool = partial(f.pool, np.max), partial(f.pool, np.mean)

PRODUCTS = {
    "plain": Case("FC", [(4, 5), (3, 5), (3,)], f.fc),
    "images": Case("FC", [(2, 3, 2, 4), (5, 24), (5,)], f.fc),
    "4d-weights": Case("FC", [(2, 3, 2, 4), (5, 3, 2, 4), (5,)], f.fc),
    "axis": Case("FC", [(2, 3, 4), (5, 4), (5,)], partial(f.fc, axis=2), axis=2),
    "axis_w": Case("FC", [(4, 5), (1, 3, 5), (3,)], partial(f.fc, axis_w=2), axis_w=2),
    "one-row": Case("FC", [(1, 5), (3, 5), (3,)], f.fc),
    "ab": Case("MatMul", [(3, 4), (4, 5)], np.matmul),
    "trans_a": Case("MatMul", [(4, 3), (4, 5)], lambda a, b: a.T @ b, trans_a=1),
    "trans_b": Case("MatMul", [(3, 4), (5, 4)], lambda a, b: a @ b.T, trans_b=1),
    "both": Case("MatMul", [(4, 3), (5, 4)], lambda a, b: a.T @ b.T, trans_a=1, trans_b=1),
}


def conv(weights, reference, bias=True, images=IMAGES, **args):
    inputs = [images, weights, weights[:1]] if bias else [images, weights]
    return Case("Conv", inputs, partial(f.conv, **reference), **args)


CONVOLUTIONS = {
    "plain": conv((3, 4, 3, 3), {}, kernel=3),
    "no-bias": conv((3, 4, 2, 2), {}, bias=False, kernel=2),
    "1x1": conv((3, 4, 1, 1), {}, kernel=1),
    "1x1-stride": conv((3, 4, 1, 1), {"stride": (2, 2)}, kernel=1, stride=2),
    "1x1-pad": conv((3, 4, 1, 1), {"pads": (1, 1, 1, 1)}, kernel=1, pad=1),
    "strided": conv((3, 4, 3, 3), STRIDED, kernel=3, stride=2, pad=1),
    "group": conv((6, 2, 2, 2), {"group": 2}, kernel=2, group=2),
    "depthwise": conv((4, 1, 3, 3), {"group": 4, "pads": (1,) * 4}, kernel=3, group=4, pad=1),
    "dilation": conv((3, 4, 3, 3), {"dilation": (2, 2)}, kernel=3, dilation=2),
    "per-axis": conv(
        (3, 4, 3, 2),
        {"stride": (2, 1), "pads": (1, 0, 2, 3), "dilation": (1, 2)},
        kernel_h=3, kernel_w=2, stride_h=2, stride_w=1, dilation_h=1, dilation_w=2,
        pad_t=1, pad_l=0, pad_b=2, pad_r=3,
    ),
    "lists": conv(
        (3, 4, 2, 3),
        {"stride": (1, 2), "pads": (0, 2, 1, 3), "dilation": (2, 1)},
        kernels=[2, 3], strides=[1, 2], pads=[0, 2, 1, 3], dilations=[2, 1],
    ),
    "valid": conv((3, 4, 3, 3), {"stride": (2, 2)}, kernel=3, stride=2, legacy_pad=1),
    "same": conv(
        (3, 4, 3, 3), {"stride": (2, 2), "pads": (1, 0, 1, 1)}, kernel=3, stride=2, legacy_pad=2
    ),
    "whole-image": conv((3, 2, 4, 3), {}, images=(1, 2, 4, 3), kernels=[4, 3]),
}  # fmt: skip


def deconv(weights, reference, bias=True, **args):
    inputs = [(2, 4, 3, 5), weights, (weights[1] * args.get("group", 1),)]
    return Case("ConvTranspose", inputs[: 2 + bias], partial(f.conv_transpose, **reference), **args)


DECONVOLUTIONS = {
    "plain": deconv((4, 3, 2, 2), {}, kernel=2),
    "no-bias": deconv((4, 3, 2, 2), {"stride": (2, 2)}, bias=False, kernel=2, stride=2),
    "strided": deconv((4, 3, 3, 3), STRIDED, kernel=3, stride=2, pad=1),
    "adj": deconv((4, 3, 3, 3), {"stride": (2, 2), "adj": (1, 1)}, kernel=3, stride=2, adj=1),
    "group": deconv((4, 3, 2, 2), {"group": 2}, kernel=2, group=2),
    "lists": deconv(
        (4, 3, 3, 2),
        {"stride": (2, 1), "pads": (1, 0, 2, 1)},
        kernels=[3, 2], strides=[2, 1], pads=[1, 0, 2, 1],
    ),
}  # fmt: skip


def pools(name, reference, **args):
    return {
        f"max:{name}": Case("MaxPool", [IMAGES], partial(max_pool, **reference), **args),
        f"mean:{name}": Case("AveragePool", [IMAGES], partial(average_pool, **reference), **args),
    }


POOLS = {
    **pools("stride-1", {"kernel": (3, 3)}, kernel=3),
    **pools("2x2", {"kernel": (2, 2), "stride": (2, 2)}, kernel=2, stride=2),
    **pools("pad", {"kernel": (3, 3), **STRIDED}, kernel=3, stride=2, pad=1),
    **pools("gaps", {"kernel": (2, 2), "stride": (3, 3)}, kernel=2, stride=3),
    **pools(
        "lists",
        {"kernel": (3, 2), "stride": (1, 2), "pads": (2, 0, 1, 1)},
        kernels=[3, 2], strides=[1, 2], pads=[2, 0, 1, 1],
    ),
    **pools("global", {"kernel": IMAGES[2:]}, global_pooling=1),
    **pools(
        "round-up",
        {"kernel": (3, 3), "stride": (2, 2), "rounding": math.ceil},
        kernel=3, stride=2, legacy_pad=3,
    ),
}  # fmt: skip


def leaky(x, slope):
    return np.where(x > 0, x, slope * x)


ACTIVATIONS = {
    "relu": Case("Relu", [(3, 5)], lambda x: np.maximum(x, 0)),
    "default": Case("LeakyRelu", [(3, 5)], partial(leaky, slope=0.01)),
    "alpha": Case("LeakyRelu", [(3, 5)], partial(leaky, slope=0.3), alpha=0.3),
    "channels": Case("PRelu", [(2, 3, 4, 5), (3,)], lambda x, s: leaky(x, f.per_channel(s, x))),
    "shared": Case("PRelu", [(2, 3, 4, 5), (1,)], leaky),
    "sigmoid": Case("Sigmoid", [(3, 5)], lambda x: 1 / (1 + np.exp(-x))),
    "tanh": Case("Tanh", [(3, 5)], np.tanh),
}

SOFTMAXES = {
    "rows": Case("Softmax", [(3, 5)], f.softmax),
    "3d": Case("Softmax", [(2, 3, 4)], f.softmax),
    "axis": Case("Softmax", [(2, 3, 4)], partial(f.softmax, axis=2), axis=2),
    "last-axis": Case("Softmax", [(2, 3, 4)], partial(f.softmax, axis=2), axis=-1),
}


def lrn(**args):
    return Case("LRN", [(2, 6, 3, 4)], partial(f.lrn, **args), outputs=2, **args)


LRNS = {
    "3": lrn(size=3, alpha=0.8, beta=0.75),
    "5-bias": lrn(size=5, alpha=0.4, beta=0.6, bias=2.0),
    "1": lrn(size=1, alpha=0.5, beta=1.0),
}


def spatial_bn(shape, is_test, **args):
    return Case(
        "SpatialBN",
        [shape, (3,), (3,), (3,), positive(3)],
        partial(f.normalize if is_test else f.batch_norm, **args),
        outputs=1 if is_test else ["out0", "in3", "in4", "saved_mean", "saved_inv_std"],
        learns=() if is_test else (0, 1, 2),
        is_test=is_test,
        **args,
    )


BATCH_NORMS = {
    "train": spatial_bn((2, 3, 4, 5), 0),
    "train-epsilon": spatial_bn((2, 3, 4, 5), 0, epsilon=0.5),
    "train-3d": spatial_bn((5, 3, 2), 0),
    "test": spatial_bn((2, 3, 4, 5), 1),
    "test-epsilon": spatial_bn((5, 3), 1, epsilon=0.5),
}

loss = partial(Case, "SoftmaxWithLoss", outputs=2, result=1, learns=[0])
LOSSES = {
    "mean": loss([(4, 5), labels(5, 4)], f.softmax_loss),
    "column": loss([(4, 5), labels(5, 4, 1)], f.softmax_loss),
    "weights": loss([(4, 5), labels(5, 4), positive(4)], f.softmax_loss),
    "scale": loss([(4, 5), labels(5, 4)], lambda x, y: 2.5 * f.softmax_loss(x, y), scale=2.5),
    "flat": Case("LabelCrossEntropy", [positive(4, 5), labels(5, 4)], f.cross_entropy, learns=[0]),
    "2d": Case("LabelCrossEntropy", [positive(4, 5), labels(5, 4, 1)], f.cross_entropy, learns=[0]),
    "rows": Case("SquaredL2Distance", [(4, 5)] * 2, lambda a, b: ((a - b) ** 2).sum(1) / 2),
    "3d": Case("SquaredL2Distance", [(4, 3, 2)] * 2, lambda a, b: ((a - b) ** 2).sum((1, 2)) / 2),
    "vector": Case("AveragedLoss", [(7,)], np.mean),
    "matrix": Case("AveragedLoss", [(3, 5)], np.mean),
}


def binary(type, function):
    def along_axis_1(a, b):
        return function(a, b[:, None])

    return {
        f"{type}:same": Case(type, [(3, 4), positive(3, 4)], function),
        f"{type}:row": Case(type, [(2, 3, 4), positive(4)], function),
        f"{type}:both": Case(type, [(3, 1), positive(2, 1, 4)], function),
        f"{type}:scalar": Case(type, [(3, 4), positive()], function),
        f"{type}:suffix": Case(type, [(2, 3, 4), positive(3, 4)], function, broadcast=1),
        f"{type}:axis": Case(type, [(2, 3, 4), positive(3)], along_axis_1, broadcast=1, axis=1),
    }


ARITHMETIC = {
    **binary("Add", np.add),
    **binary("Sub", np.subtract),
    **binary("Mul", np.multiply),
    **binary("Div", np.divide),
    "one": Case("Sum", [(3, 4)], lambda x: x),
    "three": Case("Sum", [(3, 4)] * 3, lambda *xs: sum(xs)),
    "default": Case("Scale", [(3, 4)], lambda x: x),
    "scale": Case("Scale", [(3, 4)], lambda x: -2.5 * x, scale=-2.5),
    "one-pair": Case("WeightedSum", [(3, 4), (1,)], f.weighted_sum, learns=[0]),
    "three-pairs": Case("WeightedSum", [(3, 4), (1,)] * 3, f.weighted_sum, learns=[0, 2, 4]),
}


def reshape(shape, result):
    return Case("Reshape", [(2, 3, 4)], lambda x: x.reshape(result), outputs=2, shape=shape)


def concat(shapes, along, **args):
    return Case("Concat", shapes, lambda *xs: np.concatenate(xs, along), outputs=2, **args)


SHAPES = {
    "given": reshape([4, 6], (4, 6)),
    "infer": reshape([-1, 2, 2], (6, 2, 2)),
    "keep": reshape([0, -1], (2, 12)),
    "rows": Case("Flatten", [(2, 3, 4)], f.as_rows),
    "axis-2": Case("Flatten", [(2, 3, 4)], partial(f.as_rows, axis=2), axis=2),
    "axis-0": Case("Flatten", [(2, 3, 4)], partial(f.as_rows, axis=0), axis=0),
    "vector": Case("FlattenToVec", [(2, 3, 4)], np.ravel),
    "channels": concat([(2, 3, 4, 2), (2, 1, 4, 2), (2, 2, 4, 2)], 1),
    "first": concat([(2, 3), (4, 3)], 0, axis=0),
    "last": concat([(2, 3, 1), (2, 3, 4)], -1, axis=-1),
    "reverse": Case("Transpose", [(2, 3, 4)], np.transpose),
    "axes": Case("Transpose", [(2, 3, 4)], lambda x: x.transpose(1, 2, 0), axes=[1, 2, 0]),
}

FUNCTIONS = {
    "exp": Case("Exp", [(3, 5)], np.exp),
    "log": Case("Log", [positive(3, 5)], np.log),
    "sqrt": Case("Sqrt", [positive(3, 5)], np.sqrt),
    "abs": Case("Abs", [(3, 5)], np.abs),
    "negative": Case("Negative", [(3, 5)], np.negative),
    "both": Case("Clip", [(3, 5)], lambda x: x.clip(-0.5, 0.25), min=-0.5, max=0.25),
    "min": Case("Clip", [(3, 5)], lambda x: np.maximum(x, 0.25), min=0.25),
    "default": Case("Elu", [(3, 5)], lambda x: np.where(x > 0, x, np.exp(x) - 1)),
    "alpha": Case("Elu", [(3, 5)], lambda x: np.where(x > 0, x, (np.exp(x) - 1) / 2), alpha=0.5),
    "erf": Case("Gelu", [(3, 5)], f.gelu),
    "tanh": Case("Gelu", [(3, 5)], f.fast_gelu, fast_gelu=1),
}


def reductions(name, **args):
    reference = {"axis": tuple(args.get("axes", range(3))), "keepdims": args.get("keepdims", 1) > 0}
    return {
        f"sum:{name}": Case("ReduceSum", [(2, 3, 4)], partial(np.sum, **reference), **args),
        f"mean:{name}": Case("ReduceMean", [(2, 3, 4)], partial(np.mean, **reference), **args),
    }


REDUCTIONS = {
    **reductions("all"),
    **reductions("scalar", keepdims=0),
    **reductions("middle", axes=[1], keepdims=0),
    **reductions("ends", axes=[-1, 0]),
    "first": Case("Tile", [(2, 3, 4)], lambda x: np.tile(x, (3, 1, 1)), tiles=3, axis=0),
    "middle": Case("Tile", [(2, 3, 4)], lambda x: np.tile(x, (1, 2, 1)), tiles=2, axis=1),
    "once": Case("Tile", [(2, 3)], lambda x: x, tiles=1, axis=1),
}


def gather(indices, along, **args):
    formula = partial(np.take, axis=along)
    return Case("Gather", [(3, 4, 2), indices], formula, learns=[0], **args)


GATHERS = {
    "rows": gather(labels(3, 7), 0, dense_gradient=1),
    "axis": gather(labels(4, 2, 5), 1, axis=1),
}


def batch_matmul(a, b, **args):
    def formula(a, b):
        a = a.swapaxes(-1, -2) if args.get("trans_a") else a
        return a @ (b.swapaxes(-1, -2) if args.get("trans_b") else b)

    return Case("BatchMatMul", [a, b], formula, learns=() if "broadcast" in args else None, **args)


BATCH_PRODUCTS = {
    "ab": batch_matmul((2, 3, 4), (2, 4, 5)),
    "matrices": batch_matmul((3, 4), (4, 5)),
    "trans_a": batch_matmul((2, 4, 3), (2, 4, 5), trans_a=1),
    "trans_b": batch_matmul((3, 2, 1, 4), (3, 2, 5, 4), trans_b=1),
    "both": batch_matmul((2, 4, 3), (2, 5, 4), trans_a=1, trans_b=1),
    "broadcast": batch_matmul((2, 1, 3, 4), (6, 5, 4), trans_b=1, broadcast=1),
    "by-vector": batch_matmul((2, 3, 4), (4,), broadcast=1),
    "vector-by": batch_matmul((4,), (2, 4, 5), broadcast=1),
}


def layer_norm(*learned, **args):
    formula, affine = partial(f.layer_norm, **args), int(bool(learned))
    inputs = [(2, 3, 4), *learned]
    return Case("LayerNorm", inputs, formula, outputs=3, elementwise_affine=affine, **args)


LAYER_NORMS = {
    "plain": layer_norm(),
    "last": layer_norm((4,), (4,), axis=-1),
    "epsilon": layer_norm((3, 4), (3, 4), epsilon=0.5),
}

CASES = [
    *family(pytest.mark.spec("NUM-3"), PRODUCTS),
    *family(pytest.mark.spec("NUM-4"), CONVOLUTIONS),
    *family(pytest.mark.spec("NUM-5"), DECONVOLUTIONS),
    *family(pytest.mark.spec("NUM-6"), POOLS),
    *family(pytest.mark.spec("NUM-7"), ACTIVATIONS),
    *family(pytest.mark.spec("NUM-8"), SOFTMAXES),
    *family(pytest.mark.spec("NUM-10"), LRNS),
    *family(pytest.mark.spec("NUM-11"), BATCH_NORMS),
    *family(pytest.mark.spec("NUM-12"), LOSSES),
    *family(pytest.mark.spec("NUM-14"), ARITHMETIC),
    *family(pytest.mark.spec("NUM-15"), SHAPES),
    *family(pytest.mark.spec("NUM-16"), {"copy": Case("Copy", [(3, 4)], lambda x: x)}),
    *family(pytest.mark.spec("NUM-20"), FUNCTIONS),
    *family(pytest.mark.spec("NUM-21"), REDUCTIONS),
    *family(pytest.mark.spec("NUM-22"), GATHERS),
    *family(pytest.mark.spec("NUM-23"), BATCH_PRODUCTS),
    *family(pytest.mark.spec("NUM-24"), LAYER_NORMS),
]
DIFFERENTIABLE = [case for case in CASES if case.values[0].learns]
