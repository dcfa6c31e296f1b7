"""The mathematics of the modern part, in plain numpy and float64."""

import numpy as np

from spec_tests.part_one.formulas import FORMULAS, evaluate, numbers, slopes, step

__all__ = ["evaluate", "numbers", "slopes", "step", "positive", "normal", "attention", "Plain"]

FORMULAS.update(
    Add=lambda a, b: [a + b],
    Sub=lambda a, b: [a - b],
    Div=lambda a, b: [a / b],
    Exp=lambda x: [np.exp(x)],
    Log=lambda x: [np.log(x)],
    Tanh=lambda x: [np.tanh(x)],
    Sqrt=lambda x: [np.sqrt(x)],
    ReduceSum=lambda x, axes, keepdims=1: [x.sum(tuple(axes), keepdims=bool(keepdims))],
    GivenTensorFill=lambda shape, values, dtype="": [np.reshape(values, shape)],
)


def positive(**shapes):
    return {name: np.abs(x) for name, x in numbers(**shapes).items()}


def normal(seed=0, **shapes):
    """For arrays that are too large to be read: numbers of about the size of 1."""
    random = np.random.default_rng(seed)
    return {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}


def attention(q, k, v, causal=False):
    """softmax(q · kᵀ) · v, one query at a time."""
    q, k, v = (np.asarray(x, np.float64) for x in (q, k, v))
    rows = []
    for t in range(q.shape[-2]):
        seen = slice(t + 1 if causal else None)
        match = np.einsum("...d,...jd->...j", q[..., t, :], k[..., seen, :])
        weights = np.exp(match - np.logaddexp.reduce(match, axis=-1, keepdims=True))
        rows.append(np.einsum("...j,...jd->...d", weights, v[..., seen, :]))
    return np.stack(rows, axis=-2)


def _plainly(function):
    def method(*operands, **named):
        return Plain(function(*(getattr(x, "array", x) for x in operands), **named))

    return method


class Plain:
    """An array with a tensor's methods and no gradients, so that it can run the same source."""

    def __init__(self, array):
        self.array = np.asarray(array, np.float64)
        self.shape, self.item = self.array.shape, self.array.item

    __add__ = __radd__ = _plainly(np.add)
    __mul__ = __rmul__ = _plainly(np.multiply)
    __sub__, __rsub__ = _plainly(np.subtract), _plainly(lambda a, b: b - a)
    __truediv__, __rtruediv__ = _plainly(np.divide), _plainly(lambda a, b: b / a)
    __neg__, __matmul__, transpose = map(_plainly, (np.negative, np.matmul, np.swapaxes))
    exp, log, tanh, sqrt = map(_plainly, (np.exp, np.log, np.tanh, np.sqrt))
    relu = _plainly(lambda x: np.maximum(x, 0))
    sum = _plainly(lambda x, dim=None, keepdim=False: x.sum(dim, keepdims=keepdim))
    mean = _plainly(lambda x, dim=None, keepdim=False: x.mean(dim, keepdims=keepdim))
    reshape = _plainly(lambda x, *shape: x.reshape(shape))
    softmax = _plainly(lambda x, dim: np.exp(x - np.logaddexp.reduce(x, dim, keepdims=True)))
