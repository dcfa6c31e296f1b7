"""Every call in the catalogue gives its formula's answer, and its formula's gradient."""

import numpy as np
import pytest

from spec_tests.harness.running import assert_close, feed, normal
from spec_tests.shared.cases import CASES, DIFFERENTIABLE


def in_float64(arrays):
    return [x.astype(np.float64) if x.dtype.kind == "f" else x for x in arrays]


@pytest.mark.parametrize("case", CASES)
def test_output(case, run, rng):
    inputs = case.arrays(rng, np.float32)
    outputs = run(case.type, inputs, case.outputs, **case.args)
    actual = outputs if len(case.outputs) == 1 else outputs[case.result]
    assert actual.dtype == np.float32
    assert_close(actual, case.formula(*in_float64(inputs)))


@pytest.mark.parametrize("case", DIFFERENTIABLE)
def test_gradient(case, impl, device_option, rng):
    """Along a random direction, the gradient gives the slope of the formula."""
    inputs = case.arrays(rng, np.float32)
    exact = in_float64(inputs)
    upstream = normal(rng, *np.shape(case.formula(*exact)))
    feed(impl, device_option, upstream=upstream, **{f"in{i}": x for i, x in enumerate(inputs)})
    net = case.net(impl, device_option)
    net.AddExternalInput("upstream")
    gradients = net.AddGradientOperators({case.outputs[case.result]: "upstream"})
    impl.workspace.RunNetOnce(net)

    def loss(index, nudge):
        nudged = [x + nudge if i == index else x for i, x in enumerate(exact)]
        return np.sum(case.formula(*nudged) * upstream)

    for index in case.learns:
        gradient = impl.workspace.FetchBlob(gradients[f"in{index}"])
        direction = rng.standard_normal(inputs[index].shape)
        slope = (loss(index, 1e-6 * direction) - loss(index, -1e-6 * direction)) / 2e-6
        assert gradient.size == inputs[index].size
        assert np.vdot(gradient, direction) == pytest.approx(slope, rel=1e-3, abs=1e-4)
