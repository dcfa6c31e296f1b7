"""Checking a gradient against its definition.

Nudge one element of an input up and down, and see how the loss changes: that slope is what the
backward pass should have computed. It takes two forward passes for each element, which is why it
is a test and not a way to train. In float64 the two agree to about eight digits.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from minicaffe.blob import BlobName, text
from minicaffe.errors import GradientError, quote
from minicaffe.gradient import backward_pass
from minicaffe.net import NetLike, net_definition
from minicaffe.proto.caffe2_pb2 import DeviceOption, NetDef, OperatorDef
from minicaffe.typemeta import Array
from minicaffe.workspace import Workspace

__all__ = ["GradientChecker", "NetGradientChecker", "finite_differences"]


def finite_differences(loss: Callable[[Array], float], x: Array, step: float) -> Array:
    """Estimate the gradient of `loss` at `x`, by central differences on each element in turn."""
    nudged, gradient = x.copy(), np.zeros_like(x)
    for index in np.ndindex(x.shape):
        nudged[index] = x[index] + step
        above = loss(nudged)
        nudged[index] = x[index] - step
        below = loss(nudged)
        nudged[index] = x[index]
        gradient[index] = (above - below) / (2 * step)
    return gradient


def _compare(
    net: NetDef,
    inputs: Mapping[str, Array],
    checked: str,
    outputs: Sequence[str],
    step: float,
    squared: bool,
) -> tuple[Array, Array]:
    """Return one input's gradient by the backward pass, and by finite differences.

    The loss is the sum of the outputs' elements, or half the sum of their squares.
    """
    forward = NetDef(op=net.op, device_option=net.device_option)
    # A seed, 0 unless one was given, makes a Dropout drop the same elements every time.
    forward.device_option.random_seed = net.device_option.random_seed

    def run_forward(x: Array) -> Workspace:
        workspace = Workspace()
        for name, value in {**inputs, checked: x}.items():
            workspace.FeedBlob(name, value, forward.device_option)
        workspace.RunNetOnce(forward)
        return workspace

    def loss(x: Array) -> float:
        values = [y.astype(np.float64) for y in map(run_forward(x).FetchBlob, outputs)]
        return sum(float((y * y / 2 if squared else y).sum()) for y in values)

    workspace = run_forward(inputs[checked])
    seeds = {name: f"{name}_given_grad" for name in outputs}
    for name, seed in seeds.items():
        y = workspace.FetchBlob(name)
        workspace.FeedBlob(seed, y if squared else np.ones_like(y), forward.device_option)
    backward, gradients = backward_pass(forward.op, seeds)
    if checked not in gradients:
        raise GradientError(f"{quote(checked)} gets no gradient from {', '.join(outputs)}.")
    workspace.RunNetOnce(NetDef(op=backward, device_option=forward.device_option))
    return workspace.FetchBlob(gradients[checked]), finite_differences(loss, inputs[checked], step)


def _agree(gradient: Array, estimate: Array, threshold: float) -> bool:
    same_shape = gradient.shape == estimate.shape
    return same_shape and np.allclose(gradient, estimate, rtol=threshold, atol=threshold)


class GradientChecker:
    """Checks one operator, in a workspace of its own."""

    def __init__(
        self, stepsize: float, threshold: float, device_option: DeviceOption | None = None
    ) -> None:
        self._stepsize, self._threshold, self._device_option = stepsize, threshold, device_option

    def CheckSimple(
        self,
        op: OperatorDef,
        inputs: Sequence[Array],
        input_to_check: int,
        outputs_with_grads: Sequence[int],
    ) -> tuple[bool, Array, Array]:
        """Return whether one input's gradient is right, that gradient, and the estimate of it.

        The loss is half the sum of the squares of the listed outputs.
        """
        gradient, estimate = _compare(
            NetDef(op=[op], device_option=self._device_option),
            dict(zip(op.input, inputs, strict=True)),
            op.input[input_to_check],
            [op.output[index] for index in outputs_with_grads],
            self._stepsize,
            squared=True,
        )
        return _agree(gradient, estimate, self._threshold), gradient, estimate


class NetGradientChecker:
    """Checks a whole net, which has no backward pass yet."""

    @staticmethod
    def Check(
        net: NetLike,
        outputs_with_grad: Sequence[BlobName],
        input_values: Mapping[Any, Array],
        input_to_check: BlobName,
        step_size: float = 1e-4,
        threshold: float = 0.05,
        print_net: bool = False,
    ) -> None:
        """Raise an `AssertionError` unless the gradient of the outputs' sum is right."""
        definition, checked = net_definition(net), text(input_to_check)
        inputs = {text(name): value for name, value in input_values.items()}
        outputs = [text(name) for name in outputs_with_grad]
        gradient, estimate = _compare(
            definition, inputs, checked, outputs, step_size, squared=False
        )
        if not _agree(gradient, estimate, threshold):
            raise AssertionError(
                f"The gradient of {quote(checked)} is\n{gradient}\nbut finite differences give\n"
                f"{estimate}\n{definition if print_net else ''}"
            )
