"""Optimizers. Each appends update operators to a model's net, and their state to its init net.

There is no optimizer at run time: once it has been built, one `RunNet` is the forward pass, the
backward pass and the update. Keywords that a function does not name set the `LearningRate`
operator's schedule: `policy="step", stepsize=1000, gamma=0.5`, say. With `max_gradient_norm`,
the rate is scaled down on any step where the norm of all the gradients together is larger.
"""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from minicaffe import core
from minicaffe.core import BlobReference
from minicaffe.errors import NetError, module_getattr, quote, warn
from minicaffe.help import typed
from minicaffe.model_helper import ModelHelper
from minicaffe.proto import caffe2_pb2
from minicaffe.scope import CurrentDeviceScope

__all__ = ["build_sgd", "build_adagrad", "build_adam", "add_weight_decay", "Optimizer"]
if not TYPE_CHECKING:  # a type checker would take it to mean that every name exists
    __getattr__ = module_getattr(__name__, __all__)

_ITERATION = BlobReference("optimizer_iteration")
_numbers: dict[str, Iterator[int]] = defaultdict(itertools.count)
# Options of the original's optimizers that would change the result.
_UNSUPPORTED = ("allow_lr_injection", "lars", "rowWise", "enableRAdam")


class AuxiliaryParameters(NamedTuple):
    """An optimizer's state: blobs that belong to one parameter each, and blobs that all share."""

    local: list[BlobReference]
    shared: list[BlobReference]


class Optimizer:
    """What a `build_` function returns: a record of the blobs that it added."""

    def __init__(
        self, model: ModelHelper, kind: str, max_gradient_norm: float | None = None
    ) -> None:
        if max_gradient_norm is not None and not max_gradient_norm > 0:
            raise NetError(f"max_gradient_norm must be above 0, not {max_gradient_norm}.")
        self._model, self._max_norm = model, max_gradient_norm
        self._rate_name = f"{kind}Optimizer_{next(_numbers[kind])}_lr_cpu"
        self._state = AuxiliaryParameters([], [])

    def get_auxiliary_parameters(self) -> AuxiliaryParameters:
        """Return the blobs that a checkpoint needs, beside the parameters, to resume exactly."""
        return self._state

    def _each_parameter(self) -> Iterator[tuple[BlobReference, BlobReference]]:
        """Yield each parameter and a gradient that may be overwritten, in its device's scope."""
        model = self._model
        if model.grad_map is None:
            raise NetError("Call model.AddGradientOperators([loss]) before building an optimizer.")
        pairs = model.param_to_grad
        if not pairs:
            raise NetError(
                "The model has no parameters that its loss depends on, so it would not learn. "
                "Build layers with brew, or name your own with model.AddParameter(blob)."
            )
        after_backward = itertools.takewhile(
            lambda op: not op.is_gradient_op, model.Proto().op[::-1]
        )
        if updated := {name for op in after_backward for name in op.output} & set(map(str, pairs)):
            raise NetError(
                f"The net updates {quote(min(updated))} already. Build one optimizer for a model, "
                "and add weight decay before it."
            )
        makers = {name: op for op in model.InitProto().op for name in op.output}
        scopes = {
            param: makers[str(param)].device_option
            for param in pairs
            if str(param) in makers and makers[str(param)].HasField("device_option")
        }
        # Parameters that were summed share one gradient blob, so each needs a copy first.
        users = Counter(pairs.values())
        for param, gradient in pairs.items():
            if users[gradient] > 1:
                own = BlobReference(f"_{param}_own_grad")
                copy = model.net.Copy(gradient, own, device_option=scopes.get(param))
                pairs[param] = model.grad_map[param] = copy
        for param, gradient in pairs.items():
            with core.DeviceScope(scopes[param]) if param in scopes else nullcontext():
                yield BlobReference(param), gradient

    def _rate(self, base_rate: float, keywords: Mapping[str, Any]) -> BlobReference:
        """Add the step counter and the learning rate, if they are not there. Return the rate."""
        model, rate, schedule = self._model, BlobReference(self._rate_name), dict(keywords)
        for name in _UNSUPPORTED:
            if schedule.pop(name, None):
                raise NetError(f"The optimizer option {name} is not supported.")
        if not model.param_init_net.BlobIsDefined(_ITERATION):
            with core.DeviceScope(core.DeviceOption(caffe2_pb2.CPU)):
                model.param_init_net.ConstantFill([], _ITERATION, shape=[1], value=0)
                mutex = model.param_init_net.CreateMutex([], BlobReference("iteration_mutex"))
                model.net.AtomicIter([mutex, _ITERATION], _ITERATION)
        if not model.net.BlobIsDefined(rate):
            model.net.LearningRate(
                _ITERATION, rate, base_lr=base_rate, **{"policy": "fixed", **schedule}
            )
            self._state.shared.append(_ITERATION)
            if self._max_norm is not None:
                gradients, factor = model.param_to_grad.values(), rate + "_clip_factor"
                model.net.ClipFactor(gradients, factor, threshold=float(self._max_norm))
                model.net.WeightedSum([rate, factor], rate)
        return rate

    def _zeros_like(self, param: BlobReference, suffix: str) -> BlobReference:
        self._state.local.append(
            self._model.param_init_net.ConstantFill(param, param + suffix, value=0.0)
        )
        return self._state.local[-1]

    def _constant(self, name: str, value: float) -> BlobReference:
        device = CurrentDeviceScope() or caffe2_pb2.DeviceOption()
        blob = BlobReference(f"{name}_{device.device_type}_{device.device_id}")
        if blob not in self._state.shared:
            self._model.param_init_net.ConstantFill([], blob, shape=[1], value=float(value))
            self._state.shared.append(blob)
        return blob


