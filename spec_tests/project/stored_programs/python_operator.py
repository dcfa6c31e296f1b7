"""An operator and its gradient from two Python functions, checked against finite differences."""

import numpy as np

from minicaffe import core, gradient_checker, workspace


def cube(inputs, outputs):
    outputs[0].feed(inputs[0].data ** 3)


def cube_gradient(inputs, outputs):
    # The inputs are the forward pass's inputs, its outputs, and then the outputs' gradients.
    x, _, y_grad = inputs
    outputs[0].feed(3 * x.data**2 * y_grad.data)


net = core.Net("cubes")
y = net.Python(cube, cube_gradient)(["x"], ["y"])
gradients = net.AddGradientOperators([y])

x = np.array([1, -2, 0.5], dtype=np.float32)
workspace.FeedBlob("x", x)
workspace.RunNetOnce(net)
print("y:", workspace.FetchBlob(y).tolist())
print("dy/dx:", workspace.FetchBlob(gradients["x"]).tolist())

checker = gradient_checker.GradientChecker(stepsize=1e-3, threshold=1e-2)
agrees, _, _ = checker.CheckSimple(net.Proto().op[0], [x], 0, [0])
print("agrees with finite differences:", agrees)
