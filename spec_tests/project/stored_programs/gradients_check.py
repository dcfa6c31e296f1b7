"""Compare FC's gradient for w with the slope that nudging w gives."""

import numpy as np

from minicaffe import core
from minicaffe.gradient_checker import GradientChecker

rng = np.random.default_rng(0)
x, w, b = rng.standard_normal((4, 3)), rng.standard_normal((2, 3)), rng.standard_normal(2)
op = core.CreateOperator("FC", ["x", "w", "b"], "y")

checker = GradientChecker(stepsize=1e-5, threshold=1e-7)
agree, gradient, estimate = checker.CheckSimple(op, [x, w, b], 1, [0])
print("FCGradient:", gradient.ravel().round(5))
print("by nudging:", estimate.ravel().round(5))
print("agree:", agree)
