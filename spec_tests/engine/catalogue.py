"""Every call in shared/cases.py and more_cases.py, and how to run one backward."""

from minicaffe import workspace
from spec_tests.engine import more_cases
from spec_tests.harness.running import feed
from spec_tests.shared import cases

CASES = cases.CASES + more_cases.CASES


DIFFERENTIABLE = [case for case in CASES if case.values[0].learns]


def feed_inputs(impl, inputs, device_option=None):
    feed(impl, device_option, **{f"in{index}": x for index, x in enumerate(inputs)})


def run_backward(impl, net, result, inputs, upstream, device_option=None):
    gradients = net.AddGradientOperators({result: "upstream"})
    feed(impl, device_option, upstream=upstream)
    workspace.CreateNet(net, input_blobs=[f"in{index}" for index in range(len(inputs))])
    for _ in range(2):  # the second run meets whatever the first left in its outputs
        feed_inputs(impl, inputs, device_option)
        workspace.RunNet(net)
    return gradients
