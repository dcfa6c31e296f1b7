"""Optimizers. Each appends update operators to a model's net, and their state to its init net.

There is no optimizer at run time: once it has been built, one `RunNet` is the forward pass, the
backward pass and the update. Keywords that a function does not name set the `LearningRate`
operator's schedule: `policy="step", stepsize=1000, gamma=0.5`, say. With `max_gradient_norm`,
the rate is scaled down on any step where the norm of all the gradients together is larger. With
`weight_decay`, that times each parameter is added to its gradient.
"""

from __future__ import annotations

import functools
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from itertools import count, takewhile
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from minicaffe import core, workspace
from minicaffe.core import BlobReference
from minicaffe.errors import NetError, module_getattr, quote
from minicaffe.help import typed
from minicaffe.model_helper import ModelHelper
from minicaffe.operators.checkpoint import COUNTER, COUNTERS
from minicaffe.proto import caffe2_pb2
from minicaffe.scope import CurrentDeviceScope, UniqueNames

__all__ = ["build_sgd", "build_adagrad", "build_adam", "add_weight_decay", "Optimizer"]
if not TYPE_CHECKING:  # a type checker would take it to mean that every name exists
    __getattr__ = module_getattr(__name__, __all__)

_numbers: dict[str, Iterator[int]] = defaultdict(count)
# Options of the original's optimizers that would change the result.
_UNSUPPORTED = ("allow_lr_injection", "lars", "rowWise", "enableRAdam")


class AuxiliaryParameters(NamedTuple):
    """An optimizer's state: blobs that belong to one parameter each, and blobs that all share."""

    local: list[BlobReference]
    shared: list[BlobReference]


class _Settled(dict[Any, BlobReference]):
    """A model's `param_to_grad` once the updates are in its net, when it is too late to freeze."""

    def _refuse(self, *_: Any) -> Any:
        raise NetError("The optimizer is built already. Freeze a parameter before building it.")

    __delitem__ = pop = popitem = clear = _refuse


