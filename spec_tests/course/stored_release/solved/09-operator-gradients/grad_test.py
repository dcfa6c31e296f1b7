"""Write the test that catches a wrong gradient

Test TanhGradient(Y, dY) -> dX, where Y = tanh(X), with plain `assert`. Your test must pass on the
real operator, and fail on four faulty ones. Each of those is right for some tidy inputs.

    workspace = Workspace()
    workspace.FeedBlob("y", array)
    workspace.RunOperatorOnce(make_op("TanhGradient", ["y", "dy"], ["dx"]))
    workspace.FetchBlob("dx")
    np.allclose(a, b)    says whether two arrays are equal but for rounding

Check:  python -m exercises check grad-test
Stuck:  python -m exercises hint grad-test
"""

import numpy as np
from minicaffe.arguments import make_op
from minicaffe.workspace import Workspace


def test_tanh_gradient() -> None:
    """Pass if the TanhGradient operator is right, and raise an AssertionError if it is not."""
    rng = np.random.default_rng(0)
    x, dy = rng.standard_normal((2, 3, 5))
    workspace = Workspace()
    workspace.FeedBlob("y", np.tanh(x))
    workspace.FeedBlob("dy", dy)
    workspace.RunOperatorOnce(make_op("TanhGradient", ["y", "dy"], ["dx"]))
    slope = (np.tanh(x + 1e-6) - np.tanh(x - 1e-6)) / 2e-6
    assert np.allclose(workspace.FetchBlob("dx"), dy * slope)
