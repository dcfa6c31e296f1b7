"""The operators that train: the counter, the learning rate and the parameter updates."""

import numpy as np
import pytest

from spec_tests.harness.running import assert_close, assert_same, feed, floats, normal, refused


def count(n):
    return np.array([n], np.int64)


@pytest.fixture
def run_on_cpu(impl):
    def run_on_cpu(type, inputs, outputs, **args):
        impl.workspace.RunOperatorOnce(impl.core.CreateOperator(type, inputs, outputs, **args))
        return impl.workspace.FetchBlob(outputs[0])

    return run_on_cpu


@pytest.mark.spec("NUM-17")
def test_iter_adds_one_in_place(impl, run_on_cpu):
    feed(impl, steps=count(41))
    assert_same(run_on_cpu("Iter", ["steps"], ["steps"]), count(42))


@pytest.mark.spec("NUM-17", "OP-3")
def test_iter_must_be_in_place(impl, run_on_cpu):
    feed(impl, steps=count(41))
    with refused("Iter"):
        run_on_cpu("Iter", ["steps"], ["more"])


@pytest.mark.spec("NUM-17")
@pytest.mark.parametrize(
    ("policy", "args", "iteration", "factor"),
    [
        ("fixed", {}, 7, 1),
        ("step", {"stepsize": 3, "gamma": 0.5}, 5, 0.5),
        ("step", {"stepsize": 3, "gamma": 0.5}, 6, 0.25),
        ("exp", {"gamma": 0.9}, 7, 0.9**7),
        ("inv", {"gamma": 0.1, "power": 0.75}, 7, 1.7**-0.75),
        ("poly", {"max_iter": 10, "power": 2.0}, 7, 0.09),
    ],
    ids=["fixed", "step-5", "step-6", "exp", "inv", "poly"],
)
def test_learning_rate(impl, run_on_cpu, policy, args, iteration, factor):
    feed(impl, steps=count(iteration))
    rate = run_on_cpu("LearningRate", ["steps"], ["lr"], base_lr=-0.4, policy=policy, **args)
    assert rate.dtype == np.float32
    assert_close(rate, -0.4 * factor)


@pytest.mark.spec("NUM-17")
def test_an_unknown_policy_is_refused(impl, run_on_cpu):
    feed(impl, steps=count(1))
    with refused("stepp"):
        run_on_cpu("LearningRate", ["steps"], ["lr"], base_lr=0.1, policy="stepp")


@pytest.mark.spec("NUM-18")
@pytest.mark.parametrize("nesterov", [0, 1])
def test_momentum_sgd_update(run, rng, nesterov):
    gradient, velocity, param = (normal(rng, 3, 4) for _ in range(3))
    inputs = [gradient, velocity, floats(0.1), param]
    outputs = run(
        "MomentumSGDUpdate", inputs, ["in0", "in1", "in3"], momentum=0.8, nesterov=nesterov
    )
    new_velocity = 0.8 * velocity + 0.1 * gradient
    step = 1.8 * new_velocity - 0.8 * velocity if nesterov else new_velocity
    assert_close(outputs, [step, new_velocity, param - step])


@pytest.mark.spec("NUM-18")
def test_momentum_sgd_update_defaults_to_plain_descent(run, rng):
    gradient, velocity, param = (normal(rng, 3, 4) for _ in range(3))
    outputs = run(
        "MomentumSGDUpdate", [gradient, velocity, floats(0.1), param], ["in0", "in1", "in3"]
    )
    assert_close(outputs[2], param - 0.1 * gradient)


@pytest.mark.spec("NUM-18")
@pytest.mark.parametrize("args", [{}, {"epsilon": 0.5, "decay": 0.9}], ids=["defaults", "given"])
@pytest.mark.parametrize("size", [1, 1e-5], ids=["large", "tiny"])
def test_adagrad(run, rng, args, size):
    param, gradient, squares = normal(rng, 3, 4), normal(rng, 3, 4) * size, normal(rng, 3, 4) * size
    squares = squares**2
    outputs = run("Adagrad", [param, squares, gradient, floats(-0.1)], ["in0", "in1"], **args)
    squares = args.get("decay", 1) * squares + gradient**2
    step = -0.1 * gradient / (np.sqrt(squares) + args.get("epsilon", 1e-5))
    assert_close(outputs, [param + step, squares])


@pytest.mark.spec("NUM-18")
@pytest.mark.parametrize(
    "args", [{}, {"beta1": 0.5, "beta2": 0.75, "epsilon": 0.25}], ids=["defaults", "given"]
)
@pytest.mark.parametrize("size", [1, 1e-5], ids=["large", "tiny"])
def test_adam(run, rng, args, size):
    param = normal(rng, 3, 4)
    gradient, first, second = (normal(rng, 3, 4) * size for _ in range(3))
    second = second**2
    inputs = [param, first, second, gradient, floats(-0.1), count(2)]
    outputs = run("Adam", inputs, ["in0", "in1", "in2"], **args)
    beta1, beta2, epsilon = {"beta1": 0.9, "beta2": 0.999, "epsilon": 1e-5, **args}.values()
    first = beta1 * first + (1 - beta1) * gradient
    second = beta2 * second + (1 - beta2) * gradient**2
    correction = np.sqrt(1 - beta2**3) / (1 - beta1**3)
    step = -0.1 * correction * first / (np.sqrt(second) + epsilon)
    assert_close(outputs, [param + step, first, second])