class Optimizer:
    """What a `build_` function returns: a record of the blobs that it added."""

    def __init__(
        self, model: ModelHelper, kind: str, rate: float = 0, max_gradient_norm: float | None = None
    ) -> None:
        if not rate >= 0:
            raise NetError(f"The learning rate must be 0 or more, not {rate}.")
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
        for own in (param for param in model.params if param not in model._shapes):
            if not (model.net.BlobIsDefined(own) or model.param_init_net.BlobIsDefined(own)):
                raise NetError(f"The model's nets have no blob {quote(own)} to learn.")
        pairs = dict(model.GetOptimizationParamInfo())
        if not pairs:
            raise NetError(
                "The model has no parameters that its loss depends on, so it would not learn. "
                "Build layers with brew, or name your own with model.AddParameter(blob)."
            )
        after_backward = takewhile(lambda op: not op.is_gradient_op, model.Proto().op[::-1])
        if updated := {name for op in after_backward for name in op.output} & set(map(str, pairs)):
            raise NetError(
                f"The net updates {quote(min(updated))} already. Build one optimizer for a model, "
                "and add weight decay before it."
            )
        for op in model.Proto().op:
            if replaced := (set(op.output) - set(op.input)) & set(map(str, pairs)):
                raise NetError(
                    f"{op.type} writes the parameter {quote(min(replaced))} on every step, so it "
                    "would not learn. Add that operator to model.param_init_net."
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
                pairs[param] = model.param_to_grad[param] = model.grad_map[param] = copy
        for param, gradient in pairs.items():
            with core.DeviceScope(scopes[param]) if param in scopes else nullcontext():
                yield BlobReference(param), gradient
        if model.net.BlobIsDefined(self._rate_name):
            model.param_to_grad = _Settled(model.param_to_grad)

    @functools.cached_property
    def _counter(self) -> BlobReference:
        """The blob that counts the steps. Two models, as in a GAN, must not share one.

        A second model's is named after one of its parameters. A model that is only built again,
        as when a notebook's cell runs twice, gets the counter that it had.
        """
        name = self._model._given_name
        params = {str(info.blob) for info in self._model.GetOptimizationParamInfo()}
        counters = COUNTERS.setdefault(workspace.current(), {})
        for counter, (its_name, its_params) in counters.items():
            if params == its_params or (name == its_name and params & its_params):
                return BlobReference(counter)
        own = params.difference(*(its_params for _, its_params in counters.values())) or params
        counter = UniqueNames(counters).new(f"{COUNTER}/{min(own)}") if counters else COUNTER
        counters[counter] = name, params
        return BlobReference(counter)

    def _rate(self, base_rate: float, keywords: Mapping[str, Any]) -> BlobReference:
        """Add the step counter and the learning rate, if they are not there. Return the rate."""
        model, rate, schedule = self._model, BlobReference(self._rate_name), dict(keywords)
        for name in _UNSUPPORTED:
            if schedule.pop(name, None):
                raise NetError(f"The optimizer option {name} is not supported.")
        if not model.param_init_net.BlobIsDefined(self._counter):
            with core.DeviceScope(core.DeviceOption(caffe2_pb2.CPU)):
                model.param_init_net.ConstantFill([], self._counter, shape=[1], value=0)
                mutex = model.param_init_net.CreateMutex([], BlobReference("iteration_mutex"))
                model.net.AtomicIter([mutex, self._counter], self._counter)
            # This lets AtomicIter notice if a model with other parameters has the counter too.
            moved = sorted(str(info.blob) for info in model.GetOptimizationParamInfo())
            model.Proto().op[-1].debug_info = f"model {zlib.crc32(repr(moved).encode()):08x}"
        if not model.net.BlobIsDefined(rate):
            model.net.LearningRate(
                self._counter, rate, base_lr=base_rate, **{"policy": "fixed", **schedule}
            )
            self._state.shared.append(self._counter)
            if self._max_norm is not None:
                gradients = [info.grad for info in model.GetOptimizationParamInfo()]
                factor = rate + "_clip_factor"
                model.net.ClipFactor(gradients, factor, threshold=float(self._max_norm))
                model.net.WeightedSum([rate, factor], rate)
        return rate

    def _decay(self, param: BlobReference, gradient: BlobReference, by: float) -> None:
        if by:
            one, factor = self._constant("ONE", 1), self._constant(f"wd_{by:g}", by)
            self._model.net.WeightedSum([gradient, one, param, factor], gradient)

    def _zeros_like(self, param: BlobReference, suffix: str) -> BlobReference:
        """Add state for a parameter. If an earlier model moves it too, name it like our counter."""
        counters = COUNTERS[workspace.current()]
        first = next((name for name in counters if param in counters[name][1]), self._counter)
        own = "" if first == self._counter else str(self._counter).removeprefix(COUNTER)
        zeros = self._model.param_init_net.ConstantFill(param, param + suffix + own, value=0.0)
        self._state.local.append(zeros)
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
    weight_decay: float = 0.0,
    max_gradient_norm: float | None = None,
    **schedule: Unpack[typed.LearningRate],
) -> Optimizer:
    """Stochastic gradient descent. With `momentum`, it is Nesterov's unless `nesterov=False`."""
    if not momentum >= 0:
        raise NetError(f"momentum must be 0 or more, not {momentum}.")
    optimizer = Optimizer(model, "Sgd", base_learning_rate, max_gradient_norm)
    for param, gradient in optimizer._each_parameter():
        rate = optimizer._rate(base_learning_rate if momentum else -base_learning_rate, schedule)
        optimizer._decay(param, gradient, weight_decay)
        if momentum:
            velocity = optimizer._zeros_like(param, "_momentum")
            inputs, outputs = [gradient, velocity, rate, param], [gradient, velocity, param]
            model.net.MomentumSGDUpdate(inputs, outputs, momentum=momentum, nesterov=nesterov)
        else:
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
    optimizer = Optimizer(model, "Adagrad", base_learning_rate, max_gradient_norm)
    for param, gradient in optimizer._each_parameter():
        rate = optimizer._rate(-base_learning_rate, schedule)
        squares = optimizer._zeros_like(param, "_squared_sum")
        optimizer._decay(param, gradient, weight_decay)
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
    weight_decay: float = 0.0,
    max_gradient_norm: float | None = None,
    **schedule: Unpack[typed.LearningRate],
) -> Optimizer:
    """Adam: momentum, and a step size for each element, both from moving averages."""
    optimizer = Optimizer(model, "Adam", base_learning_rate, max_gradient_norm)
    for param, gradient in optimizer._each_parameter():
        rate = optimizer._rate(-base_learning_rate, schedule)
        moments = [optimizer._zeros_like(param, f"_{n}_moment") for n in ("first", "second")]
        optimizer._decay(param, gradient, weight_decay)
        inputs = [param, *moments, gradient, rate, optimizer._counter]
        model.net.Adam(inputs, [param, *moments], beta1=beta1, beta2=beta2, epsilon=epsilon)
    return optimizer


def add_weight_decay(model: ModelHelper, weight_decay: float) -> None:
    """Add weight_decay·w to the gradient of each weight, but no bias. Call it before `build_`."""
    optimizer = Optimizer(model, "WeightDecay")
    own = [param for param in model.params if param not in model._shapes]
    if model._has_decay:
        raise NetError("The model has weight decay already. To change it, build the model again.")
    if own and set(own).isdisjoint(model.weights + model.biases):
        raise NetError(
            f"Is {quote(own[0])} a weight? Append each parameter that you made yourself to "
            "model.weights or to model.biases, or give weight_decay= to the optimizer."
        )
    for param, gradient in optimizer._each_parameter():
        if param in model.weights:
            optimizer._decay(param, gradient, weight_decay)
            model._has_decay = weight_decay != 0
