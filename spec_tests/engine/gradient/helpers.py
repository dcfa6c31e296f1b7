"""What the tests of this page have in common."""

from minicaffe import workspace
from spec_tests.harness.running import floats


def differentiate(net, losses, **inputs):
    """Run the backward pass, and return the gradient of each input that has one."""
    gradients = net.AddGradientOperators(losses)
    for name, values in inputs.items():
        workspace.FeedBlob(name, floats(*values))
    workspace.RunNetOnce(net)
    return {n: workspace.FetchBlob(gradients[n]).tolist() for n in inputs if n in gradients}