def build_sgd(
    model: ModelHelper,
    base_learning_rate: float,
    momentum: float = 0.0,
    nesterov: bool = True,
    *,
    max_gradient_norm: float | None = None,
    **schedule: Unpack[typed.LearningRate],
) -> Optimizer:
    """Stochastic gradient descent. With `momentum`, it is Nesterov's unless `nesterov=False`."""
    if momentum < 0:
        warn(f"build_sgd ignores momentum={momentum}, since it is negative.")
    optimizer = Optimizer(model, "Sgd", max_gradient_norm)
    for param, gradient in optimizer._each_parameter():
        if momentum > 0:
            rate = optimizer._rate(base_learning_rate, schedule)
            velocity = optimizer._zeros_like(param, "_momentum")
            inputs, outputs = [gradient, velocity, rate, param], [gradient, velocity, param]
            model.net.MomentumSGDUpdate(inputs, outputs, momentum=momentum, nesterov=nesterov)
        else:
            rate = optimizer._rate(-base_learning_rate, schedule)
            model.net.WeightedSum([param, optimizer._constant("ONE", 1), gradient, rate], param)
    return optimizer


def build_adagrad(
    model: ModelHelper,
    base_learning_rate: float,
    epsilon: float = 1e-4,
    decay: float = 1.0,
    weight_decay: float = 0.0,
    *,
    max_gradient_norm: float | None = None,
    **schedule: Unpack[typed.LearningRate],
) -> Optimizer:
    """Adagrad: an element that has had large gradients takes small steps."""
    optimizer = Optimizer(model, "Adagrad", max_gradient_norm)
    for param, gradient in optimizer._each_parameter():
        rate = optimizer._rate(-base_learning_rate, schedule)
        squares = optimizer._zeros_like(param, "_squared_sum")
        if weight_decay:
            _decay(optimizer, param, gradient, weight_decay)
        inputs = [param, squares, gradient, rate]
        model.net.Adagrad(inputs, [param, squares], epsilon=epsilon, decay=decay)
    return optimizer


def build_adam(
    model: ModelHelper,
    base_learning_rate: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    *,
    max_gradient_norm: float | None = None,
    **schedule: Unpack[typed.LearningRate],
) -> Optimizer:
    """Adam: momentum, and a step size for each element, both from moving averages."""
    optimizer = Optimizer(model, "Adam", max_gradient_norm)
    for param, gradient in optimizer._each_parameter():
        rate = optimizer._rate(-base_learning_rate, schedule)
        moments = [optimizer._zeros_like(param, f"_{n}_moment") for n in ("first", "second")]
        inputs = [param, *moments, gradient, rate, _ITERATION]
        model.net.Adam(inputs, [param, *moments], beta1=beta1, beta2=beta2, epsilon=epsilon)
    return optimizer


def add_weight_decay(model: ModelHelper, weight_decay: float) -> None:
    """Add weight_decay·w to the gradient of each weight, but no bias. Call it before `build_`."""
    optimizer = Optimizer(model, "WeightDecay")
    if model.params and not model.weights:
        warn("add_weight_decay does nothing: model.weights is empty. Append your weights to it.")
    for param, gradient in optimizer._each_parameter():
        if param in model.weights:
            _decay(optimizer, param, gradient, weight_decay)


def _decay(optimizer: Optimizer, param: BlobReference, gradient: BlobReference, by: float) -> None:
    one, factor = optimizer._constant("ONE", 1), optimizer._constant(f"wd_{by:g}", by)
    optimizer._model.net.WeightedSum([gradient, one, param, factor], gradient)
