"""GRAD-5: the gradient checkers, and every gradient against finite differences."""

import numpy as np
import pytest

from minicaffe import core, gradient_checker, workspace
from minicaffe.errors import GradientError
from minicaffe.gradient import GRADIENT_MAKERS
from spec_tests.engine import more_cases
from spec_tests.engine.catalogue import DIFFERENTIABLE, feed_inputs, run_backward
from spec_tests.harness.running import assert_close, refused
from spec_tests.shared import formulas
from spec_tests.shared.formulas import numeric_gradient


@pytest.mark.spec("GRAD-5")
def test_finite_differences_are_central_and_leave_x_alone():
    x = np.array([[1.0, -2.0]])
    estimate = gradient_checker.finite_differences(lambda x: x.prod() + (x**2).sum(), x, 0.5)
    assert (estimate.tolist(), x.tolist()) == ([[0, -3]], [[1, -2]])


@pytest.mark.spec("GRAD-5")
def test_the_checker_takes_the_input_and_outputs_that_it_is_told_to(rng, device_option):
    x, w, b = (rng.standard_normal(shape) for shape in [(2, 4), (3, 4), (3,)])
    checker = gradient_checker.GradientChecker(1e-6, 1e-7, device_option)
    passed, gradient, _ = checker.CheckSimple(
        core.CreateOperator("FC", list("xwb"), "y"), [x, w, b], 2, [0]
    )
    assert passed is True
    assert_close(gradient, formulas.fc(x, w, b).sum(axis=0))
    _, gradient, _ = checker.CheckSimple(core.CreateOperator("Split", "x", ["a", "b"]), [x], 0, [1])
    assert_close(gradient, x * [0, 0, 1, 1])
    assert workspace.Blobs() == []


@pytest.mark.spec("GRAD-5")
def test_checking_an_input_that_gets_no_gradient_is_an_error(net):
    net.StopGradient("x", "y")
    with refused('"x"', "no gradient", error=GradientError):
        gradient_checker.NetGradientChecker.Check(net, ["y"], {"x": np.ones(2)}, "x")


@pytest.mark.spec("GRAD-5")
@pytest.mark.parametrize("case", DIFFERENTIABLE)
def test_gradient_on_every_element(case, impl, device_option, rng, plain_operators):
    inputs, result = case.arrays(rng, np.float64), case.outputs[case.result]
    upstream = np.asarray(rng.standard_normal(np.shape(case.formula(*inputs))))
    net = case.net(impl, device_option)
    gradients = run_backward(impl, net, result, inputs, upstream, device_option)
    analytic = {index: workspace.FetchBlob(gradients[f"in{index}"]) for index in case.learns}

    forward = case.net(impl)
    feed_inputs(impl, inputs)
    workspace.CreateNet(forward)
    for index, gradient in analytic.items():

        def loss(x, name=f"in{index}"):
            workspace.FeedBlob(name, np.asarray(x))
            workspace.RunNet(forward)
            return np.vdot(workspace.FetchBlob(result), upstream)

        feed_inputs(impl, inputs)
        assert gradient.dtype == np.float64
        assert_close(gradient, numeric_gradient(loss, inputs[index]), rtol=1e-6, atol=1e-6)


@pytest.mark.spec("GRAD-5")
def test_the_catalogue_has_every_operator_that_has_a_gradient():
    makers = {name: GRADIENT_MAKERS.Get(name) for name in GRADIENT_MAKERS}
    differentiable = {name for name, maker in makers.items() if maker is not makers["ConstantFill"]}
    tested = {case.values[0].type for case in DIFFERENTIABLE}
    assert differentiable - tested == more_cases.TESTED_ELSEWHERE
