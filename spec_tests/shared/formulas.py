"""The operators' mathematics, written as plainly as possible and independently of minicaffe."""

import itertools
import math

import numpy as np


def as_rows(x, axis=1):
    return x.reshape(math.prod(x.shape[:axis]), -1)


def fc(x, w, b, axis=1, axis_w=1):
    y = as_rows(x, axis) @ as_rows(w, axis_w).T + b
    return y.reshape(*x.shape[:axis], len(b))


def conv(x, w, b=None, stride=(1, 1), pads=(0, 0, 0, 0), dilation=(1, 1), group=1):
    """Each output pixel is the dot product of a filter with the patch under it."""
    top, left, bottom, right = pads
    x = np.pad(x, [(0, 0), (0, 0), (top, bottom), (left, right)])
    reach = [(w.shape[2 + i] - 1) * dilation[i] + 1 for i in (0, 1)]
    size = [(x.shape[2 + i] - reach[i]) // stride[i] + 1 for i in (0, 1)]
    y = np.zeros((len(x), len(w), *size))
    filters = w.reshape(group, -1, *w.shape[1:])
    for row, column in np.ndindex(*size):
        i, j = row * stride[0], column * stride[1]
        patch = x[:, :, i : i + reach[0] : dilation[0], j : j + reach[1] : dilation[1]]
        patch = patch.reshape(len(x), group, *w.shape[1:])
        y[:, :, row, column] = np.einsum("ngchw,gmchw->ngm", patch, filters).reshape(len(x), -1)
    return y if b is None else y + b[:, None, None]


def conv_transpose(
    x, w, b=None, stride=(1, 1), pads=(0, 0, 0, 0), adj=(0, 0), dilation=(1, 1), group=1
):
    """Each input pixel stamps a filter, scaled by its value, on the output; pads trim the edges."""
    reach = [(w.shape[2 + i] - 1) * dilation[i] + 1 for i in (0, 1)]
    size = [(x.shape[2 + i] - 1) * stride[i] + reach[i] + adj[i] for i in (0, 1)]
    y = np.zeros((len(x), w.shape[1] * group, *size))
    filters = w.reshape(group, -1, *w.shape[1:])
    for row, column in np.ndindex(*x.shape[2:]):
        i, j = row * stride[0], column * stride[1]
        pixel = x[:, :, row, column].reshape(len(x), group, -1)
        stamp = np.einsum("ngc,gcmhw->ngmhw", pixel, filters).reshape(len(x), -1, *w.shape[2:])
        y[:, :, i : i + reach[0] : dilation[0], j : j + reach[1] : dilation[1]] += stamp
    top, left, bottom, right = pads
    y = y[:, :, top : size[0] - bottom, left : size[1] - right]
    return y if b is None else y + b[:, None, None]


def pool(reduce, x, kernel, stride=(1, 1), pads=(0, 0, 0, 0), rounding=math.floor):
    """Reduce the part of each window that lies inside the image."""
    room = [x.shape[2 + i] + pads[i] + pads[2 + i] - kernel[i] for i in (0, 1)]
    size = [rounding(room[i] / stride[i]) + 1 for i in (0, 1)]
    y = np.zeros((*x.shape[:2], *size))
    for row, column in np.ndindex(*size):
        i, j = row * stride[0] - pads[0], column * stride[1] - pads[1]
        window = x[:, :, max(i, 0) : i + kernel[0], max(j, 0) : j + kernel[1]]
        y[:, :, row, column] = reduce(window, axis=(2, 3))
    return y


def per_channel(values, x):
    return np.reshape(values, (-1,) + (1,) * (x.ndim - 2))


def softmax(x, axis=1):
    exponentials = np.exp(as_rows(x, axis % x.ndim))
    return (exponentials / exponentials.sum(axis=1, keepdims=True)).reshape(x.shape)


def cross_entropy(probabilities, labels):
    return -np.log(probabilities[np.arange(len(labels)), labels.ravel()])


def softmax_loss(x, labels, weights=None):
    return np.average(cross_entropy(softmax(x), labels), weights=weights)


def lrn(x, size, alpha, beta, bias=1.0):
    y = np.zeros(x.shape)
    for channel in range(x.shape[1]):
        neighbours = x[:, max(channel - size // 2, 0) : channel + size // 2 + 1]
        y[:, channel] = x[:, channel] / (bias + alpha / size * (neighbours**2).sum(axis=1)) ** beta
    return y


def channel_statistics(x):
    axes = tuple(axis for axis in range(x.ndim) if axis != 1)
    return x.mean(axis=axes), x.var(axis=axes)


def normalize(x, scale, bias, mean, variance, epsilon=1e-5):
    standard = (x - per_channel(mean, x)) / np.sqrt(per_channel(variance, x) + epsilon)
    return standard * per_channel(scale, x) + per_channel(bias, x)


def batch_norm(x, scale, bias, *running, epsilon=1e-5):
    return normalize(x, scale, bias, *channel_statistics(x), epsilon)


def layer_norm(x, gamma=1, beta=0, axis=1, epsilon=1e-5):
    axes = tuple(range(axis % x.ndim, x.ndim))
    mean, variance = x.mean(axes, keepdims=True), x.var(axes, keepdims=True)
    return (x - mean) / np.sqrt(variance + epsilon) * gamma + beta


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def fast_gelu(x):
    return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2


def weighted_sum(*pairs):
    return sum(x * weight for x, weight in zip(pairs[::2], pairs[1::2]))


def numeric_gradient(function, x, step=1e-6):
    """Central differences of a scalar function at every element of x."""
    gradient = np.zeros(x.shape)
    for index in itertools.product(*map(range, x.shape)):
        nudge = np.zeros(x.shape)
        nudge[index] = step
        gradient[index] = (function(x + nudge) - function(x - nudge)) / (2 * step)
    return gradient
